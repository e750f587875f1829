"""What a report holds, after any resume, and what it leaves out."""

import html
import io
import time

import numpy as np
import pytest

from tagstream import models, replay, stream
from tagstream.models import archive
from tagstream.models.native.compiler import compiling
from tagstream.posts.errors import InputError
from tagstream.posts.source import Arrivals
from tagstream.stream import experiments
from tagstream.stream.monitor.monitor import Monitor
from tagstream.stream.monitor.options import Watching
from tagstream.stream.monitor.planted import PlantedDrift
from tagstream.stream.monitor.report import Report
from tagstream.stream.monitor.watching import watching
from tests.support.kafka import Listed, some_posts
from tests.support.monitoring import Echo, embedded


@pytest.fixture(scope="module")
def drifting():
    return list(PlantedDrift(replay.Synthetic(14_000), 9_000))


def resumed(posts, observers, saved=None):
    """Run on from a checkpoint's bytes, and give those of the next."""
    evaluation = stream.Evaluation({"mp_ur": models.create("mp_ur")}, stream.Settings(), observers)
    if saved:
        evaluation.load(archive.parse(io.BytesIO(saved), "checkpoint", "memory"))
    file = io.BytesIO()

    class Saving(stream.Observer):
        def finish(self, evaluation, result):
            archive.dump(file, "checkpoint", evaluation.save())

    evaluation.observers.insert(0, Saving())
    evaluation.run(Arrivals(posts))
    return file.getvalue()


def test_a_report_is_whole_after_any_resume(drifting):
    resumed(drifting, [unbroken := Report(show_posts=True)])
    saved = resumed(drifting[:9_100], [Monitor()])
    saved = resumed(drifting[9_100:], [Report()], saved)
    resumed([], [again := Report(show_posts=True)], saved)

    one, other = (embedded(report.html().decode()) for report in (unbroken, again))
    assert one["models"][0]["alarms"] >= 1
    first, second = (report.snapshot.models["mp_ur"].points for report in (unbroken, again))
    for column, values in vars(first).items():
        assert np.allclose(values, vars(second)[column], rtol=0, atol=1e-9)
    for part in "marks", "alarms", "gaps", "total":
        assert one["models"][0][part] == other["models"][0][part]
    assert one["latest"] == other["latest"]
    assert other["models"][0]["predict"]["count"] == other["progress"]["timed_posts"] == 14_000


def test_posts_that_no_monitor_saw_are_a_gap_and_in_no_rate(drifting):
    saved = resumed(drifting[:1_000], [Monitor()])
    saved = resumed(drifting[1_000:3_000], [], saved)
    resumed(drifting[3_000:3_500], [report := Report(["recall@3"])], saved)
    run = embedded(report.html().decode())
    (model,) = run["models"]
    assert (model["gaps"], run["progress"]["timed_posts"]) == ([[1_000, 3_000]], 1_500)
    sums = model["points"]["sums"]["recall@3"]
    assert sums[0] is None
    assert sums[-1] / 3_500 == pytest.approx(report.result.metric("mp_ur", "recall@3"), abs=1e-6)


def test_a_finished_run_that_is_run_again_writes_the_same_charts(tmp_path):
    replay.write(replay.Synthetic(500), posts := tmp_path / "posts.jsonl")
    runs, options = [], {"checkpoint": tmp_path / "saved", "report": tmp_path / "r.html"}
    for _ in range(2):
        stream.evaluate(posts, "mp_ur", metrics="recall@3", **options)
        runs.append(embedded(options["report"].read_text()))
        options["report"].unlink()
    first, second = (run["models"][0] for run in runs)
    assert (first["points"], first["predict"]) == (second["points"], second["predict"])
    assert (runs[1]["measure"], len(second["points"]["rolling"]["recall@3"])) == ("recall@3", 500)


def test_empty_charts_never_replace_a_report(drifting, tmp_path, caplog):
    saved, file = resumed(drifting[:500], []), tmp_path / "report.html"
    file.write_text("a good report")
    for _ in range(2):
        with watching(Watching(report=file)) as observers:
            saved = resumed([], observers, saved)
        assert file.read_text() == "a good report"
    assert "the checkpoint holds no curves" in caplog.text
    assert observers[0].write(tmp_path / "new.html")


