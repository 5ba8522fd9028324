"""The tasks for Gymnasium, single and vector. Importing this registers them."""

from abc import abstractmethod
from dataclasses import replace
from typing import Any, ClassVar

import gymnasium
import numpy as np
from gymnasium.spaces import Box
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from grasp_ungraspable.control import observation
from grasp_ungraspable.control.adaptive import senses, view
from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.core.rig import Rig
from grasp_ungraspable.learning import presets
from grasp_ungraspable.learning.job import Job
from grasp_ungraspable.learning.recipe import Preset
from grasp_ungraspable.sim import scene
from grasp_ungraspable.sim.reward import REWARD_SCALE
from grasp_ungraspable.sim.tabletop import models, suites
from grasp_ungraspable.sim.tabletop.task import LONGEST
from grasp_ungraspable.sim.tabletop.variation import Variation
from grasp_ungraspable.sim.task import Task

_BOUND = 100.0  # observations are about one; nothing in the bin comes near this
Transition = tuple[Array, Array, Array, Array, dict[str, Any]]


class _Rows(VectorEnv):
    """Episodes stepped in one call into MuJoCo, and restart on the step after their end."""

    metadata: dict[str, Any] = {"autoreset_mode": AutoresetMode.NEXT_STEP}  # noqa: RUF012
    task: Any

    def __init__(self, n: int, observed: int, actions: int, longest: int) -> None:
        self.num_envs, self._longest = n, longest
        self.single_observation_space = Box(-_BOUND, _BOUND, (observed,), np.float32)
        self.single_action_space = Box(-1, 1, (actions,), np.float32)
        self.observation_space = batch_space(self.single_observation_space, n)
        self.action_space = batch_space(self.single_action_space, n)
        self._observations = np.zeros((n, observed), np.float32)
        self._age, self._ended = np.zeros(n, int), np.ones(n, bool)

    @abstractmethod
    def _begin(self, ids: Array) -> Array:
        """Start new episodes, and observe them."""

    @abstractmethod
    def _advance(self, ids: Array, actions: Array) -> tuple[Array, Array, Array, Array, Array]:
        """The observations, rewards, and which terminated, succeeded and diverged."""

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        self.task.rng = self.np_random
        chosen = self.task.all[(options or {}).get("reset_mask", slice(None))]
        self._restart(chosen)
        self._ended[chosen] = False
        return self._observations.copy(), {}

    def step(self, actions: Array) -> Transition:
        actions = np.asarray(actions, float)
        if actions.shape != self.action_space.shape or not np.isfinite(actions).all():
            raise InputError(f"actions must be finite, of shape {self.action_space.shape}")
        rewards = np.zeros(self.num_envs)
        terminated, success, diverged = np.zeros((3, self.num_envs), bool)
        if len(going := np.flatnonzero(~self._ended)):
            seen, reward, over, won, diverged[going] = self._advance(going, actions[going])
            sound = ~diverged[going]
            rows = going[sound]
            self._observations[rows] = seen[sound].clip(-_BOUND, _BOUND)
            rewards[rows], terminated[rows], success[rows] = reward[sound], over[sound], won[sound]
            self._age[going] += 1
        if self._ended.any():
            self._restart(np.flatnonzero(self._ended))
        truncated = diverged | (self._age >= self._longest) & ~terminated
        self._ended = terminated | truncated
        info = {"is_success": success, "diverged": diverged}
        info |= {f"_{key}": np.ones(self.num_envs, bool) for key in info}
        return self._observations.copy(), rewards, terminated, truncated, info

    def _restart(self, ids: Array) -> None:
        self._observations[ids], self._age[ids] = self._begin(ids), 0


