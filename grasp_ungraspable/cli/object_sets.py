"""`object import`: a folder of meshes becomes a set of objects for the tabletop tasks."""

import argparse
import sys
from pathlib import Path

import numpy as np

from grasp_ungraspable.core import files
from grasp_ungraspable.core.errors import InputError, require_within
from grasp_ungraspable.perception import scans
from grasp_ungraspable.recording.page import Page
from grasp_ungraspable.sim.tabletop import meshes, partnet, sets
from grasp_ungraspable.sim.tabletop.items import Item


def run(args: argparse.Namespace) -> None:
    source = Path(args.item).expanduser()
    if not source.is_dir():
        raise InputError(f"there is no folder {source}")
    name = args.name or scans.name_for(source.resolve())
    stored = sets.stored_path(name)
    if stored.exists() and not args.replace:
        raise InputError(f"there is already a set {name!r}: give another --name, or --replace")
    found = [*partnet.sources(source)] or [*meshes.sources(source, name, args.unit, args.density)]
    if not found:
        raise InputError(f"{source} holds no OBJ, STL or PLY mesh, and no mobility.urdf")
    require_within("the number of objects", len(found), 1, meshes.MOST_OBJECTS)
    folder = files.new_run_folder(args.out, "object")
    items, skipped = _read_all(found)
    if not items:
        raise InputError(f"none of the {len(found)} objects in {source} could be read")
    stored.parent.mkdir(parents=True, exist_ok=True)
    files.write_atomically(stored, sets.to_bytes(items))

    count, task = len(found) - len(skipped), "faucet" if items[0].hinge else "pick"
    summary = {"name": name, "objects": count, "skipped": skipped, "file": str(stored)}
    files.write_json(folder / "summary.json", summary)
    page = Page(f"Set {name}")
    page.paragraph(f"{count} objects from {source}. A faucet has a row for each handle.")
    for reason in skipped:
        page.paragraph(f"Skipped {reason}")
    page.table(("Object", "Size (cm)", "Mass (g)", "Convex parts"), map(_row, items))
    page.write(folder)
    print(f"{name}: {count} objects, {len(skipped)} skipped. Report: {folder / 'report.html'}")
    print(f"Try `grasp-ungraspable evaluate {task} --objects {name}`")


def _read_all(found: list[meshes.Source]) -> tuple[list[Item], list[str]]:
    items: list[Item] = []
    skipped = []
    for name, read in found:
        try:
            if any(item.name == name for item in items):
                raise InputError("another object has that name")
            items += read()
        except (InputError, OSError) as error:
            skipped.append(f"{name}: {error}")
            print(f"Skipped {skipped[-1]}", file=sys.stderr)
    return items, skipped


def _row(item: Item) -> tuple[object, ...]:
    size = " x ".join(map(str, np.round(100 * item.size, 1)))
    return item.name, size, f"{1000 * item.mass:.1f}", len(item.hulls)
