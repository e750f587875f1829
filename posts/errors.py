"""The errors that reach users as one line, with the exit code of each."""

from typing import Any


class TagstreamError(Exception):
    """Something failed while running. The message names the place and the cause."""

    exit_code = 1

    result: Any = None
    """If it ended an evaluation in mid-run, the `Result` so far."""


class InputError(TagstreamError, ValueError):
    """An option, a file or a record cannot be used as it is."""

    exit_code = 2
