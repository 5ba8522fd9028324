"""Automatic domain randomization (appendix C), which is also the grasp curriculum (B.6)."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from grasp_ungraspable.sim.conditions import Conditions
from grasp_ungraspable.sim.randomization import Distribution

THRESHOLD = 0.8
EPISODES_PER_SCORE = 10
SCORES_IN_A_ROW = 5


@dataclass
class Boundary:
    name: str
    start: float
    value: float
    final: float
    increment: float
    results: list[bool] = field(default_factory=list)
    streak: int = 0

    @property
    def can_move(self) -> bool:
        return self.increment > 0 and abs(self.value - self.final) > 1e-9

    def record(self, success: bool) -> None:
        self.results.append(success)
        if len(self.results) < EPISODES_PER_SCORE:
            return
        self.streak = self.streak + 1 if np.mean(self.results) >= THRESHOLD else 0
        self.results = []
        if self.streak == SCORES_IN_A_ROW:
            self.value += float(np.clip(self.final - self.value, -self.increment, self.increment))
            self.streak = 0


class Curriculum:
    """Grows each parameter in `growth`, name: (start, step down, step up), to its full range."""

    def __init__(
        self, distribution: Distribution, growth: Mapping[str, tuple[float, float, float]]
    ) -> None:
        self._distribution = distribution
        self.boundaries = [
            Boundary(
                name, first := float(np.clip(start, *distribution.ranges[name])), first, final, step
            )
            for name, (start, *steps) in growth.items()
            for final, step in zip(distribution.ranges[name], steps, strict=True)
        ]

    @property
    def ranges(self) -> dict[str, tuple[float, float]]:
        pairs = zip(self.boundaries[::2], self.boundaries[1::2], strict=True)
        return {**self._distribution.ranges, **{lo.name: (lo.value, hi.value) for lo, hi in pairs}}

    def advance(self, share: float) -> None:
        """Widen every range, whatever the scores, to at least this share of the way."""
        for boundary in self.boundaries:
            due = boundary.start + (boundary.final - boundary.start) * min(share, 1)
            if abs(boundary.final - due) < abs(boundary.final - boundary.value):
                boundary.value = due

    def draw(self, rng: np.random.Generator, n: int) -> Conditions:
        """Half of the episodes pin one parameter to a boundary that can still move."""
        values = self._distribution.values(rng, n, self.ranges)
        moving = [i for i, boundary in enumerate(self.boundaries) if boundary.can_move]
        probes = np.where(rng.random(n) < 0.5, rng.choice(moving or [-1], n), -1)
        for row in np.flatnonzero(probes >= 0):
            boundary = self.boundaries[probes[row]]
            values[boundary.name][row] = boundary.value
        return self._distribution.realize(rng, n, {**values, "probe": probes})

    def record(self, probe: int, success: bool) -> None:
        if probe >= 0:
            self.boundaries[probe].record(success)

    def state(self) -> list[dict[str, Any]]:
        return [vars(boundary) for boundary in self.boundaries]

    def restore(self, state: list[dict[str, Any]]) -> None:
        self.boundaries = [Boundary(**fields) for fields in state]
