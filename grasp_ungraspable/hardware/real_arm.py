"""What the two real drivers share: control sessions, the gripper and timeouts.

A Franka obeys targets only inside a control session (frankapy's "skill"), which tracks either poses
or joints. Changing sessions lets go of any push, so one lasts for as long as it can. Between
sessions the robot's own controller keeps the arm still.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, IntEnum

import numpy as np

from grasp_ungraspable.control.arm import ArmState
from grasp_ungraspable.core import panda
from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.core.poses import Array

CONNECT_SECONDS = 10.0
SWITCH_SECONDS = 3.0  # to end one session and begin the next
GRIP_SECONDS = 5.0
GRIPPER_SILENCE = 2.0
GRIPPER_SPEED = 0.1  # m/s, of the width


class Session(Enum):
    POSE = "pose"
    JOINTS = "joint"
    GUIDED = "hand-guided"


# Stiffness and damping. The first are those of libfranka's example, and frankapy's defaults.
JOINT_GAINS = {
    Session.JOINTS: (
        [600.0, 600.0, 600.0, 600.0, 250.0, 150.0, 50.0],
        [50.0, 50.0, 50.0, 50.0, 30.0, 25.0, 15.0],
    ),
    Session.GUIDED: ([0.0] * 7, [4.0, 4.0, 4.0, 4.0, 1.0, 1.0, 0.5]),
}


class Mode(IntEnum):
    """libfranka's RobotMode."""

    OTHER = 0
    IDLE = 1
    MOVE = 2
    GUIDING = 3
    REFLEX = 4
    USER_STOPPED = 5
    RECOVERING = 6

    @property
    def obstacle(self) -> str:
        """Why no session can begin."""
        return (
            "the robot is locked: unlock its joints and activate FCI in Desk",
            "",
            "another program is controlling the robot: stop it",
            "the robot is being guided by hand: let go, and release the user stop",
            "the robot stopped in a reflex",
            "the user stop is pressed: release it",
            "the robot is recovering from an error",
        )[self]


@dataclass(frozen=True)
class Sample:
    robot_time: float
    mode: Mode
    joints: Array
    velocities: Array
    T_base_tcp: Array
    force: Array


