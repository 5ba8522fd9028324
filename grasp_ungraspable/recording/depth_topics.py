"""Which of a bag's topics hold the depth and its camera info, and decoding them into frames."""

import io
import posixpath
import re
from collections.abc import Callable
from dataclasses import replace
from itertools import islice
from types import SimpleNamespace
from typing import Any

import numpy as np
from PIL import Image

from grasp_ungraspable.core import poses
from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.perception import messages
from grasp_ungraspable.perception.clouds import CloudReader
from grasp_ungraspable.perception.messages import Frame
from grasp_ungraspable.recording.bag import Bag

IMAGE, PACKED = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"
CLOUD, INFO = "sensor_msgs/msg/PointCloud2", "sensor_msgs/msg/CameraInfo"
Decode = Callable[[Any], Frame]
_DEPTH_ENCODINGS = ("16UC1", "mono16", "32FC1", "64FC1")
_INFRARED = re.compile(r"(^|[/_])(ir|infra\w*|confidence|amplitude)($|[/_])")
_TRIES = 30  # a camera's first messages may be blank
T_LINK_OPTICAL = poses.pose(rotation=[[0, 0, 1], [-1, 0, 0], [0, -1, 0]])  # REP 103


def choose_depth(bag: Bag, asked: str = "") -> tuple[str, list[str]]:
    """The depth topic, and any others. An image is preferred to the cloud that is made from it."""
    images, clouds = bag.of_type(IMAGE, PACKED), bag.of_type(CLOUD)
    if asked:
        return _named(bag, asked, images + clouds, "depth image or cloud"), []
    encodings = {topic: _usual_encoding(bag, topic) for topic in images}
    depths = [t for t in images if encodings[t] in _DEPTH_ENCODINGS and not _INFRARED.search(t)]
    depths = [t for t in depths if posixpath.dirname(t) not in depths]  # its compressed copy
    best = (depths if bag.of_type(INFO) else []) or clouds or depths
    if len(best) > 1:
        raise bag.error(f"has several depth topics; choose one with --topic: {', '.join(best)}")
    if best:
        return best[0], [topic for topic in depths + clouds if topic != best[0]]
    if images:
        found = ", ".join(f"{topic} is {encodings[topic]}" for topic in images[:6])
        raise bag.error(f"has no depth image with a known encoding (16UC1 or 32FC1): {found}")
    held = ", ".join(islice(bag.topics, 12))
    raise bag.error(f"has no depth topic (Image or PointCloud2); its topics are {held}")


def choose_info(bag: Bag, topic: str, asked: str = "") -> str:
    """The camera info beside the image, or else the only one in the image's frame."""
    infos = bag.of_type(INFO)
    if asked:
        return _named(bag, asked, infos, "camera info")
    image = topic if bag.topics[topic].type == IMAGE else posixpath.dirname(topic)
    beside = posixpath.join(posixpath.dirname(image), "camera_info")
    frame = frame_of(bag, topic)
    alike = [info for info in infos if frame_of(bag, info) in (frame, "")]
    if beside in alike or len(alike) == 1:
        return beside if beside in alike else alike[0]
    if beside in infos:
        return beside
    choice = f"; choose one with --camera-info: {', '.join(infos)}" if infos else ""
    raise bag.error(f"has no camera_info topic (CameraInfo) for {topic}{choice}")


def frame_of(bag: Bag, topic: str) -> str:
    message = bag.first(topic)
    return message.header.frame_id.lstrip("/") if message else ""


def image_decoder(bag: Bag, topic: str, info_topic: str) -> Decode:
    infos = [info for _, _, info in islice(bag.messages([info_topic]), _TRIES)]
    if not infos:
        raise bag.error(f"has no readable message on {info_topic}")
    info = next((info for info in infos if info.k[0] > 0), infos[0])
    if "image_rect" in topic and np.any(info.p):  # its lens has been undone already
        info = replace(info, k=np.reshape(info.p, (3, 4))[:, :3].ravel(), d=np.zeros(0))
    if bag.topics[topic].type == PACKED:
        return lambda packed: messages.read_image(_unpacked(packed), info)
    return lambda image: messages.read_image(image, info)


def cloud_decoder(bag: Bag, topic: str, options: list[Array]) -> tuple[Decode, Array]:
    """With the first of these T_cloud_camera that has the points in front of the camera."""
    problem = "it has no readable message"
    for _, _, cloud in islice(bag.messages([topic]), _TRIES):
        for T_cloud_camera in options:
            same = np.array_equal(T_cloud_camera, np.eye(4))
            reader = CloudReader(None if same else poses.inverse(T_cloud_camera))
            try:
                reader.read(cloud)
            except InputError as error:
                problem = str(error)
            else:
                return reader.read, T_cloud_camera
    raise bag.error(f"has no usable cloud on {topic}: {problem}")


def _named(bag: Bag, asked: str, topics: list[str], kind: str) -> str:
    for topic in topics:
        if topic.lstrip("/") == asked.lstrip("/"):
            return topic
    raise bag.error(f"has no {kind} topic {asked}; it has {', '.join(topics) or 'none'}")


def _usual_encoding(bag: Bag, topic: str) -> str:
    first = [_encoding(image) for _, _, image in islice(bag.messages([topic]), 3)]
    return max(first, key=first.count, default="unreadable")


def _encoding(image: Any) -> str:
    if hasattr(image, "encoding"):
        return str(image.encoding)
    return str(
        image.format.partition(";")[0] if "compressedDepth" in image.format else image.format
    )


def _unpacked(packed: Any) -> SimpleNamespace:
    """image_transport's compressedDepth as an Image: twelve bytes of parameters, then a PNG."""
    data = bytes(packed.data)
    try:
        values = np.asarray(Image.open(io.BytesIO(data[12:]), formats=["PNG"])).astype("<u2")
        rows, columns = values.shape
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        raise InputError(f"the image in the format {packed.format!r} is no depth PNG") from None
    encoding = _encoding(packed)
    if encoding == "32FC1":  # quantized inverse depth
        a, b = np.frombuffer(data, "<f4", 2, offset=4)
        values = np.divide(a, values - b, out=np.zeros(values.shape, "<f4"), where=values > 0)
    layout = {"height": rows, "width": columns, "step": values.strides[0], "is_bigendian": False}
    return SimpleNamespace(header=packed.header, encoding=encoding, data=values.tobytes(), **layout)
