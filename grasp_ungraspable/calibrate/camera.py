"""The depth camera's pose and depth offset, from views of the arm at known joint angles."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from matplotlib.figure import Figure

from grasp_ungraspable.calibrate import search, surface
from grasp_ungraspable.calibrate.result import Result
from grasp_ungraspable.calibrate.views import View, moving_pixels
from grasp_ungraspable.core import objects, poses
from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.core.rig import Bin, Camera, Rig

MAX_ERROR_MM = 5.0
MAX_OFFSET = 0.025  # twice what a Kinect is allowed
MIN_VIEWS = 6
_MIN_POINTS, _MAX_POINTS = 150, 3000  # in a view
_MIN_EXPLAINED = 0.4  # the share of what moved that has to lie on the arm
_REACHES = (0.04, 0.025, 0.015, 0.01, 0.007, 0.006)  # how far from the arm a point still counts
_FOLDS = 4
_DAMPING = 1e-3 * np.eye(7)


@dataclass(frozen=True)
class _Match:
    """One view against the arm, linear in the camera's shift, turn and depth offset."""

    pixels: Array
    gaps: Array  # along the arm's normal, for each pixel; NaN where its ray misses the arm
    weights: Array
    H: Array
    g: Array


def working_corners(bin: Bin) -> Array:
    """The corners of the space that the default box sweeps as it pivots."""
    size = np.array([0.15, 0.20, 0.15])
    centre = (bin.wall_x - size[0] / 2, bin.centre_y, bin.floor_z + size[2] / 2)
    return objects.CORNERS * size + centre


def placed(camera: Camera, T_base_camera: Array, depth_offset: float = 0.0) -> Camera:
    x, y, z = T_base_camera[:3, 3].round(6).tolist()
    qx, qy, qz, qw = poses.to_quaternion(T_base_camera).round(7).tolist()
    return Camera((x, y, z), (qx, qy, qz, qw), camera.mode, round(float(depth_offset), 5))


def well_seen(views: Sequence[View]) -> int:
    """In how many views a good part of the arm seems to show."""
    moving = moving_pixels(views, _MAX_POINTS, np.random.default_rng(0))
    return sum(len(pixels) >= 4 * _MIN_POINTS for pixels in moving)


def fit(all_views: Sequence[View], rig: Rig) -> Result:
    """The rig's own camera pose is not used."""
    rng = np.random.default_rng(0)
    moving = moving_pixels(all_views, _MAX_POINTS, rng)
    numbers = [i for i, pixels in enumerate(moving) if len(pixels) >= _MIN_POINTS]
    if len(numbers) < MIN_VIEWS:
        raise InputError(
            f"the camera saw the arm in {len(numbers)} of {len(all_views)} poses, and needs "
            f"{MIN_VIEWS}: aim it at the bin and the space above it, from within its depth range"
        )
    views, pixels = [all_views[i] for i in numbers], [moving[i] for i in numbers]

    T, offset = search.rough_pose(views, pixels, rng), 0.0
    for reach in _REACHES:
        matches = [_match(*pair, T, offset, reach) for pair in zip(views, pixels, strict=True)]
        step = _solve(matches, free=7 if reach < 0.02 else 6)  # the offset once the pose is near
        T, offset = poses.displace(T, step[:6]), offset + step[6]

    shifts, spread = _hold_out(views, matches, T, offset, rig.bin)
    expected = np.array([np.isfinite(match.gaps).sum() > _MIN_POINTS for match in matches])
    shifts[np.isnan(shifts) & expected] = _REACHES[0]  # or more; the rest saw something else move
    error_mm = 1e3 * float(np.hypot(np.sqrt(np.nanmean(shifts**2)), spread))
    explained = float(np.concatenate([match.weights > 0 for match in matches]).mean())
    poor = ""
    if explained < _MIN_EXPLAINED or abs(offset) > MAX_OFFSET:
        offset, poor = 0.0, (
            f"what moved does not match the arm ({explained:.0%} of it does): check that the "
            "camera info is the depth image's, and keep people out of view"
        )  # fmt: skip
    elif not error_mm <= MAX_ERROR_MM:
        poor = (
            f"held-out poses are off by {error_mm:.1f} mm, over the {MAX_ERROR_MM:g} mm limit: "
            "fix the camera firmly, and let it see the hand in more places"
        )
    return Result(
        "camera",
        replace(rig, camera=placed(rig.camera, T, offset)),
        error_mm,
        poor,
        _picture(views, matches, numbers, shifts),
        "Top: each moving point's distance from the arm's model in three poses, grey where it "
        "misses. Bottom: how far the arm was from where a fit without that pose puts it.",
        {
            "poses_used": len(views),
            "explained_percent": 100 * explained,
            "uncertainty_at_bin_mm": 1e3 * spread,
            "depth_offset_mm": 1e3 * offset,
        },
    )


