"""A file's rows with all their own fields, kept beside its posts for `replay --original`."""

import base64
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import date
from typing import Any

import numpy as np
import orjson
import pyarrow as pa

from tagstream.posts.arrays import binary
from tagstream.posts.errors import InputError
from tagstream.posts.fields import Fields, columns
from tagstream.posts.fields.layout import Layout
from tagstream.posts.fields.mapper import whole_times
from tagstream.posts.fields.time_columns import unix_seconds
from tagstream.posts.fields.times import Clock
from tagstream.posts.fields.values import present
from tagstream.posts.records import Columns, Dicts, Records
from tagstream.replay.files import ordering
from tagstream.replay.files.rows import ORIGINAL, Rows
from tagstream.replay.files.spool import Spool


class Originals:
    """Each row that has a time, as a JSON object, and how the file spells times and tags."""

    def __init__(self, layout: Layout, clock: Clock, separator: str | None) -> None:
        if "change" in layout.paths:
            raise InputError("--original orders rows by their posts' times, so not change events")
        self.layout, self.clock, self.separator = layout, clock, separator
        self.has_typed_times = False
        """Whether the times were dates in a typed column. They are ISO text now."""
        self._spool = Spool(())

    @property
    def fields(self) -> Fields:
        """The field options under which each row alone means what it does in the file."""
        learned: dict[str, Any] = {"time_unit": self.clock.unit, "day_first": self.clock.day_first}
        if (tags := self.layout.names["tags"]).endswith("#1") and self.layout.tag_fields[1:]:
            learned["tags_field"] = tags.removesuffix("#1")  # Avro's names cannot show a repeat
        return self.layout.fields.updated(**learned, tag_separator=self.separator)

    def add(self, block: Rows) -> None:
        parts = [*filter(len, [block, *block.others])]
        if not parts:
            return
        if ORIGINAL not in parts[0].columns:
            raise InputError(
                "--original needs rows with named fields, as CSV, JSON, Parquet and workbooks have"
            )
        times = np.concatenate([self._times(rows) for rows in parts])
        order = np.argsort(np.concatenate([rows.numbers for rows in parts]), kind="stable")
        order = order[~np.isnan(times[order])]
        texts = pa.concat_arrays([rows[ORIGINAL].cast(pa.string()) for rows in parts]).take(order)
        numbers = self._spool.rows + np.arange(len(order))
        self._spool.add(pa.record_batch({"time": times[order], "number": numbers, ORIGINAL: texts}))

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        """In order of time, and within a tie as the file has them."""
        for rows in ordering.whole_ties(ordering.by_time(self._spool)):
            yield rows.take(np.lexsort([np.asarray(rows["number"]), np.asarray(rows["time"])]))

    def _times(self, rows: Rows) -> Any:
        raw = whole_times(rows.columns)
        array, _ = columns.typed(raw)
        self.has_typed_times |= isinstance(next(columns.values(raw[:1])), date)
        seconds = unix_seconds(array, self.clock)
        unsure = np.flatnonzero(np.isnan(seconds))
        for position, value in zip(unsure, columns.values(raw, unsure), strict=True):
            with suppress(InputError):
                seconds[position] = self.clock.read(value)
        return seconds


def as_json(records: Records) -> pa.Array:
    """Each record as a JSON object."""
    if isinstance(records, Dicts):
        rows: Any = records.records
    else:
        assert isinstance(records, Columns)
        names = [*records.columns]
        cells = zip(*map(_as_python, records.columns.values()), strict=True)
        rows = (dict(zip(names, row, strict=True)) for row in cells)
    options = orjson.OPT_NON_STR_KEYS | orjson.OPT_PASSTHROUGH_DATETIME
    try:
        return binary(orjson.dumps(row, _plain, options) for row in rows).view(pa.string())
    except TypeError as error:
        raise InputError(f"a row cannot be written as JSON: {error}") from None


def _as_python(column: columns.Column) -> list[Any]:
    if isinstance(column, list):
        return column
    if pa.types.is_timestamp(kind := column.type) and kind.unit == "ns":  # beyond Python's dates
        column = column.cast(pa.timestamp("us", kind.tz), safe=False)
    maps = "lossy" if "map<" in str(kind) else None  # asking for it makes any column much slower
    return column.to_pylist(maps_as_pydicts=maps)  # type: ignore[no-any-return]


def _plain(value: Any) -> Any:
    """What JSON has no type for."""
    if (simple := present(value)) is not value:
        return simple
    if hasattr(value, "isoformat"):
        return value.isoformat()
    if isinstance(value, bytes):
        with suppress(UnicodeError):
            return value.decode()
        return base64.b64encode(value).decode()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    return list(value) if isinstance(value, tuple) else str(value)
