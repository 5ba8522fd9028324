"""Running a node as a process of its own."""

import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions
from std_msgs.msg import String

from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.nodes import graph, interface


@contextmanager
def interruption() -> Iterator[threading.Event]:
    """Turn Ctrl-C and its kin into a flag, so that no callback or clean-up is cut short."""
    interrupted = threading.Event()
    signals = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    before = [signal.signal(number, lambda *_: interrupted.set()) for number in signals]
    try:
        yield interrupted
    finally:
        for number, handler in zip(signals, before, strict=True):
            signal.signal(number, handler)


def main(name: str, argv: Sequence[str]) -> int:
    """Run a node until it finishes or is interrupted, and return the exit status."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # launch repeats it, even as Python exits
    with interruption() as interrupted:
        rclpy.init(args=[name, *argv], signal_handler_options=SignalHandlerOptions.NO)
        try:
            _spin(name, interrupted)
        except (InputError, OSError) as error:
            print(f"{name}: {' '.join(str(error).splitlines())}", file=sys.stderr)
            return 2
        finally:
            rclpy.try_shutdown()
    return 0


def _spin(name: str, interrupted: threading.Event) -> None:
    node = graph.node_class(name)(name)
    executor = SingleThreadedExecutor()  # not the global one, which frankapy spins
    executor.add_node(node)
    node.publisher(interface.READY).publish(String(data=name))
    try:
        while not (node.finished or interrupted.is_set()):
            executor.spin_once(timeout_sec=0.1)
    finally:
        node.close()
        executor.shutdown()
        node.destroy_node()


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2:]))
