"""Recording: what is in the bag, who can open it, and what a kill or a full disk costs."""

import json
import resource
import signal
import subprocess
import sys
from pathlib import Path

import bags
import numpy as np
import pytest
from mcap.reader import make_reader
from rosbags.highlevel import AnyReader

from grasp_ungraspable.cli.main import main
from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.core.rig import Rig
from grasp_ungraspable.nodes import interface, messages
from grasp_ungraspable.recording import run_settings, writer
from grasp_ungraspable.recording.bag import Bag
from grasp_ungraspable.recording.recorder import Recorder
from grasp_ungraspable.recording.replay import Replay
from grasp_ungraspable.recording.run_settings import RunSettings
from grasp_ungraspable.recording.source import Source, SourceOptions

IMAGE, DEPTH = interface.DEPTH.type, "/depth/image_raw"
SAMPLE = Path(__file__).parent / "samples" / "bag_v1"


def cdr(message):
    return bytes(bags.store().serialize_cdr(message, message.__msgtype__))


def record_film(folder):
    """The staged pivot, through the recorder, which is left open."""
    recorder = Recorder(folder, RunSettings("15x20x5cm", bags.RIG), bags.OPTICAL)
    foreign = bags.Messages()
    for topic, time, message in bags.in_time(foreign.joints(), foreign.infos(), foreign.images()):
        if message.__msgtype__ == IMAGE:
            recorder.write_depth(topic, IMAGE, time, cdr(message))
        else:
            recorder.write(topic, message.__msgtype__, time, cdr(message), latched=False)
    return recorder


def replayed(bag, frames="auto"):
    replay = Replay(Source(SourceOptions(str(bag))), frames)
    replay.run(replay.source.shots())
    return replay


def test_an_unthinned_bag_replays_to_exactly_the_live_poses(twin_run, tmp_path, binned_rig):
    tuning = tmp_path / "tuning.yaml"
    tuning.write_text("samples: 900\n")

    def edit(nodes):
        del nodes["trial"]
        nodes["camera"]["tuning"] = str(tuning)
        nodes["recorder"]["nodes"] = json.dumps({"camera": nodes["camera"]})

    run = twin_run(edit, record="all", object="14x19x5cm")
    assert run.ask(interface.START)[0]
    run.run(4)
    run.executor.remove_node(run.nodes["camera"])  # it misses frames, as a busy one does
    run.run(0.6)
    run.executor.add_node(run.nodes["camera"])
    assert run.ask(interface.CAMERA_RESET)[0]
    run.run(1)
    run.__exit__()
    tuning.unlink()

    replay = replayed(tmp_path / "run")
    assert len(replay.skipped) >= 1 and replay.live.rows["reset"].sum() >= 2
    assert len(replay.timeline.tracked) > 20 and np.nanstd(replay.live.rows["arm"][:, 5]) > 0.02
    assert replay.timeline.to_csv() == replay.live.to_csv()
    assert len(replayed(tmp_path / "run", "all").timeline) > len(replay.timeline)

    bag = tmp_path / "run" / "bag"
    assert RunSettings.of(Bag(bag)).rig == Rig.load(binned_rig)
    with AnyReader([bag]) as reader:  # by the definitions that the bag itself holds
        last = {c.topic: reader.deserialize(data, c.msgtype) for c, _, data in reader.messages()}
        count = reader.message_count
    needed = (DEPTH, "/object/pose", "/arm/joint_states", "/policy/delta", "/arm/applied_target")
    assert (
        set(needed) <= set(last)
        and last["/tf_static"].transforms[0].header.frame_id == "panda_link0"
    )
    assert "verdict" in [pair.key for pair in last["/policy/status"].status[0].values]
    with (bag / "bag_0.mcap").open("rb") as file:
        mcap = make_reader(file, validate_crcs=True)
        assert mcap.get_header().profile == "ros2"
        assert sum(1 for _ in mcap.iter_messages()) == count


