"""What an Azure Kinect does to a perfect depth image."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.core.rig import Bin
from grasp_ungraspable.perception import compiled as c
from grasp_ungraspable.perception.compiled import Vector, compiled
from grasp_ungraspable.perception.kinect_modes import Mode
from grasp_ungraspable.perception.lens import Lens

# One real unit's factory calibration, on its whole 1024 x 1024 sensor.
_DISTORTION = (0.54794, -0.020971, 2.06e-5, -7.21e-5, -0.002652, 0.889679, 0.08613, -0.01391)
SENSOR_LENS = Lens(504.6076, 504.7325, 525.2811, 529.3297, _DISTORTION)
_EDGE = 0.02  # a step in depth between neighbouring pixels that mixes their light
_RIPPLE = 0.19  # the period of the wiggle, in depth
MEAN, SPREAD, LOSS = range(3)  # a pixel's response: its reading, its noise, the chance of none


@dataclass(frozen=True)
class Faults:
    """Lengths are in metres. The lens, the range limits and whole millimetres always apply."""

    noise: float = 0.0015  # standard deviation, square on at 1 m; more when further or slanted
    offset: float = 0.002  # each camera reads long or short by up to this much,
    scale: float = 0.001  # and by up to this share of the depth,
    wiggle: float = 0.0005  # and by a ripple that repeats with depth
    multipath: float = 0.006  # how much too deep an inside corner reads
    multipath_reach: float = 0.02  # how far from the corner that has fallen to 37%
    grazing: float = 0.17  # half of a surface is lost at this cosine of incidence: 80 degrees
    holes: float = 0.005  # the share of other pixels with no reading
    edge_holes: float = 0.6  # the share of pixels on a depth edge with no reading
    flying: float = 0.25  # the share of them that land between the two surfaces
    delay: float = 0.06  # seconds from exposure to delivery


KINECT = Faults()
NO_FAULTS = Faults(0, 0, 0, 0, 0, 0.02, 0, 0, 0, 0, 0)


class _Unit(NamedTuple):
    """One camera in one bin."""

    noise: float
    offset: float
    scale: float
    wiggle: float
    phase: float
    multipath: float
    reach: float
    grazing: float
    holes: float
    near: float
    far: float
    low: Vector  # the corners of the bin's inside
    high: Vector
    walls: bool


class Sensor:
    """One camera's electronics. Its bias is drawn once, and its noise for each frame."""

    def __init__(
        self, mode: Mode, faults: Faults, seed: int, offset: float, bin: Bin, walls: bool
    ) -> None:
        self._faults, self._rng, f = faults, np.random.default_rng(seed), faults
        long, scale, phase = self._rng.uniform(-1, 1, 3).tolist()
        bias = offset + f.offset * long, 1 + f.scale * scale, f.wiggle, np.pi * phase
        rest = f.multipath, f.multipath_reach, f.grazing, f.holes, mode.near, mode.far
        low = bin.wall_x - bin.length, bin.centre_y - bin.width / 2, bin.floor_z
        high = bin.wall_x, bin.centre_y + bin.width / 2, bin.floor_z + bin.wall_height
        corners = (tuple(map(float, corner)) for corner in (low, high))
        self.unit = _Unit._make([*map(float, (f.noise, *bias, *rest)), *corners, walls])
        # The illuminator lights a hexagon in the narrow modes, and a circle in the wide ones.
        y, x = (np.abs(np.linspace(-1, 1, n)) for n in mode.shape)
        self._lit = x + y[:, None] / 2 <= 1.1 if any(mode.crop) else np.hypot(x, y[:, None]) <= 1
        # Each frame reads these from a random start, which is far cheaper than drawing anew.
        self._normal = self._rng.standard_normal(2 * self._lit.size, np.float32)
        self._uniform = self._rng.random(2 * self._lit.size, np.float32)

    def read(self, response: Array) -> Array:
        """One frame in millimetres, from each pixel's response (3, rows, columns)."""
        size, shape = self._lit.size, self._lit.shape
        banks = zip(
            (self._normal, *[self._uniform] * 2), self._rng.integers(size, size=3), strict=True
        )
        normal, uniform, fate = (bank[start : start + size].reshape(shape) for bank, start in banks)
        shares = float(self._faults.edge_holes), float(self._faults.flying)
        return _read(response, self._lit, normal, uniform, fate, *shares)


