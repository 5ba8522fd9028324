"""The tasks by name, and the test suites on them. A new task's module is listed here."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.sim.tabletop import sets
from grasp_ungraspable.sim.tabletop.faucet import Faucet
from grasp_ungraspable.sim.tabletop.items import Item
from grasp_ungraspable.sim.tabletop.peg import Peg
from grasp_ungraspable.sim.tabletop.pick import Pick
from grasp_ungraspable.sim.tabletop.task import Task

TASKS: dict[str, type[Task]] = {task.name: task for task in (Pick, Faucet, Peg)}


@dataclass(frozen=True)
class Suite:
    """A task on Table 2's test ranges."""

    task: type[Task]
    objects: str = ""  # a set's name; empty for the task's own
    paper: float | None = None  # RMA²'s published rate
    as_released: bool = False  # the authors' code drops YCB's base scales and 99.9% of each mass

    def items(self) -> tuple[Sequence[Item], str]:
        items, note = items_for(self.task, self.objects)
        if self.as_released:
            items = [_as_released(item) for item in items]
            note += (
                " As in the authors' code, they have no base scale and a thousandth of their mass."
            )
        return items, note


SUITES = {
    **{name: Suite(task) for name, task in TASKS.items()},
    "pick-ycb": Suite(Pick, "ycb", 0.738),
    "pick-ycb-light": Suite(Pick, "ycb", 0.738, as_released=True),
    "pick-egad": Suite(Pick, "egad", 0.905),
    "faucet": Suite(Faucet, paper=0.627),
    "peg": Suite(Peg, paper=0.516),
}


def find(name: str) -> Suite:
    if name not in SUITES:
        raise InputError(f"there is no suite {name!r}: choose from {', '.join(SUITES)}")
    return SUITES[name]


def find_task(name: str) -> type[Task]:
    if name not in TASKS:
        raise InputError(f"there is no task {name!r}: choose from {', '.join(TASKS)}")
    return TASKS[name]


def items_for(task: type[Task], objects: str) -> tuple[Sequence[Item], str]:
    """A named set, or the task's own items, and a sentence that says which they are."""
    if not objects:
        return task.default_items()
    items = sets.load(objects)
    if not all(map(task.accepts, items)):
        raise InputError(f"the set {objects!r} does not suit the task {task.name}")
    return items, f"The objects are the {len(items)} of the set {objects}."


def _as_released(item: Item) -> Item:
    scale = 1 / sets.YCB_SCALES.get(item.name, 1.0)
    hulls = tuple(hull * scale for hull in item.hulls)
    return replace(item, hulls=hulls, mass=item.mass * scale**3 / 1000)
