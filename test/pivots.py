"""Staged pivots for the tracker's tests: poses of the object and the arm, with no physics."""

import numpy as np
import pytest

from grasp_ungraspable.core import files, kinematics, panda, poses
from grasp_ungraspable.core.objects import BOX_0
from grasp_ungraspable.core.rig import Bin, Camera, Rig
from grasp_ungraspable.perception.tracker import Tracker
from grasp_ungraspable.sim.depth import DepthCamera

BIN, HOME = Bin(), panda.PAPER_HOME


def resting(shape, pitch=0.0, yaw=0.0, side=0.0, gap=0.0, lift=0.0, bin=BIN):
    """The object on the floor and against the wall, with its near edge raised by `pitch`."""
    R = poses.from_rotvec((0, pitch, 0)) @ poses.from_rotvec((0, 0, yaw))
    outline = np.concatenate(shape.hulls) @ R.T
    x, z = bin.wall_x - gap - outline[:, 0].max(), bin.floor_z + lift - outline[:, 2].min()
    return poses.pose((x, side, z), R)


def pushing(shape, T_base_object, pitch):
    """Joints that put the lower finger of the open hand on the object's near face."""
    near = T_base_object[:3, 3] + poses.from_rotvec((0, pitch, 0)) @ (-shape.size[0] / 2, 0, 0)
    R = poses.from_rotvec((0, -0.8 + 0.4 * pitch, 0)) @ panda.tcp_pose(panda.PAPER_HOME)[:3, :3]
    opening = R[:, 1] * np.sign(R[2, 1])
    return kinematics.solve_joints(poses.pose(near + 0.042 * opening - 0.01 * R[:, 2], R))


def pivot(shape, frames, top=1.3, **place):
    """Joints and T_base_object through a pivot up to `top` radians."""
    for pitch in np.linspace(0, top, frames):
        T_base_object = resting(shape, pitch, **place)
        yield pushing(shape, T_base_object, pitch), T_base_object


def perturbed(T, rng, metres=0.02, radians=np.pi / 18):
    """The pose moved by exactly this much, in random directions."""
    shift, axis = (v / np.linalg.norm(v) for v in rng.normal(size=(2, 3)))
    return poses.displace(T, np.concatenate([metres * shift, radians * axis]))


def seen_from(eye, target, bin=BIN):
    """A rig with its camera there."""
    T = poses.look_at(eye, target)
    return Rig(bin=bin, camera=Camera(tuple(eye), tuple(poses.to_quaternion(T))))


def make(shape=BOX_0, rig=None, bin=BIN, tuning=None, **scene):
    """The twin's camera, and a tracker that is told of `bin`."""
    camera = DepthCamera(rig or Rig(), shape, **scene)
    optics = camera.camera_matrix, camera.T_base_camera, camera.distortion
    return camera, Tracker(shape, *optics, bin, tuning)


def assert_near(estimate, T_true, metres=0.004, degrees=2.0):
    assert estimate is not None
    shift, turn = poses.distance(estimate.T_base_object, T_true)
    assert shift < metres and np.degrees(turn) < degrees


def outside(name):
    return files.outside_data(name) or pytest.skip(f"{files.DATA_VARIABLE} has no {name}")
