"""Named parameters with ranges, and how a draw of them becomes an episode's Conditions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from grasp_ungraspable.control.spec import SIZES
from grasp_ungraspable.core import objects
from grasp_ungraspable.core.errors import InputError, require_within
from grasp_ungraspable.core.objects import BOX_0, Scan, Shape
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.core.rig import Rig
from grasp_ungraspable.sim import conditions
from grasp_ungraspable.sim.conditions import BOX, Conditions

Ranges = Mapping[str, tuple[float, float]]
ROBOSUITE_ARMATURE = 5 / np.arange(1, 8)

# Every parameter, with the values that it may take. docs/training.md says what each means.
PARAMETERS: Ranges = {
    **dict.fromkeys(SIZES, (0.01, 0.4)),
    "density": (5, 3000),
    "mass": (0.01, 3),
    "mass_offset": (0, 0.4),
    **dict.fromkeys(("bin_friction", "floor_friction", "wall_friction"), (0.01, 3)),
    "finger_friction": (0.1, 5),
    "contact_time": (0.002, 0.1),
    "contact_hardness": (0.9, 0.9999),
    "wall_x": (0.4, 0.9),
    "floor_z": (-0.1, 0.4),
    "wall_height": (0.03, 0.3),
    "gap": (0, 0.25),
    "side": (-0.15, 0.15),
    "yaw": (-0.8, 0.8),
    "scattered": (0, 1),
    "shaped": (0, 1),
    "shape": (0, 1),
    "grasp": (0, 4),
    **dict.fromkeys(("translation_scale", "rotation_scale"), (0.1, 1.5)),
    "stiffness_scale": (0.25, 4),
    "friction_scale": (0, 5),
    "damping": (0, 10),
    "motor_inertia": (-0.01, 2),
    "joint_spread": (0, 1),
    "delay": (0, 0.5),
    **dict.fromkeys(("position_noise", "position_bias", "bin_error"), (0, 0.1)),
    **dict.fromkeys(("rotation_noise", "rotation_bias"), (0, 1)),
    "home_noise": (0, 0.1),
    "dropped_frames": (0, 0.9),
    "shoves": (0, 1),
}

TABLE_3: Ranges = {  # the final ranges; the action scales are relative to the initial ones
    "size_x": (0.14, 0.16),
    "size_z": (0.04, 0.06),
    "bin_friction": (0.1, 0.5),
    "finger_friction": (2, 3),
    "density": (43, 172),
    "translation_scale": (2 / 3, 1),
    "rotation_scale": (0.5, 1),
    "gap": (0, 0.02),
    "wall_x": (0.705, 0.745),
    "floor_z": (0.055, 0.075),
}


def check_ranges(ranges: Ranges, limits: Ranges = PARAMETERS) -> None:
    for name, (low, high) in ranges.items():
        if name not in limits:
            raise InputError(f"there is no parameter {name!r}: choose from {', '.join(limits)}")
        require_within(f"the low end of {name}", low, *limits[name])
        require_within(f"the high end of {name}", high, low, limits[name][1])


@dataclass(frozen=True)
class Distribution:
    """Episodes on a rig: one of `shapes`, with each parameter in `ranges` drawn uniformly.

    A share `shaped` of the episodes take one of `extra_shapes` instead. Most draws of a
    parameter in `typical` fall near that value: drawn uniformly, thirty parameters would make
    nearly every episode hard in several ways at once, and many impossible. An
    episode is as likely to be drawn from each of the `emphases` as from the whole of `ranges`.
    """

    rig: Rig = field(default_factory=Rig)
    shapes: Sequence[Shape] = (BOX_0,)
    ranges: Ranges = field(default_factory=dict)
    extra_shapes: Sequence[Scan] = ()
    typical: Mapping[str, float] = field(default_factory=dict)
    noise_axes: tuple[float, ...] = (1, 1, 1, 1, 1, 1)  # which of a pose's six get its noise
    emphases: Sequence[Ranges] = ()

    @property
    def scans(self) -> list[Scan]:
        return [s for s in (*self.shapes, *self.extra_shapes) if isinstance(s, Scan)]

    def varying(self, **ranges: tuple[float, float]) -> "Distribution":
        return replace(self, ranges={**self.ranges, **ranges})

    def draw(self, rng: np.random.Generator, n: int) -> Conditions:
        return self.realize(rng, n, self.values(rng, n, self.ranges))

    def values(self, rng: np.random.Generator, n: int, ranges: Ranges) -> dict[str, Array]:
        values = {name: rng.uniform(*ends, n) for name, ends in ranges.items()}
        for name in sorted(values.keys() & self.typical.keys()):
            centre = np.clip(self.typical[name], *ranges[name])
            values[name] = centre + (values[name] - centre) * np.where(
                rng.random(n) < 0.35, 1, 0.35
            )
        if self.emphases:
            chosen = rng.integers(len(self.emphases) + 1, size=n)
            for index, emphasis in enumerate(self.emphases):
                for name in sorted(values.keys() & emphasis.keys()):
                    low, high = np.clip(emphasis[name], *ranges[name])
                    values[name] = np.where(
                        chosen == index, rng.uniform(low, high, n), values[name]
                    )
        return values

    def realize(self, rng: np.random.Generator, n: int, values: Mapping[str, Array]) -> Conditions:
        """Conditions with these parameter values. Parameters left out keep the rig's."""
        drawn = conditions.nominal(n, BOX_0, self.rig)
        for name in sorted(values.keys() & set(drawn.dtype.names or ())):
            drawn[name].T[...] = values[name]
        self._realize_object(rng, drawn, values)
        drawn.position_noise *= self.noise_axes[:3]
        drawn.rotation_noise *= self.noise_axes[3:]
        if "bin_friction" in values:
            drawn.floor_friction = drawn.wall_friction = values["bin_friction"]
        for name in ("position_bias", "rotation_bias", "bin_error"):
            if name in values:  # that far, in any direction
                direction = rng.normal(size=drawn[name].shape)
                direction /= np.linalg.norm(direction, axis=1, keepdims=True)
                drawn[name] = direction * values[name][:, None]
        if "scattered" in values:  # the others start near the wall, as most users' objects do
            nearer = np.where(rng.random(n) < values["scattered"], 1.0, rng.random(n) * 0.2)
            for name in ("gap", "side", "yaw"):
                drawn[name] *= nearer
        if "friction_scale" in values:
            drawn.friction *= values["friction_scale"][:, None]
        if "motor_inertia" in values:  # 0 is 0.1 at each joint, 1 is robosuite's; light is commoner
            blend = values["motor_inertia"] * np.abs(values["motor_inertia"])
            drawn.armature = 0.1 + blend[:, None] * (ROBOSUITE_ARMATURE - 0.1)
        if "joint_spread" in values:
            for name in ("friction", "damping", "armature"):
                drawn[name] *= np.exp(rng.uniform(-1, 1, (n, 7)) * values["joint_spread"][:, None])
        return drawn

    def _realize_object(
        self, rng: np.random.Generator, drawn: Conditions, values: Mapping[str, Array]
    ) -> None:
        n, shapes, scans = len(drawn), (*self.shapes, *self.extra_shapes), self.scans
        choice = rng.integers(len(self.shapes), size=n)
        if self.extra_shapes:
            along = values.get("shape", rng.random(n)) * len(self.extra_shapes)
            extra = np.minimum(len(self.shapes) + along.astype(int), len(shapes) - 1)
            choice = np.where(rng.random(n) < values.get("shaped", 0), extra, choice)
        chosen = [shapes[i] for i in choice]
        drawn.scan = [scans.index(shape) if isinstance(shape, Scan) else BOX for shape in chosen]
        drawn.extent = np.array([shape.size for shape in chosen])
        for axis, name in enumerate(SIZES):
            if name in values:
                drawn.extent[:, axis] = np.where(
                    drawn.scan == BOX, values[name], drawn.extent[:, axis]
                )
        if "density" in values:
            drawn.mass = values["density"] * drawn.extent.prod(axis=1)
        elif "mass" not in values:
            drawn.mass = [objects.mass_of(shape) for shape in chosen]
        if "mass_offset" in values:
            drawn.mass_centre = rng.uniform(-1, 1, (n, 3)) * values["mass_offset"][:, None]
