"""Boundaries that figures on real data are too coarse to catch."""

import math
from datetime import UTC, datetime

import pytest

from tagstream import models
from tagstream.posts import InputError

DAY = 86_400


def x(time, user="u", resource="new"):
    return {"user": user, "resource": resource, "time": time}


def taught(model, *lessons):
    for time, tags in lessons:
        model.learn_one(x(time, resource=f"r{time}"), list(tags))
    return model


@pytest.mark.parametrize("spec", ["mp", "mp_u", "window", "lz", "bll", "bll_c", "tim"])
def test_equal_scores_rank_by_code_point(spec):
    tags = ["é", "z", "ab", "a", "😀", "\uff5a", "10", "9"]
    assert taught(models.create(spec), (0, tags)).predict_one(x(5)) == sorted(tags)


def test_bll_scores():
    scores = taught(models.BLL(), (0, "ab"), (96, "a")).score_one(x(99))
    assert scores == pytest.approx({"a": 0.6 / 0.7, "b": 0.1 / 0.7})


def test_age_is_never_below_zero():
    assert taught(models.BLL(), (10, "a"), (20, "b")).score_one(x(0)) == {"a": 0.5, "b": 0.5}
    assert taught(models.LZ(), (10, "a"), (20, "a")).score_one(x(0)) == {"a": 2}


def test_window_excludes_a_use_exactly_as_old_as_it():
    model = taught(models.Window(), (0, "a"))
    assert [model.predict_one(x(30 * DAY + shift)) for shift in (-1, 0)] == [["a"], []]


def test_post_out_of_order_is_learned_at_the_current_time():
    scores = taught(models.BLL(), (50, "b"), (0, "a")).score_one(x(60))
    assert scores["a"] == scores["b"]


def test_tim_sigma_counts_open_runs_and_other_users():
    model = models.TIM(kappa=0)
    model.learn_one(x(0, user="other"), ["z"])
    taught(model, (0, "a"), (300, "a"))
    sigma = 0.9 * 300 + 0.1 * 150 + 86.4
    expected = math.log(math.exp(-400 / sigma) + math.exp(-100 / sigma))
    assert model.score_one(x(400)) == pytest.approx({"a": expected})


def test_tim_keeps_tags_whose_scores_underflow():
    model = taught(models.TIM(kappa=0), (0, "a"), (1, "b"))
    assert model.predict_one(x(3650 * DAY)) == ["b", "a"]


@pytest.mark.parametrize(("second", "session"), [("efghij", 10), ("efghijk", 7)])
def test_similarity_of_exactly_kappa_keeps_the_session(second, session):
    model = taught(models.TIM(fill=False), (0, "abcde"), (1, second))
    assert len(model.predict_one(x(2), top=20)) == session


def test_detector_learns_that_long_gaps_end_sessions():
    detector = models.SessionDetector(k=3)
    assert detector.predict_one(x(0))
    assert not taught(detector, (0, "a")).predict_one(x(9 * DAY))
    for day, tag in enumerate("bcde", 1):
        taught(detector, (day * DAY, tag), (day * DAY + 60, tag))
    assert [detector.predict_one(x(4 * DAY + gap)) for gap in (100, DAY)] == [False, True]


def test_detector_prefers_the_latest_of_equally_near_gaps():
    detector = taught(models.SessionDetector(k=1), (0, "a"), (10, "a"), (40, "b"))
    assert [detector.similarity_one(x(40 + gap)) for gap in (19, 20)] == [1, 0]


def test_fallback_answers_at_a_new_session():
    model = taught(models.TIM(fallback="mp_u"), (0, "a"), (9, "a"), (DAY, "b"))
    assert model.predict_one(x(DAY + 9)) == ["b", "a"]
    assert model.predict_one(x(2 * DAY)) == ["a", "b"]


def test_identifiers_are_text_and_tags_are_normalised():
    model = models.MPU()
    model.learn_one(x(datetime(2020, 1, 1, tzinfo=UTC), user=7), [" E\u0301 ", "É", "", "NA"])
    assert model.predict_one(x(0, user="7")) == ["na", "é"]
    assert model.predict_one(x(0, user="007")) == []


@pytest.mark.parametrize(
    ("query", "tags", "message"),
    [
        ({"user": "u", "time": 1}, ["a"], "no 'resource'"),
        (x(math.nan), ["a"], "time"),
        (x("noon"), ["a"], "time must be a number"),
        (x(1, user=None), ["a"], "user must be text"),
        (x(1), "python", "tags must be a list"),
    ],
)
def test_bad_call_is_refused_and_teaches_nothing(query, tags, message):
    model = models.MP()
    with pytest.raises(InputError, match=message):
        model.learn_one(query, tags)
    assert model.predict_one(x(2)) == []
