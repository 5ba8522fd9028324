"""The replay buffer. Episodes enter it whole, so one that diverges leaves no trace."""

from dataclasses import dataclass

import numpy as np

from grasp_ungraspable.core.poses import Array


@dataclass(frozen=True)
class Rollout:
    states: Array  # one more than the steps
    actions: Array
    rewards: Array
    terminal: bool  # or else it was cut short, and its value carries on


def to_rows(rollout: Rollout, discount: float, lookahead: int) -> Array:
    """One row a step: state, action, the state `lookahead` steps on, the return, its discount."""
    steps = len(rollout.rewards)
    start = np.arange(steps)
    end = np.minimum(start + lookahead, steps)
    returns = np.convolve(rollout.rewards, discount ** np.arange(lookahead)[::-1])[lookahead - 1 :]
    carried = discount ** (end - start) * ~(rollout.terminal & (end == steps))
    return np.column_stack(
        [rollout.states[:-1], rollout.actions, rollout.states[end], returns, carried]
    )


class Ring:
    def __init__(self, capacity: int, width: int) -> None:
        self.rows, self.added = np.zeros((capacity, width), np.float32), 0

    def __len__(self) -> int:
        return min(self.added, len(self.rows))

    def add(self, rows: Array) -> None:
        self.rows[(self.added + np.arange(len(rows))) % len(self.rows)] = rows
        self.added += len(rows)

    def sample(self, rng: np.random.Generator, shape: tuple[int, int]) -> Array:
        return self.rows.take(rng.integers(max(len(self), 1), size=shape), axis=0)


class Replay:
    """Real steps, and beside them the same steps relabelled with goals that they achieved."""

    def __init__(self, capacity: int, width: int, hindsight: float) -> None:
        self.real, self.relabelled = (
            Ring(capacity, width),
            Ring(capacity if hindsight else 1, width),
        )
        self._hindsight = hindsight

    def sample(self, rng: np.random.Generator, batches: int, size: int) -> Array:
        relabelled = round(size * self._hindsight)
        real = self.real.sample(rng, (batches, size - relabelled))
        if not relabelled:
            return real
        return np.concatenate([real, self.relabelled.sample(rng, (batches, relabelled))], axis=1)
