"""CPU time from depth image to pose, beside the paper's ICP, and the time to find the object.

Both start from the same guesses, 2 cm and 10 degrees off, on frames from all through a pivot.
The 1280x720 frames are as the Kinect's colour camera sees depth, where the paper took its clouds.
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np
from paper_icp import PaperICP

from grasp_ungraspable import Rig, Tracker
from grasp_ungraspable.core import poses
from grasp_ungraspable.core.objects import BOX_0
from grasp_ungraspable.perception.lens import Lens
from grasp_ungraspable.perception.messages import to_metres
from grasp_ungraspable.sim.depth import DepthCamera

sys.path.append(str(Path(__file__).parents[1] / "test"))
import pivots

SIZES = {"640x576": None, "1280x720": (Lens(610.0, 610.0, 639.5, 359.5), (720, 1280))}


def run(cases, reset, update):
    """The CPU milliseconds and the error in metres for each case."""
    rows = []
    for millimetres, joints, guess, T_true in cases:
        reset(guess)
        depth = to_metres(millimetres)
        began = time.process_time()
        T = update(depth, joints)
        spent = 1000 * (time.process_time() - began)
        rows.append((spent, np.inf if T is None else poses.distance(T, T_true)[0]))
    return np.array(rows).T


def measure(name, frames, rng):
    rig = Rig()
    camera = DepthCamera(rig, BOX_0, int(rng.integers(2**31)), optics=SIZES[name])
    lens, T_base_camera = camera.lens, camera.T_base_camera
    tracker = Tracker(BOX_0, lens.camera_matrix, T_base_camera, lens.distortion, rig.bin)
    paper = PaperICP(BOX_0, lens, T_base_camera)
    cases = [
        (camera.render(joints, T_base_object=T), joints, pivots.perturbed(T, rng), T)
        for joints, T in pivots.pivot(BOX_0, frames, side=rng.uniform(-0.02, 0.02))
    ]

    def track(depth, joints):
        estimate = tracker.update(depth, joints)
        return estimate and estimate.T_base_object

    finding, found = run(cases, lambda _: tracker.reset(), track)
    ours, our_error = run(cases, tracker.reset, track)
    theirs, their_error = run(cases, paper.reset, lambda depth, _: paper.update(depth))
    print(f"{name}, {frames} frames")
    for method, spent, off in (("tracker", ours, our_error), ("paper's ICP", theirs, their_error)):
        print(
            f"  {method:12} mean {spent.mean():6.1f} ms, most {spent.max():6.1f} ms; "
            f"{np.sum(off < 0.005)} end within 5 mm"
        )
    print(f"  {theirs.mean() / ours.mean():.0f} times less CPU (target 40)")
    print(
        f"  with no guess: found {np.sum(found < 0.005)}, in {finding.mean():.0f} ms on average "
        f"and {finding.max():.0f} ms at most (target 500)"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=60)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    for name in SIZES:
        measure(name, args.frames, np.random.default_rng(args.seed))


if __name__ == "__main__":
    main()
