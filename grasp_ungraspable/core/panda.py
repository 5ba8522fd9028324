"""The Panda's geometry and limits. The FR3 has the same geometry and other joint limits."""

from typing import Literal

import numpy as np

from grasp_ungraspable.core import poses
from grasp_ungraspable.core.poses import Array

Robot = Literal["panda", "fr3"]

JOINT_NAMES = tuple(f"panda_joint{i}" for i in range(1, 8))
FINGER_NAMES = ("panda_finger_joint1", "panda_finger_joint2")
JOINT_LIMITS: dict[Robot, Array] = {  # rows: lower, upper
    "panda": np.array(
        [
            [-2.8973, -1.7628, -2.8973, -3.0718, -2.8973, -0.0175, -2.8973],
            [2.8973, 1.7628, 2.8973, -0.0698, 2.8973, 3.7525, 2.8973],
        ]
    ),
    "fr3": np.array(
        [
            [-2.7437, -1.7837, -2.9007, -3.0421, -2.8065, 0.5445, -3.0159],
            [2.7437, 1.7837, 2.9007, -0.1518, 2.8065, 4.5169, 3.0159],
        ]
    ),
}
TORQUE_LIMITS = np.array([87.0, 87.0, 87.0, 87.0, 12.0, 12.0, 12.0])
# Where each joint's friction levels off, in Nm: half of phi_1 in Gaz et al., RA-L 2019.
JOINT_FRICTION = (0.273, 0.436, 0.32, 0.64, 0.42, 0.152, 0.282)
PAPER_HOME = np.array([0.0, 0.15, 0.0, -2.44, 0.0, 2.62, -0.784])

TCP_OFFSET = 0.1034  # from the flange, along the hand's z
FINGER_OFFSET = 0.0584  # where the fingers' frames sit, likewise
GRIPPER_WIDTH = 0.08
GRIP_FORCE = 40.0
STIFFNESS = (300.0, 30.0)  # N/m and Nm/rad; the damping is twice their square root

# Each joint's frame in the one before, at zero angle: an offset and quarter turns about x.
_OFFSETS = [
    (0, 0, 0.333),
    (0, 0, 0),
    (0, -0.316, 0),
    (0.0825, 0, 0),
    (-0.0825, 0.384, 0),
    (0, 0, 0),
    (0.088, 0, 0),
]
_QUARTERS = [0, -1, 1, 1, -1, 1, 1]
T_PARENT_JOINT = poses.pose(_OFFSETS, poses.from_rotvec(np.outer(_QUARTERS, (np.pi / 2, 0, 0))))
T_LINK7_HAND = poses.pose((0, 0, 0.107), poses.from_rotvec((0, 0, -np.pi / 4)))
T_HAND_TCP = poses.pose((0, 0, TCP_OFFSET))


def tcp_pose(joints: Array) -> Array:
    """The TCP's pose in the base (..., 4, 4)."""
    from grasp_ungraspable.core import kinematics  # which is built on the numbers above

    return kinematics.frames(joints)[..., -1, :, :]
