"""Runs training episodes, and turns the finished ones into replay rows."""

from dataclasses import dataclass, field, replace

import numpy as np

from grasp_ungraspable.control import observation
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.learning import guide
from grasp_ungraspable.learning.adr import Curriculum
from grasp_ungraspable.learning.recipe import Preset
from grasp_ungraspable.learning.replay import Rollout, to_rows
from grasp_ungraspable.sim.randomization import Distribution
from grasp_ungraspable.sim.scene import TRAINING
from grasp_ungraspable.sim.task import HIDDEN_SIZE, Task


@dataclass
class Harvest:
    """What one step of every environment finished."""

    real: list[Array] = field(default_factory=list)
    relabelled: list[Array] = field(default_factory=list)
    successes: list[bool] = field(default_factory=list)
    diverged: int = 0


class Collector:
    def __init__(
        self,
        preset: Preset,
        distribution: Distribution,
        curriculum: Curriculum,
        seed: np.random.SeedSequence,
        threads: int,
    ) -> None:
        n, self._preset, self._curriculum = preset.environments, preset, curriculum
        # Backing off and turning a box are not the policy's doing.
        control = replace(preset.control, stall_seconds=0, turning=False)
        self.task = Task(
            n, control, distribution, TRAINING[preset.physics], preset.reward, seed, threads
        )
        self.observed = sum(observation.layout(control).values())
        self.hidden = HIDDEN_SIZE if preset.learner.hidden_state else 0
        self._longest = steps = round(preset.episode_seconds / control.period)
        self._guided_to = np.zeros(n)  # the tilt at which the script hands over
        self._age, self._helped = np.zeros(n, int), np.zeros(n, bool)
        self._states = np.zeros((n, steps + 1, self.observed + self.hidden), np.float32)
        self._actions, self._rewards = (
            np.zeros((n, steps, control.action_size)),
            np.zeros((n, steps)),
        )
        self._T_base_object, self._T_object_tcp = np.zeros((2, n, steps + 1, 4, 4))
        self._reset(self.task.all, failed=np.zeros(n, bool))

    @property
    def observations(self) -> Array:
        return self._states[self.task.all, self._age, : self.observed]

    def step(self, actions: Array, done_steps: int) -> Harvest:
        """Step every row. Scripts steer fewer episodes the more steps are already done."""
        task, ids, harvest = self.task, self.task.all, Harvest()
        if done_steps < self._preset.guided_steps:
            actions = self._guide(actions, 1 - done_steps / self._preset.guided_steps)
        if done_steps < self._preset.helped_steps:
            actions = self._help(actions, 0.6 * (1 - done_steps / self._preset.helped_steps))
        step = task.step(ids, actions)
        self._actions[ids, self._age], self._rewards[ids, self._age] = actions, step.reward
        self._age += 1
        self._remember(ids, step.observation)
        terminal = (step.closed | step.toppled) & self._preset.stop_at_grasp
        done = np.flatnonzero(terminal | step.diverged | (self._age == self._longest))
        learner = self._preset.learner
        for i in done[~step.diverged[done]]:
            age = self._age[i]
            states, taken = self._states[i, : age + 1], self._actions[i, :age]
            rollout = Rollout(states, taken, self._rewards[i, :age], terminal[i])
            harvest.real.append(to_rows(rollout, learner.discount, learner.lookahead))
            if learner.hindsight:
                harvest.relabelled.append(self._relabel(i, rollout))
            harvest.successes.append(bool(step.grasped[i]))
            self._curriculum.record(task.conditions.probe[i], bool(step.grasped[i]))
        harvest.diverged = int(step.diverged.sum())
        if len(done):
            self._reset(done, failed=~(step.grasped | step.diverged)[done])
        return harvest

    def _guide(self, actions: Array, share: float) -> Array:
        rng, n = self.task.rng, len(actions)
        scripted, tilt = guide.pivot(self.task.pilot, self._preset.push_low)
        drawn = rng.uniform(0.6, 1.3, n) * (rng.random(n) < share)
        self._guided_to = np.where(self._age == 0, drawn, self._guided_to)
        self._guided_to[tilt >= self._guided_to] = 0
        noisy = np.clip(scripted + rng.normal(0, 0.15, scripted.shape), -1, 1)
        return np.where(self._guided_to[:, None] > 0, noisy, actions)

    def _help(self, actions: Array, share: float) -> Array:
        rng = self.task.rng
        self._helped = np.where(self._age == 0, rng.random(len(actions)) < share, self._helped)
        scripted, tilt = guide.straddle(self.task.pilot)
        noisy = np.clip(scripted + rng.normal(0, 0.06, scripted.shape), -1, 1)
        return np.where((self._helped & (tilt > 1.1) & (self._age > 8))[:, None], noisy, actions)

    def _relabel(self, i: int, rollout: Rollout) -> Array:
        """One-step rows in which each step's grasp is a pose that the hand took later on."""
        steps, task = len(rollout.rewards), self.task
        T_base_object, T_object_tcp = self._T_base_object[i], self._T_object_tcp[i]
        now = np.arange(steps)
        goals = T_object_tcp[task.rng.integers(now + 1, steps + 1)]

        def aimed(at: Array) -> Array:
            seen, hidden = np.hsplit(rollout.states[at], [self.observed])
            return np.hstack(
                [observation.with_goal(task.control, seen, T_object_tcp[at], goals), hidden]
            )

        floor_z = np.asarray(task.conditions.floor_z[i])
        reward = task.reward.reaching(T_base_object[now + 1], T_object_tcp[now + 1], goals, floor_z)
        discount = np.full(steps, self._preset.learner.discount)
        return np.column_stack([aimed(now), rollout.actions, aimed(now + 1), reward, discount])

    def _reset(self, ids: Array, failed: Array) -> None:
        task, self._age[ids] = self.task, 0
        conditions = self._curriculum.draw(task.rng, len(ids))
        again = failed & (task.rng.random(len(ids)) < self._preset.repeat_failures)
        conditions[again] = task.conditions[ids[again]]
        conditions.probe[again] = -1  # a boundary is scored on fresh draws alone
        self._remember(ids, task.reset(ids, conditions))

    def _remember(self, ids: Array, observations: Array) -> None:
        task, at = self.task, (ids, self._age[ids])
        self._states[at] = np.hstack([observations, task.hidden(ids)[:, : self.hidden]])
        self._T_base_object[at], self._T_object_tcp[at] = (
            task.T_base_object[ids],
            task.T_object_tcp[ids],
        )
