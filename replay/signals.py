"""Ctrl-C and SIGTERM as requests to stop, so that work ends at a clean point."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def deferred(request_stop: Callable[[], None]) -> Iterator[None]:
    """Turn the first signal that would raise `KeyboardInterrupt` into a call. A second raises."""
    numbers = [
        number
        for number in (signal.SIGINT, signal.SIGTERM)
        if signal.getsignal(number) is signal.default_int_handler
        and threading.current_thread() is threading.main_thread()
    ]

    def restore() -> None:
        for number in numbers:
            signal.signal(number, signal.default_int_handler)

    def handle(*_: object) -> None:
        restore()
        request_stop()

    for number in numbers:
        signal.signal(number, handle)
    try:
        yield
    finally:
        restore()
