"""Ends frankapy's skill when the `panda` node dies or freezes.

franka-interface does not notice a dead client, and would push towards the last target for an hour.
"""

from dataclasses import dataclass
from typing import Any

from grasp_ungraspable.hardware.connection import libraries_of
from grasp_ungraspable.nodes import interface, messages
from grasp_ungraspable.nodes.base import GraphNode, Parameters

SILENCE = 0.5
_REPEATS = 150  # the server drops messages, and a skill may be yet to start


@dataclass(frozen=True)
class WatchdogParameters(Parameters):
    robot_num: int = 1


class WatchdogNode(GraphNode):
    PARAMETERS = WatchdogParameters

    def __init__(self, name: str, **ros: Any) -> None:
        super().__init__(name, **ros)
        with libraries_of("frankapy"):
            from grasp_ungraspable.hardware.frankapy_skills import Stream

        self._stream = Stream(self, self.parameters.robot_num)
        self._heard: float | None = None
        self._overdue = 0  # checks in a row
        self.subscribe(interface.ARM_STATUS, self._hear, raw=True)
        self.create_timer(0.02, self._check)

    def close(self) -> None:
        """A launch ends every node when one dies, which may be before the silence is up."""
        if self._heard is not None:
            self._stream.end_skill_before_exit()

    def _hear(self, _: bytes) -> None:
        self._heard, self._overdue = self.now(), 0

    def _check(self) -> None:
        if self._heard is None:
            self.report(messages.WARN, "waiting for the panda node")
            return
        self._overdue += self.now() - self._heard > SILENCE
        if self._overdue < 2:  # after a stall of this process, a status may be waiting to be read
            self.report(messages.OK, "watching")
            return
        if self._overdue < _REPEATS:
            self._stream.end_skill()
        self.report(messages.ERROR, "the panda node is silent: its skill was ended")
