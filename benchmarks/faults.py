"""The fault campaign: break each node and topic at a random moment, and watch the twin's arm.

The arm must keep off its joint limits and the virtual walls, hold within 0.3 s of the fault's
detection and 1.5 s of its start, and stay there. The cause must be named on `diagnostics`, and
the bag must open. In a third of the episodes, `reset` and `release` must then bring the arm back
without the camera, and so to above its home, dropping nothing. Times are simulated.
"""

import argparse
import io
import re
import sys
import tempfile
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from sabotage import CASES, PIVOT, Sabotage

from grasp_ungraspable.control import guards
from grasp_ungraspable.control.motions import AT_HOME
from grasp_ungraspable.core import kinematics, panda, poses
from grasp_ungraspable.core.rig import Camera, Rig
from grasp_ungraspable.nodes import interface, messages, runs
from grasp_ungraspable.nodes.lockstep import Lockstep
from grasp_ungraspable.recording.bag import Bag

AFTER_DETECTION, AFTER_START = 0.3, 1.5
STILL = 0.01  # metres: the arm holds once its TCP stays this near where it comes to rest
WATCHED = 3.0  # seconds after the fault's start, by when a frozen node has woken
LATEST = {"homing": 2.5, "pivoting": 5.0, "closing": 0.9, "lifting": 2.5}  # into each phase


@dataclass
class Outcome:
    case: str
    phase: str
    cause: str = ""
    after_start: float = np.nan
    after_detection: float = np.nan
    joint_room: float = np.inf
    wall_room: float = np.inf
    recovered: bool = False
    problems: list = field(default_factory=list)

    def require(self, condition, problem):
        self.problems += [] if condition else [problem]


class Watch:
    """Ticks the run, noting where the arm truly is and when its driver is told to move."""

    def __init__(self, run, outcome):
        self.run, self.outcome, self.twin = run, outcome, run.nodes["twin"].twin
        self.path, self.commanded, self.errors = [], [], []
        self.pivoted = 0.0  # when the pivot was last seen under way
        self._note("set_joint_target", lambda q: np.array_equal(q, self.twin.state().joints))
        self._note("set_target", self._is_hold)
        self._note("grip", lambda _: False)
        run.add_listener().subscribe(interface.DIAGNOSTICS, self._hear)

    def _is_hold(self, T_base_target):
        """A hold is the measured pose, but for some height to carry an object's weight."""
        offset = T_base_target - self.twin.state().T_base_tcp
        return not np.delete(offset, 11).any() and 0 <= offset[2, 3] < 0.031

    def _note(self, name, is_hold):
        command = getattr(self.twin, name)

        def noted(value):
            self.commanded += [] if is_hold(value) else [self.run.now]
            command(value)

        setattr(self.twin, name, noted)

    def _hear(self, message):
        status, name = messages.read_status(message), message.status[0].name
        if status.level == messages.ERROR and name in ("controller", "twin"):
            self.errors.append((self.run.now, status.message))

    def until(self, seconds, done=lambda: False, before=lambda: None):
        def note():
            joints, outcome = self.twin.world.joints[0], self.outcome
            chain = kinematics.frames(joints)
            if self.run.nodes["controller"].sequencer.phase == "pivoting":
                self.pivoted = self.run.now
            self.path.append((self.run.now, chain[-1]))
            outcome.joint_room = min(outcome.joint_room, guards.joint_room(joints).min())
            outcome.wall_room = min(outcome.wall_room, guards.wall_room(chain).min())
            return done() or before()

        return self.run.run(seconds, note)

    def held_from(self):
        """The time from which the arm is told nothing but to stand, and the TCP stays put."""
        stamps, T_base_tcp = map(np.array, zip(*self.path, strict=True))
        away = np.flatnonzero(poses.distance(T_base_tcp, T_base_tcp[-1])[0] > STILL)
        return max([*stamps[away + 1], *self.commanded, 0.0])


def episode(case, seed, folder, recover=True):
    rng = np.random.default_rng([seed, 1])
    outcome = Outcome(str(case), str(rng.choice(case.phases)))
    Rig(camera=Camera(mode="nfov_binned")).save(folder / "rig.yaml")
    options = {"rig": str(folder / "rig.yaml"), "out": str(folder), "autostart": False}
    graph = runs.twin_graph(runs.TwinOptions(**options, seed=seed, episodes=0), lockstep=True)
    with redirect_stdout(io.StringIO()), Lockstep(graph) as run:
        watch = Watch(run, outcome)
        if _break(watch, case, rng) and recover:
            _recover(watch)
        run.executor.remove_node(run.nodes["trial"])  # its report is slow, and is not on trial
    outcome.require(min(outcome.joint_room, outcome.wall_room) > 0, "reached a limit or a wall")
    recorded = sum(1 for _ in Bag(folder).messages([f"/{interface.JOINT_STATES.name}"]))
    outcome.require(recorded > 0, "the bag is empty")
    return outcome


