"""Soft actor-critic. The critics may see hidden state, which follows the observation in a row."""

import copy
import math

import numpy as np
import torch
from torch import Tensor, nn

from grasp_ungraspable.control import observation
from grasp_ungraspable.control.spec import Control
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.learning.estimator import Estimator
from grasp_ungraspable.learning.networks import Mlps
from grasp_ungraspable.learning.recipe import Learner
from grasp_ungraspable.sim.reward import REWARD_SCALE

_ESTIMATOR_EVERY = 4  # critic updates; it has labels, and learns much faster than they do


class Sac(nn.Module):
    def __init__(self, settings: Learner, control: Control, hidden: int) -> None:
        super().__init__()
        self.settings, self.hidden, self.actions = settings, hidden, control.action_size
        self.observed = sum(observation.layout(control).values())
        self.state_size = self.observed + hidden
        layers = settings.estimator_layers
        self.estimator = Estimator(control, layers, hidden) if layers else None
        self.features = self.estimator.width if self.estimator else self.observed
        self.actor = Mlps(1, (self.features, *settings.actor_layers, 2 * self.actions))
        judged = self.features + hidden + self.actions
        self.critics = Mlps(2, (judged, *settings.critic_layers, 1), settings.layer_norm)
        self.targets = copy.deepcopy(self.critics).requires_grad_(False)
        # What gets validated and exported: single updates jolt the actor, its average is steady.
        self.averaged = copy.deepcopy(self.actor).requires_grad_(False)
        self.log_temperature = nn.Parameter(torch.tensor(math.log(settings.temperature)))
        self.to(settings.device)
        acting = [*self.actor.parameters(), self.log_temperature]
        groups = {"actor": acting, "critics": list(self.critics.parameters())}
        if self.estimator:
            groups["estimator"] = list(self.estimator.parameters())
        self.optimizers = {name: torch.optim.Adam(p, fused=True) for name, p in groups.items()}
        self.set_rates(1.0)

    def set_rates(self, scale: float) -> None:
        for name, optimizer in self.optimizers.items():
            rate = self.settings.actor_rate if name == "actor" else self.settings.critic_rate
            optimizer.param_groups[0]["lr"] = rate * scale

    @torch.no_grad()
    def explore(self, observations: Array) -> Array:
        return self._sample(self._featured(self._tensor(observations)))[0].cpu().numpy()

    @torch.no_grad()
    def exploit(self, observations: Array) -> Array:
        mean = self.averaged(self._featured(self._tensor(observations)))[0, :, : self.actions]
        return mean.tanh().cpu().numpy()

    def learn(self, batches: Array) -> dict[str, float]:
        """One critic update on each batch of rows: state, action, next state, return, discount."""
        s, widths = self.settings, (self.state_size + self.actions, self.state_size, 1, 1)
        losses = {}
        for i, batch in enumerate(self._tensor(batches)):
            taken, following, reward, discount = batch.split(widths, dim=1)
            if self.estimator and i % _ESTIMATOR_EVERY == 0:
                state = following.split((self.observed, self.hidden), dim=1)
                losses["estimator_loss"] = self._descend("estimator", self.estimator.loss(*state))
            taken, following = self._featured(taken), self._featured(following)
            losses["critic_loss"] = self._update_critics(
                taken, following, reward * REWARD_SCALE, discount
            )
            if i % s.actor_every == 0:
                losses["entropy"] = self._update_actor(taken[:, : -self.actions])
                self.targets.follow(self.critics, s.target_rate * s.actor_every)
        self.averaged.follow(self.actor, min(1.0, len(batches) / s.averaging))
        losses["temperature"] = self.log_temperature.exp()
        return {name: value.item() for name, value in losses.items()}

    def _featured(self, rows: Tensor) -> Tensor:
        """Rows that begin with an observation, with the actor's features in its place."""
        if not self.estimator:
            return rows
        features = self.estimator(rows[:, : self.observed])
        return torch.cat([features, rows[:, self.observed :]], dim=1)

    def _update_critics(
        self, taken: Tensor, following: Tensor, reward: Tensor, discount: Tensor
    ) -> Tensor:
        with torch.no_grad():
            action, log_density = self._sample(following)
            values = self.targets(torch.cat([following, action], dim=1))
            value = values.mean(dim=0).lerp_(values.amin(dim=0), self.settings.pessimism)
            target = reward + discount * (value - self.log_temperature.exp() * log_density)
        loss = nn.functional.mse_loss(self.critics(taken), target.expand(2, -1, -1))
        return self._descend("critics", loss)

    def _update_actor(self, state: Tensor) -> Tensor:
        action, log_density = self._sample(state)
        self.critics.requires_grad_(False)
        value = self.critics(torch.cat([state, action], dim=1)).mean()
        self.critics.requires_grad_(True)
        entropy = -log_density.mean()
        excess = entropy.detach() - self.settings.entropy * self.actions
        bonus = self.log_temperature.detach().exp() * entropy
        self._descend("actor", self.log_temperature * excess - value - bonus)
        return entropy

    def _sample(self, state: Tensor) -> tuple[Tensor, Tensor]:
        """A tanh-squashed Gaussian action and its log density."""
        mean, spread = self.actor(state[:, : self.features])[0].chunk(2, dim=1)
        log_std = 2.5 * spread.tanh() - 1.5
        noise = torch.randn_like(mean)
        action = torch.addcmul(mean, noise, log_std.exp()).tanh()
        density = -0.5 * noise.square() - log_std - (1 + 1e-6 - action.square()).log()
        return action, density.sum(dim=1, keepdim=True) - 0.5 * math.log(2 * math.pi) * self.actions

    def _descend(self, name: str, loss: Tensor) -> Tensor:
        self.optimizers[name].zero_grad()
        loss.backward()
        self.optimizers[name].step()
        return loss

    def _tensor(self, array: Array) -> Tensor:
        return torch.from_numpy(np.asarray(array, np.float32)).to(self.settings.device)
