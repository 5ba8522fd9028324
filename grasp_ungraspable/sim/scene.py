"""The MuJoCo model: a Panda under the real robot's impedance law, the bin and one object."""

from collections.abc import Sequence
from dataclasses import dataclass
from xml.etree import ElementTree

import mujoco
import numpy as np

from grasp_ungraspable.core import description, panda, poses
from grasp_ungraspable.core.objects import Scan
from grasp_ungraspable.core.poses import Array


@dataclass(frozen=True)
class Physics:
    timestep: float
    integrator: mujoco.mjtIntegrator
    noslip_iterations: int
    impratio: float
    flags: int
    tolerance: float
    complete: bool  # with moving fingers, joint servos and every link's geometry


# Two things keep so long a step close to the fine setting: the discrete integrator solves contacts
# and the controller's damping together, and exact constraint inertias stop a light box slipping.
FAST = Physics(
    timestep=1 / 60,
    integrator=mujoco.mjtIntegrator.mjINT_DISCRETE,
    noslip_iterations=0,
    impratio=10,
    flags=int(mujoco.mjtEnableBit.mjENBL_DIAGEXACT),
    tolerance=1e-4,
    complete=False,
)
# FAST lets a loaded contact creep, which a policy learns to wait for. This one sticks and slips as
# the fine setting does, at a sixth of its cost.
STICKING = Physics(
    timestep=1 / 140,
    integrator=mujoco.mjtIntegrator.mjINT_IMPLICITFAST,
    noslip_iterations=3,
    impratio=20,
    flags=0,
    tolerance=1e-4,
    complete=False,
)
FINE = Physics(
    timestep=0.001,
    integrator=mujoco.mjtIntegrator.mjINT_IMPLICITFAST,
    noslip_iterations=20,
    impratio=20,
    flags=0,
    tolerance=1e-8,
    complete=True,
)
TRAINING = {"fast": FAST, "sticking": STICKING}

WALLS = ("far", "near", "left", "right")
WALL_THICKNESS = 0.01
FINGER_SPEED = 0.05  # m/s each, under the grip force
# Franka's three boxes for a finger: centre, half sizes and turn about x.
FINGER_BOXES = {
    "tip": ((0, 7.58e-3, 45.25e-3), (8.75e-3, 7.6e-3, 9.25e-3), 0.0),
    "shank": ((0, 15.9e-3, 28.35e-3), (8.75e-3, 3.5e-3, 11.75e-3), np.pi / 6),
    "root": ((0, 18.5e-3, 11e-3), (11e-3, 7.5e-3, 10e-3), 0.0),
}
_GEOM = mujoco.mjtGeom
# A contact takes its friction and softness from the geom of higher priority.
_BIN = {"contype": 0, "conaffinity": 3, "priority": 2, "rgba": (0.55, 0.62, 0.7, 1)}
_ARM = {"contype": 1, "conaffinity": 0, "priority": 0, "rgba": (0.93, 0.93, 0.93, 1)}
_FINGER = {**_ARM, "priority": 1, "rgba": (0.2, 0.2, 0.2, 1)}
_OBJECT = {"contype": 2, "conaffinity": 1, "priority": 0, "rgba": (0.85, 0.6, 0.3, 1)}
# Any pose but the body's own, lest the compiler assume that it stays so in every simulation.
_OFFSET = {"pos": (1e-3, 0, 0), "quat": (1, 0.1, 0, 0)}


def to_wxyz(T: Array) -> Array:
    return poses.to_quaternion(T)[..., [3, 0, 1, 2]]


def new_spec(physics: Physics) -> mujoco.MjSpec:
    """An empty scene with these options."""
    spec = mujoco.MjSpec()
    spec.compiler.degree = False
    option = spec.option
    option.timestep, option.tolerance = physics.timestep, physics.tolerance
    option.noslip_iterations = physics.noslip_iterations
    option.integrator = physics.integrator
    option.cone, option.impratio = mujoco.mjtCone.mjCONE_ELLIPTIC, physics.impratio
    option.enableflags |= physics.flags
    option.disableflags |= mujoco.mjtDisableBit.mjDSBL_ISLAND
    return spec


