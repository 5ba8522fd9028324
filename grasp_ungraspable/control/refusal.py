"""Which jobs a policy turns down."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from grasp_ungraspable.control import turning
from grasp_ungraspable.control.spec import Spec
from grasp_ungraspable.core import grasps, panda, poses
from grasp_ungraspable.core.errors import InputError, require_within
from grasp_ungraspable.core.objects import Box, Scan, Shape
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.core.resting import at_rest
from grasp_ungraspable.core.rig import Bin

MAX_THICKNESS = panda.GRIPPER_WIDTH - 0.003
# How far beyond its training range a policy is still trusted, in metres, and the name for users.
_LEEWAY = {
    "size_x": (0.015, "the object's length towards the wall"),
    "size_y": (0.06, "the object's width along the wall"),
    "size_z": (0.01, "the object's height"),
    "wall_x": (0.015, "the bin's wall_x"),
    "floor_z": (0.015, "the bin's floor_z"),
    "wall_height": (0.02, "the bin's wall_height"),
}


def too_thick(grasp: float, thickness: float) -> str:
    """Why no policy can do this grasp; empty if one could."""
    if thickness > MAX_THICKNESS:
        return (
            f"the object is {thickness * 100:.1f} cm thick at grasp {grasp:g}, and the open "
            f"fingers pass over {MAX_THICKNESS * 100:.1f} cm at most"
        )
    return ""


def refusal(spec: Spec, bin: Any, size: Array, grasp: float, thickness: float) -> str:
    """Why the policy should not try this grasp on this object in this bin; empty if it may."""
    if reason := too_thick(grasp, thickness):
        return reason
    low, high = spec.ranges["grasp"]
    if not low - 0.01 <= grasp <= high + 0.01:
        advice = "" if spec.control.turning else " (the policy `grasps` takes any side of a box)"
        return f"grasp {grasp:g} is outside the policy's trained range, {low:g} to {high:g}{advice}"
    values = (*size, bin.wall_x, bin.floor_z, bin.wall_height)
    for value, (name, (leeway, words)) in zip(values, _LEEWAY.items(), strict=True):
        low, high = spec.ranges[name]
        if not low - leeway <= value <= high + leeway:
            return (
                f"{words} is {value * 100:.1f} cm, outside the policy's trained range, "
                f"{low * 100:.1f} to {high * 100:.1f} cm (`train --object --rig` can extend it)"
            )
    return ""


@dataclass(frozen=True)
class Option:
    """A grasp, with the object as it will lie for the pivot."""

    number: float
    shape: Shape
    T_object_front: Array
    T_front_grasp: Array
    thickness: float


def feasible(
    spec: Spec, name: str, shape: Shape, bin: Bin, grasp: float | Sequence[float]
) -> list[Option]:
    """The grasps that the policy accepts and that need the least turning, or else InputError."""
    asked = poses.checked_array("grasp", np.ravel(grasp), (np.size(grasp),)).tolist()
    require_within("the number of grasps", len(asked), 1, 1000)
    by_yaw: dict[float, list[Option]] = {}
    reasons, T_object_rest = [], np.eye(4)
    if spec.control.resting and isinstance(shape, Scan):
        shape, T_object_rest = at_rest(shape)
    for number in asked:
        require_within("grasp", number, 0, 4)
        yaw, lying, front = 0.0, shape, number
        if spec.control.turning and isinstance(shape, Box):
            yaw, size, front = (part.tolist() for part in turning.facing(shape.size, number))
            lying = Box(*size)
        T_front_grasp, thickness = grasps.locate(lying, front)
        if reason := refusal(spec, bin, lying.size, front, thickness):
            reasons.append(f"once turned for grasp {number:g}, {reason}" if yaw else reason)
        else:
            T_object_front = T_object_rest @ poses.pose(rotation=poses.from_rotvec((0, 0, yaw)))
            option = Option(number, lying, T_object_front, T_front_grasp, thickness)
            by_yaw.setdefault(yaw, []).append(option)
    if not by_yaw:
        raise InputError(f"cannot grasp {shape.name} with {name}: {reasons[0]}")
    return by_yaw[min(by_yaw, key=abs)]
