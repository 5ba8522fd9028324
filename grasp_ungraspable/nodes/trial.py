"""Counts and scores episodes, reports them, and ends the run. In the twin it also starts them.

This is the only part of an episode that hears the twin's true pose.
"""

from collections.abc import Generator, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from grasp_ungraspable.control.interlock import STOP_REQUEST
from grasp_ungraspable.control.senses import ArmSample
from grasp_ungraspable.control.status import Status
from grasp_ungraspable.core import objects, poses
from grasp_ungraspable.nodes import feeds, interface, messages
from grasp_ungraspable.nodes.base import GraphNode, Parameters, call
from grasp_ungraspable.nodes.job import ObjectOptions
from grasp_ungraspable.recording.episodes import EpisodeLog, Trace

_PATIENCE = 10.0  # seconds of refusals to start that make a failed episode
_SERVICES = (interface.TWIN_RESET, interface.CAMERA_RESET, interface.RESET, interface.START)


@dataclass(frozen=True)
class TrialParameters(ObjectOptions, Parameters):
    out: str = "."
    episodes: int = 0
    simulated: bool = False
    autostart: bool = False  # needs the twin
    policy: str = ""  # these three only label the results
    mass: float = 0.0
    seed: int = 0


class TrialNode(GraphNode):
    PARAMETERS = TrialParameters
    STATUS = interface.TRIAL_STATUS
    WITNESS = True

    def __init__(self, name: str, **ros: Any) -> None:
        super().__init__(name, **ros)
        given, shape = self.parameters, self.parameters.shape
        labels = {
            "simulated": given.simulated,
            "object": given.object,
            "mass": given.mass or (objects.mass_of(shape) if given.simulated else shape.mass),
            "policy": given.policy or "default",
            "seed": given.seed if given.simulated else None,
        }
        self.log = EpisodeLog(shape, self.rig, labels)
        self._folder = Path(given.out)
        self._controller = Status()
        self._trace: Trace | None = None
        self._backed_out = False

        feeds.follow_arm(self, self._take_arm, feeds.ignore)
        feeds.follow_pose(
            self, interface.OBJECT_POSE, partial(self._take, "estimate"), feeds.ignore
        )
        if given.simulated:
            feeds.follow_pose(self, interface.TRUE_POSE, partial(self._take, "truth"), feeds.ignore)
        self.subscribe(interface.POLICY_STATUS, self._take_policy)
        self.subscribe(interface.CONTROLLER_STATUS, self._take_controller)
        self.create_timer(0.2, lambda: self.report(messages.OK, self._tally))
        if given.autostart and given.simulated:
            self._operated = {service: self.client(service) for service in _SERVICES}
            operator = self._operate()
            self.create_timer(0.1, lambda: next(operator, None))

    @property
    def _complete(self) -> bool:
        return 0 < self.parameters.episodes <= self.log.episodes

    @property
    def _tally(self) -> str:
        return f"Lifted {self.log.successes} of {self.log.episodes}"

    def close(self) -> None:
        from grasp_ungraspable.recording import episode_report  # slow, so not before the run

        self.log.write_summary(self._folder)
        episode_report.write(self.log, self._folder)
        _say(f"{self._tally}: {self._folder / 'report.html'}")

    def _take_arm(self, sample: ArmSample) -> None:
        self._take("arm", sample.stamp, sample)

    def _take(self, track: str, stamp: float, value: Any) -> None:
        if self._trace and self._trace.began <= stamp <= self.now() + 1:
            getattr(self._trace, track).add(stamp, value)

    def _take_policy(self, message: Any) -> None:
        status = messages.read_status(message)
        steps, verdict, grasp = map(status.number, ("steps", "verdict", "grasp"))
        if self._trace and steps >= 1 and verdict >= 0 and grasp >= 0:
            self._trace.steps.setdefault(int(steps), (status.stamp, int(verdict)))
            self._trace.grasp = grasp
            if np.isfinite(front := [status.number(key) for key in interface.FRONT]).all():
                self._trace.R_object_front = poses.from_rotvec(front)

    def _take_controller(self, message: Any) -> None:
        status = messages.read_status(message)
        if not status.number("episode") >= 0:
            return
        if status.number("episode") not in (0, self._controller.number("episode")):
            self._trace, self._backed_out = Trace(status.stamp), False
        before, phase = self._controller.values.get("phase"), status.values.get("phase")
        self._controller = status
        if self._trace and status.values.get("outcome"):
            self._trace.lift_ended = before == "lifting" and phase != "fault"
            self._score(self._trace, status.stamp, status.values.get("reason", ""))
        # A person's last episode is over once the object is down and the arm is out of the bin.
        self._backed_out |= phase in ("recovering", "releasing", "retreating")
        if self._complete and self._backed_out and phase == "idle":
            self.finished = True

    def _score(self, trace: Trace, ended: float, reason: str) -> None:
        result, self._trace = self.log.add(trace, ended, reason), None
        self.log.write_summary(self._folder)
        verdict = f"failed ({result.failure}): {result.reason}" if result.reason else "lifted"
        _say(f"Episode {result.episode}: {verdict} after {result.seconds:.1f} s")
        if not self.parameters.autostart:
            clear = "release" if self._controller.values.get("phase") == "holding" else "reset"
            again = "" if self._complete else ", lay the object at the wall, and run `robot start`"
            _say(f"Run `robot {clear}`{again}.")

    def _operate(self) -> Iterator[None]:
        """Do what a person would: start an episode, wait for it, and set the scene again."""
        while True:
            scored, deadline = self.log.episodes, self.now() + _PATIENCE
            while self._trace is None and self.log.episodes == scored:
                started, refusal = yield from self._ask(interface.START)
                if started:
                    break
                if self._stopped_by_hand:
                    deadline = self.now() + _PATIENCE
                elif self.now() > deadline:
                    self._score(Trace(self.now()), self.now(), f"refused to start: {refusal}")
            while self.log.episodes == scored:
                yield
            if self._complete:
                self.finished = True
                return
            while self._stopped_by_hand:
                yield
            yield from self._ask(interface.TWIN_RESET)
            yield from self._ask(interface.CAMERA_RESET)
            if self._controller.level == messages.ERROR:
                yield from self._ask(interface.RESET)

    @property
    def _stopped_by_hand(self) -> bool:
        return self._controller.message == STOP_REQUEST

    def _ask(self, service: str) -> Generator[None, None, tuple[bool, str]]:
        answers: list[tuple[bool, str]] = []
        deadline = self.now() + 2
        while not self._operated[service].service_is_ready() and self.now() < deadline:
            yield
        call(self._operated[service], lambda *answer: answers.append(answer))
        while not answers and self.now() < deadline:
            yield
        return answers[0] if answers else (False, f"no node answers {service}")


def _say(line: str) -> None:
    print(line, flush=True)
