"""Either kind of training run, by its preset's name: occluded grasping, or a tabletop task."""

from collections.abc import Sequence
from pathlib import Path

from grasp_ungraspable.control.adaptive.policy import AdaptivePolicy
from grasp_ungraspable.control.policy import Policy
from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.core.rig import Rig
from grasp_ungraspable.learning import checkpoints, job, presets, training
from grasp_ungraspable.learning.rma import presets as rma_presets
from grasp_ungraspable.learning.rma import training as rma_training
from grasp_ungraspable.sim.tabletop import suites

Job = job.Job | rma_presets.Job
Trainer = training.Trainer | rma_training.Trainer
PRESETS = (*presets.PRESETS, *rma_presets.PRESETS)


def is_tabletop(preset: str) -> bool:
    if preset.lower() not in PRESETS:
        raise InputError(f"there is no preset {preset!r}: choose from {', '.join(PRESETS)}")
    return preset.lower() in rma_presets.PRESETS


def make_job(
    name: str,
    config: Path | None,
    changes: Sequence[str],
    seed: int,
    rig: Rig,
    object: str,
    minutes: float | None,
    command: str,
) -> Job:
    if not is_tabletop(name):
        return job.make(presets.resolve(name, config, changes), seed, rig, object, minutes, command)
    if object:
        raise InputError(f"{name} takes no --object: import a set, and give --set objects=NAME")
    preset = presets.override(rma_presets.PRESETS[name.lower()], config, changes)
    suites.items_for(suites.find_task(preset.task), preset.objects)  # before anything is begun
    return rma_presets.Job(preset, seed, minutes, command)


def start(asked: Job, folder: Path, threads: int) -> Trainer:
    if isinstance(asked, job.Job):
        return training.Trainer(asked, folder, threads)
    return rma_training.Trainer(asked, folder, threads)


def resume(folder: Path, threads: int) -> Trainer:
    state = checkpoints.read(folder)
    kind = rma_training.Trainer if "stage" in state else training.Trainer
    return kind.restore(state, folder, threads)


def load_policy(trained: Job, folder: Path) -> Policy | AdaptivePolicy:
    return (Policy if isinstance(trained, job.Job) else AdaptivePolicy).load(folder)
