"""Running a policy on a set of episodes. On complete physics only a lift is a success."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from grasp_ungraspable.control import failures
from grasp_ungraspable.control.refusal import refusal
from grasp_ungraspable.control.spec import Spec
from grasp_ungraspable.core import poses
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.sim.conditions import Conditions
from grasp_ungraspable.sim.task import Task

Driver = Callable[[Task, Array, Array, int], Array]  # task, ids, observations, step -> actions
REFUSED, DIVERGED = "refused", "diverged"


@dataclass(frozen=True)
class Outcome:
    success: bool
    failure: str  # one of failures.CLASSES, REFUSED or DIVERGED; empty for a success
    seconds: float  # until the gripper closed, or the time ran out
    grasp_metres: float  # from the TCP to the grasp, truly, at that moment
    grasp_radians: float
    retries: int
    peak_force: float
    joint_room: float
    wall_room: float


def closed_loop(act: Callable[[Array], Array]) -> Driver:
    return lambda task, ids, observations, step: act(observations)


def run_batch(
    task: Task, drive: Driver, conditions: Conditions, seconds: float, spec: Spec | None = None
) -> list[Outcome]:
    """One episode for each record, at most one for each of the task's rows.

    Given the policy's `spec`, the episodes that it would refuse are failures.
    """
    ids, pilot = np.arange(len(conditions)), task.pilot
    observations = task.reset(ids, conditions)
    closed, success, diverged, refused = np.zeros((4, len(ids)), bool)
    if spec:
        jobs = zip(task.conditions[ids], pilot.size, pilot.thickness, strict=False)
        refused[:] = [bool(refusal(spec, c, size, c.grasp, thick)) for c, size, thick in jobs]
    steps = np.zeros(len(ids), int)
    trail = [(pilot.T_base_tcp.copy(), task.T_base_object.copy(), np.zeros_like(pilot.verdict))]
    for index in range(round(seconds / task.control.period)):
        going = ids[~(closed | diverged | refused)]
        if not len(going):
            break
        step = task.step(going, drive(task, going, observations[going], index))
        observations[going], diverged[going] = step.observation, step.diverged
        closed[going], success[going] = step.closed, step.grasped & ~step.diverged
        steps[going] += 1
        trail.append((pilot.T_base_tcp.copy(), task.T_base_object.copy(), pilot.verdict.copy()))
    lifting = ids[closed & ~diverged]
    if task.world.physics.complete and len(lifting):
        success[lifting] = task.lift(lifting)

    tcp, item, verdicts = (np.stack(track, axis=1) for track in zip(*trail, strict=True))
    metres, radians = poses.distance(task.T_object_tcp, pilot.T_object_grasp)

    def failure(i: int) -> str:
        if success[i] or refused[i] or diverged[i]:
            return "" if success[i] else REFUSED if refused[i] else DIVERGED
        lived = i, slice(steps[i] + 1)
        if closed[i]:
            return "object drops"
        return failures.classify(tcp[lived], item[lived], pilot.T_object_grasp[i], verdicts[lived])

    columns = (steps * task.control.period, metres, radians, pilot.retries, task.peak_force)
    extremes = (task.joint_room, task.wall_room)
    return [
        Outcome(bool(success[i]), failure(i), *(c[i].item() for c in (*columns, *extremes)))
        for i in ids.tolist()
    ]


def run(
    task: Task, drive: Driver, episodes: int, seconds: float, spec: Spec | None = None
) -> Iterator[list[Outcome]]:
    """Fresh episodes from the task's distribution, a batch at a time."""
    for done in range(0, episodes, task.world.n):
        conditions = task.distribution.draw(task.rng, min(task.world.n, episodes - done))
        yield run_batch(task, drive, conditions, seconds, spec)


def require_accuracy(outcome: Outcome) -> Outcome:
    """Also demand the paper's tolerance: closed within 3 cm and 10 degrees of the request."""
    if outcome.success and (
        outcome.grasp_metres >= 0.03 or outcome.grasp_radians >= np.radians(10)
    ):
        return replace(outcome, success=False, failure="stop reaching")
    return outcome
