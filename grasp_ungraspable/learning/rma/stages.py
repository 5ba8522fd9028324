"""Three ways to learn: from the expert, from the reward, and the adapter from the encoder."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn

from grasp_ungraspable.learning import adaptation
from grasp_ungraspable.learning.rma.agent import Agent, Rows
from grasp_ungraspable.learning.rma.practice import Practice
from grasp_ungraspable.learning.rma.presets import Learner

_CLIP, _LAMBDA, _HORIZON = 0.2, 0.9, 24
# It halves the cost of regression on a processor that has it, and is slow on any other.
_BFLOAT16 = bool(torch.cpu.get_capabilities().get("avx512_bf16"))


class Stage(ABC):
    updates = 0
    optimizer: torch.optim.Optimizer

    def __init__(self, agent: Agent, practice: Practice, learner: Learner) -> None:
        self.agent, self.practice, self.learner = agent, practice, learner

    @abstractmethod
    def round(self, share: float) -> tuple[int, float]:
        """Practise and learn, this share of the way through. Returns the steps and the loss."""

    def _descend(self, loss: Tensor) -> float:
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        self.updates += 1
        return loss.item()


class Regression(Stage):
    """Label the states that the learner's own actions lead to, and fit all that are kept."""

    def __init__(self, agent: Agent, practice: Practice, learner: Learner) -> None:
        super().__init__(agent, practice, learner)
        self.optimizer = torch.optim.AdamW(self._parameters(), betas=(0.9, 0.99), fused=True)
        self._kept: dict[str, Tensor] = {}
        self._added = 0

    @abstractmethod
    def _parameters(self) -> list[nn.Parameter]: ...

    @abstractmethod
    def _act(self, share: float) -> tuple[Tensor, Rows]:
        """The outputs to act on, and what to keep of this step."""

    @abstractmethod
    def _loss(self, rows: Rows) -> Tensor: ...

    def round(self, share: float) -> tuple[int, float]:
        learner, steps = self.learner, 0
        with torch.no_grad():
            for _ in range(4):
                outputs, rows = self._act(share)
                self._keep(rows)
                self.practice.step(outputs)
                steps += len(outputs)
        # A resumed run has kept nothing, and must not forget everything for its first few steps.
        warm = min(self._added / 10_000, 1)
        self.optimizer.param_groups[0]["lr"] = learner.rate * warm * min(1.5 * (1 - share), 1)
        for _ in range(max(round(steps * learner.reuse / learner.batch), 1)):
            chosen = torch.randint(min(self._added, learner.capacity), (learner.batch,))
            batch = {name: x.index_select(0, chosen).float() for name, x in self._kept.items()}
            with torch.autocast("cpu", torch.bfloat16, enabled=_BFLOAT16):
                error = self._loss(batch)
            loss = self._descend(error)
        return steps, loss

    def _keep(self, rows: Rows) -> None:
        capacity, n = self.learner.capacity, len(rows["observation"])
        for name, x in rows.items():
            if name not in self._kept:
                self._kept[name] = torch.empty(capacity, x.shape[1], dtype=torch.half)
            self._kept[name][(self._added + torch.arange(n)) % capacity] = x.half()
        self._added += n


def action_loss(outputs: Tensor, wanted: Tensor) -> Tensor:
    return nn.functional.smooth_l1_loss(outputs, wanted, beta=0.1)


class Imitation(Regression):
    """Phase 1, by DAgger: the actor and the encoder learn the expert's actions."""

    def _parameters(self) -> list[nn.Parameter]:
        return self.agent.policy_parameters()

    def _act(self, share: float) -> tuple[Tensor, Rows]:
        rows = self.practice.rows
        own = self.agent.outputs(rows, self.agent.latent(rows))
        led = torch.rand(len(own), 1) > 4 * share
        return torch.where(led, rows["advice"], own) + self.practice.drift(0.4), rows

    def _loss(self, rows: Rows) -> Tensor:
        # Now and then the object is a stranger. The last term empties the latent of what the actor
        # does not use, which the adapter would otherwise have to learn.
        known = torch.rand(len(rows["identity"]), 1) > 0.2
        latent = self.agent.latent({**rows, "identity": rows["identity"] * known}, noisy=True)
        thrift = 0.01 * latent.square().sum() / len(latent) / self.learner.latent
        return action_loss(self.agent.outputs(rows, latent), rows["advice"]) + thrift


