"""The online LDA, against planted topics, Eq. 8 and a batch sampler."""

import random
from collections import Counter

import numpy as np
import pytest

from tagstream import stream
from tagstream.models.lda import LDA
from tagstream.models.parts.gibbs import KEPT_PASSAGES
from tagstream.posts.post import Post, clean_tags
from tagstream.replay.synth import Synthetic
from tests.support.held_out import compare, last_post_split
from tests.support.plain_topics import lda_as_learned, lda_in_batch

PLANTED, TAGS = 8, 12


def planted(count, seed):
    """Each user writes on two subjects. A subject has its own tags and resources."""
    chance = random.Random(seed)
    subjects = [chance.sample(range(PLANTED), 2) for _ in range(300)]
    for time in range(count):
        user = chance.randrange(len(subjects))
        subject = chance.choice(subjects[user])
        tags = clean_tags(f"{subject}-{tag}" for tag in chance.sample(range(TAGS), 3))
        yield Post(f"u{user}", f"{subject}/{chance.randrange(60)}", time, tags)


def trained(posts, **parameters):
    model = LDA(**parameters)
    for post in posts:
        model.learn_one(post.to_query(), post.tags)
    return model


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("topics", [2 * PLANTED, 100])
def test_recovers_planted_topics(topics, seed):
    model = trained(planted(4_000, seed), topics=topics, seed=seed)
    learned = lda_as_learned(model)
    subjects = np.array([int(tag.split("-")[0]) for tag in learned.tags])
    masses = np.array([learned.likelihoods[subjects == s].sum(axis=0) for s in range(PLANTED)])
    assert np.average(masses.max(axis=0), weights=model.state["kernel.topics.sizes"]) > 0.95
    for subject in range(PLANTED):
        tags = model.predict_one({"user": "new", "resource": f"{subject}/0", "time": 0})
        assert sum(tag.startswith(f"{subject}-") for tag in tags) >= 9


@pytest.mark.parametrize("topics", [1, 100, 500, 1_000])
def test_search_finds_the_best_tags_of_the_equation(topics):
    learned, scored = last_post_split(Synthetic(3_000, users=100, tags=1_000))
    model = trained(learned, topics=topics)
    exact = lda_as_learned(model)
    for post in scored:
        found, scores = model.score_one(post.to_query()), exact.scores(post.to_query())
        assert found == pytest.approx({tag: scores[tag] for tag in found}, rel=1e-9)
        best = sorted(scores.values(), reverse=True)[:10]
        assert list(found.values()) == pytest.approx(best, rel=0.01)


def test_revisits_close_the_gap_to_a_batch_sampler():
    learned, scored = last_post_split(Synthetic(6_000, users=600, tags=500))
    batch = lda_in_batch(learned, 30, sweeps=100)
    none, many = (
        compare(trained(learned, topics=30, revisits=revisits), batch, [], scored)
        for revisits in (0, 100)
    )
    assert none.f1 < 0.9 * many.batch_f1 < many.f1


def test_every_token_is_counted_once_after_old_passages_have_gone():
    posts = list(Synthetic(KEPT_PASSAGES + 3_000, users=20, tags=200, shared=1))
    model = LDA(topics=20, revisits=2)
    stream.evaluate(posts, [model])
    state = model.state.to_arrays()
    assert state["kernel.users.passages.length"] == KEPT_PASSAGES
    uses = Counter()
    for post in posts:
        uses.update({("user", post.user): len(post.tags)})
        uses.update({("resource", post.resource): len(post.tags)})
    documents = lda_as_learned(model).documents
    assert {name: row.sum() for name, row in documents.items()} == uses
    sizes = sum(documents.values()).tolist()
    assert state["kernel.topics.sizes.item"].tolist() == sizes
    assert state["kernel.topics.terms_of.item.total"].tolist() == sizes


def test_strangers_get_nothing():
    model = trained(planted(50, 0))
    assert model.predict_one({"user": "new", "resource": "new", "time": 99}) == []


def test_the_seed_decides_the_draws():
    posts = list(planted(200, 0))
    first, again, other = (trained(posts, seed=s).score_one(posts[0].to_query()) for s in (1, 1, 2))
    assert first == again != other
