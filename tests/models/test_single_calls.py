"""`predict_one`, `learn_one` and a model's parameters, as a Python program meets them."""

import inspect
import random
from datetime import UTC, datetime

import numpy as np
import pytest

from tagstream import models
from tagstream.models.checks import sample_posts
from tagstream.models.packing import pack
from tagstream.posts.errors import InputError
from tagstream.posts.post import clean_tags

X = {"user": "u", "resource": "r", "time": 0}
CLASSES = [*models.builtin_models().values(), models.SessionDetector, models.TopicModel]


@pytest.mark.parametrize("cls", CLASSES)
def test_no_parameter_changes_once_the_model_has_state(cls):
    model = cls()
    assert model.state.nbytes
    for name in inspect.signature(cls).parameters:
        setattr(model, name, getattr(model, name))
        with pytest.raises(InputError, match=f"{name} cannot change"):
            setattr(model, name, 7)
    assert repr(model) == repr(cls())


def test_nor_does_one_of_a_model_inside_it():
    model = models.TIM(fallback="bll_c")
    model.fallback.d = 0.25
    assert model.state.nbytes and model.clone().fallback.d == 0.25
    with pytest.raises(InputError, match="d cannot change"):
        model.fallback.d = 1


def test_before_that_a_new_value_is_checked_and_takes_effect():
    assigned, given = models.BLLC(), models.BLLC(d=2)
    assigned.d = 2
    with pytest.raises(InputError, match="beta must be"):
        assigned.beta = -1
    for post in sample_posts():
        assert assigned.score_one(post.to_query()) == given.score_one(post.to_query())
        for model in (assigned, given):
            model.learn_one(post.to_query(), post.tags)
    outer = models.TIM()
    outer.fallback = "lhkm"
    assert outer.reads_text and isinstance(outer.fallback, models.LHKM)


@pytest.mark.parametrize("cls", [models.Blend, models.LHKM, models.TopicModel])
def test_asking_about_new_things_adds_no_state(cls):
    model, posts, chance = cls(), sample_posts(), random.Random(0)
    ask = model.transform_one if cls is models.TopicModel else model.predict_one
    for post in posts:
        model.learn_one(post.to_query(), post.tags)

    def ask_about_new_things():
        new = [f"n{chance.getrandbits(40):012}" for _ in range(40)]
        text = " ".join(new + posts[0].text.split())
        ask({"user": new[0], "resource": new[1], "time": 2e9, "text": text, "topics": new[:3]})

    answers = [ask(post.to_query()) for post in posts]
    ask_about_new_things()
    before, size = model.to_arrays(), model._raw_memory_usage
    for _ in range(500):
        ask_about_new_things()
    np.testing.assert_equal(model.to_arrays(), before)
    assert model._raw_memory_usage <= size + 4_096
    assert [ask(post.to_query()) for post in posts] == answers


@pytest.mark.parametrize(
    "tags", [[], ["b", " A ", "a", "", "É", "z\0", "😀", "\uffff"], (7, "7", "x"), {"b", "a"}]
)
def test_tags_are_learned_as_they_are_cleaned(tags):
    model = models.MPU()
    model.learn_one(X, tags)
    learned = map(model.vocabulary.__getitem__, model.state["post.tags"].tolist())
    assert tuple(learned) == clean_tags(tags)


@pytest.mark.parametrize("tags", ["ab", [None], [["a"]], [1, True], ["x" * 1_001], {"a": 1}])
def test_bad_tags_are_refused(tags):
    with pytest.raises(InputError):
        models.MPU().learn_one(X, tags)


@pytest.mark.parametrize(
    "bad",
    [{"user": ""}, {"resource": None}, {"time": True}, {"time": float("nan")}, {"time": 1e99}],
)
def test_bad_fields_are_refused(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        models.MPU().predict_one(X | bad)


def test_numbers_and_datetimes_are_taken():
    x = {"user": 7, "resource": "r", "time": datetime(1970, 1, 2, tzinfo=UTC)}
    assert pack(x, False) == pack({"user": "7", "resource": "r", "time": 86_400}, False)


def test_top_may_be_any_positive_whole_number():
    model = models.MPU()
    model.learn_one(X, ["a", "é"])
    assert [model.predict_one(X, top) for top in (np.int32(1), 10**15)] == [["a"], ["a", "é"]]
    for top in (0, 1.5, "2"):
        with pytest.raises(InputError, match="top must be"):
            model.predict_one(X, top)


def test_tags_that_look_alike_stay_apart():
    """Answers reuse recent strings, which they find by only a few of their bytes."""
    model, tags = models.MPU(), ["aabaa", "abbba", "aébéa", "a\0b\0a", "x" * 64, "x" * 65]
    model.learn_one(X, tags)
    assert [model.predict_one(X) for _ in range(3)] == [sorted(tags)] * 3
