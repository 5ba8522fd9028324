"""The part of the scripted experts that they share: taking hold from above.

An expert has no memory, so it can say what to do in any state that a learner strays into.
"""

from typing import NamedTuple

import numpy as np

from grasp_ungraspable.control.adaptive.senses import STEP
from grasp_ungraspable.core import poses
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.sim.tabletop.bench import Bench

DOWN = np.diag([1.0, -1.0, -1.0, 1.0])  # the hand, pointing at the table
GAIN = 1.5  # the servos make about a third of a step in one period


class Grasp(NamedTuple):
    T_base_tcp: Array
    hover: Array  # how far above that the fingers clear the object
    shut: Array | bool = False  # come with the fingers together, to push


def from_above(position: Array, closing: Array, T_base_tcp: Array) -> Array:
    """Poses that point down and close along a direction, whichever way round is nearer."""
    y = closing * (1, 1, 0)
    y /= np.linalg.norm(y, axis=1, keepdims=True) + 1e-12
    y *= np.where((y * T_base_tcp[:, :3, 1]).sum(axis=1, keepdims=True) < 0, -1, 1)
    z = np.broadcast_to((0.0, 0.0, -1.0), y.shape)
    return poses.pose(position, np.stack([np.cross(y, z), y, z], axis=2))


def reach(bench: Bench, ids: Array, grasp: Grasp) -> tuple[Array, Array]:
    """The step (n, 6), in the base, down a funnel to the grasp, and whether to close there."""
    error = poses.difference(bench.T_base_tcp[ids], grasp.T_base_tcp)
    aside, turn = np.linalg.norm(error[:, :2], axis=1), np.linalg.norm(error[:, 3:], axis=1)
    height, width = -error[:, 2], bench.joints[ids, 7:].sum(axis=1)
    opening = bench.velocities[ids, 7:].sum(axis=1) > 0.02
    there = (aside < 0.015) & (np.abs(height) < 0.01) & (turn < 0.35)
    close = there & (width > 0.003) & ~(opening & (width < 0.06))
    astray = ramp(aside, 0.008, 0.025) + ramp(turn, 0.2, 0.45)
    astray += np.where(grasp.shut, 0, ramp(-width, -0.06, -0.04))
    error[:, 2] += ~close * (grasp.hover * np.minimum(astray, 1) + 0.03 * ramp(astray, 1, 2))
    low = ramp(grasp.hover - height, 0.01, 0.03) * ramp(aside, 0.02, 0.04)
    error[:, :2] *= 1 - 0.9 * low[:, None]  # rise first, or it would knock the object over
    return GAIN * error, close | grasp.shut


def ramp(x: Array, zero: float, one: float) -> Array:
    return np.clip((x - zero) / (one - zero), 0, 1)


def limited(vectors: Array, longest: float) -> Array:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True) / longest, 1)


def in_hand(T_base_tcp: Array, vectors: Array) -> Array:
    """Rows of one or more 3-vectors in the base, in the TCP's frame."""
    return (vectors.reshape(len(vectors), -1, 3) @ T_base_tcp[:, :3, :3]).reshape(vectors.shape)


def to_actions(T_base_tcp: Array, step: Array, close: Array) -> Array:
    local = in_hand(T_base_tcp, step) / STEP
    return np.column_stack([limited(local[:, :3], 1), limited(local[:, 3:], 1), 1 - 2.0 * close])
