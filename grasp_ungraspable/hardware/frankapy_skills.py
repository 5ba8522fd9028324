"""Goals and streamed messages for franka-interface, made by frankapy's `ros2_humble` branch."""

import time
from typing import Any

import frankapy
from franka_interface_msgs.msg import SensorDataGroup
from frankapy import proto
from frankapy.proto_utils import make_sensor_group_msg, sensor_proto2ros_msg
from frankapy.skill_list import Skill
from rclpy.node import Node

from grasp_ungraspable.core import panda, poses
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.hardware.real_arm import JOINT_GAINS, Sample, Session

SKILL_SECONDS = 3600.0
_KIND = frankapy.SensorDataMessageType
_REQUIRED = {"id": 0, "timestamp": 0.0}  # the server parses them, and uses neither


def goal(session: Session, sample: Sample) -> Any:
    """What `FrankaArm.goto_pose` or `goto_joints` sends when called with `dynamic=True`."""
    generators, controllers = frankapy.TrajectoryGeneratorType, frankapy.FeedbackControllerType
    if session is Session.POSE:
        generator = generators.PassThroughPoseTrajectoryGenerator
        controller = controllers.CartesianImpedanceFeedbackController
    else:
        generator = generators.PassThroughJointTrajectoryGenerator
        controller = controllers.JointImpedanceFeedbackController
    skill = Skill(
        frankapy.SkillType.ImpedanceControlSkill,
        generator,
        feedback_controller_type=controller,
        termination_handler_type=frankapy.TerminationHandlerType.TimeTerminationHandler,
        skill_desc=f"grasp_ungraspable {session.value} control",
    )
    if session is Session.POSE:
        skill.add_cartesian_impedances([k for k in panda.STIFFNESS for _ in range(3)])
        start = proto.PoseTrajectoryGeneratorMessage(
            run_time=SKILL_SECONDS,
            pose=sample.T_base_tcp.ravel("F").tolist(),
            **_pose_fields(sample.T_base_tcp),
        )
        skill.add_trajectory_params(start.SerializeToString())
    else:
        skill.add_joint_gains(*JOINT_GAINS[session])
        skill.add_goal_joints(SKILL_SECONDS, sample.joints.tolist())
    skill.add_time_termination_params(0.0)
    return skill.create_goal()


def _pose_fields(T_base_tcp: Array) -> dict[str, list[float]]:
    x, y, z, w = poses.to_quaternion(T_base_tcp).tolist()
    return {"position": T_base_tcp[:3, 3].tolist(), "quaternion": [w, x, y, z]}


class Stream:
    """The topic into the running skill. The server drops messages at will, so repeat each."""

    def __init__(self, node: Node, robot_num: int) -> None:
        self.topic = f"/sensor_data_{robot_num}/sensor_data"
        self._publisher = node.create_publisher(SensorDataGroup, self.topic, 1)

    @property
    def heard(self) -> bool:
        return bool(self._publisher.get_subscription_count())

    def send(self, session: Session, target: Array) -> None:
        """The session must be the running one: the server would read joint angles as a position."""
        if session is Session.POSE:
            message = proto.PosePositionSensorMessage(**_REQUIRED, **_pose_fields(target))
            data = sensor_proto2ros_msg(message, _KIND.POSE_POSITION)
        else:
            message = proto.JointPositionSensorMessage(**_REQUIRED, joints=target.tolist())
            data = sensor_proto2ros_msg(message, _KIND.JOINT_POSITION)
        self._publisher.publish(make_sensor_group_msg(trajectory_generator_sensor_msg=data))

    def end_skill(self) -> None:
        message = proto.ShouldTerminateSensorMessage(timestamp=0.0, should_terminate=True)
        data = sensor_proto2ros_msg(message, _KIND.SHOULD_TERMINATE)
        self._publisher.publish(make_sensor_group_msg(termination_handler_sensor_msg=data))

    def end_skill_before_exit(self) -> None:
        """Go on for long enough to catch a skill that has been asked for and is yet to start."""
        for _ in range(30):
            self.end_skill()
            time.sleep(0.02)
