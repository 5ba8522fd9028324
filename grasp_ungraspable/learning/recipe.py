"""The typed settings of a training run for occluded grasping."""

from dataclasses import dataclass, field
from typing import Literal

from grasp_ungraspable.control.spec import Control
from grasp_ungraspable.core.errors import InputError, require_within
from grasp_ungraspable.core.settings import Settings
from grasp_ungraspable.sim.randomization import check_ranges
from grasp_ungraspable.sim.reward import Reward
from grasp_ungraspable.sim.shapes import Kind


@dataclass(frozen=True)
class Learner(Settings):
    actor_layers: tuple[int, ...] = (128, 128)
    critic_layers: tuple[int, ...] = (128, 128)
    layer_norm: bool = True  # in the critics
    pessimism: float = 0.3  # the target lies this far from the twin critics' mean to their minimum
    actor_rate: float = 1.5e-3
    critic_rate: float = 1.5e-3
    final_rate: float = 1.0  # both rates fall to this share of themselves over the preset's steps
    target_rate: float = 0.04
    discount: float = 0.94
    lookahead: int = 1  # steps of real reward in each return
    batch: int = 128
    updates_per_step: float = 0.4
    actor_every: int = 2  # critic updates for each of the actor's
    averaging: int = 300  # the exported actor averages about this many updates
    temperature: float = 0.05  # at first; it then steers the entropy
    entropy: float = -1.0  # for each action axis
    hindsight: float = 0.0  # the share of each batch with a relabelled grasp
    hidden_state: bool = False  # critics see the true mass, frictions and pose error
    estimator_layers: tuple[int, ...] = ()  # if any, the actor is given an estimate of those
    capacity: int = 400_000
    device: Literal["cpu", "cuda"] = "cpu"

    def __post_init__(self) -> None:
        for width in (*self.actor_layers, *self.critic_layers, *self.estimator_layers):
            require_within("a layer's width", width, 1, 4096)
        for name in ("actor_rate", "critic_rate", "final_rate", "target_rate", "temperature"):
            require_within(name, getattr(self, name), 1e-7, 1)
        for name in ("lookahead", "batch", "actor_every", "averaging"):
            require_within(name, getattr(self, name), 1, 65_536)
        require_within("pessimism", self.pessimism, 0, 1)
        require_within("discount", self.discount, 0.1, 0.9999)
        require_within("updates_per_step", self.updates_per_step, 0.001, 20)
        require_within("hindsight", self.hindsight, 0, 0.95)
        require_within("capacity", self.capacity, 1000, 20_000_000)
        if self.estimator_layers and not self.hidden_state:
            raise InputError("estimator_layers needs hidden_state, which is what it estimates")


@dataclass(frozen=True)
class Preset(Settings):
    steps: int = 150_000  # unless --minutes is given
    environments: int = 64
    physics: Literal["fast", "sticking"] = (
        "fast"  # which costs half as much, and lets contacts creep
    )
    repeat_failures: float = 0.0  # the chance that a failed episode's conditions are run again
    episode_seconds: float = 18.0
    stop_at_grasp: bool = True  # or run every episode to its full length, as the paper does
    warm_up: int = 2000  # steps before the first update
    guided_steps: int = 20_000  # until then, some episodes begin with a scripted pivot
    push_low: bool = False  # from the foot of the near face, as an object that sticks needs
    helped_steps: int = 0  # until then, a script tries to finish some whose object is standing
    validate_every: int = 6400  # steps
    validation_episodes: int = 64
    confirming_episodes: int = 0  # lifts on fine physics that follow a faultless validation
    patience: int = 0  # stop after this many faultless validations in a row; 0 never does
    checkpoint_seconds: float = 30.0
    start_from: str = ""  # a policy to fine-tune
    control: Control = field(default_factory=Control)
    deployed: Control | None = None  # if the policy is to run otherwise than it trained
    learner: Learner = field(default_factory=Learner)
    reward: Reward = field(default_factory=Reward)
    ranges: dict[str, tuple[float, float]] = field(default_factory=dict)
    typical: dict[str, float] = field(default_factory=dict)  # most draws fall near these values
    # Situations to practise, by name. Each draws some parameters from narrower ranges, and is
    # as likely as the whole of `ranges`.
    emphases: dict[str, dict[str, tuple[float, float]]] = field(default_factory=dict)
    shapes: tuple[Kind, ...] = ("tub", "pillow")  # the generated ones, for `ranges.shaped`
    # Parameters that start at one value and grow by ADR: the start, the step down and the step up.
    growth: dict[str, tuple[float, float, float]] = field(default_factory=dict)
    widened_by: int = 0  # if set, they also grow steadily from `guided_steps` to this step

    def __post_init__(self) -> None:
        for name in ("steps", "validate_every"):
            require_within(name, getattr(self, name), 1, 1e10)
        for name in ("environments", "validation_episodes"):
            require_within(name, getattr(self, name), 1, 4096)
        require_within("episode_seconds", self.episode_seconds, self.control.period, 120)
        require_within("warm_up", self.warm_up, 0, self.learner.capacity)
        require_within("confirming_episodes", self.confirming_episodes, 0, 4096)
        require_within("repeat_failures", self.repeat_failures, 0, 0.95)
        require_within("patience", self.patience, 0, 1e6)
        if self.widened_by:
            require_within("widened_by", self.widened_by, self.guided_steps + 1, 1e10)
        require_within("the number of shapes", len(self.shapes), 1, 20)
        if self.learner.estimator_layers and not self.control.history:
            raise InputError("learner.estimator_layers needs a control.history to estimate from")
        for ranges in (self.ranges, *self.emphases.values()):
            check_ranges(ranges)
        for name in self.growth.keys() - self.ranges.keys():
            raise InputError(f"growth.{name} needs ranges.{name} to grow to")
        check_ranges({name: (value, value) for name, value in self.typical.items()})
        if self.deployed and (self.deployed.actions, self.deployed.history) != (
            self.control.actions,
            self.control.history,
        ):
            raise InputError("deployed.actions and deployed.history must be the same as control's")
