"""`tagstream latency`"""

import click

from tagstream.cli import lifetime
from tagstream.cli.flags import Printing, takes
from tagstream.cli.printing import aside, notice, print_json
from tagstream.posts.durations import format_duration
from tagstream.posts.errors import TagstreamError
from tagstream.stream.specs.latency import LatencySpec


@takes(LatencySpec, Printing, arguments=["file"], main=["models"], without=["resume", "window"])
def command(spec: LatencySpec, printing: Printing) -> None:
    """Hold a rate of FILE's posts and time each one, or find the highest rate that keeps a p99.

    \b
    Examples:
      tagstream latency posts.csv -m mine.Model --rate 1000 --max-p99 5ms
      tagstream latency posts.csv -m bll_c --kafka local --max-p99 20ms
    """
    from tagstream.cli.results import print_tables
    from tagstream.stream.latency.load_test import run_load_test
    from tagstream.stream.latency.tables import tables

    lifetime.started()
    with aside():
        test = run_load_test(spec)
    trial, bound = test.trial, format_duration(test.max_p99 or 0)
    if printing.as_json:
        print_json(test.to_dict())
    elif trial:
        if test.search:
            so_far, rate = " so far" * test.interrupted, f"{trial.rate:,.10g} posts a second"
            click.echo(f"Highest rate{so_far} with a p99 of {bound}: {rate}\n")
        print_tables(tables(trial))
    if test.interrupted:
        raise click.exceptions.Exit(lifetime.INTERRUPTED)
    if test.failure:
        raise TagstreamError(test.failure)
    if trial and trial.end_to_end and spec.max_p99 is not None and not test.search:
        p99 = format_duration(trial.end_to_end["p99"])
        notice(
            f"--max-p99 {bound} was kept: the end-to-end p99 is {p99}, of {trial.posts:,} posts."
        )
