"""`tagstream latency`"""

from contextlib import ExitStack

import click

from tagstream.cli import lifetime
from tagstream.cli.flags import Printing, takes
from tagstream.cli.printing import aside, notice, print_json
from tagstream.posts.errors import TagstreamError
from tagstream.stream.specs.latency import LatencySpec


@takes(LatencySpec, Printing, arguments=["file"], main=["models"], without=["resume", "window"])
def command(spec: LatencySpec, printing: Printing) -> None:
    """Hold a rate of FILE's posts and time each one, or find the highest rate that keeps a p99.

    \b
    Examples:
      tagstream latency posts.csv -m mine.Model --rate 1000 --max-p99 5ms
      tagstream latency posts.csv -m bll_c --kafka local --max-p99 20ms
      tagstream latency posts.csv -m http:url=http://127.0.0.1:8000 --stages 100:10s,100-900:1m
    """
    from tagstream.cli.results import print_tables
    from tagstream.stream.latency.load_test import LoadTest, run_load_test
    from tagstream.stream.latency.tables import tables

    def show(test: LoadTest) -> None:
        quiet.close()
        if printing.as_json:
            print_json(test.to_dict())
        elif test.trial:
            if test.search:
                click.echo(f"{test.verdict}\n")
            print_tables(tables(test.trial))

    lifetime.started()
    with ExitStack() as quiet:
        quiet.enter_context(aside())
        test = run_load_test(spec, show=show)
    if test.interrupted:
        raise click.exceptions.Exit(lifetime.INTERRUPTED)
    if test.failure:
        raise TagstreamError(test.failure)
    if test.verdict and not test.search:
        notice(test.verdict)
