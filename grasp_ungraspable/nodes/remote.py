"""Calling the controller's services from outside the graph."""

import os
import time

import rclpy
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from std_srvs.srv import Trigger

from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.nodes import interface

DISCOVERY_SECONDS, ANSWER_SECONDS = 6.0, 5.0
_CENSUS_SECONDS = 1.5  # to hear from every twin before choosing one


def ask(action: str, namespace: str) -> str:
    """The answer to robot/ACTION, or InputError. With no namespace, the only twin is meant."""
    rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
    try:
        node = Node(f"robot_{os.getpid()}", enable_rosout=False, start_parameter_services=False)
        prefix = f"/{(namespace or _only_twin(node)).strip('/')}".rstrip("/")
        # A stop goes to the arm too, which may be all that is left of the graph.
        names = [f"robot/{action}", *[interface.ARM_STOP] * (action == "stop")]
        answer = _call(node, [f"{prefix}/{name}" for name in names])
    finally:
        rclpy.try_shutdown()
    if not answer.success:
        raise InputError(f"cannot {action}: {answer.message}")
    return answer.message or "the arm is holding still until `reset`"


def _only_twin(node: Node) -> str:
    began = time.monotonic()
    twins: list[str] = []
    while time.monotonic() - began < (_CENSUS_SECONDS if twins else DISCOVERY_SECONDS):
        time.sleep(0.1)
        twins = [space for name, space in node.get_node_names_and_namespaces() if name == "twin"]
    if len(twins) != 1:
        several = f"several twins are running: give --namespace one of {', '.join(sorted(twins))}"
        raise InputError(several if twins else "no twin is running: launch twin.launch.py first")
    return twins[0]


def _call(node: Node, services: list[str]) -> Trigger.Response:
    """Call each service as soon as it is found, and return the first answer."""
    try:
        waiting = [node.create_client(Trigger, service) for service in services]
    except ValueError:
        raise InputError(f"{services[0]} is not a valid ROS name") from None
    calls, deadline = [], time.monotonic() + DISCOVERY_SECONDS
    while time.monotonic() < deadline:
        for client in [client for client in waiting if client.service_is_ready()]:
            waiting.remove(client)
            calls.append(client.call_async(Trigger.Request()))
            deadline = time.monotonic() + ANSWER_SECONDS
        rclpy.spin_once(node, timeout_sec=0.02)
        for future in calls:
            if future.done():
                return future.result()
    if calls:
        raise InputError(f"{services[0]} did not answer in {ANSWER_SECONDS:g} s")
    raise InputError(
        f"no node offers {services[0]}: is real.launch.py running on this computer, with the same "
        "ROS_DOMAIN_ID? For the twin, add --twin"
    )
