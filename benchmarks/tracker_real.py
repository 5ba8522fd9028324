"""The tracker on real depth, beside the paper's ICP. It needs GRASP_UNGRASPABLE_DATA.

Five updates from guesses 2 cm and 10 degrees off on YCB-Video's frames; then searches for boxes in
a Kinect frame that has none.
"""

import argparse
import json
import sys
import time
from pathlib import Path

import numpy as np
from matplotlib.image import imread
from paper_icp import PaperICP

from grasp_ungraspable import Box, Tracker
from grasp_ungraspable.core import files, poses
from grasp_ungraspable.perception.lens import Lens
from grasp_ungraspable.perception.messages import to_metres

sys.path.append(str(Path(__file__).parents[1] / "test"))
import pivots

ABSENT = [Box(0.15, 0.2, 0.05), Box(0.154, 0.292, 0.058), Box(0.153, 0.222, 0.074)]
ABSENT += [Box(0.0713, 0.0871, 0.0277), Box(0.0506, 0.075, 0.0494)]


def ycb_boxes(folder):
    """Each box's name, shape and published T_camera_box, with the frame and the camera matrix."""
    for frame in json.loads((folder / "frames.json").read_text()):
        depth = imread(folder / frame["depth"]) * (65535 / frame["depth_units_per_m"])
        for item in frame["objects"]:
            T = poses.checked_pose("T_camera_box", item["T_camera_box"])
            yield f"{item['name']} in {frame['depth']}", Box(*item["size_m"]), T, depth, frame["K"]


def kinect_frame(folder):
    with np.load(folder / "kinect_nfov_frame.npz") as saved:
        lens = Lens.from_matrix(saved["camera_matrix"], saved["distortion_opencv"])
        return to_metres(saved["depth_mm"]), lens


def five_updates(method, guess, depth, T_true):
    """The error in millimetres and degrees, and the first update's CPU milliseconds."""
    method.reset(guess)
    began = time.process_time()
    method.update(depth)
    spent = 1000 * (time.process_time() - began)
    result = [method.update(depth) for _ in range(4)][-1]
    if result is None:
        return np.inf, np.inf, spent
    metres, radians = poses.distance(getattr(result, "T_base_object", result), T_true)
    return 1000 * metres, np.degrees(radians), spent


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--guesses", type=int, default=250, help="for each box and frame")
    parser.add_argument("--paper-guesses", type=int, default=10, help="the first of the same")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    ycb, kinect = files.outside_data("ycb_video"), files.outside_data("kinect")
    if not (ycb and kinect):
        sys.exit(f"{files.DATA_VARIABLE} does not name a folder with ycb_video and kinect")
    rng = np.random.default_rng(args.seed)
    for name, box, T, depth, K in ycb_boxes(ycb):
        guesses = [pivots.perturbed(T, rng) for _ in range(args.guesses)]
        crop = T[:3, 3] + np.outer((-0.5, 0.5), (0.35, 0.4, 0.185))  # the paper's size
        print(name)
        for label, method, tried in (
            ("tracker", Tracker(box, K, np.eye(4)), guesses),
            (
                "paper's ICP",
                PaperICP(box, Lens.from_matrix(K), np.eye(4), crop),
                guesses[: args.paper_guesses],
            ),
        ):
            mm, degrees, spent = np.array([five_updates(method, g, depth, T) for g in tried]).T
            print(
                f"  {label:12} {np.sum((mm < 3) & (degrees < 3))} of {len(tried)} within 3 mm "
                f"and 3 degrees; worst {mm.max():.1f} mm, {degrees.max():.1f} degrees; "
                f"{spent.mean():.1f} ms"
            )
    depth, lens = kinect_frame(kinect)
    trackers = [Tracker(box, lens.camera_matrix, np.eye(4), lens.distortion) for box in ABSENT]
    found = sum(tracker.update(depth) is not None for tracker in trackers)
    print(
        f"Kinect frame with no box: found {found} of {len(ABSENT)}; the paper's ICP always answers"
    )


if __name__ == "__main__":
    main()
