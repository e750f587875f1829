"""Kowald's Fig. 1: how fast a user's tags and topics drift away from those of their last post."""

import math
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from tagstream.posts.post import Post
from tagstream.posts.source import Source
from tagstream.stream.findings.table import Column, Table, count_column, figure_column

LAGS = 100

Vector = Mapping[str, float]


def similarity_by_lag(source: Source, topics: Sequence[int], seed: int = 0) -> Table:
    """The mean cosine between each user's last post and the one `Lag` posts before it.

    It describes and predicts nothing, so as in the paper the topics are fitted on all posts.
    """
    latest: defaultdict[str, deque[Post]] = defaultdict(lambda: deque(maxlen=LAGS + 1))
    given_topics = False
    for post in source:
        latest[post.user].appendleft(post)
        given_topics |= bool(post.topics)
    histories = [list(posts) for posts in latest.values() if len(posts) > 1]
    users = np.bincount([lag for posts in histories for lag in range(len(posts) - 1)])

    def means(describe: Callable[[Post], Vector]) -> list[float]:
        sums = np.zeros(len(users))
        for last, *earlier in (map(describe, posts) for posts in histories):
            sums[: len(earlier)] += [cosine(last, vector) for vector in earlier]
        return list(map(float, sums / users))

    series = {"Tags": means(lambda post: dict.fromkeys(post.tags, 1.0))}
    if given_topics:
        series["Given topics"] = means(lambda post: dict(post.topics))
    else:
        series |= {f"{count} topics": means(_fitted(source, count, seed)) for count in topics}
    return Table(
        "Similarity to the user's last post",
        [Column("Lag", str), count_column("Users"), *map(figure_column, series)],
        list(zip(range(1, len(users) + 1), users.tolist(), *series.values(), strict=True)),
    )


def cosine(first: Vector, second: Vector) -> float:
    product = sum(first[key] * second[key] for key in sorted(first.keys() & second.keys()))
    return product and product / (math.hypot(*first.values()) * math.hypot(*second.values()))


def _fitted(posts: Iterable[Post], topics: int, seed: int) -> Callable[[Post], Vector]:
    from tagstream.models.topic_model import TopicModel

    model = TopicModel(topics, seed)
    for post in posts:
        model.learn_one(post.to_query(), post.tags)
    return lambda post: model.transform_one(post.to_query())
