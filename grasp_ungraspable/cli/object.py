"""`object`: the scans that `--object` knows by name, and the sets that `--objects` does."""

import argparse
import math
from pathlib import Path
from typing import TYPE_CHECKING

from grasp_ungraspable.cli import options
from grasp_ungraspable.core.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from grasp_ungraspable.core.objects import Scan, Shape


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "action", nargs="?", choices=("add", "import", "list", "remove"), default="list"
    )
    parser.add_argument(
        "item",
        nargs="?",
        metavar="FILE|FOLDER|NAME",
        help="a PCD, PLY, OBJ or STL to add; a folder of meshes to import; a name to remove",
    )
    parser.add_argument("--name", help="default: the file's")
    parser.add_argument("--unit", choices=("m", "cm", "mm", "in"), help="default: m or mm, by size")
    parser.add_argument("--flip", action="store_true", help="lay it the other way up")
    parser.add_argument(
        "--turn",
        type=options.bounded(float, -360, 360),
        default=0.0,
        metavar="DEGREES",
        help="about the vertical",
    )
    parser.add_argument(
        "--mass", type=options.bounded(float, 0.001, 10), metavar="KG", help="for the twin"
    )
    parser.add_argument(
        "--density",
        type=options.bounded(float, 1, 25_000),
        metavar="KG/M3",
        help="of imported meshes; default: 1000, or the paper's for --name ycb or egad",
    )
    parser.add_argument("--replace", action="store_true", help="an object of the same name")
    options.add_out(parser)


def run(args: argparse.Namespace) -> None:
    from grasp_ungraspable.core.rig import Rig

    Rig.load(args.rig)
    if (args.item is None) != (args.action == "list"):
        raise InputError(
            "write `object add FILE`, `object import FOLDER`, `object remove NAME` or `object list`"
        )
    for name in ("flip", "turn", "mass") if args.action == "import" else ("density",):
        if getattr(args, name):
            raise InputError(f"--{name} does not go with `object {args.action}`")
    if args.action == "add":
        _add(args)
    elif args.action == "import":
        from grasp_ungraspable.cli import object_sets

        object_sets.run(args)
    elif args.action == "remove":
        _remove(args.item)
    else:
        _list()


def _remove(name: str) -> None:
    from grasp_ungraspable.perception import scans
    from grasp_ungraspable.sim.tabletop import sets

    stored = [path for kind in (scans, sets) if (path := kind.stored_path(name)).is_file()]
    if not stored:
        raise InputError(f"there is no added object {name!r}")
    if len(stored) > 1:
        raise InputError(f"{name!r} is an object and a set: delete {stored[0]} or {stored[1]}")
    stored[0].unlink()


def _list() -> None:
    from grasp_ungraspable.perception import scans
    from grasp_ungraspable.sim.tabletop import sets

    for name in scans.stored_names():
        try:
            print(f"{name}: {_describe(scans.load_object(name))}")
        except InputError as error:
            print(f"{name}: {error}")
    for name in sets.stored_names():
        print(f"{name}: an imported set")
    if not scans.stored_names() + sets.stored_names():
        print("no objects yet: `grasp-ungraspable object add FILE` adds one")


def _add(args: argparse.Namespace) -> None:
    from grasp_ungraspable.core import files
    from grasp_ungraspable.perception import scans
    from grasp_ungraspable.recording.page import Page

    path = Path(args.item).expanduser()
    name = args.name or scans.name_for(path)
    stored = scans.stored_path(name)
    if stored.exists() and not args.replace:
        raise InputError(f"there is already an object {name!r}: give another --name, or --replace")
    scan = scans.from_file(path, name, args.unit, args.flip, math.radians(args.turn), args.mass)
    folder = files.new_run_folder(args.out, "object")
    stored.parent.mkdir(parents=True, exist_ok=True)
    files.write_atomically(stored, scans.to_bytes(scan))

    _picture(scan).savefig(picture := folder / "object.png", dpi=100)
    page = Page(f"Object {name}")
    page.paragraph(
        f"{_describe(scan)}; from {path}. "
        "If it lies wrongly, add it again with --replace, and --flip or --turn."
    )
    caption = "The tracking template, and the outlines of the twin's convex parts."
    page.image(picture.read_bytes(), "png", caption)
    page.write(folder)
    summary = {"name": name, "size": scan.size, "parts": len(scan.hulls), "file": str(stored)}
    files.write_json(folder / "summary.json", summary)
    print(f"{name}: {_describe(scan)}\ncheck how it lies in {picture}")
    print(f"then use it as --object {name}")


def _describe(shape: "Shape") -> str:
    size = " x ".join(f"{100 * edge:.1f}" for edge in shape.size)
    return f"{size} cm (towards the wall, along it, up), convex parts: {len(shape.hulls)}"


def _picture(scan: "Scan") -> "Figure":
    from matplotlib.figure import Figure
    from scipy.spatial import ConvexHull

    figure = Figure((12, 4.5), layout="constrained")
    labels = ("x, towards the wall (cm)", "y, along the wall (cm)", "z, up (cm)")
    views = {
        "From above": (0, 1, 2, 1),
        "From the side": (0, 2, 1, -1),
        "From the robot": (1, 2, 0, -1),
    }
    for axes, (title, (across, up, away, near)) in zip(
        figure.subplots(1, 3), views.items(), strict=True
    ):
        order = (near * scan.points[:, away]).argsort()
        shade = abs(scan.normals[order, away])
        axes.scatter(
            *100 * scan.points[order][:, [across, up]].T,
            16,
            shade,
            cmap="gray",
            vmin=-0.2,
            vmax=1.3,
        )
        for hull in scan.hulls:
            flat = 100 * hull[:, [across, up]]
            axes.fill(
                *flat[ConvexHull(flat, qhull_options="QJ").vertices].T, fill=False, color="C3"
            )
        if across == 0:
            axes.axvline(50 * scan.size[0], color="C0", linewidth=3)  # the wall
        if up == 2:
            axes.axhline(-50 * scan.size[2], color="C0", linewidth=3)  # the floor
        axes.set(title=title, xlabel=labels[across], ylabel=labels[up], aspect=1)
        axes.xaxis.set_inverted(across == 1)
    return figure
