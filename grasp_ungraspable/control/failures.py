"""Sorting a failed episode into the seven classes of the paper's appendix D.3."""

import numpy as np

from grasp_ungraspable.control.guards import Verdict
from grasp_ungraspable.control.observation import yaw_of
from grasp_ungraspable.core import poses
from grasp_ungraspable.core.poses import Array

CLASSES = (
    "missing initial contact",
    "object drops",
    "repeated rotation",
    "joint limit",
    "unexpected object dynamics",
    "stop reaching",
    "timeout",
)
_RAISED, _FLAT = np.radians(10), np.radians(4)
_LAST = 4  # steps that count as the episode's end


def classify(
    T_base_tcp: Array, T_base_object: Array, T_object_grasp: Array, verdicts: Array
) -> str:
    """The class of a failure, from its true poses (steps, 4, 4) and guard Verdicts (steps,)."""
    T_base_tcp, T_base_object = np.asarray(T_base_tcp), np.asarray(T_base_object)
    if len(verdicts) and np.mean(np.asarray(verdicts)[-_LAST:] >= Verdict.JOINT_LIMIT) > 0.5:
        return "joint limit"
    if len(T_base_object) == 0:
        return "missing initial contact"
    tilt = np.arccos(np.clip(T_base_object[:, 2, 2], -1, 1))
    yaw, roll = np.abs(yaw_of(T_base_object)), np.abs(T_base_object[:, 2, 1])
    if tilt.max() > np.radians(110) or yaw[-1] > yaw[0] + 0.4 or roll.max() > 0.4:
        return "unexpected object dynamics"
    if tilt.max() < _RAISED:
        return "missing initial contact"

    raised = tilt[(tilt > _RAISED) | (tilt < _FLAT)] > _RAISED
    falls = np.flatnonzero(raised[:-1] & ~raised[1:])
    metres, radians = poses.distance(T_base_tcp, T_base_object @ T_object_grasp)
    gap = (metres + 0.1 * radians)[-_LAST:]
    if raised[-1] and gap[-1] < gap[0] - 0.01:
        return "timeout"
    if len(falls) >= 2:
        return "repeated rotation"
    return "stop reaching" if raised[-1] else "object drops"
