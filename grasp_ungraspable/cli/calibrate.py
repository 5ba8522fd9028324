"""`calibrate`: measure the camera, the bin or the arm, into a rig file."""

import argparse
import os
from pathlib import Path
from typing import TYPE_CHECKING

from grasp_ungraspable.cli import options
from grasp_ungraspable.cli.demo import require_ros
from grasp_ungraspable.core.errors import InputError

if TYPE_CHECKING:
    from grasp_ungraspable.calibrate.result import Part

PARTS: "tuple[Part, ...]" = ("camera", "bin", "arm")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "A good result also updates the --rig file, or without one your own rig file, which "
        "real.launch.py uses. With --twin only --out is written."
    )
    parser.add_argument("parts", nargs="+", choices=PARTS, help="one or more")
    how = parser.add_mutually_exclusive_group().add_argument
    how("--twin", action="store_true", help="in the twin, against a hidden rig drawn from --seed")
    how("--guided", action="store_true", help="you place the arm by hand")
    how("--import", dest="handeye", type=Path, metavar="FILE", help="easy_handeye's camera pose")
    parser.add_argument(
        "--device",
        type=Path,
        metavar="FILE",
        help="to convert an imported colour pose: this camera's .mkv, factory .json, or a bag",
    )
    options.add_seed(parser)
    options.add_out(parser)


def confirm(text: str) -> None:
    try:
        answer = input(f"{text}\nGo on? [y/N] ")
    except EOFError:
        answer = ""
    if answer.strip().lower() not in ("y", "yes"):
        raise InputError("not confirmed, so the arm was left where it is")


def run(args: argparse.Namespace) -> None:
    parts = [part for part in PARTS if part in args.parts]
    if (args.handeye and parts != ["camera"]) or (args.device and not args.handeye):
        raise InputError("--device goes with --import, and --import with `calibrate camera`")
    if not (args.twin or args.handeye):
        require_ros()

    from grasp_ungraspable.calibrate.procedures import Procedure
    from grasp_ungraspable.calibrate.run import Calibration
    from grasp_ungraspable.core import files
    from grasp_ungraspable.core.rig import Rig

    if args.twin:
        rig, kept = Rig.load(args.rig), None
    else:
        kept = (args.rig or Rig.own_file()).expanduser()
        rig = Rig.load(kept) if kept.exists() else Rig()
        if kept.resolve().parent == files.shipped("calibration").resolve():
            raise InputError(f"{kept} is an example, and would be replaced: give --rig a copy")
    calibration = Calibration(rig, files.new_run_folder(args.out, "calibrate"), kept)
    if args.twin:
        calibration.measure_twin(parts, args.seed)
    elif args.handeye:
        calibration.take_handeye(args.handeye, args.device)
    else:
        from grasp_ungraspable.nodes import isolation
        from grasp_ungraspable.nodes.calibration import join

        os.environ.update(isolation.loopback())
        with join() as station:
            station.connect(confirm)
            calibration.measure(Procedure(station, confirm, args.guided), parts)
