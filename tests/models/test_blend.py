"""What `blend` can learn, how it explains itself, and its bounded parts."""

import copy
import math
import os
import random

import pytest

from tagstream import models, stream
from tagstream.models import checks
from tagstream.models.blend import Blend
from tagstream.models.blend.examples import MOST_TICKETS
from tagstream.models.blend.signals import GROUPS, PAIRS, SCALES
from tagstream.posts.errors import InputError
from tagstream.posts.post import Post
from tagstream.posts.source import Arrivals
from tests.support.programs import tagstream_json
from tests.support.worded import SUPPLIED, worded_posts


def query(user="stranger", resource="new", text="", time=1e6):
    return {"user": user, "resource": resource, "time": time, "text": text}


def trained(posts, **parameters):
    model = Blend(**parameters)
    for post in posts:
        model.learn_one(post.to_query(), post.tags)
    return model


def lessons(make, count=400):
    """Posts on eight subjects. `make(number, subject)` gives the resource and the title."""
    chance = random.Random(0)
    for number in range(count):
        subject = chance.randrange(8)
        resource, title = make(number, subject)
        yield Post(f"u{chance.randrange(30)}", resource, 60.0 * number, (f"tag-{subject}",), title)


def titled():
    return lessons(lambda number, subject: (f"r{number}", f"On word{subject} and more"))


def test_untrained_model_recommends_nothing():
    assert Blend().predict_one(query()) == []
    assert Blend().explain(query()) == {}


def test_title_words_lead_to_their_tags():
    model = trained(titled())
    for subject in range(8):
        assert model.predict_one(query(text=f"WORD{subject}s!"))[0] == f"tag-{subject}"


def test_links_lead_to_their_tags():
    model = trained(lessons(lambda number, subject: (f"https://site{subject}.org/{number}", "")))
    for subject in range(8):
        link = f"http://site{subject}.org"
        assert model.predict_one(query(resource=link))[0] == f"tag-{subject}"


@pytest.mark.parametrize(
    ("title", "tag"),
    [
        ("Three tiny compilers", "compiler"),
        ("Time travel, explained", "time-travel"),
        ("Why C++?", "c++"),
        ("Why C?", "c"),
        ("Про программирование игр", "программы"),
    ],
)
def test_tag_that_the_title_names_comes_first(title, tag):
    tags = ["compiler", "time-travel", "c++", "c", "программы", "продукт", "travel-guide"]
    model = trained(Post(f"u{tag}", f"r{tag}", 0.0, (tag,)) for tag in tags)
    assert model.predict_one(query(text=title))[0] == tag


def test_it_learns_a_habit_that_fixed_weights_get_wrong():
    """These users never repeat their last tag, which is the one that recency favours."""
    posts = [
        Post(f"u{number % 10}", f"r{number}", 60.0 * number, (f"{number % 10}-{number // 10 % 2}",))
        for number in range(600)
    ]
    result = stream.evaluate(Arrivals(posts), [Blend(), models.BLL()])
    assert result["blend"]["mrr@10"] > 0.85 > 0.55 > result["bll"]["mrr@10"]


def test_seed_fixes_the_scores():
    posts = checks.sample_posts()
    first, again, other = (
        trained(posts, seed=s).score_one(posts[-1].to_query()) for s in (1, 1, 2)
    )
    assert first == again != other


def test_explanation_names_the_group_that_decided():
    model = trained(titled())
    x = query(text="word3")
    reasons = model.explain(x)
    assert list(reasons) == model.predict_one(x)
    assert next(iter(reasons["tag-3"])) == "words"
    assert "words" not in reasons["tag-4"]
    assert set(model.explain(x, by="signal")["tag-3"]) <= {*SCALES, PAIRS}


def test_explanations_add_up_to_the_differences_between_scores():
    posts = worded_posts()
    model, x = trained(posts), posts[-1].to_query()
    scores = model.score_one(x)
    rest = [math.log(scores[tag]) - sum(why.values()) for tag, why in model.explain(x).items()]
    assert len(rest) == 10
    assert rest == pytest.approx([rest[0]] * 10, abs=1e-3)


@pytest.mark.parametrize(
    "group", [group for group in GROUPS if group not in {"context", *SUPPLIED}]
)
def test_group_left_out_plays_no_part(group):
    posts = worded_posts()

    def groups_used(model):
        explained = (
            model.explain(post._replace(text=post.text + " unheard").to_query(), 50)
            for post in posts[-12:]
        )
        return {name for tags in explained for why in tags.values() for name in why}

    assert group in groups_used(trained(posts))
    assert group not in groups_used(trained(posts, without=group))


@pytest.mark.parametrize("parameters", [{"without": "user+luck"}, {"seed": -1}, {"seed": 0.5}])
def test_bad_parameter_is_named(parameters):
    with pytest.raises(InputError, match=next(iter(parameters))):
        Blend(**parameters)


def test_scoring_a_post_or_not_changes_nothing_that_is_learned():
    posts, every, some = checks.sample_posts(), Blend(), Blend()
    stream.evaluate(posts, every, delay="1h")
    stream.evaluate(posts, some, delay="1h", sample=20)
    assert every.score_one(posts[0].to_query()) == some.score_one(posts[0].to_query())


def test_tie_longer_than_the_tickets_is_all_learned():
    first = [Post("u", "r", 0.0, ("old",))]
    tie = [Post(f"u{n % 9}", f"r{n}", 1.0, ("old",)) for n in range(MOST_TICKETS + 50)]
    model = Blend()
    stream.evaluate(Arrivals([*first, *tie, Post("u", "r", 1.0, ("last",))]), model)
    assert model.state["kernel.network.steps"] == MOST_TICKETS
    assert model.state["kernel.tickets.filled"] == 0
    assert set(copy.deepcopy(model).predict_one(query())) == {"old", "last"}


@pytest.mark.parametrize(
    "file",
    [
        "ml-latest-small/tags.csv",
        "stackexchange-beer/Posts.xml",
        "stackexchange-datascience-meta/Posts.xml",
    ],
)
def test_it_beats_the_papers_models_on_small_datasets(data, expected, file):
    found = stream.evaluate(data / file, Blend())["blend"]
    for metric in ("f1@5", "mrr@10"):
        assert found[metric] > max(other[metric] for other in expected[file]["online"].values())


@pytest.mark.parametrize(
    ("file", "target"),
    [
        ("lobsters/posts.jsonl.gz", 0.396),
        ("shadertoy/posts.jsonl.gz", 0.350),
        ("stackexchange-beer", 0.305),
        ("hetrec-lastfm-2k", 0.277),
        ("hetrec-movielens-2k", 0.211),
    ],
)
def test_it_reaches_its_target(data, file, target):
    """In the build that users get: bounds checks reorder sums, which moves the fourth digit."""
    unchecked = {name: value for name, value in os.environ.items() if name != "NUMBA_BOUNDSCHECK"}
    result = tagstream_json("run", data / file, "-m", "blend", env=unchecked)
    assert result["models"]["blend"]["f1@5"] >= target