def build(physics: Physics, scans: Sequence[Scan] = ()) -> mujoco.MjModel:
    """Compile the scene. `World.reset` gives the bin and the object their sizes and places."""
    spec = new_spec(physics)
    spec.memory = 1 << 21
    spec.default.geom.friction = (0.5, 0, 0)
    spec.worldbody.add_light(pos=(0.3, -0.5, 1.5), dir=(0.2, 0.3, -1))

    add_arm(spec, physics.complete)
    _add_impedance(spec)
    if physics.complete:
        _add_servos(spec)
    spec.add_sensor(
        type=mujoco.mjtSensor.mjSENS_CONTACT,
        objtype=mujoco.mjtObj.mjOBJ_XBODY,
        objname="link1",
        intprm=(1 << int(mujoco.mjtConDataField.mjCONDATA_FORCE), 3, 1),  # one net force
    )
    _add_object(spec, scans)
    spec.worldbody.add_body(name="floor", mocap=True).add_geom(
        name="floor", type=_GEOM.mjGEOM_PLANE, size=(0.225, 0.27, 0.1), **_BIN
    )
    for wall in WALLS:
        spec.worldbody.add_body(name=wall, mocap=True).add_geom(
            name=wall, type=_GEOM.mjGEOM_BOX, size=(0.1, 0.1, 0.1), **_BIN
        )
    return spec.compile()


def add_arm(spec: mujoco.MjSpec, complete: bool) -> None:
    """The Panda. Unless `complete`, its fingers are fixed open and only its wrist has geometry."""
    urdf = ElementTree.parse(description.urdf_file())

    def add_link(parent: mujoco.MjsBody, name: str, T_parent_link: Array) -> mujoco.MjsBody:
        (inertial,) = urdf.findall(f"link[@name='panda_{name}']/inertial")
        fields = {key: value for child in inertial for key, value in child.attrib.items()}
        return parent.add_body(
            name=name,
            pos=T_parent_link[:3, 3],
            quat=to_wxyz(T_parent_link),
            mass=float(fields["value"]),
            ipos=np.array(fields["xyz"].split(), float),
            fullinertia=[float(fields[f"i{ij}"]) for ij in ("xx", "yy", "zz", "xy", "xz", "yz")],
            explicitinertial=True,
            gravcomp=1,
        )

    def add_mesh(body: mujoco.MjsBody, part: str, collides: bool) -> None:
        spec.add_mesh(name=part, file=str(description.collision_mesh_file(part)))
        look = {**_ARM, "contype": int(collides)}
        body.add_geom(name=part, type=_GEOM.mjGEOM_MESH, meshname=part, **look)

    body = spec.worldbody
    if complete:
        add_mesh(body, "link0", collides=False)
    for i in range(7):
        body = add_link(body, f"link{i + 1}", panda.T_PARENT_JOINT[i])
        body.add_joint(
            name=f"joint{i + 1}",
            range=panda.JOINT_LIMITS["panda"][:, i],
            frictionloss=panda.JOINT_FRICTION[i],
            solimp_friction=(0.99, 0.99, 0.001, 0.5, 2),
            armature=0.1,
            damping=0.1,
            actfrcrange=np.array([-1, 1]) * panda.TORQUE_LIMITS[i],
            actgravcomp=True,  # so that holding the arm up counts towards the torque limit
        )
        if complete or i == 6:
            add_mesh(body, f"link{i + 1}", collides=i >= 3)

    hand = add_link(body, "hand", panda.T_LINK7_HAND)
    add_mesh(hand, "hand", collides=True)
    hand.add_site(name="tcp", pos=(0, 0, panda.TCP_OFFSET), group=4)
    for name, turn in (("leftfinger", 0.0), ("rightfinger", np.pi)):
        T_open = poses.pose((0, panda.GRIPPER_WIDTH / 2, panda.FINGER_OFFSET))
        finger = add_link(hand, name, poses.pose(rotation=poses.from_rotvec((0, 0, turn))) @ T_open)
        for part, (centre, half, tilt) in FINGER_BOXES.items():
            quat = (np.cos(tilt / 2), np.sin(tilt / 2), 0, 0)
            box = {"type": _GEOM.mjGEOM_BOX, "pos": centre, "size": half, "quat": quat}
            finger.add_geom(name=f"{name}_{part}", **box, **_FINGER)
        if complete:  # the joint measures how far the finger has closed
            finger.add_joint(
                name=name,
                type=mujoco.mjtJoint.mjJNT_SLIDE,
                axis=(0, -1, 0),
                range=(0, panda.GRIPPER_WIDTH / 2),
                solref_limit=(0.005, 1),
                armature=10.0,  # the geared motor
                damping=panda.GRIP_FORCE / FINGER_SPEED,
            )


