"""Options for which posts are scored, and how the results are examined."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import click

from tagstream.cli.options.group import DURATION, option_group

if TYPE_CHECKING:
    from tagstream.replay.protocol import Protocol
    from tagstream.stream.observer import Observer
    from tagstream.stream.result import Result


@dataclass(frozen=True)
class Selecting:
    protocol: str
    min_posts: int
    score_last: float | None
    sample: int | None

    @property
    def default_models(self) -> tuple[str, ...]:
        return ()

    @property
    def merge_within(self) -> float | None:
        return None

    def to_protocol(self, seed: int) -> "Protocol":
        from tagstream.replay.protocol import Protocol

        return Protocol(self.protocol, self.min_posts, self.score_last, self.sample, seed)


@dataclass(frozen=True)
class Examining:
    as_json: bool

    def observers(self, seed: int, selecting: Selecting | None = None) -> "list[Observer]":
        return []

    def show(self, result: "Result", selecting: Selecting | None = None) -> None:
        from tagstream.cli.results import print_result

        print_result(result, self.as_json)


selecting_options = option_group(
    "selecting",
    Selecting,
    click.option(
        "--protocol",
        type=click.Choice(["online", "last-post"]),
        default="online",
        help="Score and learn every post, or hold out each user's last.",
    ),
    click.option("--min-posts", default=1, metavar="N", help="Score only users with N posts."),
    click.option("--score-last", type=DURATION, help="Score only this span at the data's end."),
    click.option("--sample", type=int, metavar="N", help="Score only N posts, chosen by --seed."),
)

examining_options = option_group(
    "examining",
    Examining,
    click.option("--json", "as_json", is_flag=True, help="Print one JSON object."),
)
