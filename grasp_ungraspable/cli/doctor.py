"""Check the installation, the rig, the arm and the camera. Nothing moves."""

import argparse
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

from grasp_ungraspable.cli.demo import require_ros
from grasp_ungraspable.core.errors import InputError

if TYPE_CHECKING:
    from grasp_ungraspable.hardware.checks import Finding

_DEVICE_OPTIONS = ("driver", "address", "robot_num", "realtime", "source", "topic")
_DEFAULT_TOPICS = {"topic": "/depth/image_raw", "cloud": "/points2"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    devices = parser.add_argument_group(
        "devices", "as for real.launch.py; they are not needed while that is running"
    )
    devices.add_argument("--driver", choices=("frankapy", "franky"), help="default: frankapy")
    devices.add_argument(
        "--address", metavar="IP", help="franky: the robot's; frankapy: the control computer's"
    )
    devices.add_argument("--robot-num", metavar="N", help="frankapy's; default: 1")
    devices.add_argument("--realtime", choices=("true", "false"), help="false for a simulator")
    devices.add_argument("--source", choices=("kinect", *_DEFAULT_TOPICS), help="default: kinect")
    devices.add_argument("--topic", help="another driver's depth image or point cloud")


def run(args: argparse.Namespace) -> int:
    problems = 0
    for finding in _examine(args):
        print(f"{'FAIL' if finding.fix else 'ok':4}  {finding.subject:8}  {finding.text}")
        if finding.fix:
            print(f"{'':16}-> {finding.fix}")
            problems += 1
    print(f"{problems} to fix." if problems else "Ready.")
    return int(problems > 0)


def _examine(args: argparse.Namespace) -> Iterator["Finding"]:
    from grasp_ungraspable.core import settings
    from grasp_ungraspable.core.rig import Rig
    from grasp_ungraspable.hardware import checks
    from grasp_ungraspable.nodes import real

    given = {name: getattr(args, name) for name in _DEVICE_OPTIONS if getattr(args, name)}
    if args.source in _DEFAULT_TOPICS:  # from the root, wherever the camera's node is put
        given["topic"] = "/" + (args.topic or _DEFAULT_TOPICS[args.source]).lstrip("/")
    devices = settings.validate(real.Devices, given, "option")
    rig_file = real.rig_file(args.rig)
    rig = Rig.load(rig_file)

    os.environ.setdefault("K4A_ENABLE_LOG_TO_STDOUT", "0")  # the Kinect SDK would bury the findings
    yield from checks.check_versions()
    yield from checks.check_rig(rig, rig_file)
    try:
        require_ros()
        os.environ.update(real.environment(devices))
    except InputError as error:
        seen = dict.fromkeys(("panda", "camera"), checks.Readings(problem=str(error)))
    else:
        from grasp_ungraspable.nodes.survey import survey

        seen = survey(devices.nodes(rig_file), rig.camera.mode)
    yield from checks.check_arm(seen["panda"], rig)
    yield from checks.check_camera(seen["camera"], rig, kinect=devices.source == "kinect")