def check(view: View, rig: Rig) -> float:
    """How far in mm the rig's camera pose misplaces the arm in one view, or InputError if far."""
    T, offset = rig.camera.T_base_camera, rig.camera.depth_offset
    pixels = np.flatnonzero(np.isfinite(view.depth))[::5]
    pixels = pixels[np.abs(_match(view, pixels, T, offset, 1.0).gaps) < 0.06]
    error_mm = 1e3 * _misplacement(view, pixels, T, offset)
    if np.isnan(error_mm):
        problem = "does not find the arm where it is (is the hand in view?)"
    elif error_mm > 2 * MAX_ERROR_MM:
        problem = f"puts the arm {error_mm:.0f} mm from where it is"
    else:
        return error_mm
    raise InputError(f"the rig's camera pose {problem}: run `calibrate camera` first")


def _jacobian(T: Array, points: Array, directions: Array) -> Array:
    """How camera-frame points (n, 3) move along directions in the base, for each unknown."""
    turned = points @ T[:3, :3].T
    along = (directions * turned).sum(axis=1, keepdims=True) / points[:, 2:]
    return np.hstack([directions, np.cross(turned, directions), -along])


def _match(view: View, pixels: Array, T: Array, offset: float, reach: float) -> _Match:
    """Pair each point with where its own ray meets the arm, since depth errs along the ray."""
    points = view.points(pixels, offset)
    rays = points / points[:, 2:]
    depth, normals = surface.cast(poses.inverse(T) @ view.T_base_parts, rays)
    facing = (normals * rays).sum(axis=1)
    gaps = np.where(np.isfinite(depth), points[:, 2] - depth, np.nan) * facing
    square_on = np.abs(facing) > 0.3 * np.linalg.norm(rays, axis=1)
    weights = np.where(square_on & (np.abs(gaps) < reach), (1 - (gaps / reach) ** 2) ** 2, 0)
    J = _jacobian(T, points, normals @ T[:3, :3].T)
    weighted = J.T * weights
    return _Match(
        pixels, gaps * np.sign(facing), weights, weighted @ J, weighted @ np.nan_to_num(gaps)
    )


def _solve(matches: Sequence[_Match], free: int = 7) -> Array:
    H, g = sum((m.H for m in matches), _DAMPING), np.sum([m.g for m in matches], axis=0)
    return np.pad(-np.linalg.solve(H[:free, :free], g[:free]), (0, 7 - free))


def _misplacement(view: View, pixels: Array, T: Array, offset: float) -> float:
    """How far the arm is seen from where this camera pose puts it; NaN if it is nowhere near."""
    shift = np.zeros(3)
    for reach in _REACHES:
        match = _match(view, pixels, poses.pose(shift) @ T, offset, reach)
        shift = shift - np.linalg.solve(match.H[:3, :3] + np.eye(3), match.g[:3])
    found = (match.weights > 0).sum() >= max(_MIN_POINTS, np.isfinite(match.gaps).sum()) / 3
    return float(np.linalg.norm(shift)) if found else np.nan


def _hold_out(
    views: list[View], matches: list[_Match], T: Array, offset: float, bin: Bin
) -> tuple[Array, float]:
    """Each view's misplacement by a fit without it, and the jackknife's standard error of a point
    measured at the bin.
    """
    corners = np.repeat(poses.transform(poses.inverse(T), working_corners(bin)), 3, axis=0)
    at_bin = _jacobian(T, corners, np.tile(np.eye(3), (8, 1)))
    shifts, moves = np.zeros(len(matches)), []
    for fold in range(_FOLDS):
        step = _solve([match for i, match in enumerate(matches) if i % _FOLDS != fold])
        moves.append((at_bin @ step).reshape(8, 3))
        without = poses.displace(T, step[:6]), offset + step[6]
        for i in range(fold, len(matches), _FOLDS):
            shifts[i] = _misplacement(views[i], matches[i].pixels[:1000], *without)
    return shifts, float(np.sqrt((_FOLDS - 1) * np.var(moves, axis=0).sum(axis=1).max()))


def _picture(views: list[View], matches: list[_Match], numbers: list[int], shifts: Array) -> Figure:
    figure = Figure(figsize=(10, 5.5), layout="constrained")
    axes = figure.subplot_mosaic("abc;ddd", height_ratios=(2, 1))
    order = np.argsort(np.nan_to_num(shifts))
    for key, label, i in zip(
        "abc", ("best", "median", "worst"), order[[0, len(order) // 2, -1]], strict=True
    ):
        axis, match = axes[key], matches[i]
        axis.imshow(views[i].depth[::2, ::2], cmap="gray_r", alpha=0.5)
        v, u = np.array(np.divmod(match.pixels, views[i].depth.shape[1])) / 2
        axis.scatter(u, v, s=1, c="0.3", linewidths=0)
        dots = axis.scatter(u, v, s=2, c=1e3 * match.gaps, cmap="coolwarm", vmin=-5, vmax=5, lw=0)
        axis.set(title=f"pose {numbers[i] + 1}, the {label}", xticks=[], yticks=[])
    figure.colorbar(dots, ax=axes["c"], label="mm behind the model")
    axes["d"].bar([str(number + 1) for number in numbers], 1e3 * shifts)
    axes["d"].set(xlabel="pose", ylabel="held-out error, mm")
    return figure
