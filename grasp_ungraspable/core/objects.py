"""What gets picked up. An object's frame is at the centre of its bounding box, as it lies."""

import re
from dataclasses import dataclass
from itertools import product

import numpy as np

from grasp_ungraspable.core.errors import InputError, require_within
from grasp_ungraspable.core.poses import Array

EDGE_RANGE = (0.005, 1.0)  # metres
DEFAULT_DENSITY = 128e-3 / (0.15 * 0.20 * 0.05)  # the paper's Box-0, in kg/m^3
CORNERS = np.array(list(product((-0.5, 0.5), repeat=3)))


@dataclass(frozen=True)
class Box:
    """A box by its full edge lengths in metres: towards the wall, along the wall, and up.

    Only the twin uses `mass` (kg). Without it the box is as dense as the paper's Box-0.
    """

    x: float
    y: float
    z: float
    mass: float | None = None

    def __post_init__(self) -> None:
        for axis, edge in zip("xyz", self.size, strict=True):
            require_within(f"the box's {axis} edge", edge, *EDGE_RANGE, "metres")
        if self.mass is not None:
            require_within("the box's mass", self.mass, 0.001, 10.0, "kg")

    @property
    def size(self) -> Array:
        return np.array([self.x, self.y, self.z], float)

    @property
    def name(self) -> str:
        return "x".join(f"{edge * 100:g}" for edge in self.size) + "cm"

    @property
    def hulls(self) -> tuple[Array, ...]:
        return (CORNERS * self.size,)


@dataclass(frozen=True, eq=False)
class Scan:
    """Any other shape, in metres, in its object frame."""

    name: str
    points: Array  # (n, 3), spread evenly over the surface: the tracking template
    normals: Array  # (n, 3), outward
    hulls: tuple[Array, ...]  # the vertices of convex parts: the twin's collision shape
    mass: float | None = None

    @property
    def size(self) -> Array:
        return np.ptp(np.concatenate(self.hulls), axis=0)


Shape = Box | Scan
BOX_0 = Box(0.15, 0.20, 0.05, mass=0.128)

_UNITS = {"mm": 0.001, "cm": 0.01, "m": 1.0, "in": 0.0254}
_EDGE = r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*(mm|cm|m|in)?\s*"
_SIZE = re.compile("[x\N{MULTIPLICATION SIGN}*]".join([_EDGE] * 3))


def mass_of(shape: Shape) -> float:
    return shape.mass or DEFAULT_DENSITY * float(shape.size.prod())


def parse_box(text: str) -> Box:
    """Read a size such as `15x20x5cm` or `150 mm x 200 mm x 50 mm`. The unit is required."""
    match = _SIZE.fullmatch(text.lower())
    if match is None:
        raise InputError(f"{text!r} is not a size: write three edges and a unit, as in 15x20x5cm")
    edges, units = match.groups()[::2], match.groups()[1::2]
    if units[-1] is None:
        raise InputError(f"the size {text!r} needs a unit ({', '.join(_UNITS)}), as in 15x20x5cm")
    metres = (float(e) * _UNITS[unit or units[-1]] for e, unit in zip(edges, units, strict=True))
    try:
        return Box(*(round(edge, 9) for edge in metres))
    except InputError as error:
        raise InputError(f"size {text!r}: {error}") from None
