"""Point-to-plane ICP from a guess, in two stages that Open3D solves.

Plain ICP pairs each point with the nearest one, so that the floor, the wall and the hand pull on
the object. The first stage therefore pairs only surfaces that face the same way, within a shrinking
distance. What is left is the object's own points, and Open3D's ICP finishes on those.
"""

from dataclasses import dataclass

import numpy as np
import open3d as o3d

from grasp_ungraspable.core import poses
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.perception import outline, surfaces
from grasp_ungraspable.perception.template import REACH, Template
from grasp_ungraspable.perception.view import Surface, View, cross, dot, moved, unit

# Threads cost more than they save on so few points, and make the sums differ from run to run.
o3d.utility.set_max_threads(1)
_registration = o3d.pipelines.registration
_POINT_TO_PLANE = _registration.TransformationEstimationPointToPlane()
_FINISH = _registration.ICPConvergenceCriteria(0, 0, max_iteration=2)

GATE = 0.008  # the last and smallest distance at which points are paired
_OUTLINE_WEIGHT = 1.5
# Pairs that already agree, all round the object. They hold still whatever nothing else holds.
_ANCHORS = surfaces.sphere(12).T
_ANCHOR_NORMALS = 0.15 * unit(_ANCHORS + 2 * cross(_ANCHORS, _ANCHORS[[1, 2, 0], ::-1]))


@dataclass(frozen=True)
class Alignment:
    T_camera_object: Array
    surface: Surface  # what the camera sees round the object
    pairs: Array  # (3, 3, n): seen points, template points and weighted normals, as last used


def align(view: View, template: Template, guess: Array, samples: int) -> Alignment:
    """`guess` is T_camera_object, within about REACH of the truth."""
    surface = _sample(view, template, guess, samples)
    T_object_camera, gate = poses.inverse(guess), REACH
    half = Surface(surface.points[:, ::2].copy(), surface.normals[:, ::2].copy(), surface.pixels)
    for turn in range(14):
        pairs = _pair_surfaces(half, template, T_object_camera, gate)
        if turn in (2, 5, 8):
            pairs = _with_outline(pairs, view, template, T_object_camera, min(3 * gate, 0.03))
        step = _POINT_TO_PLANE.compute_transformation(*_clouds(pairs, template), _in_order(pairs))
        T_object_camera = step @ T_object_camera
        motion = np.abs(moved(step, template.corners) - template.corners).max()
        if turn >= 2 and gate == GATE and motion < 0.001:
            break
        gate = max(GATE, gate / 2, min(2 * motion, 0.85 * gate))

    pairs = _pair_surfaces(surface, template, T_object_camera, GATE)
    pairs = _with_outline(pairs, view, template, T_object_camera, GATE)
    result = _registration.registration_icp(
        *_clouds(pairs, template), GATE, np.eye(4), _POINT_TO_PLANE, _FINISH
    )
    return Alignment(poses.inverse(result.transformation @ T_object_camera), surface, pairs)


def _sample(view: View, template: Template, guess: Array, samples: int) -> Surface:
    """The surfaces within reach of the guess."""
    bounds = template.size[:, None] / 2 + REACH
    pixels = view.grid(moved(guess, template.corners + np.sign(template.corners) * 0.02), samples)
    local = np.abs(moved(poses.inverse(guess), view.points(pixels.ravel()))) < bounds
    return view.surface(pixels.ravel()[local[0] & local[1] & local[2]])


def _pair_surfaces(
    surface: Surface, template: Template, T_object_camera: Array, gate: float
) -> Array:
    points = moved(T_object_camera, surface.points)
    normals = T_object_camera[:3, :3] @ surface.normals
    nearest, facing = template.nearest(points, normals)
    apart = points - nearest
    height = dot(apart, facing)
    aside = np.maximum(dot(apart, apart) - height**2 - template.cell**2, 0)
    weight = (1 - (height**2 + 2 * aside) / gate**2) * (dot(normals, facing) > 0.75)
    pairs = np.stack([points, points - height * facing, facing * weight])
    return pairs.compress(weight > 0, axis=2)


def _with_outline(
    pairs: Array, view: View, template: Template, T_object_camera: Array, gate: float
) -> Array:
    edges = outline.match(view, template, poses.inverse(T_object_camera), gate)
    weight = 1 - dot(edges[0] - edges[1], edges[2]) ** 2 / gate**2
    # Moved out along its normal, a pair pulls just the same, and no surface point is nearer to it.
    edges[:2] += 3 * GATE * edges[2]
    edges[2] *= _OUTLINE_WEIGHT * weight
    return np.concatenate([pairs, edges.compress(weight > 0, axis=2)], axis=2)


def _clouds(pairs: Array, template: Template) -> tuple[o3d.geometry.PointCloud, ...]:
    anchors = (template.radius + 6 * GATE) * _ANCHORS
    columns = np.concatenate([pairs, [anchors, anchors, _ANCHOR_NORMALS]], axis=2)
    seen, target, normals = map(o3d.utility.Vector3dVector, columns.transpose(0, 2, 1).copy())
    clouds = o3d.geometry.PointCloud(seen), o3d.geometry.PointCloud(target)
    clouds[1].normals = normals
    return clouds


def _in_order(pairs: Array) -> o3d.utility.Vector2iVector:
    index = np.arange(pairs.shape[2] + _ANCHORS.shape[1], dtype=np.int32)
    return o3d.utility.Vector2iVector(np.repeat(index, 2).reshape(-1, 2))
