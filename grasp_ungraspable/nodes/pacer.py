"""The simulated clock of a graph whose nodes are separate processes."""

import time
from collections import deque
from functools import partial
from typing import Any

from rclpy.clock import Clock, ClockType
from rosgraph_msgs.msg import Clock as ClockMessage

from grasp_ungraspable.nodes import interface, messages
from grasp_ungraspable.nodes.base import GraphNode
from grasp_ungraspable.nodes.interface import Topic

START = 1.0  # ROS takes a time of zero to mean that there is none yet
# How far the clock may run ahead of each node's last report: a little over its reporting period.
_LEADS = {
    interface.ARM_STATUS: 0.11,
    interface.CONTROLLER_STATUS: 0.21,
    interface.POLICY_STATUS: 0.26,
    interface.TRIAL_STATUS: 0.26,
    interface.CAMERA_STATUS: 0.76,
}
_FRAME_LEAD = 0.41  # past the capture of a frame that the camera node has not finished


class Pacer:
    """Starts once the `peers` are connected, and runs at `speed` times real time, or slower.

    It waits for a node that falls behind, so that a busy computer does not look like a fault.
    After `patience` seconds it goes on without that node, which then does.
    """

    def __init__(self, node: GraphNode, step: float, speed: float, peers: str, patience: float):
        self._step, self._interval, self._patience = step, step / speed, patience
        self._absent = partial(node.absent, peers)
        self._ticks, self._ticked = 0, time.monotonic()
        self._reports = dict.fromkeys(_LEADS, START)
        self._frames: deque[float] = deque(maxlen=30)  # their stamps
        self._clock = node.publisher(interface.CLOCK)
        node.subscribe(interface.DEPTH_INFO, lambda m: self._frames.append(messages.stamp_of(m)))
        for topic in _LEADS:
            node.subscribe(topic, partial(self._hear, topic))
        node.create_timer(self._interval, self._tick, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def _hear(self, topic: Topic, message: Any) -> None:
        self._reports[topic] = messages.stamp_of(message)
        if topic is interface.CAMERA_STATUS:
            finished = messages.read_status(message).number("frame") + 1e-4
            while self._frames and self._frames[0] < finished:
                self._frames.popleft()

    def _late(self, topic: Topic, upcoming: float) -> bool:
        tracking = topic is interface.CAMERA_STATUS and self._frames
        return upcoming - self._reports[topic] > _LEADS[topic] or bool(
            tracking and upcoming - self._frames[0] > _FRAME_LEAD
        )

    def _tick(self) -> None:
        if not self._ticks and self._absent():
            self._ticked = time.monotonic()
            return
        upcoming = START + (self._ticks + 1) * self._step
        behind = [topic for topic in self._reports if self._late(topic, upcoming)]
        if not behind or time.monotonic() - self._ticked > self._patience:
            for topic in behind:
                del self._reports[topic]
                self._frames.clear()
            self._ticks, self._ticked = self._ticks + 1, time.monotonic()
        self._clock.publish(ClockMessage(clock=messages.time(START + self._ticks * self._step)))
