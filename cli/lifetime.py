"""How a command's process starts and ends, without work that nobody would miss."""

import gc

INTERRUPTED = 130  # the exit code, as shells report Ctrl-C

_USUAL_THRESHOLDS = gc.get_threshold()
_kept: list[object] = []


def starting() -> None:
    """Importing makes many objects and next to no garbage."""
    gc.set_threshold(2_000_000)


def started() -> None:
    """From here on, a user's model meets the garbage collector that it would anywhere else."""
    gc.freeze()
    gc.set_threshold(*_USUAL_THRESHOLDS)


def keep(value: object) -> None:
    """Leave something large to the system, which takes memory back far faster than `free`."""
    _kept.append(value)


def ending() -> None:
    """Spare Python a last visit to every object."""
    gc.freeze()
