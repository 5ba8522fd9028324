"""Running a policy through episodes by the paper's rule: to the first success, or 200 steps."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from grasp_ungraspable.control.adaptive.policy import AdaptivePolicy
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.sim.tabletop.items import Item
from grasp_ungraspable.sim.tabletop.task import LONGEST, Task

Driver = Callable[[Array], Array]  # from the episodes that are running to their actions


class Outcome(NamedTuple):
    item: str
    success: bool
    steps: int  # the limit, unless it is a success
    holdable: bool
    diverged: bool


def identities(items: Sequence[Item], objects: Sequence[str], categories: Sequence[str]) -> Array:
    """Each item's rows in the two tables of embeddings, or 0 where training did not know it."""
    rows = [{name: i + 1 for i, name in enumerate(known)} for known in (objects, categories)]
    return np.array([(rows[0].get(i.name, 0), rows[1].get(i.category, 0)) for i in items], "f")


def driver(policy: AdaptivePolicy | None, task: Task, nudged: bool = True) -> Driver:
    """A policy at the controls, or with None the scripted expert."""
    if policy is None:
        return lambda ids: task.reveal(ids)[1]
    agents, method = policy.start(len(task.all), nudged), policy.method
    known = identities(task.items, policy.spec.objects, policy.spec.categories)

    def drive(ids: Array) -> Array:
        agents.restart(ids[task.age[ids] == 0])
        sensed = task.sense(ids, method.depth)
        if not method.privileged:
            return agents.act(sensed, ids)
        privileged, _ = task.reveal(ids)
        return agents.act(sensed, ids, privileged=privileged, identity=known[task.chosen[ids]])

    return drive


def run(
    task: Task,
    drive: Driver,
    episodes: int,
    longest: int = LONGEST,
    watch: Callable[[], None] = lambda: None,
) -> Iterator[Outcome]:
    """Share the episodes evenly among the task's items. `watch` is called after every step."""
    order, begun = task.rng.permutation(len(task.names)), 0
    running = np.zeros(len(task.all), bool)
    while begun < episodes or running.any():
        if len(free := np.flatnonzero(~running)[: episodes - begun]):
            task.reset(free, order[(begun + np.arange(len(free))) % len(order)])
            running[free], begun = True, begun + len(free)
        ids = np.flatnonzero(running)
        _, success, diverged = task.step(ids, drive(ids))
        watch()
        for row in np.flatnonzero(success | diverged | (task.age[ids] >= longest)):
            i, won = ids[row], bool(success[row])
            running[i], steps = False, int(task.age[i]) if won else longest
            name = task.items[task.chosen[i]].name
            yield Outcome(name, won, steps, won or task.holdable(i), bool(diverged[row]))
