"""`tagstream run`"""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import click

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
from tagstream.posts.errors import InputError

if TYPE_CHECKING:
    from tagstream.replay.kafka.settings import Endpoint, Sending
    from tagstream.replay.pacing import Pace


@click.command("run")
@click.argument("file")
@evaluating_options
@selecting_options
@examining_options
@predictions_option
@watching_options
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
    pace: "Pace",
    kafka: "Endpoint | None",
    sending: "Sending",
    reading: Reading,
    seed: int,
) -> None:
    """Replay FILE and evaluate recommenders on it, in this process or through Kafka."""
    from tagstream.cli.conduct import conduct
    from tagstream.cli.progress import progress_bar
    from tagstream.replay.pacing import paced
    from tagstream.stream import Evaluation, PredictionsFile, Result

    if predictions and predictions.exists() and Path(file).exists() and predictions.samefile(file):
        raise InputError(f"--predictions would overwrite the input, {file}")
    models, settings = evaluating.models(seed, selecting.default_models), evaluating.settings
    protocol = selecting.to_protocol(seed)

    def show(result: Result) -> None:
        result.settings |= protocol.to_dict()
        examining.show(result, selecting)

    with watching.open() as watchers, ExitStack() as stack:
        source = protocol.apply(reading.open(file, seed=seed, merge_within=selecting.merge_within))
        observers = [*examining.observers(seed, selecting), *watchers, *progress_bar()]
        observers += [PredictionsFile(predictions)] if predictions else []
        if kafka:
            from tagstream.stream.kafka.through import through_kafka

            source = stack.enter_context(through_kafka(source, kafka, pace, sending))
        else:
            source = paced(source, pace)
        conduct(Evaluation(models, settings, observers), source, show)
