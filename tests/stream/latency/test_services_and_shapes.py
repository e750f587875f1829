import asyncio
import json

import pytest
from aiohttp import web

from tagstream import replay
from tagstream.posts.errors import InputError
from tagstream.stream.latency import load_test, plan, search
from tagstream.stream.latency.tables import tables
from tests.support.kafka import Listed, some_posts
from tests.support.monitoring import Echo
from tests.support.programs import printed_json
from tests.support.services import Mock

POSTS = Listed(some_posts(100))


def delayed(predict, learn=0):
    async def wait(request, number):
        await asyncio.sleep(predict if request.path == "/predict" else learn)

    return Mock(wait).running()


def load_tested(mock, more="", **options):
    return load_test(POSTS, {"m": f"http:url={mock.url}{more}"}, **{"warm_up": 0} | options)


def test_requests_leave_on_schedule_whatever_is_outstanding():
    everyone = asyncio.Event()

    async def wait_for_all(request, number):
        if number == 60:
            everyone.set()
        await (everyone.wait() if request.path == "/predict" else asyncio.sleep(0.01))

    with Mock(wait_for_all).running() as mock:
        trial = load_tested(mock, rate=200, duration=0.3).trial
    assert (trial.posts, trial.unscored, trial.held_back, mock.most_open) == (60, 0, 0, 60)
    assert trial.end_to_end["max"] > 0.29 and trial.end_to_end["p50"] > 0.14
    model = trial.models["m"]
    assert (model["predict"]["count"], model["learn"]["count"], model["errors"]) == (60, 60, 0)
    assert model["learn"]["p50"] >= 0.009
    assert sum(stage["mean"] for stage in trial.stages.values()) == pytest.approx(
        trial.end_to_end["mean"], rel=0.01
    )


def test_posts_wait_at_the_cap_and_their_wait_counts(monkeypatch):
    monkeypatch.setattr(plan, "LEAST_GRACE", 0)
    with delayed(0.05) as mock:
        test = load_tested(mock, ",learn=false", rate=500, duration=0.2, max_in_flight=2)
    trial = test.trial
    assert (mock.most_open, trial.posts + trial.unscored, trial.end_to_end["count"]) == (
        2,
        100,
        100,
    )
    assert trial.held_back == trial.posts - 2 and trial.end_to_end["p50"] > 0.2
    assert trial.models["m"]["learn"] is None and "did not keep up" in test.failure


def test_one_straggler_does_not_lower_the_achieved_rate():
    async def straggle(request, number):
        await asyncio.sleep(0.9 if number == 20 else 0)

    with Mock(straggle).running() as mock:
        trial = load_tested(mock, ",learn=false", rate=100, duration=0.3).trial
    assert trial.achieved_rate > 30 / trial.end_to_end["max"]


def test_quick_failures_do_not_pass_for_speed():
    async def flaky(request, number):
        return web.Response(status=503) if request.path == "/predict" and number % 5 == 0 else None

    with Mock(flaky).running() as mock:
        test = load_tested(mock, rate=500, duration=0.1, max_p99="1h")
        assert load_tested(mock, rate=500, duration=0.1, max_errors="20%").failure is None
    assert test.trial.models["m"]["errors_by_cause"] == {"status 503": 10}
    assert "failed 10 of 50 calls" in test.failure and test.to_dict()["kept"] is False
    assert "status 503: 10" in tables(test.trial)[0].notes[0]


def test_a_search_teaches_no_post_twice(monkeypatch):
    monkeypatch.setattr(search, "HIGHEST_RATE", 4_000)
    monkeypatch.setattr(search, "KEEPING_UP", 0)
    with Mock().running() as mock:
        test = load_tested(mock, duration=0.03, max_p99="1h")
    taught = [json.dumps(body) for body in mock.bodies("/learn")]
    assert (len(test.search.trials), len(taught), len(set(taught))) == (2, 150, 150)


@pytest.mark.parametrize("way", ["in process", "through Kafka", "over HTTP"])
def test_each_stage_has_its_planned_and_achieved_rate(way, request):
    options = {"stages": "200:0.1s,200-1000:0.1s,0:0.4s", "warm_up": 0.05}
    if way == "through Kafka":
        options["kafka"] = request.getfixturevalue("cluster").address
    with Mock().running() as mock:
        model = f"http:url={mock.url}" if way == "over HTTP" else Echo()
        trial = load_test(POSTS, model, **options).trial
    stages = trial.load_stages
    assert [stage["planned_rate"] for stage in stages] == pytest.approx([200, 600, 0])
    assert [stage["end_to_end"] and stage["end_to_end"]["count"] for stage in stages] == [
        20,
        60,
        None,
    ]
    scored = sum(stage["achieved_rate"] * (stage["to"] - stage["from"]) for stage in stages)
    assert 0 < scored <= 90.001 and (trial.posts, trial.sent) == (80, 90)
    assert way in tables(trial)[0].title and len(tables(trial)[1].rows) == 3


def test_bursts_are_stages_too():
    trial = load_test(
        POSTS, Echo(), rate=200, burst="2000:20ms/100ms", duration=0.19, warm_up=0
    ).trial
    assert [s["planned_rate"] for s in trial.load_stages] == pytest.approx([200, 2000, 200, 2000])
    assert trial.posts == 16 + 40 + 16 + 20


def test_a_saved_result_repeats_its_test_and_a_report_has_its_charts(tmp_path):
    posts, saved, report = (tmp_path / name for name in ("p.jsonl", "saved.json", "report.html"))
    replay.write(POSTS, posts)
    load = ["--stages", "500:50ms,500-900:50ms", "--arrivals", "poisson", "--warm-up", "0s"]
    load += ["--max-p99", "1h"]
    found = printed_json(
        "latency", posts, "-m", "mp", *load, "--save-result", saved, "--report", report
    )
    assert json.loads(saved.read_text()) == found | {"spec": found["spec"] | {"save_result": None}}
    assert (found["kind"], found["fingerprint"]) == ("latency", replay.read(posts).fingerprint)
    page = report.read_text()
    assert all(
        text in page
        for text in ("Latency over time", "by percentile", "mp learn", "--max-p99 3600s")
    )
    assert printed_json("latency", "--config", saved)["posts"] == found["posts"]
    assert printed_json("latency", "--config", saved, "--seed", 1)["posts"] != found["posts"]


@pytest.mark.parametrize(
    ("models", "options", "message"),
    [
        (["http:url=http://127.0.0.1:1", "mp"], {}, "name one model"),
        ("http:url=http://127.0.0.1:1", {"delay": "1h"}, "does nothing"),
        ("mp", {"max_in_flight": 5}, "is for a service"),
        ("mp", {"rate": None, "stages": "5:1s", "duration": 3}, "have their own"),
        ("mp", {"burst": "9:1ms/2ms", "duration": "1d"}, "changes of rate"),
    ],
)
def test_refused(models, options, message):
    with pytest.raises(InputError, match=message):
        load_test(POSTS, models, **{"rate": 10} | options)
