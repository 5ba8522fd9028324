"""How fast `replay` runs on a 30 Hz, 640x576 bag, and its memory on a short and a long one.

Each bag is recorded unthinned, beside a live tracker, from a box that pivots up and down. Ten
minutes take 3.5 GB in the temporary folder. Exits non-zero if a target is missed.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from paper_icp import PaperICP
from rclpy.serialization import serialize_message
from std_msgs.msg import String
from tracker_pivots import record

from grasp_ungraspable import Policy, Rig
from grasp_ungraspable.core.objects import BOX_0
from grasp_ungraspable.nodes import interface, messages
from grasp_ungraspable.perception.messages import read_image, to_metres
from grasp_ungraspable.perception.session import Session
from grasp_ungraspable.recording.recorder import Recorder
from grasp_ungraspable.recording.run_settings import RunSettings
from grasp_ungraspable.sim.depth import DepthCamera

RATE, JOINT_SAMPLES = 30, 3  # frames a second, and joint states for each
SPEED, MEMORY = 3.0, 1.2
_REPLAY = (
    "import sys; from grasp_ungraspable.cli.main import main; status = main(sys.argv[1:]); "
    "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0]); sys.exit(status)"
)


def write_bag(folder, minutes, camera, film):
    """Returns the recorder's share of a core."""
    recorder = Recorder(folder, RunSettings(BOX_0.name), interface.DEPTH_FRAME)
    session, spent = Session(BOX_0, Rig()), 0.0
    optics = camera.image_shape, camera.camera_matrix, camera.distortion
    for i in range(round(minutes * 60 * RATE)):
        millimetres, joints, width = film[abs(i % (2 * len(film) - 2) - len(film) + 1)]
        stamp = 1 + i / RATE
        image, info = messages.depth_image(stamp, millimetres), messages.camera_info(stamp, *optics)
        update = session.track(read_image(image, info), (*joints.tolist(), width))
        state = messages.joint_states(stamp, joints, np.zeros(7), width)
        small = [(interface.JOINT_STATES, state)] * JOINT_SAMPLES + [
            (interface.DEPTH_INFO, info),
            (interface.CAMERA_UPDATES, String(data=update.to_text())),
        ]
        if update.tracked:
            small.append((interface.OBJECT_POSE, messages.pose(stamp, update.T_base_object)))
        packed, depth = [(t, serialize_message(m)) for t, m in small], serialize_message(image)
        began, now = time.process_time(), update.stamp_ns
        for topic, cdr in packed:
            recorder.write(f"/{topic.name}", topic.type, now, cdr, latched=False)
        recorder.write_depth(f"/{interface.DEPTH.name}", interface.DEPTH.type, now, depth)
        spent += time.process_time() - began
    recorder.close(0)
    return spent / (minutes * 60)


def children_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(minutes, camera, film):
    """Times real time, peak megabytes, and the largest difference from the live poses."""
    with tempfile.TemporaryDirectory() as name:
        bag, out = Path(name, "bag"), Path(name, "out")
        share, began = write_bag(bag, minutes, camera, film), children_seconds()
        command = [sys.executable, "-c", _REPLAY, "replay", bag, "--out", out]
        printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
        speed, megabytes = (
            minutes * 60 / (children_seconds() - began),
            int(printed.split()[-1]) / 1024,
        )
        summary = json.loads((out / "summary.json").read_text())
        gigabytes = sum(part.stat().st_size for part in bag.iterdir()) / 1e9
    worst = summary["differences"]["recorded"]["max_mm"]
    print(
        f"{minutes:g} min: {summary['tracked']} of {summary['frames']} frames, {speed:.1f} times "
        f"real time on one core with start-up and report, {megabytes:.0f} MB, {worst:g} mm from "
        f"the live poses; recording: {share:.0%} of a core, {gigabytes * 60 / minutes:.0f} GB/h",
        flush=True,
    )
    return speed, megabytes, worst


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, nargs="+", default=[1, 10])
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    camera = DepthCamera(Rig(), BOX_0, args.seed)
    frames, pivoting = record(Policy.load(), BOX_0, np.random.default_rng(args.seed), RATE)
    frames = frames[:pivoting]
    film = [(camera.render(*frame), *frame[:2]) for frame in reversed(frames)]

    paper, began = PaperICP(BOX_0, camera.lens, camera.T_base_camera), time.process_time()
    paper.reset(frames[0][2])
    for millimetres, *_ in reversed(film):
        paper.update(to_metres(millimetres))
    print(
        f"the paper's ICP: {len(film) / RATE / (time.process_time() - began):.2f} times real time"
    )

    speeds, memories, errors = zip(*(measure(m, camera, film) for m in args.minutes), strict=True)
    return int(min(speeds) < SPEED or max(memories) > MEMORY * min(memories) or max(errors) > 0)


if __name__ == "__main__":
    sys.exit(main())
