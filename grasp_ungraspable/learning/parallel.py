"""Running independent jobs on this machine's cores, or on a Ray cluster."""

import multiprocessing
import signal
import socket
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from grasp_ungraspable.core.errors import InputError

T = TypeVar("T")
Runner = Callable[[Sequence[Callable[[], T]]], Iterator[tuple[int, T]]]
_RETRIES = 3  # of a job whose Ray node died


@contextmanager
def runner(jobs: int, ray_address: str | None) -> Iterator[Runner[Any]]:
    """A function that takes picklable calls and yields each one's index and result as it ends."""
    if ray_address:
        import ray

        _require_listening(ray_address)
        with ray.init(address=ray_address, log_to_driver=False):
            yield _on_ray
        return
    context, deaf = multiprocessing.get_context("spawn"), (signal.SIGINT, signal.SIG_IGN)
    others = set(multiprocessing.active_children())
    with ProcessPoolExecutor(jobs, context, signal.signal, deaf) as pool:
        try:
            yield partial(_here, pool)
        except BaseException:
            for worker in set(multiprocessing.active_children()) - others:
                worker.terminate()
            raise


def _here(pool: ProcessPoolExecutor, calls: Sequence[Callable[[], T]]) -> Iterator[tuple[int, T]]:
    futures = {pool.submit(call): index for index, call in enumerate(calls)}
    for future in as_completed(futures):
        yield futures[future], future.result()


def _on_ray(calls: Sequence[Callable[[], T]]) -> Iterator[tuple[int, T]]:
    import ray

    remote: Any = ray.remote(num_cpus=1, max_retries=_RETRIES)(_call)
    waiting = {remote.remote(call): index for index, call in enumerate(calls)}
    while waiting:
        (done,), _ = ray.wait(list(waiting))
        yield waiting.pop(done), ray.get(done)


def _call(call: Callable[[], T]) -> T:
    return call()


def _require_listening(address: str) -> None:
    """Ray itself retries a wrong address for many minutes."""
    host, _, port = address.removeprefix("ray://").rpartition(":")
    if not (host and port.isdecimal() and int(port) < 65536):
        raise InputError(f"the Ray address {address!r} is not of the form HOST:PORT")
    try:
        socket.create_connection((host, int(port)), timeout=5).close()
    except OSError as error:
        raise InputError(f"no Ray cluster answers at {address}: {error}") from None
