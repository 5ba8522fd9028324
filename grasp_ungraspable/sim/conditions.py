"""Everything that can differ between two episodes, as one record for each simulation."""

from dataclasses import asdict
from typing import Any

import numpy as np

from grasp_ungraspable.core import grasps, objects, poses
from grasp_ungraspable.core.objects import Shape
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.core.rig import Rig

Conditions = Any  # an np.recarray, whose fields no type checker can know
BOX = -1  # the `scan` of an object that is a box

# What neither the rig nor the object says. The paper's values, where it has one.
_DEFAULTS = {
    "scan": BOX,  # which of the world's scans the object is
    "grasp": grasps.DEFAULT_GRASP,
    "probe": -1,  # which boundary of a curriculum the episode tests, if any
    "mass_centre": (0.0, 0.0, 0.0),  # as a fraction of the size
    "floor_friction": 0.3,
    "wall_friction": 0.3,
    "finger_friction": 3.0,
    "contact_time": 0.02,  # MuJoCo's solref time constant, s
    "contact_hardness": 0.99,  # MuJoCo's solimp, deep in a contact
    "stiffness_scale": 1.0,
    "translation_scale": 1.0,  # these two shrink the policy's steps, as Table 3 does
    "rotation_scale": 1.0,
    "gap": 0.0,  # from the wall to the object's nearest point
    "side": 0.0,  # from the bin's centre line
    "yaw": 0.0,
    "home_noise": 0.02,  # standard deviation, rad
    "position_noise": (0.0, 0.0, 0.0),  # standard deviations of the measured object pose
    "rotation_noise": (0.0, 0.0, 0.0),
    "position_bias": (0.0, 0.0, 0.0),  # its error for the whole episode
    "rotation_bias": (0.0, 0.0, 0.0),
    "bin_error": (0.0, 0.0),  # of the measured wall_x and floor_z
    "dropped_frames": 0.0,  # the chance that a step has no object pose
    "shoves": 0.0,  # the chance at each step that something knocks the object
}


def nominal(n: int, shape: Shape, rig: Rig) -> Conditions:
    """n records of this object against this rig's wall. The bin's and arm's fields are in each."""
    values: dict[str, Any] = {
        **asdict(rig.bin),
        **asdict(rig.arm),
        "extent": shape.size,
        "mass": objects.mass_of(shape),
        **_DEFAULTS,
    }
    layout = [
        (key, int if key in ("scan", "probe") else float, np.shape(v)) for key, v in values.items()
    ]
    conditions = np.recarray(n, layout)
    for key, value in values.items():
        conditions[key] = value
    return conditions


def start_poses(conditions: Conditions, outlines: Array) -> Array:
    """Each object lying on the floor at its gap, side and yaw. `outlines` is (n, m, 3) vertices."""
    R = poses.from_rotvec(np.outer(conditions.yaw, (0, 0, 1)))
    reach = (outlines * R[:, None, 0]).sum(axis=-1).max(axis=-1)
    position = (
        conditions.wall_x - conditions.gap - reach,
        conditions.centre_y + conditions.side,
        conditions.floor_z + conditions.extent[:, 2] / 2,
    )
    return poses.pose(np.stack(position, axis=-1), R)
