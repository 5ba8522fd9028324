"""Typed training settings, the named presets, and overriding them from a file or from flags."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, TypeVar

from grasp_ungraspable.control.spec import Control
from grasp_ungraspable.core import settings
from grasp_ungraspable.core.errors import InputError, require_within
from grasp_ungraspable.core.settings import Settings
from grasp_ungraspable.sim.randomization import TABLE_3, check_ranges
from grasp_ungraspable.sim.reward import Reward

T = TypeVar("T", bound=Settings)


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
    capacity: int = 400_000
    device: Literal["cpu", "cuda"] = "cpu"

    def __post_init__(self) -> None:
        for width in (*self.actor_layers, *self.critic_layers):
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


@dataclass(frozen=True)
class Preset(Settings):
    steps: int = 150_000  # unless --minutes is given
    environments: int = 64
    episode_seconds: float = 18.0
    stop_at_grasp: bool = True  # or run every episode to its full length, as the paper does
    warm_up: int = 2000  # steps before the first update
    guided_steps: int = 20_000  # until then, some episodes begin with a scripted pivot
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
        require_within("patience", self.patience, 0, 1e6)
        if self.widened_by:
            require_within("widened_by", self.widened_by, self.guided_steps + 1, 1e10)
        check_ranges(self.ranges)
        for name in self.growth.keys() - self.ranges.keys():
            raise InputError(f"growth.{name} needs ranges.{name} to grow to")
        check_ranges({name: (value, value) for name, value in self.typical.items()})
        if self.deployed and (self.deployed.actions, self.deployed.history) != (
            self.control.actions,
            self.control.history,
        ):
            raise InputError("deployed.actions and deployed.history must be the same as control's")


_TABLE_3_GROWTH = {
    "size_x": (0.15, 0.01, 0.01),
    "size_z": (0.05, 0.01, 0.01),
    "bin_friction": (0.3, 0.1, 0.1),
    "finger_friction": (3, 1, 0),
    "density": (86, 43, 86),
    "translation_scale": (1, 1 / 6, 0),
    "rotation_scale": (1, 0.25, 0),
    "gap": (0, 0, 0.01),
    "wall_x": (0.725, 0.01, 0.01),
    "floor_z": (0.065, 0.01, 0.01),
}
_PAPER_CONTROL = Control(
    "planar", 0.5, 0.03, 0.2, carry=0, history=0, home="paper", stall_seconds=0
)

# Enough variation that a policy for one box cannot lean on the quirks of the fast physics.
_JITTER = {
    "bin_friction": (0.25, 0.36),
    "finger_friction": (2.3, 3.7),
    "friction_scale": (0.75, 1.3),
    "contact_hardness": (0.97, 0.999),
    "position_bias": (0, 0.002),
}
# What differs between real rigs and objects.
_ANY_RIG = {
    "size_x": (0.13, 0.18),
    "size_y": (0.13, 0.31),
    "size_z": (0.03, 0.076),
    "shaped": (0, 0.24),
    "mass": (0.04, 0.42),
    "mass_offset": (0, 0.2),
    "floor_friction": (0.1, 0.7),
    "wall_friction": (0.1, 0.72),
    "finger_friction": (1.4, 3),
    "contact_time": (0.02, 0.04),
    "contact_hardness": (0.96, 0.999),
    "wall_x": (0.62, 0.76),
    "floor_z": (0.03, 0.12),
    "wall_height": (0.08, 0.16),
    "gap": (0, 0.125),
    "side": (-0.085, 0.085),
    "yaw": (-0.55, 0.55),
    "scattered": (0, 0.5),
    "translation_scale": (0.65, 1),
    "rotation_scale": (0.5, 1),
    "friction_scale": (0.4, 2.15),
    "damping": (0, 1.5),
    "motor_inertia": (0, 1.05),
    "joint_spread": (0, 0.25),
    "delay": (0, 0.25),
    "position_noise": (0, 0.002),
    "rotation_noise": (0, 0.01),
    "position_bias": (0, 0.0045),
    "rotation_bias": (0, 0.025),
    "bin_error": (0, 0.008),
    "dropped_frames": (0, 0.04),
    "shoves": (0, 0.01),
}
_TYPICAL = {
    "size_x": 0.153,
    "mass": 0.12,
    "mass_offset": 0,
    "floor_friction": 0.3,
    "wall_friction": 0.3,
    "finger_friction": 2.5,
    "wall_x": 0.725,
    "floor_z": 0.065,
    "wall_height": 0.107,
    "translation_scale": 1,
    "rotation_scale": 1,
    "joint_spread": 0,
    "bin_error": 0,
}
# Where the ranges start. The others are whole from the first step.
_EASY = {
    **_TYPICAL,
    "size_z": 0.055,
    "shaped": 0,
    "scattered": 0,
    "friction_scale": 1,
    "motor_inertia": 0.2,
    "position_bias": 0,
}

PRESETS = {
    "default": Preset(
        steps=850_000,
        episode_seconds=20,
        guided_steps=25_000,
        widened_by=140_000,
        growth={name: (start, 0, 0) for name, start in _EASY.items()},
        validate_every=64_000,
        checkpoint_seconds=120,
        validation_episodes=200,
        learner=Learner(
            actor_layers=(128, 128, 128),
            critic_layers=(128, 128, 128),
            actor_rate=1e-3,
            critic_rate=1.5e-3,
            final_rate=0.1,
            target_rate=0.025,
            batch=256,
            updates_per_step=0.25,
            averaging=1000,
            hidden_state=True,
            capacity=600_000,
        ),
        ranges=_ANY_RIG,
        typical=_TYPICAL,
    ),
    "nominal": Preset(confirming_episodes=32, patience=2, ranges=_JITTER),
    "adr": Preset(
        steps=450_000,
        validate_every=19_200,
        validation_episodes=128,
        ranges=dict(TABLE_3),
        growth=_TABLE_3_GROWTH,
    ),
    "grasps": Preset(
        steps=600_000,
        episode_seconds=20,
        guided_steps=30_000,
        validate_every=25_600,
        validation_episodes=128,
        control=Control("spatial", rotation=0.42, close_angle=0.16),
        learner=Learner((128, 128, 128), (128, 128, 128), batch=256, updates_per_step=0.25),
        ranges={"grasp": (0.5, 2.5), "wall_x": (0.64, 0.66)},
        growth={"grasp": (1.5, 0.25, 0.25)},
    ),
    "paper": Preset(
        steps=400_000,
        environments=10,
        episode_seconds=20,
        stop_at_grasp=False,
        guided_steps=0,
        validate_every=4000,
        control=_PAPER_CONTROL,
        deployed=replace(_PAPER_CONTROL, period=1.0, translation=0.035, rotation=0.25),
        learner=Learner(
            actor_layers=(512, 512, 512),
            critic_layers=(512, 512, 512),
            layer_norm=False,
            pessimism=1,
            actor_rate=1e-3,
            critic_rate=5e-4,
            target_rate=0.005,
            discount=0.99,
            batch=256,
            updates_per_step=4,
            actor_every=1,
            averaging=1,
            hindsight=0.4,
            capacity=1_000_000,
        ),
        reward=Reward(tilt=0, hook=0, gap=0, impact=0, held=0, breach=0, grasped=0, missed=0),
        ranges=dict(TABLE_3),
        growth=_TABLE_3_GROWTH,
    ),
}
PRESETS["finetune"] = replace(
    PRESETS["default"],
    steps=150_000,
    warm_up=10_000,
    guided_steps=0,
    validate_every=12_800,
    validation_episodes=128,
    patience=2,
    growth={},
    widened_by=0,
    start_from="default",
    learner=replace(PRESETS["default"].learner, actor_rate=3e-4, critic_rate=5e-4, averaging=500),
)


def resolve(name: str, file: Path | None = None, assignments: Sequence[str] = ()) -> Preset:
    """A named preset, overridden by a YAML file and then by `key.path=value` assignments."""
    if name.lower() not in PRESETS:
        raise InputError(f"there is no preset {name!r}: choose from {', '.join(PRESETS)}")
    return override(PRESETS[name.lower()], file, assignments)


def override(preset: T, file: Path | None, assignments: Sequence[str]) -> T:
    data = settings.to_data(preset)
    if file:
        data = _merge(data, settings.read_mapping(file))
    for assignment in assignments:
        path, equals, text = assignment.partition("=")
        if not (equals and text.strip()):
            raise InputError(
                f"{assignment!r} is not of the form key=value, as in learner.batch=128"
            )
        value = settings.parse_yaml(text, assignment)
        for key in reversed(path.strip().lower().split(".")):
            value = {key: value}
        data = _merge(data, value)
    return settings.validate(type(preset), data, file if file and not assignments else "settings")


def _merge(base: Any, changes: Any) -> Any:
    """Nested mappings are merged, but an empty one clears what it replaces."""
    if not (isinstance(base, Mapping) and isinstance(changes, Mapping) and changes):
        return changes
    return {**base, **{key: _merge(base.get(key), value) for key, value in changes.items()}}
