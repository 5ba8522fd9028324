"""The Panda's kinematics and limits. The FR3 has the same kinematics and other joint limits."""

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
_T_PARENT_LINK = (*T_PARENT_JOINT, T_LINK7_HAND, T_HAND_TCP)
_NEXT, _LAST, _EYE = np.array([1, 2, 0]), np.array([2, 0, 1]), np.eye(6)


def frames(joints: Array) -> Array:
    """Poses in the base (..., 9, 4, 4) of links 1 to 7, the hand (at the flange) and the TCP."""
    # NumPy is slow at stacks of small products. So each link is one tall product, and then a turn
    # about z, which multiplies the first two columns as a complex number.
    turns = np.exp(-1j * joints.reshape(-1, 7).T)[..., None]
    chain = np.empty((9, turns.shape[1], 4, 4))
    rows, xy_axes = chain.reshape(9, -1, 4), chain.view(complex)[..., 0]
    chain[0] = _T_PARENT_LINK[0]
    for i in range(1, 9):
        if i <= 7:
            xy_axes[i - 1] *= turns[i - 1]
        rows[i - 1].dot(_T_PARENT_LINK[i], out=rows[i])
    return chain.swapaxes(0, 1).reshape(*joints.shape[:-1], 9, 4, 4)


def tcp_pose(joints: Array) -> Array:
    return frames(joints)[..., -1, :, :]


def jacobian(T_base_frames: Array) -> Array:
    """The TCP's Jacobian (..., 6, 7) from `frames`: in the base frame, linear rows first."""
    axes, origins = T_base_frames[..., :7, :3, 2], T_base_frames[..., :7, :3, 3]
    arms = T_base_frames[..., -1:, :3, 3] - origins
    # The cross product: on one pose, np.cross takes four times as long.
    linear = axes.take(_NEXT, -1) * arms.take(_LAST, -1)
    linear -= axes.take(_LAST, -1) * arms.take(_NEXT, -1)
    return np.concatenate([linear, axes], axis=-1).swapaxes(-1, -2)


def joint_step(T_base_frames: Array, delta: Array, damping: float = 1e-6) -> Array:
    """The smallest joint motion that moves the TCP by delta (..., 6), to first order."""
    J = jacobian(T_base_frames)
    J_t = J.swapaxes(-1, -2)
    return (J_t @ np.linalg.solve(J @ J_t + damping * _EYE, delta[..., None]))[..., 0]


def solve_joints(T_base_tcp: Array, start: Array = PAPER_HOME, iterations: int = 20) -> Array:
    """Inverse kinematics, near `start`. The caller checks the result's limits and reach."""
    joints = np.broadcast_to(start, (*T_base_tcp.shape[:-2], 7))
    for _ in range(iterations):
        chain = frames(joints)
        step = joint_step(chain, poses.difference(chain[..., -1, :, :], T_base_tcp))
        size = np.abs(step).max(axis=-1, keepdims=True)
        joints = joints + step * 0.5 / np.maximum(size, 0.5)
        if size.max() < 1e-4:
            break
    return joints
