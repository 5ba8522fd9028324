"""Still depth images of the arm and the bin, and the points in them that can be trusted."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from grasp_ungraspable.core import description
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.perception.lens import Lens

_FLICKER = 0.025  # metres between frames: a pixel that sees two surfaces
_EDGE = 0.03  # metres across three pixels


@dataclass(frozen=True, eq=False)
class View:
    depth: Array  # metres, the mean of several frames; NaN where they are unsteady or at an edge
    lens: Lens
    joints: Array
    gripper_width: float

    @classmethod
    def of(cls, frames: Sequence[Array], lens: Lens, joints: Array, width: float) -> "View":
        stack = np.array(frames, np.float32)
        valid = np.isfinite(stack) & (stack > 0)
        stack[~valid] = 0
        count = valid.sum(axis=0)
        mean = stack.sum(axis=0) / np.maximum(count, 1).astype(np.float32)
        steady = (2 * count > len(stack)) & (stack.max(axis=0) - mean < _FLICKER)
        mean[~steady] = 0
        inner = ndimage.maximum_filter(mean, 3) - ndimage.minimum_filter(mean, 3) < _EDGE
        return cls(np.where(steady & inner, mean, np.float32("nan")), lens, joints, width)

    @property
    def T_base_parts(self) -> Array:
        return description.part_poses(self.joints, self.gripper_width)

    def points(self, pixels: Array, offset: float = 0.0) -> Array:
        """These pixels, by their flat index, in the camera's frame."""
        rays = self.lens.rays(self.depth.shape).reshape(-1, 3)
        return rays[pixels] * (self.depth.ravel()[pixels, None].astype(float) - offset)

    def normals(self, pixels: Array) -> Array:
        """Unit normals that face the camera, NaN near an edge."""
        reach = max(round(self.lens.fx / 170), 1)  # pixels: about 6 mm at a metre
        last, columns = self.depth.size - 1, self.depth.shape[1]
        down, right = (
            self.points(np.minimum(pixels + step, last)) - self.points(np.maximum(pixels - step, 0))
            for step in (reach * columns, reach)
        )
        normals = np.cross(down, right)
        return normals / np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-12)


def moving_pixels(views: Sequence[View], most: int, rng: np.random.Generator) -> list[Array]:
    """Up to `most` pixels of each view that read as few of the other views do: the arm, mostly."""
    rows, columns = views[0].depth.shape
    grid = np.arange(rows * columns).reshape(rows, columns)[::2, ::2].ravel()
    depths = np.stack([view.depth.ravel()[grid] for view in views])
    chosen = []
    for depth in depths:
        alike = (np.abs(depths - depth) < 0.01).sum(axis=0)
        chosen.append(rng.permutation(grid[(alike > 0) & (alike <= len(views) // 4)])[:most])
    return chosen
