import copy
import pickle
from collections import Counter

import pandas as pd
import pytest
from river import base, feature_extraction, naive_bayes
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import SGDClassifier
from sklearn.pipeline import make_pipeline

from tagstream import models, replay, stream
from tagstream.models import checks, registry
from tagstream.models.adapters import Backoff, Fusion, Retrained, Sklearn
from tagstream.models.adapters.naive_bayes import NaiveBayes
from tagstream.models.answers import CallFailed
from tagstream.posts.errors import InputError, TagstreamError
from tagstream.posts.post import Post
from tagstream.posts.source import Arrivals
from tagstream.stream.evaluation import Evaluation
from tagstream.stream.findings.summary import tables
from tagstream.stream.observer import Observer
from tests.support.services import Rule

DAY = 86_400
POSTS = checks.sample_posts()
X = {"user": "u", "resource": "r", "time": 0}
LINEAR = make_pipeline(TfidfVectorizer(), SGDClassifier())


class Fixed:
    def __init__(self, tags):
        self.tags = tags

    def predict_one(self, x):
        return list(self.tags)

    def learn_one(self, x, y):
        pass


class Batches:
    """`Rule`, with no other methods than those for batches."""

    def __init__(self):
        self.rule, self.predicted, self.learned = Rule(), [], []

    def predict_many(self, xs):
        self.predicted.append(len(xs))
        return map(self.rule.predict_one, xs)

    def learn_many(self, xs, ys):
        self.learned.append(len(xs))
        for x, y in zip(xs, ys, strict=True):
            self.rule.learn_one(x, y)


class Popular:
    def fit(self, xs, ys):
        assert not hasattr(self, "counts")
        self.counts = Counter(tag for tags in ys for tag in tags)

    def predict(self, xs):
        return [self.counts] * len(xs)


@pytest.fixture
def few_posts(monkeypatch):
    few = checks.sample_posts(60)
    monkeypatch.setattr(checks, "sample_posts", lambda: few)


@pytest.mark.usefixtures("few_posts")
@pytest.mark.parametrize(
    "make",
    [
        lambda: Backoff(["mp_u", Rule()]),
        lambda: Fusion([Batches(), Backoff([Retrained(Popular()), Rule()])]),
        lambda: Retrained(Popular(), "1d", window="9d"),
        lambda: Retrained(Rule(), "1h"),
        lambda: models.TIM(fallback=Batches()),
        lambda: models.create("sklearn:every=60d"),
        lambda: models.create("river"),
    ],
)
def test_checks_pass_through(make):
    for check in set(checks.CHECKS) - {checks.check_hash_seed}:
        check(make(), stream.recommendations)


@pytest.mark.parametrize("options", [{}, {"delay": "1h"}])
def test_batches_give_what_single_calls_do_and_learning_is_cut_by_the_stream_alone(options):
    whole, cut = Batches(), Batches()
    expected = stream.recommendations(POSTS, Rule(), **options)
    assert stream.recommendations(Arrivals(POSTS), whole, **options) == expected
    assert stream.recommendations(Arrivals(POSTS, 1), cut, **options) == expected
    assert whole.learned == cut.learned
    assert max(whole.predicted) > 1 < max(whole.learned)


