"""The bin's floor and far wall, and its other walls where they show, from one view."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from grasp_ungraspable.calibrate import surface
from grasp_ungraspable.calibrate.result import Result
from grasp_ungraspable.calibrate.views import View
from grasp_ungraspable.core import poses
from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.core.rig import Bin, Rig

MAX_ERROR_MM = 5.0
_SPACE = np.array([(0.15, -0.6, -0.3), (1.0, 0.6, 0.6)])  # where an arm can use a bin
_PLANE = 0.006  # half the thickness of a plane's points
_CORNER = 0.06  # light that bounces in a corner makes depth read long for about this far
_HALF_WORKED = 0.16  # of the strip along the wall in which objects pivot
_THICKNESS = 0.01  # assumed of a wall that shows only its outside
_FACING = 0.8
_MIN_POINTS = 12


def fit(view: View, rig: Rig) -> Result:
    """The rig's own bin is used only for the walls that the camera does not see."""
    points, normals = _scene(view, rig)
    level, facing_robot = points[normals[:, 2] > _FACING], points[normals[:, 0] < -_FACING]
    floor_z = _find_floor(level)
    wall_x, height = _find_wall(facing_robot, level, points, floor_z)
    bin = replace(rig.bin, wall_x=wall_x, floor_z=floor_z, wall_height=height)
    bin = _other_walls(bin, points, normals, rig.camera.position)

    floor = level[np.abs(level[:, 2] - floor_z) < 0.025]
    floor = floor[(floor[:, 0] > wall_x - 0.3) & (floor[:, 0] < wall_x - _CORNER)]
    wall = facing_robot[np.abs(facing_robot[:, 0] - wall_x) < 0.025]
    wall = wall[np.abs(wall[:, 2] - floor_z - 0.75 * height) < 0.25 * height]
    half = min(_HALF_WORKED, max(bin.width / 2 - _CORNER, 0.05))
    floor, wall = (p[np.abs(p[:, 1] - bin.centre_y) < half] for p in (floor, wall))
    floor_z, floor_mm, floor_slope = _flatness(floor, "floor", across=[0, 1], normal=2, size=0.08)
    wall_x, wall_mm, wall_slope = _flatness(wall, "wall", across=[1], normal=0, size=0.055)
    tilt, turn = np.degrees(np.arctan([np.hypot(*floor_slope), -wall_slope[0]])).tolist()

    poor = ""
    if floor_mm > MAX_ERROR_MM:
        poor = (
            f"the floor is {floor_mm:.0f} mm from level, sloping by {tilt:.1f} degrees: empty and "
            "level the bin, or run `calibrate camera`, since a colour camera's pose does this too"
        )
    elif wall_mm > MAX_ERROR_MM:
        poor = (
            f"the wall is {wall_mm:.0f} mm from square to the base, turned by {turn:+.1f} degrees "
            "about z: empty the bin, and turn it back"
        )
    bin = replace(bin, wall_x=wall_x, floor_z=floor_z)
    return Result(
        "bin",
        replace(rig, bin=bin),
        float(max(floor_mm, wall_mm)),
        poor,
        _picture(points, floor, wall, bin),
        "The measured bin over the camera's points, and how far the points that were used lie "
        "from its floor and its wall.",
        {"floor_slope_degrees": tilt, "wall_turn_degrees": turn},
    )


