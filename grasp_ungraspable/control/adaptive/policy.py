"""An adaptive policy or one of its baselines: the same folder as any policy, with another JSON."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from grasp_ungraspable.control import policy
from grasp_ungraspable.control.adaptive import senses, view
from grasp_ungraspable.control.adaptive.nudges import Nudges
from grasp_ungraspable.control.adaptive.senses import Senses
from grasp_ungraspable.core import settings
from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.core.poses import Array

MethodName = Literal["oracle", "dr", "dr-vision", "adr", "no-embedding", "no-vision", "adaptive"]


class Method(NamedTuple):
    encoder: bool = True  # the actor takes a latent, which phase 1 makes of privileged inputs
    embeddings: bool = True  # of the object and its category, among those inputs
    adapter: bool = True  # phase 2 learns to estimate the latent
    depth: bool = True
    object_pose: bool = True

    @property
    def privileged(self) -> bool:
        return self.encoder and not self.adapter


_PLAIN = Method(encoder=False, embeddings=False, adapter=False, depth=False)
METHODS: Mapping[MethodName, Method] = {
    "oracle": Method(adapter=False, depth=False),
    "dr": _PLAIN,
    "dr-vision": _PLAIN._replace(depth=True, object_pose=False),
    "adr": _PLAIN,
    "no-embedding": Method(embeddings=False),
    "no-vision": Method(depth=False),
    "adaptive": Method(),
}


@dataclass(frozen=True)
class AdaptiveSpec(settings.Settings):
    """All of policy.json but its version."""

    task: str
    method: MethodName
    inputs: dict[str, int]  # the graph's, with their lengths
    period: float
    step: tuple[float, ...]  # what an action of 1 asks for, in metres and radians
    ranges: dict[str, tuple[float, float]]  # what training covered
    objects: tuple[str, ...]  # in the order of their embeddings, from 1; 0 is any other
    categories: tuple[str, ...]
    command: str  # and what made the policy
    seed: int
    steps: int
    minutes: float
    validation: float

    def __post_init__(self) -> None:
        if (self.period, self.step) != (senses.PERIOD, tuple(senses.STEP)):
            raise InputError(f"period and step must be {senses.PERIOD} and {senses.STEP.tolist()}")


class Inputs:
    """Turns n robots' senses into a method's inputs, in training and in deployment alike."""

    def __init__(self, method: Method, n: int) -> None:
        self.method, self.history = method, senses.History(n)

    def read(self, ids: Array, sensed: Senses) -> dict[str, Array]:
        method = self.method
        observation = senses.observe(sensed, method.object_pose)
        seen = [view.describe(sensed, method.object_pose)] if method.depth else []
        if method.adapter:
            return {
                "observation": observation,
                "context": np.hstack([self.history.read(ids), *seen]),
            }
        return {"observation": np.hstack([observation, *seen])}


class AdaptivePolicy:
    def __init__(self, spec: AdaptiveSpec, graph: bytes, name: str) -> None:
        self.spec, self.name, self.method = spec, name, METHODS[spec.method]
        zeros, T, depth = np.zeros((1, 9)), np.eye(4)[None], np.ones((1, view.PIXELS, view.PIXELS))
        still = Senses(zeros, zeros, T, T, T, np.zeros(1), depth)
        feed = Inputs(self.method, 1).read(np.arange(1), still)
        if self.method.privileged:
            feed |= {
                k: np.zeros((1, spec.inputs.get(k, 0)), "f") for k in ("privileged", "identity")
            }
        if (layout := {key: value.shape[1] for key, value in feed.items()}) != spec.inputs:
            raise InputError(f"the policy {name} has inputs other than {layout}")
        self._session = policy.open_graph(graph, name, feed, senses.ACTIONS)

    @classmethod
    def load(cls, name: str | Path) -> "AdaptivePolicy":
        """Load a shipped policy by its task's name, or a folder that `train` wrote."""
        data, graph, path = policy.read_folder(name)
        if "task" not in data:
            raise InputError(f"the policy {name} is for occluded grasping, not for this task")
        return cls(settings.validate(AdaptiveSpec, data, path), graph, str(name))

    def start(self, n: int = 1, nudged: bool = True) -> "Agents":
        return Agents(self, n, nudged)

    def outputs(self, feed: Mapping[str, Array]) -> Array:
        return self._session.run(["action"], feed)[0]


class Agents:
    """A policy at work on n robots. It remembers only their own motion and its own actions."""

    def __init__(self, policy: AdaptivePolicy, n: int, nudged: bool) -> None:
        self._policy, self._inputs, self._all = policy, Inputs(policy.method, n), np.arange(n)
        self._nudges, self._nudged = Nudges(n), nudged

    def restart(self, ids: Array) -> None:
        """Say that these robots begin new episodes."""
        self._inputs.history.clear(ids)
        self._nudges.clear(ids)

    def act(self, sensed: Senses, ids: Array | None = None, **privileged: Array) -> Array:
        """Actions (n, 7) for these robots, or for all. Only an oracle takes anything privileged."""
        ids, method = self._all if ids is None else ids, self._policy.method
        if bool(privileged) != method.privileged:
            raise InputError("an oracle needs privileged inputs, and no other policy takes them")
        if method.depth and sensed.depth is None:
            raise InputError(f"the policy {self._policy.name} needs the wrist's depth image")
        if not all(np.isfinite(x).all() for x in vars(sensed).values() if x is not None):
            raise InputError("the senses hold a number that is not finite")
        feed = self._inputs.read(ids, sensed) | privileged
        outputs = self._policy.outputs(feed)
        actions = senses.to_actions(self._nudges.add_to(ids, outputs) if self._nudged else outputs)
        self._inputs.history.add(ids, sensed, actions)
        return actions
