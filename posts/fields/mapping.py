"""The mapping from someone's own records to posts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import orjson

from tagstream.posts.batch import Batch
from tagstream.posts.errors import InputError
from tagstream.posts.fields import names
from tagstream.posts.fields.lists import clean_suggested, read_topics, split_list
from tagstream.posts.fields.names import NONE, KeyPath
from tagstream.posts.fields.times import PER_SECOND, SPREADSHEET, Clock
from tagstream.posts.post import MAX_LINE_BYTES, Post, clean_name, clean_tags, clean_text

ONLY_USER = "user"
"""The user of every post, in data that names none."""


@dataclass(frozen=True)
class Fields:
    """Where the parts of a post are, and how they are spelled. `None` means: find out.

    A field is named by its column, or by a path such as `payload.author.id`, in any letter case.
    The name `"none"` says that there is no such field.

    >>> batch, causes = Fields("who").decode([b'{"who": 7, "ts": 1e12, "tags": "A, b"}'])
    >>> [(post.user, post.time, post.tags) for post in batch]
    [('7', 1000000000.0, ('a', 'b'))]
    """

    user_field: str | None = None
    resource_field: str | None = None
    time_field: str | None = None
    tags_field: str | None = None
    text_field: str | None = None
    topics_field: str | None = None
    suggested_field: str | None = None
    tag_separator: str | None = None
    """Any text; `" "` for white space, `"list"` for brackets, `"none"` for one tag a row."""
    time_unit: str | None = None
    """`s`, `ms`, `us`, `ns`, or a spreadsheet's `days`."""
    time_format: str | None = None
    """As for `datetime.strptime`."""
    day_first: bool | None = None

    def __post_init__(self) -> None:
        units = [*PER_SECOND, SPREADSHEET]
        if self.time_unit not in (None, *units):
            raise InputError(f"the time unit {self.time_unit!r} is none of {', '.join(units)}")
        if self.tag_separator == "":
            raise InputError("the tag separator is empty: for one tag a row, give `none`")

    @cached_property
    def chosen(self) -> dict[str, str | None]:
        """The name that was given for each field, if any."""
        return {field: getattr(self, f"{field}_field") for field in names.COMMON_NAMES}

    @cached_property
    def clock(self) -> Clock:
        return Clock(self.time_unit, self.time_format, self.day_first)

    def locate(self, among: Sequence[str], strict: bool = True) -> dict[str, int]:
        """Each field's position. If `strict`, even an optional field must exist once named."""
        found = names.locate(among, self.chosen)
        names.check_found(found, among, self.chosen)
        for field, name in self.chosen.items():
            if field not in found and name not in (None, NONE) and (strict or field == "resource"):
                raise names.not_found(field, among, name)
        return found

    def paths_in(self, record: Mapping[str, Any]) -> tuple[KeyPath, ...]:
        """The path to each value of a nested record."""
        return tuple(names.key_paths(record, _plain(self.topics_field or "topics")))

    def decode(self, lines: Sequence[bytes]) -> tuple[Batch, dict[int, str]]:
        """The valid posts in order, and the cause for each position that holds none.

        Each record is judged alone, so it does not matter which lines come together. For the
        same reason, batches have the column `suggested` exactly if `suggested_field` is given.
        """
        posts, suggestions, causes = [], [], {}
        for position, line in enumerate(lines):
            try:
                post, suggested = self._read(parse_record(line))
            except InputError as error:
                causes[position] = str(error)
            else:
                posts.append(post)
                suggestions.append(suggested)
        named = self.suggested_field not in (None, NONE)
        return (with_suggestions(posts, suggestions) if named else Batch.of(posts)), causes

    def _read(self, record: dict[str, Any]) -> tuple[Post, list[str] | None]:
        layout = _layout(self, self.paths_in(record))
        values = {field: names.pick(record, path) for field, path in layout.items()}
        user = clean_name(values.get("user", ONLY_USER), "user")
        time = self.clock.read(values["time"])
        tags = values["tags"]
        if isinstance(tags, str | int) and not isinstance(tags, bool):
            single = NONE if names.holds_one_tag(layout["tags"][-1]) else None
            tags = split_list(str(tags), self.tag_separator or single)
        post = Post(
            user,
            clean_name(values.get("resource", f"{user}@{time!r}"), "resource"),
            time,
            clean_tags(() if tags is None else tags),
            clean_text(values.get("text")),
            read_topics(values.get("topics")),
        )
        if not post.tags:
            raise InputError("the post has no tags")
        if self.suggested_field is None or "suggested" not in values:
            return post, None
        return post, clean_suggested(values["suggested"], self.tag_separator)


def parse_record(line: bytes | str) -> dict[str, Any]:
    """The JSON object on a line."""
    if len(line) > MAX_LINE_BYTES:
        raise InputError(f"it is longer than the limit of {MAX_LINE_BYTES:,} bytes")
    try:
        record = orjson.loads(line)
    except orjson.JSONDecodeError as error:
        raise InputError(f"it is not JSON: {error.msg}") from None
    if not isinstance(record, dict):
        raise InputError("it is not a JSON object")
    return record


def with_suggestions(posts: Sequence[Post], suggestions: Sequence[list[str] | None]) -> Batch:
    column: Any = [suggested or [] for suggested in suggestions]
    return Batch.of(posts).replace(suggested=column)


_plain = lru_cache(names.plain)


@lru_cache(maxsize=64)
def _layout(fields: Fields, paths: tuple[KeyPath, ...]) -> dict[str, KeyPath]:
    found = fields.locate([".".join(path) for path in paths], strict=False)
    return {field: paths[position] for field, position in found.items()}
