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


def timed(update, millimetres, *more):
    began = time.process_time()
    result = update(to_metres(millimetres), *more)
    return 1000 * (time.process_time() - began), result


def measure(name, frames, rng):
    rig = Rig()
    camera = DepthCamera(rig, BOX_0, int(rng.integers(2**31)), optics=SIZES[name])
    lens, T_base_camera = camera.lens, camera.T_base_camera
    tracker = Tracker(BOX_0, lens.camera_matrix, T_base_camera, lens.distortion, rig.bin)
    paper, rows = PaperICP(BOX_0, lens, T_base_camera), []
    for joints, T_true in pivots.pivot(BOX_0, frames, side=rng.uniform(-0.02, 0.02)):
        depth, guess = camera.render(joints, T_base_object=T_true), pivots.perturbed(T_true, rng)
        tracker.reset()
        finding, found = timed(tracker.update, depth, joints)
        paper.reset(guess)
        theirs, T_paper = timed(paper.update, depth)
        tracker.reset(guess)
        ours, estimate = timed(tracker.update, depth, joints)
        off = poses.distance(estimate.T_base_object, T_true)[0] if estimate else np.inf
        rows.append((ours, theirs, off, poses.distance(T_paper, T_true)[0], finding, bool(found)))
    ours, theirs, our_error, their_error, finding, found = np.array(rows).T
    print(f"{name}, {frames} frames")
    for method, spent, off in (("tracker", ours, our_error), ("paper's ICP", theirs, their_error)):
        print(
            f"  {method:12} mean {spent.mean():6.1f} ms, most {spent.max():6.1f} ms; "
            f"{np.sum(off < 0.005)} end within 5 mm"
        )
    print(f"  {theirs.mean() / ours.mean():.0f} times less CPU (target 40)")
    print(
        f"  with no guess: found {found.sum():.0f}, in {finding.mean():.0f} ms on average and "
        f"{finding.max():.0f} ms at most (target 500)"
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
