import logging
import time
from itertools import islice, pairwise

import numpy as np
import pytest

from tagstream.posts.errors import InputError, TagstreamError
from tagstream.posts.post import Post
from tagstream.replay import timeline
from tagstream.replay.options import Pace
from tagstream.replay.pacing import paced
from tests.support.kafka import Listed, everything, some_posts


def at(*times):
    return [Post("u", f"r{n}", float(t), ("a",)) for n, t in enumerate(times)]


def test_flat_out_is_the_source_itself():
    source = Listed(at(1))
    assert paced(source, Pace()) is source


def test_a_rate_plans_evenly_and_sends_nothing_early():
    posts = some_posts(500)
    batch = everything(paced(Listed(posts, size=77), Pace(rate=5_000)))
    planned, sent = batch.extra("planned"), batch.extra("sent")
    assert list(batch) == posts
    assert planned - planned[0] == pytest.approx(np.arange(500) / 5_000, abs=1e-5)
    assert (sent >= planned).all() and sent[-1] <= time.time() + 0.01


def test_a_stall_moves_no_plan_and_what_is_overdue_comes_as_one_batch():
    source = paced(Listed(some_posts(100)), Pace(rate=1_000))
    created = time.time()
    time.sleep(0.05)
    batches = source.batches()
    first = next(batches)
    time.sleep(0.15)
    (rest,) = batches
    start = first.extra("planned")[0]
    assert start > created + 0.04
    assert rest.extra("planned")[-1] == pytest.approx(start + 0.099, abs=1e-5)
    assert rest.extra("sent")[0] > start + 0.14


def test_slightly_unordered_events_take_as_long_as_they_span():
    times = np.linspace(0, 1.5, 1_000) + np.random.default_rng(0).uniform(-0.01, 0.01, 1_000)
    planned = everything(paced(Listed(at(*times), size=300), Pace(speed=1))).extra("planned")
    assert planned[-1] - planned[0] == pytest.approx(1.5, abs=0.03)
    assert time.time() >= planned[-1] - 0.01


def test_a_gap_of_decades_is_capped_with_heartbeats_and_the_cap_is_stated(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("tagstream"), "propagate", True)
    source = Listed(at(-428_720_400, 1_120_000_000, 1_120_000_001))
    with caplog.at_level(logging.INFO, "tagstream"):
        batches = list(paced(source, Pace(speed=100, max_gap=0.6)).batches())
    planned = np.concatenate([batch.extra("planned") for batch in batches if len(batch)])
    assert np.diff(planned) == pytest.approx([0.6, 0.01], abs=1e-5)
    assert not len(batches[1])
    assert "capped at 600ms" in caplog.text


@pytest.mark.parametrize("kept_bytes", [0, 1 << 20])
def test_looping_moves_time_on_and_keeps_ties_and_roles(kept_bytes, monkeypatch):
    monkeypatch.setattr(timeline, "_KEPT_BYTES", kept_bytes)
    source = Listed(at(10, 10, 12.5, 11), size=3, roles=[2, 2, 3, 1], name="n", synthetic=True)
    looped = paced(source, Pace(loop=True))
    batches = list(islice(looped.batches(), 4))
    times = np.concatenate([batch.times for batch in batches]).reshape(-1, 4)
    assert len(times) > 3 and (times - times[:, :1] == [0, 0, 2.5, 1]).all()
    assert all(before.max() < after.min() for before, after in pairwise(times))
    assert (np.concatenate([batch.roles for batch in batches]).reshape(-1, 4) == [2, 2, 3, 1]).all()
    assert (looped.total, looped.name, looped.synthetic) == (None, "n", True)
    assert "looped" in looped.caveats[0]


@pytest.mark.parametrize("skip", [1, 49, 50, 51, 2_345])
def test_skipping_resumes_the_same_stream(skip):
    source, pace = Listed(some_posts(50), size=7), Pace(loop=True, shift_to_now=True)
    whole = paced(source, pace)
    expected = list(islice(whole, skip, skip + 120))
    assert list(islice(paced(source, pace, skip, whole.now), 120)) == expected


def test_shifting_dates_the_first_post_now_and_keeps_gaps():
    times = everything(paced(Listed(at(5, 5, 65.5)), Pace(shift_to_now=True))).times
    assert times[0] == pytest.approx(time.time(), abs=30)
    assert list(times - times[0]) == [0, 0, 60.5]


def test_looping_ends_on_no_posts_and_at_the_end_of_the_calendar():
    assert list(paced(Listed([]), Pace(loop=True))) == []
    with pytest.raises(TagstreamError, match="year 9999"):
        list(paced(Listed(at(0, 1e10)), Pace(loop=True)))


@pytest.mark.parametrize(
    "options", [{"rate": 0}, {"speed": -1}, {"rate": float("nan")}, {"rate": 1, "speed": 1}]
)
def test_an_impossible_pace_is_refused(options):
    with pytest.raises(InputError):
        Pace(**options)
