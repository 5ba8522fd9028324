"""Control steps a second on the tabletop tasks, with and without depth. Resets are included.

The expert drives, and its own time is left out. The targets, for two cores, are 8,000 and 3,000.
Threads share only the physics. A process for each core, as `sweep` runs them, shares everything.
"""

import argparse
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np

from grasp_ungraspable.sim.tabletop import suites
from grasp_ungraspable.sim.tabletop.variation import Variation


def speeds(kind, threads, steps, seed):
    draw = Variation(ranges=kind.training_ranges).draw
    task = kind(128, kind.default_items()[0], draw, seed=seed, threads=threads)
    task.reset(task.all, task.all % len(task.names))  # compiles each model
    task.sense(task.all, depth=True)
    seconds = np.zeros(3)
    for _ in range(steps):
        actions = task.reveal(task.all)[1]
        times = [time.perf_counter()]
        _, success, diverged = task.step(task.all, actions)
        if len(ended := np.flatnonzero(success | diverged | (task.age >= task.practice_steps))):
            task.reset(ended)
        times.append(time.perf_counter())
        for depth in (False, True):
            task.sense(task.all, depth)
            times.append(time.perf_counter())
        seconds += np.diff(times)
    return 128 * steps / (seconds[0] + seconds[1:])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--processes", type=int, default=1)
    parser.add_argument("--steps", type=int, default=100)
    args = parser.parse_args()
    for name, kind in suites.TASKS.items():
        with ProcessPoolExecutor(args.processes) as pool:
            each = partial(speeds, kind, args.threads, args.steps)
            blind, seeing = sum(pool.map(each, range(args.processes)))
        print(f"{name:7} {blind:6,.0f} steps/s without depth, {seeing:6,.0f} with it")