def _scene(view: View, rig: Rig) -> tuple[Array, Array]:
    """Points and normals in the base, without the arm."""
    T_base_camera, pixels = rig.camera.T_base_camera, np.flatnonzero(np.isfinite(view.depth))
    seen = view.points(pixels, rig.camera.depth_offset)
    points = poses.transform(T_base_camera, seen)
    near = np.flatnonzero(((points > _SPACE[0]) & (points < _SPACE[1])).all(axis=1))
    near = near[:: 1 + len(near) // 100_000]
    T_camera_parts = poses.inverse(T_base_camera) @ view.T_base_parts
    kept = near[np.isinf(surface.cast(T_camera_parts, seen[near] / seen[near, 2:])[0])]
    return points[kept], view.normals(pixels[kept]) @ T_base_camera[:3, :3].T


def _planes(values: Array, spread: Array, cell: float) -> tuple[Array, Array]:
    """Candidate positions along an axis, and how many cells of the other axes each one covers."""
    positions = np.arange(values.min(initial=0), values.max(initial=0) + _PLANE, _PLANE / 2)
    cells = np.unique(np.floor(spread / cell), axis=0, return_inverse=True)[1].ravel()
    near = (cells[np.abs(values - position) < _PLANE] for position in positions)
    return positions, np.array([(np.bincount(found) >= 3).sum() for found in near])


def _centred(values: Array, position: float) -> float:
    for _ in range(3):
        position = float(np.median(values[np.abs(values - position) < 2 * _PLANE]))
    return position


def _find_floor(level: Array) -> float:
    """The widest level surface in front of the robot, where the bin has to be."""
    ahead = level[(np.abs(level[:, 0] - 0.52) < 0.16) & (np.abs(level[:, 1]) < 0.22)]
    heights, cells = _planes(ahead[:, 2], ahead[:, :2], 0.03)
    if cells.max() < 15:
        raise InputError(
            "the camera sees no level floor in front of the robot: aim it at the bin, from within "
            "its depth range, and run `calibrate camera`"
        )
    return _centred(ahead[:, 2], heights[cells.argmax()])


def _find_wall(
    facing_robot: Array, level: Array, points: Array, floor_z: float
) -> tuple[float, float]:
    """The x and height of the nearest wide face that stands on the floor. A box is narrower."""
    reach = np.percentile(level[np.abs(level[:, 2] - floor_z) < _PLANE, 0], 99.5) + _CORNER
    x, y, z = facing_robot.T
    low = facing_robot[
        (x > 0.45) & (x < reach) & (np.abs(y) < 0.2) & (np.abs(z - floor_z - 0.08) < 0.065)
    ]
    positions, cells = _planes(low[:, 0], low[:, 1:2], 0.02)
    if cells.max() < 7:
        raise InputError(
            "the camera does not see the inside of the bin's far wall: empty the bin, or move "
            "the camera towards the robot and run `calibrate camera`"
        )
    wall_x = _centred(low[:, 0], positions[np.argmax(cells >= 0.8 * cells.max())])
    on_wall = (np.abs(points[:, 0] - wall_x) < _PLANE) & (np.abs(points[:, 1]) < 0.15)
    heights = np.sort(points[on_wall, 2] - floor_z, kind="stable")
    heights = heights[heights > 0.01]
    joined = heights[: np.argmax(np.diff(heights, append=np.inf) > 0.02) + 1]
    return wall_x, round(min(float(np.percentile(joined, 99)), 0.5), 3)


def _other_walls(bin: Bin, points: Array, normals: Array, eye: tuple[float, ...]) -> Bin:
    up = (points[:, 2] - bin.floor_z) / bin.wall_height
    upper = (up > 0.4) & (up < 1) & (points[:, 0] < bin.wall_x - 0.03)

    def inner_face(axis: int, side: int, where: Array) -> float | None:
        found = points[upper & where & (np.abs(normals[:, axis]) > _FACING)]
        positions, cells = _planes(found[:, axis], found[:, [1 - axis]], 0.02)
        if cells.max() < 7:
            return None
        face = _centred(found[:, axis], positions[cells.argmax()])
        return face - side * _THICKNESS * (side * (eye[axis] - face) > 0)

    right, left = (inner_face(1, side, side * points[:, 1] > 0.08) for side in (-1, 1))
    near = inner_face(0, -1, points[:, 0] < bin.wall_x - 0.3)
    width, centre = bin.width, bin.centre_y
    if left is not None and right is not None:
        width, centre = left - right, (left + right) / 2
    elif seen := left or right:  # the rig's width is kept if it is about right, else its centre
        shift = seen - math.copysign(width / 2, seen) - centre
        width, centre = (
            (width, centre + shift) if abs(shift) < 0.04 else (2 * abs(seen - centre), centre)
        )
    length = bin.length if near is None else bin.wall_x - near
    return replace(bin, centre_y=round(centre, 4), width=round(width, 4), length=round(length, 4))


def _flatness(
    points: Array, name: str, across: list[int], normal: int, size: float
) -> tuple[float, float, Array]:
    """A plane that is square to the base, from patches of this size: its place, error and slope.

    The error, in mm, is the worst patch's from the others, or what the slope comes to if more.
    """
    cells = np.unique(np.floor(points[:, across] / size), axis=0, return_inverse=True)[1].ravel()
    full = np.flatnonzero(np.bincount(cells, minlength=1) >= max(_MIN_POINTS, len(points) / 50))
    if len(full) < 3:
        raise InputError(f"too little of the bin's {name} shows: empty it, and raise the hand")
    patches = np.array([np.median(points[cells == cell], axis=0) for cell in full])
    offsets = patches - patches.mean(axis=0)
    slope = np.linalg.lstsq(offsets[:, across], offsets[:, normal], rcond=0.1)[0]
    held_out = np.abs(offsets[:, normal]).max() * len(full) / (len(full) - 1)
    error = max(held_out, _HALF_WORKED * np.linalg.norm(slope))
    return round(float(patches[:, normal].mean()), 5), 1e3 * float(error), slope


def _picture(points: Array, floor: Array, wall: Array, bin: Bin) -> Figure:
    figure = Figure(figsize=(10, 5), layout="constrained")
    axes = figure.subplot_mosaic("ab;ac", height_ratios=(2, 1))
    x, y, z = points[:: 1 + len(points) // 30_000].T
    axes["a"].scatter(x, y, s=1, c=z - bin.floor_z, vmin=-0.05, vmax=1.2 * bin.wall_height, lw=0)
    outline = np.array([(0, -1), (0, 1), (-1, 1), (-1, -1), (0, -1)]) * (bin.length, bin.width / 2)
    axes["a"].plot(*(outline + np.array([bin.wall_x, bin.centre_y])).T, "r", lw=0.8)
    axes["a"].set(title="from above, by height", xlabel="x, m", ylabel="y, m", aspect="equal")
    colours: dict[str, Any] = {"s": 4, "cmap": "coolwarm", "vmin": -5, "vmax": 5, "lw": 0}
    axes["b"].scatter(floor[:, 1], floor[:, 0], c=1e3 * (floor[:, 2] - bin.floor_z), **colours)
    axes["b"].set(title=f"floor at z = {bin.floor_z:.4f} m", ylabel="x, m")
    dots = axes["c"].scatter(wall[:, 1], wall[:, 2], c=1e3 * (wall[:, 0] - bin.wall_x), **colours)
    axes["c"].set(title=f"wall at x = {bin.wall_x:.4f} m", xlabel="y, m", ylabel="z, m")
    figure.colorbar(dots, ax=[axes["b"], axes["c"]], label="mm")
    return figure
