import random

import numpy as np
import pytest
from hdrh.histogram import HdrHistogram

from tagstream import replay, stream
from tagstream.posts.source import Arrivals
from tagstream.stream.monitor.measures import curve, drift, timeline
from tagstream.stream.monitor.measures.drift import DriftDetector
from tagstream.stream.monitor.measures.durations import LONGEST, PERCENTILES, Durations
from tagstream.stream.monitor.measures.sizes import StateSizes
from tagstream.stream.monitor.monitor import Monitor
from tagstream.stream.monitor.planted import PlantedDrift
from tagstream.stream.scoring.metrics import REPORTED, outcome_of, per_post
from tagstream.stream.scoring.scoreboard import RollingWindow, Scoreboard
from tests.support.kafka import some_posts
from tests.support.monitoring import Echo


@pytest.mark.parametrize("digits", [2, 3])
def test_durations_agree_with_recording_one_by_one(digits):
    values = np.random.default_rng(digits).lognormal(9, 4, 5_000).astype(np.int64)
    durations, reference = Durations(digits), HdrHistogram(1, LONGEST, digits)
    for part in np.array_split(values, 7):
        durations.add(part)
    for value in values.tolist():
        reference.record_value(value)
    assert durations.counts.tolist() == list(reference.counts)
    summary = durations.summary()
    for name, percent in PERCENTILES.items():
        assert summary[name] == reference.get_value_at_percentile(percent) / 1e9
    assert summary["max"] == values.max() / 1e9
    assert summary["mean"] == pytest.approx(values.mean() / 1e9)


def test_durations_lose_no_value_however_odd():
    durations = Durations()
    assert durations.summary() is None
    durations.add(np.array([-5.0, 100, 101, 1e30]), np.array([1, 2, 4, 8]))
    assert durations.at_most([0, 1e-7, 1e3, 1e9]) == [1, 3, 7, 15]


def random_outcomes(rng, count):
    return np.array([outcome_of(rng.sample("abcdefgh", 6), "abc") for _ in range(count)])


@pytest.mark.parametrize("window", ["1", "70", "100000", "40s"])
def test_every_point_of_a_curve_is_the_mean_over_its_window(window, monkeypatch):
    monkeypatch.setattr(curve, "MOST_POINTS", 400)
    rng, window = random.Random(5), RollingWindow.parse(window)
    outcomes = random_outcomes(rng, 3_000)
    times = np.cumsum([rng.choice([0, 0, 1, 2, 30]) for _ in outcomes]).astype(float)
    drawn = curve.Curve(Scoreboard(10, window))
    for part in np.split(np.arange(3_000), sorted(rng.sample(range(3_000), 40))):
        drawn.add(times[part], outcomes[part])

    assert drawn.points.posts.tolist() == list(range(8, 3_001, 8))
    scores = np.array([per_post(name, outcomes, 10) for name in REPORTED])
    for end, time, means, sums in zip(*vars(drawn.points).values(), strict=True):
        outside = sum(times[:end] <= time - window.size) if window.by_time else end - window.size
        assert time == times[end - 1]
        assert means == pytest.approx(scores[:, max(outside, 0) : end].mean(axis=1), abs=1e-9)
        assert sums == pytest.approx(scores[:, :end].sum(axis=1))


def test_a_resumed_curve_begins_with_a_full_window():
    outcomes, times = random_outcomes(random.Random(1), 101), np.arange(101.0)
    board = Scoreboard(10, RollingWindow(50))
    board.note(times[:100], outcomes[:100], 99)
    drawn = curve.Curve(board)
    drawn.add(times[100:], outcomes[100:])
    expected = [101, 100, per_post("f1@5", outcomes[51:], 10).mean()]
    (posts,), (time,), (means,), _ = vars(drawn.points).values()
    assert [posts, time, means[0]] == pytest.approx(expected)
    assert drawn.gaps == [[0, 100]]


def test_a_model_that_joined_late_numbers_posts_as_the_others_do():
    outcomes = random_outcomes(random.Random(1), 30)
    drawn = curve.Curve(Scoreboard(10, RollingWindow(50)), ["f1@5"], joined_after=1_000_000)
    drawn.add(np.arange(30.0), outcomes)
    assert (drawn.points.posts.tolist(), drawn.gaps) == (list(range(1_000_001, 1_000_031)), [])
    assert drawn.points.rolling[-1, 0] == pytest.approx(per_post("f1@5", outcomes, 10).mean())


def test_curves_do_not_depend_on_batches():
    def points(size):
        monitor = Monitor()
        stream.evaluate(Arrivals(some_posts(1_000), size), [Echo()], observers=[monitor])
        return np.column_stack(list(vars(monitor.snapshot.models["Echo"].points).values()))

    assert points(7) == pytest.approx(points(1_000), abs=1e-9)


