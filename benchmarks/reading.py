"""Reading and ordering a large CSV, against DuckDB's bare read and sort of it."""

import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import ROOT, Figure, Process, run_process, scaled

# Both sides are whole processes that go through every row of the result.
TAGSTREAM = """
import sys
from tagstream.replay.files import read
print(sum(map(len, read(sys.argv[1]).batches())))
"""
BARE = """
import sys, duckdb, pyarrow
duckdb.execute("SET enable_progress_bar = false")
rows = duckdb.execute("SELECT * FROM read_csv(?) ORDER BY timestamp", [sys.argv[1]])
print(sum(map(len, rows.to_arrow_reader(65536))))
"""

# In no order. Tags are heavy-tailed, and a post's three are given a few seconds apart.
MAKE = """
import sys, duckdb
duckdb.execute("SET enable_progress_bar = false")
path, rows, tags = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
tag = "'Tag' || (pow(hash(i, {}) % 1000000 / 1e6, 4) * 50000)::INT"
cell = " || '|' || ".join(tag.format(n) for n in range(tags))
post = "i // 3" if tags == 1 else "i"
duckdb.sql(f'''
    SELECT 'user' || hash({post}, 11) % {rows // 100 + 1} AS user,
        'item' || hash({post}, 12) % {rows // 10 + 1} AS item,
        {cell} AS {"tag" if tags == 1 else "tags"},
        1200000000 + hash({post}, 13) % 300000000 + i % 3 * 5 AS timestamp
    FROM range({rows}) AS t(i) ORDER BY hash(i)
''').write_csv(path)
"""


def measure() -> Iterator[Figure]:
    rows = scaled(10_000_000)
    for shape, tags in {"a row a tag": 1, "a row a post": 3}.items():
        large = _csv(rows, tags)
        ours, bare = _best(TAGSTREAM, large), _best(BARE, large)
        tenth = _best(TAGSTREAM, _csv(rows // 10, tags))
        yield Figure(
            f"Reading and ordering a CSV of {rows:,} rows, {shape}, against bare DuckDB",
            ours.seconds / bare.seconds,
            at_most=3,
            detail=f"{ours.seconds:.1f} s against {bare.seconds:.1f} s",
        )
        yield Figure(
            f"Its peak memory, {shape}",
            ours.peak_bytes / 1e6,
            " MB",
            at_most=1000,
            detail=f"bare DuckDB: {bare.peak_bytes / 1e6:,.0f} MB",
        )
        yield Figure(
            f"Its time against that for a tenth of the rows, {shape}",
            ours.seconds / tenth.seconds,
            at_most=12,
            detail=f"{ours.seconds:.1f} s against {tenth.seconds:.2f} s",
        )


def _csv(rows: int, tags: int) -> Path:
    path = ROOT / "build" / "bench" / f"rows-{rows}-{tags}.csv"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".part")
        run_process(sys.executable, "-c", MAKE, partial, rows, tags)
        partial.replace(path)
    return path


def _best(script: str, path: Path) -> Process:
    runs = [run_process(sys.executable, "-c", script, path) for _ in range(2)]
    return min(runs, key=lambda run: run.seconds)
