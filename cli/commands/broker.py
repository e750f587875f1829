"""`tagstream broker`: a local Apache Kafka, until Ctrl-C."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import click

from tagstream.cli.flags import MAIN, takes
from tagstream.cli.printing import notice
from tagstream.posts.options import Options, count, option, path


@dataclass(frozen=True)
class Broker(Options):
    heading = MAIN

    port: int = option(9092, count(0, 65_535), "On loopback; 0 takes a free one.")
    storage: Path | None = option(
        None,
        path("DIR"),
        "Keep the topics in this folder, which is for them alone. Else they are thrown away.",
    )


@takes(Broker)
def command(options: Broker) -> None:
    """Run a local Apache Kafka, and print its address once it serves.

    It needs Java 17 or newer. The jars are those of KAFKA_HOME if that is set; otherwise Maven
    fetches the official ones once.
    """
    from tagstream.transport.broker import LocalBroker

    with suppress(KeyboardInterrupt), LocalBroker(options.port, options.storage) as broker:
        click.echo(broker.address)
        notice(f"Apache Kafka is serving at {broker.address}. Ctrl-C stops it.")
        broker.wait()
