import math
import time
from itertools import pairwise
from types import SimpleNamespace

import pytest

from tagstream import stream
from tagstream.posts.errors import InputError
from tagstream.stream.latency import Load, highest_rate, hold, load_test, plan
from tagstream.stream.latency.laps import Laps
from tagstream.transport.settings import Endpoint
from tests.support.kafka import Listed, some_posts
from tests.support.monitoring import Echo

POSTS = Listed(some_posts(100))


class Stalling(Echo):
    """Stops once, for `seconds`, at its post number `at`."""

    def __init__(self, at, seconds):
        super().__init__()
        self.left, self.seconds = at, seconds

    def predict_one(self, x):
        if self.left == 0:
            time.sleep(self.seconds)
        self.left -= 1
        return []


def test_a_model_that_sleeps_two_milliseconds_reports_about_that():
    trial = hold(POSTS, {"sleepy": Echo(pause=0.002)}, Load(200, 0.75, 0.1))
    model = trial.models["sleepy"]
    assert 0.002 <= model["learn"]["p50"] < 0.004
    assert model["predict"]["p50"] < 0.0005
    assert (trial.posts, trial.unscored, trial.end_to_end["count"]) == (150, 0, 150)
    assert trial.laps == 1.7


@pytest.mark.parametrize("through_kafka", [False, True])
def test_a_stall_for_half_of_the_test_shows_in_the_mean_and_the_tail(through_kafka, request):
    kafka = Endpoint(request.getfixturevalue("cluster").address) if through_kafka else None
    trial = hold(POSTS, {"m": Stalling(at=100, seconds=1)}, Load(500, 2, 0), kafka=kafka)
    # Half of the posts waited, for half a second on average.
    assert trial.end_to_end["mean"] > 0.24
    assert trial.end_to_end["max"] >= trial.end_to_end["p99"] > 0.97
    assert trial.stages["transit"]["p99"] > 0.9 > trial.stages["replayer"]["p99"]
    assert trial.models["m"]["predict"]["p99"] < 0.1 < trial.models["m"]["predict"]["max"]
    assert sum(stage["mean"] for stage in trial.stages.values()) == pytest.approx(
        trial.end_to_end["mean"], rel=0.01
    )
    assert trial.posts == 1_000
    assert not trial.keeps(0.5)


def test_the_warm_up_is_not_measured():
    trial = hold(POSTS, {"m": Stalling(at=0, seconds=0.5)}, Load(100, 0.3, 0.9))
    assert trial.models["m"]["predict"]["max"] < 0.5
    assert trial.end_to_end["count"] == 30
    assert trial.achieved_rate == pytest.approx(100, rel=0.5)


def test_posts_that_were_never_reached_count_with_their_wait(monkeypatch):
    monkeypatch.setattr(plan, "LEAST_GRACE", 0.3)
    trial = hold(POSTS, {"m": Echo(pause=0.002)}, Load(100_000, 0.3, 0.1))
    assert (trial.posts, trial.unscored, trial.end_to_end["count"]) == (0, 30_000, 30_000)
    assert trial.end_to_end["p50"] > 0.4
    assert trial.models["m"]["learn"]["p50"] >= 0.002
    assert 0 < trial.achieved_rate < 1_000
    assert not trial.keeps(60)
    assert not trial.interrupted


def test_a_hopeless_trial_is_given_up_early():
    trial = hold(POSTS, {"m": Echo(pause=0.005)}, Load(2_000, 30, 0), give_up_above=0.01)
    assert trial.posts + trial.unscored < 20_000
    assert trial.end_to_end["p99"] > 0.01


def test_cost_is_split_by_the_length_of_the_history():
    class Growing(Echo):
        learned = 0

        def learn_one(self, x, y):
            self.learned += 1

        def predict_one(self, x):
            time.sleep(0.003) if self.learned >= 100 else None
            return []

    posts = [post._replace(time=1e9 + n) for n, post in enumerate(some_posts(120, users=1))]
    groups = hold(Listed(posts), {"m": Growing()}, Load(1_000, 0.12, 0)).models["m"]["by_history"]
    counts = [(group["from"], group["to"], group["predict"]["count"]) for group in groups]
    assert counts == [(0, 0, 1), (1, 9, 9), (10, 99, 90), (100, 999, 20)]
    assert groups[2]["predict"]["p50"] < 0.001 < 0.003 <= groups[3]["predict"]["p50"]


def test_short_data_is_looped_with_time_moving_on():
    posts = list(Laps(POSTS, 2_550))
    assert [post.tags for post in posts] == [post.tags for post in (POSTS.posts * 26)[:2_550]]
    assert all(a.time <= b.time for a, b in pairwise(posts))
    assert list(Laps(POSTS, 7)) == POSTS.posts[:7]
    with pytest.raises(InputError, match="no posts"):
        Laps(Listed([]), 5)


def searched(keeps, capacity=math.inf):
    def try_rate(rate):
        return SimpleNamespace(
            rate=rate,
            planned_rate=rate,
            achieved_rate=min(rate, capacity),
            keeps=lambda bound: keeps(rate),
            interrupted=False,
            silence=None,
            end_to_end=None,
        )

    return highest_rate(try_rate, 0.01)


@pytest.mark.parametrize("limit", [1, 37, 1_000, 123_456, 1e7])
def test_the_search_ends_within_a_tenth_of_the_limit(limit):
    search = searched(lambda rate: rate <= limit)
    assert limit / 1.1 <= search.best.rate <= limit
    assert len(search.trials) < 20


def test_the_search_is_misled_by_neither_a_hiccup_nor_a_loose_bound():
    hiccups = [False]
    assert searched(lambda rate: hiccups.pop() if hiccups else rate < 9_000).best.rate > 8_000
    assert 4_500 < searched(lambda rate: True, capacity=5_000).best.rate < 5_300
    assert searched(lambda rate: False).best is None


def test_a_test_fails_on_unscored_posts_and_on_a_model_that_answers_nothing(monkeypatch):
    class Mute(Echo):
        def predict_one(self, x):
            return []

    monkeypatch.setattr(plan, "LEAST_GRACE", 0.1)
    load = {"rate": 1_000, "duration": 0.1, "warm_up": 0}
    slow = load_test(POSTS, Echo(pause=0.01), **load)
    assert "of 100 posts were not scored" in slow.failure and slow.to_dict()["kept"] is False
    assert "Mute recommended nothing" in load_test(POSTS, Mute(), max_p99="1h", **load).failure
    assert "recommended nothing" in load_test(POSTS, Mute(), **load | {"rate": None}).failure
    assert load_test(POSTS, "mp", max_p99="1h", **load).failure is None


def test_compiling_within_a_plain_model_is_not_its_time(monkeypatch):
    compiled = [0.0]

    class Wrapper(Echo):
        def learn_one(self, x, y):
            if not compiled[0]:
                started = time.perf_counter()
                time.sleep(0.3)
                compiled[0] = time.perf_counter() - started

    monkeypatch.setattr("tagstream.stream.runners.python.compile_seconds", lambda: compiled[0])
    assert 0 < stream.evaluate(POSTS, [Wrapper()])["Wrapper"]["seconds"] < compiled[0]
