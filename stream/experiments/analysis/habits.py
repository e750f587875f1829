"""Yin's Fig. 1(a) and (c) to (f): what users tag, how long they keep at it, and when."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from tagstream.models.tim import TIM
from tagstream.posts.durations import DAY
from tagstream.posts.errors import InputError
from tagstream.posts.post import Post
from tagstream.posts.source import Source
from tagstream.stream.findings.table import Column, Table, count_column, figure_column

TRACKED_TAGS = 20
MOMENTS = 300


@dataclass(slots=True)
class Habits:
    """One user's posts in sum. A run is a stretch of consecutive posts with a tag."""

    posts: int = 0
    tags: Counter[str] = field(default_factory=Counter)
    runs: int = 0
    lifetime: float = 0.0
    last_time: float = 0.0
    last_tags: tuple[str, ...] = ()

    def add(self, post: Post) -> None:
        continued = len(set(post.tags).intersection(self.last_tags))
        self.runs += len(post.tags) - continued
        self.lifetime += continued * (post.time - self.last_time)
        self.last_time, self.last_tags = post.time, post.tags
        self.posts += 1
        self.tags.update(post.tags)


def habits_by_user(source: Source) -> dict[str, Habits]:
    users: defaultdict[str, Habits] = defaultdict(Habits)
    for post in source:
        users[post.user].add(post)
    return dict(sorted(users.items()))


def tags_against_posts(users: dict[str, Habits]) -> Table:
    return Table(
        "Tags against posts, for each user",
        [Column("User"), *map(count_column, ["Posts", "Distinct tags", "Assignments"])],
        [[name, user.posts, len(user.tags), user.tags.total()] for name, user in users.items()],
    )


def tag_lifetimes(users: dict[str, Habits]) -> Table:
    """The mean lifetime of each user's runs, which is the personal term of `tim_user`."""
    return Table(
        "Users' mean tag lifetimes",
        [Column("User"), count_column("Runs"), figure_column("Days")],
        [[name, user.runs, user.lifetime / user.runs / DAY] for name, user in users.items()],
    )


def interests_over_time(
    source: Source, users: dict[str, Habits], user: str | None, epsilons: Sequence[float]
) -> Table:
    """P(tag) under `tim:kappa=0` for one user's commonest tags, from the posts before each moment.

    The user is by default the one with the most posts. The moments span the middle 98% of their
    posts, so that one wrong date does not stretch them over decades.
    """
    name = max(users, key=lambda name: users[name].posts) if user is None else user
    if name not in users:
        raise InputError(f"{source.name} has no user {name!r}")
    habits = users[name]
    tracked = sorted(habits.tags, key=lambda tag: (-habits.tags[tag], tag))[:TRACKED_TAGS]
    models = {epsilon: TIM(epsilon=epsilon, kappa=0) for epsilon in epsilons}
    times = [post.time for post in source if post.user == name]
    stray = len(times) // 100
    first, last = times[stray], times[-1 - stray]
    posts = iter(source)
    post = next(posts, None)
    rows = []
    for time in np.linspace(first + 1, last + DAY, MOMENTS).tolist():
        while post and post.time < time:
            query = post.to_query()
            for model in models.values():
                model.learn_one(query, post.tags)
            post = next(posts, None)
        for epsilon, model in models.items():
            logs = model.score_one({"user": name, "resource": "-", "time": time}, len(habits.tags))
            total = np.logaddexp.reduce(list(logs.values()))
            shares = np.exp([logs.get(tag, -np.inf) - total for tag in tracked]).tolist()
            rows += [
                [tag, epsilon, time, share] for tag, share in zip(tracked, shares, strict=True)
            ]
    return Table(
        f"P(tag) over time for the user {name}",
        [
            Column("Tag"),
            Column("Epsilon", "{:g}".format),
            Column("Time", "{:.0f}".format),
            figure_column("P"),
        ],
        rows,
    )
