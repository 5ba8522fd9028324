"""Options that several subcommands share."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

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
