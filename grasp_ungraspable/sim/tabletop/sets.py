"""Sets of objects to pick: prepared outside data, a user's imports, or generated shapes."""

import io
import json
import zipfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
import trimesh
from scipy.spatial import QhullError

from grasp_ungraspable.core import files, poses, settings
from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.perception import scans
from grasp_ungraspable.sim.tabletop.items import Hinge, Item, box, centred, rod

VERSION = 1
# ManiSkill2's base scales and densities (kg/m^3) for YCB, where they are not 1 and 1,000.
YCB_SCALES = {
    **dict.fromkeys(("007_tuna_fish_can", "008_pudding_box", "036_wood_block"), 0.8),
    **dict.fromkeys(("002_master_chef_can", "054_softball"), 0.7),
    **dict.fromkeys(("053_mini_soccer_ball", "070-a_colored_wood_blocks"), 0.5),
    **dict.fromkeys(("071_nine_hole_peg_test", "073-g_lego_duplo"), 0.5),
}
YCB_DENSITIES = {
    **dict.fromkeys(("003_cracker_box", "004_sugar_box", "008_pudding_box", "009_gelatin_box"), 50),
    "019_pitcher_base": 100,
    "072-a_toy_airplane": 200,
}
_SOURCES = {
    "ycb": "the google_16k meshes of the YCB Object and Model Set",
    "egad": "egadevalset.zip of the Evolved Grasping Analysis Dataset",
    "partnet": "the faucets of PartNet-Mobility, which are given out on application",
}


def stored_path(name: str) -> Path:
    return files.config_folder() / "sets" / scans.stored_path(name).name


def stored_names() -> list[str]:
    return sorted(path.stem for path in (files.config_folder() / "sets").glob(f"*{scans.SUFFIX}"))


def locate(name: str) -> Path | None:
    """A set's file if it was imported, or else its index in the outside data."""
    stored = stored_path(name)
    return stored if stored.is_file() else files.outside_data(f"objects/{name}/index.json")


def how_to_get(name: str) -> str:
    return (
        f"For {name}, download {_SOURCES.get(name, 'or make its meshes')} and run "
        f"`grasp-ungraspable object import FOLDER --name {name}`, or set {files.DATA_VARIABLE} "
        f"to a folder with objects/{name}/ (see docs/adaptation.md)."
    )


def load(name: str) -> Sequence[Item]:
    path = locate(name)
    if path is None:
        raise InputError(f"there is no set of objects {name!r}. {how_to_get(name)}")
    return _read(path, path.stat().st_mtime_ns)


@cache
def _read(path: Path, modified: int) -> Sequence[Item]:
    try:
        items = (
            _read_prepared(path) if path.suffix == ".json" else from_bytes(path.read_bytes(), path)
        )
    except InputError:
        raise
    except (
        KeyError,
        TypeError,
        ValueError,
        AttributeError,
        EOFError,
        QhullError,
        zipfile.BadZipFile,
    ) as error:
        raise InputError(f"the set of objects at {path} is damaged: {error!r:.100}") from None
    if not items:
        raise InputError(f"the set of objects at {path} is empty")
    return items


def _read_prepared(index: Path) -> list[Item]:
    """A folder for each object, with its convex parts as hull_NN.stl."""
    items = []
    for name, facts in json.loads(index.read_bytes()).items():
        scale = facts.get("maniskill_scale") or 1.0
        paths = sorted((index.parent / name).glob("hull_*.stl"))
        hulls = [_vertices(path) * scale for path in paths]
        volume = facts["mesh_volume"] * scale**3
        items.append(centred(name, facts.get("category", ""), hulls, facts["density"], volume))
    return items


def _vertices(path: Path) -> Array:
    with path.open("rb") as file:
        return np.unique(trimesh.exchange.stl.load_stl(file)["vertices"], axis=0).astype(float)


def to_bytes(items: Sequence[Item]) -> bytes:
    """The stored format: NumPy arrays, with no pickle."""
    hulls = [hull for item in items for hull in (*item.hulls, *item.fixture)]
    content = io.BytesIO()
    np.savez_compressed(
        content,
        version=VERSION,
        names=[(item.name, item.category) for item in items],
        masses=[item.mass for item in items],
        counts=[(len(item.hulls), len(item.fixture)) for item in items],
        hinges=[np.hstack(item.hinge) if item.hinge else np.zeros(7) for item in items],
        vertices=np.concatenate(hulls),
        ends=np.cumsum([len(hull) for hull in hulls]),
    )
    return content.getvalue()


def from_bytes(content: bytes, source: object) -> list[Item]:
    with np.lib.npyio.NpzFile(io.BytesIO(content)) as stored:
        settings.take_version({"version": stored["version"]}, VERSION, source)
        hulls, items = iter(np.split(stored["vertices"], stored["ends"][:-1])), []
        columns = (stored[key] for key in ("names", "masses", "counts", "hinges"))
        for names, mass, counts, numbers in zip(*columns, strict=True):
            moving, fixture = (tuple([next(hulls) for _ in range(count)]) for count in counts)
            hinge = Hinge(numbers[:3], numbers[3:6], float(numbers[6])) if numbers[6] else None
            items.append(Item(str(names[0]), str(names[1]), moving, float(mass), fixture, hinge))
    return items


@cache
def generated(count: int = 36) -> Sequence[Item]:
    """Always the same household shapes, for when there is no data."""
    rng, items = np.random.default_rng(0), []
    for index in range(count):
        kind = ("box", "can", "ball", "stick", "hammer", "cup")[index % 6]
        items.append(centred(f"{kind}-{index // 6}", kind, _shape(kind, rng), 700))
    return items


def _shape(kind: str, rng: np.random.Generator) -> list[Array]:
    length, radius, height = rng.uniform((0.06, 0.015, 0.025), (0.14, 0.03, 0.1))
    if kind == "box":
        return [box((0, 0, 0), (length, 2 * radius, height))]
    if kind == "can":
        return [rod((0, 0, 0), (0, 0, height), radius)]
    if kind == "ball":
        return [trimesh.creation.icosphere(1, radius).vertices * (rng.uniform(1, 1.4), 1, 1)]
    if kind == "cup":
        wall = box((1.3 * radius, -0.6 * radius, 0), (1.3 * radius + 0.004, 0.6 * radius, height))
        turns = poses.from_rotvec(np.outer(np.arange(8) * np.pi / 4, (0, 0, 1)))
        return [*(wall @ turns), rod((0, 0, 0), (0, 0, 0.005), 1.4 * radius)]
    handle = rod((0, 0, 0), (1.5 * length, 0, 0), radius / 2)
    head = box((-0.025, -2 * radius, -radius / 2), (0, 2 * radius, radius / 2))
    return [handle, head] if kind == "hammer" else [handle]
