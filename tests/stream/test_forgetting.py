import copy
import re
from collections import Counter, defaultdict, deque

import pytest

from tagstream import models, replay, stream
from tagstream.posts import InputError, Post
from tagstream.posts.durations import DAY
from tagstream.posts.source import Arrivals
from tests.support.outcomes import figures

POSTS = list(replay.Synthetic(1_500, users=150, days=200))


def remembered(field, span, delay):
    """The definition: before each post, the counts of its user's or its resource's tags."""
    counts, latest, waiting = defaultdict(Counter), {}, deque()

    def learn(until):
        while waiting and until - waiting[0].time > delay:
            counts[getattr(waiting[0], field)].update(waiting.popleft().tags)

    for post in POSTS:
        owner, sweep = getattr(post, field), post.time // (span / 4) * (span / 4)
        learn(sweep)
        for tag in list(counts[owner]):
            if latest[owner, tag] + delay < sweep - span:
                del counts[owner][tag]
        learn(post.time)
        yield sorted(counts[owner], key=lambda tag: (-counts[owner][tag], tag))
        waiting.append(post)
        latest |= {(owner, tag): post.time for tag in post.tags}


@pytest.mark.parametrize("delay", [0, DAY])
@pytest.mark.parametrize(("name", "field"), [("mp_u", "user"), ("mp_r", "resource")])
def test_idle_tags_are_counted_anew_wherever_batches_are_cut(name, field, delay):
    wanted = [tags[:10] for tags in remembered(field, 20 * DAY, delay)]
    assert wanted != stream.recommendations(Arrivals(POSTS), name, delay=delay)
    for size in (7, 10_000):
        found = stream.recommendations(Arrivals(POSTS, size), name, delay=delay, forget="20d")
        assert found == wanted


@pytest.mark.parametrize("name", ["bll", "tim"])
def test_fading_models_rank_just_the_tags_that_are_remembered(name):
    many, few = (stream.recommendations(POSTS, name, forget="20d", top=top) for top in (50, 2))
    assert few == [tags[:2] for tags in many]
    for found, known in zip(many, remembered("user", 20 * DAY, 0), strict=True):
        assert set(found) <= set(known) and len(found) == min(len(known), 50)


@pytest.mark.parametrize("name", ["mp_ur", "bll_c", "tim", "blend"])
def test_user_who_is_never_idle_keeps_only_recent_tags(name):
    posts = [Post("u", "r", float(n), (f"t{n}",)) for n in range(3_000)]
    model = models.create(name)
    stream.evaluate(posts, [model], forget=400)
    columns = model.state.to_arrays().items()
    owned = [
        values
        for path, values in columns
        if re.search(r"\.(users|people|resources|user_offers)\.rows\.item\..*key$", path)
    ]
    assert max(map(len, owned)) == 500


def test_post_that_awaits_its_tags_is_not_forgotten():
    posts = [Post(u, u, time, (u,)) for u, time in [("a", 0), ("b", 50), ("c", 90), ("c", 195)]]
    assert stream.recommendations(posts, "bll", delay=104, forget=10)[-1] == ["c"]


def test_state_stays_small_and_users_keep_distinct_numbers():
    posts = [Post(f"u{n}", f"r{n}", float(n), ("tag",)) for n in range(20_000)]
    model, numbers = models.BLLC(), []

    class Numbers(stream.Observer):
        def observe(self, step):
            numbers.extend(step.context.user.tolist())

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
    with pytest.raises(InputError, match="--forget: it must be"):
        stream.evaluate(POSTS, "bll", forget=0)
