import subprocess
from contextlib import contextmanager
from urllib.error import HTTPError

import pytest
from river.base import Estimator

from tagstream import replay, stream
from tagstream.posts import role
from tagstream.posts.post import Post
from tagstream.posts.source import Arrivals
from tagstream.stream.monitor.monitor import Monitor
from tagstream.stream.monitor.server import serve
from tests.support.kafka import Listed, some_posts
from tests.support.monitoring import Echo, Scrape, fetch
from tests.support.programs import need


@contextmanager
def watched(posts, models, observers=(), **options):
    monitor = Monitor()
    with serve(monitor) as url:
        yield url, stream.evaluate(posts, models, observers=[*observers, monitor], **options)


def test_the_metrics_agree_with_the_result():
    with watched(replay.Synthetic(3_000), ["bll_c"]) as (url, result):
        scrape = Scrape(url)
    figures = result["bll_c"]
    assert scrape("scored_posts_total", model="bll_c") == scrape("consumed_posts_total") == 3_000
    for kind, k in ("f1", "5"), ("mrr", "10"), ("recall", "5"), ("recall", "10"):
        assert scrape(f"rolling_{kind}", model="bll_c", k=k) == figures["rolling"][f"{kind}@{k}"]
        assert scrape(f"{kind}_sum_total", k=k) / 3_000 == pytest.approx(figures[f"{kind}@{k}"])
    assert scrape("predict_seconds_bucket", le="+Inf") == 3_000
    spent = scrape("predict_seconds_sum") + scrape("learn_seconds_sum")
    assert spent == pytest.approx(figures["seconds"])
    assert min(float(s.labels["le"]) for s in scrape.all("learn_seconds_bucket")) < 1e-6
    assert scrape("state_bytes") > 10_000
    assert (scrape("run_info", synthetic="true"), scrape("running")) == (1, 0)


def test_what_a_run_cannot_know_is_left_out():
    class Measured(Echo, Estimator):
        pass

    with watched(Listed(some_posts(20)), {"plain": Echo(), "river": Measured()}) as (url, _):
        scrape = Scrape(url)
    unknown = "end_to_end_seconds_count", "consumer_lag_posts", "sent_posts_total"
    assert [scrape(name) for name in unknown] == [None] * 3
    assert [sample.labels["model"] for sample in scrape.all("state_bytes")] == ["river"]


def test_sessions_late_posts_and_event_time():
    tagged = [(10, "a"), (20, "a"), (30, "b"), (40, "b"), (5, "b")]
    posts = [Post("u", "r", 1e9 + time, (tag,)) for time, tag in tagged]
    with watched(Arrivals(posts), [Echo()]) as (url, _):
        scrape = Scrape(url)
    assert (scrape("session_starts_total"), scrape("late_posts_total")) == (2, 1)
    assert (scrape("scored_posts_total"), scrape("event_time_seconds")) == (4, 1e9 + 40)


def test_two_evaluators_in_one_process_both_export():
    with (
        watched(Listed(some_posts(10)), {"first": Echo()}) as (first, _),
        watched(Listed(some_posts(20)), {"second": Echo()}) as (second, _),
    ):
        counts = [Scrape(url).all("scored_posts_total") for url in (first, second)]
    assert [(s.labels["model"], s.value) for (s,) in counts] == [("first", 10), ("second", 20)]


def test_a_window_with_no_posts_has_no_value():
    posts = [Post("u", "r", 1e9 + time, ("a",)) for time in (0, 1, 1_000)]
    source = Listed(posts, roles=[role.BOTH, role.BOTH, role.LEARN], size=1)
    with watched(source, [Echo()], window="60s") as (url, _):
        scrape = Scrape(url)
    assert (scrape("rolling_f1"), scrape("rolling_mrr"), scrape("rolling_posts")) == (None, None, 0)
    assert scrape("scored_posts_total") == 2

    with watched(Listed([]), [Echo()]) as (url, _):
        scrape = Scrape(url)
    assert (scrape("rolling_f1"), scrape("event_time_seconds")) == (None, None)
    assert scrape("scored_posts_total") == 0


def test_a_worker_exports_only_the_partitions_that_it_owns_now():
    class Owning(stream.Observer):
        def __init__(self, partition):
            self.partition = partition

        def tick(self, evaluation):
            scores = {name: board.total for name, board in evaluation.boards.items()}
            evaluation.partition_scores = {self.partition: scores}

    monitor = Monitor()
    with serve(monitor) as url:
        assert Scrape(url).samples == []
        for partition, posts in (3, 10), (5, 20):
            observers = [Owning(partition), monitor]
            stream.evaluate(Listed(some_posts(posts)), [Echo()], observers=observers)
            scrape = Scrape(url)
            assert scrape("scored_posts_total") == posts
            assert scrape.all("f1_sum_total")[0].labels["partition"] == str(partition)


def test_promtool_passes_the_metrics_whatever_the_models_are_called():
    odd = 'a"b\\c\n<d>'
    models = {odd: Echo(), "m:api_key=one,d=1": Echo(), "m:api_key=two,d=1": Echo()}
    with watched(replay.paced(Listed(some_posts(50)), replay.Pace(5_000)), models) as (url, _):
        scrape = Scrape(url)
    names = [sample.labels["model"] for sample in scrape.all("rolling_f1")]
    assert names == [odd, "m:api_key=***,d=1", "m:api_key=***,d=1 #3"]
    stages = sum(sample.value for sample in scrape.all("stage_seconds_sum"))
    assert stages == pytest.approx(scrape("end_to_end_seconds_sum"), abs=1e-4)
    command = [need("promtool"), "check", "metrics"]
    checked = subprocess.run(command, input=scrape.text, text=True, capture_output=True)
    assert (checked.returncode, checked.stderr) == (0, "")


def test_posts_are_not_shown_under_a_foreign_host_name():
    with serve(Monitor()) as url:
        assert url.startswith("http://127.0.0.1:")
        assert "<title>" in fetch(url, Host="localhost:8000")
        for path, host, code in ("/events", "site.example", 403), ("/../x", "localhost", 404):
            with pytest.raises(HTTPError) as refused:
                fetch(url + path, Host=host)
            assert refused.value.code == code
