"""The graph of replay.launch.py: a bag, played into the live camera node."""

import json
import time

import bags
import numpy as np
import pytest

from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.nodes import interface, messages, player
from grasp_ungraspable.nodes.lockstep import Lockstep
from grasp_ungraspable.recording.bag import Bag


@pytest.fixture
def options(tmp_path):
    bag = bags.write_rosbag1(tmp_path / "old.bag", bags.Messages(ros1=True).usual("32FC1"))
    return lambda **given: player.PlayOptions(str(bag), out=str(tmp_path / "out"), **given)


def test_starting_part_way_still_applies_the_static_transforms(options, processes, tmp_path):
    graph = processes(player.replay_graph(options(start=0.25, rate=4, record="all")))
    graph.wait_for("report:")
    assert graph.nodes.pop("player").wait(60) == 0
    assert set(graph.interrupt().values()) == {0}

    stamps, poses = bags.read_csv(tmp_path / "out")
    assert stamps == bags.STAMPS[3:]
    truth = [T[:3, 3] for _, _, T in bags.film()[1][3:]]
    assert np.abs(poses[:, :3] - truth).max() < 0.003
    assert json.loads((tmp_path / "out" / "summary.json").read_text())["tracked"] == 5
    bag = Bag(tmp_path / "out")
    assert len(list(bag.messages(["/object/pose"]))) == 5
    logged = [t for _, t, _ in bag.messages(["/object/pose", "/camera/pose", "/depth/image_raw"])]
    assert len(logged) == 11
    assert all(abs(t - bags.STAMPS[-1]) < 10**9 for t in logged)  # the nodes ran on the bag's clock


def test_a_loop_plays_again_on_a_clock_that_never_goes_back(options):
    graph = player.replay_graph(options(loop=True, rate=100, record="off"))
    graph.nodes["player"]["peers"] = ""
    with Lockstep(graph) as run:
        seen, deadline = [], time.monotonic() + 200
        run.nodes["camera"].subscribe(interface.OBJECT_POSE, seen.append)
        while len(seen) < 2 * bags.FRAMES and time.monotonic() < deadline:
            run.executor.spin_once(0.1)
        assert not run.finished
    assert np.allclose(np.diff([messages.stamp_of(pose) for pose in seen]), 0.1, atol=1e-3)
    laps = np.array([messages.read_pose(pose) for pose in seen]).reshape(2, bags.FRAMES, 4, 4)
    assert np.abs(laps[0] - laps[1]).max() < 0.01


def test_a_start_beyond_the_end_is_refused_before_anything_runs(options, tmp_path):
    with pytest.raises(InputError, match=r"from 5 s on: it ends 0\.7 s in"):
        player.replay_graph(options(start=5))
    assert not (tmp_path / "out").exists()
