"""Running a node as a process of its own."""

import gc
import os
import signal
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.nodes import graph, interface
from grasp_ungraspable.nodes.interruption import interruption

_BYSTANDERS = ("trial", "recorder", "markers", "viewer")  # they give way to the control path
_ACTORS = (  # what a witness waits to see end
    interface.ARM_STATUS,
    interface.CAMERA_STATUS,
    interface.POLICY_STATUS,
    interface.CONTROLLER_STATUS,
)
_DELIVERY_SECONDS, _FAREWELL_SECONDS = 2.0, 5.0


def main(name: str, argv: Sequence[str]) -> int:
    """Run a node until it finishes or is interrupted, and return the exit status."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # launch repeats it, even as Python exits
    with interruption() as interrupted:
        try:
            _run(name, argv, interrupted)
        except (InputError, OSError) as error:
            print(f"{name}: {' '.join(str(error).splitlines())}", file=sys.stderr)
            return 2
    return 0


def _run(name: str, argv: Sequence[str], interrupted: threading.Event) -> None:
    import rclpy  # only now that Ctrl-C cannot break into an import
    from rclpy.executors import SingleThreadedExecutor
    from rclpy.signals import SignalHandlerOptions

    from grasp_ungraspable.nodes.spinning import spinning

    if name in _BYSTANDERS:
        os.nice(10)
    kind = graph.node_class(name)
    with ExitStack() as stack:
        try:
            rclpy.init(args=[name, *argv], signal_handler_options=SignalHandlerOptions.NO)
        except RuntimeError as error:
            raise InputError(str(error).split(", at ")[0]) from None
        stack.callback(rclpy.try_shutdown)
        node = kind(name)
        stack.callback(node.destroy_node)
        executor = SingleThreadedExecutor()  # not the global one, which frankapy spins
        stack.callback(executor.shutdown)
        stack.callback(_deliver, node)
        stack.callback(node.close)
        executor.add_node(node)
        gc.freeze()  # or each full collection would walk all that was imported, for 50 ms
        node.join()
        for _ in spinning(node, executor):
            if node.finished or interrupted.is_set():
                break
        if node.WITNESS and not node.finished:
            _hear_out(node, executor)


def _hear_out(node: Any, executor: Any) -> None:
    """Ctrl-C reaches every node at once, with messages yet to be sent and more in the queues."""
    from grasp_ungraspable.nodes.spinning import spinning
    from grasp_ungraspable.nodes.waiting import patiently, run_ready

    for _ in zip(patiently(_FAREWELL_SECONDS), spinning(node, executor), strict=False):
        if not any(map(node.publishers_of, _ACTORS)):
            break
    for _ in patiently(_FAREWELL_SECONDS):
        if not run_ready(executor):
            break


def _deliver(node: Any) -> None:
    """What a subscriber has not acknowledged goes down with its publisher."""
    from rclpy.duration import Duration

    deadline = time.monotonic() + _DELIVERY_SECONDS
    for publisher in node.publishers:
        publisher.wait_for_all_acked(Duration(seconds=max(deadline - time.monotonic(), 0)))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2:]))
