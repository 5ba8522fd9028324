"""Where the open gripper fits over an item from above, found on the item's height map."""

from functools import lru_cache

import numba
import numpy as np

from grasp_ungraspable.core import poses
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.sim.tabletop import wrist
from grasp_ungraspable.sim.tabletop.expert import DOWN
from grasp_ungraspable.sim.tabletop.items import Item

YAWS = 24
NONE = 100.0  # the cost where nothing fits
_PIXELS, _ALTITUDE = 80, 20.0  # a camera so far up sees straight down
_ALONG, _ACROSS, _ROWS = 0.002, 0.009, 10  # samples along the closing line, and rows each side
_GAP, _FINGER, _TIP, _PALM = 0.04, 0.018, 0.009, 0.034  # from the TCP; a finger's thickness
_compiled = numba.njit(cache=True, error_model="numpy")


def plan(item: Item, scale: float, R_base_object: Array) -> tuple[Array, Array, Array]:
    """Pinches on an item that lies so on the table: two for each yaw, one each side of its centre.

    Returns the TCP's offsets from the centre of mass, the directions of closing, and the costs.
    """
    vertices = item.vertices @ R_base_object.T * scale
    centre_z = -vertices[:, 2].min()
    cell = 2.05 * np.abs(vertices[:, :2]).max() / _PIXELS
    nearness = np.full((2, _PIXELS, _PIXELS), 1 / (_ALTITUDE + centre_z))
    for image, R in zip(nearness, (DOWN[:3, :3] @ R_base_object, R_base_object), strict=True):
        wrist.draw(image, _ALTITUDE / cell, poses.pose((0, 0, _ALTITUDE), R), scale, *item.faces)
    above, below = 1 / nearness - _ALTITUDE
    tops, bottoms = (centre_z - above)[::-1].T.copy(), (centre_z + below).T.copy()
    radius = np.linalg.norm(vertices[:, :2], axis=1).max()
    found = _search(tops, np.where(tops > 1e-4, bottoms, 0), cell, centre_z, radius)
    yaws = np.repeat(np.arange(YAWS) * np.pi / YAWS, 2)
    closing = np.column_stack([np.cos(yaws), np.sin(yaws), 0 * yaws])
    return found[:, :3] - (0, 0, centre_z), closing, found[:, 3]


@lru_cache(maxsize=4096)
def fits(item: Item, scale: float) -> bool:
    """Whether any pinch fits, with any of the item's six sides up."""
    quarters = [(0, 0, 0), (1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0), (2, 0, 0)]
    sides = poses.from_rotvec(np.array(quarters) * np.pi / 2)
    return any(plan(item, scale, R)[2].min() < NONE for R in sides)


@_compiled
def _search(heights: Array, bottoms: Array, cell: float, centre_z: float, radius: float) -> Array:
    half = int(min(radius, 0.2) / _ALONG) + 2
    rows = min(int(radius / _ACROSS) + 1, _ROWS)
    found = np.zeros((2 * YAWS, 4))
    found[:, 2], found[:, 3] = max(centre_z, heights.max() - _PALM, _TIP + 0.002), NONE
    turned, profile = np.zeros((2 * rows + 1, 2 * half + 1)), np.zeros(2 * half + 1)
    tops = np.zeros(2 * rows + 1)
    for yaw in range(YAWS):
        cos, sin = np.cos(yaw * np.pi / YAWS), np.sin(yaw * np.pi / YAWS)
        for row in range(2 * rows + 1):
            u, tops[row] = (row - rows) * _ACROSS, 0
            for k in range(2 * half + 1):
                v = (k - half) * _ALONG
                h = _at(heights, (v * cos - u * sin) / cell, (v * sin + u * cos) / cell)
                turned[row, k], tops[row] = h, max(tops[row], h)
        for row in range(1, 2 * rows):
            u = (row - rows) * _ACROSS
            for k in range(2 * half + 1):
                profile[k] = max(turned[row - 1, k], turned[row, k], turned[row + 1, k])
            palm = tops[max(row - 3, 0) : row + 4].max() - _PALM
            lowest = max(min(centre_z, tops[row] - 0.012), palm, _TIP + 0.002)
            for level in range(4):
                z = lowest + 0.008 * level
                if z - _TIP + 0.004 > tops[row]:
                    break
                for side in range(2):
                    v, cost = _best_on_line(turned[row - 1 : row + 2], profile, z - _TIP, u, side)
                    slot, x, y = 2 * yaw + side, v * cos - u * sin, v * sin + u * cos
                    cost += 0.2 * level
                    if cost < found[slot, 3] and _at(bottoms, x / cell, y / cell) < z + _TIP / 2:
                        found[slot] = x, y, z, cost
    return found


@_compiled
def _at(heights: Array, x: float, y: float) -> float:
    inside = max(abs(x), abs(y)) < _PIXELS / 2
    return heights[int(x + _PIXELS / 2), int(y + _PIXELS / 2)] if inside else 0.0


@_compiled
def _best_on_line(
    strip: Array, profile: Array, tip: float, u: float, side: int
) -> tuple[float, float]:
    """The middle and cost of the best stretch that stands above the tips, with room each side."""
    n, best, middle = len(profile), NONE, 0.0
    level = tip + 0.001
    for first in range(1, n - 1):
        if profile[first] <= level or profile[first - 1] > level:
            continue
        for last in range(first, min(first + int(0.077 / _ALONG), n - 1)):
            if profile[last] <= level or profile[last + 1] > level:
                continue
            v, width = ((first + last) / 2 - n // 2) * _ALONG, (last - first + 1) * _ALONG
            room = int((_GAP + _FINGER - width / 2) / _ALONG) + 1
            if (v > 0) != side or profile[max(first - room, 0) : first].max() > level:
                continue
            if profile[last + 1 : last + 1 + room].max() > level:
                continue
            bite = strip[1, first : last + 1].max() - tip
            if bite < 0.004:
                continue
            low_a, high_a = _extent(strip[0], first, last, level)
            low_b, high_b = _extent(strip[2], first, last, level)
            skew = (abs(low_a - low_b) + abs(high_a - high_b)) * _ALONG / (4 * _ACROSS)
            low, high = _extent(profile, first, last, level + min(0.008, bite / 2))
            taper = (low - first + last - high) * _ALONG / min(0.016, bite)
            if skew > 0.7 or (taper > 1 and width > 0.04):  # it would squirt out
                continue
            cost = 25 * np.hypot(u, v) + 15 * width + 70 * max(width - 0.062, 0)
            cost += 2 * min(max(skew - 0.12, 0), 0.8) + 1.5 * min(max(taper - 0.4, 0), 2)
            if (cost := cost + 60 * max(0.015 - bite, 0)) < best:
                best, middle = cost, v
    return middle, best


@_compiled
def _extent(line: Array, first: int, last: int, level: float) -> tuple[int, int]:
    """Where a line first and last stands above a level, or else the stretch's middle."""
    middle = (first + last) // 2
    while first <= last and line[first] <= level:
        first += 1
    while last > first and line[last] <= level:
        last -= 1
    return (first, last) if first <= last else (middle, middle)
