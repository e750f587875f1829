"""What a study costs beyond its cells, how it scales, and the Kowald suite's time and memory."""

import json
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import TAGSTREAM, Figure, Process, run_process, scaled, synthetic_file

MODELS = ["blend", "pitf", "3lt_tag", "yxhd", "cf", "bll_c", "tim", "mp_ur"]
SEEDS = [0, 1]


def measure() -> Iterator[Figure]:
    with TemporaryDirectory() as folder:
        yield from _study(Path(folder))
    yield from _kowald_suite()


def _study(folder: Path) -> Iterator[Figure]:
    from distributed import LocalCluster

    def study(posts: int, output: str, *options: object) -> Process:
        keys = {"datasets": [str(synthetic_file(posts))], "models": MODELS, "seeds": SEEDS}
        file = folder / "study.toml"
        file.write_text("\n".join(f"{key} = {json.dumps(value)}" for key, value in keys.items()))
        return run_process(*TAGSTREAM, "study", file, "-o", folder / output, "--json", *options)

    def on_dask(workers: int) -> Process:
        local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
        with LocalCluster(n_workers=workers, **local) as cluster:
            address = cluster.scheduler_address
            study(1_000, f"started-{workers}", "--scheduler", address)
            return study(posts, f"dask-{workers}", "--scheduler", address)

    posts = scaled(120_000)
    study(1_000, "compiled")
    one, two = (study(posts, f"jobs-{jobs}", "--jobs", jobs) for jobs in (1, 2))
    again = study(posts, "jobs-2")
    cells = json.loads(one.output)["cells"]
    own = sum(cell["seconds"] for cell in cells)
    what = f"A study of {len(cells)} cells on {posts:,} posts"

    def ratio(name: str, over: float, under: float, **target: float) -> Figure:
        return Figure(
            f"{what}: {name}", over / under, detail=f"{over:.1f} s, {under:.1f} s", **target
        )

    yield ratio("one job's time over two's", one.seconds, two.seconds, at_least=1.8)
    alone, both = on_dask(1), on_dask(2)
    yield ratio("one Dask worker's time over two's", alone.seconds, both.seconds, at_least=1.8)
    yield ratio("its time with one job, over its models' own", one.seconds, own, at_most=1.1)
    share, detail = 100 * again.seconds / two.seconds, f"{again.seconds:.2f} s"
    yield Figure(f"{what}: running it again", share, "%", at_most=2, detail=detail)


def _kowald_suite() -> Iterator[Figure]:
    suite = ("--suite", "kowald", "--json")
    run_process(*TAGSTREAM, "run", synthetic_file(1_000), *suite)  # compiles
    run = run_process(*TAGSTREAM, "run", synthetic_file(scaled(400_000)), *suite)
    result = json.loads(run.output)
    seconds = {name: figures["seconds"] for name, figures in result["models"].items()}
    slowest = ", ".join(f"{n} {seconds[n]:.0f} s" for n in sorted(seconds, key=seconds.get)[:-4:-1])
    what = f"The Kowald suite on {result['posts']:,} synthetic posts"
    yield Figure(f"{what}: time", run.seconds / 60, " min", at_most=10, detail=slowest)
    yield Figure(f"{what}: memory", run.peak_bytes / 1e9, " GB", at_most=4)
