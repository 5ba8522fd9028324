"""The sets of episodes that policies are judged on."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from grasp_ungraspable.core import files
from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.core.objects import BOX_0, Box, Shape
from grasp_ungraspable.core.rig import Rig
from grasp_ungraspable.perception.scans import load_object
from grasp_ungraspable.sim.randomization import TABLE_3, Distribution, Ranges


@dataclass(frozen=True)
class PaperObject:
    """A row of Table 4. The paper measured no frictions: these are guesses from its materials."""

    name: str
    source: tuple[float, float, float] | str  # a box's size, or a scan among the outside data
    mass: float
    paper: float  # the paper's success rate with ADR, on the real robot
    friction: tuple[float, float] = (0.25, 0.4)
    mass_offset: float = 0.0  # loose weights inside

    def shape(self) -> Shape | None:
        if not isinstance(self.source, str):
            return Box(*self.source, mass=self.mass)
        path = files.outside_data(f"paper_rig/scanned_objects/{self.source}.pcd")
        return replace(load_object(str(path)), mass=self.mass) if path else None


PAPER_OBJECTS = (
    PaperObject("Box-0", (0.15, 0.2, 0.05), 0.128, 0.9),
    PaperObject("Box-0 + 4 erasers", (0.15, 0.2, 0.05), 0.237, 1.0, mass_offset=0.15),
    PaperObject("Box-0 + 8 erasers", (0.15, 0.2, 0.05), 0.345, 0.4, mass_offset=0.15),
    PaperObject("Box-1", (0.154, 0.292, 0.058), 0.13, 0.8),
    PaperObject("Box-2", (0.153, 0.222, 0.074), 0.113, 0.9),
    PaperObject("Box-3", (0.165, 0.245, 0.052), 0.05, 0.7, friction=(0.5, 0.7)),
    PaperObject("Toy bag", "bag", 0.203, 0.7, friction=(0.5, 0.7)),
    PaperObject("Bottle", "largebottle", 0.112, 0.8),
    PaperObject("Container", "container", 0.061, 1.0),
    PaperObject("Container-reverse", "container_reverse", 0.061, 0.6),
)
PAPER_BOXES = PAPER_OBJECTS[:6]

# Contacts stiffer than the training time step can represent, on the extremes of the arm models.
_UNSEEN: Ranges = {
    "contact_time": (0.004, 0.015),
    "contact_hardness": (0.95, 0.999),
    "finger_friction": (1.5, 3),
    "damping": (0.1, 2),
    "delay": (0, 0.2),
    "position_bias": (0.003, 0.003),
    "rotation_bias": (np.radians(1), np.radians(1)),
    "position_noise": (0.001, 0.001),
    "rotation_noise": (0.005, 0.005),
}
_ARMS: dict[str, Ranges] = {
    "half friction, armature 0.1": {"friction_scale": (0.5, 0.5), "motor_inertia": (0, 0)},
    "twice friction, armature 0.1": {"friction_scale": (2, 2), "motor_inertia": (0, 0)},
    "half friction, armature 5/i": {"friction_scale": (0.5, 0.5), "motor_inertia": (1, 1)},
    "twice friction, armature 5/i": {"friction_scale": (2, 2), "motor_inertia": (1, 1)},
    "in between": {"friction_scale": (0.5, 2), "motor_inertia": (0, 1)},
}
_ANYWHERE: Ranges = {
    "gap": (0, 0.12),
    "side": (-0.08, 0.08),
    "yaw": (-np.pi / 6, np.pi / 6),
    "wall_x": (0.625, 0.755),
    "floor_z": (0.035, 0.115),
}


@dataclass(frozen=True)
class Case:
    distribution: Distribution
    labels: dict[str, str] = field(default_factory=dict)  # the report has a table for each key
    counted: bool = True  # or only reported, beside the suite's total


@dataclass(frozen=True)
class Suite:
    cases: Callable[[Rig], list[Case]]
    policy: str = "default"  # the shipped one for it
    seconds: float = 30.0
    exact: bool = False  # the gripper must also close within 3 cm and 10 degrees of the request


def _paper_objects(rig: Rig, rows: tuple[PaperObject, ...]) -> list[Case]:
    cases = []
    for row in rows:
        if shape := row.shape():
            ranges = {"bin_friction": row.friction, "mass_offset": (row.mass_offset,) * 2}
            labels = {"object": row.name, **({"kind": "six boxes"} if row in PAPER_BOXES else {})}
            cases.append(Case(Distribution(rig, (shape,), ranges), labels))
    return cases


def _arms(rig: Rig) -> list[Case]:
    return [
        Case(
            box.distribution.varying(**_UNSEEN, **arm),
            {"object": box.labels["object"], "arm": name},
        )
        for name, arm in _ARMS.items()
        for box in _paper_objects(rig, PAPER_BOXES)
    ]


def _grasps(rig: Rig) -> list[Case]:
    near = Distribution(rig, (BOX_0,), {"wall_x": (0.65, 0.65)})
    starts = np.arange(0, 4, 0.25).tolist()
    return [
        Case(near.varying(grasp=(g, g + 0.25)), {"grasp": f"{g:g} to {g + 0.25:g}"}, 0.5 <= g < 2.5)
        for g in starts
    ]


SUITES = {
    "nominal": Suite(lambda rig: [Case(Distribution(rig))]),
    "adr": Suite(lambda rig: [Case(Distribution(rig, ranges=TABLE_3))]),
    "objects": Suite(lambda rig: _paper_objects(rig, PAPER_OBJECTS)),
    "arms": Suite(_arms),
    "anywhere": Suite(lambda rig: [Case(Distribution(rig, ranges=_ANYWHERE))], seconds=45),
    "grasps": Suite(_grasps, "grasps", seconds=45, exact=True),
}


def find(name: str) -> Suite:
    if name.lower() not in SUITES:
        raise InputError(f"there is no suite {name!r}: choose from {', '.join(SUITES)}")
    return SUITES[name.lower()]
