"""Imports that leave thousands of tags tied, and posts of a thousand tags."""

import pickle
import random
from typing import Any

import pytest

from tagstream import models, stream
from tagstream.models.bll import BaseLevel, TagUses, activation
from tagstream.models.lz import Recent, RecentUses
from tagstream.models.parts.events import Query
from tagstream.models.parts.mix import mix
from tagstream.models.parts.ranking import Ranking
from tagstream.models.tim import TemporalInterests
from tagstream.posts.durations import DAY
from tagstream.posts.post import MAX_TAGS, Post
from tests.support import plain, plain_paper
from tests.support.shapes import TIED, wide_posts


class CountingBaseLevel(BaseLevel):
    reads: int

    def strength(self, row: TagUses, query: Query) -> float:
        self.reads += 1
        return activation(row.uses, query.time, self.d)


class CountingRecent(Recent):
    reads: int

    def consider(self, row: RecentUses, slot: int, query: Query, ranking: Ranking) -> float:
        self.reads += 1
        strength = self.strength(row, query)
        if strength >= ranking.floor:
            ranking.insert(row.key, strength, slot)
        return strength


class CountingInterests(TemporalInterests):
    reads: int

    def own_sigma(self, row: Any) -> float:
        self.reads += 1
        return self.lambda_ * row.runs.mean_lifetime


class Counting(models.Recommender):
    name = "counting"

    def __init__(self, kernel):
        self.kernel = kernel

    def describe(self):
        return self.kernel


COUNTING = {
    "bll_c": (mix(CountingBaseLevel(d=0.5, closeness=0.1), 0.5), "kernel.personal.reads"),
    "lz": (CountingRecent(width=5.0 * DAY), "kernel.reads"),
    "window": (CountingRecent(width=30.0 * DAY, uniform=True), "kernel.reads"),
    "tim": (
        CountingInterests(lambda_=0.9, epsilon=86.4, kappa=0.1, by_tag=True, fill=True),
        "kernel.reads",
    ),
}


@pytest.mark.parametrize("ties", ["together", "sequential"])
@pytest.mark.parametrize("shape", TIED)
@pytest.mark.parametrize("name", COUNTING)
def test_a_query_reads_few_of_thousands_of_tied_tags(name, shape, ties):
    kernel, counter = COUNTING[name]
    model = Counting(kernel)
    stream.evaluate(TIED[shape](4_000), [model], ties=ties)
    assert 0 < model.state[counter] < 150 * 4_000


REFERENCES = {
    "bll": plain.PlainBLL,
    "bll:d=0": lambda: plain.PlainBLL(0),
    "bll_c": plain.PlainBLLC,
    "bll_c:beta=0": lambda: plain.PlainBLLC(beta=0),
    "mp_ur": lambda: plain.PlainMix(plain.PlainCounts("user")),
    "lz": plain.PlainLZ,
    "window:days=3": lambda: plain.PlainLZ(3, uniform=True),
    "girp": plain_paper.PlainGIRP,
    "tim": plain.PlainTIM,
    "tim:kappa=0": lambda: plain.PlainTIM(kappa=0),
}


@pytest.mark.parametrize("spec", REFERENCES)
def test_ties_rank_by_text_as_tags_are_reused_and_expire(spec):
    model, reference, chance = models.create(spec), REFERENCES[spec](), random.Random(spec)
    time = 0
    for number in range(260):
        time += chance.choice([0] * 30 + [1, DAY, 2 * DAY])
        x = {"user": "u", "resource": f"r{chance.randrange(2)}", "time": time}
        asked = x | {"time": time + chance.choice([0] * 40 + [DAY, 2 * DAY])}
        tiers = reference.tiers(asked) if "tim" in spec else [reference.scores(asked)]
        best = [
            tag
            for tier in tiers
            for _, tag in sorted((-float(f"{score:.10e}"), tag) for tag, score in tier.items())
            if "tim" in spec or tier[tag] > 0
        ]
        top = chance.choice([3, 10, 10, 10, 40])
        assert model.predict_one(asked, top) == best[:top], number
        tags = {f"t{chance.randrange(3_000)}" for _ in range(chance.choice([1, 1, 2, 5, 90]))}
        model.learn_one(x, tags)
        reference.learn_one(x, tags)
        if number == 130:
            model = pickle.loads(pickle.dumps(model))


@pytest.mark.parametrize("name", ["lhkm", "bll_ac", "yxhd"])
def test_a_post_of_a_thousand_tags_takes_bounded_memory(name):
    model = models.create(name)
    stream.evaluate(wide_posts(10), [model])
    assert model.state.nbytes < 10 * MAX_TAGS * 600


def test_a_word_that_is_one_of_a_thousand_tags_is_still_found():
    model, tags = models.create("lhkm"), tuple(f"t{n:03}" for n in range(MAX_TAGS))
    stream.evaluate([Post("u", "r", 0, tags, "t501")], [model])
    x = {"user": "v", "resource": "s", "time": 1, "text": "t501"}
    assert "t501" in model.predict_one(x, top=MAX_TAGS)
