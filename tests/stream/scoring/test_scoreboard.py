import random
from collections import Counter

import numpy as np
import pytest

from tagstream.posts import InputError
from tagstream.stream.scoring.scoreboard import RollingWindow, Scoreboard


@pytest.mark.parametrize("window", ["1", "25", "1000", "3s", "40s"])
def test_rolling_counts_equal_a_recount(window):
    chance, window = random.Random(0), RollingWindow.parse(window)
    board, seen, now = Scoreboard(10, window), [], 0.0
    for _ in range(200):
        new = [
            (now := now + chance.choice([0, 1]), chance.randrange(9)) for _ in range(size(chance))
        ]
        seen += new
        board.note(np.array([t for t, _ in new]), np.array([o for _, o in new], np.int64), now)
        if chance.random() < 0.4:
            by_time = [pair for pair in seen if now - pair[0] < window.size]
            inside = by_time if window.by_time else seen[-int(window.size) :]
            assert board.rolling.counts == Counter(outcome for _, outcome in inside)
            assert board.total.counts == Counter(outcome for _, outcome in seen)


def size(chance):
    return chance.choice([0, 1, 1, 5, 60])


def test_two_posts_with_one_timestamp_both_enter_a_time_window():
    board = Scoreboard(10, RollingWindow.parse("1m"))
    board.note(np.array([5.0, 5.0]), np.array([1, 2]), 5.0)
    assert board.rolling.scored == 2


def test_time_window_empties_as_the_stream_moves_on():
    board = Scoreboard(10, RollingWindow.parse("1m"))
    board.note(np.array([5.0]), np.array([1]), 5.0)
    board.note(np.empty(0), np.empty(0, np.int64), 65.0)
    assert (board.rolling.scored, board.rolling.mean("f1@5"), board.total.scored) == (0, None, 1)


@pytest.mark.parametrize("text", ["0", "-3", "1.5", "0s", "soon", ""])
def test_bad_window(text):
    with pytest.raises(InputError):
        RollingWindow.parse(text)
