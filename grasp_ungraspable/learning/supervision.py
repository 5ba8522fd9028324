"""A training run as a person follows it: progress, TensorBoard, Ctrl-C and a report."""

import signal
import threading
from dataclasses import asdict
from pathlib import Path

from matplotlib.figure import Figure
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from grasp_ungraspable.core import files, settings
from grasp_ungraspable.learning.job import Progress
from grasp_ungraspable.learning.runs import Job, Trainer
from grasp_ungraspable.recording.page import Page


def supervise(trainer: Trainer) -> bool:
    """Train to the end of the budget. Returns whether Ctrl-C ended it sooner."""
    job, folder, interrupted = trainer.job, trainer.folder, threading.Event()
    logged = len(trainer.progress.history)
    files.write_atomically(
        folder / "preset.yaml", settings.to_yaml(settings.to_data(job.preset)).encode()
    )
    layout = "{percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
    with (
        SummaryWriter(str(folder / "tensorboard"), purge_step=trainer.progress.steps + 1) as board,
        tqdm(total=1.0, bar_format=layout, disable=None, leave=False) as bar,
    ):

        def show(progress: Progress) -> None:
            nonlocal logged
            bar.update(min(job.spent(progress), 1) - bar.n)
            for row in progress.history[logged:]:
                for name, value in row.items():
                    board.add_scalar(name, value, row["steps"])
                bar.write(
                    f"{row['seconds']:6.0f} s {row['steps']:>10,} steps   succeeds "
                    f"{row['exploring']:4.0%} exploring, {row['validation']:4.0%} in validation"
                )
            logged = len(progress.history)

        previous = signal.signal(signal.SIGINT, lambda *_: interrupted.set())
        try:
            show(trainer.run(interrupted.is_set, show))
            write_report(folder, job, trainer.progress)
        finally:
            signal.signal(signal.SIGINT, previous)
    return interrupted.is_set()


def write_report(folder: Path, job: Job, progress: Progress) -> None:
    files.write_json(folder / "summary.json", {"command": job.command, **asdict(progress)})
    page, history = Page("Training"), progress.history
    page.paragraph(job.command)
    page.table(
        ("Steps", "Updates", "Episodes", "Diverged", "Minutes", "Validation of the kept policy"),
        [
            (
                *(progress.steps, progress.updates, progress.episodes, progress.diverged),
                *(f"{progress.seconds / 60:.1f}", f"{progress.validation:.1%}"),
            )
        ],
    )
    minutes = [row["seconds"] / 60 for row in history]
    figure = Figure(figsize=(8, 3), layout="constrained")
    axes = figure.subplots()
    for name in ("validation", "exploring"):
        axes.plot(minutes, [row[name] for row in history], ".-", label=name)
    axes.set(xlabel="minutes", ylabel="success", ylim=(-0.02, 1.02))
    axes.legend()
    page.figure(
        figure, "On fast physics. Validation runs the deterministic policy on held-out episodes."
    )
    if growth := job.preset.growth:
        rows = -(-len(growth) // 4)
        figure = Figure(figsize=(10, 2 * rows), layout="constrained")
        for index, name in enumerate(growth):
            axes = figure.add_subplot(rows, 4, index + 1, title=name, xlabel="minutes")
            low, high = ([row[f"{end}/{name}"] for row in history] for end in ("low", "high"))
            axes.fill_between(minutes, low, high, step="post", alpha=0.6)
            for final in job.preset.ranges[name]:
                axes.axhline(final, linestyle="--", color="grey")
        page.figure(figure, "Each range as it grew. The dashed lines are where it stops.")
    page.write(folder)
