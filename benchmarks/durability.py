"""What checkpoints cost and save, how work divides among workers, and memory under forgetting.

Each part can be run alone, as in `python -m benchmarks.durability workers`. The part `accuracy`
makes the table of docs/operations.md.
"""

import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.harness import TAGSTREAM, Figure, lobsters, run_process, scaled, synthetic_file
from tagstream import replay, stream
from tagstream.models.registry import named
from tagstream.posts.durations import DAY
from tagstream.replay.replayer.sender import send
from tagstream.stream.checkpoint import Checkpoints, Counted
from tagstream.stream.specs.run import DEFAULT_MODELS
from tagstream.transport.broker import LocalBroker
from tagstream.transport.settings import Cluster, Sending
from tests.support.groups import members
from tests.support.programs import wait_for

FORGET = 30 * DAY
WORKERS = 4


def measure() -> Iterator[Figure]:
    for part in (resuming, workers, endurance):
        yield from part()


def resuming() -> Iterator[Figure]:
    """Both start with the file read and the code loaded, which either way of going on needs."""
    file = synthetic_file(scaled(1_000_000))
    posts = replay.read(file)
    stream.evaluate(replay.Synthetic(1_000), DEFAULT_MODELS)

    def seconds(**options):
        models, started = named(DEFAULT_MODELS), time.perf_counter()
        stream.evaluate(posts, models, **options)
        return time.perf_counter() - started

    with TemporaryDirectory() as folder:
        seconds(checkpoint=folder)
        size = max(file.stat().st_size for file in Path(folder).glob("*.zip"))
        again = min(seconds() for _ in range(2))
        resumed = min(seconds(checkpoint=folder) for _ in range(3))
        what = f"Resuming after {posts.total:,} posts, against evaluating them again"
        detail = f"{resumed:.2f} s and {again:.2f} s; the checkpoint is {size / 1e6:,.0f} MB"
        yield Figure(what, again / resumed, at_least=10, detail=detail)

    with TemporaryDirectory() as folder:
        command = [*TAGSTREAM, "run", file, "--checkpoint", folder]
        first, second = (run_process(*command).seconds for _ in range(2))
    what = "The same as whole commands, each starting up and reading the file"
    yield Figure(what, first / second, detail=f"{second:.2f} s and {first:.2f} s")


class Meter(stream.Observer):
    """The CPU time of the whole process from a run's start to its end, and the models' state."""

    def __init__(self) -> None:
        self.cpu, self.bytes = 0.0, 0

    def start(self, evaluation) -> None:
        self._started = time.process_time()

    def finish(self, evaluation, result) -> None:
        self.cpu += time.process_time() - self._started
        self.bytes = state_bytes(evaluation)


def state_bytes(evaluation) -> int:
    models = evaluation.model_set
    shared = [models._tracker, *(s for n in models.lanes for s in (n.vocabulary.state, n.queue))]
    return sum(s.nbytes for s in shared) + sum(p.state_bytes() for p in models.runners.values())


def _work(cluster: Cluster, topic: str, group: str, count: int) -> tuple[float, int, int]:
    class Starter(stream.Observer):
        def start(self, evaluation) -> None:
            """No worker begins before all have joined, so that none has anything to rebuild."""
            wait_for(lambda: members(cluster, group) == count)
            if len(evaluation.partition_scores) > WORKERS // count:
                evaluation.hand_over()

    stream.evaluate(replay.Synthetic(1_000), "bll")
    meter = Meter()
    result = stream.evaluate(
        models="bll", kafka=cluster.address, topic=topic, group=group, observers=[Starter(), meter]
    )
    return meter.cpu, meter.bytes, result.posts


