import pytest

from tagstream import models, replay, stream
from tagstream.posts.errors import InputError
from tagstream.posts.source import Arrivals
from tagstream.stream.experiments import DetectorScore, Significance, Splits
from tagstream.stream.findings.splits import REGULARS
from tests.support.scripted import Always, Previous, post, random_posts


def split(posts, **options):
    observer = Splits(metrics=["precision@1"])
    found = stream.evaluate(posts, {"m": Previous()}, observers=[observer], **options)
    return {
        (name, group): (figures["scored"], figures["models"]["m"]["precision@1"])
        for name, groups in found.extras["splits"].items()
        for group, figures in groups.items()
    }


def test_worked_example():
    posts = [
        post("ann", 1, "a", "r1"),
        post("ann", 2, "a", "r2"),
        post("bob", 2, "a", "r2"),  # tied with the post before, so r2 is still new
        post("ann", 3, "b", "r2"),
        post("bob", 4, "a", "r3"),
    ]
    assert split(posts) == {
        ("user", "new"): (2, 0),
        ("user", "known"): (3, 2 / 3),
        ("resource", "new"): (4, 0.5),
        ("resource", "known"): (1, 0),
        ("history", "0 posts"): (2, 0),
        ("history", "1 to 4"): (3, 2 / 3),
        ("history", "5 to 19"): (0, None),
        ("history", "20 to 99"): (0, None),
        ("history", "100 or more"): (0, None),
        ("session", "began"): (3, 0),
        ("session", "continued"): (2, 1),
    }


def test_history_groups_end_where_they_say_and_hold_only_scored_posts():
    found = split([post("ann", time, "a") for time in range(103)], score_last=100)
    assert [scored for (name, _), (scored, _) in found.items() if name == "history"] == [
        *(0, 2, 15, 80, 3)
    ]


def test_regulars_are_the_users_of_min_posts_20():
    posts = [post(f"u{n}", t, "ab"[t % 3 == 0]) for n in (5, 19, 20, 21, 22) for t in range(n)]
    result = stream.evaluate(posts, Always(), protocol="last-post", observers=[Splits([REGULARS])])
    filtered = stream.evaluate(posts, Always(), protocol="last-post", min_posts=20)["Always"]
    regulars = result.extras["splits"]["b_min"]["20 or more"]
    assert regulars["scored"] == filtered["scored"] == 3
    assert regulars["models"]["Always"]["f1@5"] == filtered["f1@5"]


def detector_figures(posts, **options):
    result = stream.evaluate(posts, Always(), observers=[DetectorScore()], **options)
    return result.extras["session_detector"]


def test_detector_worked_example():
    # With no past gap it says "goes on"; then it copies the one gap that it has seen.
    posts = [post("ann", 0, "a"), post("ann", 10, "b"), post("ann", 20, "c"), post("ann", 30, "c")]
    found = detector_figures(posts)
    assert list(found["known_users"].values()) == [3, 2, 2, 0.5, 0.5, 2 / 3]
    assert list(found["all_users"].values()) == [4, 3, 3, 2 / 3, 2 / 3, 0.75]


@pytest.mark.parametrize("delay", [0, 20_000])
def test_detector_sees_only_what_a_model_would(delay):
    class Asked(Previous):
        detector = models.SessionDetector()
        learn_one = detector.learn_one

        def predict_one(self, x):
            return ["new"] * self.detector.predict_one(x)

    posts = random_posts()
    calls = sum(map(bool, stream.recommendations(posts, Asked(), delay=delay)))
    assert 0 < detector_figures(posts, delay=delay)["all_users"]["called"] == calls < len(posts)


def test_a_saved_run_goes_on_to_the_same_findings():
    posts = list(replay.read(random_posts()))

    def evaluation():
        observers = [Splits(), DetectorScore(), Significance("mp", resamples=100)]
        line_up = {"mp": models.MP(), "bll": models.BLL()}
        return stream.Evaluation(line_up, stream.Settings(delay=3_000), observers)

    class Saver(stream.Observer):
        def finish(self, evaluation, result):
            self.saved = evaluation.save()

    first, second, saver = evaluation(), evaluation(), Saver()
    first.observers.append(saver)
    first.run(Arrivals(posts[:250], 1))
    second.load(saver.saved)
    assert second.run(Arrivals(posts[250:], 7)).extras == evaluation().run(Arrivals(posts)).extras


@pytest.mark.parametrize(
    ("before", "after"),
    [(Splits(), Splits([REGULARS])), (Significance(metrics="f1@5"), Significance(metrics="f1@1"))],
)
def test_what_was_saved_of_other_splits_or_metrics_is_refused(before, after):
    stream.evaluate([post("ann", 1, "a")], Always(), observers=[before])
    with pytest.raises(InputError, match="go on with the same"):
        after.load(before.save())
