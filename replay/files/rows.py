"""What every format is parsed into: blocks of rows with the parts of a post, still raw."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from tagstream.posts.arrays import Integers, Mask
from tagstream.posts.errors import InputError
from tagstream.posts.fields import Fields


class Rejection(NamedTuple):
    """An unreadable row. Rows are counted by `kind`; `cause` has the particulars."""

    number: int
    kind: str
    cause: str
    source: str


@dataclass
class Rows:
    """Columns named as in `Post`, with each row's line number, and the rows that were lost."""

    columns: dict[str, pa.Array]
    numbers: Integers
    source: Callable[[int], str]
    """The row with some number, as the file has it."""
    rejections: list[Rejection] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)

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

    def convert(self, name: str, read: Callable[[Any], Any], kind: pa.DataType) -> None:
        """Pass a column through Python, rejecting the rows for which that raises `InputError`."""
        values, causes = [], {}
        for index, value in enumerate(self[name].to_pylist()):
            try:
                values.append(read(value))
            except InputError as error:
                values.append(None)
                causes[index] = str(error)
        self[name] = pa.array(values, kind)
        self.reject(self[name].is_null(), f"unreadable {name}", causes.__getitem__)


@dataclass(frozen=True)
class Table:
    """A file that has been recognised."""

    description: str
    """Its format, in words."""
    blocks: Callable[[], Iterator[Rows]]
    fields: Fields
    """The user's choices, and whatever the format fixes."""
    names: dict[str, str] = field(default_factory=dict)
    """What the file calls each field, if it names them."""
    row_word: str = "line"
    drops_machine_tags: bool = False
    caveats: tuple[str, ...] = ()
