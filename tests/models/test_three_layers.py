"""The 3Layers models, and the topics that they work on."""

import math
import random

import pytest

from tagstream import models
from tagstream.models.checks import sample_posts
from tagstream.models.three_layers import ThreeLayers, ThreeLayersTag, ThreeLayersTopic
from tagstream.models.topic_model import TopicModel
from tagstream.posts.errors import InputError
from tagstream.replay.synth import Synthetic
from tests.support.agreement import assert_agrees
from tests.support.plain_topics import PlainThreeLayers

SPECS = {
    "3l": {},
    "3lt_topic": {"forgets": "topics"},
    "3lt_tag": {"forgets": "tags"},
    "3l:beta=1,history=7": {"beta": 1, "history": 7},
    "3lt_topic:d=1.5,history=1": {"forgets": "topics", "d": 1.5, "history": 1},
    "3lt_tag:d=0.2,beta=0.8,history=20": {"forgets": "tags", "d": 0.2, "beta": 0.8, "history": 20},
}


def with_topics(posts, seed):
    """From 1 to 14 topics a post, some equal in weight and some negligible."""
    chance = random.Random(seed)
    for post in posts:
        names = sorted(chance.sample([f"t{n}" for n in range(30)], chance.choice([1, 2, 3, 14])))
        weights = [chance.choice([1, 1, 1e-4, chance.random()]) for _ in names]
        yield post._replace(topics=tuple(zip(names, weights, strict=True)))


def query(resource, time=0, **more):
    return {"user": "u", "resource": resource, "time": time, **more}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("spec", SPECS)
def test_agrees_on_given_topics(spec, seed):
    posts = with_topics(sample_posts(300, seed), seed)
    assert_agrees(models.create(spec), PlainThreeLayers(**SPECS[spec]), posts)


class OnInferredTopics:
    """A reference that is given the topics of a `TopicModel`."""

    def __init__(self, plain):
        self.plain, self.topics = plain, TopicModel()

    def scores(self, x):
        return self.plain.scores(self.completed(x))

    def learn_one(self, x, y):
        self.topics.learn_one(x, y)
        self.plain.learn_one(self.completed(x), y)

    def completed(self, x):
        return x | {"topics": self.topics.transform_one(x)}


@pytest.mark.parametrize("spec", ["3l", "3lt_topic", "3lt_tag"])
@pytest.mark.parametrize(
    "posts",
    [sample_posts(300), list(Synthetic(400, users=5)), list(Synthetic(400, users=5, words=0))],
    ids=["some given", "titles", "no titles"],
)
def test_agrees_on_the_topics_of_the_topic_model(spec, posts):
    assert_agrees(models.create(spec), OnInferredTopics(PlainThreeLayers(**SPECS[spec])), posts)


@pytest.mark.parametrize(
    ("model", "old", "new"),
    [
        (ThreeLayers(), 0.6**3, 1),
        (ThreeLayersTag(), 0.6**3 * math.log(1.1), math.log(1.5)),
        (ThreeLayersTopic(), 0.6**3 * (3 * math.log(1.5) + 4 * math.log(1.1)), math.log(1.5)),
    ],
)
def test_worked_example(model, old, new):
    model.learn_one(query("r1", 0, topics={"a": 3, "b": 4}), ["old"])
    model.learn_one(query("r2", 50, topics=["c"]), ["unrelated"])
    model.learn_one(query("r3", 96, topics=["a"]), ["new"])
    expected = {"new": 0.5 * new / (old + new), "old": 0.5 * old / (old + new)}
    assert model.score_one(query("r4", 99, topics=["a"])) == pytest.approx(expected)


def test_a_query_without_topics_activates_every_post():
    model = ThreeLayers(beta=1)
    model.learn_one(query("r1", topics=["a"]), ["x", "y"])
    model.learn_one(query("r2", text="some words"), ["y", "z"])
    assert model.score_one(query("r3", text="unknown")) == {"y": 0.5, "x": 0.25, "z": 0.25}


@pytest.mark.parametrize("weight", [1e-200, 1e200])
def test_the_scale_of_given_topics_does_not_matter(weight):
    model = ThreeLayers(beta=1)
    model.learn_one(query("r1", topics={"a": weight}), ["x"])
    model.learn_one(query("r2", topics={"a": 3 * weight, "b": 4 * weight}), ["y"])
    scores = model.score_one(query("r3", topics={"a": weight}))
    assert scores == pytest.approx({"x": 1 / 1.216, "y": 0.216 / 1.216})


def test_topics_come_from_known_words_and_earlier_tags():
    model = TopicModel()
    first = query("r1", text="Rye bread")
    assert model.transform_one(first) == {}
    model.learn_one(first, ["baking"])
    for x in (query("r1"), query("r2", text="bread"), query("r2", text="Baking!")):
        assert sum(model.transform_one(x).values()) == pytest.approx(1)
    assert model.transform_one(query("r2", text="python")) == {}
    assert model.transform_one(query("r1", topics={"é": 1, "z": 2})) == {"z": 2, "é": 1}


@pytest.mark.parametrize("topics", [1, 100, 1_000])
def test_a_post_has_at_most_ten_topics_best_first(topics):
    model, counts = TopicModel(topics), set()
    for post in Synthetic(500, words=30):
        model.learn_one(post.to_query(), post.tags)
        weights = list(model.transform_one(post.to_query()).values())
        assert weights == sorted(weights, reverse=True)
        assert weights[-1] > 0.001 and sum(weights) < 1 + 1e-9
        counts.add(len(weights))
    assert max(counts) == min(topics, 10)


def test_titles_on_one_subject_share_their_topics():
    chance, model = random.Random(0), TopicModel(10)

    def title(subject):
        return " ".join(f"s{subject}w{chance.randrange(20)}" for _ in range(6))

    for number in range(2_000):
        model.learn_one(query(f"r{number}", text=title(number % 4)), [f"tag{number % 4}"])
    found = [model.transform_one(query("new", text=title(number % 4))) for number in range(8)]
    for first in range(8):
        for second in range(first):
            common = sum(min(w, found[second].get(z, 0)) for z, w in found[first].items())
            assert common > 0.5 if first - second == 4 else common < 0.05


@pytest.mark.parametrize(
    "spec", ["3l:topics=0", "3lt_tag:topics=10001", "3lt_topic:history=0", "3l:seed=-1", "3l:d=1"]
)
def test_bad_parameter_is_named(spec):
    with pytest.raises(InputError, match=f"{spec.split(':')[1].split('=')[0]}( must|')"):
        models.create(spec)
