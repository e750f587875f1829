"""What can be said about how to read a file."""

import math
from dataclasses import dataclass, fields, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from tagstream.posts.durations import parse_duration
from tagstream.posts.errors import InputError
from tagstream.posts.fields import Fields
from tagstream.posts.fields.times import Clock

MERGE_WITHIN = 3600.0


@dataclass(frozen=True)
class ReadOptions:
    """`None` means: find out from the file, or do not filter."""

    format: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    columns: tuple[str, ...] | None = None
    """Names for the columns of a table that has no header."""
    fields: Fields = Fields()  # noqa: RUF009 (it is frozen)
    merge_within: float | str | None = None
    """The longest gap between the rows of a post: seconds, a duration or `"all"`. An hour."""
    use_topics: bool = False
    skip_bad: bool = False
    save_bad: str | Path | None = None
    """Skip unreadable rows, and write them to this file with their causes."""
    since: float | str | datetime | None = None
    until: float | str | datetime | None = None
    """Keep the posts from `since` up to, but not including, `until`."""
    sample_users: float | None = None
    """Keep this share of the users if it is below 1, or else this many."""
    seed: int = 0
    drop_tags: tuple[str, ...] = ()
    core: int | None = None
    """Prune until each user, resource and tag is in at least this many posts."""

    def __post_init__(self) -> None:
        for name in ("columns", "drop_tags"):
            if isinstance(getattr(self, name), str):
                raise InputError(f"{name} must be a list, not one text")
        if (size := self.sample_users) is not None and not (size > 0 and size % 1 in (0, size)):
            raise InputError(f"--sample-users {size:g} is neither a share nor a number of users")
        if self.core is not None and self.core < 1:
            raise InputError("--core must be 1 or more")
        if self.span[0] >= self.span[1]:
            raise InputError("--since must be before --until")
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in '"\r\n'):
            raise InputError(f"the delimiter {self.delimiter!r} is not one plain character")
        if self.delimiter and not self.delimiter.isascii():
            raise InputError(f"the delimiter {self.delimiter!r} is not an ASCII character")
        self.longest_gap  # noqa: B018 (checks it)

    def updated(self, **values: Any) -> "ReadOptions":
        """These options with some changed. Those of `Fields` may be among them."""
        spelling = {f.name: values.pop(f.name) for f in fields(Fields) if f.name in values}
        options = replace(self, **values)
        return replace(options, fields=replace(options.fields, **spelling))

    @property
    def skips(self) -> bool:
        return self.skip_bad or self.save_bad is not None

    @property
    def longest_gap(self) -> float:
        """`merge_within` in seconds."""
        if self.merge_within is None:
            return MERGE_WITHIN
        if self.merge_within in ("all", math.inf):
            return math.inf
        return parse_duration(self.merge_within)

    @property
    def span(self) -> tuple[float, float]:
        """`since` and `until` in Unix seconds."""
        return self._moment(self.since, -math.inf), self._moment(self.until, math.inf)

    def _moment(self, value: object, default: float) -> float:
        if isinstance(value, str) and len(value) in (4, 7) and value[:4].isdigit():
            value = {"": f"{value}-01-01", "-": f"{value}-01"}.get(value[4:5], value)
        return default if value is None else Clock(day_first=self.fields.day_first).read(value)
