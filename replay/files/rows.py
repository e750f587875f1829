"""What every format is parsed into: blocks of rows with the parts of a post, still raw."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from tagstream.posts.arrays import Integers, Mask
from tagstream.posts.fields import Fields
from tagstream.posts.fields.columns import Column
from tagstream.posts.fields.hints import MissingFields
from tagstream.posts.fields.layout import Layout

ORIGINAL = "original"
"""The column with each whole row as a JSON object, if `ReadOptions.keeps_originals`."""


class Rejection(NamedTuple):
    """An unreadable row. Rows are counted by `kind`; `cause` has the particulars."""

    number: int
    kind: str
    cause: str
    source: str


@dataclass
class Rows:
    """Columns named by field, with each row's line number, and the rows that were lost."""

    columns: dict[str, Column]
    numbers: Integers
    source: Callable[[int], str]
    """The row with some number, as the file has it."""
    rejections: list[Rejection] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)
    others: list["Rows"] = field(default_factory=list)
    """The rows of the same block whose columns have other types."""
    label: str | None = None
    """Their file, if the dataset has several."""

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, name: str) -> pa.Array:
        return self.columns[name]

    def __setitem__(self, name: str, column: pa.Array) -> None:
        self.columns[name] = column

    def keep(self, wanted: Mask) -> None:
        if not wanted.all():
            mask = pa.array(wanted)
            self.columns = {name: column.filter(mask) for name, column in self.columns.items()}
            self.numbers = self.numbers[wanted]

    def skip(self, mask: Any, kind: str) -> None:
        """Count and drop rows that are readable, but are not posts."""
        mask = np.asarray(mask)
        if mask.any():
            self.skipped[kind] += int(mask.sum())
            self.keep(~mask)

    def reject(self, mask: Any, kind: str, cause: str | Callable[[int], str]) -> None:
        """Drop unreadable rows. `cause` may depend on the row's position."""
        mask = np.asarray(mask)
        for index in np.flatnonzero(mask).tolist():
            self.note(self.numbers[index], kind, cause if isinstance(cause, str) else cause(index))
        self.keep(~mask)

    def note(self, number: int, kind: str, cause: str) -> None:
        self.rejections.append(Rejection(int(number), kind, cause, self.source(number)))


Blocks = Callable[[], Iterator[Rows]]


@dataclass(frozen=True)
class Table:
    """Rows whose format has been recognised, and whose fields have been located."""

    description: str
    """The format, in words."""
    blocks: Blocks
    layout: Layout
    row_word: str = "line"
    is_fixed: bool = False
    """Whether the format says what each column is, so that its names are ours."""
    has_types: bool = False
    """Whether numbers are known as such, unlike those of a spreadsheet's export."""
    can_repeat: bool = True
    """Whether `blocks` can be gone through more than once."""
    drops_machine_tags: bool = False
    caveats: tuple[str, ...] = ()

    @classmethod
    def fixed(
        cls,
        description: str,
        blocks: Blocks,
        fields: Fields,
        *optional: str,
        names: Mapping[str, str] | None = None,
        **more: Any,
    ) -> "Table":
        """For blocks with a user, a resource, a time and tags, which the file may call by `names`.

        The user can still choose among them, or leave one out.
        """
        given = ("user", "resource", "time", "tags", *optional)
        columns = {(names or {}).get(field, field): field for field in given}
        layout = Layout.of([(name,) for name in columns], fields)
        if layout.missing:
            raise MissingFields(layout, dict.fromkeys(columns, ()))

        def chosen(rows: Rows) -> Rows:
            kept = {ORIGINAL: rows[ORIGINAL]} if ORIGINAL in rows.columns else {}
            kept |= {field: rows[columns[name]] for field, name in layout.names.items()}
            return replace(rows, columns=kept)

        return cls(description, lambda: map(chosen, blocks()), layout, is_fixed=True, **more)
