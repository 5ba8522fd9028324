"""Bags as other software writes them: through rosbags and mcap, never through our own writer."""

import io
from functools import cache

import numpy as np
import pivots
from mcap.writer import Writer as McapWriter
from PIL import Image
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from grasp_ungraspable.cli.main import main
from grasp_ungraspable.core import poses
from grasp_ungraspable.core.objects import BOX_0
from grasp_ungraspable.core.rig import Camera, Rig
from grasp_ungraspable.sim.depth import DepthCamera

T_BASE_CAMERA = poses.look_at((0.35, 0.6, 0.6), (0.62, 0, 0.1))  # not the default rig's side
RIG = Rig(
    camera=Camera(
        tuple(T_BASE_CAMERA[:3, 3].tolist()),
        tuple(poses.to_quaternion(T_BASE_CAMERA).tolist()),
        "nfov_binned",
    )
)
FIRST, PERIOD, FRAMES = 1_700_000_000_123_456_789, 100_000_000, 8
STAMPS = [FIRST + PERIOD * i for i in range(FRAMES)]
OPTICAL = "cam_depth_optical_frame"


@cache
def film():
    """The lens, and each frame's millimetres, joints and true pose."""
    camera = DepthCamera(RIG, BOX_0, seed=3)
    staged = pivots.pivot(BOX_0, FRAMES, top=0.5)
    return camera.lens, [(camera.render(q, 0.08, T), q, T) for q, T in staged]


@cache
def store(ros1=False):
    types = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_JAZZY)
    if ros1:
        text = "geometry_msgs/TransformStamped[] transforms"
        types.register(get_types_from_msg(text, "tf2_msgs/msg/TFMessage"))
    return types


