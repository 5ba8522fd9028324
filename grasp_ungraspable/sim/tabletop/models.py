"""An episode's MuJoCo model. A mesh cannot be scaled in a batch, so each simulation has its own."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import mujoco
import numpy as np

from grasp_ungraspable.core import panda
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.sim import scene
from grasp_ungraspable.sim.tabletop.items import Item, is_box

# At 1/60 s, closing fingers fling thin things away. Exact constraint inertias would undo _SOFTEST.
FAST = replace(scene.FAST, timestep=1 / 120, flags=0)
STIFFNESS, DAMPING = 1000.0, 100.0  # of every joint's servo; the fingers have twice the damping
FINGERS = ("leftfinger", "rightfinger")
_FINGER_FRICTION, _TABLE_FRICTION = 2.0, 1.0
_PAD_RADIUS = 0.02  # the lever of a finger's friction against twisting
_SOFTEST = 0.5  # kg. MuJoCo's contacts soften with mass: fingers would sink through a die.
_GEOM = mujoco.mjtGeom
_ARM, _FREE = 1, 2  # contype bits


@cache
def _robot(physics: scene.Physics, first_link: int) -> mujoco.MjSpec:
    spec = scene.new_spec(physics)
    spec.memory = 1 << 22
    spec.default.geom.solimp = (0.95, 0.99, 0.001, 0.5, 2)
    scene.add_arm(spec, True)
    for i in range(first_link):  # these touch nothing
        spec.delete(spec.geom(f"link{i}"))
        spec.delete(spec.mesh(f"link{i}"))
    for joint in spec.joints:
        joint.damping[0], joint.frictionloss, joint.actgravcomp = DAMPING, 0, False
        joint.actfrcrange = (0, 0)
        servo = spec.add_actuator(trntype=mujoco.mjtTrn.mjTRN_JOINT, target=joint.name)
        servo.set_to_position(STIFFNESS)
    for name in FINGERS:
        spec.joint(name).armature, spec.joint(name).damping[0] = 1.0, 2 * DAMPING
        spec.joint(name).range = (-0.002, panda.GRIPPER_WIDTH / 2)
        for geom in spec.body(name).geoms:
            geom.condim = 4
    spec.worldbody.add_geom(
        name="table", type=_GEOM.mjGEOM_PLANE, size=(1, 1, 1), contype=0, conaffinity=_ARM | _FREE
    )
    return spec


class Room(NamedTuple):
    """What every model in a batch is padded to, so that one MjData serves them all."""

    parts: int
    nodes: int  # of the bounding volume hierarchies


def room_for(items: Sequence[Item], physics: scene.Physics) -> Room:
    hulls = [(*item.hulls, *item.fixture) for item in items]
    parts = max(map(len, hulls))
    nodes = compile_model(items[0], physics, Room(parts, 0)).nbvh
    if len(items) > 1:  # a convex mesh has under two faces a vertex, and under two nodes a face
        nodes += 4 * max(sum(map(len, each)) for each in hulls)
    return Room(parts, nodes)


def compile_model(item: Item, physics: scene.Physics, room: Room) -> mujoco.MjModel:
    """The robot and an item. Those that share a batch must all have a hinge, or all lack one."""
    spec = _robot(physics, 4 if physics.complete else 5 if item.fixture else 7).copy()
    fixture = spec.worldbody.add_body(name="fixture", mocap=True)
    body = (fixture if item.hinge else spec.worldbody).add_body(name="object")
    body.simple = False  # or a box would have a sparser mass matrix than the others
    if item.hinge:
        body.gravcomp = 1  # a tap stays where it is left
        axis, anchor, travel = item.hinge
        body.add_joint(axis=axis, pos=anchor, range=(0, travel), damping=2, frictionloss=0.1)
    else:
        body.add_freejoint()
    for name in FINGERS:
        spec.add_sensor(
            type=mujoco.mjtSensor.mjSENS_CONTACT,
            objtype=mujoco.mjtObj.mjOBJ_BODY,
            objname="object",
            reftype=mujoco.mjtObj.mjOBJ_BODY,
            refname=name,
            intprm=(1 << int(mujoco.mjtConDataField.mjCONDATA_FORCE), 3, 1),  # one net force
        )
    for hull in item.hulls:
        _add_part(spec, body, hull, contype=0 if item.hinge else _FREE, conaffinity=_ARM)
    for hull in item.fixture:
        _add_part(spec, fixture, hull, contype=0, conaffinity=_ARM | _FREE)
    for _ in range(room.parts - len(item.hulls) - len(item.fixture)):
        spec.worldbody.add_geom(size=(1e-3, 0, 0), contype=0, conaffinity=0)
    model = spec.compile()
    if (lacking := room.nodes - model.nbvh) <= 0:
        return model
    for faces in [(lacking + 1) // 2] if lacking % 2 else [4, lacking // 2 - 3]:
        spec.add_mesh(  # which no geom uses, and whose tree has 2 * faces - 1 nodes
            name=f"padding{len(spec.meshes)}",
            uservert=np.eye(4, 3).ravel(),
            userface=np.resize([0, 1, 2], 3 * faces),
            inertia=mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL,
        )
    return spec.compile()


def _add_part(spec: mujoco.MjSpec, body: mujoco.MjsBody, hull: Array, **touches: int) -> None:
    if is_box(hull):
        half = np.ptp(hull, axis=0) / 2
        body.add_geom(type=_GEOM.mjGEOM_BOX, pos=hull.mean(axis=0), size=half, **touches)
    else:
        mesh = spec.add_mesh(name=f"part{len(spec.meshes)}", uservert=hull.ravel())
        body.add_geom(type=_GEOM.mjGEOM_MESH, meshname=mesh.name, **touches)


def vary(
    base: mujoco.MjModel, scratch: mujoco.MjData, scale: float, mass: float, friction: float
) -> mujoco.MjModel:
    """A copy, with the item scaled. A contact's friction is the mean of its two surfaces'."""
    model = copy.copy(base)
    body, fixture = model.nbody - 1, model.nbody - 2  # the item's things come last in each array
    geoms = slice(model.ngeom - model.body_geomnum[fixture:].sum(), None)
    for field in (model.geom_pos, model.geom_size, model.geom_aabb, model.geom_rbound):
        field[geoms] *= scale
    if meshes := sorted(i for i in model.geom_dataid[geoms].tolist() if i >= 0):
        model.mesh_vert[model.mesh_vertadr[meshes[0]] :] *= scale
        model.bvh_aabb[model.mesh_bvhadr[meshes[0]] :] *= scale
    if hulls := [i for i in model.mesh_hullvertadr[meshes].tolist() if i >= 0]:
        model.mesh_hulledge_vert[model.mesh_hullblk[min(hulls), 0] :] *= (
            scale  # the collider's copy
        )
    for first, count in zip(model.body_bvhadr[fixture:], model.body_bvhnum[fixture:], strict=True):
        model.bvh_aabb[first : first + count] *= scale
    model.body_ipos[fixture:] *= scale
    model.jnt_pos[-1] *= scale
    model.body_inertia[body] *= mass / model.body_mass[body] * scale**2
    model.body_mass[body] = mass
    if model.jnt_type[-1] == mujoco.mjtJoint.mjJNT_FREE:
        model.dof_damping[-6:] = 0.1 * np.repeat([mass, model.body_inertia[body].mean()], 3)
    model.geom_friction[:, 0] = friction
    model.geom_friction[model.geom_priority > 0, :2] = (
        np.array([1, _PAD_RADIUS]) * (friction + _FINGER_FRICTION) / 2
    )
    table = model.geom("table")
    table.priority, table.friction[0] = 1, (friction + _TABLE_FRICTION) / 2
    mujoco.mj_setConst(model, scratch)
    model.body_invweight0[body] *= min(1, mass / _SOFTEST)
    return model
