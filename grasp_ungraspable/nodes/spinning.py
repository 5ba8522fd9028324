"""Running one node's callbacks with less delay than rclpy's executor.

That executor rebuilds its wait set twice for each message, and wraps the callback in a coroutine.
It costs about 0.7 ms a message, which on a small computer is a third of the time from a depth frame
to the arm. Its faster EventsExecutor is experimental, and is not in Humble.
"""

from collections.abc import Iterator

from rclpy.executors import Executor
from rclpy.impl.implementation_singleton import rclpy_implementation as rcl
from rclpy.node import Node
from rclpy.waitable import NumberOfEntities

from grasp_ungraspable.nodes.waiting import run_ready

_LONGEST_WAIT_NS = 100_000_000
_KINDS = ("subscriptions", "guard_conditions", "timers", "clients", "services", "events")


def spinning(node: Node, executor: Executor) -> Iterator[None]:
    """`for _ in spinning(...)` runs callbacks between its turns, and waits at most 0.1 s for one.

    Services, actions and events are rare, and are left to the executor, which must hold the node.
    It keeps on until it is idle, because an answer's callback is a task of its next round.
    """
    while True:
        yield
        if not _run_topics_and_timers(node):
            while run_ready(executor):
                yield


def _run_topics_and_timers(node: Node) -> bool:
    """Run each due timer and take a message from each topic, unless something rarer waits."""
    subscriptions, timers = list(node.subscriptions), list(node.timers)
    clients, services = list(node.clients), list(node.services)
    waitables = list(node.waitables)  # actions, and each topic's events
    counts = NumberOfEntities(len(subscriptions), 0, len(timers), len(clients), len(services))
    counts = sum((each.get_num_entities() for each in waitables), counts)
    waiting = rcl.WaitSet(*(getattr(counts, f"num_{kind}") for kind in _KINDS), node.context.handle)
    for add, entities in (
        (waiting.add_subscription, subscriptions),
        (waiting.add_timer, timers),
        (waiting.add_client, clients),
        (waiting.add_service, services),
    ):
        for entity in entities:
            add(entity.handle)
    for waitable in waitables:
        waitable.add_to_wait_set(waiting)
    waiting.wait(_LONGEST_WAIT_NS)

    if waiting.get_ready_entities("client") or waiting.get_ready_entities("service"):
        return False
    if any(each.is_ready(waiting) for each in waitables):
        return False
    heard = waiting.get_ready_entities("subscription")
    for timer in timers:
        if timer.handle.is_timer_ready():
            timer.handle.call_timer()
            timer.callback()
    for subscription in node.subscriptions:  # afresh, since a callback may have replaced one
        handle = subscription.handle
        if handle.pointer in heard and (
            taken := handle.take_message(subscription.msg_type, subscription.raw)
        ):
            subscription.callback(taken[0])
    return True
