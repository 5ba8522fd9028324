"""RMA²'s Table 2: what varies between episodes, in training and in the wider tests."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.sim.randomization import Distribution, Ranges

# Scale and density multiply the item's own. Force is in m/s^2, and noise in metres or radians.
TRAINING: Ranges = {
    "scale": (0.7, 1.2),
    "density": (0.5, 5.0),
    "friction": (0.5, 1.1),
    "force": (0.0, 2.0),
    "position_noise": (-0.005, 0.005),
    "rotation_noise": (-float(np.radians(10)), float(np.radians(10))),
    "joint_noise": (-0.005, 0.005),
}
TEST: Ranges = {
    "scale": (0.56, 1.44),
    "density": (0.4, 6.0),
    "friction": (0.4, 1.32),
    "force": (0.0, 2.4),
    "position_noise": (-0.006, 0.006),
    "rotation_noise": (-float(np.radians(12)), float(np.radians(12))),
    "joint_noise": (-0.006, 0.006),
}
LIMITS: Ranges = {
    "scale": (0.25, 2),
    "density": (1e-4, 20),
    "friction": (0.05, 3),
    "force": (0, 20),
    "position_noise": (-0.05, 0.05),
    "rotation_noise": (-1, 1),
    "joint_noise": (-0.05, 0.05),
}
NOMINAL = {name: float(name in ("scale", "density", "friction")) for name in TRAINING}
# Each range starts at its nominal value, and ADR widens it in these steps.
GROWTH = {
    name: (start, step)
    for (name, start), step in zip(NOMINAL.items(), [0.1] * 4 + [0.002, 0.035, 0.002], strict=True)
}
# A noise is one offset on each axis for a whole episode. Each gust takes the next `force`.
_SHAPES = {"force": (32,), "position_noise": (3,), "rotation_noise": (3,), "joint_noise": (9,)}
DRAW = np.dtype([*((name, float, _SHAPES.get(name, ())) for name in TRAINING), ("probe", int)])


@dataclass(frozen=True)
class Variation(Distribution):
    """Draws of Table 2's parameters. One left out of `ranges` keeps its nominal value."""

    def values(self, rng: np.random.Generator, n: int, ranges: Ranges) -> dict[str, Array]:
        return {name: rng.uniform(*ranges[name], (n, *DRAW[name].shape)) for name in ranges}

    def realize(self, rng: np.random.Generator, n: int, values: Mapping[str, Array]) -> np.recarray:
        drawn = np.recarray(n, DRAW)
        for name, value in {**NOMINAL, "probe": -1, **values}.items():
            drawn[name] = value
        return drawn
