"""What a policy sees. Positions are relative to the foot of the bin's far wall.

Each pose is a translation and a rotation vector, centred and scaled to about one. A planar policy
gets x, z and pitch of each.
"""

import numpy as np

from grasp_ungraspable.control.spec import Control
from grasp_ungraspable.core import grasps, panda, poses
from grasp_ungraspable.core.poses import Array

R_DOWN = np.array([[0.0, 1.0, 0.0], [1.0, 0.0, 0.0], [0.0, 0.0, -1.0]])  # the hand at home
_T_TYPICAL_GRASP = poses.pose((-0.055, 0, 0), grasps.R_FRONT)
# The open fingers' inner tips in the TCP's frame: the one that ends up above the object, and below.
FINGERTIPS = np.array([(0, side * panda.GRIPPER_WIDTH / 2, grasps.PAD_HALF) for side in (1, -1)])
# Towards the corners of an object's side view, near top and bottom then far, and of its far end.
_DIAGONALS = np.array([(-1, 0, 1), (-1, 0, -1), (1, 0, 1), (1, 0, -1), (1, 1, 0), (1, -1, 0)])
_POSE_SCALE = np.repeat([0.05, 0.4], 3)
_STEP_SCALE = np.repeat([0.03, 0.2], 3)
_NEAR_SCALE = np.repeat([0.015, 0.15], 3)
_T_TYPICAL_TCP = poses.pose((-0.15, 0, 0.08), poses.from_rotvec((0, -0.4, 0)) @ R_DOWN)
_T_TYPICAL_OBJECT = poses.pose((-0.08, 0, 0.05), poses.from_rotvec((0, 0.4, 0)))


def axes(control: Control) -> list[int]:
    return [0, 2, 4] if control.actions == "planar" else [0, 1, 2, 3, 4, 5]


def layout(control: Control) -> dict[str, int]:
    """The observation's parts in order, with their lengths."""
    k = len(axes(control))
    return {
        "setup": 6,
        "shape": 5,
        "tcp": k,
        "object": k,
        "skew": 3,
        "clearances": 10,
        "history": 3 * k * control.history,
        "grasp": k,
        "tcp_from_grasp": 2 * k,
    }


def corners_of(outline: Array) -> Array:
    """The vertices (n, 6, 3) of objects (n, m, 3) that reach furthest along each diagonal."""
    return np.take_along_axis(outline, (outline @ _DIAGONALS.T).argmax(axis=1)[..., None], axis=1)


def setup_features(origin: Array, size: Array, thickness: Array, corners: Array) -> Array:
    """The bin's place, which decides the arm's reach, the object's size, and how round it is."""
    values = np.column_stack([origin[:, 0], origin[:, 2], size, thickness])
    values = (values - (0.7, 0.07, 0.155, 0.22, 0.06, 0.06)) / (0.05, 0.04, 0.02, 0.1, 0.015, 0.015)
    cut = size / 2 @ np.abs(_DIAGONALS).T - (corners * _DIAGONALS).sum(axis=-1)
    return np.column_stack([values, 2 * np.tanh(cut[:, :4] / 0.03), cut[:, 4:].mean(axis=1) / 0.04])


def yaw_of(T_base_object: Array) -> Array:
    """How far the object is turned on the floor, however far it has been pivoted."""
    return np.arctan2(-T_base_object[..., 0, 1], T_base_object[..., 1, 1])


def tilt_of(T_base_object: Array) -> Array:
    """How far the object has been pivoted towards the wall."""
    return np.arctan2(-T_base_object[..., 2, 0], T_base_object[..., 2, 2])


def state_features(
    control: Control, origin: Array, T_base_tcp: Array, T_base_object: Array
) -> Array:
    T_base_bin, k = poses.pose(origin), axes(control)
    tcp = poses.difference(T_base_bin @ _T_TYPICAL_TCP, T_base_tcp) / _POSE_SCALE
    item = poses.difference(T_base_bin @ _T_TYPICAL_OBJECT, T_base_object) / _POSE_SCALE
    skew = (tcp[:, 1] - item[:, 1], yaw_of(T_base_object) / 0.3, T_base_object[:, 2, 1] / 0.3)
    return np.column_stack([tcp[:, k], item[:, k], *skew])


def clearance_features(
    joints: Array, origin: Array, edges: Array, T_base_tcp: Array, T_base_object: Array
) -> Array:
    """The few millimetres that decide a grasp, which a small network is slow to find for itself.

    `edges` (n, 4, 3) are the object's top and bottom edges at the grasp, then at the far end.
    """
    tips = poses.transform(poses.inverse(T_base_object) @ T_base_tcp, FINGERTIPS)
    far_edges = poses.transform(T_base_object, edges[:, 2:]) - origin[:, None]
    flange_x = T_base_tcp[:, 0, 3] - panda.TCP_OFFSET * T_base_tcp[:, 0, 2]
    gaps = (
        (tips - edges[:, :2])[..., ::2].reshape(-1, 4) / 0.02,  # each tip from its own edge
        far_edges[:, 0, 0] / 0.02,  # from the wall
        far_edges[:, 1, 2] / 0.01,  # from the floor
        (T_base_object[:, 0, 3] - origin[:, 0] - far_edges[:, 1, 0]) / 0.025,  # from balance
        (flange_x - 0.63) / 0.05,
        (joints[:, 3] + 2.9) / 0.3,  # the two joints that come near their limits
        (joints[:, 5] - 3.6) / 0.4,
    )
    return 1.5 * np.tanh(np.column_stack(gaps))


def step_features(control: Control, asked: Array, tcp_moved: Array, object_moved: Array) -> Array:
    """One step of history: what was asked of the arm, and what it and the object then did."""
    steps = np.stack([asked, tcp_moved, object_moved], axis=1) / _STEP_SCALE
    return steps[:, :, axes(control)].reshape(len(steps), -1).clip(-4, 4)


def goal_features(control: Control, T_object_tcp: Array, T_object_grasp: Array) -> Array:
    """The observation's tail, and the only part that depends on the grasp."""
    k = axes(control)
    grasp = poses.difference(_T_TYPICAL_GRASP, T_object_grasp) / _POSE_SCALE
    error = poses.difference(T_object_grasp, T_object_tcp)
    far, near = error / (_POSE_SCALE * np.repeat([1, 2], 3)), np.tanh(error / _NEAR_SCALE)
    return np.hstack([grasp[:, k], far[:, k], near[:, k]])


def with_goal(
    control: Control, observations: Array, T_object_tcp: Array, T_object_grasp: Array
) -> Array:
    """The same observations, had another grasp been asked for."""
    goal = goal_features(control, T_object_tcp, T_object_grasp)
    return np.hstack([observations[:, : -goal.shape[1]], goal], dtype=np.float32)
