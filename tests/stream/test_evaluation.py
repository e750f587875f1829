"""The online protocol, seen from a model that records what it is told."""

import math
import os
import random
import signal
import sys

import pandas as pd
import pytest

from tagstream import models, stream
from tagstream.models.checks import sample_posts
from tagstream.posts import InputError, Post, role
from tagstream.posts.batch import Batch
from tagstream.posts.source import Arrivals
from tests.support.outcomes import Favourites
from tests.support.plain import PlainBLLC, PlainCounts


class Witness:
    def __init__(self):
        self.calls = []

    def predict_one(self, x):
        assert "tags" not in x
        self.calls.append(f"?{x['resource']}")
        return []

    def learn_one(self, x, y):
        self.calls.append(f"{x['resource']}@{x['time']:g}")


def at(*times):
    return [Post("u", "abcdefgh"[n], time, (f"tag{n}",)) for n, time in enumerate(times)]


def witnessed(source, **options):
    witness = Witness()
    result = stream.evaluate(source, [witness], **options)
    return " ".join(witness.calls), result


@pytest.mark.parametrize("size", [1, 2, 100])
@pytest.mark.parametrize(
    ("options", "calls"),
    [
        ({}, "?a ?b a@1 b@1 ?c c@2 ?d d@4"),
        ({"ties": "sequential"}, "?a a@1 ?b b@1 ?c c@2 ?d d@4"),
        ({"delay": 2}, "?a ?b ?c a@1 b@1 ?d c@2 d@4"),
        ({"delay": "1s", "ties": "sequential"}, "?a ?b ?c a@1 b@1 c@2 ?d d@4"),
    ],
)
def test_what_is_learned_before_each_prediction(options, calls, size):
    assert witnessed(Arrivals(at(1, 1, 2, 4), size), **options)[0] == calls


def test_late_post_is_scored_apart_and_learned_now():
    calls, result = witnessed(Arrivals(at(1, 5, 9, 3, 5, 10)))
    assert calls == "?a a@1 ?b b@5 ?c ?d ?e c@9 d@9 e@9 ?f f@10"
    assert (result.posts, result.late) == (6, 2)
    assert (result["Witness"]["scored"], result["Witness"]["late"]["scored"]) == (4, 2)


def test_post_that_overtakes_only_waiting_ones_is_not_late():
    calls, result = witnessed(Arrivals(at(1, 9, 5, 10)))
    assert (calls, result.late) == ("?a a@1 ?b ?c c@5 b@9 ?d d@10", 0)


def test_post_marked_late_does_not_move_the_clock():
    class Marked(Arrivals):
        def batches(self):
            yield Batch.of(self.posts).replace(role=[role.BOTH, role.BOTH | role.LATE, role.BOTH])

    calls, result = witnessed(Marked(at(1, 1e10, 2)))
    assert (calls, result.late) == ("?a ?b a@1 ?c c@2 b@1e+10", 1)


@pytest.mark.parametrize("options", [{}, {"delay": "2h"}, {"protocol": "last-post"}, {"top": 3}])
def test_compiled_and_python_loops_agree_also_out_of_order(options):
    posts, chance = sample_posts(500), random.Random(0)
    for _ in range(0 if "protocol" in options else 25):
        posts.insert(chance.randrange(500), posts.pop(chance.randrange(100)))
    pair = {"compiled": models.MPU(), "python": PlainCounts("user")}
    result = stream.evaluate(Arrivals(posts, 37), pair, **options)
    assert result["compiled"]["f1@5"] > 0
    assert result["compiled"] | {"seconds": 0} == result["python"] | {"seconds": 0}


def test_models_side_by_side_on_threads_score_as_they_do_alone():
    posts, specs = Arrivals(sample_posts(6_000)), ["bll_c", "tim", "mp"]
    together = stream.evaluate(posts, specs)
    for spec in specs:
        assert stream.evaluate(posts, spec).scores[spec].counts == together.scores[spec].counts


def test_long_tie_is_blind_whatever_the_batches():
    posts = [Post("u", f"r{n:04}", 100.0, ("a",)) for n in range(1_800)] + at(101)
    for size in (1, 700):
        assert stream.recommendations(Arrivals(posts, size), models.BLL()) == [[]] * 1_800 + [["a"]]


def test_model_with_no_answer_scores_zero_and_lowers_coverage():
    figures = stream.evaluate([Post("u", "r", time, ("a",)) for time in (1, 2)], "bll")["bll"]
    assert (figures["scored"], figures["coverage"], figures["mrr@10"]) == (2, 0.5, 0.5)


def test_models_are_left_trained_and_can_go_on():
    posts = sample_posts()
    cut = next(n for n in range(100, 200) if posts[n].time > posts[n - 1].time)
    model, other = models.BLLC(), models.BLLC()
    stream.evaluate(posts[:cut], [model])
    for post in posts[:cut]:
        other.learn_one(post.to_query(), post.tags)
    assert model.predict_one(posts[cut].to_query()) == other.predict_one(posts[cut].to_query())
    result = stream.evaluate(posts[cut:], [model, other, models.MP()])
    assert result["bll_c"]["f1@5"] == result["bll_c#2"]["f1@5"] > 0


