"""A batch of twins. Each call runs many physics steps with no Python between them."""

from collections.abc import Sequence

import mujoco
import numpy as np
from mujoco.batch import Batch

from grasp_ungraspable.core import objects, panda, poses
from grasp_ungraspable.core.objects import Scan
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.sim import scene
from grasp_ungraspable.sim.conditions import BOX, Conditions, start_poses

Ids = Array | None  # sorted indices of simulations, or None for all
_SHAPE_FIELDS = ("type", "dataid", "size", "pos", "quat", "aabb", "rbound")
_SERVO_STIFFNESS = np.array([1500.0, 1500.0, 1500.0, 1500.0, 500.0, 500.0, 200.0])
_CARTESIAN, _SERVOS, _FINGERS = slice(0, 6), slice(6, 13), slice(13, 15)


class World:
    """n arms, each with its own bin and object. Call `reset` on each before anything else.

    The gripper and the joint servos need complete physics, such as FINE.
    """

    def __init__(
        self, n: int, physics: scene.Physics, scans: Sequence[Scan] = (), threads: int = 1
    ) -> None:
        self.n, self.physics, self.scans = n, physics, tuple(scans)
        self.model = model = scene.build(physics, scans)
        self.batch = Batch(model, n, threads)
        self._qpos, self._qvel = self.batch.bind("qpos"), self.batch.bind("qvel")
        self._ctrl, self._sensors = self.batch.bind("ctrl"), self.batch.bind("sensordata")
        self._mocap_pos = self.batch.bind("mocap_pos")
        self._mocap_quat = self.batch.bind("mocap_quat")
        self._object = model.body("object").id
        self._slots = np.flatnonzero(model.geom_bodyid == self._object)
        self._fingers = np.flatnonzero(model.geom_priority == 1)
        self._target = model.body("target").mocapid[0]
        self._stiffness = np.zeros((n, 6))
        vertices = [np.concatenate(scan.hulls) for scan in scans]
        most = max(map(len, vertices), default=len(objects.CORNERS))
        # Unit-sized vertices by `scan`, repeated to one length. A box's come last, at BOX.
        self._unit_outlines = np.stack(
            [np.resize(v / np.ptp(v, axis=0), (most, 3)) for v in (*vertices, objects.CORNERS)]
        )
        self._outlines = np.zeros((n, most, 3))
        self._floor_z = np.zeros(n)

    def reset(self, ids: Array, conditions: Conditions, joints: Array) -> None:
        """Start these simulations afresh: at rest, with open fingers, holding where they are."""
        self.batch.reset(ids, stage=mujoco.mjtStage.mjSTAGE_NONE)
        self._shape_arm(ids, conditions)
        self._shape_bin(ids, conditions)
        self._shape_object(ids, conditions)
        self.batch.set_const(ids)
        self.batch.warning[ids] = 0
        self._qpos[ids, :7] = joints
        self.place_object(start_poses(conditions, self._outlines[ids]), ids)
        self.set_target(panda.tcp_pose(joints), ids)
        if self.physics.complete:
            self._set_springs(ids, _SERVOS, np.zeros(7))
            self.set_grip(-panda.GRIP_FORCE, ids)
        self._set_springs(ids, _CARTESIAN, self._stiffness[ids])

    def outlines(self, conditions: Conditions) -> Array:
        """The vertices (n, m, 3) of each record's object."""
        return self._unit_outlines[conditions.scan] * conditions.extent[:, None]

    def set_target(self, T_base_target: Array, ids: Ids = None) -> None:
        """Move the impedance target, as a step."""
        rows = _rows(ids)
        self._mocap_pos[rows, self._target] = T_base_target[..., :3, 3]
        self._mocap_quat[rows, self._target] = scene.to_wxyz(T_base_target)
        if self.physics.complete:
            self._set_springs(ids, _CARTESIAN, self._stiffness[rows])
            self._set_springs(ids, _SERVOS, np.zeros(7))

    def set_joint_target(self, joints: Array, ids: Ids = None) -> None:
        """Hold these joint angles stiffly, until the next `set_target`."""
        self._set_springs(ids, _CARTESIAN, np.zeros(6))
        self._set_springs(ids, _SERVOS, _SERVO_STIFFNESS)
        self._ctrl[_rows(ids), _SERVOS] = joints

    def set_grip(self, force: float, ids: Ids = None) -> None:
        """Drive each finger shut with this force in newtons, or open if it is negative."""
        self._ctrl[_rows(ids), _FINGERS] = force

    def place_object(self, T_base_object: Array, ids: Ids = None) -> None:
        self._qpos[_rows(ids), -7:-4] = T_base_object[..., :3, 3]
        self._qpos[_rows(ids), -4:] = scene.to_wxyz(T_base_object)
        self._qvel[_rows(ids), -6:] = 0

    def shove_object(self, velocity: Array, ids: Ids = None) -> None:
        """Add a linear and an angular velocity (..., 6) to the object's."""
        self._qvel[_rows(ids), -6:] += velocity

    def advance(self, seconds: float, ids: Ids = None) -> None:
        self.batch.step(ids, round(seconds / self.physics.timestep))

    def advance_watching(self, seconds: float, ids: Array) -> tuple[Array, Array]:
        """Advance, and return every step's joints (n, steps, 7) and contact force (n, steps, 3)."""
        steps = round(seconds / self.physics.timestep)
        log = self.batch.rollout(steps, record=("qpos", "sensordata"), ids=ids)
        return log["qpos"][..., :7], log["sensordata"]

    @property
    def joints(self) -> Array:
        return self._qpos[:, :7].copy()

    @property
    def joint_velocities(self) -> Array:
        return self._qvel[:, :7].copy()

    @property
    def gripper_width(self) -> Array:
        return panda.GRIPPER_WIDTH - self._qpos[:, 7:-7].sum(axis=1)

    @property
    def contact_force(self) -> Array:
        """The net force (n, 3) of the arm on all that it touches, in the base frame."""
        return self._sensors.copy()

    @property
    def T_base_object(self) -> Array:
        return poses.from_quaternion(self._qpos[:, -7:-4], self._qpos[:, [-3, -2, -1, -4]])

    @property
    def clearance(self) -> Array:
        """The height of each object's lowest point above the floor."""
        heights = poses.transform(self.T_base_object, self._outlines)[..., 2]
        return heights.min(axis=1) - self._floor_z

    def take_diverged(self) -> Array:
        """Which simulations blew up since their reset. Their states are made finite again."""
        broken = ~np.isfinite(self.batch.state).all(axis=1)
        self.batch.reset(broken, stage=mujoco.mjtStage.mjSTAGE_NONE)
        warned = self.batch.warning.reshape(self.n, -1).any(axis=1)
        return broken | warned | (np.abs(self._qvel).max(axis=1) > 100)

    def _set_springs(self, ids: Ids, actuators: slice, stiffness: Array) -> None:
        bias, rows = self.batch.expand("actuator_biasprm"), _rows(ids)
        self.batch.expand("actuator_gainprm")[rows, actuators, 0] = stiffness
        bias[rows, actuators, 1] = -stiffness
        bias[rows, actuators, 2] = -2 * np.sqrt(stiffness)

    def _shape_arm(self, ids: Array, conditions: Conditions) -> None:
        expand = self.batch.expand
        expand("dof_frictionloss")[ids, :7] = conditions.friction
        expand("dof_damping")[ids, :7] = conditions.damping
        expand("dof_armature")[ids, :7] = conditions.armature
        expand("geom_friction")[ids[:, None], self._fingers, 0] = conditions.finger_friction[
            :, None
        ]
        expand("geom_solref")[ids, :, 0] = conditions.contact_time[:, None]
        expand("geom_solimp")[ids, :, 1] = conditions.contact_hardness[:, None]
        self._stiffness[ids] = np.outer(conditions.stiffness_scale, np.repeat(panda.STIFFNESS, 3))

    def _shape_bin(self, ids: Array, conditions: Conditions) -> None:
        c, expand = conditions, self.batch.expand
        centre = np.stack([c.wall_x - c.length / 2, c.centre_y, c.floor_z], axis=-1)
        half = np.stack([c.length / 2, c.width / 2, c.wall_height / 2], axis=-1)
        self._floor_z[ids] = c.floor_z
        self._mocap_pos[ids, self.model.body("floor").mocapid[0]] = centre
        expand("geom_friction")[ids, self.model.geom("floor").id, 0] = c.floor_friction
        for wall, (axis, sign) in zip(scene.WALLS, [(0, 1), (0, -1), (1, 1), (1, -1)], strict=True):
            position, size, geom = centre + half * (0, 0, 1), half.copy(), self.model.geom(wall).id
            size[:, axis] = scene.WALL_THICKNESS / 2
            position[:, axis] += sign * (half[:, axis] + size[:, axis])
            self._mocap_pos[ids, self.model.body(wall).mocapid[0]] = position
            self._size_boxes(ids, geom, size)
            expand("geom_friction")[ids, geom, 0] = c.wall_friction

    def _size_boxes(self, ids: Array, geom: int, half: Array) -> None:
        self.batch.expand("geom_size")[ids, geom] = half
        self.batch.expand("geom_aabb")[ids, geom] = np.hstack([0 * half, half])
        self.batch.expand("geom_rbound")[ids, geom] = np.linalg.norm(half, axis=1)

    def _shape_object(self, ids: Array, conditions: Conditions) -> None:
        expand, size, body = self.batch.expand, conditions.extent, self._object
        self._outlines[ids] = self.outlines(conditions)
        squares = (size**2).sum(axis=1, keepdims=True) - size**2
        expand("body_mass")[ids, body] = conditions.mass
        expand("body_inertia")[ids, body] = conditions.mass[:, None] * squares / 12
        expand("body_ipos")[ids, body] = conditions.mass_centre * size
        expand("body_iquat")[ids, body] = (1, 0, 0, 0)
        for index in np.unique(conditions.scan):
            chosen = conditions.scan == index
            rows, first = ids[chosen], self._slots[0]
            parts = 1 if index == BOX else len(self.scans[index].hulls)
            used = np.arange(len(self._slots)) < parts
            expand("geom_contype")[rows[:, None], self._slots] = 2 * used
            expand("geom_conaffinity")[rows[:, None], self._slots] = used
            if index == BOX:
                expand("geom_type")[rows, first] = mujoco.mjtGeom.mjGEOM_BOX
                expand("geom_pos")[rows, first], expand("geom_quat")[rows, first] = 0, (1, 0, 0, 0)
                self._size_boxes(rows, first, size[chosen] / 2)
                continue
            shelf = [self.model.geom(f"hull{index}_{slot}").id for slot in range(parts)]
            for name in (f"geom_{field}" for field in _SHAPE_FIELDS):
                expand(name)[rows[:, None], self._slots[:parts]] = getattr(self.model, name)[shelf]


def _rows(ids: Ids) -> Array | slice:
    return slice(None) if ids is None else ids
