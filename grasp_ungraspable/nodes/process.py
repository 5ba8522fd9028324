"""Running a node as a process of its own."""

import signal
import sys
import threading
from collections.abc import Sequence
from contextlib import ExitStack

from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.nodes import graph, interface
from grasp_ungraspable.nodes.interruption import interruption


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
    from std_msgs.msg import String

    kind = graph.node_class(name)
    with ExitStack() as stack:
        rclpy.init(args=[name, *argv], signal_handler_options=SignalHandlerOptions.NO)
        stack.callback(rclpy.try_shutdown)
        node = kind(name)
        stack.callback(node.destroy_node)
        executor = SingleThreadedExecutor()  # not the global one, which frankapy spins
        stack.callback(executor.shutdown)
        stack.callback(node.close)
        executor.add_node(node)
        node.publisher(interface.READY).publish(String(data=name))
        while not (node.finished or interrupted.is_set()):
            executor.spin_once(timeout_sec=0.1)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2:]))
