"""What the camera node and replay share: all that lies between the messages and the tracker."""

import json
import time
from bisect import bisect_left
from collections import deque
from dataclasses import dataclass
from typing import Any

import numpy as np

from grasp_ungraspable.core import panda, poses, settings
from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.core.objects import Shape
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.core.rig import Rig
from grasp_ungraspable.perception import messages
from grasp_ungraspable.perception.messages import Frame
from grasp_ungraspable.perception.quality import TRACKING, Fit, Tuning
from grasp_ungraspable.perception.tracker import Tracker

VERSION = 1
MAX_JOINT_AGE = 0.15  # seconds between a frame and the nearest joint sample
_ARM = tuple(f"joint{i}" for i in range(1, 8))


class JointHistory:
    """The arm's last few seconds, from JointState messages of any prefix and order of names."""

    def __init__(self) -> None:
        self._stamps: deque[int] = deque(maxlen=4000)
        self._samples: deque[list[float]] = deque(maxlen=4000)
        self._width = panda.GRIPPER_WIDTH

    def add(self, message: Any) -> None:
        """A message may hold the arm, the fingers or both. Anything else is ignored."""
        known = {
            ("finger" if "finger" in name else "") + name.rpartition("_")[2]: float(position)
            for name, position in zip(message.name, message.position, strict=False)
            if np.isfinite(position)
        }
        if "fingerjoint1" in known:
            self._width = known["fingerjoint1"] + known.get("fingerjoint2", known["fingerjoint1"])
        if not all(joint in known for joint in _ARM):
            return
        stamp = messages.stamp_ns(message)
        while self._stamps and self._stamps[-1] >= stamp:  # time went back, as when a bag loops
            self._stamps.pop()
            self._samples.pop()
        self._stamps.append(stamp)
        self._samples.append([*(known[joint] for joint in _ARM), self._width])

    def at(self, stamp_ns: int) -> tuple[float, ...] | None:
        """The seven angles and the gripper's width then, or None if no sample is near in time."""
        after = bisect_left(self._stamps, stamp_ns)
        around = [i for i in (after - 1, after) if 0 <= i < len(self._stamps)]
        near = [i for i in around if abs(self._stamps[i] - stamp_ns) <= MAX_JOINT_AGE * 1e9]
        if not near:
            return None
        first, last = near[0], near[-1]
        share = (stamp_ns - self._stamps[first]) / (self._stamps[last] - self._stamps[first] or 1)
        pairs = zip(self._samples[first], self._samples[last], strict=True)
        return tuple((1 - share) * a + share * b for a, b in pairs)  # exact at both ends


@dataclass(frozen=True)
class Update(settings.Settings):
    """One frame: all that the tracker was given besides the image, and all that it answered."""

    index: int  # counts the session's frames from 0
    stamp_ns: int
    arm: tuple[float, ...] | None  # seven angles and the gripper's width
    reset: bool  # whether the tracker forgot the object just before
    status: str
    pose: tuple[float, ...] | None  # the best try, good or not: x, y, z, qx, qy, qz, qw
    fit: Fit | None
    milliseconds: float  # of CPU

    @property
    def tracked(self) -> bool:
        return self.status == TRACKING

    @property
    def T_base_attempt(self) -> Array | None:
        return None if self.pose is None else poses.from_quaternion(self.pose[:3], self.pose[3:])

    @property
    def T_base_object(self) -> Array | None:
        return self.T_base_attempt if self.tracked else None

    def to_text(self) -> str:
        return json.dumps({"version": VERSION, **vars(self), "fit": self.fit and vars(self.fit)})

    @classmethod
    def from_text(cls, text: str) -> "Update":
        source = "the tracker's record"
        try:
            data = dict(json.loads(text))
        except (TypeError, ValueError):
            raise InputError(f"{source} is not a JSON object") from None
        settings.take_version(data, VERSION, source)
        return settings.validate(cls, data, source)


class Session:
    """Tracks frames in turn. The same frames, `arm`s and `reset`s give the same poses."""

    def __init__(
        self,
        shape: Shape,
        rig: Rig,
        tuning: Tuning | None = None,
        T_base_camera: Array | None = None,
        in_bin: bool = True,
    ) -> None:
        self._shape, self._rig, self._tuning = shape, rig, tuning
        self._T_base_camera = rig.camera.T_base_camera if T_base_camera is None else T_base_camera
        self._bin = rig.bin if in_bin else None
        self._template = Tracker(shape, np.eye(3), np.eye(4)).template  # which compiles it, too
        self._tracker: Tracker | None = None
        self._count = 0

    def track(self, frame: Frame, arm: tuple[float, ...] | None, reset: bool = False) -> Update:
        began, lens = time.thread_time(), frame.lens
        if self._tracker is None or self._tracker.lens != lens:
            camera = (lens.camera_matrix, self._T_base_camera, lens.distortion)
            self._tracker = Tracker(
                self._shape, *camera, self._bin, self._tuning, self._rig.camera.depth_offset
            )
        tracker = self._tracker
        if reset:
            tracker.reset()
        joints, width = (None, panda.GRIPPER_WIDTH) if arm is None else (arm[:-1], arm[-1])
        tracker.update(frame.depth, joints, frame.stamp, width)
        pose = fit = None
        if tracker.attempt is not None:
            T, fit = tracker.attempt.T_base_object, tracker.attempt.fit
            pose = (*T[:3, 3].tolist(), *poses.to_quaternion(T).tolist())
        self._count += 1
        spent = round(1e3 * (time.thread_time() - began), 3)
        return Update(self._count - 1, frame.stamp_ns, arm, reset, tracker.status, pose, fit, spent)

    def clouds(self, frame: Frame, update: Update) -> tuple[Array, Array]:
        """For a picture, in the base: the points seen round the best try, and its template."""
        seen = poses.transform(self._T_base_camera, frame.lens.unproject(frame.depth))
        T = update.T_base_attempt
        if T is None:
            seen, template = seen[np.linalg.norm(seen, axis=1) < 2], np.empty((0, 3))
        else:
            seen = seen[np.linalg.norm(seen - T[:3, 3], axis=1) < self._template.radius + 0.08]
            template = poses.transform(T, self._template.probes)
        return seen[:: len(seen) // 6000 + 1], template
