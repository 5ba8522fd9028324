"""Many training runs, each a setting and a seed, and what is measured on their policies."""

import re
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from grasp_ungraspable.control.policy import Policy
from grasp_ungraspable.core import files
from grasp_ungraspable.learning import evaluation, runs
from grasp_ungraspable.learning.job import Job, Progress
from grasp_ungraspable.learning.parallel import Runner
from grasp_ungraspable.recording.page import Page
from grasp_ungraspable.sim import suites

Measure = Callable[[Any, Any], dict[str, Any]]  # of a policy, and the job that made it


@dataclass(frozen=True)
class Trial:
    setting: str
    job: runs.Job
    measure: Measure


@dataclass(frozen=True)
class Result:
    setting: str
    seed: int
    folder: str  # inside the sweep's, holding the policy
    progress: Progress
    measured: dict[str, Any]


def on_suites(names: Sequence[str], episodes: int, policy: Policy, job: Job) -> dict[str, Any]:
    """A Measure, once given its first two arguments: each suite's summary."""
    return {
        name: evaluation.summarize(
            list(evaluation.evaluate(policy, suites.find(name), job.rig, episodes, job.seed, 1))
        )
        for name in names
    }


def as_trained(episodes: int, policy: Policy, job: Job) -> dict[str, Any]:
    """A Measure, once given `episodes`: fresh episodes from the job's own ranges."""
    suite = suites.Suite(lambda rig: [suites.Case(job.distribution())])
    results = list(evaluation.evaluate(policy, suite, job.rig, episodes, job.seed, 1))
    return {"the training ranges": evaluation.summarize(results)}


def _attempt(trial: Trial) -> tuple[Progress, dict[str, Any], dict[str, bytes]]:
    """Runs on a worker, which may share no disk with the caller: so the policy comes back too."""
    with tempfile.TemporaryDirectory() as folder:
        progress = runs.start(trial.job, Path(folder), threads=1).run()
        measured = trial.measure(runs.load_policy(trial.job, Path(folder)), trial.job)
        return progress, measured, {p.name: p.read_bytes() for p in Path(folder).glob("policy.*")}


def run(trials: Sequence[Trial], runner: Runner[Any], folder: Path) -> Iterator[Result]:
    """Each trial's result as it ends, with its policy saved under the folder."""
    for index, (progress, measured, policy) in runner([partial(_attempt, t) for t in trials]):
        trial = trials[index]
        words = re.sub(r"[^\w.=]+", "-", trial.setting)[:80]
        name = f"{index:03}-{words}-seed{trial.job.seed}"
        (folder / name).mkdir()
        for file, content in policy.items():
            files.write_atomically(folder / name / file, content)
        yield Result(trial.setting, trial.job.seed, name, progress, measured)


def by_setting(results: Iterable[Result]) -> dict[str, list[Result]]:
    groups = defaultdict(list)
    for result in sorted(results, key=lambda result: result.folder):
        groups[result.setting].append(result)
    return groups


def plot_spread(
    axes: Axes, x: Sequence[float], seeds: Sequence[Sequence[float]], label: str
) -> None:
    """The mean over seeds as a line, and the lowest to the highest as a band."""
    (line,) = axes.plot(x, np.mean(seeds, axis=0), ".-", label=label.replace("$", r"\$"))
    axes.fill_between(
        x, np.min(seeds, axis=0), np.max(seeds, axis=0), color=line.get_color(), alpha=0.2
    )
    axes.set_ylim(-0.03, 1.03)


def plot_curves(axes: Axes, groups: Mapping[str, Sequence[Result]]) -> None:
    for setting, results in groups.items():
        histories = [result.progress.history for result in results]
        steps = sorted({row["steps"] for history in histories for row in history})
        curves = [
            np.interp(steps, [r["steps"] for r in h], [r["validation"] for r in h]).tolist()
            for h in histories
        ]
        plot_spread(axes, steps, curves, setting)
    axes.set(xlabel="steps", ylabel="success")
    axes.legend(fontsize="small")


def show_curves(page: Page, results: Sequence[Result]) -> None:
    groups = by_setting(results)
    figure = Figure(figsize=(8, max(3.5, len(groups) / 4)), layout="constrained")
    plot_curves(figure.subplots(), groups)
    page.figure(figure, "Validation on fast physics: the mean over seeds, and their whole range.")


def describe(page: Page, results: Sequence[Result]) -> None:
    """Training curves, and each suite's results, as `on_suites` or `as_trained` measure them."""
    show_curves(page, results)
    groups = by_setting(results)
    for suite in results[0].measured:
        page.heading(f"On {suite}, with fine physics")
        rows = []
        for result in (result for group in groups.values() for result in group):
            summary = result.measured[suite]
            failed = ", ".join(f"{n} {name}" for name, n in summary["failures"].items() if n)
            force = summary["peak_force_newtons"]
            rows.append((result.setting, result.seed, evaluation.rate(summary), force, failed))
        page.table(("Setting", "Seed", "Lifted", "Peak force (N)", "Failures"), rows)
