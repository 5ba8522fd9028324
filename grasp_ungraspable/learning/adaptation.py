"""RMA's two networks. They take plain vectors, so any task can use them."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from grasp_ungraspable.learning.graphs import Graph
from grasp_ungraspable.learning.networks import Mlps


class Encoder(nn.Module):
    """Privileged physics, and learned embeddings of what the object is, to a latent in (-1, 1).

    `kinds` counts the known values of each column of an identity, such as objects and categories.
    They are numbered from 1, and 0 stands for any other.
    """

    def __init__(
        self,
        privileged: int,
        latent: int,
        hidden: Sequence[int] = (128, 128),
        kinds: Sequence[int] = (),
        embedding: int = 32,
    ) -> None:
        super().__init__()
        self.tables = nn.ParameterList(torch.zeros(count + 1, embedding) for count in kinds)
        self.mlp = Mlps(1, [privileged + embedding * len(kinds), *hidden, latent])

    def forward(self, privileged: Tensor, identity: Tensor | None = None) -> Tensor:
        columns = () if identity is None else identity.long().T
        pairs = zip(columns, self.tables, strict=False)
        embedded = [nn.functional.embedding(ids, table, padding_idx=0) for ids, table in pairs]
        return self.mlp(torch.cat([privileged, *embedded], dim=1))[0].tanh()

    def export(self, graph: Graph, privileged: str, identity: str) -> str:
        parts = [privileged]
        for i, table in enumerate(self.tables):
            graph.constants |= {f"table{i}": table.detach().numpy(), f"column{i}": np.array(i)}
            ids = graph.op(
                "Cast", graph.op("Gather", identity, f"column{i}", axis=1), to=7
            )  # int64
            parts.append(graph.op("Gather", f"table{i}", ids))
        joined = graph.op("Concat", *parts, axis=1)
        return graph.op("Tanh", graph.network("encoder", self.mlp, joined))


class Adapter(nn.Module):
    """What a robot can sense, such as its history and a depth image, to an encoder's latent."""

    def __init__(self, sensed: int, latent: int, hidden: Sequence[int] = (256, 192, 128)) -> None:
        super().__init__()
        self.mlp = Mlps(1, [sensed, *hidden, latent], normalized=True)

    def forward(self, *sensed: Tensor) -> Tensor:
        return self.mlp(torch.cat(sensed, dim=1))[0].tanh()

    def export(self, graph: Graph, *sensed: str) -> str:
        joined = graph.op("Concat", *sensed, axis=1)
        return graph.op("Tanh", graph.network("adapter", self.mlp, joined))


def latent_loss(estimate: Tensor, latent: Tensor) -> Tensor:
    """Nearly the absolute error. Where two latents are likely, their mean may suit neither."""
    return nn.functional.smooth_l1_loss(estimate, latent, beta=0.05)
