"""Parquet, whose columns come with types."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from tagstream.posts.errors import InputError
from tagstream.posts.records import Columns, Records
from tagstream.replay.files.inputs import File
from tagstream.replay.files.locating import Locator
from tagstream.replay.files.rows import Rows, Table
from tagstream.replay.files.tables import ROWS, numbered
from tagstream.replay.options import ReadOptions

_SAMPLE = 20


def table(file: File, options: ReadOptions) -> Table:
    sample = next(_parts(file, _SAMPLE, None), None)
    locator = Locator([[sample]] if sample else [], options.fields)
    used = {path[0].partition("#")[0] for path in locator.layout.paths.values()}

    def blocks() -> Iterator[Rows]:
        return numbered(
            _parts(file, ROWS, None if options.keeps_originals else used), locator, options
        )

    return Table("Parquet", blocks, locator.layout, "row", has_types=True)


def _parts(file: File, size: int, used: set[str] | None) -> Iterator[Records]:
    """Spark and Hive keep a column that is the same in a whole file in a folder's name."""
    folders = (folder.partition("=") for folder in file.label.split("/")[:-1])
    constants = {name: unquote(value) for name, equals, value in folders if equals}
    with _opened(file) as parquet:
        known = dict.fromkeys(parquet.schema_arrow.names)
        names = used and [name for name in known if name.partition("#")[0] in used]
        for batch in parquet.iter_batches(size, columns=names, use_threads=False):
            batch.validate(full=True)
            for name in constants.keys() - known.keys():
                batch = batch.append_column(name, pa.repeat(constants[name], len(batch)))
            yield Columns.of(batch)


@contextmanager
def _opened(file: File) -> Iterator[Any]:
    import pyarrow.parquet

    with file.open() as stream:
        try:
            yield pyarrow.parquet.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)
        except (pa.ArrowException, UnicodeError) as error:
            raise InputError(f"it cannot be read as Parquet: {error}".splitlines()[0]) from None
