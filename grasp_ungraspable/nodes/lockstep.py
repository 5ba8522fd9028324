"""A whole graph in one thread, over DDS, on a simulated clock that waits for every node."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any
from unittest.mock import patch

import rclpy
from rclpy.context import Context
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions
from rosgraph_msgs.msg import Clock

from grasp_ungraspable.nodes import interface, messages
from grasp_ungraspable.nodes.base import GraphNode, call
from grasp_ungraspable.nodes.graph import Graph, node_class
from grasp_ungraspable.nodes.pacer import START
from grasp_ungraspable.nodes.waiting import run_ready

TICK = 0.1
_QUIET = ["--ros-args", "--disable-external-lib-logs", "--log-level", "warn"]
_QUIET += ["--log-level", "rmw_fastrtps_shared_cpp:=error"]  # Kilted's, of the profile's older name


class Lockstep:
    """`with Lockstep(graph) as run: run.tick()`. Leaving closes the nodes, in the graph's order.

    Fast DDS hands a message to the readers in its own process before `publish` returns. So when
    nothing is ready, nothing is on its way, and a run does not depend on the computer's load.
    Only a latched message from before its subscription comes later, from a thread.
    """

    def __init__(self, graph: Graph, tick: float = TICK) -> None:
        self.graph, self._tick, self._ticks = graph, tick, 0
        self.nodes: dict[str, Any] = {}
        self._clients: dict[str, Any] = {}

    def __enter__(self) -> "Lockstep":
        with ExitStack() as stack:
            stack.enter_context(patch.dict(os.environ, self.graph.environment))
            self._context = Context()
            rclpy.init(
                args=_QUIET, context=self._context, signal_handler_options=SignalHandlerOptions.NO
            )
            stack.callback(self._context.try_shutdown)
            self.executor = SingleThreadedExecutor(context=self._context)
            stack.callback(self.executor.shutdown)
            self._driver = self._create(stack, GraphNode, "lockstep")
            self._clock = self._driver.publisher(interface.CLOCK)
            for name in self.graph.nodes:
                self.nodes[name] = self._create(stack, node_class(name), name)
            for node in reversed(self.nodes.values()):
                stack.callback(self._close, node)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @property
    def now(self) -> float:
        return START + self._ticks * self._tick

    @property
    def finished(self) -> bool:
        return any(node.finished for node in self.nodes.values())

    def tick(self) -> None:
        """Advance the clock, and run everything that follows from it."""
        self._ticks += 1
        self._clock.publish(Clock(clock=messages.time(self.now)))
        self.settle()

    def run(self, seconds: float, until: Callable[[], object] = lambda: False) -> bool:
        """Tick for this long, or until the condition holds. Returns whether it does."""
        for _ in range(round(seconds / self._tick)):
            if until():
                break
            self.tick()
        return bool(until())

    def ask(self, service: str) -> tuple[bool, str]:
        """Call one of the graph's services, as a person would."""
        if service not in self._clients:
            self._clients[service] = self._driver.client(service)
        answers: list[tuple[bool, str]] = []
        self.add_listener()
        call(self._clients[service], lambda *answer: answers.append(answer))
        self.settle()
        return answers[0] if answers else (False, f"no node answers {service}")

    def add_listener(self) -> GraphNode:
        """A node outside the graph's description, for watching or feeding its topics."""
        self.executor.add_node(self._driver)
        return self._driver

    def settle(self) -> None:
        while run_ready(self.executor):
            pass

    def _create(self, stack: ExitStack, kind: Any, name: str) -> Any:
        arguments = self.graph.ros_arguments(name)
        node = kind(name, context=self._context, cli_args=arguments, enable_rosout=False)
        stack.callback(node.destroy_node)
        if name in self.graph.nodes:
            self.executor.add_node(node)
        return node

    def _close(self, node: GraphNode) -> None:
        if node in self.executor.get_nodes():
            node.close()
            self.executor.remove_node(node)
            self.settle()
