"""What watching a run costs, and how well a load test holds its rate.

`python -m benchmarks.monitoring` prints how good the drift alarms are, for docs/metrics.md.
"""

import json
import shutil
import threading
import time
from collections.abc import Iterator

import numpy as np

from benchmarks.harness import Figure, lobsters, scaled
from tagstream import models, replay, stream
from tagstream.stream.latency import Load, hold
from tagstream.stream.latency.laps import Laps
from tagstream.stream.monitor.measures.drift import DriftDetector
from tagstream.stream.monitor.monitor import Monitor
from tagstream.stream.monitor.planted import PlantedDrift
from tagstream.stream.monitor.server import serve
from tagstream.stream.scoring.metrics import per_post
from tests.support.monitoring import chromium, fetch, first_event

REPEATS = 7
RATE = 10_000
DATASETS = {
    "lobsters": "lobsters/posts.jsonl.gz",
    "Last.fm": "hetrec-lastfm-2k/user_taggedartists-timestamps.dat",
    "HetRec MovieLens": "hetrec-movielens-2k/user_taggedmovies-timestamps.dat",
}
LINE_UP = ("mp_ur", "bll_c", "tim")
STRETCH = 500  # posts that stay together when a stream is shuffled
SHUFFLES = 10
MANY_MODELS = 25
REDRAW = """async () => {
    const [message, start] = [JSON.stringify(current), performance.now()];
    shownPosts = null;
    show(JSON.parse(message));
    await new Promise((drawn) => requestAnimationFrame(() => requestAnimationFrame(drawn)));
    return performance.now() - start;
}"""


def measure() -> Iterator[Figure]:
    yield overhead()
    yield responsiveness()
    load = Load(RATE, scaled(100) / 10, 1)
    trial = hold(replay.read(lobsters()), {"bll_c": models.create("bll_c")}, load)
    what = f"`latency` at {RATE:,} posts/s in process: achieved rate's distance from it"
    detail = (
        f"p50 {trial.end_to_end['p50'] * 1e3:.2f} ms, p99 {trial.end_to_end['p99'] * 1e3:.2f} ms"
    )
    yield Figure(what, abs(trial.achieved_rate / RATE - 1) * 100, "%", at_most=1, detail=detail)


def overhead():
    """`bll_c` flat out, bare and then with a page open in Chromium and a scrape every second."""
    count = scaled(4_000_000)
    posts, bare, watched = Laps(replay.Synthetic(count // 2 + 1), count), [], []
    throughput(Laps(posts, 1_000))  # compiles
    with chromium(shutil.which("chromium")) as browser:
        for _ in range(REPEATS):
            bare.append(throughput(posts))
            with serve(monitor := Monitor()) as url:
                page, done = browser.new_page(), threading.Event()
                throughput(Laps(posts, 1_000), monitor)
                page.goto(url)
                page.wait_for_selector("#accuracy canvas")  # the page has loaded and drawn once
                scraper = threading.Thread(target=scrape, args=(url, done))
                scraper.start()
                watched.append(throughput(posts, monitor))
                done.set(), scraper.join(), page.close()
    bare, watched = np.median(bare), np.median(watched)
    what = "Throughput lost to metrics, timing and an open page, with `bll_c`"
    detail = f"{watched:,.0f} against {bare:,.0f} posts/s, by the medians of {REPEATS} runs"
    return Figure(what, (1 - watched / bare) * 100, "%", at_most=10, detail=detail)


def responsiveness():
    """The time in which the page takes in a message and draws it, with many long curves."""
    count, names = scaled(10_000_000), [f"bll_c:d={0.2 + n / 40:g}" for n in range(MANY_MODELS)]
    posts = Laps(replay.Synthetic(min(count, 200_000)), count)
    stream.evaluate(posts, names, observers=[monitor := Monitor()])
    with chromium(shutil.which("chromium")) as browser, serve(monitor) as url:
        page = browser.new_page(viewport={"width": 1280, "height": 800})
        page.goto(url)
        page.wait_for_selector("#accuracy canvas")
        times = [page.evaluate(REDRAW) for _ in range(REPEATS)]
        message = len(json.dumps(first_event(url), separators=",:"))
    what = f"Redrawing the page after {count:,} posts with {MANY_MODELS} models"
    return Figure(what, np.median(times), " ms", detail=f"a message of {message / 1e3:,.0f} kB")


def throughput(posts, *observers):
    evaluation = stream.Evaluation({"bll_c": models.create("bll_c")}, stream.Settings(), observers)
    start = time.perf_counter()
    return evaluation.run(posts).posts / (time.perf_counter() - start)


def scrape(url, done):
    while not done.wait(1):
        fetch(f"{url}/metrics")


def drift():
    """Shuffling stretches of a stream keeps its bursts, and leaves no lasting change to find."""
    random = np.random.default_rng(0)
    for name, file in DATASETS.items():
        data = replay.read(lobsters().parents[1] / file)
        scores, middle = scores_of(data), data.total // 2
        shuffled = [
            random.permutation(own[: len(own) // STRETCH * STRETCH].reshape(-1, STRETCH)).ravel()
            for own in scores
            for _ in range(SHUFFLES)
        ]
        false = sum(len(DriftDetector().alarms(own)) for own in shuffled) / sum(map(len, shuffled))
        real = ", ".join(str(len(DriftDetector().alarms(own))) for own in scores)
        detail = f"alarms in its own order, of {data.total:,} posts: {real}"
        yield Figure(
            f"False drift alarms on {name}", false * 1e6, " a million posts", detail=detail
        )

        renamed = scores_of(PlantedDrift(data, middle))
        after = slice(middle, middle + 5_000)
        falls = ", ".join(
            f"`{model}` {delay(new, middle)} "
            f"(F1 {old[after].mean():.2f} to {new[after].mean():.2f})"
            for model, old, new in zip(LINE_UP, scores, renamed, strict=True)
        )
        halved = [np.concatenate([own[:middle], own[middle:] / 2]) for own in scores]
        slowest = max(delay(own, middle) for own in halved)
        what = f"Longest delay in finding halved scores on {name}"
        yield Figure(what, slowest, " posts", detail=f"after every tag is renamed: {falls}")


def delay(scores, planted):
    return next((at - planted for at in DriftDetector().alarms(scores) if at >= planted), np.inf)


def scores_of(source):
    """F1@5 of each post, for each model."""
    rounds = []

    class Scorer(stream.Observer):
        def observe(self, step):
            rounds.append([per_post("f1@5", one.outcomes, 10) for one in step.outputs.values()])

    stream.evaluate(source, LINE_UP, observers=[Scorer()])
    return np.hstack(rounds)


if __name__ == "__main__":
    for figure in drift():
        print(figure.row(), flush=True)
