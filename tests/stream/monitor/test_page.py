"""The live page and the report, in headless Chromium."""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import orjson
import pytest
from playwright.sync_api import expect

from tagstream import models, replay, stream
from tagstream.posts.post import Post
from tagstream.stream.findings.table import Column, Table, figure_column
from tagstream.stream.monitor.document import Line, LineChart, write_report
from tagstream.stream.monitor.monitor import Monitor
from tagstream.stream.monitor.planted import PlantedDrift
from tagstream.stream.monitor.report import Report
from tagstream.stream.monitor.server import Server, serve
from tests.support.kafka import Listed, kcat, some_posts
from tests.support.monitoring import Echo, Fed, Gated, Scrape, chromium, evaluating, first_event
from tests.support.programs import free_port, need, wait_for

MARKUP = "</script><script>alert(1)</script><img src=x>"
TAGS = tuple(sorted([MARKUP, "<b>x</b>", 'a "b', "007", "$script"]))
COLOURS = "2f7ed8", "e8801a"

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

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with chromium(need("chromium")) as running:
        yield running


@pytest.fixture(autouse=True)
def prompt(monkeypatch):
    monkeypatch.setattr("tagstream.stream.monitor.server.PUSH_SECONDS", 0.2)
    monkeypatch.setattr("tagstream.stream.monitor.monitor._REFRESH_SECONDS", 0.1)


@contextmanager
def opened(browser, url, width=1280):
    """A page that must log no error, open no dialog and ask for nothing from elsewhere."""
    page, faults = browser.new_page(viewport={"width": width, "height": 800}), []
    page.on("console", lambda line: line.type in ("error", "warning") and faults.append(line.text))
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: (faults.append(dialog), dialog.dismiss()))
    page.on("request", lambda asked: asked.url.startswith(url) or faults.append(asked.url))
    page.goto(url)
    yield page
    assert faults == []
    page.close()


def painted(page, chart, line=0):
    """The pixels of a chart that have a line's colour."""
    return page.locator(f"{chart} canvas").evaluate_all(PAINTED, list(bytes.fromhex(COLOURS[line])))


def drawn(page, line):
    """The y values of a line of the accuracy chart."""
    return page.evaluate(
        f"() => [...charts.get(byId('accuracy')).lines[{line}].data_source.data.y]"
    )


def test_the_live_page_follows_a_run_to_its_end(browser):
    source, monitor, posts = Fed(name=MARKUP, lag=3, synthetic=True), Monitor(), some_posts(600)
    source.rejected, source.causes, source.counts = 2, {MARKUP: 2}, {"duplicates": 7}
    with serve(monitor) as url, opened(browser, url) as page:
        expect(page.locator("#status")).to_have_text("Compiling the models")
        with evaluating(source, {MARKUP: (model := Gated(200))}, monitor, window=50) as job:
            source.waiting.append(posts[:200])
            expect(page.locator("#tiles dd").first).to_contain_text("200")
            expect(page.locator("#status")).to_have_text("Live")
            before = wait_for(lambda: painted(page, "#accuracy"))
            odd = [Post(MARKUP, "r", 1.1200007e9 + n, TAGS, MARKUP) for n in range(2)]
            source.waiting.append(posts[200:] + odd)
            expect(page.locator("#status")).to_have_text("Stalled")
            expect(page.locator("#problem")).to_contain_text(f"{MARKUP} has not answered for")
            model.permits.release(402)
            wait_for(lambda: painted(page, "#accuracy") not in (before, []))
            wait_for(lambda: all(painted(page, chart) for chart in ("#throughput", "#lag")))

            newest = page.locator("#posts li").first
            expect(newest.locator(".chosen")).to_have_text(TAGS)
            expect(newest.locator(".hit")).to_have_text(TAGS)
            for place in newest.locator(".title"), page.locator("#data"), page.locator("#legend"):
                expect(place).to_have_text(MARKUP)
            expect(page.locator("#faults tbody tr")).to_have_text(
                [f"Rejected: {MARKUP}2", "Duplicates7"]
            )
            expect(page.locator("#synthetic")).to_be_visible()
            assert page.locator("img[src], script:not(body > script)").count() == 0
        expect(page.locator("#status")).to_have_text("The run has ended")
        for measure in "f1@5", "recall@10":
            page.locator("#measure").select_option(measure)
            expect(page.locator("#verdict")).to_contain_text(f"{job.result()[MARKUP][measure]:.4f}")
            assert drawn(page, 0)[-1] == round(job.result()[MARKUP]["rolling"][measure], 5)


