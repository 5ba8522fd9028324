"""Running a node as a process of its own."""

import gc
import os
import signal
import sys
import threading
from collections.abc import Sequence
from contextlib import ExitStack

from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.nodes import graph, interface
from grasp_ungraspable.nodes.interruption import interruption

_BYSTANDERS = ("recorder", "markers", "viewer")  # they give way to the control path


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
    from rclpy.clock import Clock, ClockType
    from rclpy.executors import SingleThreadedExecutor
    from rclpy.signals import SignalHandlerOptions
    from std_msgs.msg import String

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
        stack.callback(node.close)
        executor.add_node(node)
        gc.freeze()  # or each full collection would walk all that was imported, for 50 ms
        node.publisher(interface.READY).publish(String(data=name))
        node.create_timer(0.1, lambda: None, clock=Clock(clock_type=ClockType.STEADY_TIME))
        while not (node.finished or interrupted.is_set()):
            executor.spin_once()  # the timer above bounds the wait, and costs less than a timeout


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2:]))
