"""The errors that reach users as one line, with the exit code of each."""


class TagstreamError(Exception):
    """Something failed while running. The message names the place and the cause."""

    exit_code = 1


class InputError(TagstreamError, ValueError):
    """An option, a file or a record cannot be used as it is."""

    exit_code = 2
