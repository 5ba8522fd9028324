"""The tracker, on frames from the twin's Kinect with all its faults."""

from dataclasses import replace

import numpy as np
import pivots
import pytest
from pivots import HOME, assert_near, make

from grasp_ungraspable import Bin, Box, Rig, Tracker
from grasp_ungraspable.core import kinematics, poses
from grasp_ungraspable.core.objects import BOX_0
from grasp_ungraspable.perception import quality
from grasp_ungraspable.perception import tracker as tracking
from grasp_ungraspable.sim.depth import DepthCamera
from grasp_ungraspable.sim.depth_faults import KINECT

FLAT = pivots.resting(BOX_0)


@pytest.mark.parametrize("frames", [6, 40])
@pytest.mark.parametrize("told", [True, False])
def test_it_follows_a_pivot_with_or_without_joints_and_bin(frames, told):
    camera, tracker = make(bin=Bin() if told else None)
    for joints, T in pivots.pivot(BOX_0, frames):
        depth = camera.render_metres(joints, T_base_object=T)
        assert_near(tracker.update(depth, joints if told else None), T)
        assert tracker.status == "tracking"


def test_one_update_comes_home_from_2_cm_and_10_degrees():
    camera, tracker = make()
    rng = np.random.default_rng(0)
    for joints, T in pivots.pivot(BOX_0, 25):
        tracker.reset(pivots.perturbed(T, rng))
        assert_near(tracker.update(camera.render_metres(joints, T_base_object=T), joints), T)


@pytest.mark.parametrize("mode", ["nfov_binned", "wfov_binned", "wfov_unbinned"])
def test_every_depth_mode_will_do(mode):
    camera, tracker = make(rig=Rig(camera=replace(Rig().camera, mode=mode)))
    for joints, T in pivots.pivot(BOX_0, 8):
        depth = camera.render_metres(joints, T_base_object=T)
        assert_near(tracker.update(depth, joints), T, 0.005, 3)


def test_a_camera_that_sees_only_the_top_goes_by_the_outline():
    camera, tracker = make(rig=pivots.seen_from((0.6, -0.01, 0.9), (0.6, 0, 0)))
    T = pivots.resting(BOX_0, gap=0.05)
    tracker.reset(poses.displace(T, np.array([0.015, -0.015, 0, 0, 0, 0.1])))
    assert_near(tracker.update(camera.render_metres(None, T_base_object=T)), T)


def test_a_camera_three_times_as_noisy_still_tracks():
    camera, tracker = make(faults=replace(KINECT, noise=0.0045))
    for joints, T in pivots.pivot(BOX_0, 10):
        depth = camera.render_metres(joints, T_base_object=T)
        assert_near(tracker.update(depth, joints), T, 0.006, 3)


def test_a_calibrated_depth_offset_is_taken_off():
    camera, _ = make(rig=Rig(camera=replace(Rig().camera, depth_offset=0.011)))
    optics = camera.camera_matrix, camera.T_base_camera, camera.distortion
    depth = camera.render_metres(HOME, T_base_object=FLAT)
    assert_near(Tracker(BOX_0, *optics, depth_offset=0.011).update(depth), FLAT)
    assert poses.distance(Tracker(BOX_0, *optics).update(depth).T_base_object, FLAT)[0] > 0.008


def test_a_box_that_drops_is_caught_in_the_same_frame():
    camera, tracker = make()
    joints, raised = list(pivots.pivot(BOX_0, 2, top=1.0))[-1]
    tracker.reset(raised)
    assert_near(tracker.update(camera.render_metres(joints, 0.08, raised), joints, 0.0), raised)
    assert_near(tracker.update(camera.render_metres(joints, 0.08, FLAT), joints, 0.03), FLAT)


def test_it_says_that_the_object_is_gone_and_finds_it_somewhere_new():
    camera, tracker = make()
    assert tracker.update(camera.render_metres(HOME, T_base_object=FLAT), HOME, 0.0)
    assert tracker.update(camera.render_metres(HOME), HOME, 0.1) is None
    assert tracker.status == quality.HIDDEN
    moved = pivots.resting(BOX_0, yaw=0.6, side=-0.1, gap=0.05)
    depth = camera.render_metres(HOME, T_base_object=moved)
    assert tracker.update(depth, HOME, 0.2) is None  # it searched a moment ago
    assert_near(tracker.update(depth, HOME, 0.6), moved)


