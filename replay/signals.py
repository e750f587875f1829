"""Ctrl-C and SIGTERM as requests to stop, so that work ends at a clean point."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_ECHO_SECONDS = 0.5  # `timeout` and the like signal a process, and then its group


@contextmanager
def deferred(request_stop: Callable[[], None]) -> Iterator[None]:
    """Make the first Ctrl-C or SIGTERM a call. A later one raises `KeyboardInterrupt`."""
    numbers = [
        number
        for number in (signal.SIGINT, signal.SIGTERM)
        if signal.getsignal(number) is signal.default_int_handler
        and threading.current_thread() is threading.main_thread()
    ]

    first: list[float] = []

    def handle(*_: object) -> None:
        if not first:
            first.append(time.monotonic())
            request_stop()
        elif time.monotonic() > first[0] + _ECHO_SECONDS:
            raise KeyboardInterrupt

    for number in numbers:
        signal.signal(number, handle)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.default_int_handler)
