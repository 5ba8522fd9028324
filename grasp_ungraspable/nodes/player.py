"""Plays a recording into the live camera node, on the recording's own clock."""

import json
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from rclpy.clock import Clock, ClockType
from rosgraph_msgs.msg import Clock as ClockMessage

from grasp_ungraspable.core import files, settings
from grasp_ungraspable.core.errors import InputError, require_within
from grasp_ungraspable.nodes import interface, messages
from grasp_ungraspable.nodes.base import GraphNode, call
from grasp_ungraspable.nodes.graph import Graph, Nodes, peers
from grasp_ungraspable.nodes.job import option
from grasp_ungraspable.nodes.pacer import START
from grasp_ungraspable.perception.messages import Frame, to_millimetres
from grasp_ungraspable.perception.session import Update
from grasp_ungraspable.recording import replay_report
from grasp_ungraspable.recording.recorder import Mode
from grasp_ungraspable.recording.replay import Replay
from grasp_ungraspable.recording.source import Joints, Source, SourceOptions

_TICK = 0.005
_PATIENCE = 60.0  # seconds to wait for the camera node's answer to a frame
_LONGEST_PAUSE = 2.0  # a longer gap between frames is cut to this


@dataclass(frozen=True)
class PlayOptions(SourceOptions):
    rate: float = option(1.0, "at most this many times real time")
    start: float = option(0.0, "seconds after the first frame")
    loop: bool = option(False, "play again and again, until Ctrl-C")
    out: str = option("", "the folder for the results; empty for a new one in runs/")
    record: Mode = option("thinned", "depth for this run's bag: thinned, all, or off")  # noqa: RUF009
    rviz: bool = option(False, "show the replay in RViz")

    def __post_init__(self) -> None:
        require_within("rate", self.rate, 0.01, 100)
        require_within("start", self.start, 0, 1e6, "seconds")


@dataclass(frozen=True)
class PlayerParameters(PlayOptions):
    peers: str = ""  # the nodes to wait for


def replay_graph(options: PlayOptions) -> Graph:
    """The camera's pose reaches the nodes in a rig file, so it holds wherever playing starts."""
    source = Source(options)
    next(_frames(source, options.start))
    folder = files.new_run_folder(options.out, "replay").resolve()
    rig, tuning = folder / "replayed_rig.yaml", folder / "replayed_tuning.yaml"
    source.rig.save(rig)
    files.write_atomically(tuning, settings.to_yaml(settings.to_data(source.tuning)).encode())
    common = {"rig": rig, "object": source.object}
    nodes: Nodes = {"camera": {**common, "tuning": tuning}}
    if options.rviz:
        nodes["markers"] = common
    if options.record != "off":
        stored = json.dumps(nodes, default=str)
        nodes["recorder"] = {**common, "out": folder, "record": options.record, "nodes": stored}
    nodes["player"] = {**asdict(options), "out": folder}
    nodes["player"]["peers"] = peers(nodes)
    graph = Graph.isolated("replay", nodes)
    return replace(graph, survives=("recorder", "markers"), rviz=options.rviz)


def _frames(source: Source, start: float) -> Iterator[Frame]:
    first, played, problem = None, False, "there is none"
    for shot in source.shots():
        first = shot.stamp_ns if first is None else first
        if shot.stamp_ns - first < start * 1e9 and start:
            problem = f"it ends {(shot.stamp_ns - first) / 1e9:.1f} s in"
        elif shot.frame is None:
            problem = shot.problem
        else:
            played = True
            yield shot.frame
    if not played:
        raise InputError(f"{source.path} has no usable depth frame from {start:g} s on: {problem}")


class PlayerNode(GraphNode):
    """It waits for the camera node to finish each frame, so a busy computer only plays slower."""

    PARAMETERS = PlayerParameters  # type: ignore[assignment]

    def __init__(self, name: str, **ros: Any) -> None:
        super().__init__(name, **ros)
        self._source = Source(self.parameters)
        self._replay = Replay(self._source, "all")
        for warning in self._source.warnings:
            self.get_logger().warning(warning)
        self._out = {
            topic: self.publisher(topic)
            for topic in (
                interface.CLOCK,
                interface.JOINT_STATES,
                interface.DEPTH_INFO,
                interface.DEPTH,
            )
        }
        self._reset = self.client(interface.CAMERA_RESET)
        self._waiting: tuple[Frame, float] | None = None  # for an answer, and its stamp as sent
        self._first_lap = True
        self.subscribe(interface.CAMERA_UPDATES, self._on_update)
        self._script = self._play()
        steady = Clock(clock_type=ClockType.STEADY_TIME)
        self.create_timer(_TICK, lambda: next(self._script, None), clock=steady)

    def close(self) -> None:
        if self._replay.timeline:
            folder = Path(self.parameters.out)
            replay_report.write(self._replay, folder)
            self.get_logger().info(f"report: {folder / 'report.html'}")

    def _on_update(self, message: Any) -> None:
        update = Update.from_text(message.data)
        if self._waiting and abs(update.stamp_ns / 1e9 - self._waiting[1]) < 1e-4:
            frame, self._waiting = self._waiting[0], None
            if self._first_lap:
                self._replay.add(frame, replace(update, stamp_ns=frame.stamp_ns), frame.stamp_ns)

    def _play(self) -> Iterator[None]:
        """Each `yield` waits for the next tick."""
        given, clock = self.parameters, 0.0
        while self.absent(given.peers):
            yield
        while self._first_lap or given.loop:
            joints, previous, due = Joints(self._source.bag), None, time.monotonic()
            for frame in _frames(self._source, given.start):
                gap = 0.1 if previous is None else max(frame.stamp - previous, 1e-3)
                # The clock is the recording's, and runs on when that starts again.
                clock, previous = clock + gap if clock else max(frame.stamp, START), frame.stamp
                due = max(due + min(gap, _LONGEST_PAUSE) / given.rate, time.monotonic())
                while time.monotonic() < due:
                    yield
                self._waiting = frame, clock
                self._publish(clock, frame, joints.at(frame.stamp_ns))
                while self._waiting and time.monotonic() < due + _PATIENCE:
                    yield
            self._first_lap = False
            call(self._reset)
        self.finished = True

    def _publish(self, stamp: float, frame: Frame, arm: tuple[float, ...] | None) -> None:
        out, lens = self._out, frame.lens
        out[interface.CLOCK].publish(ClockMessage(clock=messages.time(stamp)))
        if arm is not None:
            state = messages.joint_states(stamp, np.array(arm[:7]), np.zeros(7), arm[7])
            out[interface.JOINT_STATES].publish(state)
        optics = frame.depth.shape, lens.camera_matrix, np.array(lens.distortion)
        out[interface.DEPTH_INFO].publish(messages.camera_info(stamp, *optics))
        out[interface.DEPTH].publish(messages.depth_image(stamp, to_millimetres(frame.depth)))
