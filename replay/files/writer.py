"""Writing posts as JSON Lines, Parquet or TagRec's format."""

import bz2
import gzip
import logging
import lzma
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import IO, Any
from urllib.parse import quote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tagstream.posts import wire
from tagstream.posts.arrays import gather, join_lines, owners
from tagstream.posts.batch import SCHEMA, widen
from tagstream.posts.errors import InputError
from tagstream.posts.source import Source
from tagstream.replay.files.dataset import Dataset
from tagstream.replay.files.output import replacing

logger = logging.getLogger(__name__)

_BY_SUFFIX = {
    **dict.fromkeys(["", ".jsonl", ".ndjson", ".json"], "jsonl"),
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    **dict.fromkeys([".txt", ".tagrec"], "tagrec"),
}
_COMPRESSORS: dict[str, Callable[[IO[bytes]], Any]] = {
    # Without a name or a date in it, the same posts give the same bytes.
    ".gz": lambda stream: gzip.GzipFile("", "wb", 4, stream, mtime=0),
    ".bz2": partial(bz2.open, mode="wb"),
    ".xz": partial(lzma.open, mode="wb"),
}


def write(source: Source, path: str | Path, format: str | None = None) -> int:
    """Write all the posts, or leave `path` as it was. Returns how many there were.

    `format` is `jsonl`, `parquet` or `tagrec`; by default the name decides. A name that ends in
    `.gz`, `.bz2` or `.xz` is compressed, and `-` is standard output.
    """
    writer = _WRITERS[format_for(path, format)]
    with ExitStack() as stack:
        inputs = source.inputs if isinstance(source, Dataset) else ()
        stream = stack.enter_context(replacing(path, inputs))
        if compress := _COMPRESSORS.get(Path(path).suffix.lower()):
            stream = stack.enter_context(compress(stream))
        return writer(source, stream)


def format_for(path: str | Path, format: str | None = None) -> str:
    name = Path(path)
    if name.suffix.lower() in _COMPRESSORS:
        name = name.with_suffix("")
    format = format or _BY_SUFFIX.get(name.suffix.lower())
    if format is None or format not in _WRITERS:
        raise InputError(
            f"cannot tell how to write {path}: end its name in .jsonl, .parquet or .txt "
            f"(TagRec), or give one of the formats {', '.join(_WRITERS)}"
        )
    return format


def _json_lines(source: Source, stream: IO[bytes]) -> int:
    count = 0
    for batch in filter(len, source.batches()):
        stream.write(join_lines(wire.lines(batch)) + b"\n")
        count += len(batch)
    return count


def _parquet(source: Source, stream: IO[bytes]) -> int:
    import pyarrow.parquet

    schema, count = source.schema if isinstance(source, Dataset) else SCHEMA, 0
    with pyarrow.parquet.ParquetWriter(stream, schema, compression="zstd") as writer:
        for batch in filter(len, source.batches()):
            writer.write_batch(widen(batch.columns, schema))
            count += len(batch)
    return count


def _tagrec(source: Source, stream: IO[bytes]) -> int:
    count = fractions = 0
    escape = _Escaper()
    for batch in filter(len, source.batches()):
        columns, seconds = batch.columns, np.floor(batch.times).astype(np.int64)
        tags = escape(columns["tags"].flatten(), listed=True)
        fields = [
            escape(columns["user"]),
            escape(columns["resource"]),
            pa.array(seconds).cast(pa.string()),
            pc.binary_join(gather(tags, owners(columns["tags"]), len(batch)), ","),
            _topics(columns["topics"], escape),
        ]
        lines = pc.binary_join_element_wise(
            '"', pc.binary_join_element_wise(*fields, '";"'), '"', ""
        )
        stream.write(join_lines(lines) + b"\n")
        count += len(batch)
        fractions += int((seconds != batch.times).sum())
    if fractions:
        logger.info("TagRec's format holds whole seconds: %s times were rounded down.", fractions)
    if escape.count:
        logger.info(
            "TagRec's format has no escapes: in %s names, a comma, line break or '\";' was "
            "written as in a URL (a comma as %%2C).",
            escape.count,
        )
    return count


class _Escaper:
    """Keeps a name in one piece, and apart from others, in a format that cannot hold it."""

    count = 0

    def __call__(self, names: pa.Array, listed: bool = False) -> pa.Array:
        marks = ["\n", "\r", '";', *([","] if listed else [])]
        unfit = pc.match_substring_regex(names, "|".join(marks))
        self.count += unfit.true_count
        for mark in marks if unfit.true_count else ():
            names = pc.replace_substring(names, mark, quote(mark))
        return names


def _topics(topics: pa.Array, escape: _Escaper) -> pa.Array:
    start, end = topics.offsets[0].as_py(), topics.offsets[-1].as_py()
    weights = pa.array(map(repr, topics.items[start:end].to_pylist()), pa.string())
    pairs = pc.binary_join_element_wise(escape(topics.keys[start:end], listed=True), weights, "_")
    return pc.binary_join(gather(pairs, owners(topics), len(topics)), ",")


_WRITERS = {"jsonl": _json_lines, "parquet": _parquet, "tagrec": _tagrec}
