"""Streams on which a careless model's cost a post would grow."""

import random

from tagstream.posts.durations import DAY
from tagstream.posts.post import MAX_TAGS, Post


def unique_tags(count, time_of, resource=None):
    """One user's posts, each with a tag of its own."""
    tags = random.Random(0).sample(range(10**8), count)
    return [
        Post("u", resource or f"r{n:08}", time_of(n), (f"t{tag}",)) for n, tag in enumerate(tags)
    ]


TIED = {
    "an import on two dates": lambda count: unique_tags(count, lambda n: 2 * n // count * DAY),
    "all different tags": lambda count: unique_tags(count, lambda n: 60 * DAY * n // count),
    "one user on one resource": lambda count: unique_tags(count, lambda n: 60 * n, "r"),
}


def wide_posts(count):
    """Posts with as many tags as are allowed, and a long title, all of them new."""
    return [
        Post(
            f"u{n % 3}",
            f"r{n % 7}",
            60 * n,
            tuple(f"t{n}-{tag:03}" for tag in range(MAX_TAGS)),
            " ".join(f"w{n}x{word}" for word in range(32)),
        )
        for n in range(count)
    ]
