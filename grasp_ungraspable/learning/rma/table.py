"""What a sweep measures on the tabletop tasks, laid out as RMA²'s Table 1."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from grasp_ungraspable.control.adaptive.policy import METHODS, AdaptivePolicy
from grasp_ungraspable.learning import sweep
from grasp_ungraspable.learning.rma import evaluation, presets
from grasp_ungraspable.recording.page import Page
from grasp_ungraspable.sim.tabletop import suites

NAME = "table-1"
SUITES = ("pick-ycb", "faucet", "peg", "pick-egad")
# Each run's preset, and its row. Every peg has the same embedding, so none goes without.
ROWS = {
    presets.name_of(task, method): method
    for task in suites.TASKS
    for method in METHODS
    if (task, method) != ("peg", "no-embedding")
}


def measure(
    names: Sequence[str], episodes: int, policy: AdaptivePolicy, job: presets.Job
) -> dict[str, Any]:
    """A Measure, once given two arguments: those of the suites that are for the policy's task.

    With no names, it is the test ranges on the objects that the job trained on.
    """
    own = replace(suites.SUITES[job.preset.task], objects=job.preset.objects)
    chosen = {name: suites.SUITES[name] for name in names} or {job.preset.task: own}
    return {
        name: evaluation.summarize(list(evaluation.evaluate(policy, suite, episodes, job.seed)))
        for name, suite in chosen.items()
        if suite.task.name == policy.spec.task
    }


def measure_shipped(episodes: int, seed: int) -> dict[str, Any]:
    measured: dict[str, Any] = {}
    for task in suites.TASKS:
        job = presets.Job(presets.PRESETS[task], seed)
        measured |= measure(SUITES, episodes, AdaptivePolicy.load(task), job)
    return measured


def describe(shipped: Mapping[str, Any], page: Page, results: Sequence[sweep.Result]) -> None:
    """A row for each setting, or in Table 1 for each method, and a column for each suite."""
    cells: dict[str, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
    for setting, group in sweep.by_setting(results).items():
        for result in group:
            for suite, summary in result.measured.items():
                cells[ROWS[setting] if shipped else setting][suite].append(summary)
    if shipped:
        cells["the shipped policies"].update({name: [each] for name, each in shipped.items()})
    columns = SUITES if shipped else list(dict.fromkeys(k for row in cells.values() for k in row))
    page.paragraph("Success in % with its standard deviation over seeds, and mean episode length.")
    page.table(("", *columns), ([k, *(_cell(row[c]) for c in columns)] for k, row in cells.items()))
    sweep.show_curves(page, results)


def _cell(summaries: Sequence[Mapping[str, Any]]) -> str:
    if not summaries:
        return "-"
    rates = [100 * each["successes"] / each["episodes"] for each in summaries]
    spread = f" ± {np.std(rates, ddof=1):.1f}" if len(rates) > 1 else ""
    return f"{np.mean(rates):.1f}{spread} / {np.mean([s['mean_steps'] for s in summaries]):.1f}"
