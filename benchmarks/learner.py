"""Seconds until 95% on `nominal`: our learner, and Stable-Baselines3's SAC on the same task.

    python benchmarks/learner.py [--seeds 0 1 2] [--patience 5]

Both get the same batched environment, reward, networks, rates and update ratio, and are validated
in the same way, off the clock. SB3 is stopped after `patience` times our time.
"""

import argparse
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from stable_baselines3 import SAC
from stable_baselines3.common.vec_env import VecEnv

from grasp_ungraspable.cli.options import cores
from grasp_ungraspable.learning import judging, presets
from grasp_ungraspable.learning.envs import GraspVectorEnv
from grasp_ungraspable.learning.job import Job
from grasp_ungraspable.learning.training import Trainer
from grasp_ungraspable.sim.randomization import Distribution
from grasp_ungraspable.sim.task import Task

PRESET = replace(presets.resolve("nominal"), validate_every=10**9, steps=10**9)
EVERY = 3200  # steps between validations


def share_grasped(act) -> float:
    task = Task(60, PRESET.control, Distribution(), seed=12345, threads=cores())
    (outcomes,) = judging.run(task, judging.closed_loop(act), 60, 30)
    return np.mean([outcome.success for outcome in outcomes])


class Batched(VecEnv):
    """SB3's own vector interface, in which an episode restarts within its last step."""

    def __init__(self) -> None:
        self.envs, self.render_mode = GraspVectorEnv(PRESET.environments, threads=cores()), None
        spaces = self.envs.single_observation_space, self.envs.single_action_space
        super().__init__(self.envs.num_envs, *spaces)

    def reset(self):
        return self.envs.reset(seed=self._seeds[0])[0]

    def step_async(self, actions) -> None:
        self.actions = actions

    def step_wait(self):
        last, rewards, terminated, truncated, _ = self.envs.step(self.actions)
        infos = [
            {"terminal_observation": row, "TimeLimit.truncated": cut}
            for row, cut in zip(last, truncated, strict=True)
        ]
        done = terminated | truncated
        fresh = self.envs.reset(options={"reset_mask": done})[0] if done.any() else last
        return fresh, rewards, done, infos

    def get_attr(self, name, indices=None):
        return [getattr(self, name)] * self.num_envs

    close = set_attr = env_method = env_is_wrapped = lambda *_: None


def ours(seed: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        trainer, spent = Trainer(Job(PRESET, seed), Path(folder), cores()), 0.0

        def reached() -> bool:
            nonlocal spent
            if not trainer.progress.steps or trainer.progress.steps % EVERY:
                return False
            began = time.perf_counter()
            done = share_grasped(trainer.sac.exploit) >= 0.95
            spent += 0 if done else time.perf_counter() - began
            return done

        return trainer.run(reached).seconds - spent


def theirs(seed: int, limit: float) -> tuple[float, float]:
    """The seconds spent, and the best share grasped in that time."""
    torch.set_num_threads(1)  # two threads are slower on networks this small
    learner = PRESET.learner
    model = SAC(
        "MlpPolicy",
        Batched(),
        learning_rate=learner.critic_rate,
        learning_starts=PRESET.warm_up,
        batch_size=learner.batch,
        tau=learner.target_rate,
        gamma=learner.discount,
        gradient_steps=round(learner.updates_per_step * PRESET.environments),
        ent_coef=f"auto_{learner.temperature}",
        policy_kwargs={"net_arch": list(learner.critic_layers)},
        seed=seed,
    )
    spent = best = 0.0
    while spent < limit and best < 0.95:
        began = time.perf_counter()
        model.learn(EVERY, reset_num_timesteps=False)
        spent += time.perf_counter() - began
        if model.num_timesteps % (2 * EVERY) == 0 or best:
            best = max(best, share_grasped(lambda o: model.predict(o, deterministic=True)[0]))
    return spent, best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--patience", type=float, default=5)
    args = parser.parse_args()
    for seed in args.seeds:
        seconds = ours(seed)
        spent, best = theirs(seed, args.patience * seconds)
        print(
            f"seed {seed}: ours {seconds:.0f} s; SB3 at {best:.0%} after {spent:.0f} s", flush=True
        )


if __name__ == "__main__":
    main()
