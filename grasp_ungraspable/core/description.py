"""The Panda's meshes and inertias, from Franka's URDF as `example-robot-data` installs it."""

from functools import cache
from importlib.metadata import distribution
from pathlib import Path

import numpy as np

from grasp_ungraspable.core import kinematics, panda, poses
from grasp_ungraspable.core.poses import Array

# The rigid parts of the arm, by their mesh's name, in the order of `part_poses`.
PARTS = (*(f"link{i}" for i in range(8)), "hand", "finger", "finger")


@cache
def folder() -> Path:
    inside = "cmeel.prefix/share/example-robot-data/robots/panda_description"
    return Path(str(distribution("example-robot-data").locate_file(inside)))


def urdf_file() -> Path:
    return folder() / "urdf" / "panda.urdf"


def collision_mesh_file(part: str) -> Path:
    """A convex STL of a few hundred triangles that encloses the part."""
    return folder() / "meshes" / "collision" / f"{part}.stl"


def visual_mesh_file(part: str) -> Path:
    """The part's true surface, as COLLADA."""
    return folder() / "meshes" / "visual" / f"{part}.dae"


def part_poses(joints: Array, gripper_width: float = panda.GRIPPER_WIDTH) -> Array:
    """The pose in the base (11, 4, 4) of each of PARTS, for one set of seven joint angles."""
    chain = kinematics.frames(joints)[:-1]
    finger = poses.pose((0, gripper_width / 2, panda.FINGER_OFFSET))
    half_turn = np.diag([-1.0, -1.0, 1.0, 1.0])
    return np.stack([np.eye(4), *chain, chain[-1] @ finger, chain[-1] @ half_turn @ finger])
