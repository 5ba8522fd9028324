"""The paper's reward: get to the grasp, and get the grasp out of the floor."""

from dataclasses import dataclass

import numpy as np

from grasp_ungraspable.core import poses
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.core.settings import Settings

REWARD_SCALE = 0.1  # for learners: it brings the reward to about -1 a step
# The tilts, from the one at which the object balances on its edge, where the hand can line up with
# it. Lower, the wrist meets its limit. Higher, the object stands up, beyond the flange's reach.
RAISED = (-0.35, -0.05)
GENTLE = 35.0  # newtons
# Six points on the open gripper, in the TCP's frame: fingertips, finger roots, the hand's corners.
_GRIPPER = np.array(
    [(0, s * y, -z) for y, z in ((0.04, 0), (0.04, 0.0446), (0.09, 0.097)) for s in (-1, 1)]
)


@dataclass(frozen=True)
class Reward(Settings):
    """Weights. The first three are the paper's, and the rest are zero in its preset."""

    distance: float = 50.0  # per metre from the TCP to the grasp
    angle: float = 2.0  # per radian
    occlusion: float = 200.0  # per metre that the gripper, at the grasp, would be below the floor
    tilt: float = 4.0  # per radian that the object's tilt is outside RAISED
    hook: float = 60.0  # per metre that the lower fingertip has yet to go to get under the object
    gap: float = 40.0  # per metre that the object has yet to be pushed to the wall
    impact: float = 0.5  # per newton by which a step's peak contact force exceeds GENTLE
    held: float = 2.0  # for a step that the guards refuse
    breach: float = 50.0  # for a step that ends close to a joint limit or a virtual wall
    grasped: float = 80.0  # won by closing the gripper on the object
    missed: float = 120.0  # lost by closing it anywhere else, or by toppling the object

    def reaching(
        self, T_base_object: Array, T_object_tcp: Array, T_object_grasp: Array, floor_z: Array
    ) -> Array:
        """The paper's three terms: all that depends on which grasp was asked for."""
        metres, radians = poses.distance(T_object_tcp, T_object_grasp)
        heights = poses.transform(T_base_object @ T_object_grasp, _GRIPPER)[..., 2]
        buried = np.maximum(floor_z[..., None] - heights, 0).mean(axis=-1)
        return -(self.distance * metres + self.angle * radians + self.occlusion * buried)
