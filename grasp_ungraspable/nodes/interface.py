"""Every topic and service of the graph. Names are relative, so that a namespace moves them all."""

from dataclasses import dataclass
from importlib import import_module
from typing import Any

BASE_FRAME = "panda_link0"
DEPTH_FRAME = "depth_camera_link"


@dataclass(frozen=True)
class Topic:
    """Publishers are reliable. A `sensor` topic's subscribers adapt to a best-effort driver."""

    name: str
    type: str
    depth: int = 10
    latched: bool = False
    sensor: bool = False


def message_type(topic: Topic) -> Any:
    package, _, name = topic.type.split("/")
    return getattr(import_module(f"{package}.msg"), name)


_POSE = "geometry_msgs/msg/PoseStamped"
_JOINTS = "sensor_msgs/msg/JointState"
_STATUS = "diagnostic_msgs/msg/DiagnosticArray"

DEPTH = Topic("depth/image_raw", "sensor_msgs/msg/Image", depth=1, sensor=True)
DEPTH_INFO = Topic("depth/camera_info", "sensor_msgs/msg/CameraInfo", depth=1, sensor=True)
CAMERA_POSE = Topic("camera/pose", _POSE, depth=1, latched=True)  # from the rig
OBJECT_POSE = Topic("object/pose", _POSE)  # stamped with its frame's capture time
CAMERA_UPDATES = Topic("camera/updates", "std_msgs/msg/String", depth=100)  # JSON, for replay

# A shift and a rotation vector in the base frame, from the TCP pose that bears the same stamp.
DELTA = Topic("policy/delta", "geometry_msgs/msg/TwistStamped")

# Whoever commands the arm repeats its target, freshly stamped, until it calls ARM_REST.
TARGET = Topic("arm/target", _POSE)
JOINT_TARGET = Topic("arm/joint_target", _JOINTS)

# One sample of the arm goes out on these three with one stamp.
JOINT_STATES = Topic("arm/joint_states", _JOINTS)
TCP_POSE = Topic("arm/tcp_pose", _POSE)
WRENCH = Topic("arm/wrench", "geometry_msgs/msg/WrenchStamped")
APPLIED_TARGET = Topic("arm/applied_target", _POSE)  # each new target, as bounded and sent on

TRUE_POSE = Topic("twin/true_pose", _POSE)  # for scoring and display alone

ARM_STATUS = Topic("arm/status", _STATUS)
CAMERA_STATUS = Topic("camera/status", _STATUS)
POLICY_STATUS = Topic("policy/status", _STATUS)
FRONT = ("front_x", "front_y", "front_z")  # its keys for the episode's T_object_front, as a rotvec
CONTROLLER_STATUS = Topic("controller/status", _STATUS)
TRIAL_STATUS = Topic("trial/status", _STATUS)
DIAGNOSTICS = Topic("diagnostics", _STATUS, depth=50)  # each status, on change and once a second

RECORDED = (
    DEPTH,
    DEPTH_INFO,
    CAMERA_POSE,
    CAMERA_UPDATES,
    OBJECT_POSE,
    DELTA,
    TARGET,
    JOINT_TARGET,
    JOINT_STATES,
    TCP_POSE,
    WRENCH,
    APPLIED_TARGET,
    TRUE_POSE,
    CAMERA_STATUS,
    POLICY_STATUS,
    CONTROLLER_STATUS,
    DIAGNOSTICS,
)

CLOCK = Topic("clock", "rosgraph_msgs/msg/Clock", depth=1)
# A process's node's name, then the names of all that it has heard here.
READY = Topic("ready", "std_msgs/msg/String", depth=200, latched=True)
MARKERS = Topic("markers", "visualization_msgs/msg/MarkerArray", depth=1)

# Every service is a std_srvs/Trigger that answers at once. A refusal's message says why.
START = "robot/start"
STOP = "robot/stop"
RESET = "robot/reset"
RELEASE = "robot/release"
ARM_STOP = "arm/stop"  # hold compliantly, and latch
ARM_REST = "arm/rest"  # the commander is done: stay put, and expect no more targets
ARM_RECOVER = "arm/recover"  # clear a latched fault
ARM_GUIDE = "arm/guide"  # let a person move the arm by hand, until ARM_REST
CLOSE_GRIPPER = "arm/close_gripper"
OPEN_GRIPPER = "arm/open_gripper"
CAMERA_RESET = "camera/reset"  # forget the object, and search the bin
TWIN_RESET = "twin/reset"  # set up the next episode