def _add_spring(spec: mujoco.MjSpec, stiffness: float, **transmission: object) -> None:
    actuator = spec.add_actuator(**transmission)
    actuator.biastype = mujoco.mjtBias.mjBIAS_AFFINE
    actuator.biasprm[1:3] = -stiffness, -2 * np.sqrt(stiffness)


def _add_impedance(spec: mujoco.MjSpec) -> None:
    """tau = J^T (K e - 2 sqrt(K) J qdot), as six springs between the TCP and a mocap target."""
    spec.worldbody.add_body(name="target", mocap=True).add_site(name="target", size=(0.004,) * 3)
    for axis, gear in enumerate(np.eye(6)):
        site = {"trntype": mujoco.mjtTrn.mjTRN_SITE, "target": "tcp", "refsite": "target"}
        _add_spring(spec, panda.STIFFNESS[axis // 3], gear=gear, **site)


def _add_servos(spec: mujoco.MjSpec) -> None:
    """Seven joint servos, off until `World.set_joint_target`, and a motor for each finger."""
    joint = mujoco.mjtTrn.mjTRN_JOINT
    for i in range(7):
        _add_spring(spec, 0.0, trntype=joint, target=f"joint{i + 1}")
    for name in ("leftfinger", "rightfinger"):
        spec.add_actuator(trntype=joint, target=name)
    coupling = spec.add_equality(
        type=mujoco.mjtEq.mjEQ_JOINT, name1="leftfinger", name2="rightfinger", solref=(0.005, 1)
    )
    coupling.data[:5] = 0, 1, 0, 0, 0


def _add_object(spec: mujoco.MjSpec, scans: Sequence[Scan]) -> None:
    """A free body with a geom for each convex part, and a shelf of hulls to fill them from."""
    body = spec.worldbody.add_body(name="object", mass=0.1, explicitinertial=True)
    body.inertia, body.ipos, body.iquat = (1e-3, 1e-3, 1e-3), _OFFSET["pos"], _OFFSET["quat"]
    body.add_freejoint(name="object")
    for slot in range(max((len(scan.hulls) for scan in scans), default=1)):
        box = {"type": _GEOM.mjGEOM_BOX, "size": (0.1, 0.1, 0.1), "pos": (0, 1e-3, 0)}
        body.add_geom(name=f"object{slot}", quat=(1, 0, 0.1, 0), **box, **_OBJECT)
    for index, scan in enumerate(scans):
        for slot, hull in enumerate(scan.hulls):
            name = f"hull{index}_{slot}"
            spec.add_mesh(name=name, uservert=hull.ravel())
            # Of a type that nothing touches. With none, the compiler would skip the convex hull.
            shelved = {"contype": 4, "conaffinity": 0, "group": 5}
            spec.worldbody.add_geom(name=name, type=_GEOM.mjGEOM_MESH, meshname=name, **shelved)
