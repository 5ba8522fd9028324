"""What the tasks share: episodes under Table 2's variation, and who may see what of them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import ClassVar, NamedTuple

import numpy as np

from grasp_ungraspable.control.adaptive.senses import Senses, near_and_far
from grasp_ungraspable.core import poses
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.sim import scene
from grasp_ungraspable.sim.randomization import Ranges
from grasp_ungraspable.sim.tabletop import expert, models, variation, wrist
from grasp_ungraspable.sim.tabletop.bench import Bench
from grasp_ungraspable.sim.tabletop.items import Item

LONGEST = 200  # steps of a judged episode
Draw = Callable[[np.random.Generator, int], np.recarray]
Seed = int | np.random.SeedSequence | None


class Step(NamedTuple):
    reward: Array  # the paper's, over its reward for success
    success: Array
    diverged: Array  # reset these


class Start(NamedTuple):
    joints: Array  # (n, 7) before their noise, in the base
    opening: float  # of each finger
    T_base_object: Array
    T_base_fixture: Array


class Task(ABC):
    """n episodes of a task. A subclass places the scene, scores it, and says how to do it."""

    name: ClassVar[str]
    summary: ClassVar[str]
    practice_steps: ClassVar[int]  # a training episode's limit
    training_ranges: ClassVar[Ranges] = variation.TRAINING
    test_ranges: ClassVar[Ranges] = variation.TEST

    def __init__(
        self,
        n: int,
        items: Sequence[Item],
        draw: Draw,
        physics: scene.Physics = models.FAST,
        seed: Seed = None,
        threads: int = 1,
    ) -> None:
        self.items, self.draw, self.all = items, draw, np.arange(n)
        self.rng = np.random.default_rng(seed)
        self.names = list(
            dict.fromkeys(item.name for item in items)
        )  # a faucet's handles share one
        self._named = [[i for i, item in enumerate(items) if item.name == k] for k in self.names]
        self.bench = Bench(n, items, physics, threads)
        self.drawn = np.zeros(n, variation.DRAW).view(np.recarray)
        self.chosen, self.age = np.zeros((2, n), int)  # an index into `items`; steps so far
        self.T_base_goal, self.goal_size = np.tile(expert.DOWN, (n, 1, 1)), np.zeros(n)
        self._gust, self._gusts = np.zeros((n, 3)), np.zeros(n, int)

    @staticmethod
    @abstractmethod
    def default_items() -> tuple[Sequence[Item], str]:
        """What to train on, and a sentence that says what they are."""

    @staticmethod
    def accepts(item: Item) -> bool:
        """Whether the task can be done with an item that a user has imported."""
        return False

    @abstractmethod
    def _place(self, ids: Array) -> Start:
        """Draw the scene round the bench's items, and set the goal."""

    @abstractmethod
    def _score(self, ids: Array) -> tuple[Array, Array]:
        """The reward where it is no success, over the reward for one; and which are successes."""

    @abstractmethod
    def _grasp(self, ids: Array) -> expert.Grasp:
        """Where the hand should take hold."""

    @abstractmethod
    def _carry(self, ids: Array) -> Array:
        """The expert's step (n, 6) in the base, once it has hold."""

    def _holding(self, ids: Array) -> Array:
        """Whether the expert has hold."""
        return self.bench.grasped(ids)

    def _secrets(self, ids: Array) -> Array:
        """What else the encoder should know (n, any)."""
        return np.zeros((len(ids), 0))

    def _instance(self, item: Item, scale: float) -> Item:
        """The item for one episode, before its scale, where each has its own shape."""
        return item

    def holdable(self, i: int) -> bool:
        """False if the gripper fits nowhere on this episode's item."""
        return True

    def reset(self, ids: Array, names: Array | None = None) -> None:
        """Start new episodes, with these indices into `names` or with random ones."""
        n = len(ids)
        names = self.rng.integers(len(self.names), size=n) if names is None else names
        self.chosen[ids] = [self.rng.choice(self._named[name]) for name in names]
        self.drawn[ids] = drawn = self.draw(self.rng, n)
        pairs = zip(self.chosen[ids], drawn.scale, strict=True)
        self.bench.furnish(ids, [self._instance(self.items[i], k) for i, k in pairs], drawn)
        start = self._place(ids)
        arm = start.joints + self.rng.normal(0, 0.02, (n, 7))
        joints = np.hstack([arm, np.full((n, 2), start.opening)])
        self.bench.reset(ids, joints, start.T_base_object, start.T_base_fixture)
        self.age[ids] = self._gust[ids] = self._gusts[ids] = 0

    def step(self, ids: Array, actions: Array) -> Step:
        diverged = self.bench.step(ids, actions, self._disturbance(ids))
        self.age[ids] += 1
        reward, success = self._score(ids)
        success &= ~diverged
        return Step(np.where(success, 1.0, reward), success, diverged)

    def sense(self, ids: Array, depth: bool = False) -> Senses:
        """All that a deployed policy gets."""
        bench, drawn = self.bench, self.drawn
        T_base_object = bench.T_base_object[ids]
        T_base_object[:, :3, 3] += drawn["position_noise"][ids]
        T_base_object[:, :3, :3] @= poses.from_rotvec(drawn["rotation_noise"][ids])
        return Senses(
            bench.joints[ids] + drawn["joint_noise"][ids],
            bench.velocities[ids],
            bench.T_base_tcp[ids],
            T_base_object,
            self.T_base_goal[ids],
            self.goal_size[ids],
            wrist.render(bench, ids) if depth else None,
        )

    def reveal(self, ids: Array) -> tuple[Array, Array]:
        """What only training may know: the encoder's privileged input, and the expert's actions."""
        bench, grasp, holding = self.bench, self._grasp(ids), self._holding(ids)
        T_base_tcp, mass = bench.T_base_tcp[ids], bench.mass[ids]
        error = expert.in_hand(T_base_tcp, poses.difference(T_base_tcp, grasp.T_base_tcp))
        privileged = np.column_stack(
            [
                [bench.items[i].size for i in ids] * bench.scale[ids, None] * 10 - 1,
                np.log(mass) / 3,
                np.tanh(mass / 5) * holding * 3,
                self.drawn["friction"][ids] - 1,
                np.tanh(np.linalg.norm(bench.finger_forces[ids], axis=2) / 20),
                2.0 * holding - 1,
                bench.joints[ids, 7:].sum(axis=1) * 25 - 1,
                near_and_far(error[:, :3]),
                near_and_far(error[:, 3:], 0.15, 1),
                grasp.hover * 20 - 1,
                self._secrets(ids),
            ]
        )
        reach, close = expert.reach(bench, ids, grasp)
        step = np.where(holding[:, None], self._carry(ids), reach)
        return privileged.astype(np.float32), expert.to_actions(T_base_tcp, step, close | holding)

    def _disturbance(self, ids: Array) -> Array:
        """A force that fades, and is now and then replaced. It acts on a grasped object only."""
        self._gust[ids] *= 0.8
        fresh = ids[self.rng.random(len(ids)) < 0.1]
        direction, forces = self.rng.normal(size=(len(fresh), 3)), self.drawn["force"]
        size = self.bench.mass[fresh] * forces[fresh, self._gusts[fresh] % forces.shape[1]]
        self._gust[fresh] = direction * (size / np.linalg.norm(direction, axis=1))[:, None]
        self._gusts[fresh] += 1
        return self._gust[ids] * self.bench.grasped(ids)[:, None]

    def _scatter(self, n: int, middle: Sequence[float], spread: Sequence[float]) -> Array:
        """Poses on the table, with x, y and yaw uniform about a middle."""
        x, y, yaw = (middle + self.rng.uniform(-1, 1, (n, 3)) * spread).T
        turn = poses.from_rotvec(np.outer(yaw, (0, 0, 1)))
        return poses.pose(np.column_stack([x, y, np.zeros(n)]), turn)
