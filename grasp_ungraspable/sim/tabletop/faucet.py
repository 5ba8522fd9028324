"""Faucet turning: turn a handle through nine tenths of its travel."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
import trimesh
from scipy.spatial import ConvexHull, KDTree

from grasp_ungraspable.core import poses
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.sim.tabletop import expert, faucet_shapes, wrist
from grasp_ungraspable.sim.tabletop.items import Item
from grasp_ungraspable.sim.tabletop.task import Start, Task

_HOME = np.array([0, -0.785, 0, -2.356, 0, 1.57, 0.785])
_MIDDLE = (0.56, 0.0, 0.0)
_ARMS = 4  # how many places on a handle the expert chooses among


class _Handle(NamedTuple):
    foot: Array  # the middle of the faucet's underside
    surface: KDTree
    holds: Array  # (_ARMS, 3): far from the axis, where a push turns it best
    room: Array  # how far from the spout's plane each is, half way round
    behind: float  # how far the handle stands out behind a hold, as seen from above
    rises: bool


@lru_cache(maxsize=1024)
def _study(item: Item) -> _Handle:
    assert item.hinge
    every = np.concatenate([item.vertices, *item.fixture])
    foot = (every.min(axis=0) + every.max(axis=0) * (1, 1, 0)) / (2, 2, 1)
    corners = np.concatenate([hull[ConvexHull(hull).simplices] for hull in item.hulls])
    mesh = trimesh.Trimesh(**trimesh.triangles.to_kwargs(corners))
    points = trimesh.sample.sample_surface(mesh, 2048, seed=0)[0]
    spokes = np.cross(item.hinge.axis, points - item.hinge.anchor)
    radii, holds = np.linalg.norm(spokes, axis=1), list[Array]()
    outer = radii > 0.65 * radii.max()
    while outer.any() and len(holds) < _ARMS and radii[outer].max() > 0.9 * radii.max():
        farthest = spokes[outer][radii[outer].argmax()]
        arm = outer & (spokes @ farthest > 0.75 * radii * np.linalg.norm(farthest))
        holds.append(points[arm].mean(axis=0))
        back = np.cross(holds[-1] - item.hinge.anchor, item.hinge.axis) * (1, 1, 0)
        behind = ((points[arm] - holds[-1]) @ back).max() / (np.linalg.norm(back) + 1e-9)
        outer &= ~arm
    axis, anchor, travel = item.hinge
    arms = np.resize(holds, (_ARMS, 3)) - anchor
    halfway = anchor + arms @ poses.from_rotvec(axis * (travel / 2 - 0.4)).T
    rises = np.cross(axis, arms[0])[2] > 0.55 * radii.max()
    room = np.abs(halfway[:, 1] - foot[1])
    return _Handle(foot, KDTree(points[:256]), arms + anchor, room, behind, bool(rises))


class Faucet(Task):
    name = "faucet"
    summary = "turn a faucet's handle"
    practice_steps = 80

    @staticmethod
    def default_items() -> tuple[Sequence[Item], str]:
        return faucet_shapes.generated(), "The faucets are 60 generated ones."

    @staticmethod
    def accepts(item: Item) -> bool:
        return item.hinge is not None

    @cached_property
    def _angle_before(self) -> Array:
        return np.zeros(len(self.all))

    def _place(self, ids: Array) -> Start:
        items = [self.bench.items[i] for i in ids]
        feet = np.array([_study(item).foot for item in items]) * self.bench.scale[ids, None]
        T_base_faucet = self._scatter(len(ids), _MIDDLE, (0.05, 0.05, np.pi / 12))
        T_base_faucet @= poses.pose((0, 0, faucet_shapes.FEET) - feet)
        self.goal_size[ids] = [0.9 * item.hinge.travel for item in items if item.hinge]
        self._angle_before[ids] = 0
        return Start(_HOME, 0.0, T_base_faucet, T_base_faucet)

    def _score(self, ids: Array) -> tuple[Array, Array]:
        bench, scale = self.bench, self.bench.scale[ids]
        remaining = self.goal_size[ids] - bench.angle[ids]
        progress = bench.angle[ids] - self._angle_before[ids]
        self._angle_before[ids] = bench.angle[ids]
        T_handle_tcp = poses.inverse(bench.T_base_object[ids]) @ bench.T_base_tcp[ids]
        T_handle_fingers = T_handle_tcp[:, None] @ wrist.finger_poses(bench.joints[ids, 7:])
        tips = poses.transform(T_handle_fingers, wrist.finger_parts()[0]).reshape(len(ids), -1, 3)
        gaps = np.array(
            [
                _study(bench.items[i]).surface.query(points / k)[0].min() * k
                for i, points, k in zip(ids, tips, scale, strict=True)
            ]
        )
        reward = 4 - np.tanh(5 * gaps) - 3 * np.tanh(2 * remaining) + 5 * np.tanh(2 * progress)
        return reward / 10, remaining < 0

    def _hold(self, ids: Array) -> tuple[Array, Array, Array]:
        """Where the TCP should be on the handle, which way that is to move, and whether to push.

        Shut fingers push a handle from behind. One that must rise is pinched instead.
        """
        bench, rows, scale = self.bench, np.arange(len(ids)), self.bench.scale[ids, None, None]
        handles = [_study(bench.items[i]) for i in ids]
        holds = np.array([handle.holds for handle in handles]) * scale
        holds = poses.transform(bench.T_base_object[ids], holds)
        ahead = np.cross(bench.axis[ids, None], holds - bench.anchor[ids, None])
        pushed = np.array([not handle.rises for handle in handles])
        ahead[pushed, :, 2] = ahead[pushed, :, 2].clip(max=0)
        ahead /= np.linalg.norm(ahead, axis=2, keepdims=True) + 1e-9
        behind = np.array([handle.behind for handle in handles])[:, None, None] * scale
        holds -= pushed[:, None, None] * ahead * (behind + 0.024 - 0.012 * ahead[..., 2:] ** 2)
        away = np.linalg.norm(holds - bench.T_base_tcp[ids, None, :3, 3], axis=2)
        best = (away - [handle.room for handle in handles] * scale[:, 0]).argmin(axis=1)
        return holds[rows, best], ahead[rows, best], pushed

    def _grasp(self, ids: Array) -> expert.Grasp:
        """A pushing hand keeps its thin side to the spout."""
        bench, (hold, _, pushed) = self.bench, self._hold(ids)
        closing = np.where(pushed[:, None], bench.T_base_fixture[ids, :3, 0], bench.axis[ids])
        # Either way round is a quarter turn from the start, so it always takes the same.
        T_base_hint = poses.pose(rotation=poses.from_rotvec([(0, 0, -3 * np.pi / 4)]))
        T_base_grasp = expert.from_above(hold, closing, T_base_hint)
        return expert.Grasp(T_base_grasp, np.full(len(ids), 0.06), pushed)

    def _holding(self, ids: Array) -> Array:
        hold, ahead, pushed = self._hold(ids)
        offset = self.bench.T_base_tcp[ids, :3, 3] - hold
        along = (offset * ahead).sum(axis=1)
        aside = np.linalg.norm(offset - ahead * along[:, None], axis=1)
        behind = (aside < 0.012 + 0.5 * along.clip(0)) & (np.abs(along - 0.01) < 0.025)
        return np.where(pushed, behind, self.bench.grasped(ids))

    def _carry(self, ids: Array) -> Array:
        """Go round with the handle, and keep to the hold."""
        (_, ahead, _), T_base_tcp = self._hold(ids), self.bench.T_base_tcp[ids]
        step = poses.difference(T_base_tcp, self._grasp(ids).T_base_tcp)
        along = (step[:, :3] * ahead).sum(axis=1, keepdims=True)
        step[:, :3] = 2 * (step[:, :3] - along * ahead) + 0.045 * ahead
        return step

    def _secrets(self, ids: Array) -> Array:
        bench, (_, ahead, pushed) = self.bench, self._hold(ids)
        turning = expert.in_hand(bench.T_base_tcp[ids], np.hstack([bench.axis[ids], ahead]))
        return np.column_stack([turning, pushed, self.goal_size[ids] - bench.angle[ids]])
