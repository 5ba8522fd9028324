"""Pick and place: bring an object's centre of mass to a point in the air, and hold still."""

from collections.abc import Sequence
from functools import cached_property, lru_cache

import numpy as np

from grasp_ungraspable.core import poses
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.sim.tabletop import expert, models, pinches, sets, variation
from grasp_ungraspable.sim.tabletop.bench import OPEN, Bench
from grasp_ungraspable.sim.tabletop.items import Item
from grasp_ungraspable.sim.tabletop.task import Start, Task

MIDDLE = (0.615, 0.0, 0.0)  # of the table, in the base
HOME = np.pi * np.array([0, 1 / 8, 0, -5 / 8, 0, 3 / 4, 1 / 4])
_HIGH_HOME = np.pi * np.array([0, 0, 0, -2 / 3, 0, 2 / 3, 1 / 4])  # for objects over 15 cm tall
_WRIST = 2.6  # how far the expert turns the last joint, which stops at 2.9
_SHOULDER = np.array([0, 0, 0.133])  # less the 0.2 m by which the wrist is above the TCP


@lru_cache(maxsize=4096)
def resting_pose(item: Item) -> Array:
    """How an item lies after a drop from 5 cm, over the origin and at its own scale."""
    bench, only = Bench(1, [item], models.FAST), np.arange(1)
    bench.furnish(only, [item], variation.Variation().draw(np.random.default_rng(0), 1))
    T_base_object = poses.pose([(3, 0, 0.05 - item.vertices[:, 2].min())])
    bench.reset(only, np.array([[*HOME, OPEN, OPEN]]), T_base_object, np.eye(4))
    bench.wait(only, 1.5)
    R = bench.T_base_object[0, :3, :3]
    return poses.pose((0, 0, -(item.vertices @ R[2]).min()), R)


