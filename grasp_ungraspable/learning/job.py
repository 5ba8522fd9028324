"""What a training run is asked to do, and how far it has come."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from grasp_ungraspable.control.refusal import too_thick
from grasp_ungraspable.control.spec import PLACES, SIZES
from grasp_ungraspable.core import grasps
from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.core.objects import BOX_0, Box, Scan
from grasp_ungraspable.core.resting import at_rest
from grasp_ungraspable.core.rig import Bin, Rig
from grasp_ungraspable.core.settings import Settings
from grasp_ungraspable.learning.recipe import Preset
from grasp_ungraspable.perception.scans import load_object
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
        preset = self.preset
        extra = generated_shapes(preset.shapes) if preset.ranges.get("shaped", (0, 0))[1] else ()
        shape = load_object(self.object) if self.object else BOX_0
        emphases = tuple(preset.emphases.values())
        return Distribution(
            self.rig, (shape,), preset.ranges, extra, preset.typical, emphases=emphases
        )

    def trained_ranges(
        self, distribution: Distribution, ranges: Ranges
    ) -> dict[str, tuple[float, float]]:
        """The ranges so far, with the single values of what a policy checks and did not vary."""
        shape = distribution.shapes[0]
        fixed = {
            **dict(zip(SIZES, shape.size.tolist(), strict=True)),
            **{name: getattr(self.rig.bin, name) for name in PLACES},
            "grasp": grasps.DEFAULT_GRASP,
        }
        trained = {**{name: (value, value) for name, value in fixed.items()}, **ranges}
        heights = [*trained["size_z"], *(float(s.size[2]) for s in distribution.extra_shapes)]
        return {**trained, "size_z": (min(heights), max(heights))}

    def spent(self, progress: "Progress") -> float:
        """The share of the budget that is used up."""
        return progress.share_of(self.preset.steps, self.minutes)


def finetuning(object: str) -> str:
    """The preset that carries on from the shipped policy for this object."""
    return "finetune" if isinstance(load_object(object), Box) else "finetune-scan"


def make(
    preset: Preset, seed: int, rig: Rig, object: str, minutes: float | None, command: str
) -> Job:
    """A job whose ranges centre on the user's own object and bin, where those are given."""
    ranges = dict(preset.ranges)
    if object:
        shape = load_object(object)
        if preset.control.resting and isinstance(shape, Scan):
            shape, _ = at_rest(shape)
        if reason := too_thick(grasps.DEFAULT_GRASP, grasps.locate(shape, grasps.DEFAULT_GRASP)[1]):
            raise InputError(f"cannot train for {shape.name}: {reason}")
        for name, edge, error in zip(
            SIZES, shape.size.tolist(), (0.005, 0.005, 0.002), strict=True
        ):
            ranges[name] = (edge - error, edge + error)
        if shape.mass:
            ranges.pop("density", None)
            ranges["mass"] = (0.7 * shape.mass, 1.3 * shape.mass)
        ranges.pop("shaped", None)
    if rig.bin != Bin():
        for name in ranges.keys() & set(PLACES):
            ranges[name] = (getattr(rig.bin, name) - 0.02, getattr(rig.bin, name) + 0.02)
    growth = {name: steps for name, steps in preset.growth.items() if name in ranges}
    emphases = {
        label: {k: ends for k, ends in narrow.items() if ranges.get(k) == preset.ranges.get(k)}
        for label, narrow in preset.emphases.items()
    }
    centred = replace(preset, ranges=ranges, growth=growth, emphases=emphases)
    return Job(centred, seed, rig, object, minutes, command)


def extend(stored: Any, asked: Any, steps: int | None, minutes: float | None) -> Any:
    """The job to resume, of any kind. Only its budget, which counts what is spent, may change."""

    def rebudget(job: Any, steps: int, minutes: float | None) -> Any:
        return replace(job, preset=replace(job.preset, steps=steps), minutes=minutes, command="")

    if asked and rebudget(asked, 1, None) != rebudget(stored, 1, None):
        raise InputError(f"--resume cannot change the settings of this run: {stored.command}")
    minutes = minutes or (None if steps else stored.minutes)
    resumed = rebudget(stored, steps or stored.preset.steps, minutes)
    return replace(resumed, command=(asked or stored).command)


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

    def share_of(self, steps: int, minutes: float | None) -> float:
        """How much of a budget is used up. Minutes, if given, take the place of steps."""
        return self.seconds / (60 * minutes) if minutes else self.steps / steps

    def note(self, validation: float, measures: Mapping[str, float], ranges: Ranges) -> None:
        """Add a validation to the history, with the ranges that are growing."""
        ends = {
            f"{end}/{name}": value
            for name, pair in ranges.items()
            for end, value in zip(("low", "high"), pair, strict=True)
        }
        now = {"steps": self.steps, "seconds": self.seconds, "validation": validation}
        self.history.append({**now, **measures, **ends})
