"""Both phases of one run, within one budget."""

import copy
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch

from grasp_ungraspable.control.adaptive import senses
from grasp_ungraspable.control.adaptive.policy import METHODS, AdaptivePolicy, AdaptiveSpec
from grasp_ungraspable.core import settings
from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.learning import checkpoints, export
from grasp_ungraspable.learning.adr import Curriculum
from grasp_ungraspable.learning.job import Progress
from grasp_ungraspable.learning.rma import judging
from grasp_ungraspable.learning.rma.agent import Agent
from grasp_ungraspable.learning.rma.practice import Practice
from grasp_ungraspable.learning.rma.presets import Job
from grasp_ungraspable.learning.rma.stages import Adaptation, Imitation, Reinforcement, Stage
from grasp_ungraspable.sim.tabletop import suites
from grasp_ungraspable.sim.tabletop.task import Draw, Task
from grasp_ungraspable.sim.tabletop.variation import Variation


class Trainer:
    """Trains into a folder. Until phase 2, a method with an adapter leaves its oracle there."""

    def __init__(self, job: Job, folder: Path, threads: int) -> None:
        torch.set_num_threads(1)
        torch.set_flush_denormal(True)
        torch.manual_seed(job.seed)
        preset = job.preset
        self.job, self.folder, self.progress, self._threads = job, folder, Progress(), threads
        self._method = method = METHODS[preset.method]
        self._items, self.note = suites.items_for(suites.find_task(preset.task), preset.objects)
        self._known = tuple(
            tuple(sorted({getattr(item, key) for item in self._items}))
            for key in ("name", "category")
        )
        self._variation = Variation(ranges=preset.ranges)
        self._curriculum = Curriculum(self._variation, preset.growth)
        shares = {
            Imitation: preset.imitation,
            Reinforcement: preset.reinforcement,
            Adaptation: preset.adaptation * method.adapter,
        }
        self._kinds: list[Callable[..., Stage]] = [kind for kind, share in shares.items() if share]
        self._ends = np.cumsum([0, *filter(None, shares.values())]) / sum(shares.values())
        trial = Practice(
            self._task(1, self._variation.draw, "trial"), method, self._curriculum, self._known
        )
        widths = {name: x.shape[1] for name, x in trial.rows.items()}
        self.agent = Agent(method, preset.learner, widths, [len(names) for names in self._known])
        self._best: dict[str, Any] = {}  # phase 1's, from the end of imitation on
        self._loss = 0.0
        self._enter(0)

    def run(
        self,
        interrupted: Callable[[], bool] = lambda: False,
        on_round: Callable[[Progress], None] = lambda progress: None,
    ) -> Progress:
        """Train until the budget runs out, or until interrupted. Every stage gets a round."""
        job, progress = self.job, self.progress
        began, saved = time.monotonic() - progress.seconds, progress.seconds
        while not interrupted():
            before = job.spent(progress)
            self._round(before)
            progress.seconds = time.monotonic() - began
            spent, every = job.spent(progress), job.preset.validations
            if over := spent >= self._ends[self._index + 1]:
                if self._index + 1 == len(self._kinds):
                    break
                self._validate(final=True)
                self._enter(self._index + 1)
            if not over and int(spent * every) > int(before * every):
                self._validate()
            if progress.seconds - saved > job.preset.checkpoint_seconds:
                saved = progress.seconds
                self._save()
            on_round(progress)
        self._validate(final=not interrupted())
        self._save()
        return progress

    def _round(self, spent: float) -> None:
        preset, progress, stage = self.job.preset, self.progress, self._stage
        start, end = self._ends[self._index : self._index + 2]
        share = float(np.clip((spent - start) / (end - start), 0, 1))
        if preset.method != "adr":
            self._curriculum.advance(1 if self._index else share / preset.widened_by)
        steps, self._loss = stage.round(share)
        progress.steps += steps
        progress.updates += stage.updates
        progress.episodes += stage.practice.episodes
        progress.diverged += stage.practice.diverged
        stage.updates = stage.practice.episodes = stage.practice.diverged = 0

    def _enter(self, index: int) -> None:
        kind, method, preset = self._kinds[index], self._method, self.job.preset
        if kind is Adaptation or not method.encoder:
            self._deployed = preset.method
        else:
            self._deployed, method = "oracle", METHODS["oracle"]
        task = self._task(
            preset.environments, self._curriculum.draw, "episodes", self.progress.steps
        )
        practice = Practice(task, method, self._curriculum, self._known)
        self._index, self._stage = index, kind(self.agent, practice, preset.learner)

    def _validate(self, final: bool = False) -> None:
        """Judge the exported policy on held-out episodes, and put it in the folder.

        Reinforcement can make a policy worse, so it ends on its best, which may be where it began.
        """
        job, progress, stage = self.job, self.progress, self._stage
        n = job.preset.validation_episodes
        task = self._task(min(n, 128), self._variation.draw, "validation")
        policy = AdaptivePolicy(*self._export(), "in training")
        drive = judging.driver(policy, task, nudged=False)  # or luck would hide its faults
        outcomes = list(judging.run(task, drive, n, task.practice_steps))
        progress.validation = success = float(np.mean([each.success for each in outcomes]))
        seconds = float(np.mean([each.steps for each in outcomes])) * senses.PERIOD
        row = {
            "phase": 1 + isinstance(stage, Adaptation),
            "episode_seconds": seconds,
            "exploring": float(np.mean(stage.practice.recent or [0])),
            "loss": self._loss,
        }
        progress.note(success, row, {k: self._curriculum.ranges[k] for k in job.preset.growth})
        if isinstance(stage, Reinforcement) or (final and isinstance(stage, Imitation)):
            if (score := success - seconds / 100) >= progress.best_score or not self._index:
                progress.best_score = score
                self._best = {"weights": copy.deepcopy(self.agent.state_dict()), "success": success}
            if final:
                self.agent.load_state_dict(self._best["weights"])
                progress.validation = self._best["success"]
        spec, graph = self._export()
        export.write_policy(self.folder, graph, spec)

    def _export(self) -> tuple[AdaptiveSpec, bytes]:
        job, progress = self.job, self.progress
        graph, inputs = self.agent.export(METHODS[self._deployed])
        spec = AdaptiveSpec(
            job.preset.task,
            self._deployed,
            inputs,
            senses.PERIOD,
            tuple(senses.STEP.tolist()),
            self._curriculum.ranges,
            self._known[0],
            self._known[1],
            job.command,
            job.seed,
            progress.steps,
            round(progress.seconds / 60, 2),
            progress.validation,
        )
        return spec, graph

    def _task(self, n: int, draw: Draw, purpose: str, *more: int) -> Task:
        seed = np.random.SeedSequence(self.job.seed, spawn_key=(*purpose.encode(), *more))
        kind = suites.find_task(self.job.preset.task)
        return kind(n, self._items, draw, seed=seed, threads=self._threads)

    def _save(self) -> None:
        state = {
            "job": settings.to_data(self.job),
            "progress": vars(self.progress),
            "networks": self.agent.state_dict(),
            "best": self._best,
            "objects": self._known[0],
            "stage": self._index,
            "optimizer": self._stage.optimizer.state_dict(),
            "curriculum": self._curriculum.state(),
        }
        checkpoints.write(self.folder, state)

    @classmethod
    def restore(cls, state: Mapping[str, Any], folder: Path, threads: int) -> "Trainer":
        """Carry on from a checkpoint. It has no replay buffer, so that fills afresh."""
        trainer = cls(
            settings.validate(Job, state["job"], folder / checkpoints.NAME), folder, threads
        )
        if trainer._known[0] != tuple(state["objects"]):
            raise InputError(f"the run in {folder} began on other objects. {trainer.note}")
        trainer.progress, trainer._best = Progress(**state["progress"]), state["best"]
        trainer.agent.load_state_dict(state["networks"])
        trainer._curriculum.restore(state["curriculum"])
        trainer._enter(state["stage"])
        trainer._stage.optimizer.load_state_dict(state["optimizer"])
        return trainer