class RealArm(ABC):
    """A `control.arm.Driver`, if `state` is polled. `now` is the clock, in seconds.

    A subclass starts things without waiting, and tells of their outcome, from any thread, through
    `_measured`, `_gripper_measured`, `_ended`, `_gripped` and `_fail`.
    """

    def __init__(self, now: Callable[[], float]) -> None:
        self._now = now
        self._sample: Sample | None = None
        self._width = panda.GRIPPER_WIDTH
        self._sample_at = self._width_at = self._recovered_at = -np.inf
        self._first_poll: float | None = None
        self._connected, self._fault = False, ""
        self._wanted: Session | None = None
        self._target = np.zeros(0)
        self._session: Session | None = None
        self._ending, self._steady_at = False, np.inf
        self._next_grip: bool | None = None
        self._grip_began: float | None = None
        self._closed = False

    @property
    def mode(self) -> Mode:
        return self._sample.mode if self._sample else Mode.OTHER

    @property
    def _live(self) -> bool:
        return self._session is not None and not self._ending and self.mode is Mode.MOVE

    def state(self) -> ArmState | None:
        """Raises InputError, naming what is missing, if the robot does not answer at first."""
        now, sample = self._now(), self._sample
        if not self._connected:
            self._first_poll = self._first_poll or now
            missing = self.missing()
            if self._fault:
                raise InputError(self._fault)
            if missing and now - self._first_poll > CONNECT_SECONDS:
                raise InputError(f"after {CONNECT_SECONDS:g} s, {missing}")
            self._connected = not missing
        if sample is None or not self._connected:
            return None
        if sample.mode is Mode.REFLEX and now - self._recovered_at > SWITCH_SECONDS:
            self._fail(self._reflex())
        self._drive_arm()
        self._drive_gripper()
        return ArmState(
            joints=sample.joints,
            velocities=sample.velocities,
            T_base_tcp=sample.T_base_tcp,
            force=sample.force,
            gripper_width=self._width,
            gripper_moving=self._next_grip is not None or self._grip_began is not None,
            age=max(now - self._sample_at, 0.0),
            fault=self._fault,
            starting=self._wanted is not None and not self._live,
        )

    def set_target(self, T_base_target: Array) -> None:
        self._want(Session.POSE, T_base_target)

    def set_joint_target(self, joints: Array) -> None:
        self._want(Session.JOINTS, joints)

    def guide(self) -> None:
        self._want(Session.GUIDED, np.zeros(0))

    def rest(self) -> None:
        self._want(None, np.zeros(0))

    def grip(self, close: bool) -> None:
        # A second grasp would loosen the first.
        self._next_grip = None if close and self._closed else close
        self._drive_gripper()

    def recover(self) -> None:
        if not self._fault:
            return
        if self._session is None or self.mode is not Mode.MOVE:
            self._session = self._wanted = None
            self._recover_robot()
        self._recovered_at = self._steady_at = self._width_at = self._now()
        self._fault = ""

    def _want(self, session: Session | None, target: Array) -> None:
        self._wanted, self._target = session, target.copy()
        self._drive_arm()

    def _drive_arm(self) -> None:
        now, sample, wanted = self._now(), self._sample, self._wanted
        if sample is None:
            return
        self._steady_at = min(self._steady_at, now)
        late = now - self._steady_at > SWITCH_SECONDS
        if self._session is None:
            if wanted is None or self._fault:
                self._steady_at = np.inf
            elif sample.mode is Mode.IDLE:
                self._session, self._ending = wanted, False
                self._begin(wanted, sample)
            elif late or sample.mode not in (Mode.MOVE, Mode.REFLEX, Mode.RECOVERING):
                self._fail(sample.mode.obstacle)
        elif self._ending or wanted is None or wanted is not self._session:
            self._ending = True
            self._end()
            if late:
                self._fail(f"{self} did not end its control session in {SWITCH_SECONDS:g} s")
        elif sample.mode is Mode.MOVE:
            self._steady_at = np.inf
            if wanted is not Session.GUIDED:
                self._send(wanted, self._target)
        elif late:
            self._fail(f"{self} did not begin {wanted.value} control in {SWITCH_SECONDS:g} s")
            self._wanted = None

    def _drive_gripper(self) -> None:
        now, began = self._now(), self._grip_began
        if now - self._width_at > GRIPPER_SILENCE:
            self._fail(f"the gripper has sent no state for {GRIPPER_SILENCE:g} s")
        if began is not None and now - began > GRIP_SECONDS:
            self._stop_grip()
            self._gripped(f"it did not finish in {GRIP_SECONDS:g} s")
        elif began is None and self._next_grip is not None:
            self._grip_began, self._closed, self._next_grip = now, self._next_grip, None
            self._begin_grip(self._closed)

    def _measured(self, sample: Sample) -> None:
        """A sample is news only if the robot's clock has moved: relays repeat old ones."""
        if self._sample is None or sample.robot_time != self._sample.robot_time:
            self._sample_at, self._sample = self._now(), sample

    def _gripper_measured(self, width: float) -> None:
        self._width, self._width_at = width, self._now()

    def _ended(self, problem: str = "") -> None:
        """The session is over. Unless we asked for that, it is a fault, whatever the robot says."""
        if problem or not self._ending:
            self._fail(problem or f"{self} ended its control session unasked")
        self._session = None

    def _gripped(self, problem: str = "") -> None:
        if problem:
            self._fail(f"the gripper failed to {'close' if self._closed else 'open'}: {problem}")
            self._closed = False
        self._grip_began = None

    def _fail(self, cause: str) -> None:
        """Latch the first cause. The robot's own error flags clear by themselves."""
        self._fault = self._fault or " ".join(cause.split())[:300]

    @abstractmethod
    def missing(self) -> str:
        """What has not answered yet and how to fix that, or nothing."""

    @abstractmethod
    def _reflex(self) -> str:
        """The cause of the present reflex."""

    @abstractmethod
    def _begin(self, session: Session, sample: Sample) -> None:
        """Begin a session that holds the measured state until `_send`."""

    @abstractmethod
    def _send(self, session: Session, target: Array) -> None:
        """Stream a pose or seven joint angles. It is called at every poll."""

    @abstractmethod
    def _end(self) -> None:
        """Ask for the session to end. It is called at every poll until `_ended`."""

    @abstractmethod
    def _begin_grip(self, close: bool) -> None: ...

    @abstractmethod
    def _stop_grip(self) -> None: ...

    @abstractmethod
    def _recover_robot(self) -> None: ...

    @abstractmethod
    def close(self) -> None: ...
