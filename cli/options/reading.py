"""How a file is read, and where other people's records keep the parts of a post."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tagstream.cli.options.group import Decorator, Parsed, option_group
from tagstream.cli.outputs import protect
from tagstream.posts.durations import parse_duration
from tagstream.posts.errors import InputError

if TYPE_CHECKING:
    from tagstream.posts.fields import Fields
    from tagstream.replay.files import Dataset

FORMATS = (
    *("csv", "tsv", "jsonl", "json", "tagrec", "movielens", "movielens-10m", "hetrec"),
    *("stackexchange", "pinboard", "bibsonomy", "citeulike", "pints", "parquet"),
)

_SPELLED = {"tab": "\t", "\\t": "\t", "space": " ", "\\n": "\n"}


@dataclass(frozen=True)
class Reading:
    """What the user said about a file. See `ReadOptions`, which `--help` need not import."""

    format: str | None
    encoding: str | None
    delimiter: str | None
    columns: tuple[str, ...] | None
    fields: "Fields"
    merge_within: float | str | None
    use_topics: bool
    skip_bad: bool
    save_bad: Path | None
    since: str | None
    until: str | None
    sample_users: float | None
    drop_tags: tuple[str, ...]
    core: int | None

    def open(
        self, path: str | Path, seed: int = 0, merge_within: float | str | None = None
    ) -> "Dataset":
        """Read the file. `merge_within` applies unless the user gave `--merge-within`."""
        from tagstream.replay.files import ReadOptions, read

        options = ReadOptions(**vars(self), seed=seed)
        if options.merge_within is None:
            options = replace(options, merge_within=merge_within)
        posts = read(path, options)
        protect(posts.inputs)
        return posts


def _fields(
    user_field: str | None,
    resource_field: str | None,
    time_field: str | None,
    tags_field: str | None,
    text_field: str | None,
    topics_field: str | None,
    suggested_field: str | None,
    tag_separator: str | None,
    time_unit: str | None,
    time_format: str | None,
    day_first: bool | None,
) -> "Fields":
    from tagstream.posts.fields import Fields

    names = user_field, resource_field, time_field, tags_field, text_field, topics_field
    return Fields(*names, suggested_field, tag_separator, time_unit, time_format, day_first)


def _share_or_count(text: str) -> float:
    try:
        if text.endswith("%"):
            if not 0 < float(text[:-1]) < 100:
                raise ValueError(text)
            return float(text[:-1]) / 100
        if float(text) == 1 and "." in text:
            raise ValueError(text)
        return float(text)
    except ValueError:
        raise InputError(f"{text!r} is neither a share below 100% nor a number of users") from None


def _field(name: str, what: str) -> Decorator:
    flags = [f"--{name}-field", *(["--tag-field"] if name == "tags" else [])]
    return click.option(*flags, metavar="NAME", help=what)


_MARK = Parsed("text", lambda text: _SPELLED.get(text, text))
_GAP = Parsed("duration|all", lambda text: text if text == "all" else parse_duration(text))

field_options = option_group(
    "fields",
    _fields,
    _field("user", "Column or nested path of the user, such as payload.author.id."),
    _field("resource", "The same for the resource; `none` makes each post its own."),
    _field("time", "The same for the time."),
    _field("tags", "The same for the tags."),
    _field("text", "The same for the title or other text."),
    _field("topics", "The same for the topics."),
    _field("suggested", "The same for the tags that a live system suggested."),
    click.option(
        "--tag-separator",
        type=_MARK,
        help="What joins a row's tags: any text, space, list, or none for a row a tag.",
    ),
    click.option(
        "--time-unit",
        type=click.Choice(["s", "ms", "us", "ns", "days"]),
        help="Unit of numeric times; days are a spreadsheet's.",
    ),
    click.option("--time-format", metavar="FORMAT", help="Form of dates, such as %d.%m.%Y."),
    click.option("--day-first/--month-first", default=None, help="How to read 03/04/2020."),
)

_file_options = option_group(
    "reading",
    Reading,
    click.option(
        "--format",
        type=click.Choice(FORMATS),
        metavar="NAME",
        help=f"The file's format, if it is not recognised: {', '.join(FORMATS)}.",
    ),
    click.option("--encoding", metavar="NAME", help="The text's encoding, such as cp1251."),
    click.option("--delimiter", type=_MARK, help="What separates a table's columns."),
    click.option(
        "--columns",
        type=Parsed("names", lambda text: tuple(name.strip() for name in text.split(","))),
        help="Names for a table without a header, such as user,resource,tag,time.",
    ),
    click.option(
        "--merge-within",
        type=_GAP,
        help="Longest gap between rows of one tag each that join into a post.  [default: 1h]",
    ),
    click.option("--use-topics", is_flag=True, help="Use a TagRec file's topics, which may leak."),
    click.option("--skip-bad", is_flag=True, help="Count unreadable rows instead of stopping."),
    click.option(
        "--save-bad",
        type=click.Path(dir_okay=False, path_type=Path),
        help="Skip unreadable rows, and write them here with their causes.",
    ),
    click.option("--since", metavar="TIME", help="Keep the posts from this date or time on."),
    click.option("--until", metavar="TIME", help="Keep the posts before this date or time."),
    click.option(
        "--sample-users",
        type=Parsed("share|count", _share_or_count),
        help="Keep a seeded sample of the users, such as 10% or 500.",
    ),
    click.option(
        "--drop-tag", "drop_tags", metavar="TAG", multiple=True, help="Remove a tag. Repeatable."
    ),
    click.option(
        "--core",
        type=click.IntRange(1),
        metavar="P",
        help="Prune until each user, resource and tag is in at least P posts.",
    ),
)


def reading_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Give a command the options for files and fields, as one value `reading`."""
    return field_options(_file_options(command))
