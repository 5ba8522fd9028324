"""`sweep`: train every combination of some settings on several seeds, and evaluate each."""

import argparse
from functools import partial
from itertools import product
from math import prod

from grasp_ungraspable.cli import options
from grasp_ungraspable.core.errors import InputError, require_within


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("preset", metavar="PRESET")
    parser.add_argument(
        "--vary",
        action="append",
        default=[],
        metavar="KEY=A,B",
        help="try each value, as in learner.batch=128,256",
    )
    parser.add_argument(
        "--suite", action="append", help="evaluate on it; default: the training ranges"
    )
    options.add_episodes(parser, 100)
    options.add_training(parser)
    options.add_workers(parser)
    options.add_seed(parser)
    options.add_out(parser)


def run(args: argparse.Namespace) -> int:
    options.require_extra("train", "torch", "onnx")
    from grasp_ungraspable.cli.trials import run_trials
    from grasp_ungraspable.core import settings
    from grasp_ungraspable.learning import sweep
    from grasp_ungraspable.sim import suites

    axes = []
    for text in args.vary:
        key, _, values = text.partition("=")
        axes.append([f"{key}={value}" for value in settings.parse_yaml(f"[{values}]", text)])
        if not axes[-1]:
            raise InputError(f"--vary {text!r} is not of the form KEY=A,B")
    require_within("the number of runs", prod(map(len, axes)) * args.seeds, 1, 10_000)
    for name in args.suite or ():
        suites.find(name)
    grid = {", ".join(changes) or args.preset: (args.preset, changes) for changes in product(*axes)}
    measure = partial(sweep.on_suites, args.suite) if args.suite else sweep.as_trained
    return run_trials(
        args, f"Sweep of {args.preset}", grid, partial(measure, args.episodes), sweep.describe
    )
