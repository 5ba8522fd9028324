"""What a policy's network expects and what its outputs mean: the contents of policy.json."""

from dataclasses import dataclass
from typing import Literal

from grasp_ungraspable.control.guards import MAX_STEP
from grasp_ungraspable.core.errors import InputError, require_within
from grasp_ungraspable.core.settings import Settings

SIZES, PLACES = ("size_x", "size_y", "size_z"), ("wall_x", "floor_z", "wall_height")
CHECKED = (*SIZES, *PLACES, "grasp")  # the ranges that a job is held to


@dataclass(frozen=True)
class Control(Settings):
    """How a policy drives the arm."""

    actions: Literal["planar", "spatial"] = "planar"  # two shifts and the pitch, or all six
    period: float = 1.0  # seconds between steps
    translation: float = 0.035  # metres along an axis, for an action of 1
    rotation: float = 0.3  # radians; spatial actions get 1/sqrt(3) of it about each axis
    carry: float = 1.0  # the share of the last step's shortfall that lengthens the next
    history: int = 2  # how many past steps the observation holds
    home: Literal["bin", "paper"] = "bin"  # placed by the bin and the object, or the paper's joints
    close_angle: float = 0.35  # the gripper closes within this angle of the grasp
    close_distance: float = 0.1  # and this many metres, if the object is between the fingers
    turning: bool = False  # a box is first dragged round until the grasp's side faces the robot
    resting: bool = False  # a scan is described as it rests, and pushed on its thicker side
    stall_seconds: float = 9.0  # back off after this long without progress; 0 never does

    def __post_init__(self) -> None:
        require_within("period", self.period, 0.1, 5.0, "seconds")
        require_within("translation", self.translation, 0.001, MAX_STEP[0], "metres")
        require_within("rotation", self.rotation, 0.01, MAX_STEP[1], "radians")
        require_within("carry", self.carry, 0, 1)
        require_within("history", self.history, 0, 50)
        require_within("close_angle", self.close_angle, 0.01, 0.8, "radians")
        require_within("close_distance", self.close_distance, 0.005, 0.1, "metres")
        require_within("stall_seconds", self.stall_seconds, 0, 600, "seconds")

    @property
    def action_size(self) -> int:
        return 3 if self.actions == "planar" else 6


@dataclass(frozen=True)
class Spec(Settings):
    """All of policy.json but its version."""

    control: Control
    observation: dict[str, int]  # its parts in order, with their lengths
    ranges: dict[str, tuple[float, float]]  # what training covered
    command: str  # and what made the policy
    seed: int
    steps: int
    minutes: float
    validation: float  # the share of held-out episodes grasped

    def __post_init__(self) -> None:
        if missing := [name for name in CHECKED if name not in self.ranges]:
            raise InputError(f"ranges lacks {', '.join(missing)}")
