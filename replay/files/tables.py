"""Data in memory: data frames, Arrow streams, dicts and posts."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import numpy as np
import orjson
import pyarrow as pa

from tagstream.posts.batch import BATCH_SIZE
from tagstream.posts.errors import InputError
from tagstream.posts.fields import columns
from tagstream.posts.fields.columns import Column
from tagstream.posts.post import Post
from tagstream.posts.records import Columns, Dicts, Records
from tagstream.posts.source import Source
from tagstream.replay.files.locating import Locator
from tagstream.replay.files.originals import as_json
from tagstream.replay.files.rows import ORIGINAL, Rows, Table
from tagstream.replay.options import ReadOptions

ROWS = 32_768


def in_memory(data: Any, options: ReadOptions) -> Table:
    """It is gone through once, since it may be a stream or a generator."""
    pandas, polars = sys.modules.get("pandas"), sys.modules.get("polars")
    if polars and isinstance(data, polars.LazyFrame):
        data = data.collect()
    if isinstance(data, Source):
        parts = (Columns.of(batch.columns) for batch in data.batches() if len(batch))
        return replace(_table(parts, _in_seconds(options)), caveats=data.caveats)
    if pandas and isinstance(data, pandas.DataFrame):
        return _table(_of_frame(data), options, "a table")
    if hasattr(data, "__arrow_c_stream__"):
        return _table(_of_stream(data), options, "a table")
    if hasattr(data, "to_arrow_reader"):  # a DuckDB connection that has run a query
        return _table(_of_stream(data.to_arrow_reader()), options, "a table")
    if isinstance(data, Mapping | bytes) or not isinstance(data, Iterable):
        raise InputError(
            f"cannot read a {type(data).__name__}: give a path, a table, or a list of posts"
        )
    return _of_objects(iter(data), options)


def numbered(parts: Iterable[Records], locator: Locator, options: ReadOptions) -> Iterator[Rows]:
    """The located columns of each part, with rows that count from 1."""
    first = 1
    for records in parts:
        found = records.select(locator.paths_in([records]))
        whole = {ORIGINAL: as_json(records)} if options.keeps_originals else {}
        yield _rows(found | whole, first, len(records))
        first += len(records)


def _rows(found: dict[str, Column], first: int, count: int) -> Rows:
    def source(number: int) -> str:
        position = np.array([number - first])
        row = {field: next(columns.values(column, position)) for field, column in found.items()}
        with suppress(TypeError):
            return orjson.dumps(row, default=str).decode()
        return ascii(row)

    return Rows(found, np.arange(count) + first, source)


def _table(
    parts: Iterator[Records], options: ReadOptions, description: str = "", word: str = "row"
) -> Table:
    seen: list[Records] = []

    def noted() -> Iterator[list[Records]]:
        for records in parts:
            seen.append(records)
            yield [records]

    locator = Locator(noted(), options.fields)
    blocks = numbered(chain(seen, parts), locator, options)
    return Table(
        description, lambda: blocks, locator.layout, word, has_types=True, can_repeat=False
    )


def _in_seconds(options: ReadOptions) -> ReadOptions:
    """A `Post`'s time is in seconds, whatever its size."""
    if options.fields.time_format or options.fields.time_unit:
        return options
    return replace(options, fields=replace(options.fields, time_unit="s"))


def _of_stream(data: Any) -> Iterator[Records]:
    """Any Arrow stream, in pieces of a handy size."""
    held: list[pa.RecordBatch] = []
    count = 0
    try:
        for batch in pa.RecordBatchReader.from_stream(data):
            held.append(batch)
            if (count := count + len(batch)) >= ROWS / 8:
                whole = pa.concat_batches(held) if held[1:] else batch
                yield from (Columns.of(whole[at : at + ROWS]) for at in range(0, count, ROWS))
                held, count = [], 0
        if count:
            yield Columns.of(pa.concat_batches(held))
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"it cannot be read as a table: {error}".splitlines()[0]) from None


def _of_frame(frame: Any) -> Iterator[Records]:
    """A pandas frame, whose index counts as columns. It may hold what Arrow has no type for."""
    series = [(str(name), column) for name, column in frame.items()]
    for level, name in enumerate(frame.index.names):
        index = frame.index.get_level_values(level)
        if name is not None and name not in frame.columns:
            series.append((str(name), index))
        if level == 0 and (index.dtype.kind == "M" or hasattr(index, "to_timestamp")):
            series.append(("datetime index", index))
    for start in range(0, len(frame), ROWS):
        arrays = [_column(column.array[start : start + ROWS]) for _, column in series]
        yield Columns([name for name, _ in series], arrays)


def _column(values: Any) -> Column:
    if hasattr(values, "to_timestamp"):  # periods
        values = values.to_timestamp()
    if values.dtype.name == "object":  # Arrow would make one type of several, and lose the odd ones
        return list(values.to_numpy())
    try:
        array = pa.array(values, from_pandas=True)
    except (pa.ArrowException, UnicodeError):
        return list(values)
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def _of_objects(items: Iterator[object], options: ReadOptions) -> Table:
    first = list(islice(items, BATCH_SIZE))
    if first and not any(map(_record, first)):
        raise InputError(f"a post must be a Post or a dict, not {first[0]!r:.40}")
    if any(isinstance(item, Post) for item in first):
        options = _in_seconds(options)
    chunks = chain([first], iter(lambda: list(islice(items, BATCH_SIZE)), []))
    return _table((Dicts([*map(_record, c)]) for c in chunks if c), options, word="item")


def _record(item: Any) -> dict[str, Any]:
    if type(item) is dict:
        return item
    if hasattr(item, "_asdict"):
        return dict(item._asdict())
    if isinstance(item, Mapping):
        return dict(item)
    return {}
