"""Models that train on what they said at prediction time, when posts are learned out of order."""

from contextlib import suppress

import pytest

from tagstream import models, stream
from tagstream.models.blend.examples import MOST_TICKETS
from tagstream.posts.durations import DAY
from tagstream.posts.post import Post
from tagstream.posts.source import Arrivals
from tagstream.replay.synth import Synthetic


@pytest.mark.parametrize("name", ["blend", "lhkm"])
def test_a_post_dated_far_ahead_disturbs_no_other(name):
    posts = list(Synthetic(1_500))
    ahead = Post("early bird", "elsewhere", posts[-1].time + 400 * DAY, ("unheard of",), "zz")
    plain, disturbed = (
        stream.evaluate(Arrivals(arrivals), [name])[name]
        for arrivals in (posts, [*posts[:300], ahead, *posts[300:]])
    )
    assert disturbed["f1@5"] * 1_501 == pytest.approx(plain["f1@5"] * 1_500, rel=0.002)


def test_tickets_that_a_broken_run_left_do_not_stop_blend_from_training():
    class Break(stream.Observer):
        def observe(self, step):
            if model.state["kernel.tickets.filled"] == MOST_TICKETS:
                raise KeyboardInterrupt

    def posts(times):
        return [Post("u", f"r{n}", time, ("tag",)) for n, time in enumerate(times)]

    model = models.Blend()
    with suppress(KeyboardInterrupt, stream.Interrupted):
        stream.evaluate(posts([0] + [1] * (MOST_TICKETS + 50)), model, observers=[Break()])
    before = model.state["kernel.network.steps"]
    stream.evaluate(posts(range(2, 102)), model)
    assert model.state["kernel.network.steps"] >= before + 98
