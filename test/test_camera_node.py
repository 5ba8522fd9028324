"""The camera node over DDS, with each kind of source, and the decoding that replay shares."""

import array
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pivots
import pytest
from pivots import HOME
from sensor_msgs.msg import JointState, PointCloud2, PointField

from grasp_ungraspable import Rig
from grasp_ungraspable.core import panda, poses
from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.core.objects import BOX_0
from grasp_ungraspable.hardware.kinect import Capture
from grasp_ungraspable.nodes import camera as camera_node
from grasp_ungraspable.nodes import interface, messages
from grasp_ungraspable.nodes.graph import Graph
from grasp_ungraspable.nodes.lockstep import Lockstep
from grasp_ungraspable.perception.clouds import CloudReader
from grasp_ungraspable.perception.messages import read_image, to_metres
from grasp_ungraspable.perception.session import JointHistory, Session, Update
from grasp_ungraspable.sim.depth import DepthCamera

FLAT = pivots.resting(BOX_0, yaw=0.2)
CAMERA = DepthCamera(Rig(), BOX_0)
DEPTH = CAMERA.render(HOME, T_base_object=FLAT)
INFO = messages.camera_info(0.0, DEPTH.shape, CAMERA.camera_matrix, CAMERA.distortion)


def image(values, encoding, padding=0, stamp=1.0):
    message = messages.depth_image(stamp, DEPTH)
    rows = np.pad(values, ((0, 0), (0, padding)))
    message.encoding, message.step = encoding, rows.strides[0]
    message.is_bigendian = int(values.dtype.byteorder == ">")
    message.data = array.array("B", rows.astype(values.dtype).tobytes())
    return message


def cloud(organized=True, T_cloud_camera=None, stamp=1.0):
    """With NaN for no reading, and other fields before and after."""
    xyz = CAMERA.lens.rays(DEPTH.shape) * np.where(DEPTH, to_metres(DEPTH), np.nan)[..., None]
    if T_cloud_camera is not None:
        xyz = poses.transform(T_cloud_camera, xyz)
    if not organized:
        xyz = np.random.default_rng(0).permutation(xyz[DEPTH > 0])[None]
    rows = np.pad(xyz, ((0, 0), (0, 0), (1, 2))).astype("<f4")
    names = ("intensity", "x", "y", "z", "rgb")
    return PointCloud2(
        header=messages.header(stamp, "some_frame"),
        height=rows.shape[0],
        width=rows.shape[1],
        fields=[PointField(name=n, offset=4 * i, datatype=7, count=1) for i, n in enumerate(names)],
        point_step=24,
        row_step=24 * rows.shape[1],
        data=array.array("B", rows.tobytes()),
    )


def pose_from(frame):
    return Session(BOX_0, Rig()).track(frame, None).T_base_object


def test_field_millimetres_and_float_metres_give_the_same_pose():
    expected = pose_from(read_image(image(DEPTH, "16UC1"), INFO))
    metres = np.where(DEPTH, DEPTH / 1000, np.nan)
    for message in (
        image(DEPTH.astype(">u2"), "mono16", padding=3),
        image(metres.astype("<f4"), "32FC1"),
        image(DEPTH * np.float32(0.001), "32FC1"),
        image(metres.astype(">f4"), "32FC1", padding=1),
    ):
        assert poses.distance(pose_from(read_image(message, INFO)), expected)[0] < 1e-4


@pytest.mark.parametrize("organized", [True, False])
@pytest.mark.parametrize("T_cloud_camera", [None, CAMERA.T_base_camera])
def test_a_cloud_gives_the_images_pose(organized, T_cloud_camera):
    reader = CloudReader(None if T_cloud_camera is None else poses.inverse(T_cloud_camera))
    T = pose_from(reader.read(cloud(organized, T_cloud_camera)))
    metres, radians = poses.distance(T, pose_from(read_image(image(DEPTH, "16UC1"), INFO)))
    assert metres < 0.001 and np.degrees(radians) < (0.5 if organized else 1)


