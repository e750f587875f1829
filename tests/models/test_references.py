"""Compiled models against their definitions, on seeded streams."""

import random

import pytest

from tagstream import models
from tagstream.models.checks import sample_posts
from tagstream.replay.synth import Synthetic
from tests.support import plain
from tests.support.agreement import assert_agrees

SEEDS = range(3)


def heavy_user(seed):
    """Long enough that uses are merged and most tags are skipped."""
    return list(Synthetic(1_500, seed, users=2, tags=2_000, resources=10, days=30))


EXACT = {
    "mp": plain.PlainCounts,
    "mp_u": lambda: plain.PlainCounts("user"),
    "mp_r": lambda: plain.PlainCounts("resource"),
    "mp_ur": lambda: plain.PlainMix(plain.PlainCounts("user")),
    "mp_ur:beta=0": lambda: plain.PlainMix(plain.PlainCounts("user"), 0),
    "mp_ur:beta=1": lambda: plain.PlainMix(plain.PlainCounts("user"), 1),
    "window": lambda: plain.PlainLZ(30, uniform=True),
    "window:days=12h": lambda: plain.PlainLZ(0.5, uniform=True),
    "lz": plain.PlainLZ,
    "lz:h=2,kernel=uniform": lambda: plain.PlainLZ(2, uniform=True),
}
MERGING = {
    "bll": plain.PlainBLL,
    "bll:d=1.7": lambda: plain.PlainBLL(1.7),
    "bll:d=0": lambda: plain.PlainBLL(0),
    "bll_c": plain.PlainBLLC,
    "bll_c:d=0.2,beta=0.8": lambda: plain.PlainBLLC(0.2, 0.8),
}
TIMS = {
    "tim": {},
    "tim:kappa=0": {"kappa": 0},
    "tim:kappa=0.01,epsilon=3": {"kappa": 0.01, "epsilon": 3},
    "tim:fill=false,lambda=1,kappa=0.3": {"fill": False, "lambda_": 1, "kappa": 0.3},
    "tim_user": {"by_tag": False},
    "tim_user:kappa=0,epsilon=1": {"by_tag": False, "kappa": 0, "epsilon": 1},
}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("spec", EXACT | MERGING)
def test_short_histories_are_exact(spec, seed):
    posts = sample_posts(150, seed, users=40)
    assert_agrees(models.create(spec), (EXACT | MERGING)[spec](), posts)


@pytest.mark.parametrize("spec", EXACT | MERGING)
def test_long_histories_are_within_a_percent(spec):
    tolerance = 1e-9 if spec in EXACT else 0.01
    assert_agrees(models.create(spec), (EXACT | MERGING)[spec](), heavy_user(1), tolerance)


@pytest.mark.parametrize("users", [1, 40])
@pytest.mark.parametrize("spec", [spec for spec in EXACT if spec.startswith("mp")])
def test_hundreds_of_tied_tags_rank_by_text(spec, users):
    model, reference, chance = models.create(spec), EXACT[spec](), random.Random(0)
    for time in range(1_200):
        x = {"user": f"u{chance.randrange(users)}", "resource": "r", "time": time}
        scores = {tag: round(score, 12) for tag, score in reference.scores(x).items() if score > 0}
        best = sorted(scores, key=lambda tag: (-scores[tag], tag))
        top = chance.choice([10, 50, 70])
        assert model.predict_one(x, top) == best[:top]
        tags = [f"t{chance.randrange(20_000 if time < 600 else 300)}"]
        model.learn_one(x, tags)
        reference.learn_one(x, tags)


@pytest.mark.parametrize("spec", TIMS)
@pytest.mark.parametrize(
    ("posts", "tolerance"),
    [(sample_posts(150, 1, users=40), 1e-6), (sample_posts(600, 2), 0.01), (heavy_user(2), 0.01)],
    ids=["short", "medium", "long"],
)
def test_tim_agrees_in_each_tier(spec, posts, tolerance):
    model, reference = models.create(spec), plain.PlainTIM(**TIMS[spec])
    for post in posts[:900]:
        x = post.to_query()
        found, (session, others) = model.score_one(x), reference.tiers(x)
        best = [score for tier in (session, others) for score in sorted(tier.values())[::-1]][:10]
        assert list(found.values()) == pytest.approx(best, abs=tolerance, rel=1e-10)
        exact = {tag: (session | others)[tag] for tag in found}
        assert found == pytest.approx(exact, abs=tolerance, rel=1e-10)
        assert set(list(found)[: len(session)]) <= session.keys()
        model.learn_one(x, post.tags)
        reference.learn_one(x, post.tags)


@pytest.mark.parametrize("k", [1, 3, 20])
@pytest.mark.parametrize("posts", [sample_posts(700, 3, users=2), heavy_user(3)[:700]])
def test_session_detector(posts, k):
    model, reference = models.SessionDetector(k=k), plain.PlainDetector(k)
    for post in posts:
        x = post.to_query()
        assert model.similarity_one(x) == pytest.approx(reference.similarity_one(x))
        model.learn_one(x, post.tags)
        reference.learn_one(x, post.tags)
