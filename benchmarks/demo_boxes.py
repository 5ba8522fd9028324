"""The paper's six boxes through `demo`, with depth and ICP, beside `evaluate`'s true poses."""

import argparse
import json
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from grasp_ungraspable import Policy, Rig
from grasp_ungraspable.cli.options import cores
from grasp_ungraspable.learning import evaluation
from grasp_ungraspable.sim.randomization import Distribution
from grasp_ungraspable.sim.suites import PAPER_BOXES, Case, Suite


def demo(row, episodes: int, seed: int) -> int:
    with tempfile.TemporaryDirectory() as folder:
        flags = {"object": row.shape().name, "mass": row.mass, "friction": np.mean(row.friction)}
        flags |= {"episodes": episodes, "seed": seed, "record": "off", "out": folder}
        command = [sys.executable, "-m", "grasp_ungraspable", "demo"]
        command += [f"--{name}={value}" for name, value in flags.items()]
        subprocess.run(command, check=True, capture_output=True)
        return json.loads(Path(folder, "summary.json").read_text())["successes"]


def evaluate(row, episodes: int, seed: int) -> int:
    ranges = {"bin_friction": (np.mean(row.friction),) * 2}
    suite = Suite(lambda rig: [Case(Distribution(rig, (row.shape(),), ranges))])
    results = evaluation.evaluate(Policy.load(), suite, Rig(), episodes, seed, cores())
    return sum(outcome.success for _, outcome in results)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=20, help="for each box")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    with ThreadPoolExecutor(cores()) as pool:
        tracked = list(pool.map(lambda row: demo(row, args.episodes, args.seed), PAPER_BOXES))
    for row, lifted in zip(PAPER_BOXES, tracked, strict=True):
        true = evaluate(row, args.episodes, args.seed)
        print(f"{row.name}: demo {lifted}, evaluate {true}, of {args.episodes}")


if __name__ == "__main__":
    main()
