"""Judging a policy on a tabletop suite, and summing up the result."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from grasp_ungraspable.control.adaptive.policy import AdaptivePolicy
from grasp_ungraspable.core import files
from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.learning.evaluation import rate
from grasp_ungraspable.learning.rma import judging
from grasp_ungraspable.learning.rma.judging import Outcome
from grasp_ungraspable.recording.page import Page
from grasp_ungraspable.sim import scene
from grasp_ungraspable.sim.tabletop import models
from grasp_ungraspable.sim.tabletop.suites import Suite
from grasp_ungraspable.sim.tabletop.task import LONGEST, Task
from grasp_ungraspable.sim.tabletop.variation import Variation

EXPERT = "expert"  # in place of a policy's name
_BATCH = 128


def load(name: str | Path | None, suite: Suite) -> AdaptivePolicy | None:
    """A policy for the suite's task, by default the shipped one. None stands for the expert."""
    if name == EXPERT:
        return None
    policy = AdaptivePolicy.load(name or suite.task.name)
    if policy.spec.task != suite.task.name:
        raise InputError(f"the policy {name} is for {policy.spec.task!r}, not {suite.task.name!r}")
    return policy


def evaluate(
    policy: AdaptivePolicy | None,
    suite: Suite,
    episodes: int,
    seed: int,
    fine: bool = False,
    threads: int = 1,
    watch: Callable[[Task], None] = lambda task: None,
) -> Iterator[Outcome]:
    """Episodes on the test ranges, as they end. `watch` is called after every step."""
    draw, physics = (
        Variation(ranges=suite.task.test_ranges).draw,
        scene.FINE if fine else models.FAST,
    )
    task = suite.task(min(episodes, _BATCH), suite.items()[0], draw, physics, seed, threads)
    return judging.run(task, judging.driver(policy, task), episodes, watch=lambda: watch(task))


def summarize(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    groups = defaultdict(list)
    for outcome in sorted(outcomes):
        groups[outcome.item].append(outcome)
    by_object = {name: _tally(some) for name, some in groups.items()}
    diverged = sum(outcome.diverged for outcome in outcomes)
    return {**_tally(outcomes), "diverged": diverged, "by": {"object": by_object}}


def _tally(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    return {
        "episodes": len(outcomes),
        "successes": sum(outcome.success for outcome in outcomes),
        "holdable": sum(outcome.holdable for outcome in outcomes),
        "mean_steps": round(float(np.mean([o.steps for o in outcomes])), 1) if outcomes else None,
    }


def headline(summary: dict[str, Any]) -> str:
    return f"Succeeded in {rate(summary)}, in {summary['mean_steps']} steps on average."


def report(folder: Path, suite: Suite, summary: dict[str, Any]) -> Page:
    """Write summary.json, and return the page for the caller to add to and write."""
    files.write_json(folder / "summary.json", summary)
    page = Page(f"Policy {summary['policy']} on {summary['suite']}")
    page.paragraph(f"The task is to {suite.task.summary}. {headline(summary)}")
    page.paragraph(
        f"In the twin, on {summary['physics']} physics and the test ranges, with seed "
        f"{summary['seed']}. The interval is 95%. A failure counts as {LONGEST} steps. "
        f"{summary['diverged']} simulations diverged, and count as failures."
    )
    if suite.paper:
        page.paragraph(f"RMA² reports {suite.paper:.1%}, in its own simulator.")
    for note in summary["notes"]:
        page.paragraph(note)
    if unfit := summary["episodes"] - summary["holdable"]:
        page.paragraph(
            f"In {unfit} episodes the gripper fits nowhere on the object, whichever side is up. "
            f"They stay in the total, so its ceiling is {1 - unfit / summary['episodes']:.1%}."
        )
    rows = [
        (name, rate(tally), tally["mean_steps"], _unfit(tally))
        for name, tally in summary["by"]["object"].items()
    ]
    page.table(("Object", "Successes", "Mean steps", "Cannot be held"), rows)
    return page


def _unfit(tally: dict[str, Any]) -> str:
    if not tally["holdable"]:
        return "at any size drawn"
    unfit = tally["episodes"] - tally["holdable"]
    return f"in {unfit} episodes" if unfit else ""