def test_the_page_tells_an_end_from_a_lost_connection_and_picks_up_the_next_run(browser):
    page, source, monitor = browser.new_page(), Fed(), Monitor()
    source.waiting.append([Post("first user", "r", 1e9, ("a",))])
    with evaluating(source, {"a": Echo(), "b": Echo()}, monitor):
        with serve(monitor) as url:
            page.goto(url)
            expect(page.locator("#posts .key")).to_have_text(["a", "b"])
            page.locator("#hold").click()
            page.locator("#legend button").first.click()
            expect(page.locator("#posts .key")).to_have_text(["b"])
        expect(page.locator("#status")).to_have_text("Connection lost")

    port = int(url.rpartition(":")[2])
    with serve(monitor, port=port):
        expect(page.locator("#status")).to_have_text("The run has ended")
    with serve(monitor := Monitor(), port=port):
        expect(page.locator("#status")).to_have_text("Compiling the models")
        with suppress(stream.ModelError):  # the server goes before its next regular message
            stream.evaluate(Listed(some_posts(9)), {"a": Echo(pause=-1)}, observers=[monitor])
    expect(page.locator("#status")).to_have_text("The run has failed")
    expect(page.locator("#problem")).to_contain_text("sleep length must be non-negative")
    expect(page.locator("#posts")).not_to_contain_text("first user")
    expect(page.locator("#hold")).to_have_attribute("aria-pressed", "false")
    expect(page.locator("#legend button")).to_have_attribute("aria-pressed", "true")
    page.close()


def test_a_kafka_run_shows_its_lag_in_a_stall_and_no_client_setting(
    browser, broker, topic, tmp_path, monkeypatch
):
    def send(posts):
        records = b"".join(orjson.dumps(post.to_record()) + b"\n" for post in posts)
        kcat(broker, "-P", "-t", topic, stdin=records)

    monkeypatch.setenv("TAGSTREAM_TOKEN", "hunter2")
    monkeypatch.setenv("TAGSTREAM_CLIENT_CLIENT_ID", "hunter2")
    (settings := tmp_path / "client.properties").write_text("client.id=hunter2")
    send((posts := some_posts(300))[:100])
    model, port, report = Gated(permits=10), free_port(), tmp_path / "report.html"
    url, started = f"http://127.0.0.1:{port}", []
    options = {"kafka": broker.address, "topic": topic, "kafka_config": settings}
    options |= {"listen": port, "report": report, "observers": [stopper := stream.Observer()]}
    stopper.start = started.append

    def follow():
        with suppress(stream.Interrupted):
            stream.evaluate(None, {"slow": model}, **options)

    with ThreadPoolExecutor() as pool:
        job = pool.submit(follow)
        try:
            wait_for(lambda: (job.done() and job.result()) or Scrape(url)("stalled_seconds"))
            send(posts[100:])
            with opened(browser, url) as page:
                expect(page.locator("#problem")).to_contain_text("slow has not answered")
                expect(page.locator("#tiles")).to_contain_text(re.compile(r"Consumer lag29[01]p"))
                model.permits.release(290)
                expect(page.locator("#tiles")).to_contain_text("Consumer lag0posts")
                wait_for(lambda: painted(page, "#lag") and painted(page, "#accuracy"), timeout=30)
                wait_for(lambda: Scrape(url)("end_to_end_seconds_count") == 300, timeout=30)
                seen = page.content() + str(first_event(url)) + Scrape(url).text
        finally:
            model.permits.release(300)
            for evaluation in started:
                evaluation.stop()
        job.result()
    assert topic in report.read_text() and "hunter2" not in seen + report.read_text()


