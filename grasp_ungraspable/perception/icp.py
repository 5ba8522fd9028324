"""Point-to-plane ICP from a guess, in two stages that Open3D solves.

Plain ICP pairs each point with the nearest one, so that the floor, the wall and the hand pull on
the object. The first stage therefore pairs only surfaces that face the same way, within a shrinking
distance. What is left is the object's own points, and Open3D's ICP finishes on those.

Pairs are (3, n, 3) in the object's frame: seen points, template points, and weighted normals.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import open3d as o3d

from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.perception import compiled as c
from grasp_ungraspable.perception import outline, surfaces, view
from grasp_ungraspable.perception.compiled import Image, compiled
from grasp_ungraspable.perception.template import REACH, Faces, Template
from grasp_ungraspable.perception.view import Surface

# Threads cost more than they save on so few points, and make the sums differ from run to run.
o3d.utility.set_max_threads(1)
_registration = o3d.pipelines.registration
_POINT_TO_PLANE = _registration.TransformationEstimationPointToPlane()
_FINISH = _registration.ICPConvergenceCriteria(0, 0, max_iteration=1)
_STAY = np.eye(4)

GATE = 0.008  # the last and smallest distance at which points are paired
ALIKE = 0.75  # the least cosine between the normals of a pair
_ROUNDS = 12
_SETTLED = 0.002  # a step that moves no corner further than this is the last
_OUTLINE_WEIGHT = 1.5
_CORNER = 0.05  # multipath makes a surface read deep up to this far from an inside corner


class Matches(NamedTuple):
    """Samples of the frame in the object's frame, each against the template's nearest like face."""

    points: Array
    normals: Array
    nearest: Array  # the index of the template's point
    height: Array  # above the template's surface
    aside: Array  # the squared distance beyond that face's edge
    alike: Array  # the cosine between the two normals; 0 if the face is turned from the camera


class Alignment(NamedTuple):
    T_camera_object: Array
    grain: float
    matches: Matches
    edges: Array  # the outline's pairs, unweighted
    pairs: Array  # all that the last step used


def align(image: Image, template: Template, guess: Array, samples: int, up: Array) -> Alignment:
    """`guess` is T_camera_object, within about REACH of the truth. `up` is in camera axes."""
    surface = view.sample(image, guess, template.size + 2 * REACH, samples)
    T, gate, anchors = c.inverse(guess), REACH, _anchors(template.radius)

    def pair(T_object_camera: Array, gate: float) -> Array:
        faces = _match(surface, template.faces, T_object_camera)
        edges = outline.match(image, template.edges, T_object_camera, _reach(gate), surface.grain)
        # A camera that does not look down sees no floor, and the floor matters only at the end.
        level = T_object_camera[:3, :3] @ up * (gate == GATE and up[2] < 0)
        return _pair(
            faces, template.faces, edges, anchors, gate, surface.grain, level, template.vertices
        )

    for turn in range(_ROUNDS):
        pairs = pair(T, gate)
        index = np.arange(2 * pairs.shape[1], dtype=np.int32) // 2
        in_order = o3d.utility.Vector2iVector(index.reshape(-1, 2))
        step = _POINT_TO_PLANE.compute_transformation(*_clouds(pairs), in_order)
        T, motion = step @ T, _motion(step, template.radius)
        if turn and motion < _SETTLED:
            break
        gate = max(GATE, gate / 2, min(2 * motion, 0.8 * gate))

    pairs = pair(T, GATE)
    result = _registration.registration_icp(*_clouds(pairs), GATE, _STAY, _POINT_TO_PLANE, _FINISH)
    T = result.transformation @ T
    edges = outline.match(image, template.edges, T, GATE, surface.grain)
    matches = _match(surface, template.faces, T)
    return Alignment(c.inverse(T), surface.grain, matches, edges, pairs[:, anchors.shape[1] :])


def _reach(gate: float) -> float:
    return min(3 * gate - 2 * GATE, 0.036)


def _motion(step: Array, radius: float) -> float:
    """About the furthest that a small step moves any point of the object."""
    (_, _, b, x), (g, _, _, y), (_, a, _, z), _ = step.tolist()
    return (x * x + y * y + z * z) ** 0.5 + radius * (a * a + b * b + g * g) ** 0.5


@compiled
def _match(surface: Surface, faces: Faces, T_object_camera: Array) -> Matches:
    T, count = T_object_camera, len(surface.points)
    points, normals, nearest = np.empty((count, 3)), np.empty((count, 3)), np.empty(count, np.intp)
    height, aside, alike = np.empty(count), np.empty(count), np.empty(count)
    eye = c.moved(T, (0.0, 0.0, 0.0))
    for i in range(count):
        p, n = c.moved(T, c.row(surface.points, i)), c.turned(T, c.row(surface.normals, i))
        axis = 0 if abs(n[0]) > max(abs(n[1]), abs(n[2])) else 1 if abs(n[1]) > abs(n[2]) else 2
        x, y, z = c.scaled(c.plus(p, -1.0, c.row(faces.origin, 0)), 1 / faces.cell)
        _, nx, ny, nz = faces.table.shape
        cell = _clamp(x, nx), _clamp(y, ny), _clamp(z, nz)
        nearest[i] = k = faces.table[axis + 3 * (n[axis] < 0), cell[0], cell[1], cell[2]]
        apart, facing = c.plus(p, -1.0, c.row(faces.points, k)), c.row(faces.normals, k)
        height[i] = c.dot(apart, facing)
        aside[i] = max(c.dot(apart, apart) - height[i] ** 2 - faces.cell**2, 0.0)
        visible = c.dot(c.unit(c.plus(eye, -1.0, p)), facing) > outline.GRAZING
        alike[i] = c.dot(n, facing) * visible
        c.put(points, i, p)
        c.put(normals, i, n)
    return Matches(points, normals, nearest, height, aside, alike)


@c.inner
def _clamp(position: float, cells: int) -> int:
    return min(max(int(position), 0), cells - 1)


@compiled
def _pair(
    matches: Matches,
    faces: Faces,
    edges: Array,
    anchors: Array,
    gate: float,
    grain: float,
    up: Array,
    vertices: Array,
) -> Array:
    """The anchors, then the matches within the gate, each weighted by Tukey's biweight.

    The floor's reflection makes the foot of a side look hollow, so with an `up` that counts less.
    """
    n, level = anchors.shape[1], (up[0], up[1], up[2])
    pairs = np.empty((3, n + len(matches.points) + edges.shape[1], 3))
    for i in range(n):
        _put(pairs, i, c.row(anchors[0], i), c.row(anchors[1], i), c.row(anchors[2], i))
    floor = np.inf
    for i in range(len(vertices)):
        floor = min(floor, c.dot(level, c.row(vertices, i)))
    for i in range(len(matches.points)):
        weight = 1 - (matches.height[i] ** 2 + 2 * matches.aside[i]) / max(gate, GATE * grain) ** 2
        if weight > 0 and matches.alike[i] > ALIKE:
            p, facing = c.row(matches.points, i), c.row(faces.normals, matches.nearest[i])
            if c.dot(level, level) > 0:
                clear = ((c.dot(level, p) - floor) / _CORNER) ** 2
                weight *= min(max(clear, c.dot(level, facing), 0.15), 1.0)
            _put(pairs, n, p, c.plus(p, -matches.height[i], facing), c.scaled(facing, weight))
            n += 1
    for i in range(edges.shape[1]):
        seen, edge, out = c.row(edges[0], i), c.row(edges[1], i), c.row(edges[2], i)
        weight = _OUTLINE_WEIGHT * (1 - (c.dot(c.plus(seen, -1.0, edge), out) / gate) ** 2)
        if weight > 0:
            # Moved out along its normal a pair pulls the same, and no surface point is as near.
            seen, edge = c.plus(seen, 3 * GATE, out), c.plus(edge, 3 * GATE, out)
            _put(pairs, n, seen, edge, c.scaled(out, weight))
            n += 1
    return pairs[:, :n].copy()


@c.inner
def _put(pairs: Array, i: int, seen: c.Vector, target: c.Vector, normal: c.Vector) -> None:
    for k in range(3):
        pairs[0, i, k], pairs[1, i, k], pairs[2, i, k] = seen[k], target[k], normal[k]


@lru_cache(maxsize=4)
def _anchors(radius: float) -> Array:
    """Weak pairs that already agree, all round the object. They hold what nothing else holds."""
    out = surfaces.sphere(12)
    points, normals = (radius + 6 * GATE) * out, out + 2 * np.cross(out, out[::-1, [1, 2, 0]])
    return np.array([points, points, 0.15 * surfaces.unit(normals)])


def _clouds(pairs: Array) -> tuple[o3d.geometry.PointCloud, o3d.geometry.PointCloud]:
    seen, target, normals = map(o3d.utility.Vector3dVector, pairs)
    clouds = o3d.geometry.PointCloud(seen), o3d.geometry.PointCloud(target)
    clouds[1].normals = normals
    return clouds
