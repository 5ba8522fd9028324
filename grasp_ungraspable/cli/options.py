"""Options that several subcommands share."""

import argparse
import os
import shlex
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TypeVar

from grasp_ungraspable.core.errors import InputError

Number = TypeVar("Number", int, float)


def bounded(kind: type[Number], low: float, high: float) -> Callable[[str], Number]:
    """An argparse type: a number from low to high."""

    def parse(text: str) -> Number:
        value = kind(text)
        if not low <= value <= high:
            raise argparse.ArgumentTypeError(f"{text} is outside {low} to {high}")
        return value

    parse.__name__ = kind.__name__  # argparse names the type when `kind` refuses the text
    return parse


def add_seed(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--seed", type=bounded(int, 0, 2**32 - 1), default=0, metavar="S", help="default: 0"
    )


def add_episodes(parser: argparse.ArgumentParser, default: int) -> None:
    parser.add_argument(
        "--episodes",
        type=bounded(int, 1, 1_000_000),
        default=default,
        metavar="N",
        help=f"default: {default}",
    )


def add_out(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="for the results; default: a new folder in runs/"
    )


def add_objects(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--objects", metavar="SET", help="for a tabletop task: a set from `object import`"
    )


def add_training(parser: argparse.ArgumentParser) -> None:
    budget = parser.add_mutually_exclusive_group()
    budget.add_argument("--minutes", type=bounded(float, 0.01, 1e5), metavar="M", help="at most")
    budget.add_argument(
        "--steps", type=bounded(int, 1, 10**10), metavar="N", help="default: the preset's"
    )
    parser.add_argument(
        "--config", type=Path, metavar="FILE", help="YAML that overrides the preset"
    )
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="override one setting, such as learner.device=cuda",
    )


def assignments(args: argparse.Namespace) -> list[str]:
    """What `add_training`'s flags change in a preset."""
    return [*args.set, *([f"steps={args.steps}"] if args.steps else [])]


def train_command(args: argparse.Namespace, preset: str, changes: Sequence[str], seed: int) -> str:
    """What repeats a training run, for its policy.json."""
    words = ["grasp-ungraspable", "train", preset]
    for name in ("object", "rig", "config", "minutes"):
        if value := getattr(args, name, None):
            words += [f"--{name}", str(value)]
    for change in changes:
        words += ["--set", change]
    return shlex.join([*words, "--seed", str(seed)])


def add_workers(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--seeds",
        type=bounded(int, 1, 1000),
        default=3,
        metavar="N",
        help="for each setting; default: 3",
    )
    parser.add_argument(
        "--jobs",
        type=bounded(int, 1, 1024),
        default=cores(),
        metavar="N",
        help="default: one a core",
    )
    parser.add_argument("--ray", metavar="HOST:PORT", help="run on this Ray cluster, not here")


def cores() -> int:
    return len(os.sched_getaffinity(0))


def require_extra(extra: str, *modules: str) -> None:
    for module in modules:
        if find_spec(module) is None:
            raise InputError(
                f"{module} is missing: in the checkout, run `pip install '.[{extra}]'`"
            )
