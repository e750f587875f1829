"""The common checks, on every built-in model, and on models that they must catch."""

import os
from collections import Counter

import pytest

from tagstream import models, stream
from tagstream.models import checks
from tests.support.plain import PlainBLLC

VARIANTS = ["tim:fallback=mp_ur", "tim:kappa=0", "lz:kernel=uniform"]
SPECS = [*models.builtin_models(), *VARIANTS]
IN_PROCESS = [check for check in checks.CHECKS if check is not checks.check_hash_seed]


@pytest.mark.parametrize("check", IN_PROCESS, ids=lambda check: check.__name__)
@pytest.mark.parametrize("spec", SPECS)
def test_built_in_model(spec, check):
    check(models.create(spec), stream.recommendations)


class Together:
    """Answers with one tag that spells out all of its models' answers."""

    def __init__(self, parts):
        self.parts = parts

    def learn_one(self, x, y):
        for part in self.parts.values():
            part.learn_one(x, y)

    def predict_one(self, x):
        return [repr({name: part.predict_one(x) for name, part in self.parts.items()})]


def test_no_built_in_model_depends_on_the_hash_seed():
    parts = {spec: models.create(spec) for spec in SPECS}
    checks.check_hash_seed(Together(parts), stream.recommendations)
    with pytest.raises(AssertionError, match="hash seed"):
        checks.check_hash_seed(Together({"": FollowsSetOrder()}), stream.recommendations)


def test_plain_python_model_passes():
    checks.check_model(PlainBLLC(), stream.recommendations)


class Popular:
    def __init__(self):
        self.counts = Counter()

    def learn_one(self, x, y):
        self.counts.update(y)

    def predict_one(self, x):
        return sorted(self.counts, key=lambda tag: (-self.counts[tag], tag))[:10]


class LearnsFromQuestions(Popular):
    def predict_one(self, x):
        self.counts.update(x.get("text", "").lower().split())
        return super().predict_one(x)


class FollowsSetOrder(Popular):
    def predict_one(self, x):
        return list(set(self.counts))[:10]


class Repeats(Popular):
    def predict_one(self, x):
        return super().predict_one(x)[:2] * 2


class Scoring(Popular):
    def predict_one(self, x):
        return dict(self.counts)


class Shuffles(Popular):
    def predict_one(self, x):
        return sorted(self.counts, key=lambda _: os.urandom(2))


class Mute(models.MP):
    def predict_one(self, x):
        return None


def test_model_that_answers_with_scores_passes():
    checks.check_model(Scoring(), stream.recommendations)


@pytest.mark.parametrize(
    ("model", "check", "message"),
    [
        (LearnsFromQuestions(), checks.check_asking_changes_nothing, "asked"),
        (FollowsSetOrder(), checks.check_hash_seed, "hash seed"),
        (Shuffles(), checks.check_model, "unseeded"),
        (Mute(), checks.check_sound_answers, "not a list"),
        (Repeats(), checks.check_sound_answers, "was answered with"),
    ],
)
def test_faulty_model_is_caught(model, check, message):
    with pytest.raises(AssertionError, match=message):
        check(model, stream.recommendations)


def test_evaluator_that_lets_ties_see_each_other_is_caught():
    def leaky(posts, model, **timing):
        return stream.recommendations(posts, model, ties="sequential")

    with pytest.raises(AssertionError, match="got the tags"):
        checks.check_no_leak(models.BLL(), leaky)