class GraspVectorEnv(_Rows):
    """Episodes drawn from a preset's full ranges, stepped in one call into MuJoCo.

    An episode terminates when the object topples or the gripper would close, and
    `info["is_success"]` says whether the
    object is then between the fingers. A diverged simulation is truncated, with `info["diverged"]`.
    """

    def __init__(
        self,
        num_envs: int = 1,
        preset: str | Preset = "nominal",
        rig: Rig | None = None,
        fine: bool = False,
        threads: int = 1,
    ) -> None:
        chosen = presets.resolve(preset) if isinstance(preset, str) else preset
        control = replace(chosen.control, stall_seconds=0)
        distribution = Job(chosen, rig=rig or Rig()).distribution()
        physics = scene.FINE if fine else scene.FAST
        self.task = Task(num_envs, control, distribution, physics, chosen.reward, None, threads)
        self._stop_at_grasp, size = chosen.stop_at_grasp, sum(observation.layout(control).values())
        longest = round(chosen.episode_seconds / control.period)
        super().__init__(num_envs, size, control.action_size, longest)

    def _begin(self, ids: Array) -> Array:
        return self.task.reset(ids)

    def _advance(self, ids: Array, actions: Array) -> tuple[Array, Array, Array, Array, Array]:
        step = self.task.step(ids, actions)
        over = (step.closed | step.toppled) & self._stop_at_grasp
        return step.observation, step.reward * REWARD_SCALE, over, step.grasped, step.diverged


class TabletopVectorEnv(_Rows):
    """A tabletop task on Table 2's training ranges, or its test ranges. Success ends an episode.

    The observation is `senses.observe`'s. After it come, if asked for, the wrist's depth image,
    flattened, and the encoder's privileged input.
    """

    def __init__(
        self,
        num_envs: int = 1,
        task: str = "pick",
        objects: str = "",
        test: bool = False,
        depth: bool = False,
        privileged: bool = False,
        fine: bool = False,
        threads: int = 1,
    ) -> None:
        kind = suites.find_task(task)
        items, self.note = suites.items_for(kind, objects)
        draw = Variation(ranges=kind.test_ranges if test else kind.training_ranges).draw
        self.task = kind(num_envs, items, draw, scene.FINE if fine else models.FAST, None, threads)
        self._depth, self._privileged = depth, privileged
        super().__init__(num_envs, self._begin(np.arange(1)).shape[1], senses.ACTIONS, LONGEST)

    def _begin(self, ids: Array) -> Array:
        self.task.reset(ids)
        return self._observe(ids)

    def _advance(self, ids: Array, actions: Array) -> tuple[Array, Array, Array, Array, Array]:
        reward, success, diverged = self.task.step(ids, actions)
        return self._observe(ids), reward, success, success, diverged

    def _observe(self, ids: Array) -> Array:
        sensed = self.task.sense(ids, self._depth)
        image = [sensed.depth.reshape(-1, view.PIXELS**2)] if self._depth else []
        hidden = [self.task.reveal(ids)[0]] if self._privileged else []
        return np.hstack([senses.observe(sensed), *image, *hidden])


class _Row(gymnasium.Env):
    """A vector environment of one."""

    metadata: ClassVar[dict[str, Any]] = {"render_modes": []}  # type: ignore[misc]

    def __init__(self, rows: _Rows) -> None:
        self._rows, self.task = rows, rows.task
        self.observation_space = self._rows.single_observation_space
        self.action_space = self._rows.single_action_space

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        self._rows.np_random = self.np_random
        return self._rows.reset()[0][0], {}

    def step(self, action: Array) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        observations, rewards, terminated, truncated, info = self._rows.step(
            np.asarray(action)[None]
        )
        flags = {key: bool(info[key][0]) for key in ("is_success", "diverged")}
        return observations[0], float(rewards[0]), bool(terminated[0]), bool(truncated[0]), flags


class GraspEnv(_Row):
    def __init__(
        self, preset: str | Preset = "nominal", rig: Rig | None = None, fine: bool = False
    ) -> None:
        super().__init__(GraspVectorEnv(1, preset, rig, fine))


class TabletopEnv(_Row):
    def __init__(self, **options: Any) -> None:
        super().__init__(TabletopVectorEnv(1, **options))


gymnasium.register(
    "OccludedGrasp-v0",
    entry_point=f"{__name__}:GraspEnv",
    vector_entry_point=f"{__name__}:GraspVectorEnv",
)
for _name in suites.TASKS:
    gymnasium.register(
        f"{_name.capitalize()}-v0",
        entry_point=f"{__name__}:TabletopEnv",
        vector_entry_point=f"{__name__}:TabletopVectorEnv",
        kwargs={"task": _name},
    )
