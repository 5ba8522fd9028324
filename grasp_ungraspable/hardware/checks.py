"""What `doctor` concludes from the installation, the rig and a few seconds of each device."""

import platform
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from importlib import metadata
from typing import Any

import numpy as np

from grasp_ungraspable.control import guards
from grasp_ungraspable.control.interlock import MAX_STATE_AGE, tcp_mismatch
from grasp_ungraspable.control.policy import Policy
from grasp_ungraspable.control.senses import ArmSample
from grasp_ungraspable.core import kinematics, objects, poses
from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.core.rig import Bin, Rig
from grasp_ungraspable.perception.kinect_modes import MODES
from grasp_ungraspable.perception.messages import Frame

_LIBRARIES = ("numpy", "open3d-cpu", "onnxruntime", "frankapy", "franky-control", "pyk4a-bundle")
_LEAST_ARM_RATE, _LEAST_FRAME_RATE = 20.0, 4.0
_OLDEST_FRAME = 0.5
_FURTHEST = 1.5  # metres; beyond it a box is too few pixels
_RESTING_FORCE = 10.0
_FLOOR_TOLERANCE = 0.012


@dataclass(frozen=True)
class Finding:
    """`fix` is empty if all is well."""

    subject: str
    text: str
    fix: str = ""


@dataclass
class Readings:
    """What a device sent while it was watched. Times are of arrival."""

    problem: str = ""
    times: list[float] = field(default_factory=list)
    ages: list[float] = field(default_factory=list)
    arm: ArmSample | None = None
    force: Array = field(default_factory=lambda: np.zeros(3))
    frame: Frame | None = None


def _judge(subject: str, text: str, passed: object, fix: str) -> Finding:
    return Finding(subject, text, "" if passed else fix)


def check_versions() -> Iterator[Finding]:
    installed = {d.name.lower().replace("_", "-"): d.version for d in metadata.distributions()}
    found = [f"{name} {installed[name]}" for name in _LIBRARIES if name in installed]
    yield Finding("versions", ", ".join([f"Python {platform.python_version()}", *found]))
    if installed.get("pyk4a-bundle") == "1.5.0" and int(np.__version__.split(".")[0]) >= 2:
        yield Finding("versions", "pyk4a-bundle 1.5.0 needs NumPy 1", "pip install 'numpy<2'")


def check_rig(rig: Rig, source: str) -> Iterator[Finding]:
    """`source` is the rig's file, or empty for the default rig."""
    for part in ("camera", "bin"):
        if part in rig.calibrated:
            yield Finding("rig", f"the {part} is calibrated to {rig.calibrated[part]:.1f} mm")
        else:
            text = f"the {part} is not calibrated" + f" in {source}" * bool(source)
            yield Finding("rig", text, f"run `grasp-ungraspable calibrate {part}`")
    fix = "reinstall grasp_ungraspable"
    try:
        policy = Policy.load()
        fix = "move the bin and calibrate it again, or train a policy for it"
        policy.start(objects.BOX_0, rig=rig)
    except InputError as refusal:
        yield Finding("policy", str(refusal), fix)


def _check_rate(subject: str, seen: Readings, least: float, oldest: float) -> Iterator[Finding]:
    gaps = np.sort(np.diff(seen.times))[:-1]  # without the longest, which may be our own start-up
    rate = len(gaps) / max(float(gaps.sum()), 1e-3)
    age = float(np.median(seen.ages))
    slow = f"it needs {least:g} Hz: close other programs, and check its cable and its driver's rate"
    yield _judge(subject, f"{rate:.0f} Hz", rate >= least, slow)
    late = f"that must be under {oldest * 1000:.0f} ms: synchronize the clock that stamps it"
    yield _judge(subject, f"data is {age * 1000:.0f} ms old on arrival", abs(age) < oldest, late)


