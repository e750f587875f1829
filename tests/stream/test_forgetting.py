import copy
import math

import pytest

from tagstream import models, replay, stream
from tagstream.posts import InputError, Post
from tagstream.posts.durations import DAY
from tagstream.posts.source import Arrivals
from tests.support.outcomes import figures

POSTS = list(replay.Synthetic(1_500, users=150, days=200))


def under_new_names(posts, span, delay):
    """The definition: whoever was idle for the span before a multiple of its quarter is new."""
    latest, lives = {}, {}

    def renamed(name, time):
        if latest.get(name, math.inf) + delay < time // (span / 4) * (span / 4) - span:
            lives[name] = lives.get(name, 0) + 1
        latest[name] = time
        return f"{name} {lives.get(name, 0)}"

    return [
        post._replace(
            user=renamed(post.user, post.time), resource=renamed(post.resource, post.time)
        )
        for post in posts
    ]


@pytest.mark.parametrize("name", ["mp_ur", "bll_c", "tim"])
@pytest.mark.parametrize("delay", [0, DAY])
def test_the_idle_come_back_as_strangers_wherever_batches_are_cut(name, delay):
    wanted = stream.recommendations(
        Arrivals(under_new_names(POSTS, 20 * DAY, delay)), name, delay=delay
    )
    assert wanted != stream.recommendations(Arrivals(POSTS), name, delay=delay)
    for size in (7, 10_000):
        found = stream.recommendations(Arrivals(POSTS, size), name, delay=delay, forget="20d")
        assert found == wanted


def test_post_that_awaits_its_tags_is_not_forgotten():
    posts = [Post(u, u, time, (u,)) for u, time in [("a", 0), ("b", 50), ("c", 90), ("c", 195)]]
    assert stream.recommendations(posts, "bll", delay=104, forget=10)[-1] == ["c"]


def test_state_stays_small_and_users_keep_distinct_numbers():
    posts = [Post(f"u{n}", f"r{n}", float(n), ("tag",)) for n in range(20_000)]
    model, numbers = models.BLLC(), []

    class Numbers(stream.Observer):
        def observe(self, step):
            numbers.extend(step.circumstances.user.tolist())

    result = stream.evaluate(posts, [model], forget=1_000, observers=[Numbers()])
    assert len(model.vocabulary.state["users.ends"]) == 1_250
    assert len(model.state["kernel.resource.resources.rows"]) == 1_250
    assert numbers == list(range(20_000))
    assert result.settings["forget"] == 1_000


def test_model_that_was_trained_beside_it_is_left_alone():
    forgetful, other = models.BLL(), models.BLL()
    stream.evaluate(POSTS[:700], [forgetful, other])
    twin = copy.deepcopy(other)
    stream.evaluate(POSTS[700:], [forgetful], forget="10d")
    assert figures(stream.evaluate(POSTS[700:], [other])) == figures(
        stream.evaluate(POSTS[700:], [twin])
    )


def test_span_must_be_positive():
    with pytest.raises(InputError, match="forget must be"):
        stream.evaluate(POSTS, "bll", forget=0)
