"""PITF and FM: their gradient, their bounds, and their accuracy against batch training."""

import numpy as np
import pytest

from tagstream import models
from tagstream.models.checks import one_by_one, sample_posts
from tagstream.replay.synth import Synthetic
from tests.support.held_out import compare, last_post_split
from tests.support.plain_factors import BatchFactors

pytestmark = pytest.mark.parametrize("name", ["pitf", "fm"])


def taught(spec, posts):
    model = models.create(spec)
    for post in posts:
        model.learn_one(post.to_query(), post.tags)
    return model


def test_reaches_nine_tenths_of_batch_training(name):
    """One stream holds out only some 230 posts, on which the ratio swings by a tenth."""
    splits = (last_post_split(Synthetic(3_000, seed, users=300)) for seed in range(4))
    found = [compare(models.create(name), BatchFactors(name == "pitf"), *split) for split in splits]
    ours, batch = np.mean([(one.f1, one.batch_f1) for one in found], axis=0)
    assert ours >= 0.9 * batch > 0.1


def test_score_is_the_sum_of_the_interactions(name):
    posts = sample_posts()
    model = taught(f"{name}:factors=8", posts)
    arrays = model.state.to_arrays()
    user, resource = (
        arrays[f"kernel.factors.{kind}.rows.item.item"][:8] for kind in ("users", "resources")
    )
    biases = arrays["kernel.factors.tags.rows.item.bias"]
    tags = arrays["kernel.factors.tags.rows.item.factors.item"].reshape(len(biases), -1)
    expected = np.sort(tags[:, :8] @ user + tags[:, -8:] @ resource + biases)[::-1]
    found = model.score_one(posts[0].to_query(), 100)
    assert list(found.values()) == pytest.approx(expected, abs=1e-4)
    assert (tags.shape[1], biases.any()) == ((16, False) if name == "pitf" else (8, True))


def test_a_stranger_on_a_new_resource_gets_only_the_biases(name):
    x = {"user": "stranger", "resource": "new", "time": 0}
    assert len(taught(name, sample_posts()).predict_one(x)) == (0 if name == "pitf" else 10)


def test_the_sample_of_past_posts_is_bounded(name):
    model = taught(f"{name}:memory=50", sample_posts())
    assert len(model.state["kernel.past.rows"]) == 50


def test_a_users_own_tags_are_scored_however_rare(name):
    model = taught(f"{name}:candidates=3", sample_posts())
    x = {"user": "loner", "resource": "new", "time": 2e9}
    model.learn_one(x, ["rare"])
    assert len(model.predict_one(x)) == 4
    assert "rare" in model.predict_one(x)


def test_the_largest_steps_leave_the_scores_finite(name):
    posts = list(Synthetic(2_000, users=3, tags=20, resources=3))
    scores = taught(f"{name}:rate=0.5,regularisation=0", posts).score_one(posts[0].to_query())
    assert len(scores) == 10
    assert np.isfinite(list(scores.values())).all()


def test_the_seed_chooses_the_samples(name):
    a, b, c = (one_by_one(models.create(name, seed), sample_posts()) for seed in (1, 1, 2))
    assert a == b != c
