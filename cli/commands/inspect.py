"""`tagstream inspect`"""

from collections.abc import Iterator
from typing import Any, cast

import click

from tagstream.cli.flags import Printing, takes
from tagstream.cli.printing import print_json, print_table
from tagstream.posts.durations import format_duration
from tagstream.replay.spec import DataSpec

_KINDS = ("users", "resources", "tags")


@takes(DataSpec, Printing, arguments=["file"])
def command(spec: DataSpec, printing: Printing) -> None:
    """Describe the dataset in FILE: its size, its times, and how much of it is new.

    FILE may be a folder, an archive, or - for standard input.
    """
    from tagstream.replay.api import open_posts
    from tagstream.replay.files import Dataset
    from tagstream.replay.files.summary import summarize

    summary = summarize(cast(Dataset, open_posts(spec)))
    if printing.as_json:
        print_json(summary)
        return
    print_table(["Dataset", ""], _facts(summary))
    click.echo()
    print_table(
        ["", "Distinct", "New when used", "New, last 30 days"],
        [
            [
                kind.title(),
                f"{summary[kind]:,}",
                f"{summary['new'][kind]:.1%}",
                f"{summary['new_in_last_30_days'][kind]:.1%}",
            ]
            for kind in _KINDS
        ],
    )
    click.echo()
    print_table(
        ["Heaviest users", "Posts", "Share"],
        [
            [heavy["user"], f"{heavy['posts']:,}", f"{heavy['posts'] / summary['posts']:.1%}"]
            for heavy in summary["heaviest_users"]
        ],
    )
    for caveat in summary["caveats"]:
        click.echo(f"\n{caveat}")


def _facts(summary: dict[str, Any]) -> Iterator[tuple[str, str]]:
    from tagstream.posts.fields.times import format_time

    yield "Posts", f"{summary['posts']:,}"
    yield "Tag assignments", f"{summary['assignments']:,}"
    yield "Tags a post", f"{summary['assignments'] / summary['posts']:.2f}"
    yield "First post", format_time(summary["first_time"])
    yield "Last post", format_time(summary["last_time"])
    yield "Span", format_duration(summary["last_time"] - summary["first_time"])
    yield "Resolution", summary["resolution"]
    yield "Posts with a tied time", f"{summary['tied_share']:.1%}"
    yield "Largest tie", f"{summary['largest_tie']:,}"
    yield "Rejected rows", f"{summary['rejected']:,}"
    for cause, count in summary["rejected_by_cause"].items():
        yield f"  {cause}", f"{count:,}"