def test_the_recorder_counts_frames_that_never_reach_it(twin_run):
    run = twin_run(record="all")
    twin, recorder = run.nodes["twin"], run.nodes["recorder"]
    assert recorder.dropped == 0
    infos = twin.publisher(interface.DEPTH_INFO)
    for _ in range(4):
        infos.publish(messages.camera_info(run.now, (288, 320), np.eye(3), np.zeros(8)))
        run.settle()
    assert recorder.dropped == 4
    run.__exit__()
    assert recorder.dropped == 4 and recorder.recorder.frames >= 3


def test_a_killed_recording_keeps_every_frame(tmp_path, capsys):
    script = (
        "import os, pathlib, sys, test_recorder\n"
        "recorder = test_recorder.record_film(pathlib.Path(sys.argv[1]))\n"
        "os.kill(os.getpid(), 9)"
    )
    killed = subprocess.run(
        [sys.executable, "-c", script, tmp_path / "bag"], cwd=Path(__file__).parent
    )
    assert killed.returncode == -signal.SIGKILL
    assert not (tmp_path / "bag" / "metadata.yaml").exists()

    assert main(["replay", str(tmp_path / "bag"), "--out", str(tmp_path / "out")]) == 0
    assert bags.read_csv(tmp_path / "out")[0] == bags.STAMPS
    assert "truncated: its recorder was killed" in capsys.readouterr().err


def test_a_disk_that_fills_stops_the_recording_and_keeps_what_there_is(tmp_path):
    bags.film()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (250_000, limits[1]))
    try:
        recorder = record_film(tmp_path / "bag")
        recorder.close(0)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "stopped: File too large" in recorder.stopped
    assert 0 < len(replayed(tmp_path / "bag").timeline.tracked) == recorder.frames < bags.FRAMES


def test_a_nearly_full_disk_does_not_stop_the_robot(twin_run, tmp_path, monkeypatch, capfd):
    run = twin_run(record="thinned")
    monkeypatch.setattr(writer, "RESERVE_BYTES", 2**62)
    assert run.ask(interface.START)[0]
    before = run.nodes["twin"].twin.state().joints
    run.run(3)
    assert "is left on the disk" in run.nodes["recorder"].recorder.stopped
    assert np.abs(run.nodes["twin"].twin.state().joints - before).max() > 0.05
    assert not run.finished and not run.nodes["twin"].interlock.fault
    run.__exit__()
    assert "the robot carries on" in capfd.readouterr().err
    assert (tmp_path / "run" / "bag" / "metadata.yaml").exists()


@pytest.mark.parametrize("frame_bytes", [230_000, 2_000_000])
def test_30_hz_depth_stays_under_5_gb_an_hour(frame_bytes, tmp_path):
    recorder = Recorder(tmp_path / "bag", RunSettings(record="thinned"), "camera")
    frame, seconds = np.random.default_rng(0).bytes(frame_bytes), 20
    for i in range(30 * seconds):
        recorder.write_depth(DEPTH, IMAGE, i * 10**9 // 30, frame)
    recorder.close(0)
    size = sum(path.stat().st_size for path in (tmp_path / "bag").iterdir())
    assert 4e9 < size * 3600 / seconds < 5e9
    assert recorder.frames + recorder.thinned == 30 * seconds


def test_each_part_of_a_long_recording_stands_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "PART_BYTES", 150_000)
    record_film(tmp_path / "bag").close(0)
    assert len(replayed(tmp_path / "bag").timeline.tracked) == bags.FRAMES
    part = replayed(tmp_path / "bag" / "bag_1.mcap")
    assert part.source.facts["camera pose"] == "the bag's transforms" and len(part.timeline.tracked)
    with AnyReader([tmp_path / "bag"]) as reader:
        assert sum(1 for _ in reader.messages()) == reader.message_count


def test_the_first_release_s_bag_still_replays():
    replay = replayed(SAMPLE)
    assert len(replay.timeline.tracked) == len(replay.live) >= 2
    assert np.abs(replay.timeline.tracked["pose"] - replay.live.rows["pose"])[:, :3].max() < 0.004


def test_a_newer_bag_is_refused(tmp_path):
    text = RunSettings().to_text().replace('"version": 1', '"version": 2')
    entry = run_settings.TOPIC, 1, bags.Messages().new("std_msgs/String", text)
    with pytest.raises(InputError, match=r"format version 2.*upgrade"):
        replayed(bags.write_mcap(tmp_path / "b", [entry]))
