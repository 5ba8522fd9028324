"""The command's entry point. Each subcommand is a module with `add_arguments` and `run`."""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import NoReturn

from grasp_ungraspable.core.errors import InputError

COMMANDS = {
    "demo": "grasp an object in the twin, through the ROS 2 nodes",
    "train": "train a policy",
    "evaluate": "judge a policy in the twin",
    "sweep": "train and evaluate many seeds and settings in parallel",
    "study": "repeat one of the paper's studies",
    "object": "add a scanned object, import a folder of meshes, or list them",
    "replay": "run the tracker over a bag or a Kinect recording",
    "calibrate": "measure the camera, the bin or the arm",
    "robot": "start, stop, reset or release on a running robot",
    "doctor": "check the camera, the arm and the installation",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see `{self.prog} --help`)")


def parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = _Parser(
        prog="grasp-ungraspable",
        description="Pick up a flat, wide object by pivoting it against a wall.",
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if name in argv[:1]:
            module = import_module(f"grasp_ungraspable.cli.{name}")
            module.add_arguments(command)
            command.add_argument("--rig", type=Path, metavar="FILE", help="a rig file")
            command.set_defaults(run=module.run)
    return parser.parse_args(argv)


def main(argv: Sequence[str] | None = None) -> int:
    try:
        args = parse(sys.argv[1:] if argv is None else argv)
        return int(args.run(args) or 0)
    except (InputError, OSError) as error:
        print(f"grasp-ungraspable: {' '.join(str(error).splitlines())}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