@pytest.mark.parametrize("make", [models.BLL, PlainBLLC])
def test_model_that_has_learned_the_posts_gets_no_headline_figure(make):
    model = make()
    stream.evaluate(sample_posts(), [model])
    again = stream.evaluate(sample_posts(), {"bll": model})
    assert (again["bll"]["scored"], again["bll"]["f1@5"], again.late) == (0, None, 240)


def test_subclass_that_overrides_a_method_is_run_through_it():
    class Silent(models.BLL):
        def predict_one(self, x):
            return []

    assert stream.evaluate(sample_posts(), [Silent()])["Silent"]["coverage"] == 0


def test_one_model_cannot_spoil_the_posts_of_another():
    class Vandal(Witness):
        def learn_one(self, x, y):
            x.clear()
            y.clear()

    alone = stream.evaluate(sample_posts(), [PlainBLLC()])
    beside = stream.evaluate(sample_posts(), [Vandal(), PlainBLLC()])
    assert beside["PlainBLLC"]["f1@5"] == alone["PlainBLLC"]["f1@5"]


@pytest.mark.parametrize("method", ["predict_one", "learn_one"])
def test_error_names_the_model_and_the_post(method):
    model = Witness()
    setattr(model, method, lambda x, *_: [1 / (x["time"] - 2)][:0])
    message = f"model mine failed in {method} .* 'u' .* 'b' at time 2: ZeroDivisionError"
    with pytest.raises(stream.ModelError, match=message):
        stream.evaluate(at(1, 2, 3), {"mine": model})


@pytest.mark.parametrize("size", [1, 37, 1000])
@pytest.mark.parametrize("fail", [lambda: 1 / 0, sys.exit])
def test_a_model_that_raises_leaves_everyones_results_so_far(size, fail):
    posts = [post._replace(time=number) for number, post in enumerate(sample_posts())]

    class Brittle(Witness):
        def predict_one(self, x):
            return fail() if x["time"] == 100 else ["a"]

    with pytest.raises(stream.ModelError) as caught:
        stream.evaluate(Arrivals(posts, size), ["bll", Brittle(), PlainBLLC()])
    result, wanted = caught.value.result, stream.evaluate(posts[:100], ["bll", PlainBLLC()])
    assert (result.posts, result.interrupted, result.error) == (100, True, str(caught.value))
    assert all(result.scores[name].counts == wanted.scores[name].counts for name in wanted.models)


@pytest.mark.parametrize(
    "respell",
    [
        lambda scores: {tag: math.log(score) - 50 for tag, score in scores.items()},
        lambda scores: {tag: score - max(scores.values()) for tag, score in scores.items()},
        lambda scores: pd.Series(scores, dtype=int),
        lambda scores: scores | {"refused": False},
    ],
)
def test_only_the_order_of_scores_counts(respell):
    class Respelled(Favourites):
        def predict_one(self, x):
            return respell(super().predict_one(x))

    wanted = stream.recommendations(sample_posts(), Favourites())
    assert stream.recommendations(sample_posts(), Respelled()) == wanted


def test_a_score_that_is_not_a_number_is_an_error():
    model = Witness()
    model.predict_one = lambda x: {"a": 1, "b": math.nan}
    with pytest.raises(stream.ModelError, match="'b' is NaN"):
        stream.evaluate(at(1), [model])


def test_ctrl_c_leaves_every_model_at_the_same_post():
    class Impatient(Witness):
        def predict_one(self, x):
            if not self.calls:
                for _ in range(2):  # as `timeout` does
                    os.kill(os.getpid(), signal.SIGINT)
            return super().predict_one(x)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(stream.Interrupted) as caught:
            stream.evaluate(Arrivals(sample_posts(), 10), [Impatient(), models.BLL()])
    finally:
        signal.signal(signal.SIGINT, previous)
    result = caught.value.result
    assert result.interrupted
    assert result.posts == result["bll"]["scored"] == result["Impatient"]["scored"] == 10


def test_logged_suggestions_are_scored():
    class Live(Arrivals):
        def batches(self):
            yield Batch.of(self.posts).replace(suggested=[["x", "tag0"], []])

    figures = stream.evaluate(Live(at(1, 2)), "logged")["logged"]
    assert (figures["mrr@10"], figures["coverage"]) == (0.25, 0.5)
    with pytest.raises(InputError, match="suggested"):
        stream.evaluate(at(1, 2), "logged")


def test_empty_stream():
    assert stream.evaluate(Arrivals([]), "bll")["bll"]["f1@5"] is None


@pytest.mark.parametrize(
    ("given", "options", "message"),
    [
        ([], {}, "no model"),
        ([models.BLL], {}, "is a class"),
        ([object()], {}, "no learn_one"),
        ([Witness()] * 2, {}, "listed twice"),
        ("bll", {"ties": "leak"}, "together, sequential"),
        ("bll", {"top": 51}, "from 1 to 50"),
        ("bll", {"delay": -1}, "not a duration"),
    ],
)
def test_wrong_usage(given, options, message):
    with pytest.raises(InputError, match=message):
        stream.evaluate(at(1), given, **options)