def test_the_leaderboard_has_the_runs_own_measures_and_average(browser):
    source, monitor, metrics = Fed(), Monitor(), ["novelty@5", "gini@5", "f1_of_means@5"]
    posts, options = list(replay.Synthetic(300)), {"metrics": metrics, "average": "user"}
    alone = stream.evaluate(Listed(posts), {"m": Echo()}, ties="sequential", **options)["m"]
    source.waiting.append(posts)
    with (
        serve(monitor) as url,
        evaluating(source, {"m": Echo()}, monitor, ties="sequential", **options),
        opened(browser, url) as page,
    ):
        figures = "".join(f"{alone[name]:.4f}" for name in ["f1@5", *metrics])
        expect(page.locator("#leaderboard tbody tr")).to_contain_text(figures)
        expect(page.locator("#leaderboard thead")).to_contain_text("Novelty@5Gini@5")
        expect(page.locator("#verdict")).to_contain_text("averaged by user")


def test_a_slow_stream_has_a_rate_and_a_latency_chart(browser):
    with serve(monitor := Monitor()) as url, opened(browser, url) as page:
        stream.evaluate(Listed(some_posts(3)), [Echo()], observers=[monitor], rate=1.5)
        expect(page.locator("#tiles")).to_contain_text(re.compile(r"whole run\d(\.\d+)?ran"))
        wait_for(lambda: painted(page, "#latency", 1), 20)  # with a post a point, p99 covers p50


def test_off_loopback_the_page_asks_for_the_token(browser, monkeypatch):
    monkeypatch.setenv("TAGSTREAM_TOKEN", "sesame")
    title = "مرحبا " * 60
    posts = [Post("carol", "r", 1e9, ("a",), title)]
    stream.evaluate(posts, [Echo()], observers=[monitor := Monitor()])
    with Server() as server, server.showing(monitor):
        server.is_loopback = False  # tests listen nowhere else
        with opened(browser, server.url) as page:
            for token, part, text in (
                ("wrong", "#wrong-token", "That is not the token."),
                ("sesame", "#posts .title", title),
            ):
                assert "carol" not in page.content()
                page.locator("#token").fill(token)
                page.keyboard.press("Enter")
                expect(page.locator(part)).to_be_visible()
                expect(page.locator(part)).to_have_text(text)
            is_whole = "(e) => e.scrollWidth <= e.clientWidth && e.matches(':dir(rtl)')"
            assert page.locator("#posts .title").evaluate(is_whole)


@pytest.fixture(scope="module")
def reported(tmp_path_factory):
    report, source = Report(), PlantedDrift(replay.Synthetic(14_000), 9_000)
    source.name, file = MARKUP, tmp_path_factory.mktemp("report") / "report.html"
    both = {MARKUP: models.create("mp_ur"), "blend": models.create("blend")}
    stream.evaluate(replay.paced(source, replay.Pace(1e6)), both, observers=[report])
    report.write(file)
    return file.as_uri(), report.result, source


@pytest.mark.parametrize("width", [1280, 360])
def test_a_report_says_first_who_leads(browser, reported, width):
    url, result, source = reported
    best, second = (result[name]["f1@5"] for name in ("blend", MARKUP))
    with opened(browser, url, width) as page:
        wait_for(lambda: painted(page, "#accuracy"))
        verdict = f"blend leads with F1@5 {best:.4f}, ahead of {MARKUP} by {best - second:.4f}"
        expect(page.locator("#verdict")).to_contain_text(verdict)
        expect(page.locator("#leaderboard tbody tr").first).to_contain_text(f"blend{best:.4f}")
        for first_screen in "#verdict", "#leaderboard", "#synthetic":
            expect(page.locator(first_screen)).to_be_in_viewport()
        expect(page.locator("#tiles")).to_contain_text("End-to-end p99, whole run")
        expect(page.locator("#alarms")).to_contain_text(re.compile(r"src=x>20\d\d-\d\d"))
        for fact in MARKUP, source.fingerprint, "ties=together", "tagstream 0.":
            expect(page.locator("#record")).to_contain_text(fact)
        assert page.evaluate("() => document.documentElement.scrollWidth") <= width
        controls = page.locator(":is(button, select, input):visible")
        assert min(controls.evaluate_all("(all) => all.map((e) => e.offsetHeight)")) > 25


