"""The local walk of APR and FolkRank against power iteration over the whole graph."""

import pytest

from tagstream import models
from tagstream.models.checks import one_by_one, sample_posts
from tagstream.replay.synth import Synthetic
from tests.support.held_out import compare, last_post_split
from tests.support.plain_graph import BatchPageRank

NAMES = ["apr", "folkrank"]


def taught(model, posts):
    for post in posts:
        model.learn_one(post.to_query(), post.tags)
    return model


@pytest.mark.parametrize(("d", "rounds"), [(0.7, 10), (0.4, 3), (0.9, 1)])
def test_with_reads_to_spare_the_part_that_depends_on_the_query_is_exact(d, rounds):
    """Two known users and resources have the same background, which a difference removes."""
    posts = sample_posts()
    model = taught(models.create(f"apr:d={d},rounds={rounds},reads=2000000000"), posts)
    exact = taught(BatchPageRank(False, d, rounds), posts)
    first, second = posts[0].to_query(), posts[100].to_query()

    def difference(a, b):
        return {tag: a[tag] - b[tag] for tag in b}

    found = difference(model.score_one(first, 100), model.score_one(second, 100))
    assert found == pytest.approx(difference(exact.scores(first), exact.scores(second)), abs=1e-7)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("user", ["u1", "stranger"])
def test_scores_are_near_the_exact_ones(name, user):
    posts = sample_posts()
    x = posts[100]._replace(user=user).to_query()
    found = taught(models.create(f"{name}:reads=100000"), posts).score_one(x, 5)
    exact = taught(BatchPageRank(name == "folkrank"), posts).scores(x)
    assert len(found) == 5
    assert found == pytest.approx({tag: exact[tag] for tag in found}, rel=0.1)


@pytest.mark.parametrize("name", NAMES)
def test_accuracy_is_that_of_power_iteration(name):
    split = last_post_split(Synthetic(8_000, users=500))
    found = compare(models.create(name), BatchPageRank(name == "folkrank"), *split)
    assert found.f1 == pytest.approx(found.batch_f1, abs=0.01)
    assert found.overlap >= 0.8


def test_a_stranger_on_a_new_resource_gets_only_the_background():
    x, posts = {"user": "stranger", "resource": "new", "time": 0}, sample_posts()
    assert taught(models.create("folkrank"), posts).predict_one(x) == []
    exact = taught(BatchPageRank(False), posts).predict_one(x)
    assert set(taught(models.create("apr"), posts).predict_one(x, 5)) <= set(exact[:7])


def test_a_node_keeps_a_bounded_sample_of_its_links():
    model = taught(models.create("folkrank:reads=64"), Synthetic(1_000, users=1))
    assert model.state.to_arrays()["kernel.graph.users.rows.item.links.rows.length"] == [256]


def test_the_seed_chooses_the_sample():
    posts = sample_posts()
    a, b, c = (one_by_one(models.create("folkrank:reads=64", seed), posts) for seed in (1, 1, 2))
    assert a == b != c
