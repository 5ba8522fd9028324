"""Ways to break a graph that runs in lockstep, and the words that must then name the cause."""

import copy
from collections import deque
from dataclasses import dataclass, replace

import numpy as np

from grasp_ungraspable.nodes import interface, messages

MOVING = ("homing", "pivoting", "closing", "lifting")
PIVOT = ("pivoting",)
POSE_TARGETS = MOVING[1:]
KINDS = ("kill", "freeze", "delay", "corrupt")

# What is broken: the phases in which it matters, and a pattern for the cause. None must not matter.
NODES = {
    "camera": (MOVING, "camera|depth|object's pose"),
    "policy": (MOVING, "policy"),
    "controller": (MOVING, "controller|target"),
    "twin": (MOVING, "arm's"),
    "recorder": (MOVING, None),
    "trial": (MOVING, None),
}
TOPICS = {
    interface.DEPTH: (MOVING, "depth|camera"),
    interface.OBJECT_POSE: (PIVOT, "object's pose"),
    interface.CAMERA_STATUS: (MOVING, "camera"),
    interface.DELTA: (PIVOT, "delta"),
    interface.POLICY_STATUS: (MOVING, "policy"),
    interface.CONTROLLER_STATUS: (MOVING, "controller's status"),
    interface.TARGET: (POSE_TARGETS, "target"),
    interface.JOINT_TARGET: (("homing",), "target"),
    interface.JOINT_STATES: (MOVING, "arm's"),
    interface.TCP_POSE: (MOVING, "arm's"),
    interface.ARM_STATUS: (MOVING, "arm's status"),
    interface.WRENCH: (MOVING, None),
    interface.APPLIED_TARGET: (POSE_TARGETS, None),
}
EVENTS = {
    "second controller": "second publisher is on arm/target",
    "second policy": "second publisher is on policy/delta",
    "reflex": "cartesian_reflex",
    "excess force": "excess force",
    "stale state": "state is stale",
    "state not finite": "not finite",
    "stop": "stop request",
    "ctrl-c": "shut down",
}
_STATES = {
    "reflex": {"fault": "reflex: cartesian_reflex"},
    "excess force": {"force": np.array([80.0, 0, 0])},
    "stale state": {"age": 0.4},
    "state not finite": {"joints": np.full(7, np.nan)},
}


@dataclass(frozen=True)
class Case:
    victim: object  # a node's name, a Topic, or an event's name
    kind: str
    phases: tuple
    cause: str | None

    def __str__(self):
        return f"{self.kind} {getattr(self.victim, 'name', self.victim)}".strip()


CASES = [
    *(Case(node, kind, *expected) for node, expected in NODES.items() for kind in KINDS),
    *(Case(topic, kind, *expected) for topic, expected in TOPICS.items() for kind in KINDS),
    *(Case(event, "", MOVING, cause) for event, cause in EVENTS.items()),
    Case(interface.DEPTH_INFO, "corrupt", MOVING, "depth"),
    Case("blind", "", PIVOT, "object is lost"),
]


def corrupted(message):
    message = copy.deepcopy(message)
    match type(message).__name__:
        case "PoseStamped":
            message.pose.position.z = float("nan")
        case "TwistStamped":
            message.twist.linear.x = float("inf")
        case "JointState":
            message.position[3] = float("nan")
        case "Image":
            message.data = message.data[:1000]
        case "CameraInfo":
            message.k[0] = float("nan")
        case "WrenchStamped":
            message.wrench.force.x = float("nan")
        case "DiagnosticArray":
            message.header.stamp.sec = 2**31 - 1
            for pair in message.status[0].values:
                pair.value = "\N{REPLACEMENT CHARACTER}"
    return message


class Sabotage:
    """Breaks the run at once. Call `tick` before each of the run's ticks, and `mend` at the end."""

    def __init__(self, run, case, rng):
        self.run, self.case, self.seconds = run, case, rng.uniform(1.6, 2.5)
        self.began = None  # when something first went wrong
        self._late, self._undo, self._asleep = deque(), [], None
        victim, nodes = case.victim, run.nodes
        if isinstance(victim, interface.Topic):
            for node in nodes.values():
                self._spoil(node, lambda name: name.endswith(f"/{victim.name}"))
            return
        self.began = run.now
        if victim in NODES and case.kind in ("delay", "corrupt"):
            self._spoil(nodes[victim], lambda name: not name.endswith("/diagnostics"))
        elif victim in NODES or victim == "ctrl-c":
            self._asleep = nodes["controller" if victim == "ctrl-c" else victim]
            if victim == "ctrl-c":
                self._asleep.close()
            run.executor.remove_node(self._asleep)
        elif victim in _STATES:
            twin = nodes["twin"].twin
            state = twin.state
            self._patch(twin, "state", lambda: replace(state(), **_STATES[victim]))
        elif victim == "blind":  # the object vanishes from the picture
            camera = nodes["twin"].camera
            render = camera.render
            self._patch(camera, "render", lambda joints, width, _: render(joints, width, None))
        elif victim == "stop":
            run.ask(interface.STOP)
        else:
            self._intrude(interface.TARGET if victim == "second controller" else interface.DELTA)
        run.settle()

    def tick(self):
        while self._late and self._late[0][0] <= self.run.now:
            _, publish, message = self._late.popleft()
            publish(message)
        if self._asleep and self.case.kind == "freeze" and self.run.now > self.began + self.seconds:
            self._wake()
        if self._asleep is self.run.nodes["twin"]:  # the world goes on without its node
            self._asleep.twin.advance(0.1)
            self._asleep.simulated_until = None

    def mend(self):
        """Put everything right, but for a killed recorder: its bag must open as it was left."""
        self._late.clear()
        while self._undo:
            self._undo.pop()()
        if self._asleep and self.case.victim != "recorder":
            self._wake()

    def _wake(self):
        self.run.executor.add_node(self._asleep)
        self._asleep = None

    def _patch(self, owner, name, replacement):
        setattr(owner, name, replacement)
        self._undo.append(lambda: delattr(owner, name))

    def _spoil(self, node, chosen):
        for publisher in node.publishers:
            if chosen(publisher.topic_name):
                self._patch(publisher, "publish", self._spoiler(publisher.publish))

    def _spoiler(self, publish):
        first = []

        def spoil(message):
            kind = self.case.kind
            if kind != "freeze" or first:  # a frozen topic's first message is sound
                self.began = self.began or self.run.now
            first[:] = first or [message]
            if kind == "delay":
                self._late.append((self.run.now + self.seconds, publish, message))
            elif kind != "kill":
                publish(first[0] if kind == "freeze" else corrupted(message))

        return spoil

    def _intrude(self, topic):
        node, now = self.run.nodes["trial"], self.run.now
        publisher = node.publisher(topic)
        self._undo.append(lambda: node.destroy_publisher(publisher))
        if topic is interface.TARGET:
            publisher.publish(messages.pose(now, np.eye(4)))
        else:
            publisher.publish(messages.delta(now, np.array([0.05, 0, 0, 0, 0, 0])))
