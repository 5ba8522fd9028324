"""The inputs and Python workloads of features.py: `workloads.py NAME AMOUNT SEED FOLDER`.

Each imports only what it uses, so that the process's memory is that feature's. A workload returns
its seconds, and a `make_` function the arguments that name what it made.
"""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parents[1] / "test"))


def timed(work, times=1):
    began = time.perf_counter()
    for i in range(times):
        work(i)
    return time.perf_counter() - began


def load(n, seed, folder):
    return timed(lambda _: __import__("grasp_ungraspable").Policy.load())


def graph(n, seed, folder):
    from grasp_ungraspable.nodes import process, runs

    options = runs.TwinOptions(episodes=n, seed=seed, out=str(folder / "out"), speed=100)
    launched, began = runs.twin_graph(options), time.perf_counter()
    os.environ.update(launched.environment)
    module = [sys.executable, "-m", process.__name__]
    nodes = {n: subprocess.Popen([*module, n, *launched.ros_arguments(n)]) for n in launched.nodes}
    nodes["trial"].wait()
    for node in nodes.values():
        node.send_signal(signal.SIGINT)
    assert not any(node.wait() for node in nodes.values())
    return time.perf_counter() - began


def policy(n, seed, folder):
    import pivots

    from grasp_ungraspable import Box, Policy
    from grasp_ungraspable.core.panda import tcp_pose

    box = Box(0.16, 0.23, 0.045)
    states = [(q, tcp_pose(q), T) for q, T in pivots.pivot(box, 10, top=0.6)]
    episode = Policy.load().start(box, seconds=3600)
    seconds = timed(lambda i: episode.step(*states[i % 10]), n - 1)
    assert not ((last := episode.step(*states[0])).close_gripper or last.gave_up)
    return seconds


def single(n, seed, folder):
    import gymnasium

    env = gymnasium.make("grasp_ungraspable.learning.envs:OccludedGrasp-v0")
    env.reset(seed=seed), env.action_space.seed(seed)
    return timed(lambda _: any(env.step(env.action_space.sample())[2:4]) and env.reset(), n)


def vector(n, seed, folder, name="OccludedGrasp-v0", steps=20):
    import gymnasium

    threads = len(os.sched_getaffinity(0))
    envs = gymnasium.make_vec(f"grasp_ungraspable.learning.envs:{name}", n, threads=threads)
    envs.reset(seed=seed), envs.action_space.seed(seed)
    return timed(lambda _: envs.step(envs.action_space.sample()), steps)


def tabletop(n, seed, folder):
    return vector(n, seed, folder, "Peg-v0", 50)


def _filmed(kilopixels, seed):
    """The twin's camera with that many pixels, and a pivot up and down: (depth, joints, width)."""
    import pivots

    from grasp_ungraspable import Rig
    from grasp_ungraspable.core.objects import BOX_0
    from grasp_ungraspable.perception.lens import Lens
    from grasp_ungraspable.sim.depth import DepthCamera

    width, height = (round(side * (kilopixels / 368.64) ** 0.5) for side in (640, 576))
    lens = Lens(0.79 * width, 0.79 * width, width / 2, height / 2)
    camera = DepthCamera(Rig(), BOX_0, seed, optics=(lens, (height, width)))
    film = [(camera.render(q, T_base_object=T), q, 0.08) for q, T in pivots.pivot(BOX_0, 12, 0.5)]
    return camera, film + film[::-1]


def tracker(n, seed, folder):
    from grasp_ungraspable import Box, Tracker

    camera, film = _filmed(n, seed)
    frames = [(depth.astype(np.float32) / 1000, joints) for depth, joints, _ in film[:12]]
    frames += frames[::-1]
    tracked = Tracker(Box(0.15, 0.2, 0.05), camera.camera_matrix, camera.T_base_camera)
    tracked.update(*frames[0])
    return timed(lambda i: tracked.update(*frames[i % len(frames)]).T_base_object, 300)


