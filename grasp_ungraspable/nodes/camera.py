"""The camera node: depth in, the object's pose and its quality out."""

import posixpath
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from sensor_msgs.msg import CameraInfo, Image, PointCloud2
from std_msgs.msg import String

from grasp_ungraspable.core import objects, settings
from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.hardware.kinect import Kinect
from grasp_ungraspable.nodes import interface, messages
from grasp_ungraspable.nodes.base import GraphNode, Parameters
from grasp_ungraspable.perception import scans
from grasp_ungraspable.perception.clouds import CloudReader
from grasp_ungraspable.perception.lens import Lens
from grasp_ungraspable.perception.messages import read_image, to_millimetres
from grasp_ungraspable.perception.quality import Tuning
from grasp_ungraspable.perception.session import JointHistory, Session
from grasp_ungraspable.perception.tracker import NO_DEPTH

_CLOUD = interface.Topic("points2", "sensor_msgs/msg/PointCloud2", depth=1, sensor=True)
_SILENCE = 0.5  # seconds without a frame before the node says so


@dataclass(frozen=True)
class CameraParameters(Parameters):
    object: str = objects.BOX_0.name
    source: Literal["topic", "cloud", "kinect"] = "topic"
    topic: str = ""  # another driver's depth image or cloud; `camera_info` lies beside an image
    tuning: str = ""  # a file of the tracker's settings


class CameraNode(GraphNode):
    """From any source, the frames that it tracks are on the graph's depth topic, for the bag."""

    PARAMETERS = CameraParameters
    STATUS = interface.CAMERA_STATUS

    def __init__(self, name: str, **ros: Any) -> None:
        super().__init__(name, **ros)
        given, T_base_camera = self.parameters, self.rig.camera.T_base_camera
        tuning = Tuning()
        if given.tuning:
            tuning = settings.validate(Tuning, settings.read_mapping(given.tuning), given.tuning)
        self._session = Session(scans.load_object(given.object), self.rig, tuning)
        self._joints, self._clouds = JointHistory(), CloudReader()
        self._info: CameraInfo | None = None
        self._kinect: Kinect | None = None
        self._relay: tuple[Any, Any] | None = None
        self._reset, self._heard, self._usable = False, -np.inf, -np.inf

        self._poses = self.publisher(interface.OBJECT_POSE)
        self._updates = self.publisher(interface.CAMERA_UPDATES)
        self.publisher(interface.CAMERA_POSE).publish(messages.pose(self.now(), T_base_camera))
        self.serve(interface.CAMERA_RESET, self._forget)
        self.subscribe(interface.JOINT_STATES, self._joints.add)
        self._source = self._connect()
        self.create_timer(0.2, self._report_silence)

    def close(self) -> None:
        if self._kinect:
            self._kinect.close()

    def _connect(self) -> str:
        """Start the source of depth, and return its name."""
        source, resolve = self.parameters.source, self.resolve_topic_name
        default = _CLOUD if source == "cloud" else interface.DEPTH
        try:
            topic = replace(default, name=self.parameters.topic or default.name)
            name = resolve(topic.name)
        except RuntimeError:
            raise InputError(
                f"parameter topic: {self.parameters.topic!r} is not a topic's name"
            ) from None
        if source != "topic" or name != resolve(interface.DEPTH.name):
            self._relay = self.publisher(interface.DEPTH_INFO), self.publisher(interface.DEPTH)
        if source == "kinect":
            self._kinect = Kinect(self.rig.camera.mode)
            self.create_timer(0.005, self._poll_kinect)
            return "the Kinect"
        if source == "cloud":
            self.subscribe(topic, self._guarded(self._on_cloud))
        else:
            beside = posixpath.join(posixpath.dirname(topic.name), "camera_info")
            self.subscribe(replace(interface.DEPTH_INFO, name=beside), self._on_info)
            self.subscribe(topic, self._guarded(self._on_image))
        return name

    def _guarded(self, callback: Callable[[Any], None]) -> Callable[[Any], None]:
        """A bad frame is reported, and the next one is tried."""

        def receive(message: Any) -> None:
            self._heard = self.now()
            try:
                callback(message)
            except InputError as error:
                self.report(messages.ERROR, str(error), frame=self._usable)

        return receive

    def _forget(self) -> str:
        self._reset = True
        return "searching the bin"

    def _on_info(self, info: CameraInfo) -> None:
        self._info = info

    def _on_image(self, image: Image) -> None:
        if self._info is None:
            raise InputError(f"there is no camera_info beside {self._source}")
        self._track(image, self._info)

    def _on_cloud(self, cloud: PointCloud2) -> None:
        frame = self._clouds.read(cloud)
        self._on_array(to_millimetres(frame.depth), frame.lens, frame.stamp)

    def _poll_kinect(self) -> None:
        capture = self._kinect and self._kinect.newest()
        if capture:
            self._guarded(lambda c: self._on_array(c.millimetres, c.lens, c.stamp))(capture)

    def _on_array(self, millimetres: Array, lens: Lens, stamp: float) -> None:
        distortion = np.array(lens.distortion)
        info = messages.camera_info(stamp, millimetres.shape, lens.camera_matrix, distortion)
        self._track(messages.depth_image(stamp, millimetres), info)

    def _track(self, image: Image, info: CameraInfo) -> None:
        frame = read_image(image, info)
        if self._relay:
            self._relay[0].publish(info)
            self._relay[1].publish(image)
        update = self._session.track(frame, self._joints.at(frame.stamp_ns), self._reset)
        self._reset = False
        if update.status != NO_DEPTH:
            self._usable = frame.stamp
        if (T_base_object := update.T_base_object) is not None:
            pose = messages.pose(frame.stamp, T_base_object)
            pose.header.stamp = image.header.stamp
            self._poses.publish(pose)
        self._updates.publish(String(data=update.to_text()))
        fit = (
            {key: round(value, 4) for key, value in vars(update.fit).items()} if update.fit else {}
        )
        level = messages.OK if update.tracked else messages.WARN
        self.report(
            level, update.status, frame=self._usable, milliseconds=update.milliseconds, **fit
        )

    def _report_silence(self) -> None:
        if not 0 <= self.now() - self._heard <= _SILENCE:
            problem = self._kinect.problem if self._kinect else ""
            self.report(
                messages.ERROR, problem or f"no depth from {self._source}", frame=self._usable
            )
