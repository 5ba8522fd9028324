"""What to keep of a run: everything small, and as much depth as a budget of bytes allows."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Literal

from grasp_ungraspable.recording import run_settings, transforms
from grasp_ungraspable.recording.bag import types
from grasp_ungraspable.recording.run_settings import RunSettings
from grasp_ungraspable.recording.writer import BagWriter

Mode = Literal["thinned", "all", "off"]
GIGABYTES_PER_HOUR = 4.5
FLUSH_SECONDS = 0.4


class _Budget:
    """Bytes that may be written: earned at a steady rate, and saved up to a limit."""

    def __init__(self, per_second: float, limit: float) -> None:
        self._per_second, self._limit = per_second, limit
        self._left, self._seconds, self._written = limit, float("inf"), 0

    def allows(self, seconds: float, written: int) -> bool:
        earned = max(seconds - self._seconds, 0) * self._per_second
        self._left = min(self._left + earned - (written - self._written), self._limit)
        self._seconds, self._written = seconds, written
        return self._left > 0


class Recorder:
    """No call raises over the disk: the recording stops, and `stopped` says why. Times are ns."""

    def __init__(
        self,
        folder: Path,
        run: RunSettings,
        depth_frame: str,
        gigabytes_per_hour: float = GIGABYTES_PER_HOUR,
    ) -> None:
        self.folder, self._run, self._depth_frame = folder, run, depth_frame
        self.stopped = ""
        self.frames = self.thinned = 0  # depth frames written, and left out on purpose
        self._writer: BagWriter | None = None
        self._flushed = 0
        # A twin can run faster than the wall clock, so the budget holds on both clocks.
        self._by_run = _Budget(gigabytes_per_hour * 1e9 / 3600, 0.5e6)
        self._by_wall = _Budget(gigabytes_per_hour * 1e9 / 3600, 100e6)

    def write(self, topic: str, type_name: str, now: int, cdr: bytes, latched: bool) -> None:
        def write(writer: BagWriter) -> None:
            writer.add_topic(topic, type_name, latched)
            writer.write(topic, now, cdr)

        self._attempt(now, write)
        if now - self._flushed > FLUSH_SECONDS * 1e9:
            self.flush(now)

    def write_depth(self, topic: str, type_name: str, now: int, cdr: bytes) -> None:
        written = self._writer.bytes_written if self._writer else 0
        by_run = self._by_run.allows(now / 1e9, written)
        by_wall = self._by_wall.allows(time.monotonic(), written)
        if self._run.record == "thinned" and not (by_run and by_wall):
            self.thinned += 1
            return
        self.flush(now)  # a frame gets a chunk of its own, which a reader of the rest can pass over
        self.write(topic, type_name, now, cdr, latched=False)
        self.flush(now)
        self.frames += not self.stopped

    def flush(self, now: int) -> None:
        self._flushed = now
        if self._writer:
            self._attempt(now, BagWriter.flush)

    def close(self, now: int) -> None:
        self._attempt(now, BagWriter.close)

    def _attempt(self, now: int, action: Callable[[BagWriter], None]) -> None:
        if self.stopped:
            return
        try:
            action(self._writer or self._begin(now))
        except OSError as error:
            self.stopped = f"recording to {self.folder} stopped: {error.strerror}"
            if self._writer:
                self._writer.close()

    def _begin(self, now: int) -> BagWriter:
        """At the first message, by when a simulated clock has started."""
        self._writer = writer = BagWriter(self.folder)
        text = types().types[run_settings.TYPE](self._run.to_text())
        writer.add_topic(run_settings.TOPIC, run_settings.TYPE, latched=True)
        writer.write_message(run_settings.TOPIC, now, text)
        T_base_camera = self._run.rig.camera.T_base_camera
        camera = transforms.tf_message(transforms.BASE_FRAMES[0], self._depth_frame, T_base_camera)
        writer.add_topic("/tf_static", transforms.TF_MESSAGE, latched=True)
        writer.write_message("/tf_static", now, camera)
        return writer
