"""Ask a running graph to start, stop, reset or release."""

import argparse
import os

from grasp_ungraspable.cli.demo import require_ros

ACTIONS = {
    "start": "run the checks and begin an episode, or confirm the next motion in step-by-step mode",
    "stop": "hold still, keeping any grip, until reset",
    "reset": "clear a fault, back out and go home",
    "release": "lower the object, let go and retreat",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    summary = "; ".join(f"{action}: {effect}" for action, effect in ACTIONS.items())
    parser.add_argument("action", choices=ACTIONS, help=summary)
    parser.add_argument("--twin", action="store_true", help="address twin.launch.py, not the robot")
    parser.add_argument("--namespace", help="which twin, if several are running")


def run(args: argparse.Namespace) -> None:
    require_ros()
    from grasp_ungraspable.nodes import isolation, remote

    os.environ.update(isolation.simulation() if args.twin else isolation.loopback())
    print(remote.ask(args.action, args.namespace or ("" if args.twin else "/")))
