"""Importing easy_handeye's result. That is usually the pose of the colour camera, not the depth."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from grasp_ungraspable.calibrate.camera import placed
from grasp_ungraspable.core import settings
from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.core.rig import Camera, Rig
from grasp_ungraspable.perception import mkv
from grasp_ungraspable.recording import depth_topics, transforms
from grasp_ungraspable.recording.bag import Bag

_DEPTH_OPTICAL = re.compile(r"depth.*optical|depth_camera_link$")
_KINECT_COLOUR = re.compile(r"rgb_camera_link$|(rgb|colou?r).*optical")


@dataclass(frozen=True)
class _Transform(settings.Settings):
    x: float
    y: float
    z: float
    qx: float
    qy: float
    qz: float
    qw: float


def read(path: Path) -> tuple[str, Array]:
    """The camera's frame and its pose in the base, from easy_handeye's file or easy_handeye2's."""
    data: Any = settings.read_mapping(path)
    try:
        given = data.get("parameters", data)
        frame, base = (str(given[f"{key}_base_frame"]).lstrip("/") for key in ("tracking", "robot"))
        values = data.get("transformation")
        if values is None:
            turn = {f"q{axis}": value for axis, value in data["transform"]["rotation"].items()}
            values = {**data["transform"]["translation"], **turn}
    except (AttributeError, KeyError, TypeError):
        raise InputError(
            f"{path} is not an easy_handeye result: it needs a transformation, "
            "tracking_base_frame and robot_base_frame"
        ) from None
    on_hand = str(given.get("eye_on_hand")).lower() in ("true", "yes", "1")
    if on_hand or given.get("calibration_type") == "eye_in_hand":
        raise InputError(f"{path} is for a camera on the hand; this one has to stand still")
    if base not in transforms.BASE_FRAMES:
        raise InputError(f"{path} gives the camera's pose in {base}, not in panda_link0")
    t = settings.validate(_Transform, values, f"{path}: transformation")
    try:
        return frame, Camera((t.x, t.y, t.z), (t.qx, t.qy, t.qz, t.qw)).T_base_camera
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def imported(path: Path, device: Path | None, rig: Rig) -> Rig:
    """The rig with the depth camera where this file puts it, and marked as not yet checked."""
    frame, T_base_frame = read(path)
    if not _DEPTH_OPTICAL.search(frame):
        if device is None:
            raise InputError(
                f"{path} is the pose of {frame}, not of the depth camera: give --device, this "
                "camera's .mkv recording or factory calibration, or a bag with its depth and tf"
            )
        T_base_frame = T_base_frame @ _T_frame_depth(frame, device)
    calibrated = dict(rig.calibrated)
    calibrated.pop("camera", None)
    return replace(rig, camera=placed(rig.camera, T_base_frame), calibrated=calibrated)


def _T_frame_depth(frame: str, device: Path) -> Array:
    """From this very device: units differ from the nominal by a degree, a centimetre at the bin."""
    suffix = device.suffix.lower()
    if suffix in (".mkv", ".json"):
        if not _KINECT_COLOUR.search(frame):
            raise InputError(f"{device} does not say where {frame} is: give --device a bag with tf")
        if suffix == ".mkv":
            return mkv.Recording(device).T_colour_depth
        with device.open("rb") as file:
            return mkv.read_calibration(file.read(settings.MAX_BYTES), device)[1]
    bag = Bag(device)
    tree = transforms.fixed_transforms(bag, repeated=True)
    depth = next(filter(_DEPTH_OPTICAL.search, tree), None)
    depth = depth or depth_topics.frame_of(bag, depth_topics.choose_depth(bag)[0])
    T_frame_depth = transforms.locate(bag, tree, depth, (frame,))
    if T_frame_depth is None:
        raise bag.error(f"has no fixed transforms from {frame} to {depth}")
    return T_frame_depth
