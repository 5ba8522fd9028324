"""Depth from ROS messages: rclpy's or a bag reader's, ROS 2's or ROS 1's. It needs no ROS."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.perception.lens import MAX_PIXELS, Lens

_ENCODINGS = {"16UC1": "u2", "mono16": "u2", "32FC1": "f4", "64FC1": "f8"}
_DISTORTION_MODELS = ("", "plumb_bob", "rational_polynomial")
_FLOAT_FIELDS = {7: "f4", 8: "f8"}  # PointField's codes


@dataclass(frozen=True, eq=False)
class Frame:
    """A depth image in metres, with 0, NaN or infinity for no reading, and its capture time."""

    depth: Array
    lens: Lens
    stamp_ns: int

    @property
    def stamp(self) -> float:
        return self.stamp_ns / 1e9


def to_metres(millimetres: Array) -> Array:
    return np.divide(millimetres, np.float32(1000), dtype=np.float32)


def to_millimetres(depth: Array) -> Array:
    """As a 16UC1 image holds it."""
    return (np.where((depth > 0) & (depth < 65), depth, 0) * 1000 + 0.5).astype(np.uint16)


def stamp_ns(message: Any) -> int:
    return int(message.header.stamp.sec) * 10**9 + int(message.header.stamp.nanosec)


def read_lens(info: Any) -> Lens:
    """From a CameraInfo."""
    K, D = (info.k, info.d) if hasattr(info, "k") else (info.K, info.D)
    if not np.any(K):
        raise InputError("the camera info is empty: the camera's driver has no calibration")
    if info.distortion_model not in _DISTORTION_MODELS and np.any(D):
        raise InputError(
            f"the camera info has the distortion model {info.distortion_model!r}, "
            "not plumb_bob or rational_polynomial"
        )
    return Lens.from_matrix(np.reshape(K, (3, 3)), D)


def read_image(image: Any, info: Any) -> Frame:
    """From an Image, in whole millimetres or float metres, and its CameraInfo."""
    if image.encoding not in _ENCODINGS:
        raise InputError(
            f"the depth image has the unknown encoding {image.encoding!r}: "
            "it must be 16UC1 (millimetres) or 32FC1 (metres)"
        )
    if (info.height, info.width) not in ((image.height, image.width), (0, 0)):
        raise InputError(
            f"the depth image is {image.width}x{image.height} and its camera info "
            f"{info.width}x{info.height}: the info is another camera's"
        )
    kind = _ENCODINGS[image.encoding]
    values = _field(image, "depth image", kind, 0, image.step, int(kind[1]))
    if kind == "u2":
        depth = to_metres(values)
    else:  # to a tenth of a millimetre, so that whole millimetres are the same to the last bit
        with np.errstate(over="ignore"):
            depth = values.astype(np.float32).round(4)
    return Frame(depth, read_lens(info), stamp_ns(image))


def read_cloud(cloud: Any) -> Array:
    """A PointCloud2's x, y and z, as (3, rows, columns) in its own frame. Other fields are left."""
    fields = {field.name.lower(): field for field in cloud.fields}
    if any(axis not in fields or fields[axis].datatype not in _FLOAT_FIELDS for axis in "xyz"):
        raise InputError(f"the cloud has no float x, y and z among its fields {', '.join(fields)}")
    row_step = max(cloud.row_step, cloud.width * cloud.point_step) if cloud.height > 1 else 0
    axes = [
        _field(cloud, "cloud", _FLOAT_FIELDS[f.datatype], f.offset, row_step, cloud.point_step)
        for f in (fields[axis] for axis in "xyz")
    ]
    return np.stack(axes, dtype=np.float32)


def _field(message: Any, name: str, kind: str, offset: int, row_step: int, step: int) -> Array:
    """One number for each row and column of a message's data, with no copy."""
    rows, columns, data = int(message.height), int(message.width), memoryview(message.data)
    if not 0 < rows * columns <= MAX_PIXELS:
        raise InputError(f"the {name} is {columns}x{rows}: it needs 1 to {MAX_PIXELS:,} points")
    needed = offset + (rows - 1) * row_step + (columns - 1) * step + int(kind[1])
    if data.nbytes < needed or (rows > 1 and row_step < columns * step):
        raise InputError(f"the {name} is cut short: {data.nbytes} bytes for {columns}x{rows}")
    order = ">" if message.is_bigendian else "<"
    return np.ndarray((rows, columns), order + kind, data, offset, (row_step, step))
