"""Which jobs a policy turns down."""

from typing import Any

from grasp_ungraspable.control.spec import Spec
from grasp_ungraspable.core import panda
from grasp_ungraspable.core.poses import Array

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
        return f"grasp {grasp:g} is outside the policy's trained range, {low:g} to {high:g}"
    values = (*size, bin.wall_x, bin.floor_z, bin.wall_height)
    for value, (name, (leeway, words)) in zip(values, _LEEWAY.items(), strict=True):
        low, high = spec.ranges[name]
        if not low - leeway <= value <= high + leeway:
            return (
                f"{words} is {value * 100:.1f} cm, outside the policy's trained range, "
                f"{low * 100:.1f} to {high * 100:.1f} cm (`train --object --rig` can extend it)"
            )
    return ""
