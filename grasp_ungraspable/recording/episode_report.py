"""report.html for a run of episodes: the paper's Tables 4 and 5, an animation, and the poses."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy.spatial.transform import Rotation

from grasp_ungraspable.control import failures
from grasp_ungraspable.recording import animation
from grasp_ungraspable.recording.episodes import EpisodeLog, Result, Trace, Track
from grasp_ungraspable.recording.page import Page

_PICTURES = 40
_PLAYBACK = 2.0
_AXES = ("x (cm)", "y (cm)", "z (cm)", "roll (degrees)", "pitch (degrees)", "yaw (degrees)")


def write(log: EpisodeLog, folder: Path) -> None:
    where = "in the twin" if log.settings["simulated"] else "on the robot"
    page = Page(f"Lifted {log.successes} of {log.episodes} {where}")
    size = " x ".join(f"{edge * 100:.1f}" for edge in log.shape.size)
    mass = log.settings["mass"]
    weight = f"{mass * 1000:.0f}" if mass else "not given"
    page.table(
        ("Object", "Bounding box (cm)", "Weight (g)", "Policy", "Success"),
        [(log.shape.name, size, weight, log.settings["policy"], f"{log.successes}/{log.episodes}")],
    )
    for success in sorted(log.shown, reverse=True):
        _show(page, log, *log.shown[success])

    page.heading("Failures")
    failed = log.episodes - log.successes
    counts = [log.failures[name] for name in failures.CLASSES]
    shares = [f"{count / max(failed, 1):.1%}" for count in counts]
    page.table(("", *failures.CLASSES), [("Total", *counts), ("Percentage", *shares)])

    page.heading("Episodes" if len(log.results) == log.episodes else "The first episodes")
    page.table(
        ("Episode", "Result", "Seconds", "Steps", "Height (cm)", "Pose error (mm)", "Reason"),
        [
            (
                result.episode,
                result.failure or "lifted",
                f"{result.seconds:.1f}",
                result.steps,
                "" if result.clearance is None else f"{result.clearance * 100:.1f}",
                "" if result.tracking_error_mm is None else f"{result.tracking_error_mm:.1f}",
                result.reason,
            )
            for result in log.results
        ],
    )
    page.write(folder)


def animate(
    log: EpisodeLog, trace: Trace, pictures: int = _PICTURES, oversample: float = 1.0
) -> bytes:
    """The episode as a WebP, at twice its speed."""
    first, last = trace.arm.stamps[0], trace.arm.stamps[-1]
    stamps = np.linspace(first, last, min(pictures, len(trace.arm.stamps)))
    studio = animation.Studio(log.shape, log.rig.bin, oversample)
    frames = [
        studio.picture(arm.joints, arm.gripper_width, T_base_object)
        for arm, T_base_object in zip(trace.arm.at(stamps), trace.object.at(stamps), strict=True)
    ]
    return animation.webp(frames, max((last - first) / len(frames) / _PLAYBACK, 0.02))


def _show(page: Page, log: EpisodeLog, result: Result, trace: Trace) -> None:
    page.heading(f"Episode {result.episode}: {result.failure or 'lifted'}")
    if result.reason:
        page.paragraph(result.reason)
    pose = "true" if trace.truth.stamps else "estimated"
    caption = f"At twice the speed, with the object at its {pose} pose and two bin walls left out."
    page.image(animate(log, trace), "webp", caption)

    figure = Figure(figsize=(10, 5))
    figure.subplots_adjust(0.06, 0.1, 0.99, 0.94, wspace=0.22, hspace=0.32)
    axes = figure.subplots(2, 3, sharex=True).ravel()
    for track, style, label in ((trace.truth, "-", "true"), (trace.estimate, ".", "estimated")):
        if track.stamps:
            for plot, values in zip(axes, _coordinates(track).T, strict=True):
                plot.plot(np.subtract(track.stamps, trace.began), values, style, ms=4, label=label)
    for plot, name in zip(axes, _AXES, strict=True):
        plot.set_title(name, fontsize=10)
    axes[0].legend()
    axes[4].set_xlabel("seconds")
    page.figure(figure, "The object's pose in the robot's base frame.")


def _coordinates(track: Track) -> np.ndarray:
    """Pitch is the middle of no Euler triple here, since a pivot takes it to 90 degrees."""
    T = np.array(track.values)
    pitch, roll, yaw = Rotation.from_matrix(T[:, :3, :3]).as_euler("yxz", degrees=True).T
    return np.column_stack([T[:, :3, 3] * 100, roll, pitch, yaw])
