"""Nodes come up and go down at different times, and none of that may lose a message."""

import numpy as np
import pytest

from grasp_ungraspable.nodes import interface, messages, process
from grasp_ungraspable.nodes.graph import Graph
from grasp_ungraspable.nodes.lockstep import Lockstep
from grasp_ungraspable.nodes.pacer import START, Pacer
from grasp_ungraspable.nodes.waiting import patiently
from grasp_ungraspable.recording.bag import Bag


@pytest.fixture
def recording(tmp_path):
    with Lockstep(Graph.isolated("test", {"recorder": {"out": tmp_path}})) as run:
        yield run, run.add_listener().publisher(interface.OBJECT_POSE)


def logged(run, folder):
    run.__exit__()
    return [time / 1e9 for _, time, _ in Bag(folder).messages(["/object/pose"])]


def test_no_episode_starts_until_every_node_has_heard_every_other(twin_run):
    def edit(nodes):
        del nodes["trial"]
        nodes["controller"]["peers"] = "controller camera recorder"

    run = twin_run(edit, record="thinned")
    controller, camera, recorder = (run.nodes[n] for n in ("controller", "camera", "recorder"))

    def await_roll(condition):  # a latched message reaches a latecomer from a thread
        for _ in patiently(60):
            run.settle()
            if condition():
                return
        pytest.fail("the roll call did not finish")

    run.executor.remove_node(recorder)
    for node in (controller, camera, recorder):
        node.join()
    await_roll(lambda: controller._roll.get("recorder") == [])
    assert "has not finished starting" in run.ask(interface.START)[1]  # it is heard, but deaf
    run.executor.add_node(recorder)
    await_roll(lambda: not controller.absent(controller.parameters.peers))
    assert run.ask(interface.START) == (True, "episode 1 started")


def test_a_recorder_that_lags_writes_its_queue_before_it_ends(recording, tmp_path):
    run, poses = recording
    run.tick()
    for _ in range(300):
        poses.publish(messages.pose(run.now, np.eye(4)))
    process._hear_out(run.nodes["recorder"], run.executor)
    run.nodes["recorder"].close()
    run.executor.remove_node(run.nodes["recorder"])
    assert len(logged(run, tmp_path)) == 300


def test_what_comes_before_the_clock_is_logged_at_its_start(recording, tmp_path):
    run, poses = recording
    poses.publish(messages.pose(0.0, np.eye(4)))
    run.settle()
    run.tick()
    assert logged(run, tmp_path) == [pytest.approx(run.now)]


def test_the_clock_waits_for_a_frame_that_the_camera_has_not_finished():
    with Lockstep(Graph.isolated("test", {})) as run:
        node, clock = run.add_listener(), [START]
        node.subscribe(interface.CLOCK, lambda m: clock.append(m.clock.sec + m.clock.nanosec / 1e9))
        statuses = ("ARM", "CONTROLLER", "POLICY", "TRIAL", "CAMERA")
        publishers = [node.publisher(getattr(interface, f"{s}_STATUS")) for s in statuses]
        pacer = Pacer(node, step=0.05, speed=1e-6, peers="", patience=1e6)

        def after_a_second(frame):
            for _ in range(20):
                status = messages.Status(clock[-1], values={"frame": str(frame)})
                for publisher in publishers:
                    publisher.publish(messages.status("node", status))
                run.settle()
                pacer._tick()
                run.settle()
            return clock[-1] - START

        info = messages.camera_info(START, (2, 2), np.eye(3), np.zeros(8))
        node.publisher(interface.DEPTH_INFO).publish(info)
        assert after_a_second(frame=-np.inf) == pytest.approx(0.4)
        assert after_a_second(frame=START) == pytest.approx(1.4)
