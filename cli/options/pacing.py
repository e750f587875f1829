"""Options for how fast posts are replayed."""

from typing import TYPE_CHECKING

import click

from tagstream.cli.options.group import DURATION, option_group

if TYPE_CHECKING:
    from tagstream.replay.options import Pace


def _pace(
    rate: float | None, speed: float | None, max_gap: float, loop: bool, shift_to_now: bool
) -> "Pace":
    from tagstream.replay.options import Pace

    return Pace(rate, speed, max_gap, loop, shift_to_now)


pacing_options = option_group(
    "pace",
    _pace,
    click.option("--rate", type=float, metavar="N", help="Send N posts a second."),
    click.option("--speed", type=float, metavar="X", help="Send at X times event time."),
    click.option(
        "--max-gap", type=DURATION, default="2s", help="With --speed, the longest wait for a post."
    ),
    click.option("--loop", is_flag=True, help="Repeat the posts without end, with time moving on."),
    click.option("--shift-to-now", is_flag=True, help="Move all times so that the first is now."),
)
