"""Point-to-plane ICP from a guess, in two stages that Open3D solves.

Plain ICP pairs each point with the nearest one, so that the floor, the wall and the hand pull on
the object. The first stage therefore pairs only surfaces that face the same way, within a shrinking
distance. What is left is the object's own points, and Open3D's ICP finishes on those.

Pairs are (3, 3, n) in the object's frame: seen points, template points, and weighted normals.
"""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import open3d as o3d

from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.perception import outline, surfaces
from grasp_ungraspable.perception.template import REACH, Template
from grasp_ungraspable.perception.view import Surface, View, cross, dot, inverse, moved, unit

# Threads cost more than they save on so few points, and make the sums differ from run to run.
o3d.utility.set_max_threads(1)
_registration = o3d.pipelines.registration
_POINT_TO_PLANE = _registration.TransformationEstimationPointToPlane()
_FINISH = _registration.ICPConvergenceCriteria(0, 0, max_iteration=1)
_STAY = np.eye(4)

GATE = 0.008  # the last and smallest distance at which points are paired
_ROUNDS = 12
_ENOUGH = 4.0  # pairs that hold the object in its least held direction
_SETTLED = 0.005  # a step that moves no corner further than this is the last
_OUTLINE_WEIGHT = 1.5
_CORNER = 0.05  # multipath makes a surface read deep up to this far from an inside corner


@dataclass(frozen=True)
class Matches:
    """Samples of the frame in the object's frame, each against the template's nearest like face."""

    points: Array
    normals: Array
    index: Array  # of the template's point
    facing: Array  # the template's normal there
    height: Array  # above the template's surface
    aside: Array  # the squared distance beyond that face's edge
    alike: Array  # the cosine between the two normals; 0 if the face is turned from the camera

    @classmethod
    def of(cls, points: Array, normals: Array, template: Template, T: Array) -> "Matches":
        """From camera-frame samples, and T_object_camera."""
        points, normals = moved(T, points), T[:3, :3] @ normals
        index = template.nearest(points, normals)
        nearest, facing = template.surface.take(index, axis=2)
        apart = points - nearest
        height = dot(apart, facing)
        aside = np.maximum(dot(apart, apart) - height * height - template.cell**2, 0)
        visible = dot(T[:3, 3:] - nearest, facing) > outline.GRAZING * math.hypot(*T[:3, 3])
        return cls(points, normals, index, facing, height, aside, dot(normals, facing) * visible)

    def pairs(self, gate: float, trust: Array | float = 1.0) -> Array:
        weight = (1 - (self.height**2 + 2 * self.aside) / gate**2) * (self.alike > 0.75) * trust
        pairs = np.array(
            [self.points, self.points - self.height * self.facing, self.facing * weight]
        )
        return pairs.compress(weight > 0, axis=2)


@dataclass(frozen=True)
class Alignment:
    T_camera_object: Array
    matches: Matches
    pairs: Array  # those that the last step used
    outline_offsets: Array


def align(view: View, template: Template, guess: Array, samples: int, up: Array) -> Alignment:
    """`guess` is T_camera_object, within about REACH of the truth. `up` is in camera axes."""
    surface = _sample(view, template, guess, samples)
    T_object_camera = _approach(view, template, surface, inverse(guess))
    looks_down = up[2] < 0  # or it sees no floor
    for _ in range(3):
        matches = Matches.of(surface.points, surface.normals, template, T_object_camera)
        trust = _trust(matches, template, T_object_camera[:3, :3] @ up) if looks_down else 1.0
        edges = outline.match(view, template, T_object_camera, GATE, view.robot)
        pairs = np.concatenate([matches.pairs(GATE * view.grain, trust), _weighted(edges, GATE)], 2)
        clouds = _clouds(template, pairs)
        result = _registration.registration_icp(*clouds, GATE, _STAY, _POINT_TO_PLANE, _FINISH)
        step = result.transformation
        T_object_camera = step @ T_object_camera
        if _motion(step, template) < _SETTLED:
            break
    shift = dot(moved(step, matches.points) - matches.points, matches.facing)
    offsets = dot(moved(step, edges[0]) - edges[1], edges[2])
    matches = replace(matches, height=matches.height + shift)
    return Alignment(inverse(T_object_camera), matches, pairs, offsets)


