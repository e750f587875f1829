"""Whole commands against the same in an older checkout, whose Python `BENCH_OLDER_PYTHON` names."""

import os
from collections.abc import Iterator
from tempfile import TemporaryDirectory

from benchmarks.harness import TAGSTREAM, Figure, lobsters, run_process, scaled, synthetic_file

REPEATS = 3


def measure() -> Iterator[Figure]:
    if not (older := os.environ.get("BENCH_OLDER_PYTHON")):
        return
    files = {
        "1,000 posts": synthetic_file(1_000),
        "lobsters": lobsters(),
        "Last.fm": lobsters().parent.parent / "hetrec-lastfm-2k",
        "a million posts": synthetic_file(scaled(1_000_000)),
    }
    with TemporaryDirectory() as folder:
        for name, line in [
            *((name, "run -m bll_c") for name in files),
            ("lobsters", "run -m tests.support.scripted.Previous"),
            ("a million posts", "run -m mp_ur -m tim"),
            ("a million posts", "run -m bll_c --protocol last-post"),
            ("a million posts", "run -m bll_c --against mp_u --splits"),
            ("a million posts", "convert OUT.parquet"),
        ]:
            command, *options = line.replace("OUT", f"{folder}/out").split()
            words = [command, files[name], *options]
            programs = TAGSTREAM, [older, *TAGSTREAM[1:]]
            times = [[run_process(*p, *words).seconds for p in programs] for _ in range(REPEATS)]
            ours, theirs = map(min, zip(*times, strict=True))
            what = f"`{line}` on {name}, against the older release"
            yield Figure(what, ours / theirs, at_most=1.05, detail=f"{ours:.2f} s, {theirs:.2f} s")
