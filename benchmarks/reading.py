"""Reading and ordering every shape of table, against DuckDB's bare read and sort of it."""

import sys
import time
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import orjson
import pyarrow as pa
import pyarrow.parquet

from benchmarks.harness import ROOT, Figure, Process, best_time, run_process, scaled
from tagstream import replay
from tagstream.posts.decoder import Decoder

# Both sides are whole processes that go through every row of the result.
TAGSTREAM = """
import sys
from tagstream.replay.files import read
print(sum(map(len, read(sys.argv[1]).batches())))
"""
BARE = """
import sys, duckdb, pyarrow
duckdb.execute("SET enable_progress_bar = false")
rows = duckdb.execute(sys.argv[2], [sys.argv[1]])
print(sum(map(len, rows.to_arrow_reader(65536))))
"""
MAKE = """
import sys, duckdb
duckdb.execute("SET enable_progress_bar = false")
duckdb.execute(sys.argv[1])
"""
BARE_QUERIES = {
    "csv": "SELECT * FROM read_csv(?) ORDER BY timestamp",
    "jsonl": "SELECT * FROM read_json(?) ORDER BY timestamp",
    "json": "SELECT * FROM read_json(?) ORDER BY timestamp",
    "parquet": "SELECT * FROM read_parquet(?) ORDER BY timestamp",
    # DuckDB has no reader of XML: this keeps the lines whole, and finds only their times.
    "xml": """SELECT * FROM read_csv(?, columns = {line: TEXT}, delim = '\x01', quote = '')
        ORDER BY regexp_extract(line, 'CreationDate="([^"]*)"', 1)""",
}
WRITERS = {
    "csv": "FORMAT csv",
    "jsonl": "FORMAT json",
    "json": "FORMAT json, ARRAY true",
    "parquet": "FORMAT parquet",
    "xml": "FORMAT csv, HEADER false, QUOTE ''",
}


def _joined(before: str, between: str, after: str) -> str:
    before, between, after = (text.replace("'", "''") for text in (before, between, after))
    return f"'{before}' || array_to_string(tags, '{between}') || '{after}'"


def _dated(form: str) -> str:
    return f"strftime(make_timestamp(seconds * 1000000), '{form}')"


TITLE = (
    "'Story ' || hash(i, 5) % 99991 || ' about ' || tags[1] || ', and what came of it in the end'"
)
PARAGRAPH = "A paragraph of a question, which goes on for a while and then comes to an end."
XML_ROW = f"""'  <row Id="' || i || '" PostTypeId="' || 1 + i % 2 || '" CreationDate="'
    || {_dated("%Y-%m-%dT%H:%M:%S.250")} || '" Score="3" Body="'
    || repeat('&lt;p&gt;{PARAGRAPH} &lt;code&gt;a &amp;amp; b&lt;/code&gt;&lt;/p&gt;&#xA;', 6)
    || '" OwnerUserId="' || user || '" Title="' || {TITLE} || '" Tags="'
    || {_joined("&lt;", "&gt;&lt;", "&gt;")} || '" AnswerCount="1" />'"""


class Shape(NamedTuple):
    """Columns in SQL, over `i`, `user`, `item`, a list `tags` and `seconds`."""

    tags: str = _joined("", "|", "") + " AS tags"
    time: str = "seconds"
    others: str = "user, item"
    kind: str = "csv"
    rows: int = 2_000_000


LARGE = {
    "a row a tag": Shape("tags[1] AS tag", rows=10_000_000),
    "a row a post": Shape(rows=10_000_000),
}
SHAPES = {
    **{
        f"tags as `{before}a{between}b{after}`": Shape(_joined(before, between, after) + " AS tags")
        for before, between, after in [
            ("['", "', '", "']"),
            ('["', '","', '"]'),
            ("{", ",", "}"),
            ("<", "><", ">"),
            ("", ", ", ""),
            ("", " ", ""),
        ]
    },
    "a column a tag": Shape("tags[1] AS tag1, tags[2] AS tag2, tags[3] AS tag3"),
    **{
        f"times as `{form}`": Shape(time=_dated(form))
        for form in [
            "%Y-%m-%dT%H:%M:%SZ",
            "%Y-%m-%d %H:%M:%S UTC",
            "%d/%m/%Y %H:%M",
            "%m/%d/%Y %I:%M:%S %p",
            "%a %b %d %H:%M:%S +0000 %Y",
            "%Y%m%d%H%M%S",
        ]
    },
    "headlines dated by day, with tags as `['a', 'b']`": Shape(
        _joined("['", "', '", "']") + " AS tags", _dated("%Y-%m-%d"), f"user, {TITLE} AS title"
    ),
    "ties of a whole year": Shape(time=_dated("%Y-01-01")),
    "long texts": Shape(others=f"user, item, repeat('{PARAGRAPH}', 20) AS body", rows=200_000),
    "long texts of many lines": Shape(
        others=f"user, item, repeat('{PARAGRAPH}' || chr(10), 20) AS body", rows=200_000
    ),
    "JSON Lines": Shape("tags", others=f"user, item, {TITLE} AS title", kind="jsonl"),
    "a JSON array": Shape("tags", others=f"user, item, {TITLE} AS title", kind="json"),
    "Parquet": Shape("tags", others=f"user, item, {TITLE} AS title", kind="parquet"),
    "Posts.xml": Shape(kind="xml", rows=300_000),
}


