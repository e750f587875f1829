"""`tagstream serve` against a FastAPI endpoint that returns a constant, and while it learns.

The client sends ready-made bytes, so that it is far from being the limit.
"""

import asyncio
import itertools
import socket
import statistics
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import orjson
import uvloop
from fastapi import FastAPI

from benchmarks.harness import ROOT, SCALE, TAGSTREAM, Figure, lobsters, scaled
from tagstream.posts.durations import format_duration

CONNECTIONS = 16
SECONDS = max(5 * SCALE, 0.3)
ROUNDS = 3
POSTS_A_SECOND = 1_000
REQUESTS_A_SECOND = 1_000
TARGETS = {"bll_c": 2.5, "blend": 1.2}

Load = Callable[[int, list[bytes]], list[float]]

constant = FastAPI()


@constant.post("/predict")
async def predict() -> dict[str, list[str]]:
    return {"tags": ["python", "rust", "linux", "security", "web"]}


def measure() -> Iterator[Figure]:
    from tagstream import replay, stream
    from tagstream.transport.broker import LocalBroker

    posts = list(replay.read(lobsters()))
    posts = posts[: max(scaled(len(posts)), 8_000)]
    past, future = posts[: len(posts) // 2], posts[len(posts) // 2 :]
    requests = [_request(post.to_query(keep_hashtags=True)) for post in future[:5_000]]
    with TemporaryDirectory() as name:
        folder = Path(name)
        stream.evaluate(past, list(TARGETS), save_model=folder)
        replay.write(replay.read(future), folder / "future.jsonl")
        for model in TARGETS:
            yield _throughput(model, folder, requests)
        with LocalBroker() as broker:
            for model in TARGETS:
                yield from _while_learning(model, folder, requests, broker.address)


def _throughput(model: str, folder: Path, requests: list[bytes]) -> Figure:
    uvicorn = [sys.executable, "-m", "uvicorn", "benchmarks.serving:constant", "--no-access-log"]
    with (
        _server("/openapi.json", *uvicorn, "--port") as theirs,
        _server("/readyz", *TAGSTREAM, "serve", folder / f"{model}.zip", "--listen") as ours,
    ):
        counts = [[len(flat_out(port, requests)) for port in (ours, theirs)] for _ in range(ROUNDS)]
    rate, baseline = np.median(counts, axis=0) / SECONDS
    return Figure(
        f"`serve` with `{model}`, against FastAPI returning a constant",
        rate / baseline,
        at_least=TARGETS[model],
        detail=f"{rate:,.0f} and {baseline:,.0f} requests a second, {CONNECTIONS} connections",
    )


def _while_learning(
    model: str, folder: Path, requests: list[bytes], broker: str
) -> Iterator[Figure]:
    """The broker and the replayer share the cores with the server and its client."""
    topic = "--kafka", broker, "--topic", model
    loads = {f"{CONNECTIONS} connections": flat_out, f"{REQUESTS_A_SECOND:,} a second": paced}

    def p99_and_learning_rate(port: int, load: Load) -> tuple[float, float]:
        before, start = _get(port, "/readyz")["posts"], time.perf_counter()
        p99 = statistics.median(np.percentile(load(port, requests), 99) for _ in range(ROUNDS))
        return p99, (_get(port, "/readyz")["posts"] - before) / (time.perf_counter() - start)

    replay = "replay", folder / "future.jsonl", *topic, "--rate", POSTS_A_SECOND, "--loop"
    serve = "serve", folder / f"{model}.zip", *topic, "--listen"
    with _process(*TAGSTREAM, *replay) as replayer, _server("/readyz", *TAGSTREAM, *serve) as port:
        while _get(port, "/readyz")["posts"] < POSTS_A_SECOND:
            time.sleep(0.1)
        time.sleep(SECONDS)  # to catch up
        learning = [p99_and_learning_rate(port, load) for load in loads.values()]
        replayer.kill()  # which leaves the replay open, so the server waits for more
        time.sleep(1)
        idle = [p99_and_learning_rate(port, load) for load in loads.values()]
    for load, (busy, rate), (quiet, _) in zip(loads, learning, idle, strict=True):
        yield Figure(
            f"p99 of `serve` with `{model}` while it learns {POSTS_A_SECOND:,} posts a second, "
            f"against idle; {load}",
            busy / quiet,
            at_most=3,
            detail=f"{format_duration(busy)} and {format_duration(quiet)}; learned {rate:,.0f}/s",
        )


def flat_out(port: int, requests: list[bytes]) -> list[float]:
    """Each connection asks again as soon as it is answered. Returns the latencies."""
    latencies: list[float] = []
    wrong: list[bytes] = []
    next_request = itertools.cycle(requests).__next__

    class Client(asyncio.Protocol):
        def connection_made(self, transport: asyncio.Transport) -> None:
            self.transport = transport
            self.ask()

        def ask(self) -> None:
            self.sent, self.answer = time.perf_counter(), b""
            self.transport.write(next_request())

        def data_received(self, data: bytes) -> None:
            self.answer += data
            if self.answer.endswith(b"}"):
                latencies.append(time.perf_counter() - self.sent)
                if not self.answer.startswith(b"HTTP/1.1 200"):
                    wrong.append(self.answer)
                self.ask()

    async def load() -> None:
        connect = asyncio.get_running_loop().create_connection
        connections = [await connect(Client, "127.0.0.1", port) for _ in range(CONNECTIONS)]
        await asyncio.sleep(SECONDS)
        for transport, _ in connections:
            transport.abort()

    uvloop.run(load())
    assert not wrong, wrong[0]
    return latencies


def paced(port: int, requests: list[bytes]) -> list[float]:
    """Requests on a schedule. One that a slow answer holds back is timed from when it was due."""
    latencies, start = [], time.perf_counter()
    with socket.create_connection(("127.0.0.1", port)) as connection:
        for number in range(round(SECONDS * REQUESTS_A_SECOND)):
            due = start + number / REQUESTS_A_SECOND
            if (early := due - time.perf_counter()) > 0:
                time.sleep(early)
                due = time.perf_counter()
            connection.sendall(requests[number % len(requests)])
            answer = b""
            while not answer.endswith(b"}"):
                answer += (part := connection.recv(65_536))
                assert part, "the server has gone"
            latencies.append(time.perf_counter() - due)
            assert answer.startswith(b"HTTP/1.1 200"), answer
    return latencies


def _request(x: dict[str, object]) -> bytes:
    """Without a time, so that it is never before what the model has learned."""
    body = orjson.dumps({key: value for key, value in x.items() if key != "time"} | {"top": 10})
    head = b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    return b"%bContent-Length: %d\r\n\r\n%b" % (head, len(body), body)


def _get(port: int, path: str) -> Any:
    with urllib.request.urlopen(f"http://127.0.0.1:{port}{path}") as answer:
        return orjson.loads(answer.read())


@contextmanager
def _process(*command: object) -> Iterator[subprocess.Popen[bytes]]:
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(list(map(str, command)), cwd=ROOT, **quiet) as child:
        try:
            yield child
        finally:
            child.kill()


@contextmanager
def _server(probe: str, *command: object) -> Iterator[int]:
    """Run a command whose last word is to be a port, and wait until `probe` answers there."""
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
    with _process(*command, port) as child:
        while True:
            assert child.poll() is None, command
            with suppress(OSError):
                _get(port, probe)
                break
            time.sleep(0.1)
        yield port
