"""Objects by name: a box's size, a scan file, or a scan that `object add` has stored."""

import io
import re
import zipfile
from pathlib import Path

import numpy as np

from grasp_ungraspable.core import files, objects, poses, settings
from grasp_ungraspable.core.errors import InputError, require_within
from grasp_ungraspable.core.objects import Scan, Shape

VERSION = 1
SUFFIX = ".npz"
_DENSE = 150_000
_NAME = re.compile(r"[^\W\d][\w-]{0,63}")


def load_object(text: str | Path) -> Shape:
    """What `--object` takes: `15x20x5cm`, a scan file, or the name of an added object."""
    text = str(text).strip()
    path = Path(text).expanduser()
    if _NAME.fullmatch(text) and stored_path(text).is_file():
        return read_stored(stored_path(text))
    if path.suffix.lower() == SUFFIX:
        return read_stored(path)
    if re.fullmatch(r"\.[a-zA-Z]\w{1,4}", path.suffix) or "/" in text:
        return from_file(path)
    if _NAME.fullmatch(text):
        raise InputError(
            f"there is no object {text!r}: give a size such as 15x20x5cm, a scan file, "
            f"or an added object ({', '.join(stored_names()) or 'none yet'})"
        )
    return objects.parse_box(text)


def from_file(
    path: Path,
    name: str | None = None,
    unit: str | None = None,
    flip: bool = False,
    turn: float = 0.0,
    mass: float | None = None,
) -> Scan:
    """Make an object of a scan. It can be laid the other way up, and turned (radians) about z."""
    # Here, so that a box or a stored object does not wait for Open3D.
    from grasp_ungraspable.perception import scan_files, surfaces

    points = scan_files.read_points(path, unit)
    if len(points) > _DENSE:  # the template keeps a tenth of even these
        points = points[surfaces.thin(points, np.ptp(points, axis=0).max() / 200)]
    points = points - points.mean(axis=0)
    axes = surfaces.lying_axes(points) * ((1, -1, -1) if flip else 1)
    points = points @ axes @ poses.from_rotvec((0, 0, turn)).T
    points -= (points.min(axis=0) + points.max(axis=0)) / 2
    size = np.ptp(points, axis=0)
    for axis, edge in zip("xyz", size, strict=True):
        require_within(f"{path}: the scan's {axis} edge", edge, *objects.EDGE_RANGE, "metres")
    spacing = float(np.sqrt(size @ np.roll(size, 1))) / 90  # about 15,000 points
    surface, normals = surfaces.outer_surface(points, spacing)
    return Scan(name or path.stem, surface, normals, surfaces.convex_parts(points, spacing), mass)


def name_for(path: Path) -> str:
    """A name that `stored_path` takes, from a file's."""
    name = re.sub(r"[^\w-]+", "_", path.stem).strip("_")
    return (name if _NAME.match(name) else f"scan_{name}")[:64]


def stored_path(name: str) -> Path:
    if not _NAME.fullmatch(name):
        raise InputError(
            f"{name!r} cannot name an object: use a letter, then up to 63 letters, digits, - or _"
        )
    return files.config_folder() / "objects" / f"{name}{SUFFIX}"


def stored_names() -> list[str]:
    return sorted(path.stem for path in (files.config_folder() / "objects").glob(f"*{SUFFIX}"))


def to_bytes(scan: Scan) -> bytes:
    """The stored format: NumPy arrays, with no pickle."""
    content = io.BytesIO()
    np.savez_compressed(
        content,
        version=VERSION,
        name=scan.name,
        points=scan.points,
        normals=scan.normals,
        hull_vertices=np.concatenate(scan.hulls),
        hull_ends=np.cumsum([len(hull) for hull in scan.hulls]),
        mass=scan.mass or 0.0,
    )
    return content.getvalue()


def from_bytes(content: bytes, source: object) -> Scan:
    try:
        with np.lib.npyio.NpzFile(io.BytesIO(content)) as stored:
            settings.take_version({"version": stored["version"]}, VERSION, source)
            points, normals, vertices = (
                poses.checked_array(f"{source}: {key}", stored[key], (len(stored[like]), 3))
                for key, like in (("points",) * 2, ("normals", "points"), ("hull_vertices",) * 2)
            )
            hulls = tuple(np.split(vertices, stored["hull_ends"][:-1]))
            if min(map(len, (points, *hulls))) < 4:
                raise ValueError("too few points")
            return Scan(str(stored["name"]), points, normals, hulls, float(stored["mass"]) or None)
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, zipfile.BadZipFile):
        raise InputError(f"{source} is damaged, or was not made by `object add`") from None


def read_stored(path: Path) -> Scan:
    try:
        return from_bytes(path.read_bytes(), path)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
