"""The episode's states: home, pivot, close, lift, verify, and the ways out of each."""

from typing import Literal

import numpy as np

from grasp_ungraspable.control import lift
from grasp_ungraspable.control.interlock import STOP_REQUEST
from grasp_ungraspable.control.motions import Fault, Motions, Routine
from grasp_ungraspable.control.senses import Senses
from grasp_ungraspable.core import poses
from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.core.objects import Shape
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.core.rig import Rig

Phase = Literal[
    "idle",
    "homing",
    "looking",
    "pivoting",
    "closing",
    "lifting",
    "holding",
    "releasing",
    "recovering",
    "retreating",
    "fault",
]
EPISODE_PHASES = ("homing", "looking", "pivoting", "closing", "lifting")
_EARLY, _LATE = 0.3, 1.2  # how long before and after it is due a delta may come


class Sequencer:
    """Call `tick` after `senses` changes. `start`, `stop`, `reset` and `release` answer a person.

    With `confirm`, each motion waits as a `question` until the next `start`.
    """

    def __init__(self, senses: Senses, shape: Shape, rig: Rig, simulated: bool, confirm: bool):
        self._senses, self._rig, self._simulated, self._confirm = senses, rig, simulated, confirm
        self.motions = Motions(senses, shape, rig)
        self.phase: Phase = "idle"
        self.fault = self.question = ""
        self.episode = self.step = 0
        self.due = np.inf  # when the policy's next step is wanted
        self.outcome: Literal["", "lifted", "failed"] = ""
        self.reason = ""  # why the episode failed
        self._routine: Routine | None = None
        self._T_base_wanted: Array | None = None
        self._T_base_grasped: Array | None = None

    @property
    def busy(self) -> bool:
        return self._routine is not None

    def start(self) -> str:
        if self.question:
            question, self.question = self.question, ""
            return f"confirmed: {question}"
        self._require_rest()
        if self._senses.holds_object:
            raise InputError("the gripper may be holding something: `release` first")
        if problem := self._senses.start_problem(self._rig, self._simulated):
            raise InputError(problem)
        self.episode, self.step, self.outcome, self.reason = self.episode + 1, 0, "", ""
        self._T_base_grasped = None
        self._begin("homing", self._run_episode())
        return f"episode {self.episode} started"

    def stop(self) -> str:
        self.trip(STOP_REQUEST)
        return "holding still until `reset`"

    def reset(self) -> str:
        if self.busy:
            raise InputError(f"the robot is {self.phase}: `stop` first")
        self.fault = ""
        self._begin("recovering", self._run_reset())
        if self._senses.holds_object:
            return "clearing faults; the arm stays where it is until `release`"
        return "clearing faults, then backing out and going home"

    def release(self) -> str:
        self._require_rest()
        if problem := self._senses.arm_problem():
            raise InputError(problem)
        if not self._senses.holds_object:
            raise InputError("the gripper holds nothing: `reset` sends the arm home")
        if self._T_base_grasped is None and not self.motions.over_bin:
            raise InputError(
                "the hand is not over the bin's floor: guide it there, or open the gripper in Desk"
            )
        self._begin("releasing", self._run_release())
        return "lowering the object, letting go and retreating"

    def trip(self, cause: str) -> None:
        """Stop the arm, and latch the first cause."""
        if self.phase in EPISODE_PHASES:
            self.outcome, self.reason = "failed", cause
        self.phase, self.fault = "fault", self.fault or cause
        self._routine, self.question = None, ""
        self.motions.end("stop")

    def offer(self, T_base_wanted: Array) -> None:
        """Take the policy's step, if one is due. This is what holds a policy to its period."""
        if self.phase == "pivoting" and self._senses.now >= self.due - _EARLY:
            self._T_base_wanted = T_base_wanted

    def tick(self) -> None:
        if self.phase == "fault":
            return
        if cause := self._alarm():
            self.trip(cause)
            return
        try:
            if self._routine is not None:
                next(self._routine)
        except Fault as fault:
            self.trip(str(fault))
        except StopIteration:
            self._routine = None
            self.motions.end("rest")
        if self._routine is None and not self.fault:
            self.phase = "holding" if self._senses.holds_object else "idle"

    def _alarm(self) -> str:
        senses = self._senses
        if self.phase == "recovering":
            return ""
        if not self.busy:
            return senses.arm_fault
        # Backing out and putting down need neither the camera nor the policy.
        return senses.arm_problem() or (
            senses.episode_problem(self.phase == "pivoting") if self.phase in EPISODE_PHASES else ""
        )

    def _require_rest(self) -> None:
        if self.fault:
            raise InputError(f"the robot is stopped until `reset`: {self.fault}")
        if self.busy:
            raise InputError(f"the robot is {self.phase}")

    def _begin(self, phase: Phase, routine: Routine) -> None:
        self.phase, self._routine = phase, routine

    def _ask(self, question: str) -> Routine:
        self.question = question if self._confirm else ""
        while self.question:
            yield

    def _run_episode(self) -> Routine:
        senses, motions = self._senses, self.motions
        yield from self._go_home()

        self.phase, searched = "looking", senses.now
        motions.requests.append("search")
        yield from motions.engage()
        yield from motions.until(
            lambda: senses.pose_stamp > searched and senses.sees_object,
            5,
            "the object was not found from home",
        )

        self.phase = "pivoting"
        yield from self._pivot()
        if senses.policy_status.values["decision"] != "close":
            self.outcome, self.reason = "failed", senses.policy_status.message
            return

        self.phase = "closing"
        yield from self._ask("close the gripper")
        yield from motions.grip(close=True)
        self._T_base_grasped = senses.arm.T_base_tcp
        if senses.holds_object:
            self.phase = "lifting"
            yield from self._ask("lift the object")
            yield from motions.lift()
        self.reason = self._verify()
        self.outcome = "failed" if self.reason else "lifted"

    def _pivot(self) -> Routine:
        senses = self._senses
        self.due, self._T_base_wanted = senses.now, None
        while True:
            policy = senses.policy_status
            if policy.number("episode") == self.episode and policy.values.get("decision"):
                return
            if self._T_base_wanted is not None:
                T_base_wanted, due, self.due = self._T_base_wanted, self.due, np.inf
                yield from self._ask(_describe(senses.arm.T_base_tcp, T_base_wanted))
                self.motions.aim(T_base_wanted)
                on_time = senses.now - due < _EARLY + 0.01
                self.due = (due if on_time else senses.now) + senses.period
                self.step, self._T_base_wanted = self.step + 1, None
            elif senses.now > self.due + _LATE:
                raise Fault(f"the policy is silent: no delta came for step {self.step + 1}")
            yield

    def _verify(self) -> str:
        """Why the object is not in the air; empty if it is. The camera counts if it can see."""
        if not self._senses.holds_object:
            return "the fingers hold nothing"
        height = self.motions.outline()[:, 2].min() - self._rig.bin.floor_z
        if self._senses.now - self._senses.pose_stamp < 0.5 and height < lift.SUCCESS_CLEARANCE:
            return "the object is gripped, but still touches the floor"
        return ""

    def _go_home(self) -> Routine:
        senses, motions = self._senses, self.motions
        if senses.arm.gripper_width < 0.04 and not senses.holds_object:
            yield from self._ask("open the gripper")
            yield from motions.grip(close=False)
        if motions.at_home:
            return
        yield from self._ask("back out, rise and go home")
        yield from motions.back_out()
        if (home := senses.home) is None:
            return
        yield from motions.move_joints(motions.above(home))
        # Backing out can drag the object along, or stand it on its end, under the hand.
        starting, blocked = self.phase == "homing", motions.blocked(home)
        if starting and blocked:
            raise Fault("the object is where the hand comes down: lay it flat, near the wall")
        if starting or (senses.sees_object and not blocked):
            yield from motions.move_joints(home)

    def _run_reset(self) -> Routine:
        senses, motions, asked = self._senses, self.motions, self._senses.now
        motions.requests.append("recover")
        try:
            yield from motions.until(
                lambda: senses.arm_status.stamp > asked + 0.15 and not senses.arm_problem(), 6, ""
            )
        except Fault:
            raise Fault(f"the reset failed: {senses.arm_problem()}") from None
        self.phase = "retreating"
        yield from motions.until(lambda: not senses.gripper_moving, 7, "the gripper did not stop")
        if not senses.holds_object:
            yield from self._go_home()

    def _run_release(self) -> Routine:
        yield from self._ask("lower the object")
        yield from self.motions.put_down(self._T_base_grasped)
        yield from self._ask("open the gripper")
        yield from self.motions.grip(close=False)
        self.phase, self._T_base_grasped = "retreating", None
        yield from self._go_home()


def _describe(T_base_tcp: Array, T_base_wanted: Array) -> str:
    step = poses.difference(T_base_tcp, T_base_wanted)
    x, y, z = step[:3] * 100
    turn = np.degrees(np.linalg.norm(step[3:]))
    return f"move x {x:+.1f}, y {y:+.1f}, z {z:+.1f} cm and turn {turn:.0f} degrees"