class Adaptation(Regression):
    """Phase 2: the actor runs on the adapter's estimate, which learns the encoder's latent."""

    def _parameters(self) -> list[nn.Parameter]:
        for parameter in self.agent.policy_parameters():
            parameter.requires_grad_(False)
        return list(self.agent.adapter.parameters())

    def _act(self, share: float) -> tuple[Tensor, Rows]:
        agent, rows = self.agent, self.practice.rows
        latent = agent.latent(rows)
        wanted = agent.outputs(rows, latent)
        led = torch.rand(len(latent), 1) > 10 * share
        outputs = torch.where(led, wanted, agent.outputs(rows, agent.estimate(rows)))
        sensed = {name: rows[name] for name in ("observation", "context")}
        return outputs + self.practice.drift(0.15), {**sensed, "latent": latent, "wanted": wanted}

    def _loss(self, rows: Rows) -> Tensor:
        estimate = self.agent.estimate(rows)
        loss = adaptation.latent_loss(estimate, rows["latent"])
        if weight := self.learner.action_weight:
            loss = loss + weight * action_loss(self.agent.outputs(rows, estimate), rows["wanted"])
        return loss


class Reinforcement(Stage):
    """Phase 1 goes on by PPO on the task's reward, while the expert's say fades."""

    def __init__(self, agent: Agent, practice: Practice, learner: Learner) -> None:
        super().__init__(agent, practice, learner)
        policy = [*agent.policy_parameters(), agent.log_spread]
        groups = [{"params": policy}, {"params": list(agent.critic.parameters())}]
        self.optimizer = torch.optim.Adam(groups, lr=1e-3, fused=True)

    def round(self, share: float) -> tuple[int, float]:
        learner, rows = self.learner, self._collect()
        steps = len(rows["taken"])
        # The critic starts from nothing, so the policy waits for it.
        self.optimizer.param_groups[0]["lr"] = learner.ppo_rate * min(max(10 * share - 1, 0), 1)
        for _ in range(learner.ppo_epochs):
            for chosen in torch.randperm(steps).split(2 * learner.batch):
                batch = {name: x[chosen] for name, x in rows.items()}
                loss = self._descend(self._loss(batch, 10 * (1 - share) ** 2))
        return steps, loss

    def _policy(self, rows: Rows) -> torch.distributions.Normal:
        mean = self.agent.outputs(rows, self.agent.latent(rows))
        return torch.distributions.Normal(mean, self.agent.log_spread.exp(), validate_args=False)

    @torch.no_grad()
    def _collect(self) -> Rows:
        agent, practice, discount = self.agent, self.practice, self.learner.discount
        steps, harvests = [], []
        for _ in range(_HORIZON):
            rows = practice.rows
            taken = (policy := self._policy(rows)).sample()
            odds = policy.log_prob(taken).sum(dim=1)
            steps.append({**rows, "taken": taken, "odds": odds, "value": agent.value(rows)})
            harvests.append(practice.step(taken))
        following, advantage = agent.value(practice.rows), torch.zeros(())
        for step, (reward, success, ended) in zip(steps[::-1], harvests[::-1], strict=True):
            # Values are mean rewards. Success pays 1 for ever; a cut episode goes on as it was.
            following = torch.where(success, 1, torch.where(ended, step["value"], following))
            surprise = (1 - discount) * reward + discount * following - step["value"]
            step["advantage"] = advantage = surprise + discount * _LAMBDA * ~ended * advantage
            following = step["value"]
        rows = {name: torch.cat([step[name] for step in steps]) for name in steps[0]}
        gain = rows["advantage"]
        return {
            **rows,
            "return": rows["value"] + gain,
            "advantage": (gain - gain.mean()) / (gain.std() + 1e-8),
        }

    def _loss(self, rows: Rows, imitation: float) -> Tensor:
        policy, advantage = self._policy(rows), rows["advantage"]
        ratio = (policy.log_prob(rows["taken"]).sum(dim=1) - rows["odds"]).clamp(max=5).exp()
        gain = torch.minimum(ratio * advantage, ratio.clamp(1 - _CLIP, 1 + _CLIP) * advantage)
        critic = nn.functional.mse_loss(self.agent.value(rows), rows["return"])
        return critic - gain.mean() + imitation * action_loss(policy.mean, rows["advice"])
