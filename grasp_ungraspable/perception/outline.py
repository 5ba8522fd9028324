"""Matching the object's outline to steps in depth.

Surfaces alone leave a box free to slide whenever the camera sees only one or two of its faces.
"""

import numpy as np

from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.perception.robot_mask import RobotMask
from grasp_ungraspable.perception.template import Template
from grasp_ungraspable.perception.view import View, cross, dot, inverse, moved, unit

GRAZING = 0.12  # a face that the camera sees at a smaller cosine gives no readings
_MOST = 64  # points on the outline
_HALF = 12  # samples to each side of one
_STEP = 0.012  # the least step in depth that ends an object
_SLOPE = 4.0  # across a gap, depth must also grow this much faster than any surface that is seen
_BLUR = 0.002  # how far an edge can be from the last reading before it


def match(
    view: View,
    template: Template,
    T_object_camera: Array,
    reach: float,
    robot: RobotMask | None = None,
) -> Array:
    """Where the outline is seen, where the template has it, and the way out: (3, 3, n).

    All are in the object's frame. Parts that are hidden, or rest on something, have no match.
    """
    T_camera_object = inverse(T_object_camera)
    eye = T_object_camera[:3, 3]
    cosines = (template.edge_sides @ eye - template.edge_offsets) / np.linalg.norm(eye)
    facing = cosines > GRAZING
    on = np.flatnonzero(facing[0] != facing[1])
    on = on[:: len(on) // _MOST + 1]
    edge = template.edge_points.take(on, axis=1)
    outward = unit(cross(edge - eye[:, None], template.edge_tangents.take(on, axis=1)))
    outward *= np.sign(dot(outward, template.edge_sides[:, on].sum(axis=0).T))

    # Read the depth along a short line across the outline at each point.
    centre, across = moved(T_camera_object, edge), T_camera_object[:3, :3] @ outward
    pitch = np.maximum(reach / _HALF, centre[2] / view.lens.fx)
    column, row = view.project(np.array([centre, centre + pitch * across]).swapaxes(0, 1))
    ticks = np.arange(-_HALF, _HALF + 1)[:, None]
    pixels = view.pixels(*(at[0] + ticks * (at[1] - at[0]) for at in (column, row)))
    depth, line = view.depth(pixels), np.arange(len(on))

    # The nearest step from the object's depth to something further, with any holes between.
    last = np.maximum.accumulate((depth > 0) * (ticks + _HALF), axis=0)[:-1]
    before = depth[last, line]
    gap = (ticks[1:] + _HALF - last) * pitch
    steps = depth[1:] - before > np.maximum(_STEP * view.grain, _SLOPE * np.minimum(gap, 3 * pitch))
    steps &= np.abs(before - centre[2]) < _STEP * view.grain / 2 + reach
    step = np.where(steps, np.abs(ticks[1:] - 0.5), np.inf).argmin(axis=0)
    ends = pixels[(last[step, line], step + 1), line]
    low, high = dot(view.rays(ends), across[:, None]) * centre[2]

    # Within a wide band of holes, such as a projector's shadow, the edge could be anywhere.
    blur = np.minimum((high - low) / 2, np.maximum(_BLUR, pitch))
    offset = np.minimum(np.maximum(low + blur, 0), high - blur)
    # But holes where a face is seen edge on are that face, and begin at its edge.
    offset = np.where(cosines[:, on].min(axis=0) > 0, low + blur, offset)
    found = steps[step, line] & (offset != 0)
    if robot is not None:
        found[found] = ~robot.covers(view.points(ends[0, found]))
    return np.array([edge + offset * outward, edge, outward]).compress(found, axis=2)
