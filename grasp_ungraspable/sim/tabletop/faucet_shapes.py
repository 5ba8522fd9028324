"""Sixty generated faucets, laid out and sized like the paper's. The spout points to the robot (-x).

Each handle is an item of its own, with the rest of its faucet as the fixture.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from grasp_ungraspable.core import poses
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.sim.tabletop.items import Hinge, Item, box, centred, rod

DENSITY, LONGEST_SIDE, FEET = 8000.0, 0.3, 0.01  # kg/m^3, metres, and metres above the table
_X, _Y, _Z = np.eye(3)
_ONE = ("swivel", "lift", "side")  # a lever that turns on top, one that lifts, one on the flank
_TWO = ("levers", "crosses", "tees")


class Handle(NamedTuple):
    hulls: Sequence[Array]
    hinge: Hinge


def assemble(name: str, kind: str, body: Sequence[Array], handles: Sequence[Handle]) -> list[Item]:
    """An item for each handle, once the whole is scaled to the paper's size."""
    every = np.concatenate([*body, *(hull for handle in handles for hull in handle.hulls)])
    k, items = LONGEST_SIDE / np.ptp(every, axis=0).max(), []
    for handle in handles:
        others = [hull for other in handles if other is not handle for hull in other.hulls]
        moving, fixture = (
            [hull * k for hull in hulls] for hulls in (handle.hulls, [*body, *others])
        )
        hinge = handle.hinge._replace(anchor=handle.hinge.anchor * k)
        items.append(centred(name, kind, moving, DENSITY, None, fixture, hinge))
    return items


@cache
def generated() -> Sequence[Item]:
    """Always the same: 39 faucets with one handle, and 21 with two."""
    rng, items = np.random.default_rng(0), []
    for index in range(60):
        kind = (_ONE if index < 39 else _TWO)[index % 3]
        body, handles = (_mixer if index < 39 else _pair)(kind, rng)
        items += assemble(f"{index:02}-{kind}", "faucet", body, handles)
    return items


def _spout(start: Array, rng: np.random.Generator, rise: float) -> list[Array]:
    reach, radius = rng.uniform((0.13, 0.011), (0.22, 0.02))
    bend, end = start + np.array([(-0.55 * reach, 0, rise), (-reach, 0, 0.7 * rise)])
    return [rod(start, bend, radius), rod(bend, end, radius), rod(end, end - 0.03 * _Z, radius)]


def _lever(hub: Array, along: Array, length: float, rng: np.random.Generator) -> Array:
    """A round or a flat lever."""
    if rng.random() < 0.5:
        return rod(hub, hub + along * length, *rng.uniform(0.006, 0.013, 2))
    across = np.cross(along, _Z if abs(along[2]) < 0.7 else _X)
    frame = np.array([along, across / np.linalg.norm(across), np.zeros(3)])
    frame[2] = np.cross(frame[0], frame[1])
    width, thickness = rng.uniform((0.008, 0.004), (0.018, 0.008))
    return hub + box((0, -width, -thickness), (length, width, thickness)) @ frame


def _mixer(kind: str, rng: np.random.Generator) -> tuple[list[Array], list[Handle]]:
    height, radius, length = rng.uniform((0.12, 0.022, 0.08), (0.23, 0.038, 0.15))
    body = [rod(0 * _Z, 0.012 * _Z, 1.5 * radius), rod(0 * _Z, height * _Z, radius, 0.9 * radius)]
    sign = rng.choice([-1, 1])
    if kind == "side":
        body += _spout(height * _Z, rng, rng.uniform(0.0, 0.06))
        hub = rng.uniform(0.55, 0.8) * height * _Z + sign * (radius + rng.uniform(0.035, 0.05)) * _Y
        axis = rng.choice([-1, 1]) * _Y
        along = poses.from_rotvec(-axis * rng.uniform(0, 0.5)) @ _Z + 0.15 * sign * _Y
        hulls = [rod(hub * (1, 0, 1) + sign * radius * _Y, hub + 0.012 * sign * _Y, 0.7 * radius)]
        travel = rng.uniform(0.8, np.pi / 2)
    else:
        body += _spout(rng.uniform(0.4, 0.65) * height * _Z, rng, rng.uniform(0, 0.03))
        hub = (height + 0.025) * _Z
        hulls = [rod(height * _Z, hub + 0.01 * _Z, 0.9 * radius, 0.7 * radius)]
        along = poses.from_rotvec(rng.uniform(0, 0.35) * _Y) @ -_X
        axis, travel = _Y, rng.uniform(0.35, 0.8)
        if kind == "swivel":
            axis, travel = sign * _Z, rng.uniform(np.pi / 3, 2 * np.pi / 3)
            along = poses.from_rotvec(-axis * travel * rng.choice([0, 0.5])) @ along
    hulls.append(_lever(hub, along / np.linalg.norm(along), length, rng))
    return body, [Handle(hulls, Hinge(axis, hub, travel))]


def _pair(kind: str, rng: np.random.Generator) -> tuple[list[Array], list[Handle]]:
    apart, post, neck, radius = rng.uniform((0.095, 0.04, 0.07, 0.014), (0.13, 0.09, 0.2, 0.022))
    body = [
        box((-0.03, -apart - 0.03, 0), (0.03, apart + 0.03, 0.015)),
        rod(0 * _Z, neck * _Z, radius),
    ]
    body += _spout(neck * _Z, rng, rng.uniform(0.01, 0.06))
    hub, turn = apart * _Y + (post + 0.018) * _Z, rng.choice([-1, 1])
    hulls = [rod(hub - 0.018 * _Z, hub + 0.01 * _Z, 0.7 * radius)]
    if kind == "levers":
        along = poses.from_rotvec(rng.uniform(-0.4, 0.4) * _Z) @ (_Y + rng.uniform(0, 0.3) * _Z)
        hulls.append(_lever(hub, along / np.linalg.norm(along), rng.uniform(0.06, 0.1), rng))
    else:
        arm, thickness, yaw = rng.uniform((0.04, 0.006, 0), (0.06, 0.01, np.pi))
        for quarter in range(2 if kind == "crosses" else 1):
            along = poses.from_rotvec((yaw + quarter * np.pi / 2) * _Z) @ _X * arm
            hulls.append(rod(hub - along, hub + along, thickness))
    handles, travel = [], rng.uniform(np.pi / 3, np.pi / 2)
    for mirror in (np.ones(3), np.array([1, -1, 1])):
        body.append(rod(apart * _Y, apart * _Y + post * _Z, 1.2 * radius, radius) * mirror)
        hinge = Hinge(turn * mirror[1] * _Z, hub * mirror, travel)
        handles.append(Handle([hull * mirror for hull in hulls], hinge))
    return body, handles
