"""What an adaptive training run can be asked, and a preset for each task and method."""

from dataclasses import dataclass, field

from grasp_ungraspable.control.adaptive.policy import METHODS, MethodName
from grasp_ungraspable.core.errors import require_within
from grasp_ungraspable.core.settings import Settings
from grasp_ungraspable.learning.job import Progress
from grasp_ungraspable.sim.randomization import check_ranges
from grasp_ungraspable.sim.tabletop import suites, variation


@dataclass(frozen=True)
class Learner(Settings):
    actor: tuple[int, ...] = (160, 160, 160)  # the widths of hidden layers; the critic's too
    encoder: tuple[int, ...] = (128, 96)
    adapter: tuple[int, ...] = (256, 192, 128)
    latent: int = 16
    embedding: int = 32
    latent_noise: float = 0.08  # in phase 1, so that the actor bears the adapter's errors
    batch: int = 256
    reuse: float = 10.0  # how often, on average, regression sees each step
    capacity: int = 500_000  # steps kept for it
    rate: float = 2e-3  # its first learning rate, which falls to nothing
    action_weight: float = 1.0  # phase 2's loss on the actions that a wrong latent causes
    ppo_rate: float = 3e-5
    ppo_epochs: int = 3
    discount: float = 0.85

    def __post_init__(self) -> None:
        for name in ("actor", "encoder", "adapter"):
            require_within(f"the count of {name} layers", len(getattr(self, name)), 1, 10)
            for width in getattr(self, name):
                require_within(f"a width in {name}", width, 2, 4096)
        for name, ends in _LEARNER_LIMITS.items():
            require_within(name, getattr(self, name), *ends)


_LEARNER_LIMITS = {
    **dict.fromkeys(("latent", "embedding"), (1, 512)),
    **dict.fromkeys(("latent_noise", "rate", "ppo_rate"), (0, 1)),
    **dict.fromkeys(("reuse", "action_weight"), (0, 1000)),
    "batch": (2, 65536),
    "capacity": (100, 10**7),
    "ppo_epochs": (1, 100),
    "discount": (0, 0.999),
}


@dataclass(frozen=True)
class Preset(Settings):
    task: str
    method: MethodName = "adaptive"
    objects: str = ""  # an imported set to train on; empty for the task's own
    ranges: dict[str, tuple[float, float]] = field(default_factory=dict)
    steps: int = 300_000  # of both phases
    # How the budget is shared. A method with no adapter divides it between the first two.
    imitation: float = 0.22
    reinforcement: float = 0.1
    adaptation: float = 0.68
    widened_by: float = 0.25  # the share of imitation by which the ranges are full, except in ADR
    environments: int = 128
    validations: int = 4
    validation_episodes: int = 128
    checkpoint_seconds: float = 60.0
    learner: Learner = field(default_factory=Learner)

    def __post_init__(self) -> None:
        suites.find_task(self.task)
        check_ranges(self.ranges, variation.LIMITS)
        require_within("steps", self.steps, 1, 10**10)
        for name in ("imitation", "adaptation", "widened_by"):
            require_within(name, getattr(self, name), 0.001, 1)
        require_within("reinforcement", self.reinforcement, 0, 1)
        for name in ("environments", "validations", "validation_episodes"):
            require_within(name, getattr(self, name), 1, 4096)
        require_within("checkpoint_seconds", self.checkpoint_seconds, 0, 10**6)

    @property
    def growth(self) -> dict[str, tuple[float, float, float]]:
        """For `Curriculum`. Only in ADR do the scores move a range."""
        scored = self.method == "adr"
        return {
            name: (start, step * scored, step * scored)
            for name, (start, step) in variation.GROWTH.items()
            if name in self.ranges
        }


@dataclass(frozen=True)
class Job(Settings):
    preset: Preset
    seed: int = 0
    minutes: float | None = None  # the budget, in place of the preset's steps
    command: str = ""

    def spent(self, progress: Progress) -> float:
        return progress.share_of(self.preset.steps, self.minutes)


def name_of(task: str, method: str) -> str:
    return task if method == "adaptive" else f"{task}-{method}"


PRESETS = {
    name_of(name, method): Preset(name, method, ranges=dict(task.training_ranges))
    for name, task in suites.TASKS.items()
    for method in METHODS
}
