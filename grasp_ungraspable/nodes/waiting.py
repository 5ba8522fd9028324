"""Waiting on the wall clock without mistaking a stall of this process for another's silence."""

import time
from collections.abc import Iterator

from rclpy.executors import Executor, TimeoutException

_LONGEST_TURN = 0.5


def patiently(seconds: float) -> Iterator[None]:
    """`for _ in patiently(5):` repeats a brief wait for 5 s. A stall counts as one long turn."""
    while seconds > 0:
        began = time.monotonic()
        yield
        seconds -= min(time.monotonic() - began, _LONGEST_TURN)


def run_ready(executor: Executor) -> bool:
    """Run each callback that is ready now, once, and return whether there was any."""
    ran = False
    try:
        while True:
            handler, _, _ = executor.wait_for_ready_callbacks(timeout_sec=0)
            handler()
            handler.result()  # raises what the callback raised
            ran = True
    except TimeoutException:
        return ran
