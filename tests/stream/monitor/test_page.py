"""The live page and the report, in headless Chromium."""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import pytest
from playwright.sync_api import expect

from tagstream import models, replay, stream
from tagstream.posts.post import Post
from tagstream.stream.monitor.monitor import Monitor
from tagstream.stream.monitor.planted import Renamed
from tagstream.stream.monitor.report import Report
from tagstream.stream.monitor.server import serve
from tests.support.kafka import Listed, some_posts
from tests.support.monitoring import Echo, Fed, chromium
from tests.support.programs import need, wait_for

MARKUP = "</script><script>alert(1)</script><img src=x>"
TAGS = tuple(sorted([MARKUP, "<b>x</b>", 'a "b', "007", "$script"]))

PAINTED = """(canvases, [red, green, blue]) => canvases.flatMap((canvas) => {
    const { width, height } = canvas;
    if (!width || !height) return [];
    const copy = new OffscreenCanvas(width, height).getContext("2d");
    copy.drawImage(canvas, 0, 0);
    const { data } = copy.getImageData(0, 0, width, height);
    const found = [];
    for (let at = 0; at < data.length; at += 4) {
        const distance = Math.hypot(data[at] - red, data[at + 1] - green, data[at + 2] - blue);
        if (data[at + 3] > 99 && distance < 5) found.push(at / 4);
    }
    return found;
})"""

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    with chromium(need("chromium")) as running:
        yield running


@contextmanager
def opened(browser, url, width=1280):
    """A page that must log no error, open no dialog and ask for nothing from elsewhere."""
    page, faults = browser.new_page(viewport={"width": width, "height": 900}), []
    page.on("console", lambda line: line.type in ("error", "warning") and faults.append(line.text))
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: (faults.append(dialog), dialog.dismiss()))
    page.on("request", lambda asked: asked.url.startswith(url) or faults.append(asked.url))
    page.goto(url)
    yield page
    assert faults == []
    page.close()


def painted(page, chart):
    """The pixels of a chart that have the first line's colour."""
    return page.locator(f"#{chart} canvas").evaluate_all(PAINTED, [0x2F, 0x7E, 0xD8])


@contextmanager
def evaluating(source, monitor):
    with ThreadPoolExecutor() as pool:
        job = pool.submit(stream.evaluate, source, {MARKUP: Echo()}, observers=[monitor], window=50)
        try:
            yield job
        finally:
            source.waiting.append(None)


def test_the_live_page_follows_a_run_to_its_end(browser):
    source, monitor, posts = Fed(name=MARKUP, lag=3, synthetic=True), Monitor(), some_posts(600)
    with serve(monitor) as url, opened(browser, url) as page:
        expect(page.locator("#status")).to_have_text("Preparing the models")
        with evaluating(source, monitor) as job:
            source.waiting.append(posts[:200])
            expect(page.locator("#tiles dd").first).to_contain_text("200")
            expect(page.locator("#status")).to_have_text("Live")
            before = wait_for(lambda: painted(page, "f1"))
            odd = [Post(MARKUP, "r", 1.1200007e9 + n, TAGS, MARKUP) for n in range(2)]
            source.waiting.append(posts[200:] + odd)
            wait_for(lambda: painted(page, "f1") not in (before, []))
            wait_for(lambda: all(painted(page, chart) for chart in ("mrr", "throughput", "lag")))

            newest = page.locator("#posts li").first
            expect(newest.locator(".chosen")).to_have_text(TAGS)
            expect(newest.locator(".hit")).to_have_text(TAGS)
            for place in newest.locator(".title"), page.locator("#data"), page.locator("#legend"):
                expect(place).to_have_text(MARKUP)
            expect(page.locator("#synthetic")).to_be_visible()
            assert page.locator("img, script:not(body > script)").count() == 0
        expect(page.locator("#status")).to_have_text("The run has ended")
        expect(page.locator("#leaderboard")).to_contain_text(f"{job.result()[MARKUP]['f1@5']:.4f}")


def test_the_page_tells_an_end_from_a_lost_connection(browser):
    page, source, monitor = browser.new_page(), Fed(), Monitor()
    with evaluating(source, monitor):
        with serve(monitor) as url:
            page.goto(url)
            expect(page.locator("#status")).to_have_text("Live")
        expect(page.locator("#status")).to_have_text("Connection lost")

    with serve(monitor, port=int(url.rpartition(":")[2])):
        expect(page.locator("#status")).to_have_text("The run has ended")
        with suppress(stream.ModelError):  # the server goes before its next regular message
            stream.evaluate(Listed(some_posts(9)), [Echo(pause=-1)], observers=[monitor])
    expect(page.locator("#status")).to_have_text("The run has failed")
    page.close()


@pytest.mark.parametrize("width", [1280, 360])
def test_the_report_is_one_file_with_the_views_and_the_settings(browser, tmp_path, width):
    report, source = Report(), Renamed(replay.Synthetic(24_000), 16_000)
    source.name = MARKUP
    both = {MARKUP: models.create("mp_ur"), "bll_c": models.create("bll_c")}
    result = stream.evaluate(replay.paced(source, replay.Pace(1e6)), both, observers=[report])
    report.write(tmp_path / "report.html")

    with opened(browser, (tmp_path / "report.html").as_uri(), width) as page:
        wait_for(lambda: painted(page, "f1") and painted(page, "mrr"))
        best = page.locator("#leaderboard tbody tr").first
        expect(best).to_contain_text(re.compile(f"bll_c.*{result['bll_c']['f1@5']:.4f}"))
        expect(page.locator("#synthetic")).to_be_visible()
        expect(page.locator("#timings")).to_contain_text("End to end")
        for fact in MARKUP, source.fingerprint, "ties=together", "tagstream 0.":
            expect(page.locator("#record")).to_contain_text(fact)
        assert page.evaluate("() => charts.get('f1').marks[0].data_source.length") >= 1
        assert page.evaluate("() => document.documentElement.scrollWidth") <= width

        page.locator("#f1").scroll_into_view_if_needed()
        box, line = page.locator("#f1").bounding_box(), painted(page, "f1")
        down, across = divmod(line[len(line) // 2], round(box["width"]))
        page.mouse.move(box["x"] + across, box["y"] + down, steps=2)
        expect(page.get_by_text(f"{MARKUP}: 0.").first).to_be_visible()

        page.locator("#axis").select_option("posts")
        page.locator("#legend button").first.click()
        wait_for(lambda: page.locator("#f1 canvas").count() and not painted(page, "f1"))
