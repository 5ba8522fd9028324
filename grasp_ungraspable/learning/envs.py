"""The task for Gymnasium, single and vector. Importing this registers OccludedGrasp-v0."""

from dataclasses import replace
from typing import Any, ClassVar

import gymnasium
import numpy as np
from gymnasium.spaces import Box
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from grasp_ungraspable.control import observation
from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.core.rig import Rig
from grasp_ungraspable.learning import presets
from grasp_ungraspable.learning.job import Job
from grasp_ungraspable.learning.recipe import Preset
from grasp_ungraspable.sim import scene
from grasp_ungraspable.sim.reward import REWARD_SCALE
from grasp_ungraspable.sim.task import Task

_BOUND = 100.0  # observations are about one; nothing in the bin comes near this
Transition = tuple[Array, Array, Array, Array, dict[str, Any]]


class GraspVectorEnv(VectorEnv):
    """Episodes drawn from a preset's full ranges, stepped in one call into MuJoCo.

    An episode terminates when the object topples or the gripper would close, and
    `info["is_success"]` says whether the
    object is then between the fingers. A diverged simulation is truncated, with `info["diverged"]`.
    """

    metadata: dict[str, Any] = {"autoreset_mode": AutoresetMode.NEXT_STEP}  # noqa: RUF012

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
        self.num_envs, self._stop_at_grasp = num_envs, chosen.stop_at_grasp
        size = sum(observation.layout(control).values())
        self.single_observation_space = Box(-_BOUND, _BOUND, (size,), np.float32)
        self.single_action_space = Box(-1, 1, (control.action_size,), np.float32)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._longest = round(chosen.episode_seconds / control.period)
        self._observations = np.zeros((num_envs, size), np.float32)
        self._age, self._ended = np.zeros(num_envs, int), np.ones(num_envs, bool)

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
            step = self.task.step(going, actions[going])
            sound, rows = ~step.diverged, going[~step.diverged]
            self._observations[rows] = step.observation[sound].clip(-_BOUND, _BOUND)
            rewards[rows], success[rows] = step.reward[sound] * REWARD_SCALE, step.grasped[sound]
            terminated[rows], diverged[going] = (
                (step.closed | step.toppled)[sound] & self._stop_at_grasp,
                step.diverged,
            )
            self._age[going] += 1
        if self._ended.any():
            self._restart(np.flatnonzero(self._ended))
        truncated = diverged | (self._age >= self._longest) & ~terminated
        self._ended = terminated | truncated
        info = {"is_success": success, "diverged": diverged}
        info |= {f"_{key}": np.ones(self.num_envs, bool) for key in info}
        return self._observations.copy(), rewards, terminated, truncated, info

    def _restart(self, ids: Array) -> None:
        self._observations[ids], self._age[ids] = self.task.reset(ids), 0


class GraspEnv(gymnasium.Env):
    """One row of a GraspVectorEnv."""

    metadata: ClassVar[dict[str, Any]] = {"render_modes": []}  # type: ignore[misc]

    def __init__(
        self, preset: str | Preset = "nominal", rig: Rig | None = None, fine: bool = False
    ) -> None:
        self._rows = GraspVectorEnv(1, preset, rig, fine)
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


gymnasium.register(
    "OccludedGrasp-v0",
    entry_point=f"{__name__}:GraspEnv",
    vector_entry_point=f"{__name__}:GraspVectorEnv",
)
