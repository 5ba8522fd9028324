"""The lens model and the twin's depth camera."""

from dataclasses import replace
from itertools import product

import numpy as np
import pivots
import pytest
from pivots import HOME

from grasp_ungraspable import Rig
from grasp_ungraspable.core import description, poses
from grasp_ungraspable.core.objects import BOX_0
from grasp_ungraspable.perception import compiled, robot_mask
from grasp_ungraspable.perception.kinect_modes import MODES
from grasp_ungraspable.perception.lens import Lens
from grasp_ungraspable.sim import depth_solids
from grasp_ungraspable.sim.depth import DepthCamera
from grasp_ungraspable.sim.depth_faults import KINECT, NO_FAULTS, SENSOR_LENS

FLAT = pivots.resting(BOX_0)
NARROW = MODES["nfov_unbinned"].lens(SENSOR_LENS)


def frame(rig=None, seed=0, **faults):
    camera = DepthCamera(rig or Rig(), BOX_0, seed, replace(NO_FAULTS, **faults))
    return camera.render(HOME, T_base_object=FLAT).astype(float)


def test_each_pixels_ray_projects_onto_that_pixel():
    ends = np.array([(-0.15, 0.3), (0, 0.05), (-0.002, 0.002), (60, 200)])
    for k1, k2, p, focal in (*product(*ends), *np.random.default_rng(0).uniform(*ends.T, (30, 4))):
        lens = Lens(focal, 1.01 * focal, 31.0, 22.0, (k1, k2, p, -p, 0, 0, 0, 0))
        column, row = lens.project(*np.moveaxis(lens.rays((48, 64)), -1, 0))
        assert np.abs(np.array([row, column]) - np.indices((48, 64))).max() < 0.01


def test_ignoring_the_kinects_distortion_costs_what_was_measured_on_the_real_unit():
    row, errors = round(NARROW.cy), []
    for pixels in (100, 200, 300):
        column = round(NARROW.cx) + pixels
        errors.append(
            700 * (NARROW.rays((576, 640))[row, column, 0] - (column - NARROW.cx) / NARROW.fx)
        )
    assert errors == pytest.approx([1.9, 16, 60], rel=0.05)


def test_points_behind_or_far_beside_the_camera_project_outside_the_image():
    column, _ = NARROW.project(np.array([0, 9.0, -40.0]), np.zeros(3), np.array([-1.0, 1, 1]))
    assert ((column < 0) | (column > 640)).all()


@pytest.mark.parametrize("mode", MODES)
def test_a_faultless_frame_is_what_open3d_sees_within_the_modes_range(mode):
    rig = Rig(camera=replace(Rig().camera, mode=mode))
    camera, T = DepthCamera(rig, BOX_0, faults=NO_FAULTS), pivots.resting(BOX_0, 0.5, 0.2)
    depth = camera.render_metres(HOME, 0.05, T)[::3, ::3].ravel()
    solids = [(depth_solids.of_shape(BOX_0), T)]
    solids += zip(
        map(depth_solids.arm_part, description.PARTS),
        description.part_poses(HOME, 0.05),
        strict=True,
    )
    solids += [(solid, np.eye(4)) for solid in depth_solids.furniture(rig.bin, walls=True)]
    rays = camera.lens.rays(camera.image_shape)[::3, ::3].reshape(-1, 3)
    T_camera_base = poses.inverse(camera.T_base_camera)
    true = np.min([solid.cast(T_camera_base @ at, rays)[0] for solid, at in solids], axis=0)
    assert camera.image_shape == MODES[mode].shape
    assert np.mean(np.abs(depth - true)[depth > 0] > 0.0006) < 1e-4
    assert MODES[mode].near <= depth[depth > 0].min() < MODES[mode].near + 0.1
    assert depth.max() <= MODES[mode].far
    central = (np.hypot(*rays[:, :2].T) < 0.45) & (true > MODES[mode].near) & (true < 2)
    assert (depth[central] > 0).all()


def test_noise_holes_and_bias_are_as_set():
    clean = frame()
    seen = clean > 0
    assert 0.9 < np.std((frame(noise=0.0015) - clean)[seen & (clean < 900)]) < 1.8
    assert np.mean(frame(holes=0.05)[seen] == 0) == pytest.approx(0.05, abs=0.005)
    biases = [np.mean((frame(seed=seed, offset=0.01) - clean)[seen]) for seed in range(6)]
    assert np.abs(biases).max() <= 10.01 and np.std(biases) > 2


def test_only_edges_have_flying_pixels_and_they_lie_between_the_surfaces():
    clean, flying = frame(), frame(flying=1.0)
    rows, columns = np.nonzero(flying != clean)
    assert 500 < len(rows) < 0.02 * clean.size
    for row, column in zip(rows[::20], columns[::20], strict=True):
        around = clean[max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2]
        between = around.min() - 1 <= flying[row, column] <= around.max()
        assert np.ptp(around) > 18 and (between or around.min() == 0)


def test_multipath_deepens_the_foot_of_the_box_and_not_the_open_floor():
    extra = frame(multipath=0.01) - frame()
    places = np.array([(0.62, -0.1, 0.068), (0.62, -0.1, 0.11), (0.45, -0.12, 0.065)])
    in_camera = poses.transform(poses.inverse(Rig().camera.T_base_camera), places)
    column, row = np.rint(NARROW.project(*in_camera.T)).astype(int)
    foot, top, floor = extra[row, column]
    assert foot >= 7 and top <= 2 and floor == 0


def test_frames_follow_from_the_seed_and_differ_from_each_other():
    first, second = (DepthCamera(Rig(), BOX_0, 3, KINECT) for _ in range(2))
    frames = [camera.render(HOME, T_base_object=FLAT) for camera in (first, second, first)]
    assert np.array_equal(frames[0], frames[1]) and np.mean(frames[0] != frames[2]) > 0.2


def test_the_mask_covers_the_arms_points_and_spares_the_box():
    camera = DepthCamera(Rig(), BOX_0, faults=NO_FAULTS)
    joints = pivots.pushing(BOX_0, FLAT, 0.0)
    without, depth = (camera.render_metres(q, 0.08, FLAT) for q in (None, joints))
    planes = robot_mask.planes(joints, 0.08, poses.inverse(camera.T_base_camera), 0.006)
    arm, rest = (
        np.mean(
            [
                compiled.is_robot(planes, tuple(p))
                for p in camera.lens.unproject(part)[::40].astype(float)
            ]
        )
        for part in (depth * (depth != without), depth * (depth == without))
    )
    assert arm == 1 and rest < 0.01
