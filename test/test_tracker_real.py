"""The tracker on other people's real frames and scans."""

import numpy as np
import pivots
import pytest
import tracker_real
from pivots import assert_near, make, outside

from grasp_ungraspable import Bin, Tracker
from grasp_ungraspable.core import poses
from grasp_ungraspable.perception import scans
from grasp_ungraspable.perception.tracker import NOT_FOUND

TABLE_4 = {
    "bag": (0.166, 0.145, 0.071),
    "largebottle": (0.163, 0.288, 0.090),
    "container": (0.147, 0.147, 0.081),
    "container_reverse": (0.147, 0.147, 0.081),
}


def test_real_boxes_are_within_3_mm_and_3_degrees_after_five_updates():
    rng = np.random.default_rng(0)
    for name, box, T, depth, K in tracker_real.ycb_boxes(outside("ycb_video")):
        tracker = Tracker(box, K, np.eye(4))
        for _ in range(15):
            mm, degrees, _ = tracker_real.five_updates(tracker, pivots.perturbed(T, rng), depth, T)
            assert mm < 3 and degrees < 3, name


def test_real_boxes_are_found_with_no_guess():
    for name, box, T, depth, K in tracker_real.ycb_boxes(outside("ycb_video")):
        estimate = Tracker(box, K, np.eye(4)).update(depth)
        assert poses.distance(estimate.T_base_object, T)[0] < 0.003, name


@pytest.mark.parametrize("box", tracker_real.ABSENT, ids=lambda box: box.name)
def test_nothing_is_found_in_a_real_frame_with_no_box(box):
    depth, lens = tracker_real.kinect_frame(outside("kinect"))
    level = poses.look_at((0, 0, 0.15), (1, 0, 0.15))
    for T_base_camera, bin in [
        (np.eye(4), None),
        (level, None),
        (pivots.Rig().camera.T_base_camera, Bin()),
    ]:
        tracker = Tracker(box, lens.camera_matrix, T_base_camera, lens.distortion, bin)
        assert tracker.update(depth) is None
        assert bin or tracker.status == NOT_FOUND
        tracker.reset(T_base_camera @ poses.pose((0, 0, 0.8)))
        assert tracker.update(depth) is None


@pytest.mark.parametrize("name", TABLE_4)
def test_the_papers_scans_have_its_sizes_and_are_tracked_through_a_pivot(name):
    scan = scans.load_object(outside("paper_rig/scanned_objects") / f"{name}.pcd")
    assert scan.size == pytest.approx(TABLE_4[name], abs=0.0015)
    assert len(scan.hulls) <= 4 and max(map(len, scan.hulls)) <= 64
    if "container" in name:  # its rim is the wide end
        top, bottom = (np.ptp(scan.points[sign * scan.points[:, 2] > 0.02, 0]) for sign in (1, -1))
        assert (top > bottom) == (name == "container")
    camera, tracker = make(scan)
    for joints, T in pivots.pivot(scan, 12):
        estimate = tracker.update(camera.render_metres(joints, T_base_object=T), joints)
        assert_near(estimate, T, 0.006, 45 if "container" in name else 3)
