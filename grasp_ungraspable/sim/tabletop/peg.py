"""Peg insertion: pick up a square peg, and push it sideways into a hole 3 mm wider all round."""

from collections.abc import Sequence
from types import MappingProxyType

import numpy as np

from grasp_ungraspable.control.adaptive.senses import near_and_far
from grasp_ungraspable.core import poses
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.sim.tabletop import expert, pick, variation
from grasp_ungraspable.sim.tabletop.bench import OPEN
from grasp_ungraspable.sim.tabletop.items import Item, box
from grasp_ungraspable.sim.tabletop.task import Start, Task

CLEARANCE = 0.003
_HOME = pick.HOME * (1, 1, 1, 1, 1, 1, -1)
# The expert holds this far behind the centre, and leans back to keep the wrist off the block.
_BEHIND, _LEAN = 0.035, 0.4


def peg_and_block(length: float, radius: float, hole: float, offset: Array) -> Item:
    """By half sizes. The fixture's frame is in the middle of the hole, which runs along x."""
    (left, below), (right, above) = -length - offset, length - offset
    walls = (
        box((-length, left, below), (length, -hole, above)),
        box((-length, hole, below), (length, right, above)),
        box((-length, left, below), (length, right, -hole)),
        box((-length, left, hole), (length, right, above)),
    )
    half = np.array([length, radius, radius])
    return Item("peg", "peg", (box(-half, half),), 1000 * 8 * float(half.prod()), walls)


