from collections import Counter
from itertools import pairwise

import numpy as np
import pytest

from tagstream import stream
from tagstream.posts import InputError, Post
from tagstream.replay import Synthetic

SHAPES = [
    {},
    {"users": 1},
    {"resources": 1, "shared": 1},
    {"tags": 1},
    {"resolution": 86_400 * 30},
    {"words": 0, "days": 0.01},
]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("count", [1, 20_000])
def test_posts_are_valid_and_in_stream_order(shape, count):
    posts = list(Synthetic(count, **shape))
    assert len(posts) == count
    assert posts == sorted(posts, key=lambda post: (post.time, post))
    assert all(Post.from_record(post.to_record()) == post for post in posts)


def test_seed_decides_everything():
    assert list(Synthetic(500, seed=1)) == list(Synthetic(500, seed=1)) != list(Synthetic(500))


def test_users_tags_and_gaps_are_heavy_tailed():
    posts = list(Synthetic(30_000))
    users = Counter(post.user for post in posts)
    for counts in (users, Counter(tag for post in posts for tag in post.tags)):
        assert max(counts.values()) > 10 * np.median(list(counts.values()))
    busiest = users.most_common(1)[0][0]
    gaps = [b - a for a, b in pairwise(post.time for post in posts if post.user == busiest)]
    assert np.mean(gaps) > 20 * np.median(gaps)


def test_recency_and_resources_both_help():
    result = stream.evaluate(Synthetic(20_000), ["mp", "mp_u", "bll", "bll_c"])
    scores = [figures["f1@5"] for figures in result.models.values()]
    assert scores == sorted(set(scores))
    assert result.synthetic


@pytest.mark.parametrize("shape", [{"posts": 0}, {"users": -1}, {"shared": 2}, {"days": 0}])
def test_impossible_shape(shape):
    with pytest.raises(InputError):
        Synthetic(**shape)
