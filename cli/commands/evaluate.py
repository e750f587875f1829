"""`tagstream evaluate`"""

from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from tagstream.cli.options.durability import (
    Durability,
    Sharing,
    durability_options,
    sharing_options,
    warm_start_option,
)
from tagstream.cli.options.evaluating import Evaluating, evaluating_options, predictions_option
from tagstream.cli.options.experiment import Examining, examining_options
from tagstream.cli.options.group import seed_option
from tagstream.cli.options.kafka import consuming_options, kafka_options, required
from tagstream.cli.options.reading import field_options
from tagstream.cli.options.watching import Watching, watching_options
from tagstream.cli.outputs import protect
from tagstream.cli.printing import notice
from tagstream.posts.errors import InputError

if TYPE_CHECKING:
    from tagstream.posts.fields import Fields
    from tagstream.posts.source import Source
    from tagstream.transport.consuming.settings import Consuming
    from tagstream.transport.settings import Endpoint


@click.command("evaluate")
@kafka_options
@consuming_options
@field_options
@evaluating_options
@examining_options
@predictions_option
@watching_options
@durability_options
@warm_start_option
@sharing_options
@seed_option
def command(
    kafka: "Endpoint | None",
    consuming: "Consuming",
    fields: "Fields",
    evaluating: Evaluating,
    examining: Examining,
    predictions: Path | None,
    watching: Watching,
    durability: Durability,
    warm_start: Path | None,
    sharing: Sharing,
    seed: int,
) -> None:
    """Evaluate recommenders on a topic: a replay to its end, or live traffic until stopped."""
    from tagstream.cli.conduct import Setup, see_through, show_combined
    from tagstream.posts.fields.mapping import Decoder
    from tagstream.stream.checkpoint.identity import as_options, of_topic
    from tagstream.stream.predictions import PredictionsSink
    from tagstream.transport.consuming.consumer import Topic
    from tagstream.transport.output import Publisher

    cluster, topic = required(kafka)
    if "logged" in (*evaluating.specs, *examining.against) and fields.suggested_field is None:
        fields = replace(fields, suggested_field="suggested")
    if sharing.group:
        _refuse_what_cannot_be_shared(examining, watching, predictions)
    others = as_options(
        asdict(fields) | {"warm_start": warm_start and warm_start.name, "seed": seed}
    )

    with Setup(evaluating, examining, watching, durability, predictions, seed) as setup:
        position = (
            None if sharing.group else setup.position(lambda: of_topic(topic, consuming) | others)
        )
        if position == {} and consuming.start == "end":  # the topic was empty, so all of it is new
            consuming = replace(consuming, start="beginning")
        history = _history(warm_start, fields) if warm_start and position is None else None
        if consuming.output_topic:
            publisher = setup.enter_context(Publisher(cluster, consuming.output_topic))
            setup.observers.append(PredictionsSink(publisher.publish, publisher.flush))
        if not sharing.group:
            source = Topic(cluster, topic, consuming, Decoder(fields), position=position)
            setup.conduct(source, examining.show, history)
            return

        from tagstream.stream.group import Job, Worker

        job = Job(
            sharing.group, topic, setup.new_models, setup.settings, consuming, Decoder(fields)
        )
        job = replace(job, history=history, keyed_by_user=sharing.keyed_by_user, others=others)
        worker = Worker(
            cluster, job, setup.observers, durability.checkpoint, durability.checkpoint_every
        )
        see_through(
            worker.run,
            lambda result: show_combined(result, examining.metrics, examining.tabling),
            lambda: not worker.is_replay,
        )


def _history(file: Path, fields: "Fields") -> "Source":
    """The file may be an export of the topic's own records, or any that `run` reads unaided."""
    from tagstream.posts.fields import Fields
    from tagstream.replay.files import ReadOptions, read

    posts = None
    if fields != Fields():
        with suppress(InputError):
            posts = read(file, ReadOptions(fields=fields))
    posts = read(file) if posts is None else posts
    protect(posts.inputs)
    notice(f"Warm start: learning the {posts.total:,} posts of {file}.")
    return posts


def _refuse_what_cannot_be_shared(
    examining: Examining, watching: Watching, predictions: Path | None
) -> None:
    if predictions:
        raise InputError(
            "a group's posts move between workers: use --output-topic, not --predictions"
        )
    for option, given in {
        "--splits": examining.splits,
        "--intervals": examining.intervals,
        "--against": examining.against,
        "--report": watching.report,
    }.items():
        if given:
            raise InputError(f"{option} needs every post in one process, so not with --group")
