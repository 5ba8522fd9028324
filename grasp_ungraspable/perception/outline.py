"""Matching the object's outline to steps in depth.

Surfaces alone leave a box free to slide whenever the camera sees only one or two of its faces.
"""

import numpy as np

from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.perception import compiled as c
from grasp_ungraspable.perception.compiled import Image, Vector, compiled
from grasp_ungraspable.perception.template import Edges

GRAZING = 0.12  # a face that the camera sees at a smaller cosine gives no readings
_HALF = 12  # readings to each side of a point on the outline
_STEP = 0.0115  # the least step in depth that ends an object
_SLOPE = 4.0  # across a gap, depth must also grow this much faster than any surface that is seen
_BLUR = 0.002  # how far an edge can be from the last reading before it
_MOST = 64  # points on the outline


@compiled
def match(image: Image, edges: Edges, T_object_camera: Array, reach: float, grain: float) -> Array:
    """Where the outline is seen, where the template has it, and the way out: (3, n, 3).

    All are in the object's frame. Parts that are hidden, or rest on something, have no match.
    """
    T, eye = c.inverse(T_object_camera), c.moved(T_object_camera, (0.0, 0.0, 0.0))
    on, edge_on, count = np.empty(len(edges.points), np.intp), np.empty(len(edges.points)), 0
    for i in range(len(edges.points)):
        sight = c.unit(c.plus(eye, -1.0, c.row(edges.points, i)))
        first, second = c.dot(sight, c.row(edges.first, i)), c.dot(sight, c.row(edges.second, i))
        if (first > GRAZING) != (second > GRAZING):
            on[count], edge_on[count], count = i, min(first, second), count + 1

    pairs, n = np.empty((3, _MOST, 3)), 0
    for k in range(0, count, count // _MOST + 1):
        edge = c.row(edges.points, on[k])
        out = c.unit(c.cross(c.plus(edge, -1.0, eye), c.row(edges.tangents, on[k])))
        if c.dot(out, c.row(edges.first, on[k])) + c.dot(out, c.row(edges.second, on[k])) < 0:
            out = c.scaled(out, -1.0)
        least, most = _find_step(image, c.moved(T, edge), c.turned(T, out), reach, _STEP * grain)
        # Within a wide band of holes, such as a projector's shadow, the edge could be anywhere.
        # But holes where a face is seen edge on are that face, and begin at its edge.
        offset = least if edge_on[k] > 0 else min(max(least, 0.0), most)
        if offset != 0:
            c.put(pairs[0], n, c.plus(edge, offset, out))
            c.put(pairs[1], n, edge)
            c.put(pairs[2], n, out)
            n += 1
    return pairs[:, :n].copy()


@c.inner
def _find_step(
    image: Image, edge: Vector, out: Vector, reach: float, step: float
) -> tuple[float, float]:
    """Along a short line across the outline, the nearest step from the object's depth to something
    further: the least and the most that it can be out from `edge`. Both are 0 if there is none.
    """
    pitch = max(reach / _HALF, edge[2] / image.optics[0])
    u, v = c.to_pixel(*edge, image.optics)
    next_u, next_v = c.to_pixel(*c.plus(edge, pitch, out), image.optics)
    du, dv = next_u - u, next_v - v
    inner, outer, last, before = 0, 2 * _HALF, 0, 0.0
    for tick in range(-_HALF, _HALF + 1):
        depth = c.reading(image, u + tick * du, v + tick * dv)
        if depth == 0:
            continue
        steps = depth - before > max(step, _SLOPE * pitch * min(tick - last, 3))
        ours = before > 0 and abs(before - edge[2]) < step / 2 + reach
        if steps and ours and abs(tick - 0.5) < abs(outer - 0.5):
            inner, outer = last, tick
        last, before = tick, depth
    if outer > _HALF:
        return 0.0, 0.0
    inside = u + inner * du, v + inner * dv
    if c.is_robot(image.robot, c.point(image, *inside, c.reading(image, *inside))):
        return 0.0, 0.0
    low = c.dot(c.point(image, *inside, edge[2]), out)
    high = c.dot(c.point(image, u + outer * du, v + outer * dv, edge[2]), out)
    blur = min((high - low) / 2, max(_BLUR, pitch))
    return low + blur, high - blur
