"""What `sweep` and `study` share: run the trials, keep what finishes, and report."""

import argparse
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict

from grasp_ungraspable.cli import options
from grasp_ungraspable.core import files
from grasp_ungraspable.core.rig import Rig
from grasp_ungraspable.learning import parallel, runs, sweep
from grasp_ungraspable.recording.page import Page


def run_trials(
    args: argparse.Namespace,
    title: str,
    settings: Mapping[str, tuple[str, Sequence[str]]],
    measure: sweep.Measure,
    describe: Callable[[Page, Sequence[sweep.Result]], None],
    **facts: object,
) -> int:
    """Train each setting, a preset with overrides, on each seed. `facts` go in the summary."""
    rig, trials, results = Rig.load(args.rig), [], []
    for label, (name, overrides) in settings.items():
        changes = [*options.assignments(args), *overrides]
        for seed in range(args.seed, args.seed + args.seeds):
            command = options.train_command(args, name, changes, seed)
            job = runs.make_job(name, args.config, changes, seed, rig, "", args.minutes, command)
            trials.append(sweep.Trial(label, job, measure))
    if args.ray:
        options.require_extra("cluster", "ray")
    with parallel.runner(args.jobs, args.ray) as runner:
        folder = files.new_run_folder(args.out, args.command)
        try:
            for result in sweep.run(trials, runner, folder):
                results.append(result)
                done = f"{len(results)}/{len(trials)}"
                print(
                    f"{done} {result.folder}: {result.progress.validation:.0%} in validation",
                    flush=True,
                )
                summary = {"trials": len(trials), "results": [asdict(each) for each in results]}
                files.write_json(folder / "summary.json", summary | facts)
        finally:
            if results:
                page = Page(title)
                page.paragraph(f"{len(results)} of {len(trials)} training runs finished.")
                describe(page, results)
                page.write(folder)
                print(f"Report: {folder / 'report.html'}")
    return 0
