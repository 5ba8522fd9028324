"""The Azure Kinect's recordings, read without its SDK: Matroska, with raw depth and calibration."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np

from grasp_ungraspable.core import poses
from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.perception.kinect_modes import MODES, SENSOR_PIXELS
from grasp_ungraspable.perception.lens import Lens
from grasp_ungraspable.perception.messages import Frame, to_metres

_MAGIC = b"\x1a\x45\xdf\xa3"
# Matroska's element ids. To step into a container is to read on.
_SEGMENT, _CLUSTER, _BLOCKS = 0x18538067, 0x1F43B675, (0xA1, 0xA3)
_CONTAINERS = {_SEGMENT, _CLUSTER, 0x1549A966, 0x1654AE6B, 0xAE, 0xE0, 0x1941A469, 0x61A7, 0xA0}
_TICK, _CLUSTER_TIME, _FILE_DATA = 0x2AD7B1, 0xE7, 0x465C
_TRACK_NUMBER, _TRACK_NAME, _WIDTH, _HEIGHT = 0xD7, 0x536E, 0xB0, 0xBA
_MAX_HEADER_BYTES = 1 << 20


class Recording:
    """A `.mkv` from k4arecorder. After `frames`, `truncated` says if the file was cut short."""

    def __init__(self, path: Path | str) -> None:
        self.path, self.truncated = Path(path), False
        self._tick, self._calibration = 1_000_000, b""
        tracks: list[dict[int, bytes]] = [{}]
        for element, size, file in self._elements():
            if element == _CLUSTER:
                break
            if element == 0xAE:
                tracks.append({})
            elif element not in _CONTAINERS and size < _MAX_HEADER_BYTES:
                value = tracks[-1][element] = file.read(size)
                if element == _TICK:
                    self._tick = _number(value)
                if element == _FILE_DATA and b"CalibrationInformation" in value:
                    self._calibration = value
        depth = [track for track in tracks if track.get(_TRACK_NAME, b"").rstrip(b"\0") == b"DEPTH"]
        if not depth or not self._calibration:
            lacks = "calibration" if depth else "DEPTH track"
            cause = "is cut short before its first frame" if self.truncated else f"has no {lacks}"
            raise InputError(f"{path} {cause}")
        self._track, *shape = (
            _number(depth[0].get(key, b"")) for key in (_TRACK_NUMBER, _HEIGHT, _WIDTH)
        )
        modes = [mode for mode in MODES.values() if list(mode.shape) == shape]
        if not modes:
            raise InputError(f"{path} has depth of {shape[1]}x{shape[0]}, which is no Kinect's")
        self.shape = modes[0].shape
        sensor, self.T_colour_depth = read_calibration(self._calibration, path)
        self.lens = modes[0].lens(sensor)

    def frames(self) -> Iterator[Frame]:
        """Stamped from the start of the recording. Colour and infrared are never read."""
        cluster_time, length = 0, 2 * self.shape[0] * self.shape[1]
        for element, size, file in self._elements():
            if element == _CLUSTER_TIME:
                cluster_time = _number(file.read(min(size, 8)))
            elif (
                element in _BLOCKS and size == length + 4 and file.read(1)[0] == 0x80 | self._track
            ):
                ticks = cluster_time + int.from_bytes(file.read(3)[:2], "big", signed=True)
                millimetres = np.frombuffer(file.read(length), ">u2").reshape(self.shape)
                yield Frame(to_metres(millimetres), self.lens, ticks * self._tick)

    def _elements(self) -> Iterator[tuple[int, int, BinaryIO]]:
        """Each whole element's id and size, with the file at the start of its content."""
        try:
            file = self.path.open("rb")
        except OSError as error:
            raise InputError(f"cannot read {self.path}: {error.strerror}") from None
        with file:
            end = self.path.stat().st_size
            if file.read(4) != _MAGIC:
                raise InputError(f"{self.path} is {'not a Matroska recording' if end else 'empty'}")
            position = 0
            while position < end:
                file.seek(position)
                element, length = _variable(file), _variable(file)
                size = _number(length) & ((1 << 7 * len(length)) - 1)
                position = file.tell() + (0 if _number(element) in _CONTAINERS else size)
                if not element or not length or position > end:
                    self.truncated = True
                    return
                yield _number(element), size, file


def read_calibration(text: bytes | str, source: object) -> tuple[Lens, Array]:
    """From a Kinect's factory calibration, as JSON: the depth sensor's lens, and T_colour_depth."""
    try:
        raw = text.encode() if isinstance(text, str) else text
        cameras = json.loads(raw.rstrip(b"\0"))["CalibrationInformation"]["Cameras"]
        by_place = {
            camera["Location"].removeprefix("CALIBRATION_Camera"): camera for camera in cameras
        }
        parameters = by_place["LocationD0"]["Intrinsics"]["ModelParameters"]
        cx, cy, fx, fy = (SENSOR_PIXELS * value for value in parameters[:4])
        k1, k2, k3, k4, k5, k6, _, _, p2, p1 = parameters[4:14]
        lens = Lens.from_matrix(
            [[fx, 0, cx], [0, fy, cy], [0, 0, 1]], (k1, k2, p1, p2, k3, k4, k5, k6)
        )
        colour = by_place["LocationPV0"]["Rt"]
        return lens, poses.pose(colour["Translation"], np.reshape(colour["Rotation"], (3, 3)))
    except (AttributeError, KeyError, TypeError, ValueError):
        raise InputError(f"{source} does not hold a Kinect's factory calibration") from None


def _number(content: bytes) -> int:
    return int.from_bytes(content, "big")


def _variable(file: BinaryIO) -> bytes:
    """An integer whose leading zeros count its further bytes. Empty if there is none."""
    first = file.read(1)
    if first in (b"", b"\0"):
        return b""
    more = 8 - first[0].bit_length()
    rest = file.read(more)
    return first + rest if len(rest) == more else b""