def scores_with_mean(*stretches):
    rng = np.random.default_rng(3)
    return np.concatenate([0.5 * (rng.random(posts) < 2 * mean) for posts, mean in stretches])


def test_a_lasting_fall_raises_an_alarm_however_the_scores_are_cut():
    scores = scores_with_mean((20_000, 0.2), (20_000, 0.1))
    (alarm,) = DriftDetector().alarms(scores)
    assert 20_000 < alarm < 22_500
    detector, cuts = DriftDetector(), range(0, len(scores), 777)
    assert [cut + at for cut in cuts for at in detector.alarms(scores[cut : cut + 777])] == [alarm]


def test_neither_a_rise_nor_a_burst_of_misses_raises_an_alarm():
    assert DriftDetector().alarms(scores_with_mean((20_000, 0.1), (20_000, 0.3))) == []
    assert DriftDetector().alarms(scores_with_mean(*[(5_000, 0.2), (300, 0)] * 8)) == []


def test_a_detector_that_is_saved_and_loaded_raises_the_same_alarms(monkeypatch):
    monkeypatch.setattr(drift, "MOST_BLOCKS", 512)
    scores = scores_with_mean((40_000, 0.2), (9_000, 0.1), (9_000, 0.3), (9_000, 0.1))
    found, saved = [], DriftDetector().save()
    for start in range(0, len(scores), 999):
        (detector := DriftDetector()).load(saved)
        found += [start + at for at in detector.alarms(scores[start : start + 999])]
        saved = detector.save()
        assert len(saved["means"]) < 512
    assert found == DriftDetector().alarms(scores)
    assert len(found) == 2


def marks(source):
    monitor = Monitor()
    stream.evaluate(source, ["mp_ur"], observers=[monitor])
    return monitor.snapshot.models["mp_ur"].marks.posts.tolist()


def test_a_fast_stream_that_is_digested_on_the_side_ends_with_the_same_figures(monkeypatch):
    def last_point(many_posts):
        monkeypatch.setattr("tagstream.stream.monitor.monitor._MANY_POSTS", many_posts)
        stream.evaluate(Arrivals(some_posts(3_000), 100), "mp_ur", observers=[monitor := Monitor()])
        assert monitor.snapshot.timings.predict["mp_ur"].count == 3_000
        return monitor.snapshot.models["mp_ur"].points.rolling[-1]

    monkeypatch.setattr("tagstream.stream.evaluation.TICK_SECONDS", 0)
    monkeypatch.setattr("tagstream.stream.monitor.monitor._REFRESH_SECONDS", 0)
    assert last_point(0) == pytest.approx(last_point(10**9))


def test_a_planted_drift_is_marked_soon_after_it():
    first, *_ = marks(PlantedDrift(replay.Synthetic(30_000), 20_000))
    assert 20_000 < first < 23_000


def test_a_bursty_real_stream_raises_no_alarm(data):
    assert marks(replay.read(data / "hetrec-movielens-2k/user_taggedmovies-timestamps.dat")) == []


def test_a_costly_size_is_measured_seldom():
    class Costly:
        walks = 0

        def state_bytes(self):
            self.walks += 1
            return sum(range(2_000_000))

    sizes = StateSizes({"costly": (runner := Costly())})
    for _ in range(100):
        sizes.measure_if_due()
    assert runner.walks == 1


def sample(seconds, posts, lag=None):
    return timeline.Sample(seconds, int(posts), 0, lag, Durations())


def test_a_long_timeline_stays_short_and_keeps_its_rate_and_worst_lag():
    kept = timeline.Timeline(sample(0, 0))
    for step in range(1, 2_000):
        kept.add(sample(step / 2, step * 50, 999 if step == 701 else 1), is_last=step == 1_999)
    columns = dict(zip(timeline.COLUMNS, kept.rows.T, strict=True))
    assert len(kept.rows) < timeline.MOST_ROWS
    assert (columns["seconds"][-1], columns["lag"].max()) == (999.5, 999)
    assert columns["posts"] == pytest.approx(100)


@pytest.mark.parametrize("rate", [0.1, 0.4, 3, 800])
def test_a_rate_is_steady_however_low_and_falls_when_posts_stop(rate):
    kept = timeline.Timeline(sample(0, 0))
    for seconds in np.arange(0.51, 190, 0.51):
        kept.add(now := sample(seconds, 1 + rate * min(seconds, 120)))
        if seconds < 1 / rate:
            assert kept.rate(now) is None
        elif 25 < seconds < 120:
            assert kept.rate(now) == pytest.approx(rate, rel=0.08)
        elif seconds > (124 if rate == 800 else 182):
            assert kept.rate(now) == 0
