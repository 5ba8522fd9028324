"""Between arrays and ROS messages. Only built-in floats get in: other numbers arrive corrupted.

Readers raise InputError on a message that cannot be trusted.
"""

import array
from typing import Any

import numpy as np
from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from geometry_msgs.msg import Pose, PoseStamped, TwistStamped, WrenchStamped
from sensor_msgs.msg import CameraInfo, Image, JointState
from std_msgs.msg import Header

from grasp_ungraspable.control.status import Status
from grasp_ungraspable.core import panda, poses
from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.nodes.interface import BASE_FRAME, DEPTH_FRAME

OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR


def time(seconds: float) -> Time:
    sec, nanosec = divmod(round(float(seconds) * 1e6) * 1000, 10**9)
    return Time(sec=sec, nanosec=nanosec)


def header(stamp: float, frame: str = BASE_FRAME) -> Header:
    return Header(stamp=time(stamp), frame_id=frame)


def stamp_of(message: Any) -> float:
    return message.header.stamp.sec + message.header.stamp.nanosec / 1e9


def set_xyz(vector: Any, values: Array) -> None:
    vector.x, vector.y, vector.z = map(float, values)


def _xyz(vector: Any) -> tuple[float, float, float]:
    return vector.x, vector.y, vector.z


def _require_base_frame(name: str, message: Any) -> None:
    if message.header.frame_id != BASE_FRAME:
        raise InputError(f"{name} is in the frame {message.header.frame_id!r}, not {BASE_FRAME}")


def set_pose(message: Pose, T: Array) -> None:
    set_xyz(message.position, T[:3, 3])
    turn = message.orientation
    turn.x, turn.y, turn.z, turn.w = poses.to_quaternion(T).tolist()


def pose(stamp: float, T_base_item: Array) -> PoseStamped:
    message = PoseStamped(header=header(stamp))
    set_pose(message.pose, T_base_item)
    return message


def read_pose(message: PoseStamped, name: str = "the pose") -> Array:
    _require_base_frame(name, message)
    turn = message.pose.orientation
    values = poses.checked_array(name, (*_xyz(message.pose.position), *_xyz(turn), turn.w), (7,))
    if np.abs(values).max() > 1e3 or abs(np.linalg.norm(values[3:]) - 1) > 0.01:
        raise InputError(f"{name} is not a pose: it is far away, or its quaternion is no rotation")
    return poses.from_quaternion(values[:3], values[3:])


def delta(stamp: float, step: Array) -> TwistStamped:
    message = TwistStamped(header=header(stamp))
    set_xyz(message.twist.linear, step[:3])
    set_xyz(message.twist.angular, step[3:])
    return message


def read_delta(message: TwistStamped, name: str = "the delta") -> Array:
    _require_base_frame(name, message)
    return poses.checked_array(name, _xyz(message.twist.linear) + _xyz(message.twist.angular), (6,))


def wrench(stamp: float, force: Array) -> WrenchStamped:
    message = WrenchStamped(header=header(stamp))
    set_xyz(message.wrench.force, force)
    return message


def read_force(message: WrenchStamped) -> Array:
    return poses.checked_array("the force", _xyz(message.wrench.force), (3,))


def joint_target(stamp: float, joints: Array) -> JointState:
    position = [float(angle) for angle in joints]
    return JointState(header=header(stamp), name=list(panda.JOINT_NAMES), position=position)


def joint_states(stamp: float, joints: Array, velocities: Array, width: float) -> JointState:
    message = joint_target(stamp, joints)
    message.name.extend(panda.FINGER_NAMES)
    message.position.extend([float(width) / 2] * 2)
    message.velocity = [*map(float, velocities), 0.0, 0.0]
    return message


def _positions(message: JointState, joints: tuple[str, ...], name: str) -> Array:
    known = dict(zip(message.name, message.position, strict=False))
    for joint in joints:
        if joint not in known:
            raise InputError(f"{name} has no position for {joint}")
    return poses.checked_array(name, [known[joint] for joint in joints], (len(joints),))


def read_joints(message: JointState, name: str = "the joint state") -> Array:
    return _positions(message, panda.JOINT_NAMES, name)


def read_gripper_width(message: JointState) -> float:
    return float(_positions(message, panda.FINGER_NAMES, "the joint state").sum())


def depth_image(stamp: float, millimetres: Array) -> Image:
    height, width = millimetres.shape
    return Image(
        header=header(stamp, DEPTH_FRAME),
        height=height,
        width=width,
        encoding="16UC1",
        step=2 * width,
        data=array.array("B", millimetres.astype("<u2", copy=False).tobytes()),
    )


def camera_info(
    stamp: float, shape: tuple[int, ...], camera_matrix: Array, distortion: Array
) -> CameraInfo:
    """`shape` is the image's, rows first. `distortion` has OpenCV's eight coefficients."""
    return CameraInfo(
        header=header(stamp, DEPTH_FRAME),
        height=int(shape[0]),
        width=int(shape[1]),
        distortion_model="rational_polynomial",
        d=[float(value) for value in distortion],
        k=np.array(camera_matrix, float).ravel(),
        r=np.eye(3).ravel(),
        p=np.column_stack([camera_matrix, np.zeros(3)]).ravel(),
    )


def status(name: str, state: Status) -> DiagnosticArray:
    values = [KeyValue(key=key, value=value) for key, value in state.values.items()]
    entry = DiagnosticStatus(level=state.level, name=name, message=state.message, values=values)
    return DiagnosticArray(header=header(state.stamp, ""), status=[entry])


def read_status(message: DiagnosticArray) -> Status:
    if not message.status:
        return Status()
    entry = message.status[0]
    values = {pair.key: pair.value for pair in entry.values}
    return Status(stamp_of(message), entry.level, entry.message, values)
