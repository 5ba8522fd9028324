"""Watching the arm and the camera for a few seconds, commanding nothing."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from typing import Any

import rclpy
from rclpy.context import Context
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions

from grasp_ungraspable.control.senses import ArmSample
from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.core.rig import DepthMode
from grasp_ungraspable.hardware.checks import Readings
from grasp_ungraspable.hardware.kinect import Kinect
from grasp_ungraspable.nodes import feeds, interface, isolation, messages
from grasp_ungraspable.nodes.base import GraphNode
from grasp_ungraspable.nodes.graph import Graph, Nodes, node_class
from grasp_ungraspable.nodes.waiting import patiently
from grasp_ungraspable.perception.messages import Frame, read_image, to_metres

_DISCOVERY_SECONDS, _ANSWER_SECONDS, _WATCH_SECONDS = 2.0, 5.0, 2.0
_QUIET = ["--ros-args", "--disable-external-lib-logs", "--log-level", "error"]


class _Listener(GraphNode):
    def __init__(self, name: str, **ros: Any) -> None:
        super().__init__(name, **ros)
        self.seen = {"panda": Readings(), "camera": Readings()}
        self._info: Any = None
        feeds.follow_arm(self, self._take_arm, feeds.ignore)
        self.subscribe(interface.WRENCH, self._take_force)
        self.subscribe(interface.DEPTH_INFO, lambda info: setattr(self, "_info", info))
        self.subscribe(interface.DEPTH, self._take_depth)
        self.subscribe(interface.ARM_STATUS, lambda status: self._take_status("panda", status))
        self.subscribe(interface.CAMERA_STATUS, lambda status: self._take_status("camera", status))

    def watch_kinect(self, kinect: Kinect) -> None:
        """Directly: the camera's node would take seconds to prepare its tracker."""
        seen = self.seen["camera"]

        def poll() -> None:
            seen.problem = kinect.problem
            if capture := kinect.newest():
                depth = to_metres(capture.millimetres)
                seen.frame = Frame(depth, capture.lens, round(capture.stamp * 1e9))
                self._count(seen, capture.stamp)

        self.create_timer(0.01, poll)

    def _count(self, seen: Readings, stamp: float) -> None:
        seen.times.append(self.now())
        seen.ages.append(self.now() - stamp)

    def _take_arm(self, sample: ArmSample) -> None:
        self.seen["panda"].arm = sample
        self._count(self.seen["panda"], sample.stamp)

    def _take_force(self, message: Any) -> None:
        force = message.wrench.force
        self.seen["panda"].force[:] = force.x, force.y, force.z

    def _take_depth(self, image: Any) -> None:
        seen = self.seen["camera"]
        try:
            if self._info is not None:
                seen.frame = read_image(image, self._info)
                self._count(seen, seen.frame.stamp)
        except InputError as error:
            seen.problem = str(error)

    def _take_status(self, name: str, message: Any) -> None:
        status = messages.read_status(message)
        self.seen[name].problem = status.message if status.level == messages.ERROR else ""


def survey(devices: Nodes, mode: DepthMode) -> dict[str, Readings]:
    """The readings of the `panda` and `camera` nodes: a running launch's, or else these.

    Those started here get a namespace of their own, where nothing can command them.
    """
    private = Graph(devices, isolation.new_namespace("doctor"))
    nodes: dict[str, Any] = {}
    seen: dict[str, Readings] = {}
    with ExitStack() as stack:
        context = Context()
        rclpy.init(args=_QUIET, context=context, signal_handler_options=SignalHandlerOptions.NO)
        stack.callback(context.try_shutdown)
        executor = SingleThreadedExecutor(context=context)
        stack.callback(executor.shutdown)

        def start(kind: Any, name: str, graph: Graph) -> Any:
            arguments = graph.ros_arguments(name)
            node = kind(name, context=context, cli_args=arguments, enable_rosout=False)
            stack.callback(node.destroy_node)
            stack.callback(node.close)
            executor.add_node(node)
            return node

        def spin(seconds: float, until: Callable[[], bool] = lambda: False) -> None:
            for _ in patiently(seconds):
                if until():
                    return
                try:
                    executor.spin_once(timeout_sec=0.05)
                except InputError as refusal:  # of the nodes, only the arm's gives up
                    executor.remove_node(nodes.pop("panda"))
                    seen["panda"] = Readings(problem=str(refusal))

        launched = start(_Listener, "doctor", Graph({}))
        statuses = {"panda": interface.ARM_STATUS, "camera": interface.CAMERA_STATUS}
        spin(_DISCOVERY_SECONDS, lambda: all(map(launched.publishers_of, statuses.values())))
        own = start(_Listener, "doctor", private)
        for name, status in statuses.items():
            seen[name] = (launched if launched.publishers_of(status) else own).seen[name]
            if seen[name] is not own.seen[name]:
                continue
            try:
                if devices[name].get("source") == "kinect":
                    own.watch_kinect(stack.enter_context(closing(Kinect(mode))))
                else:
                    nodes[name] = start(node_class(name), name, private)
            except InputError as error:
                seen[name] = Readings(problem=str(error))

        awaited = [readings for readings in seen.values() if not readings.problem]
        spin(_ANSWER_SECONDS, lambda: all(readings.times for readings in awaited))
        spin(_WATCH_SECONDS * any(readings.times for readings in awaited))
        if "panda" in nodes and not seen["panda"].times:
            seen["panda"].problem = nodes["panda"].driver.missing()
        return seen