@c.inner
def respond(unit: _Unit, depth: float, cosine: float, p: Vector, normal: Vector) -> Vector:
    """A pixel's response to a surface at this depth, whose place and normal are in the base."""
    if not unit.near <= depth <= unit.far:
        return depth, 0.0, 1.0
    depth += unit.multipath * _multipath(unit, p, normal)
    ripple = unit.wiggle * np.sin(depth * (2 * np.pi / _RIPPLE) + unit.phase)
    spread = unit.noise * max(depth, 0.6) / np.sqrt(max(cosine, 0.1))
    weak = (1.5 * unit.grazing - cosine) / max(unit.grazing, 1e-6)
    return depth * unit.scale + unit.offset + ripple, spread, max(weak, unit.holes)


@c.inner
def _multipath(unit: _Unit, p: Vector, normal: Vector) -> float:
    """How much light comes by way of the floor and the walls: 1 from each that it touches."""
    light, above = _bounce(unit, p[2] - unit.low[2], normal[2]), max(p[2] - unit.high[2], 0.0)
    for axis in range(2 if unit.walls else 0):
        after, before = p[axis] - unit.low[axis], unit.high[axis] - p[axis]
        if min(after, before) < -1e-3:
            return 0.0
        light += _bounce(unit, after + above, normal[axis])
        light += _bounce(unit, before + above, -normal[axis])
    return light


@c.inner
def _bounce(unit: _Unit, gap: float, same_way: float) -> float:
    """A surface that faces the same way as a side of the bin gets none of its light."""
    if not -1e-3 < gap < 6 * unit.reach:
        return 0.0
    return np.exp(-gap / unit.reach) * min(1 - same_way, 1.0)


@c.inner
def reflect(unit: _Unit, p: Vector, half: Array) -> float:
    """How much too deep the bin reads beside the object, which lights it in turn."""
    x, y, z = abs(p[0]) - half[0], abs(p[1]) - half[1], abs(p[2]) - half[2]
    outside = max(x, 0.0), max(y, 0.0), max(z, 0.0)
    return unit.multipath * max(1 - np.sqrt(c.dot(outside, outside)) / (2 * unit.reach), 0.0) ** 2


@compiled
def _read(
    response: Array,
    lit: Array,
    normal: Array,
    uniform: Array,
    fate: Array,
    edge_holes: float,
    flying: float,
) -> Array:
    mean, spread, loss = response[MEAN], response[SPREAD], response[LOSS]
    rows, columns = mean.shape
    frame = np.empty((rows, columns), np.uint16)
    for r in range(rows):
        for k in range(columns):
            millimetres = np.float32(1000) * (mean[r, k] + spread[r, k] * normal[r, k])
            frame[r, k] = np.int32(millimetres + np.float32(0.5)) * (
                lit[r, k] & (uniform[r, k] >= loss[r, k])
            )
    for r in range(rows - 1):
        for k in range(columns - 1):
            for down in range(2):
                here, there = mean[r, k], mean[r + down, k + 1 - down]
                if abs(there - here) > _EDGE:
                    # The edge crosses one of the two pixels, which takes light from both surfaces.
                    mixed = (r + down, k + 1 - down) if normal[r, k] > 0 else (r, k)
                    if fate[r, k] < edge_holes:
                        frame[mixed] = 0
                    elif fate[r, k] > 1 - flying and frame[mixed]:
                        frame[mixed] = int(1000 * (here + uniform[r, k] * (there - here)))
    return frame
