"""Reading the files that scanners and CAD programs write, as points on a surface in metres."""

import codecs
import io
import re
from pathlib import Path

import numpy as np
import open3d as o3d
import trimesh

from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.perception import surfaces

SUFFIXES = (".pcd", ".ply", ".obj", ".stl")
UNITS = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254}
MAX_BYTES = 200_000_000
MIN_POINTS, MAX_POINTS = 200, 20_000_000
_MESH_SAMPLES = 80_000


def read_points(path: Path, unit: str | None = None) -> Array:
    """A cloud's points, or points spread evenly over a mesh. The size tells m from mm."""
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"{path} is not a scan: its name must end in {', '.join(SUFFIXES)}")
    if not path.is_file():
        raise InputError(f"there is no scan file {path}")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is over the {MAX_BYTES // 10**6} MB limit for a scan")
    content = path.read_bytes()
    if not content.strip():
        raise InputError(f"{path} is an empty scan")
    _check_length(content, path)
    try:
        points = _read_pcd(path) if path.suffix.lower() == ".pcd" else _read_mesh(content, path)
    except Exception as error:  # the readers raise whatever a damaged file happens to cause
        kind = path.suffix[1:].upper()
        raise InputError(f"{path} is damaged, or is no {kind} file: {error!s:.100}") from None
    points = points[np.isfinite(points).all(axis=1)]
    if len(points) < MIN_POINTS:
        raise InputError(
            f"{path} is an empty or unreadable scan: no faces, and {len(points)} points"
        )
    points = surfaces.drop_strays(points)
    return points * UNITS[unit or _unit_of(points, path)]


def _check_length(content: bytes, path: Path) -> None:
    """A PLY or PCD header counts what follows. The readers would pad a file that is cut short."""
    header = re.search(rb"end_header\s|^DATA \w+\s", content[:20_000], re.MULTILINE)
    if header is None:
        return
    head, body = content[: header.end()], content[header.end() :]
    promised = sum(map(int, re.findall(rb"^(?:element \w+|POINTS)\s+(\d+)", head, re.MULTILINE)))
    as_text = re.search(rb"^(format|DATA) ascii", head, re.MULTILINE)
    if promised > (len(body.strip().splitlines()) if as_text else min(100 * len(body), MAX_POINTS)):
        raise InputError(f"{path} is cut short, or too large: its header counts {promised:,} items")


def _read_pcd(path: Path) -> Array:
    with o3d.utility.VerbosityContextManager(o3d.utility.VerbosityLevel.Error):
        return np.asarray(o3d.io.read_point_cloud(path, format="pcd").points)


def _read_mesh(content: bytes, path: Path) -> Array:
    if path.suffix.lower() == ".obj":  # the mark would hide a vertex on the first line
        content = content.removeprefix(codecs.BOM_UTF8)
    elif path.suffix.lower() == ".ply":  # a comment may be in any encoding
        head, end, body = content.partition(b"end_header")
        content = re.sub(rb"(?m)^comment.*\n", b"", head) + end + body
    # From memory, so that no texture or material that the file names is opened.
    scene = trimesh.load_scene(
        io.BytesIO(content), path.suffix[1:].lower(), process=False, skip_materials=True
    )
    parts = scene.geometry.values()
    triangles = [part.triangles for part in parts if len(getattr(part, "faces", ()))]
    if triangles:
        return _sample(np.concatenate(triangles))
    return np.concatenate([np.empty((0, 3)), *(part.vertices for part in parts)])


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
