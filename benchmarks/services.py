"""Load-testing a service against k6 and against planted delays; batches; load shapes.

k6 must be on the PATH.
"""

import asyncio
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import orjson

from benchmarks.harness import ROOT, SCALE, TAGSTREAM, Figure, lobsters, run_process, scaled
from tagstream.posts.durations import DAY, format_duration

SECONDS = max(10 * SCALE, 1.0)
CONNECTIONS = (16, 64)
RATE = 200
DELAYS = 0.020, 0.060  # a planted delay is drawn evenly between these
LEARN_DELAY = 0.050
STALL = 0.1  # of a test's duration, from its middle on

_K6 = """
import http from "k6/http";
import { SharedArray } from "k6/data";
const bodies = new SharedArray("bodies", () => JSON.parse(open("bodies.json")));
const params = { headers: { "Content-Type": "application/json" } };
export default function () {
  const answer = http.post(__ENV.URL, bodies[__ITER % bodies.length], params);
  if (answer.status !== 200 || !answer.json("tags").length) throw new Error("no tags");
}
"""


class Service:
    """A bare ASGI service. Below /slow it has planted delays, and below /stall also a stall."""

    def __init__(self) -> None:
        self._share, self._stall_begins = 0.0, None

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        arrived, (_, kind, action) = time.perf_counter(), scope["path"].split("/")
        await receive()
        if kind != "quick":
            due = arrived + LEARN_DELAY
            if action == "predict":
                self._share = (self._share + 0.618034) % 1  # covers the range evenly, and soon
                due = arrived + DELAYS[0] + self._share * (DELAYS[1] - DELAYS[0])
            if kind == "stall":
                self._stall_begins = self._stall_begins or arrived + SECONDS / 2
                if self._stall_begins <= due < self._stall_begins + STALL * SECONDS:
                    due = self._stall_begins + STALL * SECONDS
            await asyncio.sleep(due - time.perf_counter() - 0.0005)  # timers count milliseconds
        body = b'{"tags": ["python", "rust", "linux", "security", "web"]}'
        headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": body})


service = Service()


def measure() -> Iterator[Figure]:
    with served() as url:
        yield _against_k6(f"{url}/quick")
        yield from _planted(url)
        yield from _stages(f"http:url={url}/quick")
    yield from _batched()


@contextmanager
def served() -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0), backlog=2048) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        command = [sys.executable, "-m", "uvicorn", "benchmarks.services:service"]
        command += ["--fd", str(listener.fileno()), "--log-level=warning", "--lifespan=off"]
        with subprocess.Popen(command, cwd=ROOT, pass_fds=[listener.fileno()]) as server:
            try:
                with socket.create_connection(listener.getsockname()) as first:
                    first.sendall(b"GET /quick/predict HTTP/1.1\r\nHost: a\r\n\r\n")
                    first.recv(1)
                yield f"http://127.0.0.1:{listener.getsockname()[1]}"
            finally:
                server.terminate()


def _latency(model: str, *options: object) -> dict[str, Any]:
    """Exit code 1 says that the rate was not kept, which one test here intends."""
    command = [*TAGSTREAM, "latency", lobsters(), "-m", model, "--json", *options]
    try:
        return orjson.loads(run_process(*command).output)
    except subprocess.CalledProcessError as failed:
        return orjson.loads(failed.output)


def _against_k6(url: str) -> Figure:
    """Both send the same posts as fast as they can, and read the tags of every answer."""
    from tagstream import replay

    if not (k6 := shutil.which("k6")):
        sys.exit("This benchmark needs k6 on the PATH.")
    posts = list(replay.read(lobsters()))[:5_000]
    ours, theirs = [], []
    with TemporaryDirectory() as folder:
        script, summary = Path(folder, "load.js"), Path(folder, "summary.json")
        script.write_text(_K6)
        bodies = [orjson.dumps(post.to_query() | {"top": 10}).decode() for post in posts]
        Path(folder, "bodies.json").write_bytes(orjson.dumps(bodies))
        for connections in CONNECTIONS:
            load = "--vus", connections, "--duration", f"{SECONDS}s", "--env", f"URL={url}/predict"
            quiet = "--quiet", "--no-usage-report", "--address", ""
            run_process(k6, "run", *quiet, *load, "--summary-export", summary, script)
            theirs.append(orjson.loads(summary.read_bytes())["metrics"]["http_reqs"]["rate"])
            load = "--rate", 100_000, "--duration", SECONDS / 2, "--warm-up", 0
            found = _latency(f"http:url={url},learn=false", *load, "--max-in-flight", connections)
            assert not found["too_many_errors"]
            ours.append(found["achieved_rate"])
    return Figure(
        "Highest rate of `latency` on a trivial service, against k6",
        max(ours) / max(theirs),
        at_least=1.2,
        detail=f"{max(ours):,.0f} and {max(theirs):,.0f} requests a second",
    )


