"""Whole processes, reading and start-up included."""

import json
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Figure, lobsters, run_process, scaled, synthetic_file
from tests.support.plain import PlainBLLC

PROGRAM = Path(sys.executable).with_name("tagstream")
COUNTING = [f"-m{name}" for name in ("mp_ur", "window", "lz", "bll", "bll_c", "tim")]
PLAIN_SAMPLE = 20


def measure() -> Iterator[Figure]:
    bare, usage = (
        best(c, repeats=10).seconds for c in ([sys.executable, "-c", ""], [PROGRAM, "-h"])
    )
    yield Figure("`tagstream --help`", usage, " s", at_most=0.2, detail=f"bare Python {bare:.3f} s")
    small = best([PROGRAM, "run", synthetic_file(1_000)], repeats=5)
    yield Figure(
        "`run` on 1,000 posts with the default models, compiled before", small.seconds, " s"
    )
    yield Figure("`run` on lobsters with `bll_c`", best(run(lobsters())).seconds, " s")

    million = synthetic_file(scaled(1_000_000))
    one, plain = best(run(million)), plain_seconds(million)
    what = "`run` with `bll_c` on a million posts, against Plain"
    yield Figure(
        what, plain / one.seconds, at_least=20, detail=f"{one.seconds:.2f} s, {plain:.0f} s"
    )

    ten = best(run(synthetic_file(scaled(10_000_000))), repeats=1)
    detail = f"{ten.seconds:.1f} s"
    yield Figure("Ten times the posts: time", ten.seconds / one.seconds, at_most=12, detail=detail)
    detail = f"{ten.peak_bytes >> 20} MiB, {one.peak_bytes >> 20} MiB"
    growth = ten.peak_bytes / one.peak_bytes
    yield Figure("Ten times the posts: peak memory", growth, at_most=10, detail=detail)

    six, cores = [PROGRAM, "run", million, *COUNTING], sorted(os.sched_getaffinity(0))
    single, double = (best(["taskset", "-c", ",".join(map(str, cores[:n])), *six]) for n in (1, 2))
    what = "Six counting models on a million posts, 2 cores against 1"
    detail = f"{double.seconds:.2f} s, {single.seconds:.2f} s"
    yield Figure(what, single.seconds / double.seconds, at_least=1.6, detail=detail)

    writing = best([*run(million), "--predictions", million.with_name("predictions.jsonl")])
    what = "`--predictions` on a million posts, against a run without"
    yield Figure(what, writing.seconds / one.seconds, detail=f"{writing.seconds:.2f} s")


def run(file):
    return [PROGRAM, "run", file, "-m", "bll_c"]


def best(command, repeats=3):
    return min((run_process(*command) for _ in range(repeats)), key=lambda done: done.seconds)


def plain_seconds(file):
    """Plain reads and learns every post. To save minutes, it predicts a sample, scaled up."""
    model, predicting, start = PlainBLLC(), 0.0, time.perf_counter()
    with file.open() as lines:
        for number, line in enumerate(lines):
            post = json.loads(line)
            if number % PLAIN_SAMPLE == 0:
                asked = time.perf_counter()
                model.predict_one(post)
                predicting += time.perf_counter() - asked
            model.learn_one(post, post["tags"])
    return time.perf_counter() - start + predicting * (PLAIN_SAMPLE - 1)
