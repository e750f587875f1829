"""`tagstream replay`"""

import threading
import time
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING

import click

from tagstream.cli.lifetime import INTERRUPTED
from tagstream.cli.options.address import ADDRESS
from tagstream.cli.options.experiment import Selecting, selecting_options
from tagstream.cli.options.group import DURATION, json_option, seed_option
from tagstream.cli.options.kafka import kafka_options, required, sending_options
from tagstream.cli.options.pacing import pacing_options
from tagstream.cli.options.reading import Reading, reading_options
from tagstream.cli.printing import notice, print_json
from tagstream.replay.signals import deferred

if TYPE_CHECKING:
    from tagstream.replay.options import Pace
    from tagstream.transport.settings import Endpoint, Sending


@click.command("replay")
@click.argument("file")
@kafka_options
@sending_options
@pacing_options
@selecting_options
@click.option("--listen", type=ADDRESS, help="Serve the replayer's /metrics here.")
@click.option("--linger", type=DURATION, default="0s", help="Keep serving this long at the end.")
@json_option
@reading_options
@seed_option
def command(
    file: str,
    kafka: "Endpoint | None",
    sending: "Sending",
    pace: "Pace",
    selecting: Selecting,
    listen: tuple[str, int] | None,
    linger: float,
    as_json: bool,
    reading: Reading,
    seed: int,
) -> None:
    """Send FILE's posts to a Kafka topic in time order, for `tagstream evaluate` or anyone else."""
    from tagstream.replay.protocol import with_roles
    from tagstream.replay.replayer.sender import Progress, send

    cluster, topic = required(kafka)
    protocol = selecting.to_protocol(seed)
    progress, stop = Progress(), threading.Event()
    with ExitStack() as stack:
        if listen:
            from tagstream.replay.replayer.exporter import exported

            port = stack.enter_context(exported(progress, *listen))
            notice(f"Serving http://{listen[0]}:{port}/metrics")
        source = with_roles(
            reading.open(file, seed=seed, merge_within=selecting.merge_within), protocol
        )
        with deferred(stop.set):
            send(source, cluster, topic, pace, sending, progress, stop)
        if as_json:
            counts = {"sent": progress.sent, "acknowledged": progress.acknowledged}
            about = {"rejected": source.rejected, "synthetic": source.synthetic}
            print_json({"topic": topic, **counts, **about, "finished": progress.finished})
        else:
            posts = "synthetic posts" if source.synthetic else "posts"
            click.echo(f"Sent {progress.sent:,} {posts} to topic {topic}; all were acknowledged.")
        if listen and progress.finished:
            with suppress(KeyboardInterrupt):
                time.sleep(linger)
    if not (progress.finished or pace.loop):
        notice("The replay was interrupted; --resume goes on with it.")
        raise click.exceptions.Exit(INTERRUPTED)
