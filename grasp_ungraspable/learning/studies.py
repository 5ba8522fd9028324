"""The paper's studies: which policies each trains, what it measures, and its plot."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from grasp_ungraspable.control.policy import Policy
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.learning import judging, sweep
from grasp_ungraspable.learning.job import Job
from grasp_ungraspable.recording.page import Page
from grasp_ungraspable.sim.randomization import Distribution
from grasp_ungraspable.sim.task import Task

_SECONDS = 30.0
_STRESS = {  # each reaches past Table 3, so that every policy fails somewhere
    "size_x": (0.11, 0.13, 0.15, 0.17, 0.19),
    "size_z": (0.03, 0.04, 0.05, 0.06, 0.07),
    "bin_friction": (0.05, 0.3, 0.5, 0.7, 0.9),
    "finger_friction": (0.5, 1, 1.5, 2, 3),
    "density": (20, 86, 170, 340, 500),
    "gap": (0, 0.01, 0.02, 0.04, 0.06),
    "wall_x": (0.665, 0.695, 0.725, 0.745, 0.765),
    "floor_z": (0.025, 0.045, 0.065, 0.085, 0.105),
}
_NOISES = {
    **dict.fromkeys(("x", "y", "z"), (0, 0.0025, 0.005, 0.01, 0.02)),
    **dict.fromkeys(("roll", "pitch", "yaw"), (0, 0.05, 0.1, 0.2, 0.4)),
}
_WEIGHTS = {"distance": (30, 70), "angle": (1, 3), "occlusion": (100, 300)}


@dataclass(frozen=True)
class Study:
    title: str
    settings: Mapping[str, tuple[str, Sequence[str]]]  # by label: a preset and its overrides
    measure: Callable[[int, Policy, Job], dict[str, Any]]  # given the episodes for each point
    describe: Callable[[Page, Sequence[sweep.Result]], None]


def _share(
    policy: Policy, drive: judging.Driver, distribution: Distribution, episodes: int, seed: int
) -> float:
    task = Task(min(episodes, 64), policy.spec.control, distribution, seed=seed)
    batches = judging.run(task, drive, episodes, _SECONDS)
    return float(np.mean([outcome.success for batch in batches for outcome in batch]))


def open_loop(policy: Policy, distribution: Distribution) -> judging.Driver:
    """Repeats the actions of one noiseless episode, whatever it observes, then stays still."""
    actions: list[Array] = []

    def record(observations: Array) -> Array:
        actions.append(policy.act(observations))
        return actions[-1]

    task = Task(1, policy.spec.control, distribution.varying(home_noise=(0, 0)))
    next(judging.run(task, judging.closed_loop(record), 1, _SECONDS))
    script = [*actions, 0 * actions[0]]
    return lambda task, ids, observations, step: script[min(step, len(actions))].repeat(len(ids), 0)


def _stress(episodes: int, policy: Policy, job: Job) -> dict[str, Any]:
    base, drivers = Distribution(job.rig), {"": judging.closed_loop(policy.act)}
    if not job.preset.growth:
        drivers[", open loop"] = open_loop(policy, base)
    return {
        suffix: {
            name: [
                _share(policy, drive, base.varying(**{name: (v, v)}), episodes, job.seed)
                for v in values
            ]
            for name, values in _STRESS.items()
        }
        for suffix, drive in drivers.items()
    }


def _noise(episodes: int, policy: Policy, job: Job) -> dict[str, Any]:
    drive, shares = judging.closed_loop(policy.act), {}
    for mask, (axis, sigmas) in zip(np.eye(6), _NOISES.items(), strict=True):
        one_axis = replace(Distribution(job.rig), noise_axes=tuple(mask))
        noisy = (one_axis.varying(position_noise=(s, s), rotation_noise=(s, s)) for s in sigmas)
        shares[axis] = [_share(policy, drive, each, episodes, job.seed) for each in noisy]
    return {"": shares}


def _panels(
    values: Mapping[str, Sequence[float]], caption: str, page: Page, results: Sequence[sweep.Result]
) -> None:
    figure = Figure(figsize=(10, 5), layout="constrained")
    for axes, (name, x) in zip(
        figure.subplots(2, len(values) // 2).flat, values.items(), strict=True
    ):
        for setting, seeds in sweep.by_setting(results).items():
            for suffix in seeds[0].measured:
                sweep.plot_spread(
                    axes, x, [s.measured[suffix][name] for s in seeds], setting + suffix
                )
        axes.set(xlabel=name, ylabel="share grasped")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    page.figure(figure, f"{caption} On fast physics; bands span the seeds.")


def _weight_panels(page: Page, results: Sequence[sweep.Result]) -> None:
    figure, groups = Figure(figsize=(10, 3), layout="constrained"), sweep.by_setting(results)
    for axes, name in zip(figure.subplots(1, len(_WEIGHTS)), _WEIGHTS, strict=True):
        sweep.plot_curves(axes, {k: v for k, v in groups.items() if k.startswith((name, "paper"))})
    page.figure(
        figure, "One weight changed at a time. Validation on fast physics; bands span the seeds."
    )


STUDIES = {
    "generalization": Study(
        "One physical parameter at a time (appendix A.1)",
        {"fixed environment": ("nominal", ("ranges={}",)), "ADR": ("adr", ())},
        _stress,
        partial(_panels, _STRESS, "Every other parameter is the nominal one."),
    ),
    "noise": Study(
        "Noise on the object's pose (appendix A.2)",
        {"ADR": ("adr", ())},
        _noise,
        partial(_panels, _NOISES, "The standard deviation, in metres or radians, on one axis."),
    ),
    "rewards": Study(
        "Reward weights (appendix A.3)",
        {
            "paper's weights": ("nominal", ()),
            **{
                f"{name} {weight}": ("nominal", (f"reward.{name}={weight}",))
                for name, weights in _WEIGHTS.items()
                for weight in weights
            },
        },
        partial(sweep.on_suites, ()),
        _weight_panels,
    ),
    "gains": Study(
        "High-gain control (appendix B.5)",
        {"300 N/m": ("nominal", ()), "600 N/m": ("nominal", ("ranges.stiffness_scale=[2, 2]",))},
        sweep.as_trained,
        sweep.describe,
    ),
}
