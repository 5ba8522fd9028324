"""Records the graph's topics into a rosbag2, as they arrive, without decoding them."""

import json
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from rclpy.clock import Clock, ClockType

from grasp_ungraspable.core import settings
from grasp_ungraspable.core.errors import require_within
from grasp_ungraspable.nodes import interface, messages
from grasp_ungraspable.nodes.base import GraphNode, Parameters
from grasp_ungraspable.nodes.interface import Topic
from grasp_ungraspable.recording.bag import types
from grasp_ungraspable.recording.recorder import FLUSH_SECONDS, GIGABYTES_PER_HOUR, Mode, Recorder
from grasp_ungraspable.recording.run_settings import RunSettings

QUEUE_FRAMES, QUEUE_MESSAGES = 60, 500  # what may wait while the disk stalls
_PAUSE_SECONDS = 0.02  # longer than from a frame to the arm, and shorter than to the next frame


@dataclass(frozen=True)
class RecorderParameters(Parameters):
    out: str = "."  # the run's folder; the bag goes in out/bag
    object: str = ""
    record: Mode = "thinned"
    gigabytes_per_hour: float = GIGABYTES_PER_HOUR
    nodes: str = "{}"  # every node's parameters as JSON, to be stored

    def __post_init__(self) -> None:
        require_within("gigabytes_per_hour", self.gigabytes_per_hour, 0, 1000)


class RecorderNode(GraphNode):
    PARAMETERS = RecorderParameters
    WITNESS = True

    def __init__(self, name: str, **ros: Any) -> None:
        super().__init__(name, **ros)
        given = self.parameters
        nodes = json.loads(given.nodes)
        tuning_file = nodes.get("camera", {}).get("tuning")
        tuning = settings.read_mapping(tuning_file) if tuning_file else {}
        run = RunSettings(given.object, self.rig, given.record, tuning, nodes)
        self.recorder = Recorder(
            Path(given.out) / "bag", run, interface.DEPTH_FRAME, given.gigabytes_per_hour
        )
        self._announced = self._received = 0  # frames, by their camera info and by their image
        self._told = False
        self._waiting: list[tuple[Topic, int, bytes]] = []  # with when each arrived
        if given.record == "off":
            return
        types()  # slow to load, so before the messages come
        for topic in interface.RECORDED:
            queue = QUEUE_FRAMES if topic == interface.DEPTH else QUEUE_MESSAGES
            self.subscribe(replace(topic, depth=queue), partial(self._record, topic), raw=True)
        # On the wall clock: a simulated one stops when its publisher dies.
        wall = Clock(clock_type=ClockType.STEADY_TIME)
        self._pause = self.create_timer(_PAUSE_SECONDS, self._catch_up, clock=wall)
        self.create_timer(FLUSH_SECONDS, self._flush, clock=wall)

    @property
    def dropped(self) -> int:
        """Frames that never arrived. A camera sends a small, rarely lost info with each."""
        return max(self._announced - self._received, 0)

    def _time(self) -> int:
        return self.get_clock().now().nanoseconds

    def _record(self, topic: Topic, cdr: bytes) -> None:
        """A frame is compressed once the arm has acted on it. What follows waits, to keep order."""
        self._announced += topic is interface.DEPTH_INFO
        self._received += topic is interface.DEPTH
        self._waiting.append((topic, self._time(), cdr))
        if topic is interface.DEPTH and self._pause.is_canceled():
            self._pause.reset()
        if self._pause.is_canceled():
            self._catch_up()

    def _catch_up(self) -> None:
        """A message logged at time zero would keep a bag's player waiting for the rest."""
        self._pause.cancel()
        if self._time() or len(self._waiting) > QUEUE_MESSAGES:
            self._write_waiting()

    def _write_waiting(self) -> None:
        while self._waiting:
            topic, time, cdr = self._waiting.pop(0)
            self._write(topic, time or self._time(), cdr)

    def _write(self, topic: Topic, time: int, cdr: bytes) -> None:
        if topic is interface.DEPTH:
            self.recorder.write_depth(f"/{topic.name}", topic.type, time, cdr)
        else:
            self.recorder.write(f"/{topic.name}", topic.type, time, cdr, topic.latched)

    def _flush(self) -> None:
        self._catch_up()
        recorder = self.recorder
        recorder.flush(self._time())
        if recorder.stopped and not self._told:
            self._told = True
            self.get_logger().error(f"{recorder.stopped}; the robot carries on")
        level = messages.WARN if recorder.stopped else messages.OK
        counts = {"frames": recorder.frames, "thinned": recorder.thinned, "dropped": self.dropped}
        self.report(level, recorder.stopped or "recording", **counts)

    def close(self) -> None:
        if self.parameters.record == "off":
            return
        self._write_waiting()
        self._flush()
        self.recorder.close(self._time())
        if self.dropped > 1:  # the last image may still be on its way
            self.get_logger().warning(
                f"{self.dropped} of {self._announced} depth frames never reached the recorder"
            )
