"""Run the graph against the twin, on simulated time, as fast as it goes."""

import argparse
import threading
import time
from importlib.util import find_spec

from grasp_ungraspable.cli import options
from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.nodes.interruption import interruption


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--object",
        metavar="SIZE|FILE",
        help="a size, a scan file or an added object; default: the paper's Box-0, 15x20x5cm",
    )
    parser.add_argument(
        "--mass",
        type=options.bounded(float, 0.001, 10),
        metavar="KG",
        help="default: as dense as Box-0, which weighs 0.128",
    )
    parser.add_argument(
        "--friction",
        type=options.bounded(float, 0.01, 3),
        metavar="MU",
        help="between the object and the bin; default: 0.3",
    )
    parser.add_argument("--policy", metavar="P", help="a shipped policy's name, or a policy folder")
    parser.add_argument(
        "--grasp",
        metavar="G[,G...]",
        help="from 0 to 4 round the object; default: 1.5, the near side",
    )
    parser.add_argument(
        "--task", help="pick, faucet or peg: film that tabletop task instead, without ROS"
    )
    options.add_objects(parser)
    options.add_episodes(parser, default=1)
    options.add_seed(parser)
    options.add_out(parser)
    parser.add_argument(
        "--record",
        choices=("thinned", "all", "off"),
        help="which depth frames go in the bag, or no bag; default: thinned",
    )


def require_ros() -> None:
    if find_spec("rclpy") is None:
        raise InputError("rclpy is missing: source ROS 2, or install grasp_ungraspable[ros]")


def run(args: argparse.Namespace) -> int:
    if args.task is not None:
        from grasp_ungraspable.cli import tabletop_demo

        return tabletop_demo.run(args)
    if args.objects:
        raise InputError("--objects needs --task; for occluded grasping, give --object")
    require_ros()
    with interruption() as interrupted:
        _run_episodes(args, interrupted)
    return 130 if interrupted.is_set() else 0


def _run_episodes(args: argparse.Namespace, interrupted: threading.Event) -> None:
    from grasp_ungraspable.core import settings
    from grasp_ungraspable.nodes import runs
    from grasp_ungraspable.nodes.lockstep import Lockstep

    names: tuple[str, ...] = ("object", "mass", "friction", "policy", "grasp")
    names += ("episodes", "seed", "out", "record", "rig")
    given = {name: str(getattr(args, name)) for name in names if getattr(args, name) is not None}
    chosen = settings.validate(runs.TwinOptions, given, "")
    if interrupted.is_set():
        return
    with Lockstep(runs.twin_graph(chosen, "demo", lockstep=True)) as graph:
        began, began_simulated = time.perf_counter(), graph.now
        while not (graph.finished or interrupted.is_set()):
            graph.tick()
        simulated, wall = graph.now - began_simulated, time.perf_counter() - began
        print(f"Simulated {simulated:.0f} s in {wall:.1f} s. Writing the report.", flush=True)