def test_it_never_flips_through_a_whole_turn_with_lost_frames():
    camera, tracker = make()
    for step, yaw in enumerate(np.linspace(0, 2 * np.pi, 37)):
        T = pivots.resting(BOX_0, yaw=yaw, side=0.08 * (step // 5 % 2), gap=0.03)
        if step % 5 == 0:
            assert tracker.update(camera.render_metres(None)) is None
        assert_near(tracker.update(camera.render_metres(None, T_base_object=T)), T)


@pytest.mark.parametrize("hollow", [0.015, 0.03, 0.045])
def test_field_a_face_hollowed_by_multipath_holds_the_pose_or_is_marked_poor(hollow):
    camera, tracker = make(faults=replace(KINECT, multipath=hollow))
    tracker.reset(FLAT)
    estimate = tracker.update(camera.render_metres(HOME, T_base_object=FLAT), HOME)
    if estimate is None:
        assert hollow > 0.02 and tracker.status == quality.MISFIT
    else:
        assert_near(estimate, FLAT, 0.008, 4)


def test_field_a_wrong_fit_is_never_given_as_good():
    camera, tracker = make(tuning=quality.Tuning(search_period=60))
    rng, refused = np.random.default_rng(1), 0
    for joints, T in pivots.pivot(BOX_0, 8):
        depth = camera.render_metres(joints, T_base_object=T)
        for _ in range(25):
            tracker.reset(pivots.perturbed(T, rng, rng.uniform(0.03, 0.12), rng.uniform(0, 1.5)))
            tracker._searched = 0.0  # no search to the rescue: judge the local fit alone
            estimate = tracker.update(depth, joints, 0.0)
            refused += estimate is None
            assert estimate is None or poses.distance(estimate.T_base_object, T)[0] < 0.015
    assert refused > 20


def test_field_a_box_sunk_in_the_floor_is_refused_though_its_top_fits_perfectly():
    camera, tracker = make()
    tracker.reset(poses.pose((0.5, 0, 0.065 - 0.025)))
    assert tracker.update(camera.render_metres(None)) is None
    assert tracker.attempt.fit.rmse < 0.001 < tracker.attempt.fit.spill


def test_a_box_whose_ends_are_hidden_is_unconstrained():
    camera, tracker = make(rig=pivots.seen_from((0.1, 0, 0.7), (0.6, 0, 0.1)))
    depth = camera.render_metres(None, T_base_object=FLAT)
    column = round(camera.lens.cx)
    depth[:, : column - 35] = depth[:, column + 35 :] = 0.3
    tracker.reset(FLAT)
    assert tracker.update(depth) is None
    assert tracker.status == quality.LOOSE


def test_the_same_calls_give_the_same_poses():
    camera, _ = make()
    frames = [(camera.render_metres(q, T_base_object=T), q) for q, T in pivots.pivot(BOX_0, 6)]
    first, second = (
        [tracker.update(*frame).T_base_object for frame in frames]
        for tracker in (make()[1], make()[1])
    )
    assert np.array_equal(first, second)


@pytest.mark.parametrize("nothing", [0.0, np.nan, np.inf, -1.0])
def test_any_marker_of_no_reading_is_a_hole(nothing):
    camera, tracker = make()
    depth = camera.render_metres(HOME, T_base_object=FLAT)
    expected = tracker.update(depth).T_base_object
    tracker.reset()
    marked = np.asfortranarray(np.where(depth == 0, nothing, depth), float)
    assert np.array_equal(tracker.update(marked).T_base_object, expected)
    assert tracker.update(np.full_like(depth, nothing)) is None
    assert tracker.status == tracking.NO_DEPTH


def test_noise_tiny_frames_and_wild_guesses_give_no_pose_and_no_error():
    _, tracker = make(bin=None)
    rng = np.random.default_rng(0)
    for shape in [(1, 1), (2, 700), (576, 640), (576, 640)] * 2:
        tracker.reset(poses.pose(rng.normal(size=3) * 10.0 ** rng.integers(-1, 9)))
        assert tracker.update(rng.uniform(0.5, 1.0, shape), rng.normal(size=7) * 5) is None


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda t: t.update(np.ones((576, 640), np.uint16)), "divide millimetres"),
        (lambda t: t.update(np.ones((576, 640, 3))), "shape"),
        (lambda t: t.update(np.ones((0, 640))), "shape"),
        (lambda t: t.update(np.ones((9, 9)), joints=[0] * 6), "joints"),
        (lambda t: t.update(np.ones((9, 9)), joints=[np.nan] * 7), "joints"),
        (lambda t: t.update(np.ones((9, 9)), stamp=np.inf), "stamp"),
        (lambda t: t.reset(FLAT.T), "not a pose"),
        (lambda t: Tracker(BOX_0, np.zeros((3, 3)), np.eye(4)), "camera_matrix"),
        (lambda t: Tracker(BOX_0, np.eye(3), np.eye(4), [0.1] * 3), "distortion"),
        (lambda t: Tracker(BOX_0, np.eye(3), 2 * np.eye(4)), "T_base_camera"),
        (lambda t: Tracker((0.1, 0.1, 0.1), np.eye(3), np.eye(4)), "Box or a Scan"),
    ],
)
def test_bad_input_is_named(call, cause):
    with pytest.raises(ValueError, match=cause):
        call(Tracker(BOX_0, np.eye(3), np.eye(4)))


def test_the_arm_is_not_taken_for_the_object():
    """The hand is about the size of this box, and the joints say that it is the hand."""
    box = Box(0.06, 0.2, 0.09)
    camera = DepthCamera(Rig(), None)
    tracker = Tracker(box, camera.camera_matrix, camera.T_base_camera, camera.distortion)
    T_base_hand = kinematics.frames(HOME)[-2] @ poses.pose((0, 0, 0.02))
    depth, seen = camera.render_metres(HOME), []
    for joints in (None, HOME):
        tracker.reset(T_base_hand)
        tracker._searched = 0.0
        tracker.update(depth, joints, 0.0)
        seen.append(tracker.attempt.fit.slack)
    assert seen[0] < 1 < tracker.tuning.max_slack < seen[1]


@pytest.mark.parametrize("size", [(0.005, 0.005, 0.005), (1, 1, 0.005), (1, 0.005, 0.005)])
def test_the_smallest_and_largest_boxes_are_not_found_in_an_empty_bin(size):
    camera, tracker = make(Box(*size))
    assert tracker.update(camera.render_metres(None)) is None