def _approach(view: View, template: Template, surface: Surface, T_object_camera: Array) -> Array:
    """The first stage, on every other sample."""
    half, gate = (surface.points[:, ::2].copy(), surface.normals[:, ::2].copy()), REACH
    for turn in range(_ROUNDS):
        pairs = [Matches.of(*half, template, T_object_camera).pairs(max(gate, GATE * view.grain))]
        # The outline is dear, and three faces in view do without it.
        if turn % 4 == 0:
            enough = np.linalg.eigvalsh(pairs[0][2] @ pairs[0][2].T)[0] > _ENOUGH
            edges = (
                None
                if enough
                else outline.match(view, template, T_object_camera, min(3 * gate, 0.036))
            )
        clouds = _clouds(template, *pairs, *([] if edges is None else [_weighted(edges, gate)]))
        index = np.arange(2 * len(clouds[0].points), dtype=np.int32) // 2
        in_order = o3d.utility.Vector2iVector(index.reshape(-1, 2))
        step = _POINT_TO_PLANE.compute_transformation(*clouds, in_order)
        T_object_camera = step @ T_object_camera
        if edges is not None:
            edges[0] = moved(step, edges[0])
        motion = _motion(step, template)
        if turn and motion < _SETTLED / 2:
            break
        gate = max(GATE, gate / 2, min(2 * motion, 0.8 * gate))
    return T_object_camera


def _motion(step: Array, template: Template) -> float:
    return float(np.abs(moved(step, template.corners) - template.corners).max())


def _sample(view: View, template: Template, guess: Array, samples: int) -> Surface:
    """The surfaces within reach of the guess."""
    corners = template.corners + np.sign(template.corners) * REACH / 2
    pixels = view.grid(moved(guess, corners), samples).ravel()
    near = np.abs(moved(inverse(guess), view.points(pixels))) < template.size[:, None] / 2 + REACH
    return view.surface(pixels[near[0] & near[1] & near[2]], guess[2, 3])


def _trust(matches: Matches, template: Template, up: Array) -> Array:
    """Less for the lower part of a side, which the floor's reflection makes look hollow."""
    height = up @ matches.points - (up @ template.vertices).min()
    return np.minimum(np.maximum((height / _CORNER) ** 2, np.maximum(up @ matches.facing, 0.15)), 1)


def _weighted(edges: Array, gate: float) -> Array:
    weight = 1 - (dot(edges[0] - edges[1], edges[2]) / gate) ** 2
    # Moved out along its normal, a pair pulls just the same, and no surface point is nearer to it.
    pairs = edges + 3 * GATE * edges[2]
    pairs[2] = _OUTLINE_WEIGHT * weight * edges[2]
    return pairs.compress(weight > 0, axis=2)


@lru_cache(maxsize=4)
def _anchors(radius: float) -> Array:
    """Weak pairs that already agree, all round the object. They hold what nothing else holds."""
    out = surfaces.sphere(12).T
    points = (radius + 6 * GATE) * out
    return np.array([points, points, 0.15 * unit(out + 2 * cross(out, out[[1, 2, 0], ::-1]))])


def _clouds(template: Template, *sets: Array) -> tuple[o3d.geometry.PointCloud, ...]:
    """Open3D's source and target, from sets of pairs."""
    pairs = np.concatenate([*sets, _anchors(template.radius)], axis=2)
    seen, target, normals = map(o3d.utility.Vector3dVector, pairs.transpose(0, 2, 1).copy())
    clouds = o3d.geometry.PointCloud(seen), o3d.geometry.PointCloud(target)
    clouds[1].normals = normals
    return clouds
