"""Small MLPs, stacked so that twin critics are one matrix product a layer."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn


class Mlps(nn.Module):
    """`count` ReLU networks of one shape, on one input: (batch, in) -> (count, batch, out)."""

    def __init__(self, count: int, sizes: Sequence[int], normalized: bool = False) -> None:
        super().__init__()
        self.count, self.normalized = count, normalized
        self.layers: list[tuple[Tensor, Tensor]] = []
        for i, (fan_in, fan_out) in enumerate(pairwise(sizes)):
            gain = 0.1 if i == len(sizes) - 2 else 1.4
            weight = nn.Parameter(torch.randn(count, fan_in, fan_out) * gain / fan_in**0.5)
            bias = nn.Parameter(torch.zeros(count, 1, fan_out))
            self.register_parameter(f"weight{i}", weight)
            self.register_parameter(f"bias{i}", bias)
            self.layers.append((weight, bias))

    def forward(self, x: Tensor) -> Tensor:
        x = x.expand(self.count, -1, -1)
        for weight, bias in self.layers[:-1]:
            x = torch.baddbmm(bias, x, weight)
            x = (nn.functional.layer_norm(x, x.shape[-1:]) if self.normalized else x).relu_()
        weight, bias = self.layers[-1]
        return torch.baddbmm(bias, x, weight)

    @torch.no_grad()
    def follow(self, other: "Mlps", rate: float) -> None:
        """Move this share of the way to another's weights."""
        for mine, theirs in zip(self.parameters(), other.parameters(), strict=True):
            mine.lerp_(theirs, rate)
