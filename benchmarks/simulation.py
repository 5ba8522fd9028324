"""Half-second policy steps a second, with observations, guards and resets, beside robosuite.

    python benchmarks/simulation.py [--robosuite PYTHON]

One batch shares only its physics among the cores. With a batch each, in one process, one's
observations and guards also overlap another's physics.

robosuite 1.4.1 needs an older MuJoCo, so PYTHON is the interpreter of an environment that has it.
"""

import argparse
import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from grasp_ungraspable import Policy
from grasp_ungraspable.sim.randomization import TABLE_3, Distribution
from grasp_ungraspable.sim.task import Task

# The paper's settings: 1 ms, 20 no-slip iterations, operational-space control at 2 Hz.
ROBOSUITE = """
import time, numpy as np, robosuite, robosuite.macros
robosuite.macros.SIMULATION_TIMESTEP = 0.001
env = robosuite.make(
    "Lift", robots="Panda", control_freq=2, has_offscreen_renderer=False, use_camera_obs=False,
    controller_configs=robosuite.load_controller_config(default_controller="OSC_POSE"),
)
env.reset()
env.sim.model.opt.noslip_iterations = 20
assert env.sim.model.opt.timestep == 0.001
actions = np.random.default_rng(0).uniform(-0.5, 0.5, (42, env.action_dim))
for action in actions[:2]:  # compiles its controller
    env.step(action)
began = time.perf_counter()
for action in actions[2:]:
    env.step(action)
print(40 / (time.perf_counter() - began))
"""


def steps_per_second(cores: list[int], batches: int, rows: int, rounds: int = 30) -> float:
    """The shipped policy pivots and grasps, so the contacts are those of real episodes."""
    os.sched_setaffinity(0, cores)
    policy, threads = Policy.load(), len(cores) // batches
    control, varied = replace(policy.spec.control, period=0.5), Distribution(ranges=TABLE_3)
    tasks = [Task(rows, control, varied, seed=i, threads=threads) for i in range(batches)]

    def run(task: Task, observations: np.ndarray) -> None:
        for _ in range(rounds):
            step = task.step(task.all, policy.act(observations))
            observations, done = step.observation, np.flatnonzero(step.closed)
            if len(done):
                observations[done] = task.reset(done)

    firsts, began = [task.reset(task.all) for task in tasks], time.perf_counter()
    with ThreadPoolExecutor(batches) as pool:
        list(pool.map(run, tasks, firsts))
    return batches * rows * rounds / (time.perf_counter() - began)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--robosuite", metavar="PYTHON")
    parser.add_argument("--rows", type=int, default=512)
    args = parser.parse_args()
    cores = sorted(os.sched_getaffinity(0))
    one = steps_per_second(cores[:1], 1, args.rows)
    print(f"1 core: {one:.0f} steps/s")
    if args.robosuite:
        output = subprocess.check_output([args.robosuite, "-c", ROBOSUITE], text=True)
        peer = float(output.split()[-1])
        print(f"robosuite, 1 core: {peer:.1f} steps/s; ours is {one / peer:.0f} times that")
    for batches, how in ((1, "one batch"), (len(cores), "a batch each")):
        every = steps_per_second(cores, batches, args.rows)
        print(f"{len(cores)} cores, {how}: {every:.0f} steps/s, {every / one:.2f} times one core")


if __name__ == "__main__":
    main()
