"""`blend` reads bodies, suggests tags that nobody has used, and opens what version 1 saved."""

import json
import random
import zipfile
from pathlib import Path

import pytest

from tagstream import models, stream
from tagstream.models import Blend, checks
from tagstream.models.parts.words import MAX_TEXT_BYTES
from tagstream.posts.post import Post
from tagstream.posts.source import Arrivals
from tests.models.test_blend import query, trained
from tests.support.worded import check_on_worded_posts, worded_posts


def about_new_things(joiner, count=300):
    """Each post has a common tag, and one that is two new words of its title."""
    for n in range(count):
        tags = tuple(sorted(["misc", f"kind{n}{joiner}thing{n}"]))
        yield Post(f"u{n % 7}", f"r{n}", 60.0 * n, tags, f"All about Kind{n} Thing{n}, explained")


@pytest.mark.parametrize("check", checks.CHECKS, ids=lambda check: check.__name__)
def test_checks_hold_with_bodies_and_new_tags(check, monkeypatch):
    check_on_worded_posts(check, Blend(), monkeypatch)


def test_body_leads_to_its_tags():
    chance = random.Random(0)
    subjects = [chance.randrange(8) for _ in range(400)]
    model = trained(
        Post(f"u{n % 31}", f"r{n}", 60.0 * n, (f"tag-{s}",), "Help", body=f"It is word{s} again")
        for n, s in enumerate(subjects)
    )
    for subject in range(8):
        reasons = model.explain(query(text="Help") | {"body": f"WORD{subject}s"}, top=1)
        assert reasons[f"tag-{subject}"]["body"] > 0


def test_only_the_start_of_a_body_is_read():
    posts = worded_posts()
    model, start = trained(posts), (posts[-2].body + " ") * MAX_TEXT_BYTES
    short, long = (query() | {"body": start + rest} for rest in ("", "語 kaa " * 10**5))
    assert model.score_one(short) == model.score_one(long)
    assert len(model.state["query.body"]) <= MAX_TEXT_BYTES


@pytest.mark.parametrize("name", ["lhkm", "yxhd", "3l"])
def test_the_papers_models_ignore_bodies(name):
    posts = worded_posts()
    bare = [post._replace(body="") for post in posts]
    assert stream.recommendations(posts, name) == stream.recommendations(bare, name)


@pytest.mark.parametrize("joiner", ["", "-", " ", "_"])
def test_new_tag_is_spelled_as_the_site_spells_its_tags(joiner):
    model, x = trained(about_new_things(joiner)), query(text="All about Ray Marching, explained")
    reasons = model.explain(x, top=2)
    assert set(reasons) == {f"ray{joiner}marching", "misc"} == set(model.predict_one(x, 2))
    assert "new_tags" in reasons[f"ray{joiner}marching"]


def test_new_tags_are_scored_and_recorded():
    posts = list(about_new_things("-"))
    posts[-1] = posts[-1]._replace(tags=("misc",))  # so the suggestion never gets an id
    assert "kind299-thing299" in stream.recommendations(Arrivals(posts), Blend())[-1][:2]
    assert stream.evaluate(posts, Blend())["blend"]["recall@5"] > 0.9


def test_no_new_tag_where_tags_never_come_from_the_text():
    posts = [post._replace(tags=("misc",)) for post in about_new_things("-")]
    assert trained(posts).predict_one(query(text="All about Ray Marching")) == ["misc"]


def test_new_tags_can_be_left_out():
    model = trained(about_new_things("-"), without="new_tags")
    assert "ray-marching" not in model.predict_one(query(text="All about Ray Marching"), 100)


def test_a_blend_of_version_1_answers_and_learns_as_it_did(tmp_path):
    """The file holds a saved model, and that version's answer to each post before it learned it."""
    with zipfile.ZipFile(Path(__file__).parent / "stored" / "blend-1.zip") as stored:
        model = models.load(stored.extract("blend", tmp_path))
        answers = json.loads(stored.read("answers.json"))
    for number, (record, answer) in enumerate(answers):
        x = Post.from_record(record).to_query() | {"body": record["text"]}
        found = model.score_one(x)
        assert list(found) == list(answer)
        assert found == pytest.approx(
            answer, rel=1e-4
        )  # processors round 32-bit floats differently
        model.learn_one(x, record["tags"])
        if number == 40:
            models.save(model, tmp_path / "again")
            model = models.load(tmp_path / "again")
