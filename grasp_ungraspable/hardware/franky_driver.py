"""A Panda or an FR3 through franky, which runs libfranka's 1 kHz loop in this process.

franky's calls block, so the arm and the hand each have a thread. If the process dies, the robot
misses its commands and stops by itself, and so this driver needs no watchdog.
"""

import queue
import re
import threading
from collections.abc import Callable
from importlib.metadata import version
from typing import Any

import franky
import numpy as np

from grasp_ungraspable.control import guards
from grasp_ungraspable.core import panda
from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.hardware import real_arm
from grasp_ungraspable.hardware.real_arm import GRIPPER_SPEED, Mode, RealArm, Sample, Session

# franky's own 30 N trips on the pivot's push. These are the last resort behind the interlock.
REFLEX_TORQUES = (60.0, 60.0, 50.0, 50.0, 25.0, 25.0, 25.0)
REFLEX_WRENCH = (80.0, 80.0, 80.0, 30.0, 30.0, 30.0)
_BUILDS = "https://timschneider42.github.io/franky/whl/by-robot-server-version"
_POLL_SECONDS = 0.01


def build_robot() -> panda.Robot:
    """Which robot the installed franky can reach: libfranka dropped the Panda in 0.10."""
    label = re.search(r"libfranka\.0\.(\d+)", version("franky-control"))
    newer = hasattr(franky.Robot, "model_urdf") or (label and int(label[1]) >= 10)
    return "fr3" if newer else "panda"


def explain(error: Exception, address: str) -> str:
    """One of franky's errors, with what to do about it."""
    if isinstance(error, franky.IncompatibleVersionException):
        server = re.search(r"server version: (\d+)", str(error))
        protocol = server[1] if server else "N"
        return (
            f"the robot at {address} speaks protocol {protocol}, and this franky does not: pip "
            f"install --force-reinstall --no-deps franky-control --index-url {_BUILDS}/{protocol}/"
        )
    if isinstance(error, franky.RealtimeException):
        return f"{error}: franky needs a PREEMPT_RT kernel, and a user with real-time priority"
    if isinstance(error, franky.NetworkException):
        return (
            f"no connection to the robot at {address} ({error}): check its cable, and FCI in Desk"
        )
    return str(error)


class _Worker:
    """A thread that runs the calls it is given, and `poll` between them."""

    def __init__(self, poll: Callable[[], None], failed: Callable[[Exception], None]) -> None:
        self._calls: queue.SimpleQueue[Callable[[], object] | None] = queue.SimpleQueue()
        self._poll, self._failed = poll, failed
        self.do = self._calls.put
        self._thread = threading.Thread(target=self._run, daemon=True)  # connecting can hang
        self._thread.start()

    def finish(self) -> None:
        self._calls.put(None)
        self._thread.join(timeout=3.0)

    def _run(self) -> None:
        while True:
            try:
                call = self._calls.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                call = self._poll
            if call is None:
                return
            try:
                call()
                if call != self._poll and self._calls.empty():
                    self._poll()
            except Exception as error:  # none may end the thread unheard
                self._failed(error)


