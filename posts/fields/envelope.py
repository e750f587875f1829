"""Debezium's envelope: a row `before` and `after` a change, the `op` that made it, and when."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tagstream.posts import change
from tagstream.posts.durations import DAY
from tagstream.posts.errors import InputError
from tagstream.posts.fields.columns import Column, texts

_CHANGES = {"r": change.SNAPSHOT, "c": change.CREATE, "u": change.UPDATE, "d": change.DELETE}
_DAYS = range(3_653, 47_482)  # 1980 to 2099
_ROW = re.compile(r"^(.*\.)?after\.")


class Envelope(NamedTuple):
    """Where some records keep its parts, as positions among their fields' dotted names."""

    op: int
    committed: int | None
    """The time of the change."""

    key: int | None
    """The record's key, in an export that has it beside the value."""

    before: dict[str, int]
    after: dict[str, int]
    """The row's fields, by their names within it."""

    @classmethod
    def among(cls, names: Sequence[str]) -> "Envelope | None":
        """It may lie in a wrapper, such as the `payload` beside Kafka Connect's `schema`."""
        places = {name: at for at, name in enumerate(names)}

        def under(prefix: str) -> dict[str, int]:
            return {n.removeprefix(prefix): at for n, at in places.items() if n.startswith(prefix)}

        for wrapper in [name[:-2] for name in names if name == "op" or name.endswith(".op")]:
            before, after = under(f"{wrapper}before."), under(f"{wrapper}after.")
            if before or after or {f"{wrapper}before", f"{wrapper}after"} <= places.keys():
                committed = places.get(f"{wrapper}source.ts_ms", places.get(f"{wrapper}ts_ms"))
                keys = [*(under("key.payload.") or under("key.")).values()]
                key = keys[0] if len(keys) == 1 else None
                return cls(places[f"{wrapper}op"], committed, key, before, after)
        return None


def within_row(name: str) -> str:
    """A field's name without the way to the row, as `author` for `payload.after.author`."""
    return _ROW.sub("", name)


def read_change(op: object) -> int:
    if not isinstance(op, str) or op not in _CHANGES:
        raise InputError(f"the event changes no row: its op is {str(op)[:20]!r}")
    return _CHANGES[op]


def read_changes(ops: pa.Array) -> pa.Array:
    codes = pa.array(_CHANGES.values(), pa.uint8())
    return codes.take(pc.index_in(texts(ops), pa.array(_CHANGES.keys())))


def days_as_seconds(value: Any) -> Any:
    """Debezium counts a DATE in days from 1970. The size of its other times shows their unit."""
    return value * DAY if type(value) is int and value in _DAYS else value


def column_of_days_as_seconds(times: Column) -> Column:
    if isinstance(times, list):
        return [*map(days_as_seconds, times)]
    if not pa.types.is_integer(times.type):
        return times
    numbers = np.asarray(times.fill_null(0))
    if not ((_DAYS.start <= numbers) & (numbers < _DAYS.stop)).any():
        return times
    return [*map(days_as_seconds, times.to_pylist())]
