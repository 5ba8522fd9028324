"""The camera node as a process of its own, fed a pivot at 30 Hz over DDS: its rate and its CPU."""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import rclpy
from tracker_speed import SIZES, pivots

from grasp_ungraspable import Rig
from grasp_ungraspable.core.objects import BOX_0
from grasp_ungraspable.nodes import interface, messages, process
from grasp_ungraspable.nodes.base import GraphNode
from grasp_ungraspable.nodes.graph import Graph
from grasp_ungraspable.sim.depth import DepthCamera

RATE = 30
JOINTS_PER_FRAME = 3


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def measure(node, pid, size, seconds):
    camera = DepthCamera(Rig(), BOX_0, optics=SIZES[size])
    film = [(q, camera.render(q, T_base_object=T)) for q, T in pivots.pivot(BOX_0, 45)]
    film += film[::-1]
    depth, info, arm = map(
        node.publisher, (interface.DEPTH, interface.DEPTH_INFO, interface.JOINT_STATES)
    )
    delays = []
    node.subscribe(
        interface.OBJECT_POSE, lambda pose: delays.append(node.now() - messages.stamp_of(pose))
    )

    def play(frames):
        began = time.monotonic()
        for tick in range(frames * JOINTS_PER_FRAME):
            (joints, image), now = film[tick // JOINTS_PER_FRAME % len(film)], node.now()
            arm.publish(messages.joint_states(now, joints, np.zeros(7), 0.08))
            if tick % JOINTS_PER_FRAME == 0:
                info.publish(
                    messages.camera_info(now, image.shape, camera.camera_matrix, camera.distortion)
                )
                depth.publish(messages.depth_image(now, image))
            while (left := began + (tick + 1) / RATE / JOINTS_PER_FRAME - time.monotonic()) > 0:
                rclpy.spin_once(node, timeout_sec=left)

    while not delays:
        play(len(film))
    delays.clear()
    before, began = cpu_seconds(pid), time.monotonic()
    play(seconds * RATE)
    share = (cpu_seconds(pid) - before) / (time.monotonic() - began)
    print(
        f"{size}: {len(delays)} poses for {seconds * RATE} frames at {RATE} Hz, on {share:.0%} "
        f"of a core (target 50%); frame to pose {1000 * np.median(delays):.1f} ms (median)"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=15)
    args = parser.parse_args()
    graph = Graph.isolated("benchmark", {"camera": {}}, sim_time=False)
    os.environ.update(graph.environment)
    rclpy.init()
    for size in SIZES:
        command = [sys.executable, "-m", process.__name__, "camera", *graph.ros_arguments("camera")]
        with subprocess.Popen(command) as camera:
            node = GraphNode("feeder", cli_args=graph.ros_arguments("feeder"))
            try:
                measure(node, camera.pid, size, args.seconds)
            finally:
                camera.terminate()
                node.destroy_node()


if __name__ == "__main__":
    main()