class FrankyDriver(RealArm):
    """`realtime` may be off only for a simulator: on a real arm, late commands trip a reflex."""

    def __init__(
        self, address: str, robot: panda.Robot, now: Callable[[], float], realtime: bool = True
    ) -> None:
        super().__init__(now)
        self._address, self._kind, self._realtime = address, robot, realtime
        self._robot: Any = None
        self._hand: Any = None
        self._tracker: Any = None
        self._fingers: Any = None  # the future of the hand's motion
        self._stopping, self._errors = False, ""
        self._arm_thread = _Worker(self._poll_arm, self._arm_failed)
        self._hand_thread = _Worker(self._poll_hand, self._hand_failed)
        self._arm_thread.do(self._connect_arm)

    def __str__(self) -> str:
        return "the robot"

    def close(self) -> None:
        self._arm_thread.do(self._disconnect_arm)
        self._arm_thread.finish()
        self._hand_thread.finish()
        self._hand = None

    def missing(self) -> str:
        if self._fault:
            return self._fault
        if self._sample is None:
            return f"the robot at {self._address} does not answer: check its cable, and FCI in Desk"
        return "" if np.isfinite(self._width_at) else "the Franka Hand does not answer"

    def _reflex(self) -> str:
        return f"the robot stopped in a reflex: {self._errors}"

    def _begin(self, session: Session, sample: Sample) -> None:
        self._arm_thread.do(lambda: self._track(session))

    def _send(self, session: Session, target: Array) -> None:
        tracker = self._tracker  # setting a target takes no lock
        if tracker:
            tracker.set_target(franky.Affine(target) if session is Session.POSE else target)

    def _end(self) -> None:
        self._arm_thread.do(self._stop_tracking)

    def _begin_grip(self, close: bool) -> None:
        self._hand_thread.do(lambda: self._move_fingers(close))

    def _stop_grip(self) -> None:
        self._fingers = None
        self._hand_thread.do(lambda: self._hand and self._hand.stop())

    def _recover_robot(self) -> None:
        self._arm_thread.do(self._connect_arm)
        self._arm_thread.do(lambda: self._robot and self._robot.recover_from_errors())

    # On the arm's thread

    def _connect_arm(self) -> None:
        if self._robot is None:
            config = (
                franky.RealtimeConfig.Enforce if self._realtime else franky.RealtimeConfig.Ignore
            )
            robot = franky.Robot(self._address, realtime_config=config)
            if build_robot() != self._kind:
                raise InputError(
                    f"the rig is for `robot: {self._kind}`, and {self._address} has other joint "
                    f"limits: set `robot: {build_robot()}` in the rig file"
                )
            robot.set_collision_behavior(REFLEX_TORQUES, REFLEX_WRENCH)
            self._robot = robot
        self._hand_thread.do(self._connect_hand)

    def _disconnect_arm(self) -> None:
        self._ending = True
        self._stop_tracking()
        if self._robot:
            self._robot.join_motion(2.0)
        self._robot = self._tracker = None

    def _track(self, session: Session) -> None:
        lower, upper = panda.JOINT_LIMITS[self._kind]
        cushion = {  # it pushes back only where the guards should never have let a joint go
            "lower_joint_limits": lower,
            "upper_joint_limits": upper,
            "joint_limit_activation_distance": guards.JOINT_MARGIN / 2,
        }
        self._stopping = False
        if session is Session.POSE:
            self._tracker = franky.CartesianImpedanceTracker(
                self._robot,
                translational_stiffness=panda.STIFFNESS[0],
                rotational_stiffness=panda.STIFFNESS[1],
                # By default it clips at 0.25 rad, and would turn more weakly than in training.
                rotational_error_clip=np.full(3, guards.MAX_STEP[1]),
                **cushion,
            )
        else:
            stiffness, damping = map(np.array, real_arm.JOINT_GAINS[session])
            self._tracker = franky.JointImpedanceTracker(
                self._robot, stiffness=stiffness, damping=damping, **cushion
            )

    def _stop_tracking(self) -> None:
        if self._tracker and self._ending and not self._stopping:
            self._stopping = True
            # Briefly: while it only damps, a held object pulls the hand down.
            stop = franky.TorqueStopMotion(ramp_duration=0.05, max_duration=0.1)
            self._robot.move(stop, asynchronous=True)

    def _poll_arm(self) -> None:
        if self._robot is None:
            return
        finished = self._tracker and self._robot.poll_motion()  # raises what ended the motion
        state = self._robot.state
        self._errors = repr(state.last_motion_errors)
        self._measured(
            Sample(
                robot_time=state.time.to_sec(),
                mode=Mode(state.robot_mode.value),
                joints=np.array(state.q),
                velocities=np.array(state.dq),
                T_base_tcp=np.array(state.O_T_EE.matrix),
                force=np.array(state.O_F_ext_hat_K[:3]),
            )
        )
        if finished:
            self._tracker = None
            self._ended()

    def _arm_failed(self, error: Exception) -> None:
        self._tracker = None
        if isinstance(error, franky.NetworkException):
            self._robot = None
        self._ended(explain(error, self._address))

    # On the hand's thread

    def _connect_hand(self) -> None:
        if self._hand is None:
            hand = franky.Gripper(self._address)
            if hand.max_width < panda.GRIPPER_WIDTH - 0.002:
                raise InputError("the hand does not know its full width: home it in Desk")
            self._hand = hand

    def _move_fingers(self, close: bool) -> None:
        self._connect_hand()
        if close:  # any width counts as a grasp, or the hand would stop squeezing
            margins = (panda.GRIPPER_WIDTH, panda.GRIPPER_WIDTH)
            self._fingers = self._hand.grasp_async(0.0, GRIPPER_SPEED, panda.GRIP_FORCE, *margins)
        else:
            self._fingers = self._hand.open_async(GRIPPER_SPEED)

    def _poll_hand(self) -> None:
        if self._hand is None:
            return
        fingers = self._fingers
        finished = fingers is not None and fingers.wait(0.0)
        self._gripper_measured(self._hand.width)
        if finished:
            self._fingers = None
            self._gripped("" if fingers.get() else "the hand reported failure")

    def _hand_failed(self, error: Exception) -> None:
        cause = explain(error, self._address)
        if isinstance(error, franky.NetworkException):
            self._hand = None
        if self._grip_began is None:
            self._fail(f"the gripper failed: {cause}")
        else:
            self._fingers = None
            self._gripped(cause)