def test_a_report_can_be_asked_questions(browser, reported):
    url, result, source = reported
    with opened(browser, url) as page:
        line = wait_for(lambda: painted(page, "#accuracy"))
        box = page.locator("#accuracy").bounding_box()
        down, across = divmod(line[len(line) // 2], round(box["width"]))
        page.mouse.move(box["x"] + across, box["y"] + down, steps=2)
        expect(page.get_by_text(f"{MARKUP}: 0.").first).to_be_visible()

        page.locator("#measure").select_option("ndcg@10")
        page.locator("#baseline").select_option(MARKUP)
        last = [result[name]["rolling"]["ndcg@10"] for name in ("blend", MARKUP)]
        assert drawn(page, 1)[-1] == pytest.approx(last[0] - last[1], abs=2e-5)
        assert set(drawn(page, 0)) == {0}

        page.mouse.move(box["x"] + 200, box["y"] + 99)
        page.mouse.down()
        page.mouse.move(box["x"] + 400, box["y"] + 99, steps=2)
        page.mouse.up()
        low, high = page.evaluate("() => choices.period")
        assert 2_000 < low < high < 9_000
        until = (stream.evaluate(Listed(list(source)[:n]), "mp_ur") for n in (low, high))
        before, after = (found.scores["mp_ur"].sums()["ndcg@10"] for found in until)
        mean = (after - before) / (high - low)
        expect(page.locator("#leaderboard tbody tr").last).to_contain_text(f"{mean:.4f}")
        page.locator("#whole").click()
        expect(page.locator("#verdict")).to_contain_text("over 14,000 scored posts")

        page.locator("#posts button").first.click()
        expect(page.locator(".reasons")).to_contain_text(re.compile(r"popularity[+−]\d"))
        page.locator("#axis").select_option("posts")
        page.locator("#legend button").first.click()
        wait_for(lambda: painted(page, "#accuracy") == [])


def test_a_report_has_its_tables_without_javascript(browser, reported):
    url, result, _ = reported
    page = browser.new_page(java_script_enabled=False)
    page.goto(url)
    assert page.inner_text("#status") == "The run has ended"
    assert f"{result['blend']['f1@5']:.4f}" in page.inner_text(".printed")
    page.close()


def test_any_tables_and_many_lines_make_a_report_that_prints(browser, tmp_path):
    lines = [Line(f"{MARKUP} {n}", [50, 99, 99.9], [n + 1, n + 2, None]) for n in range(25)]
    table = Table(MARKUP, [Column("Model"), figure_column("F1")], [[MARKUP, 0.25]], [MARKUP])
    parts = LineChart(MARKUP, lines, "percentile", "duration", note=MARKUP), table
    write_report(tmp_path / "r.html", MARKUP, parts, MARKUP, {"Command": MARKUP})
    with opened(browser, (tmp_path / "r.html").as_uri()) as page:
        wait_for(lambda: painted(page, ".chart"))
        for part in "h1", "#verdict", "caption", "td", "#record dd":
            expect(page.locator(part).first).to_have_text(MARKUP)
        strokes = page.locator(".legend path").evaluate_all("(all) => all.map((e) => e.outerHTML)")
        assert len(set(strokes)) == 25
        assert b"/Image" in page.pdf()


def test_a_box_asks_the_model_that_is_served(browser, monkeypatch):
    monkeypatch.setenv("TAGSTREAM_TOKEN", "open-sesame")
    source, monitor, model = Fed(), Monitor(), models.Blend()
    source.waiting.append([Post("ada", f"r{n}", n, TAGS[:3], "Compilers") for n in range(5)])
    with (
        serve(monitor) as url,
        evaluating(source, {"blend": model}, monitor, serve=0),
        opened(browser, url) as page,
    ):
        expect(page.locator("#served")).to_have_text("blend")
        wait_for(lambda: monitor.snapshot.latest)
        assert page.request.get(f"{url}/suggest?user=ada").status == 403
        page.get_by_label("User", exact=True).fill("ada")
        page.get_by_label("Title").fill("More on compilers")
        page.get_by_label("Token to ask with").fill("open-sesame")
        page.get_by_role("button", name="Suggest").click()
        x = {"user": "ada", "resource": "new", "time": 3, "text": "More on compilers"}
        expect(page.locator("#suggestions .tag")).to_have_text(model.predict_one(x))
        expect(page.locator("#suggestions li").first).to_contain_text("user +")