def measure() -> Iterator[Figure]:
    for name, shape in (LARGE | SHAPES).items():
        rows = scaled(shape.rows)
        path = made(shape, rows)
        ours, bare = _best(TAGSTREAM, path), _best(BARE, path, BARE_QUERIES[shape.kind])
        yield Figure(
            f"Reading and ordering {rows:,} rows against bare DuckDB: {name}",
            ours.seconds / bare.seconds,
            at_most=3 if name in LARGE else 6,
            detail=f"{ours.seconds:.1f} s against {bare.seconds:.1f} s",
        )
        if name in LARGE:
            tenth = _best(TAGSTREAM, made(shape, rows // 10))
            yield Figure(
                f"Its peak memory, {name}",
                ours.peak_bytes / 1e6,
                " MB",
                at_most=1000,
                detail=f"bare DuckDB: {bare.peak_bytes / 1e6:,.0f} MB",
            )
            yield Figure(
                f"Its time against that for a tenth of the rows, {name}",
                ours.seconds / tenth.seconds,
                at_most=12,
                detail=f"{ours.seconds:.1f} s against {tenth.seconds:.2f} s",
            )
    yield _table_against_parquet()
    yield from _decoding()


def made(shape: Shape, rows: int) -> Path:
    """In no order. Tags are heavy-tailed. Rows of one tag come in threes, seconds apart."""
    post = "i // 3" if shape.tags.endswith(" tag") else "i"
    tags = (f"'Tag' || (pow(hash(i, {n}) % 1000000 / 1e6, 4) * 50000)::INT" for n in range(3))
    columns = f"{shape.others}, {shape.tags}, {shape.time} AS timestamp"
    query = f"""
        SELECT {XML_ROW if shape.kind == "xml" else columns} FROM (
            SELECT i, 'user' || hash({post}, 11) % {rows // 100 + 1} AS user,
                'item' || hash({post}, 12) % {rows // 10 + 1} AS item, [{", ".join(tags)}] AS tags,
                (1200000000 + hash({post}, 13) % 300000000 + i % 3 * 5)::BIGINT AS seconds
            FROM range({rows}) AS t(i)
        ) ORDER BY hash(i)"""
    path = ROOT / "build" / "bench" / f"rows-{zlib.crc32(query.encode()):08x}.{shape.kind}"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_suffix(".part")
        copy = f"COPY ({query}) TO '{unfinished}' ({WRITERS[shape.kind]})"
        run_process(sys.executable, "-c", MAKE, copy)
        unfinished.replace(path)
    return path


def _best(script: str, *arguments: object) -> Process:
    runs = [run_process(sys.executable, "-c", script, *arguments) for _ in range(2)]
    return min(runs, key=lambda run: run.seconds)


def _table_against_parquet() -> Figure:
    path = made(SHAPES["Parquet"], scaled(1_000_000))
    table = pyarrow.parquet.read_table(path)
    in_memory, on_disk = (
        best_time(lambda data=data: sum(map(len, replay.read(data).batches())))
        for data in (table, path)
    )
    return Figure(
        f"Reading an Arrow table of {len(table):,} rows, against the same in Parquet",
        in_memory / on_disk,
        at_most=1,
        detail=f"{in_memory:.2f} s against {on_disk:.2f} s",
    )


def _decoding() -> Iterator[Figure]:
    """Someone else's JSON, as a topic gives it."""
    records = [
        orjson.dumps(
            {
                "event": "post",
                "created_at": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(post.time)),
                "payload": {"author": {"id": post.user}, "url": post.resource}
                | {"title": post.text, "labels": post.tags},
            }
        )
        for post in replay.Synthetic(10_000)
    ]
    damaged = [record[:-9] if n % 100 == 0 else record for n, record in enumerate(records)]
    decode = Decoder().decode
    for name, values in {"": records, ", one in a hundred damaged": damaged}.items():
        seconds = best_time(partial(decode, pa.array(values)), 20)
        what = f"Decoding JSON with nested fields and ISO times{name}"
        yield Figure(what, len(values) / seconds, " a second", at_least=600_000)
    singles = [pa.array([record]) for record in records[:2_000]]
    seconds = best_time(lambda: [*map(decode, singles)]) / len(singles)
    yield Figure("Decoding one such record alone", seconds * 1e6, " µs", at_most=100)
