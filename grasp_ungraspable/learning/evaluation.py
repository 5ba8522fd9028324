"""Judging a policy on a suite, on fine physics, and summing up the result."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import betaincinv

from grasp_ungraspable.control import failures
from grasp_ungraspable.control.policy import Policy
from grasp_ungraspable.core import files
from grasp_ungraspable.core.rig import Rig
from grasp_ungraspable.learning import judging
from grasp_ungraspable.learning.judging import Outcome
from grasp_ungraspable.recording.page import Page
from grasp_ungraspable.sim import scene
from grasp_ungraspable.sim.suites import PAPER_OBJECTS, Case, Suite
from grasp_ungraspable.sim.task import Task

_BATCH = 32
_PAPER = {row.name: f"{row.paper:.0%}" for row in PAPER_OBJECTS}
Results = Sequence[tuple[Case, Outcome]]


def evaluate(
    policy: Policy, suite: Suite, rig: Rig, episodes: int, seed: int, threads: int
) -> Iterator[tuple[Case, Outcome]]:
    """Share the episodes among the suite's cases. Uncounted ones get a quarter as many besides."""
    cases = suite.cases(rig)
    counted = [case for case in cases if case.counted]
    shares = [len(part) for part in np.array_split(np.arange(episodes), len(counted))]
    plan = [
        *zip(counted, shares, strict=True),
        *((c, shares[-1] // 4) for c in cases if not c.counted),
    ]
    for (case, share), stream in zip(
        plan, np.random.SeedSequence(seed).spawn(len(plan)), strict=True
    ):
        if not share:
            continue
        chosen = policy.for_shape(case.distribution.shapes[0])
        drive = judging.closed_loop(chosen.act)
        task = Task(
            min(share, _BATCH),
            chosen.spec.control,
            case.distribution,
            scene.FINE,
            None,
            stream,
            threads,
        )
        for outcomes in judging.run(task, drive, share, suite.seconds, chosen.spec):
            for outcome in outcomes:
                yield case, judging.require_accuracy(outcome) if suite.exact else outcome


def summarize(results: Results) -> dict[str, Any]:
    groups: dict[str, dict[str, list[Outcome]]] = defaultdict(lambda: defaultdict(list))
    for case, outcome in results:
        for key, label in case.labels.items():
            groups[key][label].append(outcome)
    outcomes = [outcome for case, outcome in results if case.counted]
    lifted = [outcome for outcome in outcomes if outcome.success]
    counts = Counter(outcome.failure for outcome in outcomes)
    return {
        **_tally(outcomes),
        "failures": {k: counts[k] for k in (*failures.CLASSES, judging.REFUSED, judging.DIVERGED)},
        "median_seconds": float(np.median([o.seconds for o in lifted])) if lifted else None,
        "retries": sum(outcome.retries for outcome in outcomes),
        "peak_force_newtons": round(max((o.peak_force for o in outcomes), default=0.0), 1),
        "joint_limits_reached": sum(outcome.joint_room <= 0 for _, outcome in results),
        "virtual_walls_reached": sum(outcome.wall_room <= 0 for _, outcome in results),
        "by": {k: {name: _tally(some) for name, some in by.items()} for k, by in groups.items()},
    }


def _tally(outcomes: Sequence[Outcome]) -> dict[str, int]:
    return {"episodes": len(outcomes), "successes": sum(outcome.success for outcome in outcomes)}


def rate(tally: dict[str, Any]) -> str:
    """Such as `497/500 = 99.4% (98.3 to 99.9)`, with the exact 95% interval."""
    successes, episodes = tally["successes"], tally["episodes"]
    if not episodes:
        return "no episodes"
    failed = episodes - successes  # scipy.stats has this, and takes a second to import
    low = betaincinv(successes, failed + 1, 0.025) if successes else 0.0
    high = betaincinv(successes + 1, failed, 0.975) if failed else 1.0
    return (
        f"{successes}/{episodes} = {successes / episodes:.1%} ({low * 100:.1f} to {high * 100:.1f})"
    )


def write_report(folder: Path, summary: dict[str, Any]) -> None:
    files.write_json(folder / "summary.json", summary)
    page = Page(f"Policy {summary['policy']} on {summary['suite']}")
    page.paragraph(f"Lifted in the twin, on fine physics, with its 95% interval: {rate(summary)}.")
    for note in summary["notes"]:
        page.paragraph(note)
    page.table(
        ("Measure", "Value"),
        [
            ("Seed", summary["seed"]),
            ("Median time to close the gripper (s)", summary["median_seconds"]),
            ("Retries after a stall", summary["retries"]),
            ("Peak contact force (N)", summary["peak_force_newtons"]),
            ("Episodes that reached a joint limit", summary["joint_limits_reached"]),
            ("Episodes that reached a virtual wall", summary["virtual_walls_reached"]),
        ],
    )
    for key, groups in summary["by"].items():
        page.heading(f"By {key}")
        header = [key.capitalize(), "Lifted", "The paper, on its real robot"]
        rows = [[name, rate(tally), _PAPER.get(name)] for name, tally in groups.items()]
        width = 3 if key == "object" else 2
        page.table(header[:width], (row[:width] for row in rows))
    page.heading("Failures")
    page.table(("Class", "Episodes"), summary["failures"].items())
    page.write(folder)
