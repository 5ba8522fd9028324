"""franka-interface and its gripper node, with the twin for a robot, and with their bad habits.

- Messages are lost before a skill starts, and at random after. Their type is ignored.
- The measured pose, not the goal's, is held until the first message.
- Nothing notices a dead client: the last target stays until the skill's time is up.
- A virtual wall or a reflex aborts the skill. The status says so for a moment only.
- If the robot's state stops, the last one goes on being published, as fresh.
- A server can be missing, or take a goal and never answer.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from franka_interface_msgs.action import ExecuteSkill
from franka_interface_msgs.msg import FrankaInterfaceStatus, RobotState, SensorDataGroup
from franka_msgs.action import Grasp, Move
from frankapy import proto
from rclpy.action import ActionServer, CancelResponse
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import JointState

from grasp_ungraspable.core import kinematics, panda, poses
from grasp_ungraspable.sim.twin import Twin

IDLE, MOVE, USER_STOPPED = 1, 2, 5
JOINT_SKILL, POSE_SKILL = (3, 12, 4, 4), (3, 14, 0, 4)  # skill, generator, controller, termination
WALLS = ((0, 0.75), (0, -0.46), (1, 0.47), (1, -0.47), (2, -0.015), (2, 1.25))
WALL_DISTANCES = np.array([0.11, 0.11, 0.08, 0.08, 0.07, 0.07, 0.1])
START_DELAY, RESULT_DELAY, HAND_DELAY, RECOVERY = 0.2, 0.1, 0.3, 0.2


@dataclass
class Job:
    handle: object
    begins: float
    started: bool = False
    ends: float = np.inf
    succeeded: bool = True


class FrankaInterface:
    """Lives on a node that the caller spins. Time passes only in `advance`."""

    def __init__(self, node, shape, rig, seed=0, without=(), home=panda.PAPER_HOME):
        self.twin = twin = Twin(shape, rig, seed, home)
        twin.set_joint_target(self.joints)
        self.loss, self.skills, self.gains, self.grasps = 0.3, [], [], []
        self.deaf = self.frozen = self.hand_blocked = self.hand_fails = self.user_stop = False
        self.quiet_faults = False  # the status that names a fault is lost
        self.T_tcp_configured = np.eye(4)
        self._rng, self._node = np.random.default_rng(seed), node
        self._skill = self._hand = self._state = None
        self._waiting, self._ending = [], []
        self._error, self._reflexed, self._well_at, self._width_at = "", False, 0.0, 0.0

        self._states = node.create_publisher(
            RobotState, "/robot_state_publisher_node_1/robot_state", 100
        )
        status = "/franka_interface_status_publisher_node_1/franka_interface_status"
        self._statuses = node.create_publisher(FrankaInterfaceStatus, status, 100)
        self._widths = node.create_publisher(
            JointState, "/franka_gripper_1/joint_states", qos_profile_sensor_data
        )
        node.create_subscription(SensorDataGroup, "/sensor_data_1/sensor_data", self._hear, 10)
        self._servers = [
            ActionServer(
                node,
                kind,
                name,
                partial(self._answer, kind),
                handle_accepted_callback=partial(self._accept, kind),
                cancel_callback=lambda _: CancelResponse.ACCEPT,
            )
            for kind, name in (
                (ExecuteSkill, "/execute_skill_action_server_node_1/execute_skill"),
                (Grasp, "/franka_gripper_1/grasp"),
                (Move, "/franka_gripper_1/move"),
            )
            if name.split("/")[-1] not in without
        ]

    @property
    def joints(self):
        return self.twin.world.joints[0]

    @property
    def gripper_width(self):
        return float(self.twin.world.gripper_width[0])

    @property
    def T_base_object(self):
        return self.twin.T_base_object

    @property
    def clearance(self):
        return self.twin.clearance

    @property
    def in_control(self):
        return bool(self._skill and self._skill.started)

    @property
    def sessions(self):
        return len(self.skills)

    def lay_box(self):
        self.twin.reset(self.joints)
        self.twin.set_joint_target(self.joints)

    def reflex(self):
        self._reflexed = True
        self._abort(
            'libfranka: Move command aborted: motion aborted by reflex! ["cartesian_reflex"]'
        )

    def advance(self, seconds):
        self.twin.advance(seconds)
        self._run_skill(self.twin.time)
        self._run_hand(self.twin.time)
        for job in [job for job in self._ending if job.ends <= self.twin.time]:
            self._ending.remove(job)
            job.handle.succeeded = job.succeeded
            job.handle.execute()
        self._publish(self.twin.time)

    def close(self):
        for server in self._servers:
            server.destroy()

    def _accept(self, kind, handle):
        job = Job(handle, self.twin.time + (START_DELAY if kind is ExecuteSkill else HAND_DELAY))
        if kind is not ExecuteSkill:
            self._hand = job
        elif not self.deaf:
            self._waiting.append(job)

    def _answer(self, kind, handle):
        succeeded = handle.succeeded
        if handle.is_cancel_requested:
            handle.canceled()
        elif succeeded:
            handle.succeed()
        else:
            handle.abort()
        if kind is ExecuteSkill:
            return kind.Result()
        return kind.Result(success=succeeded, error="" if succeeded else "Command failed!")

    def _finish(self, job, succeeded=True):
        job.ends, job.succeeded = self.twin.time + RESULT_DELAY, succeeded
        self._ending.append(job)

    def _end_skill(self, succeeded=True):
        self.twin.set_joint_target(self.joints)
        self._finish(self._skill, succeeded)
        self._skill = None

    def _abort(self, error):
        self._error, self._well_at = error, self.twin.time + RECOVERY
        if self._skill:
            self._end_skill(succeeded=False)

    def _run_skill(self, now):
        if not self._skill and self._waiting:
            self._skill = self._waiting.pop(0)
        job = self._skill
        if job and not job.started and now >= job.begins:
            self._start(job, job.handle.request)
        if not self.in_control:
            return
        points = kinematics.frames(self.joints)[1:8, :3, 3]
        if any((abs(points[:, axis] - at) < WALL_DISTANCES).any() for axis, at in WALLS):
            self._abort("Robot is in collision with virtual walls!")
        elif now > job.ends or job.handle.is_cancel_requested:
            self._end_skill()

    def _start(self, job, goal):
        def read(slot, kind):
            size = getattr(goal, f"{slot}_param_data_size")
            message = kind.FromString(bytes(getattr(goal, f"{slot}_param_data"))[:size])
            assert message.IsInitialized()
            return message

        slots = ("skill", "trajectory_generator", "feedback_controller", "termination_handler")
        self.skills.append(tuple(getattr(goal, f"{slot}_type") for slot in slots))
        if self.skills[-1] == POSE_SKILL:
            motion = read(slots[1], proto.PoseTrajectoryGeneratorMessage)
            gains = read(slots[2], proto.CartesianImpedanceFeedbackControllerMessage)
            self.gains = [*gains.translational_stiffnesses, *gains.rotational_stiffnesses]
            assert len(motion.pose) == 16
            self.twin.set_target(panda.tcp_pose(self.joints))
        else:
            assert self.skills[-1] == JOINT_SKILL
            motion = read(slots[1], proto.JointTrajectoryGeneratorMessage)
            self.gains = list(read(slots[2], proto.JointImpedanceFeedbackControllerMessage).k_gains)
            assert len(motion.joints) == len(self.gains) == 7
        buffer_time = read(slots[3], proto.TimeTerminationHandlerMessage).buffer_time
        job.started, job.ends = True, self.twin.time + motion.run_time + buffer_time

    def _hear(self, group):
        if not self.in_control or self._rng.random() < self.loss:
            return
        if group.has_trajectory_generator_sensor_data:
            slot = group.trajectory_generator_sensor_data
            data = bytes(slot.sensor_data)[: slot.size]
            if self.skills[-1] == POSE_SKILL:
                message = proto.PosePositionSensorMessage.FromString(data)
                w, x, y, z = message.quaternion  # the server would read past the end of a joint one
                self.twin.set_target(poses.from_quaternion(list(message.position), (x, y, z, w)))
            else:
                joints = np.array(proto.JointPositionSensorMessage.FromString(data).joints)
                assert joints.shape == (7,)
                self.twin.set_joint_target(joints)
        if group.has_termination_handler_sensor_data:
            slot = group.termination_handler_sensor_data
            data = bytes(slot.sensor_data)[: slot.size]
            if proto.ShouldTerminateSensorMessage.FromString(data).should_terminate:
                self._end_skill()

    def _run_hand(self, now):
        job = self._hand
        if job is None or now < job.begins:
            return
        goal = job.handle.request
        grasping = isinstance(goal, Grasp.Goal)
        if job.handle.is_cancel_requested or self.hand_fails:
            succeeded = False
        elif self.hand_blocked or (job.started and self.twin.state().gripper_moving):
            return
        elif not job.started:
            job.started = True
            self.grasps += [goal.force] if grasping else []
            self.twin.grip(goal.width < self.gripper_width - 1e-3)
            return
        else:
            inner, outer = (goal.epsilon.inner, goal.epsilon.outer) if grasping else (1e-3, 1e-3)
            succeeded = -inner <= self.gripper_width - goal.width <= outer
        self._finish(job, succeeded)
        self._hand = None

    def _publish(self, now):
        well = now >= self._well_at
        shown = well or self.quiet_faults
        self._statuses.publish(
            FrankaInterfaceStatus(
                is_ready=shown, error_description="" if shown else self._error, is_fresh=True
            )
        )
        if self._state is None or (well and not self.frozen):
            state = self.twin.state()
            self._state = RobotState(
                o_t_ee=(state.T_base_tcp @ self.T_tcp_configured).T.ravel(),
                q=state.joints,
                dq=state.velocities,
                o_f_ext_hat_k=np.hstack([state.force, np.zeros(3)]),
                robot_mode=USER_STOPPED if self.user_stop else MOVE if self.in_control else IDLE,
                robot_time=now,
                is_fresh=True,
            )
            self._state.last_motion_errors.cartesian_reflex = self._reflexed
        self._states.publish(self._state)
        if now >= self._width_at + 0.099:
            self._width_at = now
            self._widths.publish(JointState(position=[self.gripper_width / 2] * 2))
