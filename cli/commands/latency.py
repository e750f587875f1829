"""`tagstream latency`"""

from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from tagstream.cli import lifetime
from tagstream.cli.options.evaluating import Evaluating, evaluating_options
from tagstream.cli.options.group import DURATION, Parsed, json_option, seed_option
from tagstream.cli.options.kafka import kafka_options, sending_options
from tagstream.cli.options.reading import Reading, reading_options
from tagstream.cli.printing import aside, notice, print_json
from tagstream.posts.durations import format_duration, parse_duration
from tagstream.posts.errors import InputError, TagstreamError

if TYPE_CHECKING:
    from tagstream.stream.latency import Search, Trial
    from tagstream.transport.settings import Endpoint, Sending

SEARCH_BOUND = 0.010


@click.command("latency")
@click.argument("file")
@click.option("--rate", type=float, metavar="N", help="Posts a second. Without it, search.")
@click.option("--duration", type=DURATION, default="10s", help="How long a rate is measured.")
@click.option("--warm-up", type=DURATION, default="2s", help="How long it is held before that.")
@click.option(
    "--max-p99",
    type=Parsed("duration", partial(parse_duration, bare_unit="")),  # 5 could be 5ms or 5s
    help="Exit with 1 if the end-to-end p99 is longer. A search keeps to 10ms unless told.",
)
@evaluating_options
@json_option
@kafka_options
@sending_options
@reading_options
@seed_option
def command(
    file: str,
    rate: float | None,
    duration: float,
    warm_up: float,
    max_p99: float | None,
    evaluating: Evaluating,
    as_json: bool,
    kafka: "Endpoint | None",
    sending: "Sending",
    reading: Reading,
    seed: int,
) -> None:
    """Hold a rate of FILE's posts and time each one, or find the highest rate that keeps a p99."""
    from tagstream.stream.latency import Load, highest_rate, hold

    load = Load(1 if rate is None else rate, duration, warm_up)
    if sending.resume:
        raise InputError("a load test cannot be resumed")
    if rate is None and kafka and kafka.topic and not sending.append:
        raise InputError("a search sends many replays: leave out --topic, or add --append")
    models, settings = evaluating.models(seed), evaluating.settings
    source = reading.open(file, seed=seed)
    lifetime.started()
    if rate is not None:
        with aside():
            trial = hold(source, models, load, settings, kafka, sending)
        _conclude(trial, max_p99, as_json)
        return

    bound = SEARCH_BOUND if max_p99 is None else max_p99
    notice(f"Searching for the highest rate with an end-to-end p99 of {format_duration(bound)}.")
    with aside(), ExitStack() as stack:
        if kafka and kafka.cluster.is_local:  # one broker for all trials
            from tagstream.transport.broker import LocalBroker

            address = stack.enter_context(LocalBroker()).address
            kafka = replace(kafka, kafka=address)

        def try_rate(rate: float) -> "Trial":
            fresh, at_rate = evaluating.models(seed), replace(load, rate=rate)
            return hold(source, fresh, at_rate, settings, kafka, sending, give_up_above=bound)

        search = highest_rate(try_rate, bound)
    _conclude_search(search, bound, as_json)


def _conclude(trial: "Trial", bound: float | None, as_json: bool) -> None:
    kept = None if bound is None else trial.keeps(bound) and not trial.interrupted
    _show(trial, {"max_p99": bound, "kept": kept}, as_json)
    _exit_if(trial.interrupted)
    if bound is not None:
        p99 = format_duration(trial.end_to_end["p99"]) if trial.end_to_end else "unknown"
        cause = "the models did not keep up" if trial.unscored else f"the end-to-end p99 is {p99}"
        if not kept:
            raise TagstreamError(f"--max-p99 {format_duration(bound)} was missed: {cause}")
        notice(f"--max-p99 {format_duration(bound)} was kept: {cause}, of {trial.posts:,} posts.")


def _conclude_search(search: "Search", bound: float, as_json: bool) -> None:
    best, limit = search.best, format_duration(bound)
    verdict = {
        "max_p99": bound,
        "kept": best is not None,
        "highest_rate": best.rate if best else None,
        "interrupted": search.interrupted,
        "trials": [
            {name: getattr(trial, name) for name in ("rate", "achieved_rate", "end_to_end")}
            for trial in search.trials
        ],
    }
    if best and not as_json:
        so_far = " so far" if search.interrupted else ""
        click.echo(
            f"Highest rate{so_far} with a p99 of {limit}: {best.rate:,.10g} posts a second\n"
        )
    _show(best, verdict, as_json)
    _exit_if(search.interrupted)
    if not best:
        raise TagstreamError(f"no rate, down to a post a second, keeps the p99 within {limit}")


def _show(trial: "Trial | None", verdict: dict[str, Any], as_json: bool) -> None:
    from tagstream.cli.results import print_tables
    from tagstream.stream.latency.tables import tables

    if as_json:
        print_json((trial.to_dict() if trial else {}) | verdict)
    elif trial:
        print_tables(tables(trial))


def _exit_if(interrupted: bool) -> None:
    if interrupted:
        raise click.exceptions.Exit(lifetime.INTERRUPTED)
