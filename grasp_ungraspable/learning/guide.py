"""Scripts that steer some early training episodes.

The paper's reward draws the hand over the flat object, a local optimum from which no grasp follows.
Beginning some episodes with a crude pivot shows the critic the states beyond it. The script does
not grasp: the policy takes over once the object is raised.

It can push `low` on the near face. An object that sticks to the wall hangs, then slips 2 cm past
the finger, and is lost unless there is that much face above. A learner does not find this alone.
With only one box to learn from, though, a low push can leave it stuck on standing that box up.
"""

import numpy as np

from grasp_ungraspable.control.actions import pitch_of
from grasp_ungraspable.control.observation import FINGERTIPS
from grasp_ungraspable.control.pilot import Pilot
from grasp_ungraspable.core import grasps, poses
from grasp_ungraspable.core.poses import Array

_UPPER_TIP = np.array([(0, 0.05, 0.009)])  # in the TCP's frame


def pivot(pilot: Pilot, low: bool = False) -> tuple[Array, Array]:
    """Each row's action that pushes the near face up with the upper finger, and its tilt so far."""
    T_base_tcp = pilot.T_base_tcp
    T_base_grasp = pilot.T_base_object @ poses.pose(pilot.T_object_grasp[:, :3, 3], grasps.R_FRONT)
    tilt = np.pi / 2 - pitch_of(T_base_grasp)
    _, up, inward = poses.transform(poses.inverse(T_base_grasp) @ T_base_tcp, _UPPER_TIP)[:, 0].T
    gap = -inward - grasps.DEPTH
    above = up > pilot.thickness / 2 - 0.003
    approaching = above | (gap > 0.02)
    far_end = poses.transform(pilot.T_base_object, -pilot.T_object_grasp[:, None, :3, 3])[:, 0, 0]
    sliding = (pilot.origin[:, 0] - far_end > grasps.DEPTH + 0.025) & (tilt < 0.1)
    pitch, contact = np.full(len(up), 0.08), -0.2 * pilot.thickness - 0.005
    if low:  # as the palm, above the object, and the other finger, above the floor, allow
        height = pilot.size[:, 2]
        pitch = np.clip((height - 0.048) / 0.155, 0.02, 0.25)
        contact = 0.11 * pitch + 0.002 - height / 2 - pilot.T_object_grasp[:, 2, 3]
    level = np.where(approaching & (gap < 0.012), 0, contact - up)
    rise = np.where(approaching | sliding, level, 0.033)
    push = np.where(approaching, gap + np.where(above, -0.035, 0.01), 0.055)
    return _action(pilot, T_base_grasp, rise, push, pitch + 0.5 * tilt), tilt


def straddle(pilot: Pilot) -> tuple[Array, Array]:
    """Each row's action that puts the fingers down either side of a standing object, and its tilt.

    A learner tends to keep pressing on a tub's rim, since getting over it begins with a retreat.
    """
    T_base_grasp = pilot.T_base_object @ pilot.T_object_grasp
    tilt, half = np.pi / 2 - pitch_of(T_base_grasp), pilot.thickness / 2
    tips = poses.transform(poses.inverse(T_base_grasp) @ pilot.T_base_tcp, FINGERTIPS)
    up, past_edge = tips[..., 1], tips[..., 2] + grasps.DEPTH
    upper_clear, lower_clear = up[:, 0] > half - 0.001, up[:, 1] < 0.002 - half
    hooked = upper_clear & (past_edge[:, 0] > 0)
    rise = np.where(hooked, -up.mean(axis=1), half + 0.004 - up[:, 0])
    depth = np.select([~upper_clear, ~lower_clear], [-0.01, 0.01], 0.035)
    steps = np.stack([rise, depth - past_edge[:, 0]])
    rise, push = steps + 0.005 * np.tanh(steps / 0.003)  # enough to overcome joint friction
    return _action(pilot, T_base_grasp, rise, push, np.clip(np.pi / 2 - tilt, 0.3, 0.75)), tilt


def _action(pilot: Pilot, T_base_grasp: Array, rise: Array, push: Array, pitch: Array) -> Array:
    """Move along the grasp's opening and approach axes, and turn the hand to this pitch."""
    T_base_tcp, control = pilot.T_base_tcp, pilot.control
    R_tcp_grasp = T_base_tcp[:, :3, :3].swapaxes(1, 2) @ T_base_grasp[:, :3, :3]
    shift = poses.rotate(R_tcp_grasp, np.column_stack([0 * rise, rise, push])) / control.translation
    shift /= np.maximum(np.abs(shift).max(axis=1, keepdims=True), 1)
    turn = np.outer(pitch_of(T_base_tcp) - pitch, (1, 0, 0)) / control.rotation
    action = np.hstack([shift, turn])
    return action[:, 1:4] if control.actions == "planar" else action
