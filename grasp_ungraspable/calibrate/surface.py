"""Casting rays at the Panda's true surface, which a real camera sees."""

from functools import cache

import numpy as np

from grasp_ungraspable.core import description
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.sim import visual_meshes
from grasp_ungraspable.sim.depth_solids import Solid


@cache
def solids() -> dict[str, Solid]:
    return {part: Solid(visual_meshes.faces(part)[0]) for part in set(description.PARTS)}


def cast(T_camera_parts: Array, rays: Array) -> tuple[Array, Array]:
    """The depth at which each ray (n, 3) meets the arm, or infinity, and the normal there."""
    depth, normals = np.full(len(rays), np.inf), np.zeros((len(rays), 3))
    for part, T in zip(description.PARTS, T_camera_parts, strict=True):
        found, in_part = solids()[part].cast(T, rays)
        nearer = found < depth
        depth[nearer], normals[nearer] = found[nearer], in_part[nearer] @ T[:3, :3].T
    return depth, normals
