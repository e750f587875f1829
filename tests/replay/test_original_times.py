import pytest

from tagstream.posts.errors import InputError
from tagstream.posts.fields.times import Clock
from tagstream.replay.replayer.original import row as rows
from tagstream.replay.replayer.original.times import TimeMover

DAY = 86_400


def moved(text, seconds, *others, paths=(("t",),), **clock):
    mover = TimeMover([*paths], Clock(**clock))
    for one in (text, *others):
        mover.learn(rows.loads(one))
    mover.move(row := rows.loads(text), seconds)
    return rows.dumps(row).decode(), mover.step


@pytest.mark.parametrize(
    ("before", "after", "clock"),
    [
        ("1580475600", "1583154061", {}),
        ("1580475600.250", "1583154061.250", {}),
        ('"1580475600123"', '"1583154061123"', {}),
        ("1580475600123456789", "1583154061123456789", {}),
        ('"1,580,475,600"', '"1,583,154,061"', {}),
        ("1000", "2678462000", {"unit": "ms"}),
        ("20200131130000", "20200302130101", {}),
        ('"2020-01-31T13:00:00Z"', '"2020-03-02T13:01:01Z"', {}),
        ('"2020-01-31 23:59:00.120000000-05:30"', '"2020-03-03 00:00:01.120000000-05:30"', {}),
        ('"20200131T130000+0100"', '"20200302T130101+0100"', {}),
        ('"31.01.2020 13:00:00"', '"02.03.2020 13:01:01"', {"day_first": True}),
        ('"1/31/20 11:59:00 PM"', '"3/03/20 12:00:01 AM"', {"day_first": False}),
        ('"Fri Jan 31 13:00:00 +0000 2020"', '"Mon Mar 02 13:01:01 +0000 2020"', {}),
        ('"Fri, 31 Jan 2020 13:00:00 GMT"', '"Mon, 02 Mar 2020 13:01:01 GMT"', {}),
        ('"January 31st, 2020 1:00:00 pm EST"', '"March 02nd, 2020 1:01:01 pm EST"', {}),
        ('"31/Jan/20 13:00:00"', '"02/Mar/20 13:01:01"', {}),
        ('"2020:031 13:00:00"', '"2020:062 13:01:01"', {"format": "%Y:%j %H:%M:%S"}),
        ('"31012020 130000"', '"02032020 130101"', {"format": "%d%m%Y %H%M%S"}),
    ],
)
def test_a_time_keeps_its_spelling(before, after, clock):
    row = '{"n":1.10,"t":%s,"big":123456789012345678901234567890}'
    assert moved(row % before, 31 * DAY + 61, **clock) == (row % after, 1)


def test_other_rows_show_whether_numbers_are_padded():
    text, _ = moved('{"t":"12/25/2020"}', 10 * DAY, '{"t":"3/4/2020"}', day_first=False)
    assert text == '{"t":"1/4/2021"}'


def test_coarse_times_move_in_coarse_steps():
    assert moved('{"t":"2020-01-31"}', DAY) == ('{"t":"2020-02-01"}', DAY)
    assert moved('{"t":"2020-01-31 10:00"}', 60) == ('{"t":"2020-01-31 10:01"}', 60)
    assert moved('{"t":43861.5}', DAY, unit="days") == ('{"t":43862.5}', DAY)


def test_a_date_beside_a_time_of_day():
    text, _ = moved('{"d":"2020-01-31","t":"23:59:59"}', 1, paths=[("d",), ("t",)])
    assert text == '{"d":"2020-02-01","t":"00:00:00"}'


def test_a_form_that_cannot_be_written_is_refused():
    with pytest.raises(InputError, match="cannot be rewritten"):
        moved('{"t":"2020-W05-5"}', DAY)
