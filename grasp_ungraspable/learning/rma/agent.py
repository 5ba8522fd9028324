"""A method's networks, and the graph that deploys them."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from grasp_ungraspable.control.adaptive.policy import Method
from grasp_ungraspable.control.adaptive.senses import ACTIONS
from grasp_ungraspable.learning.adaptation import Adapter, Encoder
from grasp_ungraspable.learning.graphs import Graph
from grasp_ungraspable.learning.networks import Mlps
from grasp_ungraspable.learning.rma.presets import Learner

Rows = Mapping[str, Tensor]  # named inputs, a row for each step


class Agent(nn.Module):
    def __init__(
        self, method: Method, learner: Learner, widths: Mapping[str, int], kinds: Sequence[int]
    ) -> None:
        super().__init__()
        self.method, self.widths, self._latent_noise = method, widths, learner.latent_noise
        latent, observed = learner.latent * method.encoder, widths["observation"]
        self.actor = Mlps(1, [observed + latent, *learner.actor, ACTIONS])
        self.critic = Mlps(1, [observed + widths["privileged"], *learner.actor, 1], normalized=True)
        self.log_spread = nn.Parameter(torch.full((ACTIONS,), -2.0))  # PPO's exploration
        if method.encoder:
            kinds = kinds if method.embeddings else ()
            self.encoder = Encoder(
                widths["privileged"], latent, learner.encoder, kinds, learner.embedding
            )
        if method.adapter:
            self.adapter = Adapter(observed + widths["context"], latent, learner.adapter)

    def policy_parameters(self) -> list[nn.Parameter]:
        """What phase 1 trains, and phase 2 leaves alone."""
        return [p for name, p in self.named_parameters() if name.startswith(("actor", "encoder"))]

    def latent(self, rows: Rows, noisy: bool = False) -> Tensor:
        if not self.method.encoder:
            return rows["observation"][:, :0]
        latent = self.encoder(rows["privileged"], rows["identity"])
        return latent + self._latent_noise * torch.randn_like(latent) if noisy else latent

    def estimate(self, rows: Rows) -> Tensor:
        return self.adapter(rows["observation"], rows["context"])

    def outputs(self, rows: Rows, latent: Tensor) -> Tensor:
        return self.actor(torch.cat([rows["observation"], latent], dim=1))[0]

    def value(self, rows: Rows) -> Tensor:
        return self.critic(torch.cat([rows["observation"], rows["privileged"]], dim=1))[0, :, 0]

    def export(self, method: Method) -> tuple[bytes, dict[str, int]]:
        """ONNX and its inputs, as this method or as the oracle. An adapter replaces the encoder."""
        graph, names, state = Graph({}), ["observation"], "observation"
        if method.encoder:
            names += ["context"] if method.adapter else ["privileged", "identity"]
            if method.adapter:
                latent = self.adapter.export(graph, *names)
            else:
                latent = self.encoder.export(graph, *names[1:])
            state = graph.op("Concat", "observation", latent, axis=1)
        graph.op("Identity", graph.network("actor", self.actor, state), out="action")
        inputs = {name: self.widths[name] for name in names}
        return graph.to_bytes(inputs, {"action": ACTIONS}), inputs
