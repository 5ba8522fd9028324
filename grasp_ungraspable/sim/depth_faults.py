"""What an Azure Kinect does to a perfect depth image."""

from dataclasses import dataclass

import numpy as np

from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.perception.kinect_modes import Mode
from grasp_ungraspable.perception.lens import Lens

# One real unit's factory calibration, on its whole 1024 x 1024 sensor.
_DISTORTION = (0.54794, -0.020971, 2.06e-5, -7.21e-5, -0.002652, 0.889679, 0.08613, -0.01391)
SENSOR_LENS = Lens(504.6076, 504.7325, 525.2811, 529.3297, _DISTORTION)
EDGE = 0.02  # a step in depth between neighbouring pixels that mixes their light


@dataclass(frozen=True)
class Faults:
    """Lengths are in metres. The lens, the range limits and whole millimetres always apply."""

    noise: float = 0.0015  # standard deviation, square on at 1 m; more when further or slanted
    offset: float = 0.002  # each camera reads long or short by up to this much,
    scale: float = 0.001  # and by up to this share of the depth,
    wiggle: float = 0.0005  # and by a ripple that repeats with depth
    multipath: float = 0.006  # how much too deep an inside corner reads
    multipath_reach: float = 0.02  # how far from the corner that has fallen to 37%
    grazing: float = 0.17  # a surface is lost at about this cosine of incidence: 80 degrees
    holes: float = 0.005  # the share of other pixels with no reading
    edge_holes: float = 0.6  # the share of pixels on a depth edge with no reading
    flying: float = 0.25  # the share of them that land between the two surfaces
    delay: float = 0.06  # seconds from exposure to delivery


KINECT = Faults()
NO_FAULTS = Faults(0, 0, 0, 0, 0, 0.02, 0, 0, 0, 0, 0)


class Sensor:
    """One camera's electronics. Its bias is drawn once, and its noise for each frame."""

    def __init__(self, mode: Mode, faults: Faults, seed: int, offset: float = 0.0) -> None:
        self._mode, self._faults, self._rng = mode, faults, np.random.default_rng(seed)
        self._offset, self._scale, self._phase = self._rng.uniform(-1, 1, 3).tolist()
        self._offset = offset + faults.offset * self._offset
        # The illuminator lights a hexagon in the narrow modes, and a circle in the wide ones.
        y, x = (np.abs(np.linspace(-1, 1, n)) for n in mode.shape)
        self._lit = x + y[:, None] / 2 <= 1.1 if any(mode.crop) else np.hypot(x, y[:, None]) <= 1
        # Each frame reads these from a random start, which is far cheaper than drawing anew.
        self._normal = self._rng.standard_normal(2 * self._lit.size, np.float32)
        self._uniform = self._rng.random(2 * self._lit.size, np.float32)

    def respond(self, depth: Array, cosine: Array, pixels: Array) -> Array:
        """The mean reading, its spread and the chance of none (3, n), for true depths (n)."""
        f, mode = self._faults, self._mode
        ripple = f.wiggle * np.sin(depth * (2 * np.pi / 0.19) + np.pi * self._phase)
        mean = depth * (1 + f.scale * self._scale) + self._offset + ripple
        spread = f.noise * np.maximum(depth, 0.6) / np.sqrt(np.maximum(cosine, 0.1))
        weak = np.clip((1.5 * f.grazing - cosine) / max(f.grazing, 1e-6), f.holes, 1)
        in_range = (depth >= mode.near) & (depth <= mode.far) & self._lit.ravel()[pixels]
        return np.stack([mean, spread, np.where(in_range, weak, 1)], dtype=np.float32)

    def read(self, response: Array) -> Array:
        """One frame in millimetres, from each pixel's response (3, pixels)."""
        mean, spread, loss = response
        first, second = self._rng.integers(mean.size, size=2)
        depth = spread * self._normal[first : first + mean.size]
        depth += mean
        kept = self._uniform[second : second + mean.size] >= loss
        for step in (1, self._mode.shape[1]):
            before = np.flatnonzero(np.abs(mean[step:] - mean[:-step]) > EDGE)
            # The edge crosses one of the two pixels, which takes light from both surfaces.
            side, fate, share = self._rng.random((3, len(before)))
            mixed = before + step * (side < 0.5)
            kept[mixed[fate < self._faults.edge_holes]] = False
            flies = fate > 1 - self._faults.flying
            between = mean[before] + share * (mean[before + step] - mean[before])
            depth[mixed[flies]] = between[flies]
        depth *= 1000
        depth += 0.5
        depth *= kept
        return depth.astype(np.uint16).reshape(self._mode.shape)
