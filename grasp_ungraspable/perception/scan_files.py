"""Reading the files that scanners and CAD programs write, as points on a surface in metres."""

from pathlib import Path

import numpy as np
import open3d as o3d

from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.perception import surfaces

SUFFIXES = (".pcd", ".ply", ".obj", ".stl")
UNITS = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254}
MAX_BYTES = 200_000_000
MIN_POINTS = 200
_MESH_SAMPLES = 80_000


def read_points(path: Path, unit: str | None = None) -> Array:
    """A cloud's points, or points spread evenly over a mesh. The size tells m from mm."""
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"{path} is not a scan: its name must end in {', '.join(SUFFIXES)}")
    if not path.is_file():
        raise InputError(f"there is no scan file {path}")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is over the {MAX_BYTES // 10**6} MB limit for a scan")
    with o3d.utility.VerbosityContextManager(o3d.utility.VerbosityLevel.Error):
        mesh = o3d.io.read_triangle_mesh(str(path))
        vertices, triangles = np.asarray(mesh.vertices), np.asarray(mesh.triangles)
        if len(triangles):
            points = _sample(vertices[triangles])
        else:
            points = np.asarray(o3d.io.read_point_cloud(str(path)).points)
    points = points[np.isfinite(points).all(axis=1)]
    if len(points) < MIN_POINTS:
        raise InputError(f"{path} is an empty scan: it has {len(points)} points and no faces")
    points = surfaces.drop_strays(points)
    return points * UNITS[unit or _unit_of(points, path)]


def _sample(corners: Array) -> Array:
    """Points on triangles (n, 3, 3), by area, and the same on every run."""
    corners = corners[np.isfinite(corners).all(axis=(1, 2))]
    edges = corners[:, 1:] - corners[:, :1]
    area = np.cumsum(np.linalg.norm(np.cross(edges[:, 0], edges[:, 1]), axis=1))
    if not area.any():
        return np.empty((0, 3))
    steps = np.arange(_MESH_SAMPLES) + 0.5
    chosen = np.searchsorted(area, steps * area[-1] / _MESH_SAMPLES)
    along = np.outer(steps, (0.7548776662, 0.5698402910)) % 1  # a low-discrepancy sequence
    along = np.where(along.sum(axis=1, keepdims=True) > 1, 1 - along, along)
    return corners[chosen, 0] + (along[..., None] * edges[chosen]).sum(axis=1)


def _unit_of(points: Array, path: Path) -> str:
    longest = np.ptp(points @ np.linalg.eigh(np.cov(points.T))[1], axis=0).max()
    if 0.02 <= longest <= 1:
        return "m"
    if 50 <= longest <= 1000:
        return "mm"
    raise InputError(
        f"{path} is {longest:.3g} units long, which is no object in metres or millimetres: "
        f"name its unit with `grasp-ungraspable object add FILE --unit {'|'.join(UNITS)}`"
    )
