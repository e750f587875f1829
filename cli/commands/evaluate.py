"""`tagstream evaluate`"""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import click

from tagstream.cli.options.evaluating import Evaluating, evaluating_options, predictions_option
from tagstream.cli.options.experiment import Examining, examining_options
from tagstream.cli.options.group import seed_option
from tagstream.cli.options.kafka import consuming_options, kafka_options, required
from tagstream.cli.options.reading import field_options
from tagstream.cli.options.watching import Watching, watching_options

if TYPE_CHECKING:
    from tagstream.replay.fields import Fields
    from tagstream.replay.kafka.settings import Endpoint
    from tagstream.stream.kafka.settings import Consuming


@click.command("evaluate")
@kafka_options
@consuming_options
@field_options
@evaluating_options
@examining_options
@predictions_option
@watching_options
@seed_option
def command(
    kafka: "Endpoint | None",
    consuming: "Consuming",
    fields: "Fields",
    evaluating: Evaluating,
    examining: Examining,
    predictions: Path | None,
    watching: Watching,
    seed: int,
) -> None:
    """Evaluate recommenders on a topic: a replay to its end, or live traffic until stopped."""
    from tagstream.cli.conduct import conduct
    from tagstream.cli.progress import progress_bar
    from tagstream.stream import Evaluation, PredictionsFile
    from tagstream.stream.kafka.consumer import Topic
    from tagstream.stream.kafka.output import Publisher
    from tagstream.stream.predictions import PredictionsSink

    cluster, topic = required(kafka)
    models, settings = evaluating.models(seed), evaluating.settings
    with watching.open() as watchers, ExitStack() as stack:
        source = Topic(cluster, topic, consuming, fields.decode)
        observers = [*examining.observers(seed), *watchers, *progress_bar()]
        observers += [PredictionsFile(predictions)] if predictions else []
        if consuming.output_topic:
            publisher = stack.enter_context(Publisher(cluster, consuming.output_topic))
            observers.append(PredictionsSink(publisher.publish))
        conduct(Evaluation(models, settings, observers), source, examining.show)
