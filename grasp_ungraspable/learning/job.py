"""What a training run is asked to do, and how far it has come."""

from dataclasses import dataclass, field

import numpy as np

from grasp_ungraspable.core import grasps, objects
from grasp_ungraspable.core.objects import BOX_0, Box, Shape
from grasp_ungraspable.core.rig import Rig
from grasp_ungraspable.core.settings import Settings
from grasp_ungraspable.learning.presets import Preset
from grasp_ungraspable.sim.randomization import Distribution, Ranges
from grasp_ungraspable.sim.shapes import generated_shapes


@dataclass(frozen=True)
class Job(Settings):
    preset: Preset
    seed: int = 0
    rig: Rig = field(default_factory=Rig)
    object: str = ""  # as `--object` takes it; empty for the preset's own objects
    minutes: float | None = None  # the budget, in place of the preset's steps
    command: str = ""

    def distribution(self) -> Distribution:
        shape: Shape = BOX_0
        if self.object:
            from grasp_ungraspable.perception.scans import load_object  # Open3D is slow to import

            shape = load_object(self.object)
        extra = generated_shapes() if self.preset.ranges.get("shaped", (0, 0))[1] else ()
        return Distribution(self.rig, (shape,), self.preset.ranges, extra)

    def trained_ranges(
        self, distribution: Distribution, ranges: Ranges
    ) -> dict[str, tuple[float, float]]:
        """The ranges so far, with the single values of what a policy checks and did not vary."""
        bin, shape = self.rig.bin, distribution.shapes[0]
        fixed = {
            **dict(zip(("size_x", "size_y", "size_z"), shape.size.tolist(), strict=True)),
            "wall_x": bin.wall_x,
            "floor_z": bin.floor_z,
            "wall_height": bin.wall_height,
            "grasp": grasps.DEFAULT_GRASP,
        }
        return {**{name: (value, value) for name, value in fixed.items()}, **ranges}


@dataclass
class Progress:
    steps: int = 0
    updates: int = 0
    episodes: int = 0
    diverged: int = 0
    seconds: float = 0.0
    validation: float = 0.0  # of the policy in the folder
    best_score: float = -1.0
    faultless: int = 0  # validations in a row
    history: list[dict[str, float]] = field(default_factory=list)  # a row for each validation
