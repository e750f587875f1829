import pytest

from tagstream import stream
from tagstream.posts.errors import InputError
from tagstream.posts.role import LEARN, SCORE
from tagstream.posts.source import Arrivals
from tagstream.replay import Protocol
from tagstream.replay.protocol import with_roles
from tests.support.scripted import Previous, post, random_posts

POSTS = [
    post("ann", 10, "a"),
    post("bob", 20, "b"),
    post("ann", 30, "a"),
    post("cy", 40, "c"),
    post("bob", 50, "c"),
    post("bob", 60, "d"),
]


def cast(posts=POSTS, size=2, **options):
    """The times of the posts that are scored, and of those that are learned, as they are sent."""
    batches = list(with_roles(Arrivals(posts, size), Protocol(**options)).batches())
    roles = [pair for batch in batches for pair in zip(batch.times, batch.roles, strict=True)]
    assert sorted(time for time, _ in roles) == sorted(post.time for post in posts)
    return [[time for time, role in roles if role & bit] for bit in (SCORE, LEARN)]


@pytest.mark.parametrize(
    ("options", "scored"),
    [
        ({}, [10, 20, 30, 40, 50, 60]),
        ({"min_posts": 2}, [10, 20, 30, 50, 60]),
        ({"min_posts": 4}, []),
        ({"score_last": 20}, [50, 60]),
        ({"score_last": "20.5s"}, [40, 50, 60]),
        ({"score_last": 35, "min_posts": 3}, [50, 60]),
        ({"sample": 7}, [10, 20, 30, 40, 50, 60]),
    ],
)
def test_online_learns_every_post_whichever_it_scores(options, scored):
    assert cast(**options) == [scored, [10, 20, 30, 40, 50, 60]]


@pytest.mark.parametrize(
    ("options", "scored"),
    [({}, [30, 40, 60]), ({"min_posts": 2}, [30, 60]), ({"score_last": 25}, [40, 60])],
)
def test_last_post_holds_out_each_last_post_whichever_it_scores(options, scored):
    assert cast(protocol="last-post", **options) == [scored, [10, 20, 50]]


def test_held_out_posts_are_asked_at_their_own_times_after_all_others_are_learned():
    calls = []

    class Spy(Previous):
        def learn_one(self, x, y):
            calls.append(("learn", x["time"]))

        def predict_one(self, x):
            calls.append(("predict", x["time"]))

    result = stream.evaluate(POSTS, Spy(), protocol="last-post")
    assert calls == [*(("learn", t) for t in (10, 20, 50)), *(("predict", t) for t in (30, 40, 60))]
    assert "later posts" in result.caveats[0]
    assert result.late == 0


def test_of_a_users_tied_posts_the_last_in_stream_order_is_held_out():
    tied = [post("ann", 5, "b", "r2"), post("ann", 5, "a", "r1")]
    assert stream.recommendations(tied, Previous(), protocol="last-post") == [[], ["a"]]


def test_a_sample_follows_the_seed_and_not_the_batches():
    posts = sorted(random_posts(200), key=lambda post: post.time)
    options = {"sample": 20, "score_last": 60_000}
    scored, learned = cast(posts, 7, **options)
    assert (len(scored), len(learned)) == (20, 200)
    assert min(scored) > posts[-1].time - 60_000
    assert scored == cast(posts, 1_000, **options)[0] != cast(posts, 7, seed=1, **options)[0]


def test_no_posts():
    assert cast([], protocol="last-post", score_last=1, sample=1) == [[], []]


def test_a_stream_without_end_is_refused():
    endless = Arrivals(POSTS)
    endless.total = None
    assert with_roles(endless, Protocol(seed=3)) is endless
    with pytest.raises(InputError, match="end of the data"):
        with_roles(endless, Protocol(sample=1))


@pytest.mark.parametrize(
    "options",
    [{"protocol": "x"}, {"min_posts": 0}, {"sample": 0}, {"score_last": 0}, {"score_last": "soon"}],
)
def test_bad_options_are_refused_at_once(options):
    with pytest.raises(InputError):
        Protocol(**options)