class Messages:
    """Each method returns (topic, time, message) entries."""

    def __init__(self, ros1=False):
        self.ros1 = ros1

    def new(self, name, *args, **fields):
        return store(self.ros1).types[name.replace("/", "/msg/")](*args, **fields)

    def header(self, stamp, frame=OPTICAL):
        time = self.new("builtin_interfaces/Time", *divmod(stamp, 10**9))
        return self.new("std_msgs/Header", *[0] * self.ros1, time, frame)

    def images(self, topic="/cam/depth/image", encoding="16UC1", frame=OPTICAL):
        entries = []
        for stamp, (millimetres, _, _) in zip(STAMPS, film()[1], strict=True):
            values = millimetres
            if encoding == "32FC1":
                values = np.where(millimetres > 0, millimetres / 1000, np.nan).astype("<f4")
            layout = *values.shape, encoding, 0, values.strides[0], values.view("u1").ravel()
            image = self.new("sensor_msgs/Image", self.header(stamp, frame), *layout)
            entries.append((topic, stamp + 30_000_000, image))
        return entries

    def packed_images(self, topic="/cam/depth/image/compressedDepth"):
        entries = []
        for stamp, (millimetres, _, _) in zip(STAMPS, film()[1], strict=True):
            png = io.BytesIO()
            Image.fromarray(millimetres).save(png, "PNG", compress_level=1)
            data = np.frombuffer(bytes(12) + png.getvalue(), "u1")
            fields = self.header(stamp), "16UC1; compressedDepth png", data
            entries.append((topic, stamp, self.new("sensor_msgs/CompressedImage", *fields)))
        return entries

    def infos(self, topic="/cam/depth/camera_info", frame=OPTICAL):
        lens, frames = film()
        K, roi = lens.camera_matrix, self.new("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
        optics = np.array(lens.distortion), K.ravel(), np.eye(3).ravel(), np.zeros(12)
        fields = *frames[0][0].shape, "rational_polynomial", *optics, 0, 0, roi
        return [
            (topic, stamp, self.new("sensor_msgs/CameraInfo", self.header(stamp, frame), *fields))
            for stamp in STAMPS
        ]

    def clouds(self, topic="/points2", frame=OPTICAL, T_frame_camera=None, organized=True):
        """With NaNs, and other fields before and after x, y and z."""
        lens, frames = film()
        names = ("intensity", "x", "y", "z", "rgb")
        fields = [self.new("sensor_msgs/PointField", n, 4 * i, 7, 1) for i, n in enumerate(names)]
        entries = []
        for stamp, (mm, _, _) in zip(STAMPS, frames, strict=True):
            xyz = lens.rays(mm.shape) * np.where(mm > 0, mm / 1000, np.nan)[..., None]
            xyz = xyz if T_frame_camera is None else poses.transform(T_frame_camera, xyz)
            xyz = xyz if organized else xyz[mm > 0][None]
            data = np.pad(xyz, ((0, 0), (0, 0), (1, 1)), constant_values=7).astype("<f4")
            layout = *xyz.shape[:2], fields, False, 20, data.strides[0], data.view("u1").ravel()
            cloud = self.new("sensor_msgs/PointCloud2", self.header(stamp, frame), *layout, False)
            entries.append((topic, stamp, cloud))
        return entries

    def joints(self, topic="/franka/joint_states"):
        names, none = [f"panda_joint{i}" for i in range(7, 0, -1)], np.zeros(0)
        states = (
            (
                stamp,
                self.new(
                    "sensor_msgs/JointState",
                    self.header(stamp, ""),
                    names,
                    q[::-1].copy(),
                    none,
                    none,
                ),
            )
            for stamp, (_, q, _) in zip(STAMPS, film()[1], strict=True)
        )
        return [(topic, stamp, state) for stamp, state in states]

    def tf(self, *edges, topic="/tf_static", time=FIRST):
        """Each edge is (parent, child, T_parent_child)."""
        stamped = []
        for parent, child, T in edges:
            shift = self.new("geometry_msgs/Vector3", *T[:3, 3])
            turn = self.new("geometry_msgs/Quaternion", *poses.to_quaternion(T))
            fields = self.header(0, parent), child, self.new("geometry_msgs/Transform", shift, turn)
            stamped.append(self.new("geometry_msgs/TransformStamped", *fields))
        return [(topic, time, self.new("tf2_msgs/TFMessage", stamped))]

    def chain(self, topic="/tf_static", time=FIRST, slash=""):
        """Up from the robot to the world, then down through the camera's body, in two messages."""
        T_world_base = poses.pose((1, 2, 0.7), poses.from_rotvec((0, 0, 2)))
        T_link_optical = poses.pose((0, 0.02, 0), [[0, 0, 1], [-1, 0, 0], [0, -1, 0]])
        T_world_link = T_world_base @ T_BASE_CAMERA @ poses.inverse(T_link_optical)
        world, link, options = slash + "world", slash + "cam_link", {"topic": topic, "time": time}
        return [
            *self.tf((world, slash + "panda_link0", T_world_base), **options),
            *self.tf((world, link, T_world_link), (link, OPTICAL, T_link_optical), **options),
        ]

    def usual(self, encoding="16UC1"):
        return in_time(self.chain(), self.joints(), self.infos(), self.images(encoding=encoding))


def in_time(*groups):
    return sorted((entry for group in groups for entry in group), key=lambda entry: entry[1])


def _fill(writer, entries, ros1):
    types, connections = store(ros1), {}
    serialize = types.serialize_ros1 if ros1 else types.serialize_cdr
    with writer:
        for topic, time, message in entries:
            kind = message.__msgtype__
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, kind, typestore=types)
            writer.write(connections[topic], time, serialize(message, kind))


def write_rosbag2(path, entries, storage="MCAP", compression="NONE"):
    writer = rosbag2.Writer(path, version=8, storage_plugin=rosbag2.StoragePlugin[storage])
    writer.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
    _fill(writer, entries, ros1=False)
    return path


def write_rosbag1(path, entries, compression=None):
    writer = rosbag1.Writer(path)
    if compression:
        writer.set_compression(rosbag1.Writer.CompressionFormat[compression])
    _fill(writer, entries, ros1=True)
    return path


def write_mcap(path, entries, **options):
    """A lone file, with no message definitions."""
    with path.open("wb") as file:
        writer, channels = McapWriter(file, **{"chunk_size": 100_000, **options}), {}
        writer.start()
        for topic, time, message in entries:
            kind = message.__msgtype__
            if topic not in channels:
                schema = writer.register_schema(kind, "", b"")
                channels[topic] = writer.register_channel(topic, "cdr", schema)
            data = bytes(store().serialize_cdr(message, kind))
            writer.add_message(channels[topic], time, data, time)
        writer.finish()
    return path


def read_csv(folder):
    """The stamps in ns, and the poses."""
    rows = [line.split(",") for line in (folder / "poses.csv").read_text().splitlines()[1:]]
    values = np.array([row[1:8] for row in rows], float).reshape(-1, 7)
    return [int(row[0].replace(".", "")) for row in rows], values


def refusal(capsys, *arguments):
    """The one line with which the command fails."""
    assert main([str(argument) for argument in arguments]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    return line
