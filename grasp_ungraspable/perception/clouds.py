"""Point clouds back into the depth images that they came from."""

from typing import Any

import numpy as np
from scipy.spatial import KDTree

from grasp_ungraspable.core import poses
from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.perception import messages
from grasp_ungraspable.perception.lens import Lens
from grasp_ungraspable.perception.messages import Frame

_WIDEST = 1.8  # the tangent of the widest angle off the axis that is kept
_LEAST = 500  # points


class CloudReader:
    """Reads one camera's PointCloud2 messages. Its first usable cloud shows what the lens is.

    The points must be in an optical frame (z forward), or `T_camera_cloud` must take them there.
    """

    def __init__(self, T_camera_cloud: Array | None = None) -> None:
        self._T_camera_cloud = T_camera_cloud
        self._lens: Lens | None = None
        self._layout: tuple[int, ...] = ()  # the rows and columns of a cloud that is its own image
        self._shape: tuple[int, int] | None = None  # or those of the image to project it into

    def read(self, cloud: Any) -> Frame:
        xyz = messages.read_cloud(cloud)
        if self._T_camera_cloud is not None:
            points = np.nan_to_num(np.moveaxis(xyz, 0, -1), posinf=0, neginf=0)
            known = np.isfinite(xyz).all(axis=0) & xyz.any(axis=0)
            xyz = np.moveaxis(poses.transform(self._T_camera_cloud, points), -1, 0) * known
        if self._lens is None or (self._shape is None and xyz.shape[1:] != self._layout):
            self._lens = self._learn(xyz, cloud.header.frame_id)
        depth = xyz[2] if self._shape is None else _project(xyz, self._lens, self._shape)
        return Frame(np.ascontiguousarray(depth, np.float32), self._lens, messages.stamp_ns(cloud))

    def _learn(self, xyz: Array, frame_id: str) -> Lens:
        known, ahead = np.isfinite(xyz).all(axis=0) & xyz.any(axis=0), _ahead(xyz)
        if known.sum() < _LEAST:
            raise InputError(f"the cloud has only {known.sum()} valid points")
        if ahead.sum() < 0.9 * known.sum():
            raise InputError(
                f"the cloud's frame {frame_id!r} is not a camera's optical frame: "
                "its points do not lie along z"
            )
        directions = xyz[:2, ahead].astype(float) / xyz[2, ahead]
        self._layout, self._shape = xyz.shape[1:], None
        row, column = np.nonzero(ahead)
        lens = _fit(directions, column, row) if min(self._layout) > 1 else None
        if lens is not None:
            return lens
        # With no rows and columns to go by, make pixels just big enough that none is left empty.
        gaps = KDTree(directions.T).query(directions.T[:: len(row) // 2000 + 1], 5)[0][:, 4]
        focal = min(1 / max(1.1 * float(np.median(gaps)), 1e-9), 700.0)
        half = np.ceil(1.05 * focal * np.abs(directions).max(axis=1))
        self._shape = (2 * int(half[1]) + 1, 2 * int(half[0]) + 1)
        return Lens(focal, focal, *half.tolist())


def _ahead(xyz: Array) -> Array:
    return (np.maximum(np.abs(xyz[0]), np.abs(xyz[1])) < _WIDEST * xyz[2]) & (xyz[2] < np.inf)


def _fit(directions: Array, column: Array, row: Array) -> Lens | None:
    """The lens that puts each point on its own pixel, to a third of one, if there is one."""
    few = slice(None, None, len(row) // 3000 + 1)
    (x, y), column, row = directions[:, few], column[few], row[few]
    powers = (x * x + y * y)[:, None] ** np.arange(4)
    (*fx, cx), (*fy, cy) = (
        np.linalg.lstsq(np.column_stack([along[:, None] * powers, 0 * x + 1]), at, rcond=None)[0]
        for along, at in ((x, column), (y, row))
    )
    if min(fx[0], fy[0]) <= 1:
        return None
    k1, k2, k3 = (np.array(fx[1:]) / fx[0]).tolist()
    lens = Lens.from_matrix([[fx[0], 0, cx], [0, fy[0], cy], [0, 0, 1]], (k1, k2, 0, 0, k3))
    u, v = lens.project(x, y, np.ones_like(x))
    return lens if np.hypot(u - column, v - row).max() < 1 / 3 else None


def _project(xyz: Array, lens: Lens, shape: tuple[int, int]) -> Array:
    """For each pixel, the depth of the point that is nearest to its centre."""
    x, y, z = xyz[:, _ahead(xyz)]
    u, v = lens.project(x, y, z)
    column, row = np.rint(u), np.rint(v)
    inside = (column >= 0) & (column < shape[1]) & (row >= 0) & (row < shape[0])
    pixel = (row * shape[1] + column)[inside].astype(np.intp)
    # A key whose whole part ranks the points, and whose fraction is the depth.
    rank = np.rint(200 * ((u - column) ** 2 + (v - row) ** 2)).astype(float)
    best = np.full(shape[0] * shape[1], 1000.0)
    np.minimum.at(best, pixel, (rank + np.minimum(z, 99) / 100)[inside])
    return (100 * (best - np.floor(best))).reshape(shape)
