"""DuckDB, for work on more posts than fit in memory."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import pyarrow as pa

from tagstream.posts.arrays import THREADS
from tagstream.posts.errors import TagstreamError

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_MEMORY_MB = 560


@contextmanager
def database(
    schema: pa.Schema, batches: Iterable[pa.RecordBatch]
) -> Iterator["DuckDBPyConnection"]:
    """A private database that spills to disk, in which `posts` can be scanned once.

    It is never given a path or any other text of the user's, and it loads no extension.
    """
    import duckdb

    with tempfile.TemporaryDirectory(prefix="tagstream-") as scratch:
        settings: dict[str, str | bool | int | float | list[str]] = {
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "memory_limit": f"{_MEMORY_MB}MB",
            "preserve_insertion_order": False,
            "temp_directory": scratch,
            "threads": THREADS,
        }
        try:
            with duckdb.connect(config=settings) as connection:
                connection.execute("SET enable_progress_bar = false")
                # Given as a bare stream: Arrow's own scanner would read ahead without limit.
                reader = pa.RecordBatchReader.from_batches(schema, iter(batches))
                connection.register("posts", _Stream(reader))
                yield connection
        except (duckdb.Error, OSError, RuntimeError) as error:
            cause = str(error).splitlines()[0]
            if "interrupt" in cause.lower():
                raise KeyboardInterrupt from None
            raise TagstreamError(
                f"DuckDB failed, with its scratch files in {tempfile.gettempdir()}: {cause}"
            ) from None


class _Stream:
    def __init__(self, reader: pa.RecordBatchReader) -> None:
        self.__arrow_c_stream__ = reader.__arrow_c_stream__
        self.__arrow_c_schema__ = reader.schema.__arrow_c_schema__
