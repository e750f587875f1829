"""A challenger joins a checkpointed run: the others lose nothing, and none is compared unfairly."""

import shutil
from pathlib import Path

import pytest

from tagstream import models, replay, stream
from tagstream.posts import InputError
from tagstream.stream.findings.summary import tables
from tagstream.stream.monitor.monitor import Monitor
from tests.stream.checkpoint.test_stored import POSTS as STORED_POSTS
from tests.stream.checkpoint.test_stored import evaluated
from tests.support.kafka import Listed
from tests.support.outcomes import Favourites, StopAfter, figures

POSTS = replay.Synthetic(1_500, days=100, resolution=3_600)
FIRST = ["bll_c", "mp_u"]


def stopped(folder, after, line_up=FIRST, **options):
    with pytest.raises(stream.Interrupted) as stop:
        stream.evaluate(POSTS, line_up, checkpoint=folder, observers=[StopAfter(after)], **options)
    assert stop.value.result.posts < POSTS.total
    return stop.value.result


@pytest.mark.parametrize(
    "options",
    [{}, {"delay": "2d", "forget": "10d"}, {"average": "user", "metrics": ["f1@5", "novelty@5"]}],
    ids=str,
)
def test_the_others_go_on_as_if_alone(tmp_path, options):
    def line_up():
        return ["blend", *FIRST, Favourites()]

    options = options | {"splits": True, "against": "mp_u", "resamples": 100}
    before = stopped(tmp_path, 50, **options).posts
    stopped(tmp_path, before + 1, line_up(), **options)
    found = stream.evaluate(POSTS, line_up(), checkpoint=tmp_path, **options)
    alone = figures(stream.evaluate(POSTS, FIRST, **options))
    assert {name: figures(found)["models"][name] for name in FIRST} == alone["models"]
    assert all(figures(found)[part] == alone[part] for part in ("splits", "significance"))

    since = found.extras["since_joining"]
    assert since["scored"] == found["blend"]["scored"] == POSTS.total - before
    assert found["blend"]["joined_after"] == before
    assert 0.05 < since["models"]["blend"]["f1@5"] == pytest.approx(found["blend"]["f1@5"])
    tested = {(one["model"], one["against"]) for one in since["significance"]["comparisons"]}
    assert {("blend", "bll_c"), ("Favourites", "mp_u")} <= tested
    shown = tables(found)
    assert f"blend joined after {before} posts" in shown["results"].markdown()
    assert [row[0] for row in shown["since"].rows] == list(found.models)


def test_since_joining_is_of_the_same_posts_and_a_challenger_learns_what_waited(tmp_path):
    posts, learned = list(POSTS), []

    class Listener(Favourites):
        def learn_one(self, x, tags):
            learned.append((x["user"], x["resource"], x["time"], tuple(tags)))

    earlier = stopped(tmp_path, 50, delay="2d")
    found = stream.evaluate(POSTS, [*FIRST, Listener()], checkpoint=tmp_path, delay="2d")
    latest = posts[earlier.posts - 1].time
    assert learned == [post[:4] for post in posts if latest - post.time <= 2 * 86_400]
    total = found["bll_c"]["f1@5"] * found.posts - earlier["bll_c"]["f1@5"] * earlier.posts
    since = found.extras["since_joining"]
    assert since["models"]["bll_c"]["f1@5"] == pytest.approx(total / since["scored"])


def test_every_model_can_join(tmp_path):
    options = {"delay": "1d", "forget": "20d"}
    stopped(tmp_path, 50, **options)
    found = stream.evaluate(POSTS, list(models.builtin_models()), checkpoint=tmp_path, **options)
    assert all(own["coverage"] for own in found.models.values())
    assert found["bll_c"]["f1@5"] == stream.evaluate(POSTS, ["bll_c"], **options)["bll_c"]["f1@5"]


def test_a_checkpoint_of_version_1_takes_a_challenger_and_gives_its_models(tmp_path):
    shutil.copy(Path(__file__).parent / "stored/checkpoint-1.zip", tmp_path)
    taken = stream.trained_models(tmp_path)
    assert list(taken) == ["mp_ur", "bll_c", "tim"]
    assert taken["tim"].predict_one(STORED_POSTS[-1].to_query())
    source = Listed(STORED_POSTS, 50, fingerprint="stored")
    line_up = [*taken, Favourites(), "blend", Favourites()]
    found = stream.evaluate(
        source, line_up, delay="1h", forget="3h", window=20, checkpoint=tmp_path
    )
    assert found["tim"]["f1@5"] == evaluated()["tim"]["f1@5"]
    assert found["blend"]["coverage"] and found["Favourites#2"]["coverage"]


def test_the_page_keeps_the_others_curves(tmp_path):
    options = {"report": tmp_path / "report.html"}
    before = stopped(tmp_path, 300, **options).posts
    stopped(tmp_path, before + 1, [*FIRST, "mp_r"], **options)
    monitor = Monitor()
    stream.evaluate(POSTS, [*FIRST, "mp_r"], checkpoint=tmp_path, observers=[monitor])
    shown = monitor.snapshot.models
    assert not shown["bll_c"].gaps and shown["bll_c"].points.posts[0] < before
    assert shown["mp_r"].total.scored == POSTS.total - before
    assert f"mp_r joined after {before} posts" in options["report"].read_text()


def test_gates_refuse_a_challenger(tmp_path):
    old, new, state = (tmp_path / name for name in ("old.json", "new.json", "state"))
    stream.evaluate(POSTS, FIRST, save_result=old)
    stopped(state, 50, save_result=new)
    stream.evaluate(POSTS, [*FIRST, "mp_r"], checkpoint=state, save_result=new)
    assert [check.verdict for check in stream.compare(old, new).checks] == ["same", "same"]
    with pytest.raises(InputError, match="mp_r joined after"):
        stream.compare(old, new, old_model="mp_u", new_model="mp_r")


def test_what_cannot_join_leaves_the_checkpoint_alone(tmp_path):
    stopped(tmp_path, 50, against="mp_u")
    files = {file: file.read_bytes() for file in tmp_path.glob("*.zip")}
    trained = models.MPR()
    trained.learn_one({"user": "u", "resource": "r", "time": 0}, ["a"])
    with pytest.raises(InputError, match="untrained"):
        stream.evaluate(POSTS, [*FIRST, trained], checkpoint=tmp_path, against="mp_u")
    with pytest.raises(InputError, match="mp_r joined late"):
        stream.evaluate(POSTS, FIRST, checkpoint=tmp_path, against="mp_r")
    assert files == {file: file.read_bytes() for file in tmp_path.glob("*.zip")}


def test_a_model_in_python_that_knows_later_posts_cannot_join(tmp_path):
    stopped(tmp_path, 50)
    stream.evaluate(POSTS, model := Favourites())
    with pytest.raises(InputError, match="has learned later posts"):
        stream.evaluate(POSTS, [*FIRST, model], checkpoint=tmp_path)
