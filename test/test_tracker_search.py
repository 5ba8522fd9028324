"""Finding the object with no first guess, and not finding what is not there."""

import numpy as np
import pivots
import pytest
from pivots import HOME, assert_near, make

from grasp_ungraspable import Bin, Box, Rig, Tracker
from grasp_ungraspable.core import poses
from grasp_ungraspable.core.objects import BOX_0
from grasp_ungraspable.perception import tracker as tracking


def clutter(rng, T_base_object, floor_z, count=6):
    """Smaller boxes on the floor, some almost touching the object."""
    things = []
    while len(things) < count:
        box = Box(*rng.uniform(0.03, 0.1, 3))
        place = rng.uniform(0.33, 0.67), rng.uniform(-0.21, 0.21), floor_z + box.z / 2
        T = poses.pose(place, poses.from_rotvec((0, 0, rng.uniform(0, np.pi))))
        beyond = np.abs((poses.inverse(T_base_object) @ T)[:2, 3]) - BOX_0.size[:2] / 2
        if np.linalg.norm(np.maximum(beyond, 0)) > np.hypot(box.x, box.y) / 2:
            things.append((box, T))
    return things


@pytest.mark.parametrize("degrees", range(-75, 90, 15))
def test_field_it_is_found_at_any_yaw_upright_and_facing_ahead(degrees):
    camera, tracker = make(seed=abs(degrees))
    T = pivots.resting(BOX_0, yaw=np.radians(degrees), side=-0.03)
    assert_near(tracker.update(camera.render_metres(HOME, T_base_object=T)), T)


@pytest.mark.parametrize("seed", range(12))
def test_it_is_found_among_clutter_on_a_floor_that_is_off_with_or_without_walls(seed):
    rng = np.random.default_rng(seed)
    bin = Bin(floor_z=0.065 + 0.01 * (-1) ** seed)
    T = pivots.resting(BOX_0, 0, rng.uniform(-1.4, 1.4), *rng.uniform(0, 0.06, 2), bin=bin)
    scene = {"clutter": clutter(rng, T, bin.floor_z), "walls": seed % 4 < 2, "seed": seed}
    camera, tracker = make(rig=Rig(bin=bin), bin=Bin() if seed % 3 else None, **scene)
    assert_near(tracker.update(camera.render_metres(None, T_base_object=T)), T, 0.005)
    tracker.reset()
    assert tracker.update(camera.render_metres(None)) is None
    assert tracker.status == tracking.NOT_FOUND


def test_it_is_found_in_mid_pivot_and_in_the_air():
    camera, tracker = make()
    for pitch, lift in [(0.4, 0), (0.9, 0), (1.3, 0), (1.1, 0.15)]:
        T = pivots.resting(BOX_0, pitch, lift=lift)
        joints = pivots.pushing(BOX_0, T, pitch)
        tracker.reset()
        assert_near(tracker.update(camera.render_metres(joints, T_base_object=T), joints), T)


@pytest.mark.parametrize("yaw", [0.0, 1.2])
def test_a_nearly_square_box_is_not_found_a_quarter_turn_off(yaw):
    box = Box(0.15, 0.165, 0.05)
    camera, tracker = make(box)
    T = pivots.resting(box, yaw=yaw, gap=0.02)
    assert_near(tracker.update(camera.render_metres(None, T_base_object=T)), T)


@pytest.mark.parametrize("size", [(0.11, 0.2, 0.05), (0.15, 0.25, 0.05), (0.15, 0.2, 0.08)])
def test_a_box_of_another_size_is_not_the_object(size):
    _, tracker = make()
    camera, _ = make(Box(*size))
    T = pivots.resting(Box(*size), gap=0.06)
    assert tracker.update(camera.render_metres(None, T_base_object=T)) is None


def test_a_size_that_is_3_mm_wrong_is_forgiven():
    _, tracker = make(Box(0.153, 0.197, 0.053))
    camera, _ = make()
    T = pivots.resting(BOX_0)
    assert_near(tracker.update(camera.render_metres(HOME, T_base_object=T)), T, 0.006)


def test_field_the_colour_cameras_pose_used_for_depth_is_noticed():
    camera, _ = make()
    T_depth_colour = poses.pose((0.032, 0.002, -0.004), poses.from_rotvec((np.radians(4.9), 0, 0)))
    wrong = camera.T_base_camera @ T_depth_colour
    tracker = Tracker(BOX_0, camera.camera_matrix, wrong, camera.distortion, Bin())
    depth = camera.render_metres(HOME, T_base_object=pivots.resting(BOX_0))
    for stamp in (0.0, 0.1):
        assert tracker.update(depth, stamp=stamp) is None
        assert "not the colour camera's" in tracker.status
