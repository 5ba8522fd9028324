"""`sweep`: train every combination of some settings on several seeds, and evaluate each."""

import argparse
from functools import partial
from itertools import product
from math import prod

from grasp_ungraspable.cli import options
from grasp_ungraspable.core.errors import InputError, require_within


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("preset", metavar="PRESET", help="as for `train`; or table-1, for RMA²'s")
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
    from grasp_ungraspable.learning import runs, sweep
    from grasp_ungraspable.learning.rma import presets, table
    from grasp_ungraspable.sim import suites
    from grasp_ungraspable.sim.tabletop import suites as tabletop

    if args.preset.lower() == table.NAME:
        if args.vary or args.suite:
            raise InputError(
                f"{table.NAME} has its own settings and suites: drop --vary and --suite"
            )
        shipped = table.measure_shipped(args.episodes, args.seed)
        rows = {name: (name, ()) for name in table.ROWS}
        measure = partial(table.measure, table.SUITES, args.episodes)
        describe = partial(table.describe, shipped)
        return run_trials(args, "Table 1", rows, measure, describe, shipped=shipped)
    axes = []
    for text in args.vary:
        key, _, values = text.partition("=")
        axes.append([f"{key}={value}" for value in settings.parse_yaml(f"[{values}]", text)])
        if not axes[-1]:
            raise InputError(f"--vary {text!r} is not of the form KEY=A,B")
    require_within("the number of runs", prod(map(len, axes)) * args.seeds, 1, 10_000)
    grid = {", ".join(changes) or args.preset: (args.preset, changes) for changes in product(*axes)}
    title, names = f"Sweep of {args.preset}", args.suite or []
    if runs.is_tabletop(args.preset):
        task = presets.PRESETS[args.preset.lower()].task
        for name in names:
            if tabletop.find(name).task.name != task:
                raise InputError(f"the suite {name} is not for the task {task}")
            tabletop.find(name).items()
        measure = partial(table.measure, names, args.episodes)
        return run_trials(args, title, grid, measure, partial(table.describe, {}))
    for name in names:
        suites.find(name)
    on = partial(sweep.on_suites, names) if names else sweep.as_trained
    return run_trials(args, title, grid, partial(on, args.episodes), sweep.describe)
