"""Running one node's callbacks with less delay than rclpy's executor.

That executor rebuilds its wait set twice for each message, and wraps the callback in a coroutine.
It costs about 0.7 ms a message, which on a small computer is a third of the time from a depth frame
to the arm. Its faster EventsExecutor is experimental, and is not in Humble.
"""

from rclpy.executors import Executor
from rclpy.impl.implementation_singleton import rclpy_implementation as rcl
from rclpy.node import Node

from grasp_ungraspable.nodes.waiting import run_ready

_LONGEST_WAIT_NS = 100_000_000


def spin_once(node: Node, executor: Executor) -> None:
    """Wait up to 0.1 s, then run each timer that is due and take a message from each topic.

    Requests and their answers are rare, and are left to the executor, which must hold the node.
    """
    subscriptions, timers = list(node.subscriptions), list(node.timers)
    clients, services = list(node.clients), list(node.services)
    counts = len(subscriptions), 0, len(timers), len(clients), len(services), 0
    waiting = rcl.WaitSet(*counts, node.context.handle)
    for add, entities in (
        (waiting.add_subscription, subscriptions),
        (waiting.add_timer, timers),
        (waiting.add_client, clients),
        (waiting.add_service, services),
    ):
        for entity in entities:
            add(entity.handle)
    waiting.wait(_LONGEST_WAIT_NS)

    if waiting.get_ready_entities("client") or waiting.get_ready_entities("service"):
        run_ready(executor)
        run_ready(executor)  # an answer's callback is a task of the round after
        return
    heard = waiting.get_ready_entities("subscription")
    for timer in timers:
        if timer.handle.is_timer_ready():
            timer.handle.call_timer()
            timer.callback()
    for subscription in list(node.subscriptions):  # a timer may have replaced one
        handle = subscription.handle
        if handle.pointer in heard and (
            taken := handle.take_message(subscription.msg_type, subscription.raw)
        ):
            subscription.callback(taken[0])
