"""`tagstream combine`"""

from typing import TYPE_CHECKING

import click

from tagstream.cli.options.durability import GROUP
from tagstream.cli.options.experiment import Tabling, tabling_options
from tagstream.cli.options.kafka import kafka_options
from tagstream.posts.errors import InputError

if TYPE_CHECKING:
    from tagstream.transport.settings import Endpoint


@click.command("combine")
@kafka_options
@click.option("--group", type=GROUP, required=True, help="The group that the workers were given.")
@click.option(
    "--metric",
    "metrics",
    multiple=True,
    metavar="NAME",
    help="A measure to show, such as recall@3. Repeat it for more.",
)
@tabling_options
def command(
    kafka: "Endpoint | None", group: str, metrics: tuple[str, ...], tabling: Tabling
) -> None:
    """Add up what the workers of `evaluate --group` have counted, while they run or afterwards."""
    from tagstream.cli.conduct import show_combined
    from tagstream.stream.group import combine

    if kafka is None or kafka.cluster.is_local:
        raise InputError("name the workers' cluster with --kafka HOST:PORT")
    tabling.prepare()
    show_combined(combine(kafka.cluster, group, kafka.topic), metrics, tabling)
