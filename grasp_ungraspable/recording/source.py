"""A recording made ready to track: its frames, and the rig, object and joints that go with them."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from grasp_ungraspable.core import objects, poses, settings
from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.core.rig import Rig
from grasp_ungraspable.perception import messages, mkv, scans
from grasp_ungraspable.perception.messages import Frame
from grasp_ungraspable.perception.quality import Tuning
from grasp_ungraspable.perception.session import MAX_JOINT_AGE, JointHistory
from grasp_ungraspable.recording import depth_topics, transforms
from grasp_ungraspable.recording.bag import Bag
from grasp_ungraspable.recording.run_settings import RunSettings

JOINT_STATE = "sensor_msgs/msg/JointState"


@dataclass(frozen=True)
class SourceOptions(settings.Settings):
    """What is left empty comes from the bag."""

    bag: str = field(default="", metadata={"help": "a bag's folder or file, or a Kinect's .mkv"})
    object: str = field(default="", metadata={"help": "a size, a scan, or an added object"})
    rig: str = field(default="", metadata={"help": "a rig file"})
    topic: str = field(
        default="", metadata={"help": "the depth image or cloud, if there are several"}
    )
    camera_info: str = field(
        default="", metadata={"help": "its topic, if it is not beside the image"}
    )
    tuning: str = field(default="", metadata={"help": "a file of the tracker's settings"})
    use_tf: bool = field(
        default=True, metadata={"help": "false takes the camera's pose from the rig"}
    )


class Shot(NamedTuple):
    stamp_ns: int
    logged_ns: int
    frame: Frame | None
    problem: str = ""  # why there is no frame


def read_tuning(path: Path | str) -> Tuning:
    return settings.validate(Tuning, settings.read_mapping(path), path)


class Source:
    """Opening checks all it can. `facts` says what was chosen, and `warnings` what to doubt."""

    def __init__(self, options: SourceOptions) -> None:
        if not options.bag:
            raise InputError("no bag is given")
        self.options, self.path = options, Path(options.bag).expanduser()
        self._warnings: list[str] = []
        self.bag = self._film = self.run = None
        if self.path.suffix.lower() == ".mkv":
            self._film = mkv.Recording(self.path)
        else:
            self.bag = Bag(self.path)
            self.run = RunSettings.of(self.bag)
        run = self.run or RunSettings()
        self.rig = Rig.load(options.rig) if options.rig else run.rig
        self.knows_rig = bool(options.rig or self.run)
        self.object = options.object or run.object or objects.BOX_0.name
        try:
            self.shape = scans.load_object(self.object)
        except InputError as error:
            raise InputError(f"{error}{'' if options.object else '; give --object'}") from None
        self.tuning = settings.validate(Tuning, run.tuning, self.path)
        if options.tuning:
            self.tuning = read_tuning(options.tuning)
        self.facts = {"recording": str(self.path), "object": self.shape.name}
        if not (options.object or run.object):
            self._warnings.append(f"looking for the default {self.object} box: give --object")
        self.count: int | None = None  # of frames, if it is known
        self.announced = 0  # how many frames the camera is known to have sent
        self._place_camera(self._open_depth(self.bag) if self.bag else None)

    @property
    def warnings(self) -> list[str]:
        cut = [f"{self.path} is truncated"] if self._film and self._film.truncated else []
        return [*self._warnings, *cut, *(self.bag.problems if self.bag else ())]

    def shots(self) -> Iterator[Shot]:
        if self._film:
            yield from (
                Shot(frame.stamp_ns, frame.stamp_ns, frame) for frame in self._film.frames()
            )
        for _, logged, message in self.bag.messages([self._topic]) if self.bag else ():
            stamp = messages.stamp_ns(message) or logged  # some drivers leave it at zero
            try:
                yield Shot(stamp, logged, replace(self._decode(message), stamp_ns=stamp))
            except InputError as error:
                yield Shot(stamp, logged, None, str(error))

    def _open_depth(self, bag: Bag) -> Array | None:
        """Choose the topics, and return T_base_camera if the bag's transforms give it."""
        self._topic, others = depth_topics.choose_depth(bag, self.options.topic)
        self.facts["depth"] = self._topic + f" (not {', '.join(others)})" * bool(others)
        self.count = bag.topics[self._topic].messages
        frame = depth_topics.frame_of(bag, self._topic)
        tree = transforms.fixed_transforms(bag) if self.options.use_tf else {}
        T_base_frame = transforms.locate(bag, tree, frame)
        if T_base_frame is None and self.options.use_tf and not self.options.rig:
            tree = transforms.fixed_transforms(bag, repeated=True)
            T_base_frame = transforms.locate(bag, tree, frame)

        if bag.topics[self._topic].type != depth_topics.CLOUD:
            info = depth_topics.choose_info(bag, self._topic, self.options.camera_info)
            self.facts["camera info"], self.announced = info, bag.topics[info].messages
            self._decode = depth_topics.image_decoder(bag, self._topic, info)
            return T_base_frame
        options = [np.eye(4), depth_topics.T_LINK_OPTICAL]
        if frame in transforms.BASE_FRAMES:  # moved there already, so the camera is elsewhere
            named = sorted((n for n in tree if "optical" in n), key=lambda n: "depth" not in n)
            located = (transforms.locate(bag, tree, name) for name in named)
            options = [*(T for T in located if T is not None), self.rig.camera.T_base_camera]
        self._decode, T_frame_camera = depth_topics.cloud_decoder(bag, self._topic, options)
        from_rig = frame in transforms.BASE_FRAMES and T_frame_camera is options[-1]
        return None if T_base_frame is None or from_rig else T_base_frame @ T_frame_camera

    def _place_camera(self, T_base_camera: Array | None) -> None:
        camera = self.rig.camera
        if T_base_camera is None:
            given = self.options.rig or ("the bag's rig" if self.run else "the default rig")
            self.facts["camera pose"] = given
            if not self.knows_rig:
                self._warnings.append(
                    "no static transform joins the camera to panda_link0, so its pose is the "
                    "default rig's: give --rig"
                )
            return
        self.facts["camera pose"] = "the bag's transforms"
        if np.abs(T_base_camera - camera.T_base_camera).max() < 1e-9:
            return  # the rig's own digits make a replay exact
        position, turn = T_base_camera[:3, 3].tolist(), poses.to_quaternion(T_base_camera).tolist()
        try:
            moved = replace(camera, position=tuple(position), quaternion_xyzw=tuple(turn))
        except InputError as error:
            raise InputError(f"{self.path}: the camera's transform: {error}") from None
        self.rig = replace(self.rig, camera=moved)
        if self.options.rig:
            self.facts["camera pose"] += f", not {self.options.rig} (see --no-tf)"


class Joints:
    """The arm at each frame's time, read from the bag just ahead of the frames."""

    def __init__(self, bag: Bag | None) -> None:
        topics = bag.of_type(JOINT_STATE) if bag else []
        self.topics = [
            t for t in topics if not any(w in t for w in ("target", "desired", "command"))
        ]
        self._messages = bag.messages(self.topics) if bag else iter(())
        self._history = JointHistory()
        self._last = deque([-1], maxlen=2)  # stamps; two, lest one wild one end the reading

    def at(self, stamp_ns: int) -> tuple[float, ...] | None:
        while min(self._last) < stamp_ns + MAX_JOINT_AGE * 1e9:
            if (entry := next(self._messages, None)) is None:
                break
            self._history.add(entry[2])
            self._last.append(messages.stamp_ns(entry[2]))
        return self._history.at(stamp_ns)
