"""A live Azure Kinect, through pyk4a."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.core.rig import DepthMode
from grasp_ungraspable.perception import mkv
from grasp_ungraspable.perception.kinect_modes import MODES
from grasp_ungraspable.perception.lens import Lens

STARTING = "the Kinect is starting"
_TIMEOUT_MS = 2000  # the first frame takes 0.8 s
_SDK_MODES = {"nfov_binned": "NFOV_2X2BINNED", "wfov_binned": "WFOV_2X2BINNED"}
_ADVICE = {
    "open": "is it plugged in, powered and free of other programs? After a crash, replug it",
    "read": "it was unplugged, or its depth engine failed (that needs OpenGL 4.4)",
}


@dataclass(frozen=True, eq=False)
class Capture:
    millimetres: Array
    lens: Lens
    stamp: float  # of the exposure, in seconds since the epoch


def device(mode: DepthMode) -> Any:
    """The first Kinect, not yet started. Colour stays off: its decoder's errors stop capture."""
    os.environ.setdefault("K4A_ENABLE_LOG_TO_STDOUT", "0")  # four lines for each failed try
    try:
        import pyk4a
    except ImportError as error:
        raise InputError(
            f"the Kinect needs pyk4a, which does not import ({error}): install the `kinect` extra"
        ) from None
    config = pyk4a.Config(
        color_resolution=pyk4a.ColorResolution.OFF,
        depth_mode=pyk4a.DepthMode[_SDK_MODES.get(mode, mode.upper())],
        camera_fps=pyk4a.FPS.FPS_15 if mode == "wfov_unbinned" else pyk4a.FPS.FPS_30,
        synchronized_images_only=False,
    )
    return pyk4a.PyK4A(config, thread_safe=False)  # or it holds the GIL while it waits for a frame


class Kinect:
    """Drains the camera on a thread, since the SDK queues frames and hands out the oldest.

    Any failure closes the camera and opens it again, for as long as it takes. `problem` says what
    is wrong meanwhile, and is empty while frames arrive.
    """

    def __init__(
        self, mode: DepthMode, make: Callable[[DepthMode], Any] = device, retry: float = 1.0
    ) -> None:
        self.problem = STARTING
        self._mode, self._make, self._retry = mode, make, retry
        self._newest: deque[Capture] = deque(maxlen=1)
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, args=(make(mode),), daemon=True)
        self._thread.start()

    def newest(self) -> Capture | None:
        """The latest capture, once. Never waits."""
        return self._newest.pop() if self._newest else None

    def close(self) -> None:
        self._closing.set()
        self._thread.join(2 * _TIMEOUT_MS / 1000)

    def _run(self, camera: Any) -> None:
        failures = 0
        while not self._closing.is_set():
            doing = "open"
            try:
                camera.start()
                doing = "read"
                self._drain(camera)
            except Exception as error:  # pyk4a's have no message, and no common base but this
                failures = failures + 1 if self.problem else 1
                self.problem = (
                    f"cannot {doing} the Kinect ({type(error).__name__}, try {failures}): "
                    f"{_ADVICE[doing]}"
                )
            _release(camera)
            self._closing.wait(self._retry)
            camera = self._make(self._mode)

    def _drain(self, camera: Any) -> None:
        sensor, _ = mkv.read_calibration(camera.calibration_raw, "the Kinect")
        lens = MODES[self._mode].lens(sensor)
        # The device stamps each exposure on its own clock, and the SDK each arrival over USB on the
        # computer's. The quickest recent arrival ties the two, whatever the queues add after it.
        offsets: deque[float] = deque(maxlen=150)
        last_depth = time.monotonic()
        while not self._closing.is_set():
            capture = camera.get_capture(timeout=_TIMEOUT_MS)
            if capture.depth is None:
                if time.monotonic() - last_depth > _TIMEOUT_MS / 1000:
                    raise TimeoutError
                continue
            last_depth, exposed = time.monotonic(), capture.depth_timestamp_usec / 1e6
            offsets.append((capture.depth_system_timestamp_nsec / 1e9 or last_depth) - exposed)
            stamp = exposed + min(offsets) + time.time() - time.monotonic()
            self._newest.append(Capture(capture.depth, lens, stamp))
            self.problem = ""


def _release(camera: Any) -> None:
    """A camera that is left open cannot be opened again, so close it even if stopping fails."""
    for action in (camera.stop, camera.close):
        try:
            if camera.opened:
                action()
        except Exception:  # it has failed already, and that has been reported
            continue