def test_bad_messages_are_named():
    short, small = image(DEPTH, "16UC1"), messages.camera_info(0, (288, 320), np.eye(3), [0] * 8)
    short.data = short.data[:1000]
    fisheye = messages.camera_info(0, DEPTH.shape, np.eye(3), [0.1] * 4)
    fisheye.distortion_model = "equidistant"
    blank = messages.camera_info(0, DEPTH.shape, np.zeros((3, 3)), [])
    for message, info, cause in [
        (image(DEPTH, "rgb8"), INFO, "unknown encoding 'rgb8'"),
        (short, INFO, "cut short"),
        (image(DEPTH, "16UC1"), small, "another camera's"),
        (image(DEPTH, "16UC1"), fisheye, "equidistant"),
        (image(DEPTH, "16UC1"), blank, "no calibration"),
    ]:
        with pytest.raises(InputError, match=cause):
            read_image(message, info)
    with pytest.raises(InputError, match="not a camera's optical frame"):
        CloudReader().read(cloud(T_cloud_camera=CAMERA.T_base_camera))
    with pytest.raises(InputError, match="no float x, y and z"):
        CloudReader().read(PointCloud2())


def test_joints_are_those_of_the_frames_time_whatever_their_order_and_prefix():
    history, names = JointHistory(), [f"fr3_joint{i}" for i in range(7, 0, -1)]
    history.add(JointState(name=["fr3_finger_joint1"], position=[0.01]))
    for stamp in (10.0, 10.1):
        angles = [i + stamp - 10 for i in range(7, 0, -1)]
        history.add(JointState(header=messages.header(stamp), name=names, position=angles))
    assert history.at(10_025_000_000) == pytest.approx([*np.arange(1, 8) + 0.025, 0.02])
    assert history.at(10_200_000_000)[0] == pytest.approx(1.1)
    assert history.at(10_300_000_000) is None


def test_the_trackers_record_opens_and_a_newer_one_is_refused():
    text = (Path(__file__).parent / "samples" / "tracker-update-v1.json").read_text()
    update = Update.from_text(text)
    assert update.tracked and Update.from_text(update.to_text()) == update
    with pytest.raises(InputError, match="version 2"):
        Update.from_text(text.replace('"version": 1', '"version": 2'))


@pytest.fixture
def start():
    """`start(**parameters)` runs the node alone: the run, a node beside it, and what it says."""
    with ExitStack() as stack:

        def started(**parameters):
            run = stack.enter_context(Lockstep(Graph.isolated("test", {"camera": parameters})))
            node, said = run.add_listener(), {}
            for topic in (
                interface.OBJECT_POSE,
                interface.CAMERA_STATUS,
                interface.CAMERA_UPDATES,
                interface.DEPTH,
                interface.DEPTH_INFO,
            ):
                node.subscribe(topic, said.setdefault(topic, []).append)
            run.tick()
            return run, node, said

        yield started


def send(run, publisher, message):
    publisher.publish(message)
    run.settle()


def last_status(said):
    return messages.read_status(said[interface.CAMERA_STATUS][-1])


