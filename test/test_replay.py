"""`replay` on bags from anywhere."""

import json
import re
from dataclasses import replace

import bags
import numpy as np
import pytest
from bags import FRAMES, STAMPS, Messages, in_time, refusal
from mcap.writer import CompressionType, IndexType

from grasp_ungraspable.cli.main import main
from grasp_ungraspable.core import files, poses
from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.recording.replay import Replay
from grasp_ungraspable.recording.source import Source, SourceOptions

ROS2, ROS1 = Messages(), Messages(ros1=True)


def tracked(bag, **options):
    source = Source(SourceOptions(str(bag), "15x20x5cm", **options))
    replay = Replay(source)
    replay.run(source.shots())
    return replay


def assert_true_poses(replay, millimetres=3.0):
    rows = replay.timeline.tracked
    assert rows["stamp"].tolist() == STAMPS
    T = poses.from_quaternion(rows["pose"][:, :3], rows["pose"][:, 3:])
    metres, radians = poses.distance(T, np.array([truth for _, _, truth in bags.film()[1]]))
    assert metres.max() < millimetres / 1000 and radians.max() < np.radians(2)


def command(bag, out, *options):
    assert main(["replay", str(bag), "--out", str(out), *map(str, options)]) == 0
    return json.loads((out / "summary.json").read_text())


@pytest.fixture(scope="module")
def usual(tmp_path_factory):
    return bags.write_mcap(tmp_path_factory.mktemp("bag") / "usual.mcap", ROS2.usual())


@pytest.fixture(scope="module")
def usual_poses(usual):
    replay = tracked(usual)
    assert_true_poses(replay)
    assert np.isfinite(replay.timeline.rows["arm"]).all()
    return replay.timeline.to_csv()


def split(path):
    """Eleven parts, so that their order is not the alphabet's, and no metadata.yaml."""
    path.mkdir()
    entries = ROS2.usual()
    for i, rows in enumerate(np.array_split(np.arange(len(entries)), 11)):
        bags.write_mcap(path / f"run_{i}.mcap", [entries[row] for row in rows])
    return path


def by_topic(path):
    return bags.write_mcap(path, ROS2.images() + ROS2.infos() + ROS2.joints() + ROS2.chain())


