"""`study`: repeat one of the paper's studies."""

import argparse
from functools import partial

from grasp_ungraspable.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("study", choices=("generalization", "noise", "rewards", "gains"))
    options.add_episodes(parser, 20)
    options.add_training(parser)
    options.add_workers(parser)
    options.add_seed(parser)
    options.add_out(parser)


def run(args: argparse.Namespace) -> int:
    options.require_extra("train", "torch", "onnx")
    from grasp_ungraspable.cli.trials import run_trials
    from grasp_ungraspable.learning.studies import STUDIES

    study = STUDIES[args.study]
    measure = partial(study.measure, args.episodes)
    return run_trials(args, study.title, study.settings, measure, study.describe)
