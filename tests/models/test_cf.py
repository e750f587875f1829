"""Collaborative filtering against its definition."""

from math import sqrt

import pytest

from tagstream import models
from tagstream.models.checks import sample_posts
from tagstream.replay.synth import Synthetic
from tests.support.agreement import assert_agrees
from tests.support.held_out import compare, last_post_split
from tests.support.plain_paper import PlainCF


def scores(spec, user, resource):
    model = models.create(spec)
    for post in ("u own a", "w r a c", "v r a b", "v r b a", "x s a", "y r z"):
        author, item, *tags = post.split()
        model.learn_one({"user": author, "resource": item, "time": 0}, tags)
    return model.score_one({"user": user, "resource": resource, "time": 1})


def test_those_who_tagged_the_resource_each_vote_once():
    half = sqrt(0.5)
    assert scores("cf", "u", "r") == pytest.approx({"a": 2 * half, "b": half, "c": half})


def test_equally_near_users_are_taken_by_name():
    assert list(scores("cf:k=1", "u", "r")) == ["a", "b"]


@pytest.mark.parametrize("resource", ["new", "own"])
def test_if_no_one_else_tagged_it_the_nearest_of_all_vote_with_their_shares(resource):
    half = sqrt(0.5)
    expected = {"a": 1 + half, "b": half / 2, "c": half / 2}
    assert scores("cf", "u", resource) == pytest.approx(expected)


def test_a_stranger_has_no_neighbours():
    assert scores("cf", "stranger", "r") == {}


@pytest.mark.parametrize("k", [1, 3, 20])
def test_small_streams_are_exact(k):
    assert_agrees(models.create(f"cf:k={k}"), PlainCF(k), sample_posts(300, k, users=60))


@pytest.mark.parametrize("shape", [{}, {"resources": 1, "shared": 1}], ids=["mixed", "crowded"])
def test_a_search_that_runs_out_of_reads_finds_most_of_the_same_tags(shape):
    learned, held_out = last_post_split(Synthetic(6_000, users=300, **shape))
    found = compare(models.create("cf:reads=1024"), PlainCF(), learned, held_out)
    assert 0.85 <= found.overlap < 1
    assert found.f1 == pytest.approx(found.batch_f1, abs=0.01)
