"""Calling the controller's services from outside the graph."""

import os
import time

import rclpy
from rclpy.client import Client
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from std_srvs.srv import Trigger

from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.nodes import interface
from grasp_ungraspable.nodes.interface import message_type
from grasp_ungraspable.nodes.waiting import patiently

DISCOVERY_SECONDS, ANSWER_SECONDS = 10.0, 10.0
_CENSUS_SECONDS = 1.5  # to hear from every twin before choosing one


def ask(action: str, namespace: str) -> str:
    """The answer to robot/ACTION, or InputError. With no namespace, the only twin is meant."""
    rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
    try:
        node = Node(f"robot_{os.getpid()}", enable_rosout=False, start_parameter_services=False)
        prefix = f"/{(namespace or _only_twin(node)).strip('/')}".rstrip("/")
        answer = _stop(node, prefix) if action == "stop" else _call(node, prefix, f"robot/{action}")
    finally:
        rclpy.try_shutdown()
    if not answer.success:
        raise InputError(f"cannot {action}: {answer.message}")
    return answer.message or "the arm is holding still until `reset`"


def _only_twin(node: Node) -> str:
    began = time.monotonic()
    for _ in patiently(DISCOVERY_SECONDS):
        time.sleep(0.1)
        twins = [space for name, space in node.get_node_names_and_namespaces() if name == "twin"]
        if twins and time.monotonic() - began > _CENSUS_SECONDS:
            break
    if len(twins) != 1:
        several = f"several twins are running: give --namespace one of {', '.join(sorted(twins))}"
        raise InputError(several if twins else "no twin is running: launch twin.launch.py first")
    return twins[0]


def _call(node: Node, prefix: str, service: str) -> Trigger.Response:
    """Ask once, and only when the answer can find its way back.

    Hearing the controller on a subscription made after the client shows that it knows of both.
    """
    client, status = _client(node, prefix, service), interface.CONTROLLER_STATUS
    heard: list[object] = []
    node.create_subscription(message_type(status), f"{prefix}/{status.name}", heard.append, 1)
    for _ in patiently(DISCOVERY_SECONDS):
        rclpy.spin_once(node, timeout_sec=0.02)
        if heard and client.service_is_ready():
            answer = client.call_async(Trigger.Request())
            for _ in patiently(ANSWER_SECONDS):
                rclpy.spin_once(node, timeout_sec=0.02)
                if answer.done():
                    return answer.result()
            break
    raise _silence(client)


def _stop(node: Node, prefix: str) -> Trigger.Response:
    """Ask at once and until answered. The arm is asked too: it may be all that is left."""
    clients = [_client(node, prefix, service) for service in (interface.STOP, interface.ARM_STOP)]
    asked: dict[Client, float] = {}
    answers = []
    for _ in patiently(DISCOVERY_SECONDS):
        for client in clients:
            if client.service_is_ready() and time.monotonic() > asked.get(client, 0) + 0.5:
                asked[client] = time.monotonic()
                answers.append(client.call_async(Trigger.Request()))
        rclpy.spin_once(node, timeout_sec=0.02)
        for answer in answers:
            if answer.done():
                return answer.result()
    raise _silence(next(iter(asked), clients[0]))


def _client(node: Node, prefix: str, service: str) -> Client:
    try:
        return node.create_client(Trigger, f"{prefix}/{service}")
    except ValueError:
        raise InputError(f"{prefix}/{service} is not a valid ROS name") from None


def _silence(client: Client) -> InputError:
    if client.service_is_ready():
        return InputError(f"{client.srv_name} does not answer")
    return InputError(
        f"no node offers {client.srv_name}: is real.launch.py running on this computer, with the "
        "same ROS_DOMAIN_ID? For the twin, add --twin"
    )
