"""The tables by tag, and those of where two models differ."""

from collections.abc import Mapping, Sequence
from typing import Any

from tagstream.posts.fields.times import format_time
from tagstream.stream.findings.table import Column, Table, count_column, figure_column
from tagstream.stream.findings.titles import metric_title

SHOWN_TAGS = 20


def by_tag(found: Mapping[str, Any]) -> Table:
    models = found["tags"][0]["models"]
    figures = [(name, kind) for name in models for kind in ("precision", "recall")]
    return Table(
        f"By tag, in the first {found['k']} recommended",
        [Column("Tag"), count_column("Posts"), *(figure_column(" ".join(f)) for f in figures)],
        [
            [tag["tag"], tag["posts"], *(tag["models"][name][kind] for name, kind in figures)]
            for tag in found["tags"]
        ],
        shown=SHOWN_TAGS,
    )


def differing_posts(pairs: Sequence[Mapping[str, Any]]) -> Table:
    texts = ["Model", "Against", "User", "Time", "Post", "Tags", "Its list", "The other's"]
    return Table(
        f"The posts on which the models differ most in {metric_title(pairs[0]['metric'])}",
        [*map(Column, texts), *map(figure_column, ["Its value", "The other's value"])],
        [
            [
                *(pair["model"], pair["against"], post["user"], format_time(post["time"])),
                post["text"] or post["resource"],
                ", ".join(post["tags"]),
                *(", ".join(tags[: pair["k"]]) for tags in post["recommended"].values()),
                *post["values"].values(),
            ]
            for pair in pairs
            for post in pair["posts"]
        ],
        quotes_posts=True,
    )


def differing_tags(pairs: Sequence[Mapping[str, Any]]) -> Table:
    counts = ["Posts", "Its hits", "The other's hits"]
    return Table(
        f"The tags on which the models differ most, in the first {pairs[0]['k']} recommended",
        [*map(Column, ["Model", "Against", "Tag"]), *map(count_column, counts)],
        [
            [pair["model"], pair["against"], tag["tag"], tag["posts"]]
            + [figures["hits"] for figures in tag["models"].values()]
            for pair in pairs
            for tag in pair["tags"]
        ],
    )
