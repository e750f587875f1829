"""Options for long runs: checkpoints, forgetting, a warm start, and sharing the work."""

from dataclasses import dataclass
from pathlib import Path

import click

from tagstream.cli.options.group import DURATION, Parsed, option_group
from tagstream.posts.errors import InputError
from tagstream.transport.settings import topic_name


@dataclass(frozen=True)
class Durability:
    checkpoint: Path | None
    checkpoint_every: float | None
    forget: float | None

    def __post_init__(self) -> None:
        if self.checkpoint_every is not None and not self.checkpoint:
            raise InputError("--checkpoint-every needs --checkpoint")
        if self.checkpoint_every == 0:
            raise InputError("--checkpoint-every must be above 0")


@dataclass(frozen=True)
class Sharing:
    group: str | None
    keyed_by_user: bool

    def __post_init__(self) -> None:
        if self.keyed_by_user and not self.group:
            raise InputError("--keyed-by-user needs --group")


GROUP = Parsed("name", topic_name)

durability_options = option_group(
    "durability",
    Durability,
    click.option(
        "--checkpoint",
        type=click.Path(file_okay=False, path_type=Path),
        metavar="DIR",
        help="Save the run in this folder as it goes. The same command then resumes.",
    ),
    click.option(
        "--checkpoint-every",
        type=DURATION,
        help="The time between checkpoints.  [default: 30s, or more for large state]",
    ),
    click.option(
        "--forget",
        type=DURATION,
        help="Forget users, resources and their tags once idle for this much event time.",
    ),
)

warm_start_option = click.option(
    "--warm-start",
    type=click.Path(exists=True, path_type=Path),
    metavar="FILE",
    help="Learn these posts first, without scoring them.",
)

sharing_options = option_group(
    "sharing",
    Sharing,
    click.option("--group", type=GROUP, help="Share the work with this consumer group's workers."),
    click.option(
        "--keyed-by-user",
        is_flag=True,
        help="Each user's posts are in one partition, so a worker need not read all of them.",
    ),
)
