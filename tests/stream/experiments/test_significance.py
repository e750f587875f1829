from collections import defaultdict

import numpy as np
import pytest
from scipy import stats

from tagstream import replay, stream
from tagstream.posts.errors import InputError
from tagstream.stream.experiments import Significance, in_words
from tagstream.stream.findings import statistics
from tests.support.scripted import Always, Previous, post, random_posts


def compare(posts, **options):
    """The model that always says `a` against the one that says `b`."""
    observer = Significance("b", "precision@1", resamples=300, **options)
    result = stream.evaluate(posts, {tag: Always(tag) for tag in "ab"}, observers=[observer])
    [comparison] = result.extras["significance"]["comparisons"]
    return comparison


def users(name, count, tags, posts=1):
    return [post(f"{name}{user}", time, tags) for user in range(count) for time in range(posts)]


def test_any_pair_gets_scipys_tests_on_each_users_mean():
    posts, observer = replay.read(random_posts()), Significance(metrics=["f1@5", "recall@1"])
    line_up = {"a": Always("a"), "b": Always("b"), "previous": Previous()}
    result = stream.evaluate(posts, line_up, observers=[observer])

    def user_means(model):
        values = defaultdict(list)
        for one, tags in zip(posts, stream.recommendations(posts, model), strict=True):
            values[one.user].append(2 * len({*tags} & {*one.tags}) / (5 + len(one.tags)))
        return np.array([np.mean(own) for own in values.values()])

    ours, theirs = user_means(Previous()), user_means(Always("b"))
    found = observer.compare("previous", "b")
    assert found["p"] == pytest.approx(
        {
            "wilcoxon": stats.wilcoxon((ours - theirs).round(12)).pvalue,
            "paired_t": stats.ttest_rel(ours, theirs).pvalue,
            "rank_sum": stats.mannwhitneyu(ours.round(12), theirs.round(12)).pvalue,
            "two_sample_t": stats.ttest_ind(ours, theirs).pvalue,
        }
    )
    assert found["difference"] == pytest.approx(result["previous"]["f1@5"] - result["b"]["f1@5"])
    assert found["low"] < found["difference"] < found["high"]
    interval = result.extras["significance"]["intervals"]["a"]["recall@1"]
    assert interval["low"] < interval["mean"] < interval["high"]
    assert interval["mean"] == pytest.approx(result.metric("a", "recall@1"))


def test_with_equal_users_the_interval_is_the_textbook_one():
    found = compare(users("x", 240, "a") + users("y", 160, "b"))
    reach = 1.96 * np.sqrt((1 - 0.2**2) / 400)
    assert (found["low"], found["high"]) == pytest.approx((0.2 - reach, 0.2 + reach), abs=0.02)


@pytest.mark.parametrize(
    ("posts", "verdict", "words"),
    [
        (users("x", 30, "a") + users("y", 5, "b"), "better", "a is better than b: its Prec"),
        (users("x", 5, "a") + users("y", 30, "b"), "worse", "0.7143 lower"),
        (users("x", 11, "a") + users("y", 10, "b"), "unclear", "may be chance."),
        (users("x", 30, "a b"), "same", "the same Precision@1 for every user"),
        (users("x", 9, "a", 50) + users("y", 30, "c"), "too few users", "fewer than 10 users"),
        (users("x", 1, "a"), "too few users", "too little"),
    ],
)
def test_verdicts(posts, verdict, words):
    found = compare(posts)
    assert found["verdict"] == found["verdict_by_user"] == verdict
    assert words in in_words(found)


def test_one_busy_user_does_not_make_a_difference_real():
    found = compare(users("busy", 1, "a", 500) + users("y", 30, "b"))
    assert found["difference"] > 0.8
    assert (found["verdict"], found["verdict_by_user"]) == ("unclear", "worse")
    assert in_words(found).endswith("however much they post, a is worse.")


def test_chance_differences_are_seldom_called_real_even_among_very_unequal_users():
    chance, trials, alarms = np.random.default_rng(0), 400, 0
    for _ in range(trials):
        posts = (chance.pareto(1.1, 20) * 3 + 1).astype(int)
        gains = chance.normal(0, 0.05, 20) * posts + chance.normal(0, 0.1, 20) * np.sqrt(posts)
        copies = chance.multinomial(20, np.full(20, 0.05), 400)
        bounds = statistics.interval(copies @ gains / (copies @ posts), posts, 0.95)
        alarms += not bounds["low"] <= 0 <= bounds["high"]
    assert 0.01 < alarms / trials < 0.07


def test_the_seed_and_the_confidence_decide_the_interval():
    posts = random_posts()
    first, narrow = compare(posts), compare(posts, confidence=0.5)
    assert first == compare(posts) != compare(posts, seed=1)
    assert first["low"] < narrow["low"] < narrow["high"] < first["high"]


def test_no_scored_posts():
    observer = Significance("b")
    line_up = {"a": Always(), "b": Always()}
    stream.evaluate(users("x", 3, "a"), line_up, min_posts=2, observers=[observer])
    assert observer.interval("a") == {"mean": None, "low": None, "high": None}
    assert observer.compare("a", "b")["verdict"] == "too few users"


def test_an_unknown_baseline_is_refused():
    with pytest.raises(InputError, match="bll is not among the models: Always"):
        stream.evaluate(users("x", 1, "a"), Always(), observers=[Significance("bll")])
