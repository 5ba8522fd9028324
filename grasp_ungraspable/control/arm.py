"""What a driver offers: the twin, frankapy and franky alike. `interlock` decides what it may do."""

from dataclasses import dataclass
from typing import Protocol

from grasp_ungraspable.core.poses import Array


@dataclass(frozen=True)
class ArmState:
    joints: Array
    velocities: Array
    T_base_tcp: Array  # as the robot reports it: O_T_EE
    force: Array  # (3,) newtons, that the arm exerts on what it touches, in the base frame
    gripper_width: float
    gripper_moving: bool = False  # from `grip` until the fingers have stopped
    starting: bool = False  # the robot is changing mode, and ignores targets meanwhile
    age: float = 0.0  # seconds since the robot measured this
    fault: str = ""  # a reflex, an aborted skill, a lost connection: why the robot is not obeying


class Driver(Protocol):
    """No call blocks for over a few milliseconds. Trouble shows in the state's `fault` or `age`."""

    def state(self) -> ArmState | None:
        """The newest sample, or None before the first."""

    def set_target(self, T_base_target: Array) -> None:
        """Track this pose as a step at panda.STIFFNESS, in place of any joint motion."""

    def set_joint_target(self, joints: Array) -> None:
        """Track these angles in place of a pose. They come in small steps, near the measured."""

    def guide(self) -> None:
        """Go limp under gravity compensation, for moving by hand, until a target or `rest`."""

    def rest(self) -> None:
        """End any motion or tracking, and leave the arm standing where it is, with its grip."""

    def grip(self, close: bool) -> None:
        """Close with panda.GRIP_FORCE and keep squeezing, or open fully."""

    def recover(self) -> None:
        """Clear `fault` if the robot allows it, moving nothing."""

    def close(self) -> None:
        """Rest and disconnect, without opening the gripper. This one may wait a few seconds."""