def _planted(url: str) -> Iterator[Figure]:
    """The planted times are worked out from the service's rules, for a million arrivals."""
    arrivals = np.linspace(0, SECONDS, 1_000_000)
    due = arrivals + np.random.default_rng(0).uniform(*DELAYS, len(arrivals))
    begins, ends = SECONDS / 2, SECONDS / 2 + STALL * SECONDS
    stalled = np.where((begins <= due) & (due < ends), ends, due)
    for kind, what, answered in (("slow", "delays", due), ("stall", "delays and a stall", stalled)):
        load = "--rate", RATE, "--duration", SECONDS, "--warm-up", 0
        found = _latency(f"http:url={url}/{kind}", *load)
        pairs = [
            (
                f"End-to-end p{p}",
                found["end_to_end"][f"p{p}"],
                np.percentile(answered - arrivals, p),
            )
            for p in (50, 99)
        ]
        [model] = found["models"].values()
        for name, measured, planted in [*pairs, ("Learn p50", model["learn"]["p50"], LEARN_DELAY)]:
            yield Figure(
                f"{name} on a service with planted {what}: its error",
                100 * abs(measured / planted - 1),
                "%",
                at_most=5,
                detail=f"{format_duration(measured)} for {format_duration(planted)}",
            )


def _stages(service: str) -> Iterator[Figure]:
    part = SECONDS / 2
    shapes = {
        "stages and a ramp": ["--stages", f"500:{part},500-2000:{part},2000:{part},300:{part}"],
        "bursts": ["--rate", 300, "--burst", f"2000:{part / 2}/{part}", "--duration", SECONDS],
        "Poisson arrivals": ["--stages", f"500:{part},2000:{part}", "--arrivals", "poisson"],
        "the daily rhythm": [
            "--rate",
            1_000,
            "--rhythm",
            2.4 * SECONDS,
            "--duration",
            2.4 * SECONDS,
        ],
    }
    ways = {
        "in process": ["bll_c"],
        "through Kafka": ["bll_c", "--kafka", "local"],
        "over HTTP": [service],
    }
    for way, words in ways.items():
        errors = {
            name: max(
                100 * abs(stage["achieved_rate"] / stage["planned_rate"] - 1)
                for stage in _latency(*words, *shape)["load_stages"]
            )
            for name, shape in shapes.items()
        }
        yield Figure(
            f"The worst stage's achieved rate against its plan, {way}",
            max(errors.values()),
            "%",
            at_most=1,
            detail=", ".join(f"{name} {error:.2f}%" for name, error in errors.items()),
        )


class _NaiveBayes:
    """A scikit-learn model as a user would wrap it, which learns batch by batch."""

    def __init__(self, tags: list[str]) -> None:
        from sklearn.feature_extraction.text import HashingVectorizer
        from sklearn.naive_bayes import MultinomialNB

        self._tags = np.array(sorted(tags), object)
        self._classes = {tag: number for number, tag in enumerate(self._tags)}
        self._words = HashingVectorizer(n_features=2**12, alternate_sign=False, norm=None)
        self._bayes = MultinomialNB(alpha=0.1)

    def learn_many(self, xs: list[dict], ys: list[list[str]]) -> None:
        rows = np.repeat(range(len(xs)), list(map(len, ys)))
        labels = [self._classes[tag] for tags in ys for tag in tags]
        self._bayes.partial_fit(self._counts(xs)[rows], labels, range(len(self._tags)))

    def predict_many(self, xs: list[dict]) -> list[list[str]]:
        if not hasattr(self._bayes, "classes_"):
            return [[]] * len(xs)
        scores = self._bayes.predict_joint_log_proba(self._counts(xs))
        return self._tags[np.argsort(-scores, kind="stable")[:, :10]].tolist()

    def learn_one(self, x: dict, y: list[str]) -> None:
        self.learn_many([x], [y])

    def predict_one(self, x: dict) -> list[str]:
        return self.predict_many([x])[0]

    def _counts(self, xs: list[dict]) -> Any:
        return self._words.transform([x.get("text", "") for x in xs])


class _SingleCalls:
    """Hides a model's methods for batches."""

    def __init__(self, model: Any) -> None:
        self.predict_one, self.learn_one = model.predict_one, model.learn_one


def _batched() -> Iterator[Figure]:
    """Whole evaluations, training included. The posts are dated as a busy site's, 250 a day."""
    from tagstream import replay, stream
    from tagstream.models.adapters import Sklearn

    posts = list(replay.read(lobsters()))[: max(scaled(7_000), 2_000)]
    dated = replay.read([post._replace(time=n // 250 * DAY) for n, post in enumerate(posts)])
    tags = list({tag for post in posts for tag in post.tags})
    kinds = {
        "A scikit-learn model": (lambda: _NaiveBayes(tags), 20),
        "`sklearn`, with the same weekly trainings on both sides,": (Sklearn, None),
    }
    for what, (make, target) in kinds.items():
        stream.evaluate(posts[:20], make())
        seconds, figures = [], set()
        for model in (make(), _SingleCalls(make())):
            started = time.perf_counter()
            figures.add(stream.evaluate(dated, {"m": model})["m"]["f1@5"])
            seconds.append(time.perf_counter() - started)
        assert len(figures) == 1
        yield Figure(
            f"{what} on day-dated posts, batched against single calls",
            seconds[1] / seconds[0],
            at_least=target,
            detail="{:,.0f} and {:,.0f} posts a second".format(*(len(posts) / s for s in seconds)),
        )
