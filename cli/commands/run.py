"""`tagstream run`"""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from tagstream.cli.options.durability import Durability, durability_options
from tagstream.cli.options.evaluating import Evaluating, evaluating_options, predictions_option
from tagstream.cli.options.experiment import (
    Examining,
    Selecting,
    examining_options,
    selecting_options,
)
from tagstream.cli.options.group import seed_option
from tagstream.cli.options.kafka import kafka_options, sending_options
from tagstream.cli.options.pacing import pacing_options
from tagstream.cli.options.reading import Reading, reading_options
from tagstream.cli.options.watching import Watching, watching_options

if TYPE_CHECKING:
    from tagstream.replay.options import Pace
    from tagstream.transport.settings import Endpoint, Sending


@click.command("run")
@click.argument("file")
@evaluating_options
@selecting_options
@examining_options
@predictions_option
@watching_options
@durability_options
@pacing_options
@kafka_options
@sending_options
@reading_options
@seed_option
def command(
    file: str,
    evaluating: Evaluating,
    selecting: Selecting,
    examining: Examining,
    predictions: Path | None,
    watching: Watching,
    durability: Durability,
    pace: "Pace",
    kafka: "Endpoint | None",
    sending: "Sending",
    reading: Reading,
    seed: int,
) -> None:
    """Replay FILE and evaluate recommenders on it, in this process or through Kafka."""
    from tagstream.cli.conduct import Setup
    from tagstream.replay.pacing import paced
    from tagstream.replay.protocol import with_roles
    from tagstream.stream import Result
    from tagstream.stream.checkpoint import Counted, of_data

    protocol = selecting.to_protocol(seed)

    def show(result: Result) -> None:
        result.settings |= protocol.summary()
        examining.show(result, selecting)

    with Setup(evaluating, examining, watching, durability, predictions, seed, selecting) as setup:
        posts = reading.open(file, seed=seed, merge_within=selecting.merge_within)
        route = {"--kafka": bool(kafka), "--loop": pace.loop, "--shift-to-now": pace.shift_to_now}
        route["--topic"] = bool(kafka and kafka.topic)
        position = setup.position(lambda: of_data(posts, protocol) | route)
        source = with_roles(posts, protocol)
        if kafka:
            from tagstream.replay.replayer.through import through_kafka

            if durability.checkpoint and not sending.append:  # it may have died before its first
                sending = replace(sending, resume=True)
            source = setup.enter_context(
                through_kafka(source, kafka, pace, sending, None, position)
            )
        else:
            source = (
                Counted(source, pace, position) if durability.checkpoint else paced(source, pace)
            )
        setup.conduct(source, show)
