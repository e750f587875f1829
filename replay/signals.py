"""Ctrl-C and SIGTERM as requests to stop, so that work ends at a clean point."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

GRACE_SECONDS = 4.0

_ECHO_SECONDS = 0.5  # `timeout` and the like signal a process, and then its group


@contextmanager
def deferred(
    request_stop: Callable[[], None], is_stuck: Callable[[], bool] = bool
) -> Iterator[None]:
    """Make the first Ctrl-C or SIGTERM a call. A later one raises `KeyboardInterrupt`.

    So does the first, if the work `is_stuck` after `GRACE_SECONDS`.
    """
    numbers = [
        number
        for number in (signal.SIGINT, signal.SIGTERM)
        if signal.getsignal(number) is signal.default_int_handler
        and threading.current_thread() is threading.main_thread()
    ]

    first: list[float] = []
    over = threading.Event()

    def insist(number: int, thread: int) -> None:
        pause = GRACE_SECONDS
        while not over.wait(pause):
            if is_stuck():
                signal.pthread_kill(thread, number)
            pause = 1.0

    def handle(number: int, _: object) -> None:
        if not first:
            first.append(time.monotonic())
            threading.Thread(
                target=insist, args=(number, threading.get_ident()), daemon=True
            ).start()
            request_stop()
        elif time.monotonic() > first[0] + _ECHO_SECONDS:
            raise KeyboardInterrupt

    for number in numbers:
        signal.signal(number, handle)
    try:
        yield
    finally:
        over.set()
        for number in numbers:
            signal.signal(number, signal.default_int_handler)