def workers() -> Iterator[Figure]:
    posts, costs = replay.Synthetic(scaled(2_000_000), 11), {}
    with LocalBroker() as broker:
        cluster = Cluster(broker.address)
        send(posts, cluster, "posts", sending=Sending(pack=1_000, partitions=WORKERS))
        for count in (1, WORKERS):
            with get_context("spawn").Pool(count) as pool:
                jobs = [(cluster, "posts", f"of-{count}", count)] * count
                costs[count] = np.array(pool.starmap(_work, jobs, 1))
            assert (costs[count][:, 2] == posts.total).all()
    (alone,), most = costs[1], costs[WORKERS].max(axis=0)
    what = f"The largest of {WORKERS} workers with `bll`, against a single one:"
    detail = f"{most[1] / 1e6:,.0f} MB and {alone[1] / 1e6:,.0f} MB, for {posts.total:,} posts"
    yield Figure(f"{what} state", 100 * most[1] / alone[1], "%", at_most=35, detail=detail)
    detail = f"{most[0]:.2f} s and {alone[0]:.2f} s, after start-up"
    yield Figure(f"{what} CPU time", 100 * most[0] / alone[0], "%", at_most=35, detail=detail)


class Timed(Checkpoints):
    """Adds up the pauses and the writer's CPU time, which is all that checkpoints add to a run."""

    costs: list[float]

    def _write(self, saved, pause) -> None:
        started = time.thread_time()
        super()._write(saved, pause)
        self.costs.append(pause + time.thread_time() - started)


class Sizes(stream.Observer):
    """The state's size and the process's resident memory, at each fiftieth of the stream."""

    def __init__(self) -> None:
        self.rows: list[tuple[int, int]] = []

    def observe(self, step) -> None:
        evaluation = self.evaluation
        if 50 * evaluation.posts >= (len(self.rows) + 1) * evaluation.source.total:
            self.rows.append((state_bytes(evaluation), _resident_bytes()))

    def start(self, evaluation) -> None:
        self.evaluation = evaluation


def _resident_bytes() -> int:
    command = ["sh", "-c", "ps -o rss= -p $PPID"]
    return 1024 * int(subprocess.run(command, capture_output=True, check=True).stdout)


def endurance() -> Iterator[Figure]:
    posts, sizes = replay.Synthetic(scaled(20_000_000), 11), Sizes()
    models, settings = named(DEFAULT_MODELS), stream.Settings(forget=FORGET)
    with ExitStack() as stack:
        checkpoints = stack.enter_context(Timed(stack.enter_context(TemporaryDirectory())))
        checkpoints.costs = costs = []
        checkpoints.expect(models, settings, {})
        evaluation = stream.Evaluation(models, settings, [sizes])
        checkpoints.attach(evaluation)
        started = time.perf_counter()
        evaluation.run(Counted(posts, replay.Pace(), None))
        seconds = time.perf_counter() - started
    what = "Checkpoints at the default interval, as a share of the run"
    detail = f"{len(costs)} took {sum(costs):.1f} s of {seconds:.0f} s, the closing one included"
    yield Figure(what, 100 * sum(costs) / seconds, "%", at_most=5, detail=detail)

    fifths = np.array([part.mean(axis=0) for part in np.array_split(np.array(sizes.rows), 5)]) / 1e6
    for column, kind in enumerate(("State", "Resident memory")):
        what = f"{kind} with `--forget 30d` over {posts.total:,} posts, last fifth against middle"
        detail = "by fifths: " + ", ".join(f"{size:,.0f}" for size in fifths[:, column]) + " MB"
        yield Figure(what, fifths[4, column] / fifths[2, column], at_most=1.1, detail=detail)


def accuracy() -> Iterator[Figure]:
    movielens = (
        lobsters().parent.parent / "hetrec-movielens-2k" / "user_taggedmovies-timestamps.dat"
    )
    for name, file in {"lobsters": lobsters(), "HetRec MovieLens": movielens}.items():
        posts, whole = replay.read(file), None
        for span in (None, "1y", "90d", "30d"):
            sizes = Meter()
            result = stream.evaluate(posts, DEFAULT_MODELS, forget=span, observers=[sizes])
            whole = whole or result
            scores = ", ".join(f"`{m}` {result[m]['f1@5']:.4f}" for m in DEFAULT_MODELS)
            what = f"F1@5 of `bll_c` on {name} with `--forget {span or 'unset'}`, against none"
            ratio = result["bll_c"]["f1@5"] / whole["bll_c"]["f1@5"]
            yield Figure(what, ratio, detail=f"{scores}; {sizes.bytes / 1e6:.1f} MB at the end")


if __name__ == "__main__":
    for part in sys.argv[1:]:
        for figure in globals()[part]():
            print(figure.row(), flush=True)
