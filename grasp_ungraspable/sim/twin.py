"""One simulated arm, bin and object on fine physics, behind the same Driver calls as a real arm."""

from collections import deque
from collections.abc import Callable
from copy import copy
from functools import partial

import mujoco
import numpy as np

from grasp_ungraspable.control.arm import ArmState
from grasp_ungraspable.core import panda
from grasp_ungraspable.core.objects import Scan, Shape
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.core.rig import Rig
from grasp_ungraspable.sim import conditions, scene
from grasp_ungraspable.sim.world import World

_ROW = np.array([0])
_SERVO_STEP = 0.02  # a joint target is reached in steps this long, as a real driver streams them
_GRIP_SECONDS = 0.2  # the fingers count as moving for at least this long


class Twin:
    """Time passes only in `advance`. Change `conditions` before a `reset` to vary the scene."""

    def __init__(
        self,
        shape: Shape,
        rig: Rig,
        seed: int = 0,
        home: Array = panda.PAPER_HOME,
        mass: float = 0.0,
        friction: float = 0.3,
    ) -> None:
        scans = [shape] if isinstance(shape, Scan) else []
        self.world = World(1, scene.FINE, scans)
        self.conditions = conditions.nominal(1, shape, rig)
        self.conditions.scan = 0 if scans else conditions.BOX
        self.conditions.floor_friction = self.conditions.wall_friction = friction
        if mass:
            self.conditions.mass = mass
        self.home, self.time = home, 0.0
        self._rng = np.random.default_rng(seed)
        self._pending: deque[tuple[float, Callable[[], None]]] = deque()
        self.reset()

    def reset(self, joints: Array | None = None) -> None:
        """Lay the object at the wall, and stand the arm at these joints or about its home."""
        if joints is None:
            joints = self.home + self._rng.normal(size=7) * self.conditions.home_noise[0]
        self.world.reset(_ROW, self.conditions, joints[None])
        self._pending.clear()
        self.fault = ""
        self._servo: Array | None = None
        self._servo_goal = joints
        self._gripper_moving, self._gripped_at = False, -np.inf

    def advance(self, seconds: float) -> None:
        end, world = self.time + seconds, self.world
        half_step, start = world.physics.timestep / 2, self.time
        width = world.gripper_width[0]
        while self.time < end - half_step:
            while self._pending and self._pending[0][0] < self.time + half_step:
                self._pending.popleft()[1]()
            left = end - self.time
            span = min(left, self._pending[0][0] - self.time) if self._pending else left
            if self._servo is not None and self._servo is not self._servo_goal:
                span = min(span, _SERVO_STEP)
                between = self._servo + (self._servo_goal - self._servo) * span / left
                self._servo = self._servo_goal if left - span < half_step else between
                world.set_joint_target(self._servo)
            span = max(round(span / world.physics.timestep), 1) * world.physics.timestep
            world.advance(span)
            self.time += span
        if self.time > max(start, self._gripped_at + _GRIP_SECONDS):
            speed = abs(world.gripper_width[0] - width) / (self.time - start)
            self._gripper_moving &= bool(speed > 0.005)
        if world.take_diverged()[0]:
            self.fault = "the simulation diverged"

    @property
    def T_base_object(self) -> Array:
        return self.world.T_base_object[0]

    @property
    def clearance(self) -> float:
        return float(self.world.clearance[0])

    def snapshot(self) -> tuple[mujoco.MjModel, mujoco.MjData]:
        """The scene as a plain MuJoCo model and its data, for a viewer."""
        model, batch = copy(self.world.model), self.world.batch
        for name in ("geom_type", "geom_dataid", "geom_size", "geom_pos", "geom_quat"):
            getattr(model, name)[:] = batch.expand(name)[0]
        model.geom("floor").size[:2] = self.conditions.length[0] / 2, self.conditions.width[0] / 2
        data = mujoco.MjData(model)
        data.qpos, data.mocap_pos = batch.bind("qpos")[0], batch.bind("mocap_pos")[0]
        mujoco.mj_forward(model, data)
        return model, data

    def state(self) -> ArmState:
        world, joints = self.world, self.world.joints[0]
        return ArmState(
            joints,
            world.joint_velocities[0],
            panda.tcp_pose(joints),
            world.contact_force[0],
            float(world.gripper_width[0]),
            self._gripper_moving,
            fault=self.fault,
        )

    def set_target(self, T_base_target: Array) -> None:
        self._after_delay(partial(self._track, T_base_target))

    def set_joint_target(self, joints: Array) -> None:
        self._after_delay(partial(self._servo_to, joints.copy()))

    def guide(self) -> None:
        self.rest()  # there is no hand to move it

    def rest(self) -> None:
        """Stand stiffly, as a Panda does when a motion ends or a reflex ends it."""
        self._pending.clear()
        self._servo = self._servo_goal = self.world.joints[0]
        self.world.set_joint_target(self._servo)

    def grip(self, close: bool) -> None:
        self.world.set_grip(panda.GRIP_FORCE if close else -panda.GRIP_FORCE)
        self._gripper_moving, self._gripped_at = True, self.time

    def recover(self) -> None:
        self.fault = ""

    def close(self) -> None:
        self.rest()

    def _after_delay(self, action: Callable[[], None]) -> None:
        self._pending.append((self.time + self.conditions.delay[0], action))

    def _track(self, T_base_target: Array) -> None:
        self._servo = None
        self.world.set_target(T_base_target)

    def _servo_to(self, joints: Array) -> None:
        if self._servo is None:
            self._servo = self.world.joints[0]
        self._servo_goal = joints
