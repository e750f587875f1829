import subprocess
from collections import Counter
from contextlib import contextmanager
from urllib.error import HTTPError

import pytest
from river.base import Estimator

from tagstream import replay, stream
from tagstream.posts import role
from tagstream.posts.post import Post
from tagstream.posts.source import Arrivals
from tagstream.stream.monitor.monitor import Monitor
from tagstream.stream.monitor.server import Server, serve
from tests.support.kafka import Listed, some_posts
from tests.support.monitoring import Echo, Fed, Gated, Scrape, evaluating, fetch, first_event
from tests.support.programs import need, wait_for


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


def test_lag_progress_and_a_stall_are_true_in_mid_round():
    source, model, monitor = Fed(lag=0), Gated(permits=5), Monitor()
    with serve(monitor) as url, evaluating(source, {"a": Echo(), "m:token=x": model}, monitor):
        source.waiting.append(some_posts(100))
        wait_for(lambda: Scrape(url)("stalled_seconds", model="m:token=***"))
        source.lag = 900
        scrape = Scrape(url)
        done, lag = scrape("consumed_posts_total"), scrape("consumer_lag_posts")
        assert done in (4, 5) and done + lag == 1_000
        assert scrape("stalled_seconds", model="a") == 0
        wait_for(lambda: first_event(url)["progress"]["timeline"]["lag"][-1] == lag)

        model.permits.release(95)
        wait_for(lambda: Scrape(url)("consumer_lag_posts") == 900)
        assert Scrape(url)("stalled_seconds", model="m:token=***") == 0


def test_what_gave_no_score_is_counted_by_cause():
    class Failing(stream.Observer):
        def start(self, evaluation):
            evaluation.errors["bad"].update(Counter(timeout=2, refused=1))

    causes = {f"cause {number}": 2 for number in range(40)}
    source = Listed(some_posts(9), rejected=85, causes=causes, counts={"edits": 4, "deletes": 0})
    with watched(source, {"good": Echo(), "bad": Echo()}, [Failing()]) as (url, _):
        scrape = Scrape(url)
    assert [scrape("failed_calls_total", model=name) for name in ("good", "bad")] == [0, 3]
    assert scrape("failed_calls_by_cause_total", model="bad", cause="timeout") == 2
    assert (scrape("edits_total"), scrape("deletes_total")) == (4, 0)
    rejected = {s.labels["cause"]: s.value for s in scrape.all("rejected_by_cause_total")}
    assert (len(rejected), sum(rejected.values()), rejected["cause 0"]) == (31, 85, 2)


@pytest.mark.parametrize(
    ("token", "show_posts", "query", "headers", "is_shown"),
    [
        ("", False, "", {}, False),
        ("", False, "token=", {"Authorization": "Bearer "}, False),
        ("", True, "", {}, True),
        ("sésame", False, "token=sesame", {}, False),
        ("sésame", False, "token=s%C3%A9same", {}, True),
        ("sesame", False, "", {"Authorization": "Bearer sesame"}, True),
    ],
)
def test_off_loopback_posts_need_the_token(
    token, show_posts, query, headers, is_shown, monkeypatch
):
    class Failing(Echo):
        def predict_one(self, x):
            return {"carol": ["private"]}[x["user"]]

    monkeypatch.setenv("TAGSTREAM_TOKEN", token)
    posts = [Post(u, "private", 1e9, ("private",), "private") for u in ("carol", "private")]
    with pytest.raises(stream.ModelError):
        stream.evaluate(Arrivals(posts, 1), [Failing()], observers=[monitor := Monitor()])
    with Server(show_posts=show_posts) as server, server.showing(monitor):
        server.is_loopback = False  # tests listen nowhere else
        run = first_event(server.url, query, **headers)
        assert "private" not in Scrape(server.url).text
    assert "failed in predict_one" in run["error"] and "KeyError" in run["error"]
    assert ["private" in str(run), "carol" in str(run), "same" in str(run)] == [is_shown] * 2 + [
        False
    ]
