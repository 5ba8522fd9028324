"""Adaptation for occluded grasping: the hidden arm and object, estimated from a long history.

RMA's adapter learns the latent of a policy that was given the truth. This one learns the hidden
state itself, and the actor trains on its estimate, so it also learns how far to trust it.
"""

import numpy as np
import torch
from torch import Tensor, nn

from grasp_ungraspable.control import observation
from grasp_ungraspable.control.spec import Control
from grasp_ungraspable.learning.graphs import Graph
from grasp_ungraspable.learning.networks import Mlps

DIRECT_HISTORY = 2  # the steps that the actor and the critics still see for themselves


class Estimator(nn.Module):
    """From an observation to features: it without its older history, then the estimate."""

    def __init__(self, control: Control, layers: tuple[int, ...], hidden: int) -> None:
        super().__init__()
        layout = observation.layout(control)
        parts = np.repeat(list(layout), list(layout.values()))
        older = np.flatnonzero(parts == "history").reshape(control.history, -1)[DIRECT_HISTORY:]
        self._kept = np.setdiff1d(np.arange(len(parts)), older)
        self.mlp = Mlps(1, (len(parts), *layers, hidden), normalized=True)
        self.width = len(self._kept) + hidden

    @torch.no_grad()
    def forward(self, observations: Tensor) -> Tensor:
        return torch.cat([observations[:, self._kept], self.mlp(observations)[0]], dim=1)

    def loss(self, observations: Tensor, hidden: Tensor) -> Tensor:
        return nn.functional.mse_loss(self.mlp(observations)[0], hidden)

    def export(self, graph: Graph, observations: str) -> tuple[str, str]:
        """The features, and the estimate alone."""
        graph.constants["kept"] = self._kept
        estimate = graph.network("estimator.mlp", self.mlp, observations)
        kept = graph.op("Gather", observations, "kept", axis=1)
        return graph.op("Concat", kept, estimate, axis=1), estimate
