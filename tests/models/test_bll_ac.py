"""Associative activation against its definition."""

import pytest

from tagstream import models, replay, stream
from tagstream.models.checks import sample_posts
from tagstream.replay.synth import Synthetic
from tests.support.agreement import assert_agrees
from tests.support.held_out import HETREC, compare, last_post_split
from tests.support.plain_paper import PlainBLLAC


def test_worked_example():
    model = models.create("bll_ac")
    model.learn_one({"user": "u", "resource": "p", "time": 0}, ["a", "b"])
    model.learn_one({"user": "v", "resource": "r", "time": 0}, ["b", "c"])
    # B is 1/2 each. A(a) = 1/2 · 1/2, by b. A(b) = 1/2 · 1 + 1/2 · 1/2, by itself and by c.
    expected = {"a": 0.75 / 2 / 2, "b": 1.25 / 2 / 2 + 0.25, "c": 0.25}
    assert model.score_one({"user": "u", "resource": "r", "time": 5}) == pytest.approx(expected)


@pytest.mark.parametrize(("d", "beta"), [(0.5, 0.5), (1.2, 0.9), (0.5, 1), (0.5, 0)])
def test_short_histories_are_exact(d, beta):
    model = models.create(f"bll_ac:d={d},beta={beta}")
    assert_agrees(model, PlainBLLAC(d, beta), sample_posts(150, users=40))


def test_long_histories_are_within_a_percent():
    posts = Synthetic(600, users=3, tags=2_000, resources=10, days=30)
    assert_agrees(models.create("bll_ac"), PlainBLLAC(), posts, 0.01)


def test_scores_on_last_fm_are_within_a_percent(data):
    learned, held_out = last_post_split(replay.read(data / HETREC["hetrec-lastfm-2k"]))
    model, exact = models.create("bll_ac"), PlainBLLAC()
    stream.evaluate(learned, [model])
    for post in learned:
        exact.learn_one(post.to_query(), post.tags)
    for post in held_out:
        found, scores = model.score_one(post.to_query()), exact.scores(post.to_query())
        assert found == pytest.approx({tag: scores[tag] for tag in found}, rel=0.01)


def test_sampling_the_weak_cues_of_a_crowded_resource_keeps_the_best_tags():
    split = last_post_split(Synthetic(2_000, users=20, tags=2_000, resources=1, shared=1))
    assert compare(models.create("bll_ac:reads=1024"), PlainBLLAC(), *split).overlap >= 0.95
