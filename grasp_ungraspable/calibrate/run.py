"""One `calibrate` command: the parts in turn, the rig files, and the report."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from grasp_ungraspable.calibrate import handeye, twin
from grasp_ungraspable.calibrate.procedures import Procedure
from grasp_ungraspable.calibrate.result import Part, Result
from grasp_ungraspable.core import files, settings
from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.core.rig import Rig
from grasp_ungraspable.recording.page import Page

VERSION = 1
Say = Callable[[str], object]


class Calibration:
    """Good results go to `folder`/rig.yaml and, if there is one, to the rig file that is `kept`."""

    def __init__(self, rig: Rig, folder: Path, kept: Path | None, say: Say = print) -> None:
        self.rig, self._folder, self._kept, self._say = rig, folder, kept, say
        self._results: list[Result] = []
        self._summary: dict[str, Any] = {"version": VERSION, "saved": [], "parts": {}}

    def measure(
        self, procedure: Procedure, parts: Sequence[Part], truth: Rig | None = None
    ) -> None:
        """Stops at the first poor result, with InputError, and leaves a report either way."""
        try:
            for part in parts:
                self._take(procedure.run(part, self.rig), truth)
        except InputError as error:
            self._summary["problem"] = str(error)
            raise
        finally:
            self._report()

    def measure_twin(self, parts: Sequence[Part], seed: int) -> None:
        truth = twin.hidden_rig(seed, self.rig)
        self.rig = replace(self.rig, calibrated={})
        self._summary |= {"seed": seed, "truth": settings.to_data(truth)}
        if "bin" in parts and "camera" not in parts:  # the bin is seen through the camera
            parts = ["camera", *parts]
        station = twin.TwinStation(truth, self.rig, seed)
        self.measure(Procedure(station, confirm=lambda _: None), parts, truth)

    def take_handeye(self, path: Path, device: Path | None) -> None:
        rig = handeye.imported(path, device, self.rig)
        if "camera" in self.rig.calibrated:
            raise InputError(
                f"the camera in {self._kept} is measured to {self.rig.calibrated['camera']:g} mm, "
                "and an import has no error estimate: give --rig another file to import into"
            )
        self._summary["imported"] = str(path)
        self._save(rig)
        self._say("imported, not yet checked: `calibrate bin` checks it, with the hand in view")
        self._report()

    def _take(self, result: Result, truth: Rig | None) -> None:
        self._results.append(result)
        figures = {"held_out_mm": result.held_out_mm, **result.details}
        line = f"{result.part}: {result.held_out_mm:.1f} mm off on held-out data"
        if truth:
            figures |= twin.errors(result.part, result.rig, truth)
            line += f", and {figures['error_mm']:.1f} mm from the twin's hidden truth"
        self._summary["parts"][result.part] = figures = {k: round(v, 3) for k, v in figures.items()}
        for key in figures.keys() & {"held_out_mm", "error_mm"}:  # the worst part's
            self._summary[key] = max(figures[key], self._summary.get(key, 0))
        self._say(line)
        if result.poor:
            raise InputError(f"the {result.part}'s calibration is not saved: {result.poor}")
        self._save(result.rig, simulated=truth is not None)

    def _save(self, rig: Rig, simulated: bool = False) -> None:
        self.rig = rig
        # A real arm accepts only a calibrated rig, so one that was measured in the twin is not.
        (replace(rig, calibrated={}) if simulated else rig).save(self._folder / "rig.yaml")
        if self._kept:
            if self._kept.exists() and not self._summary["saved"]:
                files.write_atomically(self._folder / "rig_before.yaml", self._kept.read_bytes())
            self._kept.parent.mkdir(parents=True, exist_ok=True)
            rig.save(self._kept.resolve())
        self._summary["saved"] = [str(p) for p in (self._folder / "rig.yaml", self._kept) if p]

    def _report(self) -> None:
        summary, page = self._summary, Page("Calibration")
        files.write_json(self._folder / "summary.json", summary)
        if "problem" in summary:
            page.paragraph(f"Stopped: {summary['problem']}.")
        if "truth" in summary:
            page.paragraph(f"In the twin, against the hidden rig of seed {summary['seed']}.")
        if "imported" in summary:
            page.paragraph(f"The camera's pose is from {summary['imported']}, and not yet checked.")
        saved = f"saved to {' and '.join(summary['saved']) or 'no file'}"
        page.paragraph(f"The rig is {saved}.")
        for result in self._results:
            page.heading(result.part.capitalize())
            figures = summary["parts"][result.part].items()
            page.table(("Figure", "Value"), ((k.replace("_", " "), f"{v:.3g}") for k, v in figures))
            page.figure(result.figure, result.caption)
        page.heading("The rig")
        data = settings.to_data(self.rig)
        page.table(
            ("Setting", "Value"),
            (
                (f"{part}.{k}", v)
                for part in ("camera", "bin", "arm")
                for k, v in data[part].items()
            ),
        )
        page.write(self._folder)
        self._say(f"rig {saved}\nreport: {self._folder / 'report.html'}")