LAYOUTS = {
    "mcap folder": lambda p: bags.write_rosbag2(p, ROS2.usual()),
    "sqlite3": lambda p: bags.write_rosbag2(p, ROS2.usual(), "SQLITE3"),
    "lone db3": lambda p: next(bags.write_rosbag2(p, ROS2.usual(), "SQLITE3").glob("*.db3")),
    "metadata.yaml": lambda p: bags.write_rosbag2(p, ROS2.usual()) / "metadata.yaml",
    "sqlite3, zstd file": lambda p: bags.write_rosbag2(p, ROS2.usual(), "SQLITE3", "FILE"),
    "sqlite3, zstd messages": lambda p: bags.write_rosbag2(p, ROS2.usual(), "SQLITE3", "MESSAGE"),
    "mcap, zstd file": lambda p: bags.write_rosbag2(p, ROS2.usual(), "MCAP", "FILE"),
    "lz4": lambda p: bags.write_mcap(p, ROS2.usual(), compression=CompressionType.LZ4),
    "no chunks": lambda p: bags.write_mcap(p, ROS2.usual(), use_chunking=False),
    "no index": lambda p: bags.write_mcap(
        p, ROS2.usual(), index_types=IndexType.NONE, use_statistics=False
    ),
    "split": split,
    "topic after topic": by_topic,
    "ros1": lambda p: bags.write_rosbag1(p.with_suffix(".bag"), ROS1.usual()),
    "ros1, lz4": lambda p: bags.write_rosbag1(p.with_suffix(".bag"), ROS1.usual(), "LZ4"),
    "compressedDepth": lambda p: bags.write_mcap(
        p, in_time(ROS2.chain(), ROS2.joints(), ROS2.infos(), ROS2.packed_images())
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_poses(layout, tmp_path, usual_poses):
    (tmp_path / "plain").mkdir()
    bag = LAYOUTS[layout](tmp_path / "plain" / "b").relative_to(tmp_path / "plain")
    replay = tracked((tmp_path / "plain").rename(tmp_path / "50% of #1?") / bag)
    assert replay.timeline.to_csv() == usual_poses
    assert not replay.source.warnings


def test_float_metres_give_the_poses_of_whole_millimetres(tmp_path, usual):
    floats = tracked(bags.write_mcap(tmp_path / "b", ROS2.usual("32FC1"))).timeline.tracked
    assert np.abs(floats["pose"] - tracked(usual).timeline.tracked["pose"]).max() < 2e-4


@pytest.mark.parametrize("organized", [True, False])
@pytest.mark.parametrize("frame", [bags.OPTICAL, "body", "panda_link0"])
def test_clouds_with_nans_and_extra_fields_in_any_frame(frame, organized, tmp_path):
    T_body_optical = poses.pose(rotation=[[0, 0, 1], [-1, 0, 0], [0, -1, 0]])
    body = ROS2.tf((bags.OPTICAL, "body", poses.inverse(T_body_optical)))
    T = {"body": T_body_optical, "panda_link0": bags.T_BASE_CAMERA}.get(frame)
    clouds = ROS2.clouds(frame=frame, T_frame_camera=T, organized=organized)
    entries = in_time(ROS2.chain(), body, ROS2.joints(), clouds)
    assert_true_poses(tracked(bags.write_mcap(tmp_path / "b", entries)), millimetres=4)


def test_static_transforms_apply_wherever_they_are_in_the_bag(tmp_path, usual_poses):
    entries = in_time(
        ROS2.images(), ROS2.infos(), ROS2.joints(), ROS2.chain(time=STAMPS[-1] + 10**9)
    )
    assert tracked(bags.write_mcap(tmp_path / "b", entries)).timeline.to_csv() == usual_poses


def test_ros1_transforms_that_repeat_on_tf_count_as_static(tmp_path):
    repeated = [ROS1.chain("/tf", stamp, slash="/") for stamp in STAMPS]
    entries = in_time(*repeated, ROS1.images(), ROS1.infos(), ROS1.joints())
    assert_true_poses(tracked(bags.write_rosbag1(tmp_path / "b.bag", entries)))


def test_the_camera_pose_is_the_bags_and_else_the_rigs(tmp_path, usual, usual_poses):
    right, wrong = tmp_path / "right.yaml", tmp_path / "wrong.yaml"
    bags.RIG.save(right)
    replace(bags.RIG, camera=replace(bags.RIG.camera, position=(0.35, 0.62, 0.6))).save(wrong)
    moving = [
        ROS2.tf(("panda_link0", bags.OPTICAL, poses.pose((i, 0, 0))), topic="/tf") for i in (0, 1)
    ]
    bare = bags.write_mcap(
        tmp_path / "b", in_time(*moving, ROS2.images(), ROS2.infos(), ROS2.joints())
    )

    assert_true_poses(tracked(bare, rig=str(right)))
    assert_true_poses(tracked(usual, rig=str(wrong)))
    shifted = tracked(usual, rig=str(wrong), use_tf=False).timeline.tracked
    assert np.allclose(shifted["pose"][:, 1], 0.02, atol=0.003)
    assert "give --rig" in Source(SourceOptions(str(bare))).warnings[-1]


def test_topics_are_found_among_others_and_listed_when_there_is_a_choice(tmp_path, capsys):
    others = [
        ROS2.images("/cam/ir/image", "mono16"),
        ROS2.images("/cam/color/image", "yuv422", frame="colour"),
        ROS2.infos("/cam/color/camera_info", frame="colour"),
        ROS2.clouds()[:1],
    ]
    depth = [ROS2.chain(), ROS2.joints(), ROS2.images("/range"), ROS2.infos("/calib/intrinsics")]
    assert_true_poses(tracked(bags.write_mcap(tmp_path / "one", in_time(*others, *depth))))

    two = bags.write_mcap(tmp_path / "two", in_time(*depth, ROS2.images("/aligned/image")))
    assert "--topic: /aligned/image, /range" in refusal(capsys, "replay", two)
    assert "/nope; it has /aligned/image, /range" in refusal(
        capsys, "replay", two, "--topic", "/nope"
    )
    assert_true_poses(tracked(two, topic="range"))


def cut(path, size):
    path.write_bytes(path.read_bytes()[:size])
    return path


def short_images(path):
    images = [(t, time, replace(m, data=m.data[:100])) for t, time, m in ROS2.images()]
    return bags.write_mcap(path, in_time(images, ROS2.infos()))


def two_bags(path):
    path.mkdir()
    for name in ("a.mcap", "b.mcap"):
        bags.write_mcap(path / name, ROS2.joints())
    return path


BAD = {
    "there is no bag at": lambda p: p,
    "is empty$": lambda p: p.write_bytes(b"") or p,
    "is empty of bags": lambda p: p.mkdir() or p,
    "holds no messages": lambda p: bags.write_rosbag2(p, [], "SQLITE3"),
    "is not a bag": lambda p: p.write_text("stamp,x,y,z\n") and p,
    "b is truncated: its recorder": lambda p: cut(bags.write_mcap(p, ROS2.usual()), 300),
    "db3 is truncated": lambda p: cut(
        next(bags.write_rosbag2(p, ROS2.usual(), "SQLITE3").glob("*.db3")), 10**6
    ),
    "truncated or damaged .*rosbag reindex": lambda p: cut(
        bags.write_rosbag1(p, ROS1.usual()), 10**6
    ),
    "no depth topic .* /franka/joint_states": lambda p: bags.write_mcap(p, ROS2.joints()),
    "no camera_info topic .* /cam/depth/image": lambda p: bags.write_mcap(p, ROS2.images()),
    "known encoding .* is 8UC7": lambda p: bags.write_mcap(p, ROS2.usual("8UC7")),
    "no usable depth frame: the depth image is cut short": short_images,
    "several bags; name one of: a.mcap, b.mcap": two_bags,
}


@pytest.mark.parametrize("message", BAD)
def test_a_bad_bag_gets_one_line_that_names_the_cause(message, tmp_path, capsys):
    bag = BAD[message](tmp_path / "b")
    assert re.search(message, refusal(capsys, "replay", bag, "--out", tmp_path / "out"))
    assert not list(tmp_path.glob("out/*"))


def test_a_bag_cut_anywhere_gives_its_first_poses_or_a_message(tmp_path, usual, usual_poses):
    whole, counts = usual.read_bytes(), []
    for size in sorted(np.random.default_rng(0).integers(9, len(whole), 8)):
        (tmp_path / "b").write_bytes(whole[:size])
        try:
            replay = tracked(tmp_path / "b")
        except InputError as error:
            assert "truncated" in str(error)
            continue
        assert "truncated" in replay.source.warnings[0]
        assert usual_poses.startswith(replay.timeline.to_csv())
        counts.append(len(replay.timeline))
    assert counts == sorted(counts) and counts[-1] > FRAMES / 2


def test_damage_in_the_middle_costs_only_its_chunk(tmp_path, usual):
    data = bytearray(usual.read_bytes())
    data[len(data) * 9 // 16] ^= 0xFF
    (tmp_path / "b").write_bytes(data)
    replay = tracked(tmp_path / "b")
    assert len(replay.timeline.tracked) == FRAMES - 1
    assert "damaged chunk" in replay.source.warnings[0]


def test_single_bad_messages_cost_only_their_frames(tmp_path):
    images, joints = ROS2.images(), ROS2.joints()
    images[0] = (*images[0][:2], replace(images[0][2], encoding="?"))
    joints.insert(2, (*joints[1][:2], replace(joints[1][2], header=ROS2.header(2 * 10**18))))
    record = [("/camera/updates", STAMPS[0], ROS2.new("std_msgs/String", "{"))]
    entries = in_time(ROS2.chain(), ROS2.infos(), images, joints, record)
    replay = tracked(bags.write_mcap(tmp_path / "b", entries))
    assert replay.timeline.tracked["stamp"].tolist() == STAMPS[1:]
    assert np.isfinite(replay.timeline.tracked["arm"]).all()
    assert "unknown encoding '?'" in replay.timeline.losses()[0][2]
    assert "/camera/updates cannot be read" in replay.source.warnings[0]


def test_a_missing_part_is_named(tmp_path):
    folder = split(tmp_path / "b")
    listed = [f"run_{i}.mcap" for i in range(11)]
    metadata = {"rosbag2_bagfile_information": {"relative_file_paths": listed}}
    (folder / "metadata.yaml").write_text(json.dumps(metadata))
    (folder / "run_5.mcap").unlink()
    assert tracked(folder).source.warnings == ["run_5.mcap, a part of the bag, is missing"]


def test_the_report_shows_losses_dropped_frames_and_differences(tmp_path, capsys):
    topic = "/<b>depth</b>/image"
    images = ROS2.images(topic)
    images[3] = (*images[3][:2], replace(images[3][2], data=0 * images[3][2].data))
    del images[5:7]
    recorded = []
    for stamp, (_, _, T) in zip(STAMPS, bags.film()[1], strict=True):
        flipped = T @ np.diag([-1, -1, 1, 1])  # the same box, and 1 cm off
        point = ROS2.new("geometry_msgs/Point", *(T[:3, 3] + (0, 0.01, 0)))
        turn = ROS2.new("geometry_msgs/Quaternion", *poses.to_quaternion(flipped))
        fields = ROS2.header(stamp, "panda_link0"), ROS2.new("geometry_msgs/Pose", point, turn)
        recorded.append(("/object/pose", stamp, ROS2.new("geometry_msgs/PoseStamped", *fields)))
    entries = in_time(ROS2.chain(), ROS2.joints(), ROS2.infos(), images, recorded)
    (tmp_path / "strict.yaml").write_text("min_seen: 1\n")
    out = tmp_path / "out"

    summary = command(
        bags.write_mcap(tmp_path / "b", entries), out, "--compare", tmp_path / "strict.yaml"
    )

    assert (summary["frames"], summary["tracked"], summary["missing_frames"]) == (6, 5, 2)
    assert "2 depth frames are missing" in capsys.readouterr().err
    found = summary["differences"]
    assert found["recorded"]["median_mm"] == pytest.approx(10, abs=2)
    assert found["recorded"]["max_degrees"] < 2 and found["compared"]["tracked"] == 0
    assert (out / "poses.csv").read_text().startswith("stamp,x,y,z,qx,qy,qz,qw")
    assert bags.read_csv(out)[0] == [STAMPS[i] for i in (0, 1, 2, 4, 7)]
    page = (out / "report.html").read_text()
    assert "<td>0.30</td><td>0.30</td><td>1</td><td>the frame has no readings" in page
    assert page.count("<img") == 3 and "<b>" not in page
    assert "another run's" in refusal(capsys, "replay", tmp_path / "b", "--out", out)


def test_depth_recorded_at_a_fraction_of_its_rate_is_counted(tmp_path):
    entries = in_time(ROS2.chain(), ROS2.infos(), ROS2.images()[::4])
    assert (
        command(bags.write_mcap(tmp_path / "b", entries), tmp_path / "out")["missing_frames"] == 6
    )


def test_a_real_kinect_recording_with_no_box_gives_no_pose(tmp_path):
    recording = files.outside_data("kinect/pyk4a_recording.mkv")
    if recording is None:
        pytest.skip(f"{files.DATA_VARIABLE} does not name a folder with the Kinect recording")
    summary = command(recording, tmp_path)
    assert summary["frames"] >= 1 and summary["tracked"] == 0
