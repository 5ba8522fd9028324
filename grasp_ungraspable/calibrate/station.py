"""What a calibration needs of an arm and a camera. The twin and the ROS graph both offer it."""

from dataclasses import dataclass
from typing import Protocol

from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.perception.lens import Lens


@dataclass(frozen=True)
class Sample:
    stamp: float
    joints: Array
    velocities: Array
    T_base_tcp: Array  # as the robot reports it
    gripper_width: float


class Station(Protocol):
    """Commands pass through the arm's interlock: joints move slowly, and contact stops the arm.

    A command stays in force until the next. Once the arm has stopped on a fault, or the arm or
    the camera is silent, `watch` and `look` raise InputError with the cause.
    """

    def move(self, joints: Array) -> None: ...

    def track(self, T_base_target: Array) -> float:
        """Step the impedance target, and return when that was sent, on the samples' clock."""

    def guide(self) -> None:
        """Go limp, for a person to move, until `rest`."""

    def rest(self) -> None: ...

    def watch(self, seconds: float) -> list[Sample]:
        """Let time pass, and return the arm's samples meanwhile: at least one."""

    def look(self, count: int) -> tuple[list[Array], Lens]:
        """Depth frames in metres, all captured from now on."""
