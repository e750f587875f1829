"""GIRP and GIRPTM against their definitions."""

from math import log

import pytest

from tagstream import models
from tagstream.models.checks import sample_posts
from tagstream.replay.synth import Synthetic
from tests.support.agreement import assert_agrees
from tests.support.plain_paper import PlainGIRP, PlainGIRPTM


def taught(name, *tag_lists):
    model = models.create(name)
    for time, tags in enumerate(tag_lists):
        x = {"user": "u", "resource": f"r{time}", "time": time}
        model.predict_one(x)
        model.learn_one(x, tags)
    return model


def test_worked_example():
    posts, x = (["a"], ["a", "b"], ["c"]), {"user": "u", "resource": "r1", "time": 9}
    girp = {
        "a": 2 / 4 * log(4) * log(3) ** -log(4),
        "b": 1 / 4 * log(3) * log(3) ** -log(3),
        "c": 1 / 4 * log(2) * log(2) ** -log(2),
    }
    assert taught("girp", *posts).score_one(x) == pytest.approx(girp)
    girptm = girp | {"a": girp["a"] + 0.5, "b": girp["b"] + 0.5}
    assert taught("girptm", *posts).score_one(x) == pytest.approx(girptm)


def test_a_new_tag_that_was_passed_over_is_found_once_it_has_risen():
    model = taught("girp", ["x", "y", "z"], ["a"])
    x = {"user": "u", "resource": "r", "time": 9}
    assert model.predict_one(x, top=1) == ["x"]
    model.learn_one(x, ["b"])
    assert model.predict_one(x, top=1) == ["a"]


@pytest.mark.parametrize(("name", "plain"), [("girp", PlainGIRP), ("girptm", PlainGIRPTM)])
@pytest.mark.parametrize("users", [2, 40])
def test_scores_are_exact(name, plain, users):
    assert_agrees(models.create(name), plain(), sample_posts(300, users=users))
    posts = Synthetic(1_000, users=users, tags=2_000, resources=10)
    assert_agrees(models.create(name), plain(), posts)