def check_arm(seen: Readings, rig: Rig) -> Iterator[Finding]:
    arm = seen.arm
    if arm is None:
        yield Finding("arm", "no arm was found", seen.problem or "it sent no state")
        return
    if seen.problem:
        yield Finding("arm", seen.problem, "remove the cause, then `grasp-ungraspable robot reset`")
    yield from _check_rate("arm", seen, _LEAST_ARM_RATE, MAX_STATE_AGE)
    mismatch = tcp_mismatch(arm.joints, arm.T_base_tcp)
    yield Finding("arm", f"the TCP is {'not ' * bool(mismatch)}the Franka Hand's", mismatch)
    room = guards.joint_room(arm.joints, rig.robot)
    text = f"joint {room.argmin() + 1} is nearest a limit, {room.min():.2f} rad from it"
    yield _judge("arm", text, room.min() > guards.JOINT_MARGIN / 2, "guide it away by hand")
    clear = float(guards.wall_room(kinematics.frames(arm.joints)).min())
    text = f"it is {clear * 100:.1f} cm inside the virtual walls"
    yield _judge("arm", text, clear > 0, "guide it by hand to above the middle of the bin")
    force = float(np.linalg.norm(seen.force))
    fix = "let nothing touch the arm, and set the end effector's mass in Desk"
    yield _judge("arm", f"it feels {force:.0f} N", force < _RESTING_FORCE, fix)


def check_camera(seen: Readings, rig: Rig, kinect: bool) -> Iterator[Finding]:
    """Only a Kinect's least range is known. Another camera's shows as missing readings."""
    frame = seen.frame
    if frame is None:
        yield Finding("camera", "no camera was found", seen.problem or "it sent no depth")
        return
    yield from _check_rate("camera", seen, _LEAST_FRAME_RATE, _OLDEST_FRAME)
    depth = np.nan_to_num(frame.depth, posinf=0, neginf=0)
    near = MODES[rig.camera.mode].near if kinect else 0.0
    closer = "move the camera back" + ", or set `mode: wfov_binned` in the rig" * (near > 0.3)
    if {"camera", "bin"} <= rig.calibrated.keys():
        yield from _check_view(depth, frame, rig, near, closer)
        return
    rows, columns = depth.shape
    middle = depth[rows // 3 : -rows // 3, columns // 3 : -columns // 3]
    read = middle[middle > 0]
    text = f"{read.size / middle.size:.0%} of the middle of the image has a reading"
    yield _judge("camera", text, read.size > 0.6 * middle.size, f"{closer}, and aim it at the bin")
    if read.size:
        text = f"it looks at something {np.median(read):.2f} m away"
        yield _judge(
            "camera", text, np.median(read) < _FURTHEST, "put it 0.6 to 1.2 m from the bin"
        )


def _pivot_space(bin: Bin, heights: Sequence[float]) -> Array:
    """Points (n, 3) where the object lies and stands."""
    grid = np.meshgrid(np.linspace(-0.3, -0.04, 14), np.linspace(-0.2, 0.2, 21), heights)
    return np.stack(grid, axis=-1).reshape(-1, 3) + np.array(
        [bin.wall_x, bin.centre_y, bin.floor_z]
    )


def _check_view(
    depth: Array, frame: Frame, rig: Rig, near: float, closer: str
) -> Iterator[Finding]:
    def look(heights: Sequence[float]) -> tuple[Array, Array, Array]:
        """Each point's depth, whether it is in the image, and the reading there."""
        T_camera_base = poses.inverse(rig.camera.T_base_camera)
        points = poses.transform(T_camera_base, _pivot_space(rig.bin, heights))
        pixels = np.stack(frame.lens.project(*points.T)[::-1], axis=1).round()
        inside: Any = ((pixels >= 0) & (pixels < depth.shape)).all(axis=1)
        rows, columns = (pixels * inside[:, None]).astype(int).T
        return points[:, 2], inside, depth[rows, columns] * inside

    distance, inside, _ = look((0.0, 0.08, 0.16))
    text = f"{inside.mean():.0%} of the space where the object pivots is in view"
    yield _judge("camera", text, inside.mean() > 0.9, "aim it at the wall, and calibrate it again")
    text = f"that space is {distance.min():.2f} to {distance.max():.2f} m deep in its view"
    too_near = np.percentile(distance, 10) < near
    fix = f"it reads from {near:g} m: {closer}" if too_near else "move the camera nearer"
    yield _judge("camera", text, not too_near and np.median(distance) < _FURTHEST, fix)

    # The object, the arm and the walls hide some of the floor, but nothing lies beneath it.
    distance, _, reading = look((0.0,))
    error = reading - rig.camera.depth_offset - distance
    agrees = float(((reading > 0) & (np.abs(error) < _FLOOR_TOLERANCE)).mean())
    beneath = float(((reading > 0) & (error > 2 * _FLOOR_TOLERANCE)).mean())
    text = f"{agrees:.0%} of the floor is where the rig has it, and {beneath:.0%} is further"
    fix = "clear its view; if the camera or the bin has moved, run `calibrate camera bin`"
    yield _judge("camera", text, agrees > 0.2 and beneath < 0.1, fix)
