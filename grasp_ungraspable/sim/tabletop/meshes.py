"""A folder of meshes as a set of objects: YCB's, EGAD's, PartNet-Mobility's or a user's own."""

import io
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import trimesh
import vhacdx
from scipy.spatial import ConvexHull, QhullError

from grasp_ungraspable.core.errors import InputError, require_within
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.perception import scan_files
from grasp_ungraspable.sim.tabletop import sets
from grasp_ungraspable.sim.tabletop.items import Item, centred

MOST_OBJECTS = 5000
_SUFFIXES = (".obj", ".stl", ".ply")
_WHOLE = ("textured", "nontextured", "visual")  # in a folder that holds one object several times
_PARTS, _VERTICES = 16, 32
Source = tuple[str, Callable[[], list[Item]]]  # a name, and what reads it or raises InputError


def read(path: Path) -> trimesh.Trimesh:
    scan_files.read_points(path, "m")  # which refuses a file that is empty, cut short or vast
    content, kind = io.BytesIO(path.read_bytes()), path.suffix[1:].lower()
    parts = trimesh.load_scene(content, kind, process=False, skip_materials=True).geometry.values()
    triangles = [part.triangles for part in parts if len(getattr(part, "faces", ()))]
    if not triangles:
        raise InputError(f"{path} has points but no faces")
    if not np.isfinite(corners := np.concatenate(triangles)).all():
        raise InputError(f"{path} has a vertex that is not a number")
    return trimesh.Trimesh(**trimesh.triangles.to_kwargs(corners))


def decompose(mesh: trimesh.Trimesh, most: int = _PARTS) -> tuple[list[Array], float]:
    """Convex parts by V-HACD, and the volume: the mesh's if it is closed, or else the parts'."""
    try:
        whole = ConvexHull(mesh.vertices).volume
    except QhullError:
        raise InputError("the mesh is flat") from None
    closed = mesh.is_watertight and mesh.is_winding_consistent
    convex = closed and abs(mesh.volume) > 0.93 * whole
    faces = np.column_stack([np.full(len(mesh.faces), 3), mesh.faces]).astype(np.uint32)
    parts = vhacdx.compute_vhacd(
        mesh.vertices,
        faces.ravel(),
        maxConvexHulls=1 if convex else most,
        resolution=50_000,
        maxRecursionDepth=1 if convex else 6,
        maxNumVerticesPerCH=_VERTICES * (1 + convex),
        asyncACD=False,
    )
    volumes = [ConvexHull(part, qhull_options="QJ").volume for part, _ in parts]
    hulls = [part for (part, _), v in zip(parts, volumes, strict=True) if v > 1e-4 * whole]
    if not hulls:
        raise InputError("the mesh encloses no volume")
    return hulls, abs(float(mesh.volume)) if closed else sum(volumes)


def sources(folder: Path, kind: str, unit: str | None, density: float | None) -> Iterator[Source]:
    """Each mesh in the folder. A subfolder is one object if its files are named as YCB's are."""
    for entry in sorted(folder.iterdir()):
        inside = sorted(entry.rglob("*")) if entry.is_dir() else [entry]
        paths = [p for p in inside if p.suffix.lower() in _SUFFIXES and p.name[0] != "."]
        whole = [path for stem in _WHOLE for path in paths if path.stem == stem]
        for path in whole[:1] or paths:
            alone = entry.is_dir() and (whole or len(paths) == 1)
            name = entry.name.removesuffix("_google_16k") if alone else path.stem
            yield name, partial(_item, path, name, kind, unit, density)


def _item(path: Path, name: str, kind: str, unit: str | None, density: float | None) -> list[Item]:
    mesh, category = read(path), name
    if kind == "ycb":
        scale = scan_files.UNITS[unit or "m"] * sets.YCB_SCALES.get(name, 1.0)
        density, category = density or sets.YCB_DENSITIES.get(name), name.rpartition("_")[2]
    elif kind == "egad":  # its authors' rule for an 80 mm gripper
        edges = trimesh.bounds.oriented_bounds(mesh)[1].clip(1e-9)
        scale, density = min(0.08 / edges.max(), 0.064 / edges.min()), density or 100
    else:
        scale = scan_files.UNITS[unit or _unit_of(mesh.extents.max(), path)]
    mesh.apply_scale(scale)
    require_within("its longest side", mesh.extents.max(), 0.005, 0.6, "metres")
    if kind == "ycb":  # so that y, which the fingers close along, is the narrow way
        T = trimesh.bounds.oriented_bounds_2D(mesh.vertices[:, :2])[0]
        mesh.apply_transform(trimesh.transformations.planar_matrix_to_3D(T))
    hulls, volume = decompose(mesh)
    return [centred(name, category, hulls, density or 1000, volume)]


def _unit_of(longest: float, path: Path) -> str:
    if 0.6 < longest < 15:
        raise InputError(f"{path} is {longest:.3g} units long: say which with --unit")
    return "m" if longest < 1 else "mm"
