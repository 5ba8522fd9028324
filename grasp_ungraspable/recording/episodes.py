"""The record of a run of episodes: a line for each, and the whole motion of a few."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from grasp_ungraspable.control import failures, lift
from grasp_ungraspable.control.senses import ArmSample
from grasp_ungraspable.core import files, grasps, poses
from grasp_ungraspable.core.objects import Shape
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.core.rig import Rig

VERSION = 1
LISTED = 1000  # episodes that are kept one by one; later ones are only counted
_SPACING, _LONGEST = 0.099, 3000  # of a trace's samples, in seconds and in number


@dataclass
class Track:
    """Stamped values, thinned so that a stalled episode cannot fill the memory."""

    stamps: list[float] = field(default_factory=list)
    values: list[Any] = field(default_factory=list)
    _spacing: float = _SPACING

    def add(self, stamp: float, value: Any) -> None:
        if self.stamps and stamp - self.stamps[-1] < self._spacing:
            return
        if len(self.stamps) >= _LONGEST:
            self.stamps, self.values = self.stamps[::2], self.values[::2]
            self._spacing *= 2
        self.stamps.append(stamp)
        self.values.append(value)

    def at(self, stamps: Any) -> list[Any]:
        """The values nearest in time."""
        middles = np.convolve(self.stamps, (0.5, 0.5))[1:-1]
        return [self.values[i] for i in np.searchsorted(middles, stamps)]


@dataclass
class Trace:
    """One episode as it happens. `truth` stays empty on a real robot."""

    began: float
    arm: Track = field(default_factory=Track)
    estimate: Track = field(default_factory=Track)
    truth: Track = field(default_factory=Track)
    steps: dict[int, tuple[float, int]] = field(default_factory=dict)  # the stamp and the verdict
    grasp: float = grasps.DEFAULT_GRASP
    R_object_front: Array = field(default_factory=lambda: np.eye(3))  # as it lies for the pivot
    lift_ended: bool = False  # the arm went through the whole lift, whatever it then held

    @property
    def object(self) -> Track:
        return self.truth if self.truth.stamps else self.estimate


@dataclass(frozen=True)
class Result:
    episode: int
    success: bool
    seconds: float
    steps: int
    reason: str  # the controller's, or the scoring's where they disagree
    failure: str  # its class in the paper's appendix D.3
    clearance: float | None  # metres, of the true object's lowest point
    tracking_error_mm: float | None  # the median, against the truth


class EpisodeLog:
    def __init__(self, shape: Shape, rig: Rig, settings: dict[str, Any]) -> None:
        self.shape, self.rig, self.settings = shape, rig, settings
        self.episodes = self.successes = 0
        self.results: list[Result] = []
        self.failures: Counter[str] = Counter()
        self.shown: dict[bool, tuple[Result, Trace]] = {}  # the first success and the first failure

    def add(self, trace: Trace, ended: float, reason: str) -> Result:
        """Score an episode that the controller ended for this reason, or with none as a lift."""
        clearance = error = None
        if trace.truth.stamps:
            vertices = poses.transform(trace.truth.values[-1], np.concatenate(self.shape.hulls))
            clearance = round(float(vertices[:, 2].min() - self.rig.bin.floor_z), 4)
            if clearance < lift.SUCCESS_CLEARANCE:
                reason = (
                    reason or "the controller reported a lift, but the object is not in the air"
                )
            elif trace.lift_ended:
                reason = ""
            if trace.estimate.stamps:
                truth = np.array(trace.truth.at(trace.estimate.stamps))
                metres, _ = poses.distance(truth, np.array(trace.estimate.values))
                error = round(float(np.median(metres)) * 1000, 2)
        self.episodes += 1
        self.successes += not reason
        failure = self._classify(trace) if reason else ""
        self.failures.update([failure] * bool(reason))
        seconds = round(ended - trace.began, 2)
        result = Result(
            self.episodes, not reason, seconds, len(trace.steps), reason, failure, clearance, error
        )
        if len(self.results) < LISTED:
            self.results.append(result)
        if trace.arm.stamps and trace.object.stamps:
            self.shown.setdefault(result.success, (result, trace))
        return result

    def write_summary(self, folder: Path) -> None:
        summary = {
            "version": VERSION,
            "episodes": self.episodes,
            "successes": self.successes,
            "failures": {name: self.failures[name] for name in failures.CLASSES},
            **self.settings,
            "results": [vars(result) for result in self.results],
        }
        files.write_json(folder / "summary.json", summary)

    def _classify(self, trace: Trace) -> str:
        if not (trace.steps and trace.arm.stamps and trace.object.stamps):
            return failures.CLASSES[0]
        stamps, verdicts = zip(*trace.steps.values(), strict=True)
        stamps = (*stamps, trace.arm.stamps[-1])
        arm: list[ArmSample] = trace.arm.at(stamps)
        T_base_tcp: Array = np.array([sample.T_base_tcp for sample in arm])
        T_object_front = poses.pose(rotation=trace.R_object_front)
        T_front_grasp = poses.inverse(T_object_front) @ grasps.locate(self.shape, trace.grasp)[0]
        T_base_front = np.array(trace.object.at(stamps)) @ T_object_front
        return failures.classify(T_base_tcp, T_base_front, T_front_grasp, np.array(verdicts))
