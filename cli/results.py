"""Printing what an evaluation found."""

import click

from tagstream.cli.printing import print_json, print_table
from tagstream.posts.durations import format_duration
from tagstream.stream.result import Result

COLUMNS = {
    "f1@5": "F1@5",
    "mrr@10": "MRR@10",
    "map@10": "MAP@10",
    "ndcg@10": "nDCG@10",
    "coverage": "Coverage",
}


def print_result(result: Result, as_json: bool) -> None:
    if as_json:
        print_json(result.to_dict())
        return
    click.echo(headline(result) + "\n")
    rows = [
        [
            name,
            *("-" if figures[metric] is None else f"{figures[metric]:.4f}" for metric in COLUMNS),
            format_duration(figures["seconds"] / max(result.posts, 1)),
        ]
        for name, figures in result.models.items()
    ]
    print_table(["Model", *COLUMNS.values(), "Time a post"], rows)
    for caveat in result.caveats:
        click.echo(f"\n{caveat}")


def headline(result: Result) -> str:
    scored = max(figures["scored"] for figures in result.models.values())
    counts = [f"{result.posts:,} posts", f"{scored:,} scored"]
    counts += [f"{result.late:,} late and scored apart"] * bool(result.late)
    counts += [f"{result.rejected:,} rejected"] * bool(result.rejected)
    label = " (synthetic)" if result.synthetic and "synthetic" not in result.data else ""
    ending = ", until interrupted" if result.interrupted else ""
    return f"{result.data}{label}: {', '.join(counts)}{ending}"
