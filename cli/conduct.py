"""What `run`, `evaluate` and `demo` share: seeing an evaluation through to its printed result."""

from collections.abc import Callable

import click

from tagstream.posts.source import Source
from tagstream.stream.evaluation import Evaluation
from tagstream.stream.interrupts import Interrupted
from tagstream.stream.result import Result

INTERRUPTED = 130  # as shells report Ctrl-C


def conduct(evaluation: Evaluation, source: Source, show: Callable[[Result], None]) -> None:
    """Run and show the result, also after Ctrl-C, which is how an endless stream ends."""
    try:
        show(evaluation.run(source))
    except Interrupted as stop:
        show(stop.result)
        raise click.exceptions.Exit(0 if source.total is None else INTERRUPTED) from None
