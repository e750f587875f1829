"""Parquet, whose columns come with types."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from tagstream.posts.errors import InputError
from tagstream.posts.fields.names import KeyPath, plain
from tagstream.replay.files.inputs import File
from tagstream.replay.files.rows import Rows, Table
from tagstream.replay.options import ReadOptions

_ROWS = 32_768


def table(file: File, options: ReadOptions) -> Table:
    with _opened(file) as parquet:
        whole = plain(options.fields.topics_field or "topics")
        known = list(_paths(parquet.schema_arrow, whole))
    found = options.fields.locate([".".join(path) for path in known])
    paths = {field: known[position] for field, position in found.items()}

    def blocks() -> Iterator[Rows]:
        first, tops = 1, list({path[0] for path in paths.values()})
        with _opened(file) as parquet:
            for batch in parquet.iter_batches(_ROWS, columns=tops, use_threads=False):
                yield _rows(batch, paths, first)
                first += len(batch)

    names = {field: ".".join(path) for field, path in paths.items()}
    return Table("Parquet", blocks, options.fields, names, "row")


@contextmanager
def _opened(file: File) -> Iterator[pyarrow.parquet.ParquetFile]:
    with file.open() as stream:
        try:
            yield pyarrow.parquet.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)
        except (pa.ArrowException, UnicodeError) as error:
            raise InputError(f"it cannot be read as Parquet: {error}".splitlines()[0]) from None


def _paths(
    members: pa.Schema | pa.StructType, whole: str, above: KeyPath = ()
) -> Iterator[KeyPath]:
    for member in members:
        path = (*above, member.name)
        if pa.types.is_struct(member.type) and plain("".join(path)) != whole:
            yield from _paths(member.type, whole, path)
        else:
            yield path


def _rows(batch: pa.RecordBatch, paths: dict[str, KeyPath], first: int) -> Rows:
    columns = {}
    for field, (top, *below) in paths.items():
        column = pc.struct_field(batch[top], below) if below else batch[top]
        try:
            column = column.cast(_type_for(field, column.type))
        except pa.ArrowException:
            raise InputError(
                f"the column {top!r}, of {column.type}, cannot be the {field}"
            ) from None
        column.validate(full=True)
        columns[field] = column

    def source(number: int) -> str:
        row = batch.slice(number - first, 1)
        times = [
            f.with_type(pa.int64()) if pa.types.is_timestamp(f.type) else f for f in row.schema
        ]
        return orjson.dumps(row.cast(pa.schema(times)).to_pylist()[0], default=str).decode()

    return Rows(columns, np.arange(len(batch)) + first, source)


def _type_for(field: str, kind: pa.DataType) -> pa.DataType:
    is_number = pa.types.is_integer(kind) or pa.types.is_floating(kind)
    is_date = pa.types.is_timestamp(kind) or pa.types.is_date(kind)
    if field == "topics" or (field == "time" and (is_number or is_date)):
        return kind
    if field in ("tags", "suggested") and pa.types.is_nested(kind):
        return pa.list_(pa.string())
    return pa.string()
