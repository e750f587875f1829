import math
import random

import numpy as np
import pytest

from tagstream.models.answers import clean_ranking
from tagstream.posts import InputError
from tagstream.stream.scoring.metrics import REPORTED, Scores, outcome_of, per_post


def value(metric, recommended, true, top=10):
    outcome = outcome_of(clean_ranking(list(recommended), top), set(true))
    return per_post(metric, np.array([outcome]), top)[0]


@pytest.mark.parametrize(
    ("metric", "expected"),
    [
        ("precision@5", 2 / 5),
        ("recall@5", 2 / 3),
        ("recall@2", 1 / 3),
        ("f1@5", 4 / 8),
        ("mrr@10", (1 / 2 + 1 / 4) / 3),
        ("first_hit_mrr@10", 1 / 2),
        ("first_hit_mrr@1", 0),
        ("map@10", (1 / 2 + 2 / 4) / 3),
        ("ndcg@10", (1 / math.log2(3) + 1 / math.log2(5)) / (1 + 1 / math.log2(3) + 1 / 2)),
        ("f1_breakeven", 1 / 3),
        ("coverage", 1),
    ],
)
def test_worked_example(metric, expected):
    assert value(metric, "xayb", "abc") == pytest.approx(expected)


def test_ideal_list_is_cut_at_k():
    assert value("ndcg@2", "abc", "abc") == 1


def test_break_even_is_cut_at_top():
    assert value("f1_breakeven", "ab", "abcd", top=2) == 1


@pytest.mark.parametrize("metric", REPORTED)
def test_empty_list_scores_zero(metric):
    assert value(metric, "", "abc") == 0


@pytest.mark.parametrize("metric", REPORTED)
def test_values_stay_in_range_when_tags_repeat(metric):
    chance = random.Random(0)
    for _ in range(200):
        recommended = chance.choices("abcdefghijkl", k=chance.randrange(30))
        true = chance.sample("abcdefghijkl", chance.randint(1, 12))
        assert 0 <= value(metric, recommended, true) <= 1


def test_deepest_rank_and_most_tags():
    true = [f"t{number}" for number in range(1000)]
    assert value("mrr@50", [*map(str, range(49)), "t0"], true, top=50) == 1 / 50 / 1000


def test_means_do_not_depend_on_the_order_of_adding():
    chance = random.Random(1)
    outcomes = np.array([outcome_of(chance.sample("abcdefgh", 5), "abc") for _ in range(500)])
    whole, pieces = Scores(10), Scores(10)
    whole.add(outcomes)
    for piece in np.array_split(outcomes[::-1], 7):
        pieces.add(piece)
    assert whole.means() == pieces.means()
    assert whole.mean("f1@5") == pytest.approx(per_post("f1@5", outcomes, 10).mean())


def test_no_posts_have_no_mean():
    assert Scores(10).mean("f1@5") is None


@pytest.mark.parametrize("name", ["f1", "f1@0", "f1@51", "within@3", "auc@5"])
def test_unknown_metric(name):
    with pytest.raises(InputError, match="not one of the metrics"):
        Scores(10).mean(name)


def test_answers_are_cleaned_like_tags():
    assert clean_ranking([" Python", "python", "", 2005, "b"], 2) == ["python", "2005"]
    assert clean_ranking({"b": 1, "a": 1, "c": 2, "d": 0}, 10) == ["c", "a", "b", "d"]
    assert clean_ranking(None, 10) == []


@pytest.mark.parametrize("answer", ["python", {"a", "b"}, 3])
def test_answers_without_an_order_are_refused(answer):
    with pytest.raises(TypeError, match="list of tags"):
        clean_ranking(answer, 10)
