"""`lhkm` and `yxhd`, alone and with TIM."""

import math

import pytest

from tagstream import models, stream
from tagstream.models import checks
from tagstream.models.checks import sample_posts
from tagstream.models.lhkm import LHKM
from tagstream.models.parts.word_tags import MOST_TAGS, MOST_WORDS
from tagstream.models.yxhd import YXHD
from tagstream.posts.durations import DAY
from tagstream.posts.errors import InputError
from tagstream.posts.post import Post
from tagstream.replay.synth import Synthetic
from tests.support.agreement import assert_agrees
from tests.support.plain_titles import PlainLHKM, PlainYXHD


def query(text="", user="u", resource="new"):
    return {"user": user, "resource": resource, "time": 0, "text": text}


class Probabilities:
    """A model whose scores are logarithms, as the probabilities that they stand for."""

    def __init__(self, model):
        self.model, self.learn_one = model, model.learn_one

    def score_one(self, x):
        return {tag: math.exp(score) for tag, score in self.model.score_one(x).items()}


@pytest.mark.parametrize("check", checks.CHECKS, ids=lambda check: check.__name__)
@pytest.mark.parametrize("spec", ["tim:fallback=lhkm", "yxhd:prior=tim", "lhkm:profile=true"])
def test_common_checks(spec, check):
    check(models.create(spec), stream.recommendations)


@pytest.mark.parametrize("profile", [False, True])
@pytest.mark.parametrize("posts", [sample_posts(300), list(Synthetic(300, tags=50))])
def test_lhkm_agrees(posts, profile):
    assert_agrees(LHKM(profile), PlainLHKM(profile), posts)


@pytest.mark.parametrize("prior", [None, "tim", "tim:fill=false"])
def test_yxhd_agrees_without_neighbours(prior):
    model = YXHD(prior, neighbours=0, reach=100)
    plain = PlainYXHD(prior and models.create(prior), neighbours=0)
    assert_agrees(Probabilities(model), plain, sample_posts(300), 1e-8)


def test_yxhd_takes_its_prior_from_the_kernel_of_tim():
    model = models.create("yxhd:prior=(tim:kappa=0,epsilon=1)")
    model.learn_one(query(), ["old"])
    model.learn_one(query() | {"time": DAY}, ["new"])
    # σ is a day, so the uses weigh 1/e and 1. Everyone's shares count as 10 uses beside these 2.
    prior = {"new": 1 / (1 + 1 / math.e), "old": 1 / (math.e + 1)}
    found = Probabilities(model).score_one(query() | {"time": 3 * DAY})
    assert found == pytest.approx({tag: (2 * p + 10 / 2) / 12 for tag, p in prior.items()})


def test_yxhd_agrees_once_the_neighbours_have_met():
    model, plain, posts = YXHD(reach=100), PlainYXHD(), sample_posts(300, users=4)
    for post in posts[:150]:
        model.learn_one(post.to_query(), post.tags)
        plain.learn_one(post.to_query(), post.tags)
    assert_agrees(Probabilities(model), plain, posts[150:], 1e-8)


def test_yxhd_borrows_from_the_most_similar_user():
    model = YXHD(neighbours=1)
    for user, tags in [("far", "a x y z"), ("u", "a b"), ("near", "a b zz"), ("u", "a b")]:
        model.learn_one(query(user=user), tags.split())
    model.learn_one(query(user="far"), ["a"])
    model.learn_one(query(user="u"), ["a"])
    assert model.predict_one(query())[:3] == ["a", "b", "zz"]


def test_lhkm_worked_example():
    model = LHKM()
    model.learn_one(query("kafka", resource="r1"), ["kafka", "queue"])
    model.learn_one(query("kafka kafka", resource="r2"), ["novel"])
    # The title and the words' tags chose `kafka` for the second post, and its partners `queue`.
    wrong_once, untried = 1 / 3, 1 / 2
    assert model.score_one(query("Kafka", resource="r2")) == pytest.approx(
        {
            "novel": 1 - (1 - wrong_once) * (1 - untried),
            "kafka": 1 - (1 - wrong_once) ** 2,
            "queue": 1 - (1 - wrong_once) ** 2,
        }
    )


def test_lhkm_judges_its_sources_by_what_they_said_at_the_time():
    model = LHKM()
    stream.evaluate([Post("u", f"r{n}", 0, ("tag",), "word") for n in range(9)], [model])
    assert model.score_one(query("word")) == {"tag": 0.5}


def test_lhkm_ignores_the_user_unless_asked():
    for profile, tags in [(False, []), (True, ["own"])]:
        model = LHKM(profile)
        model.learn_one(query(resource="r1"), ["own"])
        assert model.predict_one(query()) == tags


def test_tim_turns_to_lhkm_for_a_new_session():
    model = models.create("tim:fallback=lhkm")
    model.learn_one(query("bread", "baker", "r1"), ["food"])
    model.learn_one(query("types", "coder", "r2"), ["python"])
    assert model.predict_one(query("bread", "coder")) == ["python"]
    assert model.predict_one(query("bread", "stranger")) == ["food"]


def test_only_the_start_of_a_long_title_is_read():
    model = LHKM()
    model.learn_one(query(" ".join(f"w{n} w0" for n in range(150)), resource="r1"), ["tag"])
    assert model.predict_one(query(f"w{MOST_WORDS - 1}")) == ["tag"]
    assert model.predict_one(query(f"w{MOST_WORDS}")) == []


def test_a_word_keeps_its_most_used_tags_in_bounded_space():
    model = LHKM()
    for number in range(4 * MOST_TAGS):
        model.learn_one(query("the", resource="r"), [f"rare{number}", "common"])
    assert model.predict_one(query("the"))[0] == "common"
    kept = model.state.to_arrays()["kernel.titles.words.rows.item.tags.rows.length"]
    assert kept.max() <= MOST_TAGS + 2


@pytest.mark.parametrize("spec", ["lhkm:profile=2", "lhkm:reach=0", "yxhd:neighbours=-1"])
def test_bad_parameter_is_named(spec):
    with pytest.raises(InputError, match=f"{spec.split(':')[1].split('=')[0]} must"):
        models.create(spec)


def test_titles_beat_bll_c_on_lobsters(data, expected):
    file = "lobsters/posts.jsonl.gz"
    found = stream.evaluate(data / file, ["lhkm", "yxhd"]).to_dict()["models"]
    for figures in found.values():
        assert figures["f1@5"] > expected[file]["online"]["bll_c"]["f1@5"] + 0.05
