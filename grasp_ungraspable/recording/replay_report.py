"""A replay's results: poses.csv, summary.json, and a page for finding out what went wrong."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy.spatial.transform import Rotation

from grasp_ungraspable.core import files
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.perception.template import template_of
from grasp_ungraspable.recording.page import Page
from grasp_ungraspable.recording.replay import COMPARED, RECORDED, TRUE, Moment, Replay
from grasp_ungraspable.recording.timeline import FIT_FIELDS, difference

VERSION = 1
_MAX_LOSSES = 50  # listed, the longest first
_MAX_POINTS = 2000  # on a line; beyond that it shows the extremes of each stretch
_OTHERS = {
    RECORDED: "the recorded poses",
    TRUE: "the twin's true poses",
    COMPARED: "the second settings",
}
Differences = dict[str, tuple[Array, Array, Array]]


def write(replay: Replay, folder: Path) -> dict[str, Any]:
    """Write all three, and return the summary."""
    symmetries = template_of(replay.source.shape).symmetries
    differences = {
        name: difference(replay.timeline, other, symmetries)
        for name, other in replay.others.items()
    }
    summary = _summary(replay, differences)
    files.write_atomically(folder / "poses.csv", replay.timeline.to_csv())
    files.write_json(folder / "summary.json", summary)
    _page(replay, summary, differences).write(folder)
    return summary


def missing_frames(stamps: Array, announced: int) -> int:
    """Frames that the camera sent and the bag lacks: by their camera infos, or by the gaps."""
    gaps = np.diff(np.unique(stamps))
    skipped = np.maximum(np.rint(gaps / np.median(gaps)) - 1, 0).sum() if len(gaps) else 0
    unmatched = announced - len(stamps)
    return int(max(unmatched if unmatched > 1 else 0, skipped))  # one may straddle the bag's end


def _summary(replay: Replay, differences: Differences) -> dict[str, Any]:
    source, timeline, rows = replay.source, replay.timeline, replay.timeline.rows
    missing = missing_frames(np.append(rows["stamp"], replay.skipped).astype(int), source.announced)
    warnings = source.warnings
    if missing and not (source.run and source.run.record == "thinned"):
        warnings.append(f"{missing} depth frames are missing from the recording")
    return {
        "version": VERSION,
        "frames": len(rows),
        "tracked": len(timeline.tracked),
        "seconds": float(np.ptp(rows["stamp"]) / 1e9),
        "missing_frames": missing,
        "skipped_frames": len(replay.skipped),
        "frames_with_joints": int(np.isfinite(rows["arm"][:, 0]).sum()),
        "lost": dict(Counter(timeline.statuses[code] for code in rows["status"].tolist() if code)),
        "median_update_ms": round(float(np.median(rows["milliseconds"])), 2),
        "differences": {
            name: {
                "tracked": len(replay.others[name].tracked),
                "frames_in_common": len(stamps),
                "median_mm": 1e3 * float(np.median(metres)) if len(stamps) else None,
                "max_mm": 1e3 * float(metres.max()) if len(stamps) else None,
                "max_degrees": float(np.degrees(radians.max())) if len(stamps) else None,
            }
            for name, (stamps, metres, radians) in differences.items()
        },
        "source": source.facts,
        "warnings": warnings,
    }


def _page(replay: Replay, summary: dict[str, Any], differences: Differences) -> Page:
    page, stamps = Page(f"Replay of {replay.source.path.name}"), replay.timeline.rows["stamp"]
    page.paragraph(
        f"{summary['tracked']} of {summary['frames']} frames tracked, over "
        f"{summary['seconds']:.1f} s from the stamp {stamps[0] / 1e9:.3f}."
    )
    for warning in summary["warnings"]:
        page.paragraph(f"Warning: {warning}.")
    counts = {
        "frames with the arm's joints": summary["frames_with_joints"],
        "frames thinned or dropped when recording": summary["missing_frames"],
        "frames left out, as the live tracker did": summary["skipped_frames"],
    }
    page.table(("Input", ""), [*summary["source"].items(), *counts.items()])

    page.heading("Timeline")
    page.figure(_timeline(replay, differences), "Red bands are stretches with no pose.")
    if differences:
        page.heading("Differences")
        header = ("From", "Its poses", "In common", "Median, mm", "Worst, mm", "Worst, degrees")
        rows = (
            (
                _OTHERS[name],
                *(f"{v:.3f}" if isinstance(v, float) else v or 0 for v in found.values()),
            )
            for name, found in summary["differences"].items()
        )
        page.table(header, rows)

    page.heading("Where tracking was lost")
    losses = sorted(replay.timeline.losses(), key=lambda loss: loss[0] - loss[1])
    seconds = (stamps - stamps[0]) / 1e9
    if losses:
        page.paragraph(f"{len(losses)} stretches; up to {_MAX_LOSSES} of the longest are listed.")
        listed = sorted(losses[:_MAX_LOSSES])
        page.table(
            ("From, s", "To, s", "Frames", "Why"),
            ((f"{seconds[a]:.2f}", f"{seconds[b - 1]:.2f}", b - a, why) for a, b, why in listed),
        )
    else:
        page.paragraph("It never was.")

    if replay.worst:
        page.heading("The worst frames")
    for moment in replay.worst:
        update = moment.update
        fit = [f"{k} {v:.3g}" for k, v in vars(update.fit).items()] if update.fit else []
        page.figure(
            _picture(replay, moment),
            f"At {(update.stamp_ns - stamps[0]) / 1e9:.2f} s: {', '.join([update.status, *fit])}. "
            "Blue is what the camera saw, and red the template at the tracker's best try.",
        )
    return page


def _timeline(replay: Replay, differences: Differences) -> Figure:
    rows, start = replay.timeline.rows, replay.timeline.rows["stamp"][0]
    labels = ["position, m", "angle, degrees", "fit", "rmse, mm", "time, ms"]
    labels += ["difference, mm"] * bool(differences)
    figure = Figure(figsize=(10, 1.6 * len(labels)))
    figure.subplots_adjust(0.08, 0.06, 0.8, 0.98, hspace=0.12)
    axes = figure.subplots(len(labels), sharex=True)

    def plot(row: int, label: str, values: Array, stamps: Array = rows["stamp"]) -> None:
        seconds, starts = (
            (stamps - start) / 1e9,
            np.arange(0, len(values), 1 + len(values) // _MAX_POINTS),
        )
        if len(starts) < len(values):
            extremes = [extreme.reduceat(values, starts) for extreme in (np.fmin, np.fmax)]
            seconds, values = np.repeat(seconds[starts], 2), np.ravel(extremes, order="F")
        axes[row].plot(seconds, values, label=label, lw=0.8, marker="." * (len(values) < 200))

    good = rows["status"] == 0
    position, angles = np.full((2, len(rows), 3), np.nan)
    position[good] = rows["pose"][good, :3]
    if good.any():  # pitch first, since a pivot takes it through a right angle
        angles[good] = Rotation.from_quat(rows["pose"][good, 3:]).as_euler("yxz", degrees=True)
    for i, angle in enumerate(("pitch", "roll", "yaw")):
        plot(0, "xyz"[i], position[:, i])
        plot(1, angle, angles[:, i])
    for name, values in zip(FIT_FIELDS, rows["fit"].T, strict=True):
        plot(3, name, 1e3 * values) if name == "rmse" else plot(2, name, values.clip(0, 1))
    plot(4, "update, CPU", rows["milliseconds"])
    plot(4, "capture to bag", 1e3 * rows["latency"])
    if replay.live:
        plot(
            4, "capture to live pose", 1e3 * replay.live.rows["latency"], replay.live.rows["stamp"]
        )
    for name, (stamps, metres, _) in differences.items():
        plot(5, name, 1e3 * metres, stamps)

    seconds = (np.append(rows["stamp"], rows["stamp"][-1]) - start) / 1e9
    bands = [(seconds[a], seconds[b] - seconds[a]) for a, b, _ in replay.timeline.losses()]
    for axis, label in zip(axes, labels, strict=True):
        axis.broken_barh(bands, (0, 1), transform=axis.get_xaxis_transform(), color="r", alpha=0.15)
        axis.set_ylabel(label)
        axis.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    axes[-1].set_xlabel("seconds")
    return figure


def _picture(replay: Replay, moment: Moment) -> Figure:
    figure = Figure(figsize=(10, 3))
    figure.subplots_adjust(0.01, 0.1, 0.99, 0.9, wspace=0.25)
    image, *views = figure.subplots(1, 3)
    depth = moment.frame.depth[::2, ::2]
    image.imshow(np.where((depth > 0) & (depth < 2.5), depth, np.nan), cmap="viridis_r")
    image.set(title="depth", xticks=[], yticks=[])
    clouds = replay.session.clouds(moment.frame, moment.update)
    for axis, up, title in zip(
        views, (2, 1), ("from the side: x, z", "from above: x, y"), strict=True
    ):
        for points, colour, size in zip(clouds, ("tab:blue", "red"), (1.5, 3.5), strict=True):
            axis.plot(points[:, 0], points[:, up], ".", color=colour, ms=size, mew=0)
        axis.set(title=title, aspect="equal", adjustable="datalim")
    return figure
