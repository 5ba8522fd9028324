"""The Kinect's capture thread and its recordings. With pyk4a installed, through the real SDK."""

import json
import queue
import time
from types import SimpleNamespace

import numpy as np
import pytest

from grasp_ungraspable.core import files
from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.hardware import kinect
from grasp_ungraspable.perception import mkv

MODE = "nfov_unbinned"
CAMERAS = [
    {
        "Location": "CALIBRATION_CameraLocationD0",
        "Intrinsics": {"ModelParameters": [0.5] * 4 + [0] * 10},
    },
    {
        "Location": "CALIBRATION_CameraLocationPV0",
        "Rt": {"Rotation": [1, 0, 0, 0, 1, 0, 0, 0, 1], "Translation": [0, 0, 0]},
    },
]


@pytest.fixture
def real():
    return files.outside_data("kinect") or pytest.skip(f"{files.DATA_VARIABLE} has no kinect")


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.002)
    return result


class Device:
    """Behaves as PyK4A does: a queue of captures, oldest first, and errors with no message."""

    calibration_raw = json.dumps({"CalibrationInformation": {"Cameras": CAMERAS}})

    def __init__(self):
        self.captures, self.opened, self.plugged_in, self.starts = queue.Queue(), False, True, 0

    def start(self):
        if self.opened or not self.plugged_in:
            raise RuntimeError
        self.opened, self.starts = True, self.starts + 1

    def stop(self):
        raise RuntimeError  # as after a crash, which leaves it open

    def close(self):
        self.opened = False

    def get_capture(self, timeout):
        assert timeout > 800  # the first frame takes that long
        capture = self.captures.get()
        if capture is None:
            raise RuntimeError
        return capture

    def expose(self, value, at, usb_delay=0.0):
        """`at` is on the computer's monotonic clock. The device's own started long before."""
        self.captures.put(
            SimpleNamespace(
                depth=None if value is None else np.full((576, 640), value, np.uint16),
                depth_timestamp_usec=round((at + 5000) * 1e6),
                depth_system_timestamp_nsec=round((at + usb_delay) * 1e9),
            )
        )


@pytest.fixture
def camera():
    device = Device()
    source = kinect.Kinect(MODE, lambda _: device, retry=0.01)
    yield device, source
    device.plugged_in = False
    device.captures.put(None)
    source.close()
    assert not device.opened


def test_field_a_slow_reader_gets_the_newest_frame_with_its_capture_time(camera):
    device, source = camera
    now, wall = time.monotonic(), time.time()
    assert source.newest() is None and source.problem == kinect.STARTING
    for index in range(15):
        device.expose(index, now - 1 + index / 30, usb_delay=0.2 * (index == 14))
    device.expose(None, now)  # a capture with no depth in it
    wait_for(device.captures.empty)
    capture = source.newest()
    assert capture.millimetres[0, 0] == 14 and source.newest() is None
    assert capture.stamp == pytest.approx(wall - 1 + 14 / 30, abs=0.1)


def test_field_errors_and_unplugging_are_retried_and_explained(camera):
    device, source = camera
    device.expose(1, time.monotonic())
    wait_for(source.newest)
    device.plugged_in = False
    device.captures.put(None)
    wait_for(lambda: "cannot open the Kinect" in source.problem and "plugged in" in source.problem)
    device.plugged_in = True
    device.expose(2, time.monotonic())
    assert wait_for(source.newest).millimetres[0, 0] == 2
    wait_for(lambda: not source.problem)
    assert device.starts == 2


def test_a_recording_gives_the_frame_and_calibration_that_the_sdk_gave(real):
    recording = mkv.Recording(real / "pyk4a_recording.mkv")
    (frame,) = recording.frames()
    with np.load(real / "kinect_nfov_frame.npz") as saved:
        assert np.array_equal(np.rint(frame.depth * 1000), saved["depth_mm"])
        assert frame.lens.camera_matrix == pytest.approx(saved["camera_matrix"], abs=1e-3)
        assert frame.lens.distortion == pytest.approx(saved["distortion_opencv"], abs=1e-6)
    assert np.linalg.norm(recording.T_colour_depth[:3, 3]) == pytest.approx(0.032, abs=0.001)
    assert not recording.truncated


def test_a_cut_or_damaged_recording_gives_what_it_has_or_a_message(real, tmp_path):
    whole, path = (real / "pyk4a_recording.mkv").read_bytes(), tmp_path / "cut.mkv"
    rng, counts = np.random.default_rng(0), set()
    for length in [0, 3, 100, 3000, *rng.integers(len(whole), size=30), len(whole) - 5]:
        content = bytearray(whole[:length])
        for position in rng.integers(0, 15_000, 5 * (length % 2) * (length > 15_000)):
            content[position] = rng.integers(256)
        path.write_bytes(content)
        try:
            counts.add(len(list(mkv.Recording(path).frames())))
        except InputError as error:
            assert "cut.mkv" in str(error)
    assert counts == {0, 1}


def test_the_capture_thread_reads_the_real_recording_through_pyk4a(real):
    pyk4a = pytest.importorskip("pyk4a", reason="the `kinect` extra is not installed")

    class Playback(pyk4a.PyK4APlayback):
        opened = property(lambda self: self._handle is not None)
        start, stop = pyk4a.PyK4APlayback.open, pyk4a.PyK4APlayback.close

        def get_capture(self, timeout):
            return self.get_next_capture()

    path = real / "pyk4a_recording.mkv"
    source = kinect.Kinect(MODE, lambda _: Playback(path, thread_safe=False), retry=0.01)
    capture = wait_for(source.newest)
    wait_for(source.newest)  # after the end of the file, as after any failure, it opens again
    source.close()
    (frame,) = mkv.Recording(path).frames()
    assert np.array_equal(capture.millimetres, np.rint(frame.depth * 1000))
    with Playback(path) as playback:
        sdk, depth = playback.calibration, pyk4a.CalibrationType.DEPTH
        assert capture.lens.camera_matrix == pytest.approx(sdk.get_camera_matrix(depth), abs=1e-3)
        for u, v in [(320, 288), (60, 300), (500, 100)]:
            point = sdk.convert_2d_to_3d((u, v), 1000, depth)
            assert 1000 * capture.lens.rays((576, 640))[v, u] == pytest.approx(point, abs=0.02)


@pytest.mark.parametrize("mode", kinect.MODES)
def test_field_pyk4a_is_asked_for_depth_alone_and_never_holds_up_other_threads(mode):
    pyk4a = pytest.importorskip("pyk4a", reason="the `kinect` extra is not installed")
    device = kinect.device(mode)
    assert device._config.color_resolution == pyk4a.ColorResolution.OFF
    assert device._config.depth_mode.name.replace("2X2", "") == mode.upper()
    assert not device.thread_safe
