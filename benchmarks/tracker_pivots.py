"""The tracker's accuracy through the policy's pivots and lifts in the twin, beside the paper's ICP.

Each pivot has its own box or scan, place, camera pose and camera bias. The tracker gets no first
guess. The paper's ICP starts from the true pose, and is scored only until the gripper closes.
The scans need GRASP_UNGRASPABLE_DATA.
"""

import argparse
from dataclasses import replace

import numpy as np
from paper_icp import PaperICP

from grasp_ungraspable import Box, Policy, Rig, Tracker
from grasp_ungraspable.control import lift
from grasp_ungraspable.core import files, poses
from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.perception.scans import load_object
from grasp_ungraspable.sim.depth import DepthCamera
from grasp_ungraspable.sim.depth_faults import KINECT
from grasp_ungraspable.sim.twin import Twin

SCANS = ("bag", "largebottle", "container", "container_reverse")
SECONDS = 12  # of pivoting, at most


def record(policy, shape, rng, rate):
    """Frames of (joints, gripper width, T_base_object), and how many come before the grasp."""
    try:
        episode = policy.start(shape)
    except InputError:  # too thick to grasp, but it pivots all the same
        episode = policy.start(Box(*np.minimum(shape.size, (0.16, 0.25, 0.06))))
    twin = Twin(shape, Rig(), int(rng.integers(2**31)), episode.home)
    twin.conditions.gap, twin.conditions.side = rng.uniform(0, 0.02), rng.uniform(-0.03, 0.03)
    twin.conditions.yaw = rng.uniform(-0.1, 0.1)
    twin.reset()
    twin.advance(0.3)
    frames = []

    def film(seconds, target=None):
        for tick in range(round(seconds * rate)):
            if target is not None:
                twin.set_target(lift.lift_target(target, tick / rate))
            state = twin.state()
            frames.append((state.joints, state.gripper_width, twin.T_base_object))
            twin.advance(1 / rate)

    for _ in range(round(SECONDS / episode.period)):
        state = twin.state()
        command = episode.step(state.joints, state.T_base_tcp, twin.T_base_object)
        if command.close_gripper or command.gave_up:
            break
        twin.set_target(command.T_base_target)
        film(episode.period)
    pivoting = len(frames)
    if command.close_gripper:
        twin.grip(True)
        film(lift.CLOSE_SECONDS)
        film(lift.LIFT_SECONDS, command.T_base_target)
    return frames, pivoting


def moved_camera(rng):
    """The default rig, with its camera up to 5 cm and 3 degrees away along and about each axis."""
    shift = rng.uniform(-1, 1, 6) * np.repeat((0.05, 0.05), 3)
    T = poses.displace(Rig().camera.T_base_camera, shift)
    place = {"position": tuple(T[:3, 3]), "quaternion_xyzw": tuple(poses.to_quaternion(T))}
    return Rig(camera=replace(Rig().camera, **place))


def errors(T_estimate, T_true):
    metres, radians = poses.distance(T_estimate, T_true)
    return 1000 * metres, np.degrees(radians)


def run(policy, shapes, args, rng):
    ours, papers, tilts = [], [], []
    for shape in shapes:
        for _ in range(20):  # an episode that never pivots is no pivot
            frames, pivoting = record(policy, shape, rng, args.rate)
            tilt = max((np.degrees(np.arccos(min(T[2, 2], 1))) for *_, T in frames), default=0)
            if tilt > 20:
                break
        tilts.append(tilt)
        rig, faults = moved_camera(rng), replace(KINECT, offset=args.bias / 1000)
        camera = DepthCamera(rig, shape, int(rng.integers(2**31)), faults)
        lens, T_base_camera = camera.lens, camera.T_base_camera
        tracker = Tracker(shape, lens.camera_matrix, T_base_camera, lens.distortion, rig.bin)
        paper = PaperICP(shape, lens, T_base_camera)
        paper.reset(frames[0][2])
        for index, (joints, width, T_true) in enumerate(frames):
            depth = camera.render_metres(joints, width, T_true)
            estimate = tracker.update(depth, joints, index / args.rate, width)
            ours.append(errors(estimate.T_base_object, T_true) if estimate else (np.nan, np.nan))
            if index < pivoting and index % args.paper_every == 0:
                papers.append(errors(paper.update(depth), T_true))
    return np.array(ours), np.array(papers), tilts


def show(name, ours, papers, tilts):
    print(f"{name}: {len(tilts)} pivots, to {min(tilts):.0f}-{max(tilts):.0f} degrees")
    for method, rows in (("tracker", ours), ("paper's ICP", papers)):
        good = rows[np.isfinite(rows[:, 0])]
        millimetres, degrees = np.percentile(good, 95, axis=0)
        print(
            f"  {method:12} {len(rows):6} frames, {len(good) / len(rows):7.2%} marked good; "
            f"95% of those within {millimetres:.1f} mm and {degrees:.2f} degrees, "
            f"{np.mean(good[:, 0] >= 15):.2%} are 15 mm or more off",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pivots", type=int, default=100, help="of boxes, and again of scans")
    parser.add_argument("--rate", type=int, default=5, help="frames a second")
    parser.add_argument("--paper-every", type=int, default=5, help="the paper's ICP ran at 1 Hz")
    parser.add_argument("--bias", type=float, default=KINECT.offset * 1000, help="up to, in mm")
    parser.add_argument("--only", nargs="+", choices=("boxes", *SCANS), default=("boxes", *SCANS))
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    rng, policy = np.random.default_rng(args.seed), Policy.load()
    if "boxes" in args.only:
        sizes = rng.uniform((0.14, 0.15, 0.04), (0.165, 0.29, 0.06), (args.pivots, 3))
        show("boxes", *run(policy, [Box(*size) for size in sizes], args, rng))
    folder = files.outside_data("paper_rig/scanned_objects")
    if folder is None:
        print(f"scans: skipped, since {files.DATA_VARIABLE} does not name the data")
    for name in (name for name in SCANS if folder and name in args.only):
        shapes = [load_object(folder / f"{name}.pcd")] * -(-args.pivots // len(SCANS))
        show(name, *run(policy, shapes, args, rng))


if __name__ == "__main__":
    main()
