"""The training loop. Physics and learning run side by side, in lockstep, so a seed repeats."""

import time
from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import torch

from grasp_ungraspable.control import observation
from grasp_ungraspable.control.spec import Spec
from grasp_ungraspable.core import settings
from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.learning import checkpoints, export, judging
from grasp_ungraspable.learning.adr import Curriculum
from grasp_ungraspable.learning.collector import Collector
from grasp_ungraspable.learning.job import Job, Progress
from grasp_ungraspable.learning.replay import Replay
from grasp_ungraspable.learning.sac import Sac
from grasp_ungraspable.sim.scene import FINE, TRAINING
from grasp_ungraspable.sim.task import Task

_VALIDATION_SECONDS = 30.0


class Trainer:
    """Trains into a folder, which holds the best policy so far from the first validation on."""

    def __init__(self, job: Job, folder: Path, threads: int, resuming: bool = False) -> None:
        preset, learner = job.preset, job.preset.learner
        if learner.device == "cuda" and not torch.cuda.is_available():
            raise InputError("learner.device is cuda, but torch finds no CUDA device")
        torch.set_num_threads(1)
        torch.set_flush_denormal(True)
        torch.manual_seed(job.seed)
        self.job, self.folder, self.progress, self._threads = job, folder, Progress(), threads
        self._distribution = distribution = job.distribution()
        self._curriculum = Curriculum(distribution, preset.growth)
        self._control = preset.deployed or preset.control
        self._validation = Task(
            preset.validation_episodes,
            self._control,
            distribution,
            TRAINING[preset.physics],
            threads=threads,
        )
        self._rng = np.random.default_rng(self._seeds("replay"))
        self._collector = collector = self._new_collector()
        self.sac = Sac(learner, preset.control, collector.hidden)
        width = 2 * self.sac.state_size + self.sac.actions + 2
        self._replay = Replay(learner.capacity, width, learner.hindsight)
        self._recent: deque[bool] = deque(maxlen=500)
        self._losses: dict[str, float] = {}
        if preset.start_from and not resuming:
            export.start_from(self.sac, preset.start_from)

    def run(
        self,
        interrupted: Callable[[], bool] = lambda: False,
        on_round: Callable[[Progress], None] = lambda progress: None,
    ) -> Progress:
        """Train until the budget or the preset's patience runs out, or until interrupted."""
        progress, preset = self.progress, self.job.preset
        began, saved = time.monotonic() - progress.seconds, progress.seconds
        if preset.start_from and not progress.history:
            self._validate()  # so that fine-tuning never leaves a worse policy than it began with
        with ThreadPoolExecutor(1) as physics:
            while self.job.spent(progress) < 1 and not interrupted():
                if 0 < preset.patience <= progress.faultless:
                    break
                self._round(physics)
                progress.seconds = time.monotonic() - began
                if progress.steps % preset.validate_every < preset.environments:
                    self._validate()
                if progress.seconds - saved > preset.checkpoint_seconds:
                    saved = progress.seconds
                    self._save()
                on_round(progress)
        if not progress.history or progress.history[-1]["steps"] < progress.steps:
            self._validate()
        self._save()
        return progress

    def _round(self, physics: ThreadPoolExecutor) -> None:
        """Step every environment once, and meanwhile learn from all earlier steps."""
        preset, learner, progress = self.job.preset, self.job.preset.learner, self.progress
        if preset.widened_by:
            self._curriculum.advance(
                (progress.steps - preset.guided_steps) / (preset.widened_by - preset.guided_steps)
            )
        actions = self.sac.explore(self._collector.observations)
        collecting = physics.submit(self._collector.step, actions, progress.steps)
        if len(self._replay.real) > preset.warm_up:
            done = min(progress.steps / preset.steps, 1.0)
            self.sac.set_rates(1 + (learner.final_rate - 1) * done)
            updates = max(1, round(learner.updates_per_step * preset.environments))
            self._losses = self.sac.learn(self._replay.sample(self._rng, updates, learner.batch))
            progress.updates += updates
        harvest = collecting.result()
        for rows in harvest.real:
            self._replay.real.add(rows)
        for rows in harvest.relabelled:
            self._replay.relabelled.add(rows)
        self._recent.extend(harvest.successes)
        progress.steps += preset.environments
        progress.episodes += len(harvest.successes)
        progress.diverged += harvest.diverged

    def _validate(self) -> None:
        """Judge the deterministic policy on held-out episodes, and keep it if it is the best."""
        task, progress = self._validation, self.progress
        task.rng = np.random.default_rng(self._seeds("validation"))
        drive = judging.closed_loop(self.sac.exploit)
        (outcomes,) = judging.run(task, drive, task.world.n, _VALIDATION_SECONDS)
        success = float(np.mean([outcome.success for outcome in outcomes]))
        seconds = float(np.mean([outcome.seconds for outcome in outcomes]))
        if success == 1 and (n := self.job.preset.confirming_episodes):
            seed = self._seeds("confirmation", progress.steps)
            fine = Task(n, self._control, self._distribution, FINE, None, seed, self._threads)
            (lifts,) = judging.run(fine, drive, n, _VALIDATION_SECONDS)
            success = float(np.mean([outcome.success for outcome in lifts]))
        progress.faultless = progress.faultless + 1 if success == 1 else 0
        ranges = self._curriculum.ranges
        exploring = float(np.mean(self._recent or [0]))
        row = {"episode_seconds": seconds, "exploring": exploring, **self._losses}
        progress.note(success, row, {name: ranges[name] for name in self.job.preset.growth})
        score = success - seconds / 100  # of two equally sure policies, the quicker retried less
        if score >= progress.best_score:
            progress.best_score, progress.validation = score, success
            spec = Spec(
                self._control,
                observation.layout(self._control),
                self.job.trained_ranges(self._distribution, ranges),
                self.job.command,
                self.job.seed,
                progress.steps,
                round(progress.seconds / 60, 2),
                success,
            )
            export.write_policy(self.folder, export.to_graph(self.sac), spec)

    def _seeds(self, purpose: str, *more: int) -> np.random.SeedSequence:
        """Streams that no `evaluate --seed` gives."""
        return np.random.SeedSequence(self.job.seed, spawn_key=(*purpose.encode(), *more))

    def _new_collector(self) -> Collector:
        seed, threads = self._seeds("episodes", self.progress.steps), max(1, self._threads - 1)
        return Collector(self.job.preset, self._distribution, self._curriculum, seed, threads)

    def _save(self) -> None:
        rings = (self._replay.real, self._replay.relabelled)
        state = {
            "job": settings.to_data(self.job),
            "progress": vars(self.progress),
            "networks": self.sac.state_dict(),
            "optimizers": {name: o.state_dict() for name, o in self.sac.optimizers.items()},
            "replay": [(torch.from_numpy(ring.rows[: len(ring)]), ring.added) for ring in rings],
            "curriculum": self._curriculum.state(),
        }
        checkpoints.write(self.folder, state)

    @classmethod
    def resume(cls, folder: Path, threads: int) -> "Trainer":
        return cls.restore(checkpoints.read(folder), folder, threads)

    @classmethod
    def restore(cls, state: Mapping[str, Any], folder: Path, threads: int) -> "Trainer":
        """Carry on from a checkpoint. The episodes that were under way start afresh."""
        job = settings.validate(Job, state["job"], folder / checkpoints.NAME)
        trainer = cls(job, folder, threads, resuming=True)
        trainer.progress = Progress(**state["progress"])
        trainer.sac.load_state_dict(state["networks"])
        for name, optimizer in trainer.sac.optimizers.items():
            optimizer.load_state_dict(state["optimizers"][name])
        rings = (trainer._replay.real, trainer._replay.relabelled)
        for ring, (rows, added) in zip(rings, state["replay"], strict=True):
            ring.rows[: len(rows)], ring.added = rows.numpy(), added
        trainer._curriculum.restore(state["curriculum"])
        trainer._collector = trainer._new_collector()
        return trainer
