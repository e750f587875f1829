"""Reading a monitor as Prometheus and a browser do."""

import urllib.request
from contextlib import contextmanager

from prometheus_client.parser import text_string_to_metric_families

_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def fetch(url, **headers):
    with _DIRECT.open(urllib.request.Request(url, headers=headers), timeout=30) as response:
        return response.read().decode()


class Scrape:
    """`scrape("rolling_f1", model="tim")` is the value of that one series, or `None`."""

    def __init__(self, url):
        self.text = fetch(f"{url}/metrics")
        families = text_string_to_metric_families(self.text)
        self.samples = [sample for family in families for sample in family.samples]

    def all(self, name, **labels):
        wanted = f"tagstream_{name}"
        return [s for s in self.samples if s.name == wanted and labels.items() <= s.labels.items()]

    def __call__(self, name, **labels):
        found = self.all(name, **labels)
        assert len(found) <= 1, found
        return found[0].value if found else None


@contextmanager
def chromium(path):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=["--disable-gpu"])
        yield browser
        browser.close()