class Pick(Task):
    name = "pick"
    summary = "pick an object up, and hold it at a goal"
    practice_steps = 100

    @staticmethod
    def default_items() -> tuple[Sequence[Item], str]:
        if sets.locate("ycb"):
            return sets.load("ycb"), "The objects are YCB's."
        return sets.generated(), f"The objects are generated shapes. {sets.how_to_get('ycb')}"

    @staticmethod
    def accepts(item: Item) -> bool:
        return item.hinge is None

    def holdable(self, i: int) -> bool:
        return pinches.fits(self.bench.items[i], round(self.bench.scale[i], 2))

    @cached_property
    def _plans(self) -> np.recarray:
        """Each episode's pinches, and which way was up when they were found, in the object."""
        count = 2 * pinches.YAWS
        fields = [("at", float, (count, 3)), ("closing", float, (count, 3)), ("cost", float, count)]
        return np.zeros(len(self.all), [*fields, ("up", float, 3), ("top", float)]).view(
            np.recarray
        )

    def _place(self, ids: Array) -> Start:
        n, scale = len(ids), self.bench.scale[ids]
        items = [self.bench.items[i] for i in ids]
        T_base_object = self._scatter(n, MIDDLE, (0.1, 0.1, np.pi))
        T_base_object @= np.array([resting_pose(item) for item in items])
        T_base_object[:, 2, 3] *= scale
        centre, goal, near = T_base_object[:, :3, 3], np.zeros((n, 3)), np.ones(n, bool)
        while near.any():
            goal[near] = (
                MIDDLE + self.rng.uniform((-0.15, -0.25, 0), (0.15, 0.25, 0.5), (n, 3))[near]
            )
            goal[near, 2] = np.minimum(goal[near, 2] + centre[near, 2], 0.5)
            near = np.linalg.norm(goal - centre, axis=1) <= 0.05
        self.T_base_goal[ids, :3, 3] = goal
        self._plans["up"][ids] = 0
        tall = [item.size[2] for item in items] * scale > 0.15
        return Start(np.where(tall[:, None], _HIGH_HOME, HOME), OPEN, T_base_object, np.eye(4))

    def _score(self, ids: Array) -> tuple[Array, Array]:
        bench, centre = self.bench, self.bench.T_base_object[ids, :3, 3]
        to_goal = np.linalg.norm(self.T_base_goal[ids, :3, 3] - centre, axis=1)
        to_hand = np.linalg.norm(bench.T_base_tcp[ids, :3, 3] - centre, axis=1)
        size = np.linalg.norm([bench.items[i].size for i in ids], axis=1) * bench.scale[ids]
        reward = 1 - np.tanh(3 * np.maximum(to_hand - size, 0))
        reward += bench.grasped(ids, np.radians(30)) * (6 - 3 * np.tanh(3 * to_goal))
        still = np.abs(bench.velocities[ids, :7]).max(axis=1) <= 0.2
        return reward / 10, (to_goal <= 0.025) & still

    def _grasp(self, ids: Array) -> expert.Grasp:
        """The pinch that is best for how little the hand must move."""
        self._replan(ids)
        bench, plans, rows = self.bench, self._plans[ids], np.arange(len(ids))
        T_base_object, T_base_tcp = bench.T_base_object[ids], bench.T_base_tcp[ids]
        at = poses.transform(T_base_object, plans["at"])
        closing = plans["closing"] @ T_base_object[:, :3, :3].swapaxes(1, 2)
        across, along = np.moveaxis(closing @ T_base_tcp[:, :3, :2], -1, 0)
        turn = np.arctan(-across / np.where(along == 0, 1e-9, along))  # of the last joint
        blocked = np.abs(bench.joints[ids, 6:7] + turn) > _WRIST
        turn = np.where(blocked, np.pi - np.abs(turn), np.abs(turn))  # the long way round
        away = np.linalg.norm(at[..., :2] - T_base_tcp[:, None, :2, 3], axis=2)
        best = (plans["cost"] + 0.6 * turn + 8 * away).argmin(axis=1)
        position = at[rows, best]
        position[:, 2] = np.maximum(position[:, 2], 0.011)
        hover = np.clip(T_base_object[:, 2, 3] + plans["top"] - position[:, 2], 0, 0.06) + 0.02
        T_base_grasp = expert.from_above(position, closing[rows, best], T_base_tcp)
        T_base_grasp[blocked[rows, best], :3, :2] *= -1
        holding = self._holding(ids)  # any hold will do, once it has one
        T_base_grasp[holding], hover[holding] = T_base_tcp[holding], 0.05
        return expert.Grasp(T_base_grasp, hover)

    def _holding(self, ids: Array) -> Array:
        """An object with a hole can also hang from one finger."""
        bench, centre = self.bench, self.bench.T_base_object[ids, :3, 3]
        size = np.array([bench.items[i].size.max() for i in ids]) * bench.scale[ids]
        near = np.linalg.norm(bench.T_base_tcp[ids, :3, 3] - centre, axis=1) < size + 0.02
        return bench.grasped(ids) | (near & (centre[:, 2] > size + 0.03))

    def _replan(self, ids: Array) -> None:
        """Plan for each new object, and for each that has come to rest another way up."""
        bench, plans = self.bench, self._plans
        tipped = (plans["up"][ids] * bench.T_base_object[ids, 2, :3]).sum(axis=1) < 0.95
        for i in ids[tipped & (bench.object_speed(ids) < 0.05) & ~bench.grasped(ids)]:
            item, scale, R = bench.items[i], bench.scale[i], bench.T_base_object[i, :3, :3]
            at, closing, cost = pinches.plan(item, scale, R)
            plans[i] = at @ R, closing @ R, cost, R[2], (item.vertices @ R[2]).max() * scale

    def _carry(self, ids: Array) -> Array:
        T_base_tcp, goal = self.bench.T_base_tcp[ids], self.T_base_goal[ids, :3, 3]
        shift = goal - self.bench.T_base_object[ids, :3, 3]
        # Far goals are out of reach with the hand upright, so it leans outwards.
        end = T_base_tcp[:, :3, 3] + shift
        lean = 0.9 * expert.ramp(np.linalg.norm(end - _SHOULDER, axis=1), 0.72, 0.95)
        lean *= expert.ramp(T_base_tcp[:, 2, 3], 0.05, 0.25)
        outwards = end[:, :2] / np.linalg.norm(end[:, :2], axis=1, keepdims=True)
        pointing = np.column_stack([outwards * np.sin(lean)[:, None], -np.cos(lean)])
        shift[:, 2] += 0.3 * np.linalg.norm(shift[:, :2], axis=1) * (goal[:, 2] < 0.1)
        turn = np.cross(T_base_tcp[:, :3, 2], pointing)
        step = np.hstack([expert.limited(expert.GAIN * shift, 0.09), expert.limited(turn, 0.2)])
        return step - self.bench.sag(ids)
