import time

import pytest
import rclpy
from rclpy.action import ActionClient, ActionServer
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions
from standins import interfaces
from std_msgs.msg import Int32
from std_srvs.srv import Trigger

from grasp_ungraspable.nodes.spinning import spinning
from grasp_ungraspable.nodes.waiting import patiently


@pytest.fixture
def spun():
    """A node, and `until(done)`, which spins it."""
    context = rclpy.Context()
    rclpy.init(context=context, signal_handler_options=SignalHandlerOptions.NO)
    node = rclpy.create_node("spun", namespace=f"n{time.monotonic_ns()}", context=context)
    executor = SingleThreadedExecutor(context=context)
    executor.add_node(node)
    turns = spinning(node, executor)

    def until(done):
        for _ in zip(patiently(30), turns, strict=False):
            if done():
                return
        pytest.fail("it never happened")

    yield node, until
    node.destroy_node()
    context.try_shutdown()


def test_messages_arrive_in_order_and_a_busy_topic_starves_nothing(spun):
    node, until = spun
    heard, ticks = [], []
    busy, quiet = (node.create_publisher(Int32, name, 100) for name in ("busy", "quiet"))
    for name in ("busy", "quiet"):
        node.create_subscription(Int32, name, lambda message: heard.append(message.data), 100)
    until(lambda: busy.get_subscription_count() and quiet.get_subscription_count())
    for n in range(50):
        busy.publish(Int32(data=n))
    quiet.publish(Int32(data=-1))
    node.create_timer(1e-6, lambda: ticks.append(len(heard)))
    until(lambda: len(heard) == 51)
    assert [n for n in heard if n >= 0] == list(range(50))
    assert heard.index(-1) < 50 and ticks[0] < 50


def test_a_request_is_served_and_its_answer_reaches_the_caller(spun):
    node, until = spun
    answers = []
    node.create_service(Trigger, "ask", lambda request, _: Trigger.Response(message="yes"))
    client = node.create_client(Trigger, "ask")
    until(client.service_is_ready)
    client.call_async(Trigger.Request()).add_done_callback(answers.append)
    until(lambda: answers)
    assert answers[0].result().message == "yes"


def test_an_actions_result_reaches_the_caller(spun):
    interfaces.install()
    from franka_msgs.action import Move

    def move(handle):
        handle.succeed()
        return Move.Result(success=True)

    node, until = spun
    server, client, results = (
        ActionServer(node, Move, "move", move),
        ActionClient(node, Move, "move"),
        [],
    )
    until(client.server_is_ready)
    client.send_goal_async(Move.Goal()).add_done_callback(
        lambda sent: sent.result().get_result_async().add_done_callback(results.append)
    )
    until(lambda: results)
    assert results[0].result().result.success
    client.destroy()
    server.destroy()


def test_a_subscription_that_a_callback_destroyed_is_not_read(spun):
    node, until = spun
    heard = []
    publisher = node.create_publisher(Int32, "news", 1)
    node.create_subscription(Int32, "news", lambda _: heard.append(node.destroy_subscription(b)), 1)
    b = node.create_subscription(Int32, "news", heard.append, 1)
    until(lambda: publisher.get_subscription_count() == 2)
    publisher.publish(Int32())
    until(lambda: heard)
    assert heard == [True]


def test_a_cancelled_timer_stays_silent_and_an_error_is_not_swallowed(spun):
    node, until = spun
    node.create_timer(1e-6, lambda: pytest.fail("it was cancelled")).cancel()
    node.create_timer(0.02, lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        until(lambda: False)
