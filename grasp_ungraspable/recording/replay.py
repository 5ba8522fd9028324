"""The live tracker, run over a recording. The same recording and settings give the same poses."""

from array import array
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.perception import messages
from grasp_ungraspable.perception.messages import Frame
from grasp_ungraspable.perception.quality import TRACKING, Tuning
from grasp_ungraspable.perception.session import Session, Update
from grasp_ungraspable.recording import transforms
from grasp_ungraspable.recording.bag import Bag
from grasp_ungraspable.recording.source import Joints, Shot, Source
from grasp_ungraspable.recording.timeline import Timeline

Frames = Literal["auto", "live", "all"]
RECORDED, TRUE, COMPARED = "recorded", "true", "compared"
_UPDATES = "camera/updates"
_POSE_TOPICS = {"object/pose": RECORDED, "object_pose": RECORDED, "twin/true_pose": TRUE}
_PICTURES = 3  # of lost frames, and as many of tracked ones
_APART = 10**9  # ns between two pictures of one kind


@dataclass(frozen=True)
class Moment:
    badness: float
    frame: Frame
    update: Update


class Replay:
    """`timeline` is this replay's, and `others` what it can be set beside."""

    def __init__(self, source: Source, frames: Frames = "auto", compare: Tuning | None = None):
        self.source, self.timeline = source, Timeline()
        self.live, self.others = _recorded(source.bag) if source.bag else (Timeline(), {})
        if frames == "live" and not self.live:
            raise InputError(f"{source.path} does not say which frames a live tracker used")
        unthinned = source.run is not None and source.run.record == "all"
        self._live_only = frames == "live" or (frames == "auto" and unthinned and bool(self.live))
        self.session = self._session(source.tuning)
        self._second = None if compare is None else self._session(compare)
        if self._second:
            self.others[COMPARED] = Timeline()
        self.skipped = array("q")  # the stamps of frames that the live tracker passed over too
        self._worst: dict[bool, list[Moment]] = {False: [], True: []}
        self._lost = False

    @property
    def worst(self) -> list[Moment]:
        """Frames on which tracking was lost, then the tracked ones that fit least well."""
        return [*self._worst[False], *self._worst[True]]

    def run(self, shots: Iterable[Shot]) -> None:
        live = np.sort(self.live.rows[["stamp", "reset", "arm"]], order="stamp")
        stamps, joints, reached = live["stamp"].copy(), Joints(self.source.bag), 0
        for shot in shots:
            after = int(np.searchsorted(stamps, shot.stamp_ns, side="right"))
            used = after > 0 and stamps[after - 1] == shot.stamp_ns
            if self._live_only and not used:
                self.skipped.append(shot.stamp_ns)
                continue
            if shot.frame is None:
                unread = Update(0, shot.stamp_ns, None, False, shot.problem, None, None, 0.0)
                self.timeline.add(unread, shot.logged_ns)
                continue
            if used:
                given = live["arm"][after - 1]
                arm = tuple(given.tolist()) if np.isfinite(given).all() else None
            else:
                arm = joints.at(shot.stamp_ns)
            reset, reached = bool(live["reset"][reached:after].any()), after
            self.add(shot.frame, self.session.track(shot.frame, arm, reset), shot.logged_ns)
            if self._second:
                self.others[COMPARED].add(
                    self._second.track(shot.frame, arm, reset), shot.logged_ns
                )
        if not any(self._worst.values()):
            cause = self.timeline.statuses[-1] if self.timeline else "there is none"
            causes = "; ".join(
                [cause, *(self.source.bag.problems if self.source.bag else self.source.warnings)]
            )
            raise InputError(f"{self.source.path} has no usable depth frame: {causes}")

    def _session(self, tuning: Tuning) -> Session:
        source = self.source
        return Session(source.shape, source.rig, tuning, in_bin=source.knows_rig)

    def add(self, frame: Frame, update: Update, logged_ns: int) -> None:
        self.timeline.add(update, logged_ns)
        newly_lost, self._lost = not (update.tracked or self._lost), not update.tracked
        if not (update.tracked or newly_lost):
            return
        moment = Moment(-update.fit.score if update.fit else 0.0, frame, update)
        kept = self._worst[update.tracked]
        close = [m for m in kept if abs(m.update.stamp_ns - update.stamp_ns) < _APART]
        if all(moment.badness > m.badness for m in close):
            rest = [m for m in kept if not any(m is other for other in close)]
            kept[:] = sorted([*rest, moment], key=lambda m: -m.badness)[:_PICTURES]


def _recorded(bag: Bag) -> tuple[Timeline, dict[str, Timeline]]:
    """The live tracker's record of each frame, and the object's poses that the bag holds."""
    names = {
        topic: name
        for topic in bag.of_type("geometry_msgs/msg/PoseStamped")
        for ending, name in _POSE_TOPICS.items()
        if topic.endswith(ending)
    }
    records = [topic for topic in bag.of_type("std_msgs/msg/String") if topic.endswith(_UPDATES)]
    live, others = Timeline(), {name: Timeline() for name in sorted(set(names.values()))}
    for topic, logged, message in bag.messages([*records, *names]):
        if topic in records:
            try:
                update = Update.from_text(message.data)
                live.add(replace(update, reset=update.reset or update.index == 0), logged)
            except ValueError:
                bag.note_damage(topic)
            continue
        p, q = message.pose.position, message.pose.orientation
        pose = (p.x, p.y, p.z, q.x, q.y, q.z, q.w)
        in_base = message.header.frame_id.lstrip("/") in transforms.BASE_FRAMES
        if in_base and np.isfinite(pose).all() and any(pose[3:]):
            seen = Update(0, messages.stamp_ns(message), None, False, TRACKING, pose, None, 0.0)
            others[names[topic]].add(seen, logged)
    return live, others
