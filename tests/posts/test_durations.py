import pytest

from tagstream.posts import InputError
from tagstream.posts.durations import format_duration, parse_duration


@pytest.mark.parametrize(
    ("text", "seconds"), [("5ms", 0.005), ("90", 90), (" 1.5 h", 5400), ("30d", 2_592_000), (2, 2)]
)
def test_parse(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "-1s", "5 parsecs", "nan", "1e999", "1M"])
def test_refused(text):
    with pytest.raises(InputError, match="not a duration"):
        parse_duration(text)


def test_format():
    assert list(map(format_duration, [0, 1.234e-6, 0.25, 7200])) == ["0s", "1.23µs", "250ms", "2h"]
