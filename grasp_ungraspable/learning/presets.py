"""The named presets, and overriding them from a file or from flags."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from grasp_ungraspable.control.spec import Control
from grasp_ungraspable.core import settings
from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.core.settings import Settings
from grasp_ungraspable.learning.recipe import Learner, Preset
from grasp_ungraspable.sim.randomization import TABLE_3
from grasp_ungraspable.sim.reward import Reward

T = TypeVar("T", bound=Settings)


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
    "size_z": (0.03, 0.077),
    "mass": (0.04, 0.42),
    "mass_offset": (0, 0.2),
    "floor_friction": (0.1, 0.7),
    "wall_friction": (0.1, 0.72),
    "finger_friction": (1.4, 3),
    "contact_time": (0.016, 0.03),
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
    "mass": 0.09,
    "mass_offset": 0,
    "floor_friction": 0.4,
    "finger_friction": 2.5,
    "wall_x": 0.725,
    "floor_z": 0.065,
    "wall_height": 0.107,
    "translation_scale": 1,
    "rotation_scale": 1,
    "joint_spread": 0,
    "bin_error": 0,
}
_BOXES_ONLY = ("floor_friction", "wall_friction", "shoves")
_GENTLER = {  # for other shapes, most of which leave the fingers a few millimetres
    "shaped": (0.92, 0.92),
    "mass": (0.04, 0.3),
    "mass_offset": (0, 0.1),
    "bin_friction": (0.2, 0.7),
    "finger_friction": (2, 3.2),
    "scattered": (0, 0.1),
    "translation_scale": (0.85, 1),
    "rotation_scale": (0.8, 1),
    "friction_scale": (0.6, 1.7),
    "damping": (0, 0.8),
    "motor_inertia": (0, 0.45),
    "delay": (0, 0.15),
    "position_noise": (0, 0.001),
    "position_bias": (0, 0.003),
}
# Where the ranges start. The others are whole from the first step.
_EASY = {
    **_TYPICAL,
    "scattered": 0,
    "position_bias": 0,
}

PRESETS = {
    "default": Preset(
        steps=448_000,
        physics="sticking",
        push_low=True,
        repeat_failures=0.6,
        episode_seconds=20,
        guided_steps=30_000,
        widened_by=60_000,
        growth={name: (start, 0, 0) for name, start in _EASY.items()},
        validate_every=64_000,
        checkpoint_seconds=180,
        validation_episodes=256,
        control=Control(close_angle=0.5),
        reward=Reward(impact=0.25),
        learner=Learner(
            actor_layers=(128, 128, 128),
            critic_layers=(192, 128, 128),
            actor_rate=1e-3,
            critic_rate=1.5e-3,
            final_rate=0.1,
            target_rate=0.025,
            batch=256,
            updates_per_step=0.3,
            averaging=1000,
            entropy=-1.3,
            hidden_state=True,
            capacity=400_000,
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
        steps=128_000,
        physics="sticking",
        push_low=True,
        repeat_failures=0.5,
        validate_every=25_600,
        validation_episodes=128,
        control=Control(close_angle=0.15, close_distance=0.027, turning=True),
        reward=Reward(impact=0.25),
        learner=Learner(final_rate=0.2),
        ranges={
            **_JITTER,
            "grasp": (1, 2),
            "size_x": (0.14, 0.21),
            "size_y": (0.14, 0.21),
            "size_z": (0.04, 0.06),
            "wall_x": (0.635, 0.735),
            "floor_z": (0.055, 0.075),
            "mass": (0.08, 0.25),
            "motor_inertia": (0, 0.5),
            "delay": (0, 0.15),
            "gap": (0, 0.025),
            "yaw": (-0.08, 0.08),
        },
    ),
    "spatial": Preset(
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
# One network for boxes and other shapes learned both several times more slowly than two.
PRESETS["scans"] = replace(
    PRESETS["default"],
    repeat_failures=0,
    episode_seconds=18,
    guided_steps=25_000,
    helped_steps=200_000,
    growth={},
    widened_by=0,
    validation_episodes=192,
    ranges={
        **{name: ends for name, ends in _ANY_RIG.items() if name not in _BOXES_ONLY},
        **_GENTLER,
    },
    typical={**_TYPICAL, "friction_scale": 1, "position_bias": 0, "rotation_bias": 0},
)
PRESETS |= {
    name: replace(
        PRESETS[shipped],
        steps=100_000,
        warm_up=10_000,
        guided_steps=0,
        helped_steps=0,
        validate_every=12_800,
        validation_episodes=128,
        patience=2,
        growth={},
        widened_by=0,
        start_from=shipped,
        learner=replace(PRESETS[shipped].learner, actor_rate=3e-4, critic_rate=5e-4, averaging=500),
    )
    for name, shipped in (("finetune", "default"), ("finetune-scan", "scans"))
}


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
