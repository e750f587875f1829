import numpy as np
import pytest
from scipy import stats

from tagstream.posts.errors import InputError
from tagstream.posts.post import Post
from tagstream.replay.options import Pace
from tagstream.replay.pacing import Schedule, paced
from tagstream.replay.replayer.through import through_kafka
from tagstream.replay.timetable import Timetable, fitted
from tagstream.transport.settings import Endpoint
from tests.support.kafka import Listed, everything, some_posts


def offsets(posts, **options):
    pace = Pace(**options)
    return Timetable.of(pace, pace.rate).offsets(np.arange(posts))


def each_second(times, seconds):
    return np.histogram(times + 1e-9, np.arange(seconds + 1) * (1 - 1e-12))[0].tolist()


def test_stages_ramp_and_pause_and_the_last_rate_is_held():
    times = offsets(2_000, stages="100:2s,100-300:2s,0:1s,40:1s")
    assert each_second(times, 8) == [100, 100, 150, 250, 0, 40, 40, 40]


def test_stages_that_end_at_nothing_start_over():
    assert each_second(offsets(1_000, stages=["0-200:1s", "200-0:2s"]), 5) == [
        100,
        150,
        50,
        100,
        150,
    ]


def test_bursts_recur():
    assert each_second(offsets(999, rate=10, burst="90:1s/3s"), 7) == [10, 10, 90, 10, 10, 90, 10]


def test_the_daily_rhythm_is_scaled_to_the_mean_rate():
    hours = [1, 1, 1, 2, 25, 25, 25, 26]
    source = Listed([Post("u", "r", -86_400 + hour * 3_600.0, ("a",)) for hour in hours])
    pace = fitted(Pace(rate=10, rhythm="24s"), source)
    times = Timetable.of(pace, pace.rate).offsets(np.arange(999))
    assert each_second(times, 27) == [0, 180, 60, *[0] * 22, 180, 60]
    with pytest.raises(InputError, match="times of day"):
        paced(
            Listed([Post("u", "r", 86_400.0 * day, ("a",)) for day in range(9)]), Pace(9, rhythm=9)
        )


def test_poisson_gaps_are_exponential_and_seeded():
    times = offsets(50_000, rate=200, arrivals="poisson", seed=3)
    gaps = np.diff(times)
    assert stats.kstest(gaps, "expon", (0, 1 / 200)).pvalue > 0.01
    assert abs(np.corrcoef(gaps[1:], gaps[:-1])[0, 1]) < 0.02
    assert (offsets(99, rate=200, arrivals="poisson", seed=3) == times[:99]).all()
    assert (offsets(99, rate=200, arrivals="poisson", seed=4) != times[:99]).all()


@pytest.mark.parametrize("arrivals", ["even", "poisson"])
@pytest.mark.parametrize(
    "shape", [{"stages": "0-900:3s,900-70:9s"}, {"rate": 70, "burst": "0:1s/3s"}]
)
def test_the_schedule_is_that_of_the_numbers_however_they_are_cut(shape, arrivals):
    pace, times = Pace(**shape, arrivals=arrivals), offsets(20_000, **shape, arrivals=arrivals)
    schedule, timetable = Schedule(pace), Timetable.of(pace, pace.rate)
    planned = np.concatenate([schedule.plan(np.zeros(size)) for size in (1, 16_000, 7, 3_992)])
    assert np.allclose(planned - planned[0], times - times[0], 0, 1e-5)
    for seconds in (200.003, 0.501, 7.7001):
        assert timetable.due_before(seconds) == np.count_nonzero(times < seconds)
    assert not pace.flat_out and Pace.of(**pace.to_dict()) == pace


def test_a_replay_through_kafka_follows_the_rhythm(cluster):
    posts = [Post("u", f"r{n}", 3_600.0 * (n >= 30), ("a",)) for n in range(40)]
    with through_kafka(Listed(posts), Endpoint(cluster.address), Pace(500, rhythm=0.08)) as topic:
        planned = everything(topic).extra("planned")
    assert planned[30] - planned[0] == pytest.approx(0.08 / 24, abs=1e-5)


def test_a_shaped_source_sends_nothing_early():
    batch = everything(paced(Listed(some_posts(100)), Pace(stages="0-4000:50ms")))
    planned = batch.extra("planned")
    assert planned[25] - planned[0] == pytest.approx(0.025, abs=1e-5)
    assert (batch.extra("sent") >= planned).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"stages": "100"}, "not a stage"),
        ({"stages": "0:5s"}, "rate above 0"),
        ({"stages": "-5:5s"}, "not a number"),
        ({"stages": "5:0s"}, "longer than 0"),
        ({"stages": "5:5s", "rate": 5}, "does not go with --stages"),
        ({"burst": "5:1s/2s"}, "needs --rate"),
        ({"burst": "5:2s/2s", "rate": 1}, "shorter"),
        ({"burst": "5:1s/2s", "rate": 1, "rhythm": 9}, "does not go with --burst"),
        ({"arrivals": "poisson", "speed": 2}, "needs --rate or --stages"),
    ],
)
def test_bad_shape(options, message):
    with pytest.raises(InputError, match=message):
        Pace(**options)
