"""What follows `close_gripper`, and what counts as a success."""

import numpy as np

from grasp_ungraspable.core import poses
from grasp_ungraspable.core.poses import Array

CLOSE_SECONDS = 1.0
LIFT_SECONDS = 3.0
HOLD_SECONDS = 1.0
LIFT = np.array([-0.05, 0.0, 0.18])
SUCCESS_CLEARANCE = 0.02  # of the object's lowest point, after the hold


def lift_target(T_base_start: Array, seconds: float) -> Array:
    """The target this long after the lift began from the episode's last target."""
    return poses.pose(LIFT * np.clip(seconds / LIFT_SECONDS, 0, 1)) @ T_base_start