class Peg(Task):
    name = "peg"
    summary = "insert a peg into a hole"
    practice_steps = 100
    # The authors' code lets a peg's friction go higher than Table 2 says.
    training_ranges = MappingProxyType({**variation.TRAINING, "friction": (0.5, 1.5)})
    test_ranges = MappingProxyType({**variation.TEST, "friction": (0.4, 1.8)})

    @staticmethod
    def default_items() -> tuple[Sequence[Item], str]:
        return [peg_and_block(0.1, 0.02, 0.023, np.zeros(2))], "Each episode has its own peg."

    def _instance(self, item: Item, scale: float) -> Item:
        length, radius = self.rng.uniform((0.075, 0.015), (0.125, 0.025))
        offset = self.rng.uniform(-1, 1, 2) * (length - radius) / 2
        return peg_and_block(length, radius, radius + CLEARANCE / scale, offset)

    def _halves(self, ids: Array) -> Array:
        """The pegs' half lengths and half widths."""
        return np.array([self.bench.items[i].size[:2] for i in ids]).T * self.bench.scale[ids] / 2

    def _place(self, ids: Array) -> Start:
        n, (length, radius) = len(ids), self._halves(ids)
        T_base_peg, T_base_block = np.zeros((2, n, 4, 4))
        clash = np.ones(n, bool)
        while clash.any():  # a large block can stand where the peg or the hand starts
            count = int(clash.sum())
            middle = np.add(pick.MIDDLE, [(0, -0.15, np.pi / 2), (0, 0.3, np.pi / 2)])
            T_base_peg[clash] = self._scatter(count, middle[0], (0.1, 0.15, np.pi / 3))
            T_base_block[clash] = self._scatter(count, middle[1], (0.05, 0.1, np.pi / 8))
            head = T_base_peg[:, :3, 3] + T_base_peg[:, :3, 0] * length[:, None]
            points = np.stack([head, np.broadcast_to(pick.MIDDLE, head.shape)], axis=1)
            ahead = -poses.transform(poses.inverse(T_base_block), points)[..., 0] - length[:, None]
            clash = (ahead[:, 0] < radius) | (ahead[:, 1] < 0.06)
        T_base_peg[:, 2, 3] = radius
        corner = np.array([self.bench.items[i].fixture[0][0] for i in ids])  # the block's lowest
        T_base_hole = T_base_block @ poses.pose(
            -corner * self.bench.scale[ids, None] - np.outer(length, (1, 1, 0))
        )
        self.T_base_goal[ids], self.goal_size[ids] = T_base_hole @ expert.DOWN, _size(radius)
        return Start(_HOME, OPEN, T_base_peg, T_base_hole)

    def _in_hole(self, ids: Array) -> tuple[Array, Array]:
        """The peg's pose and its head's position, in the hole's frame."""
        T = poses.inverse(self.bench.T_base_fixture[ids]) @ self.bench.T_base_object[ids]
        return T, T[:, :3, 3] + T[:, :3, 0] * self._halves(ids)[0][:, None]

    def _score(self, ids: Array) -> tuple[Array, Array]:
        bench, (T_hole_peg, head), radius = self.bench, self._in_hole(ids), self._halves(ids)[1]
        T_base_peg, T_base_tcp = bench.T_base_object[ids], bench.T_base_tcp[ids]
        hold = T_base_peg[:, :3, 3] - 0.06 * T_base_peg[:, :3, 0]
        to_hold = hold - T_base_tcp[:, :3, 3]
        T_base_grasp = expert.from_above(hold, T_base_peg[:, :3, 1], T_base_tcp)
        turn = poses.distance(T_base_tcp, T_base_grasp)[1] / np.pi
        low = np.maximum(T_base_peg[:, 2, 3] + radius + 0.01 - T_base_tcp[:, 2, 3], 0)
        astray = -10 * (low + np.linalg.norm(to_hold[:, :2], axis=1))
        near = 1 - np.tanh(4 * np.maximum(np.linalg.norm(to_hold, axis=1) - 0.015, 0))
        a, b = np.linalg.norm([head[:, 1:], T_hole_peg[:, 1:3, 3]], axis=2)
        held = 5 - 3 * np.tanh(0.5 * (a + b) + 4.5 * np.maximum(a, b))
        held += (np.maximum(a, b) < 0.01) * (8 - 5 * np.tanh(5 * np.linalg.norm(head, axis=1)))
        near += bench.grasped(ids, np.radians(20)) * held
        inside = (head[:, 0] >= -0.015) & (np.abs(head[:, 1:]).max(axis=1) <= radius + CLEARANCE)
        return (1 - turn + np.where(turn < 0.2, near, astray)) / 25, inside

    def _grasp(self, ids: Array) -> expert.Grasp:
        T_base_peg, radius = self.bench.T_base_object[ids], self._halves(ids)[1]
        hold = T_base_peg[:, :3, 3] - _BEHIND * T_base_peg[:, :3, 0]
        hold[:, 2] = np.maximum(hold[:, 2] + np.maximum(radius - 0.02, 0), 0.014)
        across = np.cross((0, 0, 1), T_base_peg[:, :3, 0])
        T_base_tcp = self.bench.T_base_tcp[ids]
        T_base_grasp = expert.from_above(hold, across, T_base_tcp)
        across /= np.linalg.norm(across, axis=1, keepdims=True) + 1e-9
        wrist = np.linalg.norm((hold - 0.08 * T_base_peg[:, :3, 0])[:, :2], axis=1, keepdims=True)
        lean = _LEAN * expert.ramp(wrist, 0.82, 0.72)  # where the arm reaches that far
        T_base_grasp = poses.displace(T_base_grasp, np.hstack([0 * across, -lean * across]))
        holding = self.bench.grasped(ids)
        T_base_grasp[holding] = T_base_tcp[holding]
        return expert.Grasp(T_base_grasp, radius + 0.02)

    def _errors(self, ids: Array) -> tuple[Array, Array]:
        """In the hole's frame: the head from the mouth, and the turn that would square the peg."""
        T_hole_peg, head = self._in_hole(ids)
        head[:, 0] += self._halves(ids)[0]
        turn = np.cross(T_hole_peg[:, :3, 0], (1, 0, 0))
        turn[:, 0] = -np.sin(4 * np.arctan2(T_hole_peg[:, 2, 1], T_hole_peg[:, 2, 2])) / 4
        return head, turn

    def _carry(self, ids: Array) -> Array:
        """Line up in front of the hole, and go in as the error shrinks."""
        bench, (head, turn) = self.bench, self._errors(ids)
        R_base_hole, T_base_tcp = bench.T_base_fixture[ids, :3, :3], bench.T_base_tcp[ids]
        off = np.linalg.norm(head[:, 1:], axis=1) + 0.04 * np.linalg.norm(turn, axis=1)
        entered = expert.ramp(head[:, 0], 0.002, 0.008) * (off < 0.015)
        short = 0.02 * expert.ramp(off, 0.002, 0.008) + 0.03 * expert.ramp(off, 0.008, 0.04)
        shift = -head
        shift[:, 0] += 0.01 - short * 1.2
        shift[:, 0] += entered * (0.03 - shift[:, 0])
        shift, turn = poses.rotate(R_base_hole, shift), poses.rotate(R_base_hole, turn)
        turn = expert.limited(turn, 0.18)
        lever = bench.T_base_object[ids, :3, 3] - T_base_tcp[:, :3, 3]
        lever += bench.T_base_object[ids, :3, 0] * self._halves(ids)[0][:, None]
        shift = expert.limited(shift, 0.06) - np.cross(turn, lever)
        return expert.GAIN * np.hstack([shift, turn]) - bench.sag(ids)

    def _secrets(self, ids: Array) -> Array:
        """How the peg sits in the hand, which the hole's pose alone does not tell."""
        T_base_tcp, (head, turn) = self.bench.T_base_tcp[ids], self._errors(ids)
        R_base_hole = self.bench.T_base_fixture[ids, :3, :3]
        errors = np.hstack([poses.rotate(R_base_hole, head), poses.rotate(R_base_hole, turn)])
        errors = expert.in_hand(T_base_tcp, errors)
        secrets = np.hstack(
            [near_and_far(errors[:, :3], 0.008), near_and_far(errors[:, 3:], 0.05, 1)]
        )
        return secrets * self.bench.grasped(ids)[:, None]


def _size(radius: Array) -> Array:
    """The hole's half width, as a number of about one."""
    return (radius + CLEARANCE) * 100 - 2.3
