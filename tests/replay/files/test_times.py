"""Columns of times."""

import pytest

from tagstream.posts import InputError
from tagstream.replay.files import read

NOON = 1_587_297_600  # on 19 April 2020


@pytest.fixture
def times(file):
    def read_times(*values, **options):
        rows = "".join(f'u,r{n},a,"{value}"\n' for n, value in enumerate(values))
        return [post.time for post in read(file("user,item,tag,when\n" + rows), **options, **WHEN)]

    return read_times


WHEN = {"time_field": "when"}


@pytest.mark.parametrize(
    "spelling",
    [
        *(NOON * 10**power for power in (0, 3, 6, 9)),
        *("1587297600.0", "1587297600,0", "1,587,297,600", "1.587.297.600", "1.5872976e9"),
        *("2020-04-19T12:00:00Z", "2020-04-19 12:00", "2020-04-19 14:00:00.000+02"),
        *("2020-04-19 12:00:00 UTC", "2020/04/19 12:00:00", "20200419120000", "20200419T120000Z"),
        *("19/04/2020 12:00", "4/19/2020 12:00:00 PM", "19.04.2020, 12:00", "4/19/20 12:00"),
        *("19 April 2020 12:00", "Apr 19, 2020 8:00 AM EDT", "Sun, 19 Apr 2020 13:00:00 +0100"),
        "Sun Apr 19 2020 14:00:00 GMT+0200 (Central European Summer Time)",
    ],
)
def test_every_spelling_gives_the_same_time(times, spelling):
    assert times(spelling) == [NOON]


def test_fractions_are_the_same_in_every_spelling(times):
    spellings = [
        NOON * 1000 + 383,
        f"{NOON}.383",
        "2020-04-19T12:00:00.383",
        "19.4.2020 12:00:00.383",
    ]
    assert {times(spelling)[0] for spelling in spellings} == {NOON + 0.383}


def test_the_unit_is_stated_and_implausible_dates_are_reported(times, notices):
    assert times(NOON * 1000, -428_720_400_000) == [-428_720_400, NOON]
    assert "times in milliseconds" in notices.text
    assert "Implausible dates, before 1990 or in the future, on 1 of 2 posts" in notices.text


def test_a_wrong_unit_does_not_pass_in_silence(times, notices):
    with pytest.raises(InputError, match=r"line 2: .*--time-unit"):
        times(NOON * 1000, time_unit="s")
    times(NOON, time_unit="ms")
    assert "Implausible dates" in notices.text


@pytest.mark.parametrize("values", [(NOON, NOON, NOON * 1000), (NOON * 1000, NOON * 1000, NOON)])
def test_mixed_units_are_refused(times, values):
    with pytest.raises(InputError, match=r"line 4: .* looks like .*--time-unit"):
        times(*values)


def test_day_and_month_are_not_guessed(times):
    with pytest.raises(InputError, match=r"'when'.*'03/04/2020'.*--day-first or --month-first"):
        times("04/04/2020", "03/04/2020", skip_bad=True)
    assert times("03/04/2020", day_first=True) == times("2020-04-03") == times("03.04.2020")
    assert times("03/04/2020", day_first=False) == times("2020-03-04")
    with pytest.raises(InputError, match="no date with the day first"):
        times("13/04/2020", "04/13/2020")


@pytest.mark.usefixtures("any_size")
def test_the_last_row_can_settle_the_spelling(times):
    assert times(*["03/04/2020"] * 40, "04/19/2020")[:1] == times("2020-03-04")
    assert times(*[5000] * 40, NOON * 1000)[0] == 5


def test_spreadsheet_days_are_told_from_small_times(times):
    with pytest.raises(InputError, match="--time-unit days"):
        times(43940.5)
    assert times(43940.5, time_unit="days") == [NOON]
    assert times(1, 2.5, 40_000) == [1, 2.5, 40_000]


@pytest.mark.parametrize(
    "text",
    [
        "12:00:05",
        "April 2020",
        "2020-02-30",
        "0000-00-00 00:00:00",
        "2020-04-19 12:00 IST",
        "1e999",
    ],
)
def test_no_part_of_a_time_is_made_up(times, text):
    with pytest.raises(InputError, match="line 3"):
        times("2020-04-19", text)
