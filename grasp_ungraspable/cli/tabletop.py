"""`evaluate` and `demo` on the tabletop tasks."""

import argparse
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from tqdm import tqdm

from grasp_ungraspable.cli import options
from grasp_ungraspable.core import files
from grasp_ungraspable.core.rig import Rig
from grasp_ungraspable.learning.rma import evaluation
from grasp_ungraspable.recording.page import Page
from grasp_ungraspable.sim.tabletop import suites
from grasp_ungraspable.sim.tabletop.task import Task


def evaluate(
    args: argparse.Namespace,
    name: str,
    fine: bool,
    watch: Callable[[Task], None] = lambda task: None,
    illustrate: Callable[[Page, Path], None] = lambda page, folder: None,
) -> int:
    suite = suites.find(name)
    if args.objects:
        suite = replace(suite, objects=args.objects, paper=None)
    notes, policy = [suite.items()[1]], evaluation.load(args.policy, suite)
    if args.rig:
        Rig.load(args.rig)
        notes.append("The rig is not used: this task has its own table and servos.")
    if policy is None or policy.method.privileged:
        notes.append("This policy sees the simulator's hidden state, so it cannot be deployed.")
    folder, outcomes, status = files.new_run_folder(args.out, args.command), [], 0
    print(*notes, sep="\n", file=sys.stderr)
    try:
        episodes = evaluation.evaluate(
            policy, suite, args.episodes, args.seed, fine, options.cores(), watch
        )
        for outcome in tqdm(
            episodes, total=args.episodes, unit="episode", disable=None, leave=False
        ):
            outcomes.append(outcome)
    except KeyboardInterrupt:
        notes.append("Interrupted: these episodes had finished, and successes finish first.")
        print(notes[-1], file=sys.stderr)
        status = 130
    asked = {
        "suite": name,
        "policy": policy.name if policy else evaluation.EXPERT,
        "seed": args.seed,
        "physics": "fine" if fine else "fast",
        "notes": notes,
    }
    summary = {**asked, **evaluation.summarize(outcomes)}
    page = evaluation.report(folder, suite, summary)
    illustrate(page, folder)
    page.write(folder)
    print(f"{evaluation.headline(summary)} Report: {folder / 'report.html'}")
    return status
