"""Occluded grasping as a batch of episodes: twins, imperfect measurements and the robot's Pilot."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from grasp_ungraspable.control import guards, lift, turning
from grasp_ungraspable.control.observation import FINGERTIPS, tilt_of
from grasp_ungraspable.control.pilot import Pilot, grasp_holds, home_joints
from grasp_ungraspable.control.spec import Control
from grasp_ungraspable.core import grasps, kinematics, panda, poses
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.core.resting import at_rest, is_round, without_spin
from grasp_ungraspable.sim import scene
from grasp_ungraspable.sim.conditions import BOX, Conditions
from grasp_ungraspable.sim.randomization import Distribution
from grasp_ungraspable.sim.reward import GENTLE, RAISED, Reward
from grasp_ungraspable.sim.world import World

HIDDEN_SIZE = 14
_DELAY_STEP = 0.05  # delays are rounded to this, so that a step is a few calls into MuJoCo
_SLACK = 0.006  # how far a true grasp may be from what the closing rule accepts, and still hold
_SHOVE = np.array([0.3, 0.2, 0, 0, 0, 2.0])  # standard deviations, m/s and rad/s
_TOPPLED = 1.7  # radians of tilt, beyond which the object is going over the wall
_locate = lru_cache(maxsize=1024)(grasps.locate)


@dataclass(frozen=True)
class Step:
    observation: Array
    reward: Array
    closed: Array  # the pilot asks to close the gripper
    grasped: Array  # ... and the object really is between the fingers
    toppled: Array
    diverged: Array


class Task:
    """`reset` rows, then `step` them. Rows are independent, and none resets by itself.

    It keeps each episode's `peak_force`. On complete physics it also keeps the least `joint_room`
    and `wall_room`, and can `lift`.
    """

    def __init__(
        self,
        n: int,
        control: Control,
        distribution: Distribution,
        physics: scene.Physics = scene.FAST,
        reward: Reward | None = None,
        seed: int | np.random.SeedSequence | None = 0,
        threads: int = 1,
    ) -> None:
        self.control, self.reward, self.all = control, reward or Reward(), np.arange(n)
        self.rng = np.random.default_rng(seed)
        self.world = World(n, physics, distribution.scans, threads)
        self.pilot = Pilot(control, n, distribution.rig.robot)
        self.distribution = distribution
        # The pilot, the reward and the truth below all take a scan as its control describes it.
        described = [at_rest(s) if control.resting else (s, np.eye(4)) for s in distribution.scans]
        self._scans = [scan for scan, _ in described]
        self._T_own_object = np.stack([*(T for _, T in described), np.eye(4)])  # by `scan`
        circles = (control.resting and is_round(np.concatenate(s.hulls)) for s in self._scans)
        self._round = np.array([*circles, False])
        self.conditions = distribution.draw(self.rng, n)
        self.T_base_object, self.T_object_tcp = np.tile(np.eye(4), (2, n, 1, 1))  # the truth
        self.peak_force, self.joint_room, self.wall_room, self._impact = np.zeros((4, n))

    def reset(self, ids: Array, conditions: Conditions | None = None) -> Array:
        """Start episodes, by default on fresh draws, and return their first observations."""
        c = self.distribution.draw(self.rng, len(ids)) if conditions is None else conditions
        c, boxes = c.copy(), c.scan == BOX
        if self.control.turning:
            yaw, c.extent[boxes], c.grasp[boxes] = turning.facing(c.extent[boxes], c.grasp[boxes])
            c.yaw[boxes] += yaw
        self.conditions[ids] = c
        T_object_grasp, thickness = self.locate(c, c.grasp)
        measured = c.copy()
        measured.wall_x += c.bin_error[:, 0]
        measured.floor_z += c.bin_error[:, 1]
        scales = np.column_stack([c.translation_scale, c.rotation_scale]) * c.action_scale[:, None]
        T_object_own = poses.inverse(self._T_own_object[c.scan])
        outlines = poses.transform(T_object_own, self.world.outlines(c))
        self.pilot.start(ids, measured, outlines, T_object_grasp, thickness, scales, boxes)
        home = home_joints(self.pilot.T_base_home[ids])
        self.world.reset(ids, c, home + self.rng.normal(size=home.shape) * c.home_noise[:, None])
        self.peak_force[ids], self.joint_room[ids], self.wall_room[ids] = 0, np.inf, np.inf
        return self._measure(ids, seen=np.ones(len(ids), bool))

    def locate(self, conditions: Conditions, grasp: Array) -> tuple[Array, Array]:
        """`grasps.locate` for each row's object."""
        T_object_grasp = grasps.box_grasp(conditions.extent, grasp)
        thickness = conditions.extent[:, 2].copy()
        for i in np.flatnonzero(conditions.scan != BOX):
            T_object_grasp[i], thickness[i] = _locate(self._scans[conditions.scan[i]], grasp[i])
        return T_object_grasp, thickness

    def step(self, ids: Array, action: Array) -> Step:
        c, pilot, weights = self.conditions[ids], self.pilot, self.reward
        shoved = ids[self.rng.random(len(ids)) < c.shoves]
        self.world.shove_object(self.rng.normal(size=(len(shoved), 6)) * _SHOVE, shoved)
        self.drive(ids, pilot.act(ids, action))
        diverged = self.world.take_diverged()[ids]
        observation = self._measure(ids, self.rng.random(len(ids)) >= c.dropped_frames)

        T_base_object, T_object_tcp = self.T_base_object[ids], self.T_object_tcp[ids]
        grasp, closed = pilot.T_object_grasp[ids], pilot.reached(ids)
        holds = grasp_holds(T_object_tcp, grasp, pilot.thickness[ids], self.control, _SLACK)
        joints = pilot.joints[ids]
        breach = (guards.joint_room(joints, pilot.robot).min(axis=1) < 0.04) | (
            guards.wall_room(kinematics.frames(joints)).min(axis=1) < 0.004
        )
        length, _, height = pilot.size[ids].T
        gap = np.maximum(c.wall_x - T_base_object[:, 0, 3] - length / 2 - 0.01, 0)
        tilt = tilt_of(T_base_object)
        overbalance = tilt - np.arctan2(length, height)
        lower_tip = poses.transform(poses.inverse(grasp) @ T_object_tcp, FINGERTIPS)[:, 1, 1]
        toppled = ~closed & (T_base_object[:, 2, 2] < np.cos(_TOPPLED))
        reward = (
            weights.reaching(T_base_object, T_object_tcp, grasp, c.floor_z)
            - weights.tilt * np.abs(overbalance - np.clip(overbalance, *RAISED))
            - weights.hook * np.maximum(lower_tip + pilot.thickness[ids] / 2, 0)
            - weights.impact * np.clip(self._impact[ids] - GENTLE, 0, 100)
            - weights.gap * gap
            - weights.held * (pilot.verdict[ids] >= guards.Verdict.JOINT_LIMIT)
            - weights.breach * breach
            - weights.missed * toppled
            + closed * np.where(holds, weights.grasped, -weights.missed)
        )
        return Step(observation, reward, closed, closed & holds, toppled, diverged)

    def drive(self, ids: Array, T_base_target: Array) -> None:
        """Run one period, in which each target takes effect after its row's delay."""
        period, self._impact[ids] = self.control.period, 0
        delays = np.round(self.conditions.delay[ids] / _DELAY_STEP) * _DELAY_STEP
        delays = np.minimum(delays, period - _DELAY_STEP)
        for delay in np.unique(delays[delays > 0]):
            self._advance(delay, ids[delays == delay])
        self.world.set_target(T_base_target, ids)
        for delay in np.unique(delays):
            self._advance(period - delay, ids[delays == delay])

    def lift(self, ids: Array) -> Array:
        """Close the gripper, lift and wait. Returns which objects are in the air."""
        self.world.set_grip(panda.GRIP_FORCE, ids)
        self._advance(lift.CLOSE_SECONDS, ids)
        for tick in range(round(lift.LIFT_SECONDS / _DELAY_STEP)):
            start = self.pilot.T_base_target[ids]
            self.world.set_target(lift.lift_target(start, (tick + 1) * _DELAY_STEP), ids)
            self._advance(_DELAY_STEP, ids)
        self._advance(lift.HOLD_SECONDS, ids)
        diverged = self.world.take_diverged()[ids]
        return (self.world.clearance[ids] >= lift.SUCCESS_CLEARANCE) & ~diverged

    def hidden(self, ids: Array) -> Array:
        """What a critic may know in training and a policy never does, scaled to about one."""
        c, pilot = self.conditions[ids], self.pilot
        error = (pilot.T_base_object[ids] - self.T_base_object[ids])[:, [0, 2], 3]
        J = kinematics.jacobian(kinematics.frames(pilot.joints[ids]))
        velocity = poses.rotate(J, self.world.joint_velocities[ids])[:, [0, 2]]
        columns = (
            (c.mass - 0.2) / 0.15,
            (c.floor_friction - 0.35) / 0.2,
            (c.wall_friction - 0.35) / 0.2,
            c.finger_friction - 2.2,
            (c.friction.mean(axis=1) - 0.45) / 0.25,
            c.armature[:, :4].mean(axis=1) - 0.8,
            (c.translation_scale - 0.9) / 0.2,
            (c.rotation_scale - 0.85) / 0.25,
            (c.wall_height - 0.11) / 0.04,
            (guards.joint_room(pilot.joints[ids], pilot.robot).min(axis=1) - 0.5) / 0.3,
            np.clip(error / 0.004, -3, 3),
            np.clip(velocity / 0.04, -3, 3),
        )
        return np.column_stack(columns).astype(np.float32)

    def _advance(self, seconds: float, ids: Array) -> None:
        joints, force = self.world.advance_watching(seconds, ids)
        peaks = np.linalg.norm(force, axis=2).max(axis=1)
        self.peak_force[ids] = np.maximum(self.peak_force[ids], peaks)
        self._impact[ids] = np.maximum(self._impact[ids], peaks)
        if self.world.physics.complete:
            rooms = guards.joint_room(joints, self.pilot.robot).min(axis=(1, 2))
            walls = guards.wall_room(kinematics.frames(joints[:, ::10])).min(axis=(1, 2))
            self.joint_room[ids] = np.minimum(self.joint_room[ids], rooms)
            self.wall_room[ids] = np.minimum(self.wall_room[ids], walls)

    def _measure(self, ids: Array, seen: Array) -> Array:
        c, joints = self.conditions[ids], self.world.joints[ids]
        T_base_tcp = panda.tcp_pose(joints)
        T_base_object = self.world.T_base_object[ids] @ self._T_own_object[c.scan]
        if (spinning := self._round[c.scan]).any():
            T_base_object[spinning] = without_spin(T_base_object[spinning])
        self.T_base_object[ids] = T_base_object
        self.T_object_tcp[ids] = poses.inverse(T_base_object) @ T_base_tcp
        noise = self.rng.normal(size=(len(ids), 6)) * np.hstack(
            [c.position_noise, c.rotation_noise]
        )
        measured = poses.displace(
            T_base_object, noise + np.hstack([c.position_bias, c.rotation_bias])
        )
        return self.pilot.observe(ids, joints, T_base_tcp, measured, seen)
