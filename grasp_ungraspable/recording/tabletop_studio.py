"""Pictures of a tabletop task."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from grasp_ungraspable.core.objects import Scan
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.core.rig import Bin
from grasp_ungraspable.recording import animation
from grasp_ungraspable.recording.animation import Studio

_STEEL, _GOAL = (0.5, 0.61, 0.74), (0.2, 0.75, 0.35)


class TabletopStudio(Studio):
    """The bin's view from further off, with a table, a fixture and a goal in its place."""

    def __init__(
        self, hulls: Sequence[Array], fixture: Sequence[Array], goal: Array | None
    ) -> None:
        """The object's hulls are in its own frame, and the rest in the base."""
        super().__init__(Scan("object", np.empty(0), np.empty(0), tuple(hulls)), Bin(floor_z=0))
        self._T_base_eye[:3, 3] += (0.03, 0, 0.12) - 0.55 * self._T_base_eye[:3, 2]
        self._depth[:], self._colour[:] = np.inf, animation.BACKDROP
        table = animation.slab((-1, -1, -0.02), (2, 0.9, 0))
        self._furnish([table], animation.TABLE)
        seen = self._depth.copy()
        if fixture:
            self._furnish(fixture, _STEEL)
        if goal is not None:
            self._furnish([goal + 0.015 * np.vstack([np.eye(3), -np.eye(3)])], _GOAL)
        self._on_floor = np.isfinite(seen) & (self._depth == seen)

    def with_depth(self, picture: Image.Image, depth: Array) -> Image.Image:
        """Put the wrist's depth image in a corner. Nearer is lighter."""
        shade = np.interp(np.log(depth), np.log([0.04, 0.6]), (255, 0)).astype(np.uint8)
        picture.paste(Image.fromarray(shade).resize((96, 96), Image.Resampling.NEAREST), (456, 8))
        return picture

    def _furnish(self, hulls: Sequence[Array], colour: tuple[float, ...]) -> None:
        self._paint(animation.solid(hulls, colour), np.eye(4), self._depth, self._colour)