def test_a_tie_is_one_batch_however_short_the_rounds_are(monkeypatch):
    monkeypatch.setattr(Evaluation, "round_seconds", 0)
    stream.evaluate(
        [post._replace(time=n // 80) for n, post in enumerate(POSTS)], model := Batches()
    )
    assert model.predicted == model.learned == [80, 80, 80]


def test_a_river_estimator_gets_data_frames():
    class Framed(base.Estimator):
        def learn_many(self, posts, tags):
            self.counts = tags.explode().value_counts()

        def predict_many(self, posts):
            return pd.DataFrame([dict(getattr(self, "counts", {"none": 1}))] * len(posts.user))

    posts = [Post("u", "r", 1, ("a", "b")), Post("v", "r", 1, ("b",)), Post("u", "s", 2, ("c",))]
    assert stream.recommendations(posts, Framed()) == [["none"], ["none"], ["b", "a"]]


def test_a_batch_with_too_few_answers_is_an_error():
    model = Batches()
    model.predict_many = lambda xs: []
    with pytest.raises(TagstreamError, match="answers, one a post, but got 0"):
        stream.evaluate(POSTS, model)


@pytest.mark.parametrize(("delay", "window"), [(0, None), (3 * DAY, None), (0, 20), (3_600, 20)])
def test_a_retrained_model_knows_just_the_posts_before_its_training(delay, window):
    def expected(post):
        end = (post.time - delay) // (7 * DAY) * 7 * DAY
        start = end - window * DAY if window else 0
        counts = Counter(tag for p in POSTS if start <= p.time < end for tag in p.tags)
        return sorted(counts, key=lambda tag: (-counts[tag], tag))[:15]

    for model in (Popular(), "mp"):
        found = stream.recommendations(POSTS, Retrained(model, "7d", window), delay=delay, top=15)
        assert found == list(map(expected, POSTS))


def test_staleness_is_reported():
    """The tag changes two days after each training."""
    posts = [Post("u", f"r{day}", day * DAY, (f"t{(day + 2) // 4}",)) for day in range(40)]
    result = stream.evaluate(posts, {"m": Retrained("mp", "4d", "1d")}, metrics="recall@1")
    found = result.to_dict()["staleness"]["m"]
    assert [(age["from"] / DAY, age["scored"], age["mean"]) for age in found["ages"]] == [
        *[(0, 9, 1), (1, 9, 1), (2, 9, 0), (3, 9, 0)]
    ]
    assert found["cost"] == 0.5
    assert "+0.5000" in tables(result)["staleness"].notes[0]


@pytest.mark.parametrize(
    "model", ["river", "sklearn:every=1d", f"sklearn:every=1d,pipeline={__name__}.LINEAR"]
)
def test_pipelines_learn_tags_from_titles(model):
    titles = {"rust": "the borrow checker", "baking": "sour dough bread", "go": "green threads"}
    tags = ["rust"] * 6 + ["rust", "baking"] * 6 + [*titles] * 8
    posts = [Post(f"u{n}", f"r{n}", n * DAY / 6, (t,), titles[t]) for n, t in enumerate(tags)]
    found = stream.recommendations(posts, model)
    assert [best for best, *_ in found[-12:]] == tags[-12:]
    assert found == stream.recommendations(posts, model)


def test_the_default_naive_bayes_has_the_probabilities_of_rivers():
    ours, theirs, words = (
        NaiveBayes(),
        naive_bayes.MultinomialNB(0.1),
        feature_extraction.BagOfWords(),
    )
    for post in replay.Synthetic(100):
        x = words.transform_one(post.text)
        found, expected = ours.predict_proba_one(x), theirs.predict_proba_one(x)
        assert found == pytest.approx({tag: expected[tag] for tag in found})
        assert sorted(found.values())[-50:] == pytest.approx(sorted(expected.values())[-50:])
        for tag in post.tags:
            ours.learn_one(x, tag), theirs.learn_one(x, tag)
    assert len(found) < len(expected)


def test_a_pipeline_has_only_the_commonest_tags_as_classes():
    tags = [("a", "b", "rare"), ("a", "b"), ("c",)]
    posts = [Post("u", f"r{n}", n // 2 * DAY, own, "a title") for n, own in enumerate(tags)]
    assert stream.recommendations(posts, "sklearn:every=1d,tags=2")[-1] == ["a", "b"]


def test_backing_off_fills_a_list_or_replaces_an_empty_one():
    assert Backoff([Fixed("ba"), Fixed("cab")]).predict_one(X) == [*"bac"]
    assert Backoff([Fixed(""), Fixed("b"), Fixed("c")], fill=False).predict_one(X) == ["b"]
    assert Backoff([Fixed("abcdefghi"), Fixed("axy")]).predict_one(X) == [*"abcdefghix"]


def test_fusion_sums_reciprocal_ranks():
    assert Fusion([Fixed("zb"), Fixed("cb")]).predict_one(X) == [*"bcz"]
    assert Fusion([Fixed("zb"), Fixed("cb")], k=0, weights="3+1").predict_one(X) == [*"zbc"]
    assert Fusion([Fixed("z"), Fixed("c")], weights=[1, 0]).predict_one(X) == ["z"]


@pytest.mark.parametrize("options", [{}, {"delay": "1h", "top": 20}])
def test_tim_falls_back_on_any_model_as_on_a_built_in_one(options):
    outside = models.create("tim:kappa=0.3,fallback=(backoff:models=mp+mp)")
    assert registry.spec_of(outside) == "tim:kappa=0.3,fallback=(backoff:models=mp+mp)"
    expected = stream.recommendations(POSTS, "tim:kappa=0.3,fallback=mp", **options)
    assert stream.recommendations(POSTS, outside, **options) == expected


def test_a_parts_failed_call_is_counted_and_the_others_still_learn():
    class Down(Fixed):
        def predict_one(self, x):
            raise CallFailed("overloaded")

        def learn_one(self, x, y):
            raise CallFailed("overloaded")

    rule, posts = Rule(), POSTS[:9]
    given = {"alone": Down(""), "part": Backoff([Down(""), rule])}
    result = stream.evaluate(posts, given, max_errors=1, ties="sequential")
    for name in given:
        assert result[name]["errors_by_cause"] == {"overloaded": 9, "learn overloaded": 8}
    assert rule.latest == list(posts[-1].tags)


def test_wrappers_resume_from_a_checkpoint_if_their_parts_can(tmp_path):
    class Stop(Observer):
        def observe(self, step):
            self.evaluation.stopping = self.evaluation.posts > 60

        def start(self, evaluation):
            self.evaluation = evaluation

    given = ["fusion:models=mp+(tim:fallback=(retrained:model=mp_u))", "retrained:model=mp"]
    with pytest.raises(KeyboardInterrupt) as raised:
        stream.evaluate(POSTS, given, checkpoint=tmp_path, delay="1d", observers=[Stop()])
    assert raised.value.result.posts < len(POSTS)
    resumed = stream.evaluate(POSTS, given, checkpoint=tmp_path, delay="1d")
    whole = stream.evaluate(POSTS, given, delay="1d")
    assert [resumed.scores[m].counts for m in given] == [whole.scores[m].counts for m in given]
    costs = [result.extras["staleness"][given[1]]["cost"] for result in (resumed, whole)]
    assert costs[0] == pytest.approx(costs[1])
    with pytest.raises(InputError, match="checkpoints need"):
        stream.evaluate(POSTS, Backoff(["mp", Rule()]), checkpoint=tmp_path / "other")


@pytest.mark.parametrize("make", [Rule, models.MP])
def test_a_trained_part_keeps_its_clock(make):
    for wrap in (lambda part: Backoff([Rule(), part]), Retrained):
        stream.evaluate(POSTS, part := make())
        assert stream.evaluate(POSTS[:100], wrap(part)).late == 100
    stream.evaluate(POSTS, Fusion([part := make(), Rule()]))
    assert stream.evaluate(POSTS[:100], part).late == 100


def test_a_model_may_not_also_be_a_part():
    rule = Rule()
    for given in ([rule, Backoff([rule, "mp"])], [Fusion([rule, rule])], [rule, Retrained(rule)]):
        with pytest.raises(InputError, match="listed twice"):
            stream.evaluate(POSTS, given)


@pytest.mark.parametrize(
    "spec",
    [
        "backoff:models=(bll_c:d=0.3,beta=1)+(lz:kernel=uniform),fill=false",
        "fusion:models=mp+(retrained:model=(bll:d=1),every=1d),weights=2+1",
        "http:url=http://127.0.0.1:1/A,learn=false",
    ],
)
def test_description_survives_making(spec):
    assert registry.spec_of(models.create(spec)) == spec


def test_the_seed_reaches_parts():
    assert models.create("backoff:models=pitf+mp", seed=7).parts[0].seed == 7
    assert Sklearn(LINEAR, seed=7).model._pipeline[-1].random_state == 7


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("backoff:models=mp", "two or more"),
        ("fusion:models=mp+bll,weights=0+0", "must be above 0"),
        ("backoff:models=mp+logged", "cannot be part"),
        ("backoff:models=mp+bll_c:d=1,beta=1", "in parentheses"),
        ("fusion:models=mp+bll,weights=1", "a number for each"),
        ("fusion:models=mp+bll,weights=1+-1", "at least 0"),
        ("retrained:model=mp,every=0", "above 0"),
        ("retrained:model=(http:url=http://127.0.0.1:1)", "cannot be copied"),
        (f"{__name__}.Popular", "use retrained:model="),
        ("sklearn:pipeline=collections.Counter", "no predict_proba or decision_function"),
    ],
)
def test_bad_description(spec, message):
    with pytest.raises(InputError, match=message):
        models.create(spec)


class Holder:
    """A user's own wrapper."""

    def __init__(self, inner, teaches=True):
        self.inner, self.teaches = [inner], teaches

    def learn_one(self, x, y):
        if self.teaches:
            self.inner[0].learn_one(x, y)

    def predict_one(self, x):
        return self.inner[0].predict_one(x)


@pytest.mark.parametrize("make", [Rule, models.MP])
def test_a_clock_is_kept_by_a_copy_and_inside_a_users_wrapper(make):
    inner = make()
    assert stream.evaluate(POSTS, Holder(Holder(inner))).late == 0
    for model in (copy.deepcopy(inner), pickle.loads(pickle.dumps(Holder(inner))), inner):
        assert stream.evaluate(POSTS[:100], model).late == 100


@pytest.mark.parametrize("make", [Rule, models.MP])
def test_a_model_that_its_wrapper_does_not_teach_stays_untrained(make):
    stream.evaluate(POSTS[:50], inner := make())
    later = [post for post in POSTS if post.time > POSTS[49].time]
    for _ in range(2):
        assert stream.evaluate(later, Holder(inner, teaches=False)).late == 0


def test_a_model_inside_two_others_is_refused_or_pointed_out():
    rule = Rule()
    with pytest.raises(InputError, match="Rule and Holder use one model"):
        stream.evaluate(POSTS, [rule, Holder(rule)])
    assert not stream.evaluate(POSTS, [Holder(Rule()), Holder(Rule())]).caveats
    (caveat,) = stream.evaluate(POSTS, [Holder(rule), Holder(rule)]).caveats
    assert "hold the same model" in caveat


def test_one_model_may_be_retrained_at_two_intervals():
    rule = Rule()
    both = stream.evaluate(POSTS, {every: Retrained(rule, every) for every in ("1d", "7d")})
    alone = stream.evaluate(POSTS, {"7d": Retrained(Rule(), "7d")})
    assert both.scores["7d"].counts == alone.scores["7d"].counts
    assert not both.caveats
