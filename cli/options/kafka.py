"""Options for reaching Kafka, sending a replay to it, and reading a topic."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from tagstream.cli.options.group import DURATION, Parsed, option_group
from tagstream.posts.errors import InputError
from tagstream.transport.settings import Cluster, Endpoint, Sending, topic_name

if TYPE_CHECKING:
    from tagstream.transport.consuming.settings import Consuming

_TOPIC = Parsed("topic", topic_name)


def _endpoint(
    address: str | None, topic: str | None, kafka_config: Path | None, kafka_timeout: float
) -> Endpoint | None:
    if address is not None:
        return Endpoint(address, topic, kafka_config, kafka_timeout)
    if topic or kafka_config:
        raise InputError("--topic and --kafka-config need --kafka")
    return None


def _consuming(
    start: str,
    lateness: float,
    stop_at_end: bool,
    follow: bool,
    dead_letter_topic: str | None,
    output_topic: str | None,
) -> "Consuming":
    from tagstream.transport.consuming.settings import Consuming, parse_start

    outputs = dead_letter_topic, output_topic
    return Consuming(parse_start(start), lateness, stop_at_end, follow, *outputs)


def required(kafka: Endpoint | None) -> tuple[Cluster, str]:
    """The cluster and topic of a command that cannot do without them."""
    if kafka is None:
        raise InputError("name the cluster and topic with --kafka HOST:PORT --topic NAME")
    return kafka.existing()


kafka_options = option_group(
    "kafka",
    _endpoint,
    click.option(
        "--kafka",
        "address",
        metavar="HOST:PORT",
        help="The Kafka cluster. Where one command sends and reads, `local` starts a broker.",
    ),
    click.option("--topic", type=_TOPIC, help="The topic of the posts."),
    click.option(
        "--kafka-config",
        type=click.Path(dir_okay=False, path_type=Path),
        help="A properties file of client settings, such as TLS and SASL.",
    ),
    click.option(
        "--kafka-timeout",
        type=DURATION,
        default="60s",
        help="How long to wait for a cluster that stops answering.",
    ),
)

sending_options = option_group(
    "sending",
    Sending,
    click.option("--pack", default=1, metavar="N", help="Put up to N posts in a Kafka record."),
    click.option(
        "--partitions", type=int, metavar="N", help="Partitions of a new topic, if not 1."
    ),
    click.option("--append", is_flag=True, help="Replay into a topic that already holds records."),
    click.option("--resume", is_flag=True, help="Go on with the replay that the topic holds."),
)

consuming_options = option_group(
    "consuming",
    _consuming,
    click.option(
        "--from",
        "start",
        metavar="beginning|end|TIME",
        default="beginning",
        help="Where to start. TIME is when records were written: a date, or a time ago like 2h.",
    ),
    click.option(
        "--lateness",
        type=DURATION,
        default="5s",
        help="How far out of order posts may be, on a topic that is not a replay.",
    ),
    click.option("--stop-at-end", is_flag=True, help="Stop at what the topic holds now."),
    click.option("--follow", is_flag=True, help="Wait for an interrupted replay to be resumed."),
    click.option("--dead-letter-topic", type=_TOPIC, help="Copy unusable records to this topic."),
    click.option("--output-topic", type=_TOPIC, help="Send recommendations to this topic."),
)
