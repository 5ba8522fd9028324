"""Which points are the robot's own."""

from functools import cache

import numpy as np
import open3d as o3d

from grasp_ungraspable.core import description
from grasp_ungraspable.core.poses import Array


@cache
def part_vertices(name: str) -> Array:
    mesh = o3d.io.read_triangle_mesh(str(description.collision_mesh_file(name)))
    return np.unique(np.asarray(mesh.vertices), axis=0)