def camera(n, seed, folder):
    """Each frame is sent once the last one's pose is back."""
    import rclpy

    from grasp_ungraspable.nodes import interface, messages, process
    from grasp_ungraspable.nodes.base import GraphNode
    from grasp_ungraspable.nodes.graph import Graph

    optics, film = _filmed(n, seed)
    launched = Graph.isolated("benchmark", {"camera": {}}, sim_time=False)
    os.environ.update(launched.environment)
    rclpy.init()
    node, poses = GraphNode("feeder", cli_args=launched.ros_arguments("feeder")), []
    depth, info, arm = map(
        node.publisher, (interface.DEPTH, interface.DEPTH_INFO, interface.JOINT_STATES)
    )
    node.subscribe(interface.OBJECT_POSE, poses.append)

    def send(i):
        (image, joints, width), now = film[i % len(film)], node.now()
        poses.clear()
        arm.publish(messages.joint_states(now, joints, np.zeros(7), width))
        info.publish(messages.camera_info(now, image.shape, optics.camera_matrix, np.zeros(8)))
        depth.publish(messages.depth_image(now, image))
        while not poses and node.now() < now + 1:
            rclpy.spin_once(node, timeout_sec=0.1)

    command = [sys.executable, "-m", process.__name__, "camera", *launched.ros_arguments("camera")]
    with subprocess.Popen(command) as running:
        while not poses and running.poll() is None:
            send(0)
        seconds = timed(send, 100)
        running.terminate()
    assert poses
    return seconds


def record(n, seed, folder):
    import replay

    return replay.write_bag(folder / "bag", n / 60, *_filmed(368.64, seed)) * n


def report(n, seed, folder):
    import pivots

    from grasp_ungraspable import Rig
    from grasp_ungraspable.control.senses import ArmSample
    from grasp_ungraspable.core.objects import BOX_0
    from grasp_ungraspable.core.panda import tcp_pose
    from grasp_ungraspable.recording import episode_report
    from grasp_ungraspable.recording.episodes import EpisodeLog, Trace

    trace = Trace(0.0)
    for i, (q, T) in enumerate(pivots.pivot(BOX_0, 130)):
        trace.arm.add(i / 10, ArmSample(i / 10, q, tcp_pose(q), 0.08))
        trace.estimate.add(i / 10, T)
    log = EpisodeLog(BOX_0, Rig(), {"simulated": True, "mass": None, "policy": "default"})
    seconds = timed(lambda i: (log.add(trace, 13, ""), log.write_summary(folder)), n)
    return seconds + timed(lambda _: episode_report.write(log, folder))


def _lump(rng):
    """A lopsided, rounded slab with a dent."""
    import trimesh

    mesh = trimesh.creation.icosphere(3)
    rounded = np.sign(mesh.vertices) * np.abs(mesh.vertices) ** rng.uniform(0.3, 0.6)
    rounded[:, 2] *= 1 - 0.4 * np.exp(-8 * (rounded[:, 0] - 0.3) ** 2)
    mesh.vertices = rounded * rng.uniform((0.07, 0.09, 0.025), (0.08, 0.12, 0.035))
    return mesh


def make_scan(n, seed, folder):
    import trimesh

    points, _ = trimesh.sample.sample_surface(_lump(np.random.default_rng(seed)), 1000 * n)
    trimesh.PointCloud(points).export(folder / "scan.ply")
    return folder / "scan.ply"


def make_meshes(n, seed, folder):
    (folder / "meshes").mkdir()
    for i in range(n):
        _lump(np.random.default_rng([seed, i])).apply_scale(0.3).export(folder / f"meshes/{i}.stl")
    return folder / "meshes"


def make_bag(n, seed, folder):
    record(n, seed, folder)
    return folder / "bag"


def make_rig(n, seed, folder):
    from grasp_ungraspable.core.rig import Camera, Rig

    Rig(camera=Camera(mode="nfov_binned" if n < 500 else "wfov_unbinned")).save(folder / "rig.yaml")
    return f"--rig {folder / 'rig.yaml'}"


if __name__ == "__main__":
    name, amount, seed, folder = sys.argv[1:]
    print(globals()[name](int(amount), int(seed), Path(folder)))