def test_a_report_holds_every_printed_table_and_no_secret():
    both = {"m:api_key=hunter2": Echo(), "<b>": Echo()}
    study = {"metrics": "recall@3", "splits": True, "against": "<b>"}
    source = Listed(some_posts(300), name="https://me:hunter2@example.org/posts")
    result = stream.evaluate(source, both, observers=[report := Report()], **study)
    page, tables = report.html().decode(), experiments.tables(result)
    assert {"results", "splits", "tests", "differences"} <= tables.keys()
    for table in tables.values():
        for row in table.spelled():
            assert all(html.escape(cell.replace("hunter2", "***")) in page for cell in row)
    assert "may be chance" in page or "for every user" in page
    assert "hunter2" not in page


@pytest.mark.parametrize(
    ("source", "show_posts", "is_shown"),
    [
        (Listed(some_posts(9)), False, False),
        (Listed(some_posts(9), synthetic=True), False, False),  # real users among synthetic ones
        (Listed(some_posts(9)), True, True),
        (replay.Synthetic(9), False, True),
    ],
)
def test_a_report_holds_posts_only_if_asked_or_synthetic(source, show_posts, is_shown, tmp_path):
    with watching(Watching(report=tmp_path / "r.html", show_posts=show_posts)) as observers:
        stream.evaluate(source, [Echo()], observers=observers)
    assert bool(embedded((tmp_path / "r.html").read_text())["latest"]) == is_shown


@pytest.mark.parametrize("show_posts", [False, True])
def test_a_table_of_posts_needs_the_option_and_the_means_are_the_results(show_posts):
    posts = [post._replace(user=f"private {post.user}") for post in some_posts(99)]
    options = {
        "disagreements": 3,
        "average": "user",
        "observers": [report := Report((), show_posts)],
    }
    stream.evaluate(posts, {"echo": Echo(), "mp": models.create("mp_ur")}, **options)
    page = report.html().decode()
    assert ("<td>private u" in page, "private u" in page) == (show_posts, show_posts)
    for model in embedded(page)["models"]:
        assert model["means"]["f1@5"] == report.result[model["label"]]["f1@5"]


def test_measures_without_a_curve_have_the_results_figures():
    metrics, report = ["novelty@5", "gini@5", "f1_of_means@5", "recall@3"], Report()
    result = stream.evaluate(some_posts(99), {"m": Echo()}, metrics=metrics, observers=[report])
    run = embedded(report.html().decode())
    assert list(run["uncharted"]) == metrics
    assert [run["models"][0]["means"][m] for m in metrics] == [result["m"][m] for m in metrics]


@pytest.mark.parametrize("option", [{"show_posts": True}, {"linger": "1s"}, {"listen": "a:b"}])
def test_an_option_that_would_do_nothing_is_refused(option):
    with pytest.raises(InputError, match=r"needs --listen|HOST:PORT"), watching(Watching(**option)):
        pass


def test_compiling_is_not_in_the_throughput():
    class Compiling(Echo):
        def learn_one(self, x, y):
            if not self.tags:
                with compiling():
                    time.sleep(0.3)
            self.tags = y

    began = time.perf_counter()
    stream.evaluate(Listed(some_posts(20)), [Compiling()], observers=[monitor := Monitor()])
    assert 0 < monitor.snapshot.progress.elapsed < time.perf_counter() - began - 0.3


@pytest.mark.parametrize("ties", ["together", "sequential"])
def test_reasons_are_those_of_the_time_of_the_suggestion(ties):
    posts = list(replay.Synthetic(400))
    stream.evaluate(Arrivals(posts, 50), ["blend"], observers=[monitor := Monitor()], ties=ties)
    shown, model = {post["time"]: post for post in monitor.snapshot.latest}, models.Blend()
    assert len(shown) == 6 and len({post.time for post in posts}) == 400
    for post in posts:
        if seen := shown.get(post.time):
            reasons = {one["tag"]: one["reasons"] for one in seen["recommended"][0]}
            assert reasons == model.explain(post.to_query(), 5) != {}
        model.learn_one(post.to_query(), post.tags)
