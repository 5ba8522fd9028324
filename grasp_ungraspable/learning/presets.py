"""The named presets, and overriding them from a file or from flags."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from grasp_ungraspable.control.spec import Control
from grasp_ungraspable.core import settings
from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.core.settings import Settings
from grasp_ungraspable.learning import situations
from grasp_ungraspable.learning.recipe import Learner, Preset
from grasp_ungraspable.sim.randomization import TABLE_3
from grasp_ungraspable.sim.reward import Reward

T = TypeVar("T", bound=Settings)


_PAPER_CONTROL = Control(
    "planar", 0.5, 0.03, 0.2, carry=0, history=0, home="paper", stall_seconds=0
)

PRESETS = {
    "plain": Preset(
        steps=448_000,
        physics="sticking",
        push_low=True,
        repeat_failures=0.6,
        episode_seconds=20,
        guided_steps=30_000,
        widened_by=60_000,
        growth={name: (start, 0, 0) for name, start in situations.EASY.items()},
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
        ranges=situations.ANY_RIG,
        typical=situations.TYPICAL,
    ),
    "nominal": Preset(confirming_episodes=32, patience=2, ranges=situations.JITTER),
    "adr": Preset(
        steps=450_000,
        validate_every=19_200,
        validation_episodes=128,
        ranges=dict(TABLE_3),
        growth=situations.TABLE_3_GROWTH,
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
            **situations.JITTER,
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
        growth=situations.TABLE_3_GROWTH,
    ),
}
# One network for boxes and other shapes learned both several times more slowly than two.
PRESETS["plain-scans"] = replace(
    PRESETS["plain"],
    repeat_failures=0,
    episode_seconds=18,
    guided_steps=25_000,
    helped_steps=200_000,
    growth={},
    widened_by=0,
    validation_episodes=192,
    ranges=situations.ANY_SHAPE,
    typical={**situations.TYPICAL, "friction_scale": 1, "position_bias": 0, "rotation_bias": 0},
)


def _after(shipped: str, learner: Mapping[str, Any], **changes: Any) -> Preset:
    """A preset that carries on from a shipped policy, without its scripts and curriculum."""
    first = PRESETS[shipped]
    return replace(
        first,
        start_from=shipped,
        warm_up=10_000,
        guided_steps=0,
        helped_steps=0,
        growth={},
        widened_by=0,
        learner=replace(first.learner, **learner),
        **changes,
    )


_ADAPTING = {
    "estimator_layers": (128, 128),
    "actor_rate": 7e-4,
    "critic_rate": 1e-3,
    "discount": 0.96,
}
PRESETS["default"] = _after(
    "plain",
    _ADAPTING,
    steps=512_000,
    validation_episodes=384,
    repeat_failures=0.45,
    control=replace(PRESETS["plain"].control, history=8, resting=True),
    reward=Reward(impact=0.3),
    emphases=situations.BOX_EMPHASES,
)
PRESETS["scans"] = _after(
    "plain-scans",
    _ADAPTING,
    steps=256_000,
    validation_episodes=320,
    repeat_failures=0.5,
    # A scan that has jammed stays jammed, so it is sooner tried again.
    control=replace(PRESETS["default"].control, stall_seconds=4),
    shapes=situations.KINDS,
    emphases=situations.SCAN_EMPHASES,
)
PRESETS |= {
    name: _after(
        shipped,
        {"actor_rate": 3e-4, "critic_rate": 5e-4, "averaging": 500},
        steps=100_000,
        validate_every=12_800,
        validation_episodes=128,
        patience=2,
        emphases={},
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
