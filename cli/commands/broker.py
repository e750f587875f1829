"""`tagstream broker`: a local Apache Kafka, until Ctrl-C."""

from contextlib import suppress
from pathlib import Path

import click

from tagstream.cli.printing import notice


@click.command("broker")
@click.option(
    "--port", type=click.IntRange(0, 65_535), default=9092, help="On loopback; 0 takes a free one."
)
@click.option(
    "--storage",
    type=click.Path(file_okay=False, path_type=Path),
    help="Keep the topics in this folder, which is for them alone. Else they are thrown away.",
)
def command(port: int, storage: Path | None) -> None:
    """Run a local Apache Kafka, and print its address once it serves.

    It needs Java 17 or newer. The jars are those of KAFKA_HOME if that is set; otherwise Maven
    fetches the official ones once.
    """
    from tagstream.transport.broker import LocalBroker

    with suppress(KeyboardInterrupt), LocalBroker(port, storage) as broker:
        click.echo(broker.address)
        notice(f"Apache Kafka is serving at {broker.address}. Ctrl-C stops it.")
        broker.wait()
