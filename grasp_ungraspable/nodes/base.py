"""What all the nodes share: checked parameters, the interface's QoS, and status reports."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

from rclpy.client import Client
from rclpy.node import Node
from rclpy.publisher import Publisher, PublisherEventCallbacks
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.subscription import SubscriptionEventCallbacks
from std_msgs.msg import String
from std_srvs.srv import Trigger

from grasp_ungraspable.core import settings
from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.core.rig import Rig
from grasp_ungraspable.nodes import interface, messages
from grasp_ungraspable.nodes.interface import Topic, message_type


@dataclass(frozen=True)
class Parameters(settings.Settings):
    """A node's ROS parameters are the fields of a subclass: text, numbers and flags."""

    rig: str = ""


def qos(topic: Topic, best_effort: bool = False) -> QoSProfile:
    return QoSProfile(
        depth=topic.depth,
        reliability=ReliabilityPolicy.BEST_EFFORT if best_effort else ReliabilityPolicy.RELIABLE,
        durability=DurabilityPolicy.TRANSIENT_LOCAL if topic.latched else DurabilityPolicy.VOLATILE,
    )


class GraphNode(Node):
    """Take all time from `now` and `create_timer`, and never block: the clock may be simulated,
    and `demo` runs every node in one thread. Raising InputError ends the node with that one line.
    """

    PARAMETERS: ClassVar[type[Parameters]] = Parameters
    STATUS: ClassVar[Topic | None] = None
    WITNESS: ClassVar[bool] = False  # it keeps a record, and so hears the others out at the end

    def __init__(self, name: str, **ros: Any) -> None:
        super().__init__(
            name,
            automatically_declare_parameters_from_overrides=True,
            start_parameter_services=False,  # they are read once, so setting one would mislead
            **ros,
        )
        declared: dict[str, Any] = self.get_parameters_by_prefix("")
        given = {
            key: ",".join(map(str, p.value)) if isinstance(p.value, list) else str(p.value)
            for key, p in declared.items()
            if key not in ("use_sim_time", "start_type_description_service")
        }
        self.parameters: Any = settings.validate(self.PARAMETERS, given, "parameter")
        self.rig = Rig.load(self.parameters.rig)
        self.finished = False  # set it to end the node, and with it the run
        self._reported = messages.Status()
        self._roll: dict[str, list[str]] = {}  # whom each node has heard
        self._diagnostics = self.publisher(interface.DIAGNOSTICS)
        self._status = self.publisher(self.STATUS) if self.STATUS else None

    def now(self) -> float:
        return self.get_clock().now().nanoseconds / 1e9

    def publisher(self, topic: Topic) -> Publisher:
        # rclpy's default event handlers only log QoS mismatches, yet double the cost of each wait.
        events = PublisherEventCallbacks(use_default_callbacks=False)
        return self.create_publisher(
            message_type(topic), topic.name, qos(topic), event_callbacks=events
        )

    def subscribe(self, topic: Topic, callback: Callable[[Any], Any], raw: bool = False) -> None:
        """With `raw`, the callback gets the serialized bytes."""
        name = self.resolve_topic_name(topic.name)
        events = SubscriptionEventCallbacks(use_default_callbacks=False)
        create = partial(
            self.create_subscription,
            message_type(topic),
            name,
            callback,
            raw=raw,
            event_callbacks=events,
        )
        reliable = create(qos(topic))

        def match_publishers() -> None:
            """Best effort loses most large images, so it is only for drivers that insist."""
            offers = [p.qos_profile.reliability for p in self.get_publishers_info_by_topic(name)]
            if ReliabilityPolicy.BEST_EFFORT in offers:
                self.destroy_subscription(reliable)
                create(qos(topic, best_effort=True))
                timer.cancel()

        if topic.sensor:
            timer = self.create_timer(0.5, match_publishers)

    def publishers_of(self, topic: Topic) -> int:
        return self.count_publishers(self.resolve_topic_name(topic.name))

    def serve(self, name: str, action: Callable[[], str | None]) -> None:
        """Offer a service. `action` returns the answer's text, or refuses with InputError."""

        def answer(_: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
            try:
                response.message, response.success = action() or "", True
            except InputError as refusal:
                response.message = str(refusal)
            return response

        self.create_service(Trigger, name, answer)

    def client(self, name: str) -> Client:
        return self.create_client(Trigger, name)

    def join(self) -> None:
        """Answer the roll call, after creating every other topic and service.

        DDS tells of a node's endpoints in the order of their creation. So once two nodes have heard
        each other here, all of theirs are matched, and no first message between them is lost.
        """
        publisher = self.publisher(interface.READY)

        def answer() -> None:
            publisher.publish(String(data=" ".join([self.get_name(), *self._roll])))

        def hear(message: String) -> None:
            name, *heard = message.data.split(" ")
            new, self._roll[name] = name not in self._roll, heard
            if new:
                answer()

        self.subscribe(interface.READY, hear)
        answer()

    def absent(self, peers: str) -> str:
        """One of these nodes, named with spaces between, that is not yet connected to them all."""
        names = peers.split()
        unheard = [name for name in names if name not in self._roll]
        return next(iter(unheard or (n for n in names if set(names) - set(self._roll[n]))), "")

    def report(self, level: bytes, message: str, **values: object) -> None:
        """Publish on the node's status topic, and on `diagnostics` if it is news or a second on."""
        status = messages.Status(self.now(), level, message, {k: str(v) for k, v in values.items()})
        encoded, last = messages.status(self.get_name(), status), self._reported
        if self._status:
            self._status.publish(encoded)
        if (level, message) != (last.level, last.message) or status.stamp - last.stamp >= 1:
            self._reported = status
            self._diagnostics.publish(encoded)

    def close(self) -> None:
        """Called once at the end, on Ctrl-C too, while the node can still publish."""


def call(client: Client, then: Callable[[bool, str], object] | None = None) -> None:
    """Ask without waiting. `then` gets the answer's success and text, if one ever comes."""
    future = client.call_async(Trigger.Request())
    if then:
        future.add_done_callback(lambda done: then(done.result().success, done.result().message))
