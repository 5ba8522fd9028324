"""The Panda through frankapy and its server, franka-interface.

frankapy builds every goal and message, but `FrankaArm` does not send them: its calls wait with no
timeout, and it discards results, so that an abort looks like a success. This driver uses the same
actions and topics asynchronously, on the caller's node, and reads each result.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from action_msgs.msg import GoalStatus
from franka_interface_msgs.action import ExecuteSkill
from franka_interface_msgs.msg import FrankaInterfaceStatus, RobotState
from franka_msgs.action import Grasp, Move
from rclpy.action import ActionClient
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import JointState

from grasp_ungraspable.control import guards
from grasp_ungraspable.core import kinematics, panda
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.hardware import frankapy_skills
from grasp_ungraspable.hardware.real_arm import GRIPPER_SPEED, Mode, RealArm, Sample, Session

_NEWEST = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
_EVERY = QoSProfile(depth=50, reliability=ReliabilityPolicy.BEST_EFFORT)
_WALL_PARTS = (*(f"joint {i}" for i in range(2, 8)), "the flange")
_AT_WALL = 0.005


class _Request:
    """One goal of an action. `done` gets whether it succeeded, and its result or None."""

    def __init__(self, client: ActionClient, goal: Any, done: Callable[[bool, Any], None]) -> None:
        self._done, self._handle, self._dropped = done, None, False
        client.send_goal_async(goal).add_done_callback(self._answered)

    def drop(self) -> None:
        """Cancel it, and ignore whatever comes of it."""
        self._dropped = True
        if self._handle:
            self._handle.cancel_goal_async()

    def _answered(self, future: Any) -> None:
        handle = future.result()
        if not handle.accepted:
            self._finish(False, None)
            return
        self._handle = handle
        handle.get_result_async().add_done_callback(self._resulted)
        if self._dropped:
            self.drop()

    def _resulted(self, future: Any) -> None:
        self._finish(future.result().status == GoalStatus.STATUS_SUCCEEDED, future.result().result)

    def _finish(self, succeeded: bool, result: Any) -> None:
        self._handle = None
        if not self._dropped:
            self._done(succeeded, result)


class FrankapyDriver(RealArm):
    def __init__(self, node: Node, now: Callable[[], float], robot_num: int = 1) -> None:
        super().__init__(now)
        n, gripper = robot_num, f"/franka_gripper_{robot_num}"
        self._stream = frankapy_skills.Stream(node, n)
        self._actions = {
            name: ActionClient(node, kind, name)
            for kind, name in (
                (ExecuteSkill, f"/execute_skill_action_server_node_{n}/execute_skill"),
                (Grasp, f"{gripper}/grasp"),
                (Move, f"{gripper}/move"),
            )
        }
        self._skills, self._grasps, self._moves = self._actions.values()
        self._topics = (
            f"/robot_state_publisher_node_{n}/robot_state",
            f"/franka_interface_status_publisher_node_{n}/franka_interface_status",
            f"{gripper}/joint_states",
        )
        node.create_subscription(RobotState, self._topics[0], self._on_state, _NEWEST)
        node.create_subscription(FrankaInterfaceStatus, self._topics[1], self._on_status, _EVERY)
        node.create_subscription(JointState, self._topics[2], self._on_gripper, _NEWEST)
        self._ready = False
        self._errors: Any = None
        self._skill: _Request | None = None
        self._grip: _Request | None = None

    def __str__(self) -> str:
        return "franka-interface"

    def close(self) -> None:
        if self._skill and self._session:
            self._skill.drop()
            self._stream.end_skill_before_exit()
        for client in self._actions.values():
            client.destroy()

    def _on_state(self, state: RobotState) -> None:
        self._errors = state.last_motion_errors
        self._measured(
            Sample(
                robot_time=state.robot_time,
                mode=Mode(state.robot_mode),
                joints=np.array(state.q),
                velocities=np.array(state.dq),
                T_base_tcp=np.reshape(state.o_t_ee, (4, 4), order="F"),
                force=np.array(state.o_f_ext_hat_k[:3]),
            )
        )

    def _on_status(self, status: FrankaInterfaceStatus) -> None:
        self._ready = status.is_ready
        if self._connected and not status.is_ready:
            said = status.error_description or "its control loop is not running"
            wall = self._wall() if "virtual wall" in said else ""
            self._fail(wall or f"franka-interface stopped the arm: {said}")

    def _on_gripper(self, state: JointState) -> None:
        self._gripper_measured(sum(state.position))

    def _wall(self) -> str:
        """Name the virtual wall that the arm is at, if any."""
        assert self._sample
        frames = kinematics.frames(self._sample.joints)
        room = guards.wall_room(frames)
        if not room.min() < _AT_WALL:
            return ""
        part = int(room.argmin())
        gaps = np.abs(guards.VIRTUAL_WALLS - frames[1 + part, :3, 3])
        side, axis = np.unravel_index(gaps.argmin(), gaps.shape)
        return (
            f"{_WALL_PARTS[part]} came within {guards.WALL_DISTANCES[part]:g} m of "
            f"franka-interface's virtual wall at {'xyz'[axis]} = "
            f"{guards.VIRTUAL_WALLS[side, axis]:g} m: guide the arm away from it by hand"
        )

    def _reflex(self) -> str:
        fields = self._errors.get_fields_and_field_types()
        names = [name for name in fields if getattr(self._errors, name)]
        return f"the robot stopped in a reflex: {', '.join(names) or 'it gave no reason'}"

    def missing(self) -> str:
        answers = {
            self._topics[0]: self._sample is not None,
            **{name: client.server_is_ready() for name, client in self._actions.items()},
            self._stream.topic: self._stream.heard,
            self._topics[2]: np.isfinite(self._width_at),
        }
        for name, answered in answers.items():
            if not answered:
                return (
                    f"franka-interface does not answer on {name}: run frankapy's "
                    "start_control_pc.sh, and check `address`, `robot_num` and ROS_DOMAIN_ID"
                )
        if self._ready:
            return ""
        return f"{self._topics[1]} says not ready: unlock the robot, and restart franka-interface"

    def _begin(self, session: Session, sample: Sample) -> None:
        self._skill = _Request(
            self._skills, frankapy_skills.goal(session, sample), self._skill_done
        )

    def _skill_done(self, succeeded: bool, _: Any) -> None:
        self._ended("" if succeeded else self._wall() or f"{self} aborted the skill: see its log")

    def _send(self, session: Session, target: Array) -> None:
        self._stream.send(session, target)

    def _end(self) -> None:
        self._stream.end_skill()

    def _begin_grip(self, close: bool) -> None:
        if close:  # any width counts as a grasp, or the hand would stop squeezing
            goal = Grasp.Goal(width=0.0, speed=GRIPPER_SPEED, force=panda.GRIP_FORCE)
            goal.epsilon.inner = goal.epsilon.outer = panda.GRIPPER_WIDTH
        else:
            goal = Move.Goal(width=panda.GRIPPER_WIDTH, speed=GRIPPER_SPEED)
        self._grip = _Request(self._grasps if close else self._moves, goal, self._grip_done)

    def _grip_done(self, succeeded: bool, result: Any) -> None:
        worked = succeeded and result.success
        self._gripped("" if worked else (result and result.error) or "it gave no reason")

    def _stop_grip(self) -> None:
        if self._grip:
            self._grip.drop()

    def _recover_robot(self) -> None:
        """franka-interface clears the robot's errors by itself."""
        if self._skill:
            self._skill.drop()
