"""Turns poses into scaled end-effector deltas, one a period, and says when the grasp is reached."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from grasp_ungraspable.control.episode import Episode
from grasp_ungraspable.control.senses import ArmSample
from grasp_ungraspable.control.status import Status
from grasp_ungraspable.core import poses
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.nodes import feeds, interface, messages
from grasp_ungraspable.nodes.base import GraphNode, Parameters
from grasp_ungraspable.nodes.job import Job, JobOptions

_CORRUPT_SECONDS = 1.0  # for which a corrupt input is reported
_MAX_ARM_AGE = 0.4


@dataclass(frozen=True)
class PolicyParameters(JobOptions, Parameters):
    pass


class PolicyNode(GraphNode):
    """Steps on the first object pose captured after the controller says that a step is due."""

    PARAMETERS = PolicyParameters
    STATUS = interface.POLICY_STATUS

    def __init__(self, name: str, **ros: Any) -> None:
        super().__init__(name, **ros)
        self._job = Job(self.parameters, self.rig)
        self._episode: Episode = self._job.start()
        self._controller = Status()
        self._arm: ArmSample | None = None
        self._number = self._steps = 0  # the episode under way, and the steps taken in it
        self._decision = self._reason = self._corruption = ""
        self._corrupt_until = -np.inf
        self._deltas = self.publisher(interface.DELTA)
        self.subscribe(interface.CONTROLLER_STATUS, self._take_controller)
        feeds.follow_arm(self, self._take_arm, self._distrust)
        feeds.follow_pose(self, interface.OBJECT_POSE, self._take_pose, self._distrust)
        self.create_timer(0.2, self._report)

    def _take_controller(self, message: Any) -> None:
        status = messages.read_status(message)
        if not 0 <= status.number("episode") < np.inf:
            return
        self._controller = status
        number = int(status.number("episode")) if status.values.get("phase") == "pivoting" else 0
        if number != self._number:
            self._number, self._steps, self._decision, self._reason = number, 0, "", ""
            if number:
                self._episode = self._job.start()

    def _take_arm(self, sample: ArmSample) -> None:
        self._arm = sample

    def _distrust(self, cause: str) -> None:
        self._corruption, self._corrupt_until = cause, self.now() + _CORRUPT_SECONDS

    def _take_pose(self, stamp: float, T_base_object: Array) -> None:
        arm, controller = self._arm, self._controller
        wanted = controller.number("step") == self._steps and not self._decision
        if not (self._number and wanted and stamp >= controller.number("due") - 0.01):
            return
        if arm is None or abs(self.now() - arm.stamp) > _MAX_ARM_AGE:
            return
        command = self._episode.step(arm.joints, arm.T_base_tcp, T_base_object)
        self._steps, self._reason = self._steps + 1, command.reason
        if command.close_gripper or command.gave_up:
            self._decision = "close" if command.close_gripper else "give up"
        else:
            step = poses.difference(arm.T_base_tcp, command.T_base_target)
            self._deltas.publish(messages.delta(arm.stamp, step))
        self._report()

    def _report(self) -> None:
        level, text = messages.OK, self._reason or ("stepping" if self._number else "ready")
        if self.now() < self._corrupt_until:
            level, text = messages.ERROR, self._corruption
        front = poses.to_rotvec(self._episode.T_object_front[:3, :3]).tolist()
        self.report(
            level,
            text,
            home=" ".join(map(str, self._episode.home.tolist())),
            period=self._episode.period,
            heard=self._controller.stamp,
            episode=self._number,
            steps=self._steps,
            decision=self._decision,
            grasp=self._episode.grasp,
            verdict=int(self._episode.verdict),
            **dict(zip(interface.FRONT, front, strict=True)),
        )
