"""Training episodes, stepped together, with the expert's advice at every step."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from grasp_ungraspable.control.adaptive import senses
from grasp_ungraspable.control.adaptive.policy import Inputs, Method
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.learning.adr import Curriculum
from grasp_ungraspable.learning.rma import judging
from grasp_ungraspable.sim.tabletop.task import Task


class Harvest(NamedTuple):
    reward: Tensor
    success: Tensor
    ended: Tensor  # by success, the step limit or divergence


class Practice:
    """`rows` holds the networks' inputs for the present step, and the expert's outputs."""

    def __init__(
        self, task: Task, method: Method, curriculum: Curriculum, known: Sequence[Sequence[str]]
    ) -> None:
        self.task, self._curriculum, n = task, curriculum, len(task.all)
        self.recent: deque[bool] = deque(maxlen=500)
        self.episodes = self.diverged = 0
        self._identities = judging.identities(task.items, *known)
        self._drift, self._wildness = np.zeros((n, senses.ACTIONS)), np.zeros((n, 1))
        self._inputs = Inputs(method, n)
        self._restart(task.all)
        self._observe()

    def drift(self, spread: float) -> Tensor:
        """Noise that lasts a few steps, with a size for each episode, so that things go wrong."""
        self._drift = 0.8 * self._drift + 0.6 * self.task.rng.normal(size=self._drift.shape)
        return torch.tensor(spread * self._wildness * self._drift * (1, 1, 1, 1, 1, 1, 3)).float()

    def step(self, outputs: Tensor) -> Harvest:
        task, actions = self.task, senses.to_actions(outputs.numpy())
        self._inputs.history.add(task.all, self._sensed, actions)
        reward, success, diverged = task.step(task.all, actions)
        ended = success | diverged | (task.age >= task.practice_steps)
        if len(ids := np.flatnonzero(ended)):
            for i in ids:
                self._curriculum.record(int(task.drawn["probe"][i]), bool(success[i]))
            self.recent.extend(success[ids])
            self.episodes, self.diverged = (
                self.episodes + len(ids),
                self.diverged + int(diverged.sum()),
            )
            self._restart(ids)
        self._observe()
        return Harvest(torch.tensor(reward).float(), torch.tensor(success), torch.tensor(ended))

    def _restart(self, ids: Array) -> None:
        self.task.reset(ids)
        self._inputs.history.clear(ids)
        self._wildness[ids, 0] = self.task.rng.random(len(ids)) ** 2

    def _observe(self) -> None:
        task = self.task
        self._sensed = task.sense(task.all, self._inputs.method.depth)
        privileged, advice = task.reveal(task.all)
        rows = self._inputs.read(task.all, self._sensed) | {
            "privileged": privileged,
            "identity": self._identities[task.chosen],
            "advice": senses.from_actions(advice),
        }
        self.rows = {
            name: torch.from_numpy(x).float().clamp(-2048, 2048) for name, x in rows.items()
        }
