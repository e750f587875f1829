"""Reading a monitor as Prometheus and a browser do, and commands that run meanwhile."""

import json
import re
import subprocess
import threading
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from urllib.error import URLError

from prometheus_client.parser import text_string_to_metric_families

from tagstream import stream
from tagstream.posts.batch import EMPTY, Batch
from tagstream.posts.source import Source

_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def fetch(url, **headers):
    with _DIRECT.open(urllib.request.Request(url, headers=headers), timeout=30) as response:
        return response.read().decode()


def fetch_if_up(url):
    try:
        return fetch(url)
    except (URLError, ConnectionError):
        return ""


def first_event(url, query="", **headers):
    """What the live page is sent."""
    asked = urllib.request.Request(f"{url}/events?{query}", headers=headers)
    with _DIRECT.open(asked, timeout=30) as lines:
        return json.loads(next(line for line in lines if line.startswith(b"data:"))[5:])


def embedded(html):
    """The figures in a report."""
    return json.loads(re.search(r'id="finished">(.*)</script>', html)[1])


class Scrape:
    """`scrape("rolling_f1", model="tim")` is the value of that one series, or `None`."""

    def __init__(self, url):
        self.text = fetch_if_up(f"{url}/metrics")
        families = text_string_to_metric_families(self.text)
        self.samples = [sample for family in families for sample in family.samples]

    def all(self, name, **labels):
        wanted = f"tagstream_{name}"
        return [s for s in self.samples if s.name == wanted and labels.items() <= s.labels.items()]

    def __call__(self, name, **labels):
        found = self.all(name, **labels)
        assert len(found) <= 1, found
        return found[0].value if found else None


class Echo:
    """Recommends the tags of the post learned last."""

    def __init__(self, pause=0.0, api_key=None):
        self.pause, self.tags = pause, []

    def predict_one(self, x):
        return self.tags

    def learn_one(self, x, y):
        self.tags = y
        if self.pause:
            time.sleep(self.pause)


class Gated(Echo):
    """Each prediction waits for a permit."""

    def __init__(self, permits=0):
        super().__init__()
        self.permits = threading.Semaphore(permits)

    def predict_one(self, x):
        assert self.permits.acquire(timeout=120)
        return self.tags


class Fed(Source):
    """A live stream of the posts that are put in `waiting`. It ends at a `None`."""

    def __init__(self, **description):
        self.waiting = []
        vars(self).update(description)

    def batches(self):
        while True:
            if not self.waiting:
                time.sleep(0.01)
                yield EMPTY
            elif (posts := self.waiting.pop(0)) is None:
                return
            else:
                yield Batch.of(posts)


@contextmanager
def evaluating(source, models, monitor, **options):
    """The future result of a run on a `Fed`, which is ended on leaving."""
    with ThreadPoolExecutor() as pool:
        try:
            yield pool.submit(stream.evaluate, source, models, observers=[monitor], **options)
        finally:
            source.waiting.append(None)
            for model in models.values():
                if isinstance(model, Gated):
                    model.permits.release(10**5)


@contextmanager
def running(*command, **options):
    """A process that is stopped, if need be, on leaving."""
    words = list(map(str, command))
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            yield process
        finally:
            process.terminate()
            process.wait(60)


@contextmanager
def chromium(path):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=["--disable-gpu"])
        yield browser
        browser.close()
