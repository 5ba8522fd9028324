"""Choosing one grasp from a set."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from grasp_ungraspable.control import observation
from grasp_ungraspable.control.pilot import Pilot
from grasp_ungraspable.core import poses
from grasp_ungraspable.core.poses import Array

Selection = Literal["value", "pose"]


def select(
    pilot: Pilot,
    ids: Array,
    observations: Array,
    candidates: tuple[Array, Array],
    selection: Selection,
    value: Callable[[Array], Array],
) -> tuple[Array, Array]:
    """Aim each row at its best candidate. Returns their indices and the observations to act on.

    `candidates` is T_object_grasp (n, m, 4, 4) and the object's thickness (n, m) at each.
    """
    T_object_grasps, thickness = candidates
    (n, m), rows = thickness.shape, np.arange(len(ids))
    T_object_tcp = np.repeat(pilot.T_object_tcp(ids), m, axis=0)
    flat = T_object_grasps.reshape(-1, 4, 4)
    aimed = observation.with_goal(pilot.control, observations.repeat(m, axis=0), T_object_tcp, flat)
    if selection == "value":
        scores = value(aimed)
    else:  # weighted as in the reward
        metres, radians = poses.distance(T_object_tcp, flat)
        scores = -(50 * metres + 2 * radians)
    best = scores.reshape(n, m).argmax(axis=1)
    pilot.T_object_grasp[ids] = T_object_grasps[rows, best]
    pilot.thickness[ids] = thickness[rows, best]
    return best, aimed.reshape(n, m, -1)[rows, best]