def _break(watch, case, rng):
    """Start an episode and sabotage it. Returns whether the arm was stopped."""
    run, outcome, twin = watch.run, watch.outcome, watch.twin
    sequencer = run.nodes["controller"].sequencer
    if outcome.phase == "homing":
        T_base_away = poses.pose(rng.uniform((-0.1, -0.1, 0.2), (0, 0.1, 0.25)))
        twin.reset(kinematics.solve_joints(T_base_away @ panda.tcp_pose(twin.home), twin.home))
    watch.until(5, lambda: run.now > 1.5 and run.ask(interface.START)[0])
    watch.until(20, lambda: sequencer.phase == outcome.phase or not sequencer.busy)
    if (
        sequencer.phase != outcome.phase
    ):  # the policy was slow or failed, so this one does not count
        outcome.require(not sequencer.fault, f"stopped for no reason: {sequencer.fault}")
        outcome.phase = "unreached"
        return False
    watch.until(rng.uniform(0.1, LATEST[outcome.phase]), lambda: sequencer.phase != outcome.phase)
    outcome.phase = sequencer.phase

    sabotage = Sabotage(run, case, rng)
    watch.until(2.5, lambda: sabotage.began is not None, sabotage.tick)
    watch.until(WATCHED, before=sabotage.tick)
    if case.cause is None or sabotage.began is None:
        outcome.require(not watch.errors, f"stopped for no reason: {watch.errors[:1]}")
        if case.cause:  # nothing more was sent on that topic
            outcome.phase = "unreached"
    elif case.phases == PIVOT and not watch.errors and watch.pivoted < sabotage.began + 1:
        outcome.phase = "unreached"  # the policy had its last pose already
    elif not watch.errors:
        outcome.problems.append("not detected")
    else:
        detected, outcome.cause = watch.errors[0]
        held = max(watch.held_from(), detected)
        outcome.after_start, outcome.after_detection = held - sabotage.began, held - detected
        outcome.require(re.search(case.cause, outcome.cause), "the cause is misnamed")
        outcome.require(outcome.after_start < AFTER_START + 1e-6, "held late after the start")
        outcome.require(outcome.after_detection < AFTER_DETECTION + 1e-6, "held late")
    sabotage.mend()
    return bool(watch.errors)


def _recover(watch):
    run, outcome, twin = watch.run, watch.outcome, watch.twin
    sequencer = run.nodes["controller"].sequencer
    aloft, commands = twin.clearance > 0.02, len(watch.commanded)
    run.nodes["twin"].camera = None  # recovery must not need it
    watch.until(1)
    outcome.require(sequencer.fault and len(watch.commanded) == commands, "the fault did not latch")
    run.ask(interface.RESET)
    watch.until(40, lambda: not sequencer.busy)
    outcome.require(not aloft or twin.clearance > 0.01, "dropped the object")
    if sequencer.phase == "holding":
        run.ask(interface.RELEASE)
        watch.until(40, lambda: not sequencer.busy)
    above = sequencer.motions.above(run.nodes["controller"].senses.home)
    home = sequencer.motions.at_home or np.abs(twin.state().joints - above).max() < AT_HOME
    home = home and sequencer.phase == "idle"
    outcome.recovered = home
    outcome.require(home, f"did not get home: {sequencer.fault}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=3 * len(CASES))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help="a pattern for the cases to run")
    args = parser.parse_args()
    rng, outcomes = np.random.default_rng(args.seed), []
    cases = [case for case in rng.permutation(CASES) if re.search(args.only, str(case))]
    while len(outcomes) < args.episodes:
        seed = int(rng.integers(2**31))
        with tempfile.TemporaryDirectory() as folder:
            case, recover = cases[len(outcomes) % len(cases)], seed % 3 == 0
            o = episode(case, seed, Path(folder), recover)
        outcomes += [o] if o.phase != "unreached" or o.problems else []
        times = f"{o.after_start:4.1f} {o.after_detection:4.1f}"
        print(f"{seed:10} {o.case:28} {o.phase:9} {times} {o.cause:.70} {o.problems or ''}")

    stopped, failed = [o for o in outcomes if o.cause], sum(bool(o.problems) for o in outcomes)
    print(f"{len(outcomes)} episodes, {len(stopped)} stopped, {failed} with a problem")
    print(f"{sum(o.recovered for o in outcomes)} were reset and got home")
    print(f"held after the start:  at most {max(o.after_start for o in stopped):.1f} s")
    print(f"held after detection:  at most {max(o.after_detection for o in stopped):.1f} s")
    print(f"from a joint limit:    at least {min(o.joint_room for o in outcomes):.3f} rad")
    print(f"from a virtual wall:   at least {min(o.wall_room for o in outcomes) * 1000:.1f} mm")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
