"""Wall time from publishing a depth frame until the arm's driver has the target that it led to.

The camera, policy, controller, trial and recorder are processes of their own, and this one is the
twin. A copy of the policy steps on every frame, so that there is no tick to wait for, and each
episode is cut short when the gripper closes. Run it on an idle computer.
"""

import argparse
import gc
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import rclpy

from grasp_ungraspable.control import policy
from grasp_ungraspable.nodes import interface, messages, runs
from grasp_ungraspable.nodes.spinning import spinning
from grasp_ungraspable.nodes.twin import TwinNode

TARGET_MS = 25.0
FRAME_RATE = 5.0


class TimedTwin(TwinNode):
    def __init__(self, name):
        super().__init__(name)
        self.sent, self.phase, self.tracking, self.milliseconds = None, "", [], []
        (depth,) = (p for p in self.publishers if p.topic_name.endswith(interface.DEPTH.name))
        publish, set_target = depth.publish, self.driver.set_target

        def timed_frame(image):
            self.sent = time.perf_counter()
            publish(image)

        def timed_target(T_base_target):  # a repeated target does not reach the driver
            set_target(T_base_target)
            if self.phase == "pivoting" and self.sent:
                self.milliseconds.append((time.perf_counter() - self.sent) * 1000)
                self.sent = None

        depth.publish, self.driver.set_target = timed_frame, timed_target
        self.subscribe(interface.CAMERA_STATUS, self._note_tracker)
        self.subscribe(interface.CONTROLLER_STATUS, self._note_phase)
        self.join()

    def _note_tracker(self, message):
        if self.phase == "pivoting":
            self.tracking.append(messages.read_status(message).number("milliseconds"))

    def _note_phase(self, message):
        self.phase = messages.read_status(message).values["phase"]
        if self.phase == "closing":
            self.interlock.trip("the pivot is over")


def hurried_policy(folder):
    shutil.copytree(policy.find(None), folder)
    spec = json.loads((folder / "policy.json").read_text())
    spec["control"]["period"] = 1 / FRAME_RATE
    (folder / "policy.json").write_text(json.dumps(spec))
    return str(folder)


def measure(graph, steps):
    os.environ.update(graph.environment)
    module = [sys.executable, "-m", "grasp_ungraspable.nodes.process"]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    others = [
        subprocess.Popen([*module, name, *graph.ros_arguments(name)], **quiet)
        for name in graph.nodes
        if name != "twin"
    ]
    try:
        rclpy.init(args=["twin", *graph.ros_arguments("twin")])
        twin, executor = TimedTwin("twin"), rclpy.get_global_executor()
        executor.add_node(twin)
        gc.freeze()  # as the nodes do
        for _ in spinning(twin, executor):
            if len(twin.milliseconds) >= steps:
                break
            if any(process.poll() is not None for process in others):
                sys.exit("a node ended early")
        return {"in the tracker": twin.tracking, "to the arm": twin.milliseconds}
    finally:
        for process in others:
            process.send_signal(signal.SIGINT)
        for process in others:
            process.wait()
        rclpy.try_shutdown()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=1000)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        hurried = hurried_policy(Path(folder, "policy"))
        options = runs.TwinOptions(policy=hurried, out=folder, episodes=0, frame_rate=FRAME_RATE)
        stages = measure(runs.twin_graph(options), args.steps)
    print(f"{args.steps} steps, ms from a 640x576 frame: median, 90th and 99th percentile, most")
    for stage, times in stages.items():
        print(f"{stage:15}", *(f"{t:6.1f}" for t in np.nanpercentile(times, (50, 90, 99, 100))))
    return bool(np.percentile(stages["to the arm"], 99) >= TARGET_MS)


if __name__ == "__main__":
    sys.exit(main())
