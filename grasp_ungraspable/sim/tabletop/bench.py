"""A batch of tabletops, each with its own item, driven as RMA² drives them."""

from collections.abc import Sequence
from functools import lru_cache

import mujoco
import numpy as np
from mujoco.batch import Batch

from grasp_ungraspable.control.adaptive.senses import PERIOD, STEP
from grasp_ungraspable.core import kinematics, panda, poses
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.sim import scene
from grasp_ungraspable.sim.tabletop import models
from grasp_ungraspable.sim.tabletop.items import Item

OPEN = panda.GRIPPER_WIDTH / 2
_SQUEEZE = -0.01  # the fingers' target for an action of -1
# A servo's speed is its lead over the joint times stiffness over damping: these are the Panda's.
_LEADS = np.repeat([2.175, 2.61], [4, 3]) * models.DAMPING / models.STIFFNESS
_LIMITS = panda.JOINT_LIMITS["panda"] + [[0.02], [-0.02]]
_compiled = lru_cache(maxsize=256)(models.compile_model)


class Bench:
    """n simulations. Call `reset` on each before anything else. `ids` are sorted indices."""

    def __init__(
        self, n: int, items: Sequence[Item], physics: scene.Physics, threads: int = 1
    ) -> None:
        self._physics = physics
        self._room = models.room_for(items, physics)
        model = _compiled(items[0], physics, self._room)
        self._models, self._scratch = [model] * n, mujoco.MjData(model)
        self._batch = batch = Batch(model, n, threads)
        self._qpos, self._qvel, self._ctrl = map(batch.bind, ("qpos", "qvel", "ctrl"))
        self._forces, self._pushes = batch.bind("sensordata"), batch.bind("xfrc_applied")
        self._hinged = items[0].hinge is not None
        self.items = [items[0]] * n
        self.scale, self.mass, self.angle = np.ones(n), np.ones(n), np.zeros(n)
        self.axis, self.anchor = np.zeros((2, n, 3))  # the hinge's, in the base
        self.T_base_fixture, self.T_base_object, self.T_base_tcp = np.tile(np.eye(4), (3, n, 1, 1))
        self.joints, self.velocities = np.zeros((2, n, 9))  # the fingers' are how far each is open
        self.finger_forces = np.zeros((n, 2, 3))  # the object's on each, in the TCP's frame
        self._frames = np.zeros((n, 9, 4, 4))

    def furnish(self, ids: Array, items: Sequence[Item], drawn: np.recarray) -> None:
        """Give these simulations new items, with a `scale`, `density` multiplier and `friction`."""
        self.scale[ids] = drawn.scale
        self.mass[ids] = [item.mass for item in items] * drawn.density * drawn.scale**3
        for i, item, friction in zip(ids, items, drawn.friction, strict=True):
            base = _compiled(item, self._physics, self._room)
            self.items[i] = item
            self._models[i] = models.vary(
                base, self._scratch, self.scale[i], self.mass[i], friction
            )
        self._batch.set_models(self._models)

    def reset(self, ids: Array, joints: Array, T_base_object: Array, T_base_fixture: Array) -> None:
        """Start at rest, with nine `joints`. A hinged object starts at its fixture's pose."""
        batch = self._batch
        batch.reset(ids, stage=mujoco.mjtStage.mjSTAGE_NONE)
        batch.warning[ids] = 0
        self._qpos[ids, :9] = self._ctrl[ids] = np.hstack([joints[:, :7], OPEN - joints[:, 7:]])
        self.T_base_fixture[ids] = T_base_fixture
        batch.bind("mocap_pos")[ids, 0] = T_base_fixture[..., :3, 3]
        batch.bind("mocap_quat")[ids, 0] = scene.to_wxyz(T_base_fixture)
        if self._hinged:
            axes, anchors, _ = zip(*(self.items[i].hinge or () for i in ids), strict=True)
            R, scale = T_base_fixture[:, :3, :3], self.scale[ids, None]
            self.axis[ids] = poses.rotate(R, np.array(axes))
            self.anchor[ids] = poses.rotate(R, anchors * scale) + T_base_fixture[:, :3, 3]
        else:
            self._qpos[ids, 9:] = np.hstack([T_base_object[:, :3, 3], scene.to_wxyz(T_base_object)])
        self._read(ids)
        self.finger_forces[ids] = 0

    def step(self, ids: Array, actions: Array, push: Array) -> Array:
        """Act for one period, with a force (n, 3) on the object. Returns which ones diverged."""
        actions = np.clip(actions, -1, 1)
        actions[:, 3:6] /= np.maximum(np.linalg.norm(actions[:, 3:6], axis=1, keepdims=True), 1)
        local = (actions[:, :6] * STEP).reshape(-1, 2, 3)
        delta = (local @ self.T_base_tcp[ids, :3, :3].swapaxes(1, 2)).reshape(-1, 6)
        lead = kinematics.joint_step(self._frames[ids], delta, damping=3e-4)
        lead /= np.maximum(np.abs(lead / _LEADS).max(axis=1, keepdims=True), 1)
        self._ctrl[ids, :7] = np.clip(self.joints[ids, :7] + lead, *_LIMITS)
        self._ctrl[ids, 7:] = (1 - actions[:, 6:]) / 2 * (OPEN - _SQUEEZE)
        self._pushes[ids, -1, :3] = push
        return self.wait(ids, PERIOD)

    def wait(self, ids: Array, seconds: float) -> Array:
        """Simulate with the servos as they are. One that diverges keeps its last reading."""
        self._batch.step(ids, round(seconds / self._physics.timestep))
        diverged = self._batch.warning[ids].reshape(len(ids), -1).any(axis=1)
        diverged |= ~(np.abs(self._qvel[ids, :9]).max(axis=1) < 100)
        diverged |= ~(np.abs(self._qpos[ids]).max(axis=1) < 100)
        if not diverged.all():
            self._read(ids[~diverged])
        return diverged

    def grasped(self, ids: Array, within: float = np.radians(85)) -> Array:
        """Whether the object pushes both fingers open, to within this angle."""
        forces = self.finger_forces[ids]
        sizes = np.linalg.norm(forces, axis=2)
        return ((forces[..., 1] * (1, -1) >= sizes * np.cos(within)) & (sizes > 1e-4)).all(axis=1)

    def sag(self, ids: Array) -> Array:
        """The twist (n, 6), in the base, by which the object's weight holds the servos back."""
        J = kinematics.jacobian(self._frames[ids])
        weight = np.outer(self.mass[ids], (0, 0, -9.81))
        lever = self.T_base_object[ids, :3, 3] - self.T_base_tcp[ids, :3, 3]
        wrench = np.hstack([weight, np.cross(lever, weight)])
        return poses.rotate(J @ J.swapaxes(1, 2), wrench) / models.STIFFNESS

    def object_speed(self, ids: Array) -> Array:
        """In metres a second, at 5 cm from a free object's centre at most."""
        return np.abs(self._qvel[ids, 9:] * np.repeat([1, 0.05], 3)).max(axis=1)

    def _read(self, ids: Array) -> None:
        qpos = self._qpos[ids]
        self.joints[ids] = np.hstack([qpos[:, :7], OPEN - qpos[:, 7:9]])
        self.velocities[ids] = self._qvel[ids, :9] * np.repeat([1, -1], [7, 2])
        self._frames[ids] = frames = kinematics.frames(qpos[:, :7])
        self.T_base_tcp[ids] = frames[:, -1]
        self.finger_forces[ids] = self._forces[ids].reshape(-1, 2, 3) @ frames[:, -1, :3, :3]
        if self._hinged:
            self.angle[ids] = qpos[:, 9]
            R, anchor = poses.from_rotvec(self.axis[ids] * qpos[:, 9:]), self.anchor[ids]
            turn = poses.pose(anchor - poses.rotate(R, anchor), R)
            self.T_base_object[ids] = turn @ self.T_base_fixture[ids]
        else:
            self.T_base_object[ids] = poses.from_quaternion(
                qpos[:, 9:12], qpos[:, [13, 14, 15, 12]]
            )