def test_it_publishes_poses_at_capture_time_and_its_record_replays_exactly(start):
    run, node, said = start()
    depth, arm = node.publisher(interface.DEPTH), node.publisher(interface.JOINT_STATES)
    send(run, node.publisher(interface.DEPTH_INFO), INFO)
    for index, (joints, T) in enumerate(pivots.pivot(BOX_0, 8)):
        stamp = run.now - 0.06
        send(run, arm, messages.joint_states(stamp, joints, np.zeros(7), panda.GRIPPER_WIDTH))
        send(run, arm, messages.joint_states(run.now, HOME, np.zeros(7), panda.GRIPPER_WIDTH))
        if index == 4:
            assert run.ask(interface.CAMERA_RESET)[0]
        send(run, depth, messages.depth_image(stamp, CAMERA.render(joints, T_base_object=T)))
        pose = said[interface.OBJECT_POSE][index]
        assert messages.stamp_of(pose) == pytest.approx(stamp)
        assert poses.distance(messages.read_pose(pose), T)[0] < 0.004
        assert Update.from_text(said[interface.CAMERA_UPDATES][-1].data).arm[:7] == tuple(joints)
        run.tick()
    assert last_status(said).level == messages.OK and float(last_status(said).values["seen"]) > 0.5

    updates = [Update.from_text(text.data) for text in said[interface.CAMERA_UPDATES]]
    session = Session(BOX_0, Rig())
    assert [update.index for update in updates if update.reset] == [4]
    for live, message in zip(updates, said[interface.DEPTH], strict=True):
        assert session.track(read_image(message, INFO), live.arm, live.reset).pose == live.pose


def test_it_outlives_bad_frames_and_says_why_there_is_no_pose(start):
    run, node, said = start()
    depth = node.publisher(interface.DEPTH)
    run.run(1)
    assert "no depth from" in last_status(said).message
    send(run, depth, image(DEPTH, "16UC1"))
    assert "no camera_info" in last_status(said).message
    send(run, node.publisher(interface.DEPTH_INFO), INFO)
    for message, level, cause in [
        (image(DEPTH, "bgra8"), messages.ERROR, "unknown encoding"),
        (image(0 * DEPTH, "16UC1"), messages.WARN, "no readings"),
        (image(CAMERA.render(HOME), "16UC1", stamp=2.0), messages.WARN, "nothing in view"),
    ]:
        send(run, depth, message)
        assert last_status(said).level == level and cause in last_status(said).message
    assert not said[interface.OBJECT_POSE]
    send(run, depth, image(DEPTH, "16UC1", stamp=3.0))
    assert len(said[interface.OBJECT_POSE]) == 1


@pytest.mark.parametrize("source", ["topic", "cloud", "kinect"])
def test_another_source_is_tracked_and_relayed_for_the_bag(start, source, monkeypatch):
    captures = []

    class Kinect:
        problem, close = "unplugged", list

        def __init__(self, mode):
            self.newest = lambda: captures.pop() if captures else None

    monkeypatch.setattr(camera_node, "Kinect", Kinect)
    run, node, said = start(source=source, topic="femto/depth/data")
    if source == "topic":
        send(
            run,
            node.publisher(interface.Topic("femto/depth/camera_info", interface.DEPTH_INFO.type)),
            INFO,
        )
        send(
            run,
            node.publisher(interface.Topic("femto/depth/data", interface.DEPTH.type)),
            image(DEPTH, "16UC1"),
        )
    elif source == "cloud":
        send(
            run,
            node.publisher(interface.Topic("femto/depth/data", "sensor_msgs/msg/PointCloud2")),
            cloud(),
        )
    else:
        captures.append(Capture(DEPTH, CAMERA.lens, 1.0))
    run.run(1)
    ((pose,), (relayed,), (info,)) = (
        said[t] for t in (interface.OBJECT_POSE, interface.DEPTH, interface.DEPTH_INFO)
    )
    assert (
        poses.distance(messages.read_pose(pose), FLAT)[0] < 0.004 and messages.stamp_of(pose) == 1.0
    )
    assert pose_from(read_image(relayed, info)) == pytest.approx(
        messages.read_pose(pose), abs=1e-12
    )
    assert ("unplugged" if source == "kinect" else "femto/depth/data") in last_status(said).message


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"object": "15x20"}, "15x20"),
        ({"source": "webcam"}, "source"),
        ({"topic": "a b"}, "'a b'"),
        ({"tuning": "gone.yaml"}, "gone.yaml"),
    ],
)
def test_a_bad_parameter_is_named(start, parameters, cause):
    with pytest.raises(InputError, match=cause):
        start(**parameters)
