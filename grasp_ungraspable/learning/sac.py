"""Soft actor-critic. The critics may see hidden state, which follows the observation in a row."""

import copy
import math

import numpy as np
import torch
from torch import Tensor, nn

from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.learning.networks import Mlps
from grasp_ungraspable.learning.recipe import Learner
from grasp_ungraspable.sim.reward import REWARD_SCALE


class Sac(nn.Module):
    def __init__(self, settings: Learner, observed: int, hidden: int, actions: int) -> None:
        super().__init__()
        self.settings, self.observed, self.actions = settings, observed, actions
        self.state_size = observed + hidden
        self.actor = Mlps(1, (observed, *settings.actor_layers, 2 * actions))
        self.critics = Mlps(
            2, (self.state_size + actions, *settings.critic_layers, 1), settings.layer_norm
        )
        self.targets = copy.deepcopy(self.critics).requires_grad_(False)
        # What gets validated and exported: single updates jolt the actor, its average is steady.
        self.averaged = copy.deepcopy(self.actor).requires_grad_(False)
        self.log_temperature = nn.Parameter(torch.tensor(math.log(settings.temperature)))
        self.to(settings.device)
        acting = [*self.actor.parameters(), self.log_temperature]
        self.optimizers = {
            "actor": torch.optim.Adam(acting, settings.actor_rate, fused=True),
            "critics": torch.optim.Adam(
                self.critics.parameters(), settings.critic_rate, fused=True
            ),
        }

    def set_rates(self, scale: float) -> None:
        self.optimizers["actor"].param_groups[0]["lr"] = self.settings.actor_rate * scale
        self.optimizers["critics"].param_groups[0]["lr"] = self.settings.critic_rate * scale

    @torch.no_grad()
    def explore(self, observations: Array) -> Array:
        return self._sample(self._tensor(observations))[0].cpu().numpy()

    @torch.no_grad()
    def exploit(self, observations: Array) -> Array:
        return self.averaged(self._tensor(observations))[0, :, : self.actions].tanh().cpu().numpy()

    def learn(self, batches: Array) -> dict[str, float]:
        """One critic update on each batch of rows: state, action, next state, return, discount."""
        s, widths = self.settings, (self.state_size + self.actions, self.state_size, 1, 1)
        for i, batch in enumerate(self._tensor(batches)):
            taken, following, reward, discount = batch.split(widths, dim=1)
            loss = self._update_critics(taken, following, reward * REWARD_SCALE, discount)
            if i % s.actor_every == 0:
                entropy = self._update_actor(taken[:, : self.state_size])
                self.targets.follow(self.critics, s.target_rate * s.actor_every)
        self.averaged.follow(self.actor, min(1.0, len(batches) / s.averaging))
        temperature = self.log_temperature.exp().item()
        return {"critic_loss": loss.item(), "entropy": entropy.item(), "temperature": temperature}

    def _update_critics(
        self, taken: Tensor, following: Tensor, reward: Tensor, discount: Tensor
    ) -> Tensor:
        with torch.no_grad():
            action, log_density = self._sample(following)
            values = self.targets(torch.cat([following, action], dim=1))
            value = values.mean(dim=0).lerp_(values.amin(dim=0), self.settings.pessimism)
            target = reward + discount * (value - self.log_temperature.exp() * log_density)
        loss = nn.functional.mse_loss(self.critics(taken), target.expand(2, -1, -1))
        self._descend("critics", loss)
        return loss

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
        mean, spread = self.actor(state[:, : self.observed])[0].chunk(2, dim=1)
        log_std = 2.5 * spread.tanh() - 1.5
        noise = torch.randn_like(mean)
        action = torch.addcmul(mean, noise, log_std.exp()).tanh()
        density = -0.5 * noise.square() - log_std - (1 + 1e-6 - action.square()).log()
        return action, density.sum(dim=1, keepdim=True) - 0.5 * math.log(2 * math.pi) * self.actions

    def _descend(self, name: str, loss: Tensor) -> None:
        self.optimizers[name].zero_grad()
        loss.backward()
        self.optimizers[name].step()

    def _tensor(self, array: Array) -> Tensor:
        return torch.from_numpy(np.asarray(array, np.float32)).to(self.settings.device)
