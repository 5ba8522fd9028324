"""Getting a policy out of a rut, from nothing but the time and its own actions.

A network that cannot decide between two grasps hovers between them, and one that misses tries the
same again. From another place it usually does better, and most episodes have seconds to spare.
"""

import numpy as np

from grasp_ungraspable.core.poses import Array

PATIENCE = 40  # steps, by which most episodes have succeeded
_EVERY, _LASTING = 25, 8  # steps
_SPREAD = 0.6  # of a network's outputs


class Nudges:
    """Late in an episode, now and then pushes an open hand in a random direction."""

    def __init__(self, n: int) -> None:
        self._ages, self._pushes = np.zeros(n, int), np.zeros((n, 6))
        self._rng = np.random.default_rng(0)

    def clear(self, ids: Array) -> None:
        self._ages[ids] = 0

    def add_to(self, ids: Array, outputs: Array) -> Array:
        """One step's outputs, nudged. A hand that is told to close is left alone."""
        late = self._ages[ids] - PATIENCE
        self._ages[ids] += 1
        fresh = ids[(late >= 0) & (late % _EVERY == 0)]
        self._pushes[fresh] = self._rng.normal(0, _SPREAD, (len(fresh), 6))
        pushed = (late >= 0) & (late % _EVERY < _LASTING) & (outputs[:, 6] > 0)
        nudged = outputs.copy()
        nudged[pushed, :6] = outputs[pushed, :6].clip(-1, 1) + self._pushes[ids[pushed]]
        return nudged
