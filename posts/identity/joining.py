"""Suggestions that wait for their posts."""

import heapq
from collections.abc import Mapping
from typing import Any

MOST_WAITING = 250_000
"""Ids. Past this, those whose suggestions are oldest are given up."""

_MOST_FOR_ONE = 16

Suggestion = tuple[float, list[str]]
"""When it was made, and its tags."""


class SuggestionJoin:
    """A post takes the last suggestion of its id that was made `within` seconds up to its tags."""

    def __init__(self, within: float, saved: Mapping[str, Any]) -> None:
        self._within = within
        self._waiting: dict[str, list[Suggestion] | None] = dict(saved.get("waiting", ()))
        """`None` once the post has taken one, so that a copy of that is not left over."""
        self._by_age: list[tuple[float, str]] = [(t, post) for t, post in saved.get("by_age", ())]
        self.unmatched_posts: int = saved.get("unmatched_posts", 0)
        self.given_up: int = saved.get("given_up", 0)

    @property
    def untaken(self) -> int:
        """The ids that have suggestions, but whose posts have taken none so far."""
        return sum(own is not None for own in self._waiting.values())

    def add(self, post: str, made: float, tags: list[str]) -> None:
        if post not in self._waiting:
            self._waiting[post] = []
            heapq.heappush(self._by_age, (made, post))
        if (own := self._waiting[post]) is not None:
            own.append((made, tags))
            if len(own) > _MOST_FOR_ONE:
                own.remove(min(own, key=lambda one: one[0]))
        while len(self._waiting) > MOST_WAITING:
            self._drop_oldest()

    def take(self, post: str, given: float) -> list[str]:
        """The suggestion for a post whose tags were given at this time, or none."""
        own = self._waiting.get(post) or ()
        timely = [one for one in own if 0 <= given - one[0] <= self._within]
        if not timely:
            self.unmatched_posts += 1
            return []
        self._waiting[post] = None
        return max(reversed(timely), key=lambda one: one[0])[1]

    def expire(self, now: float) -> None:
        """Give up the suggestions that are too old for any post from `now` on."""
        while self._by_age and self._by_age[0][0] < now - self._within:
            self._drop_oldest()

    def save(self) -> dict[str, Any]:
        return {
            "waiting": [[post, own and [*map(list, own)]] for post, own in self._waiting.items()],
            "by_age": [*map(list, self._by_age)],
            "unmatched_posts": self.unmatched_posts,
            "given_up": self.given_up,
        }

    def _drop_oldest(self) -> None:
        """An id that has had a newer suggestion since only moves back in the line."""
        made, post = heapq.heappop(self._by_age)
        if (own := self._waiting[post]) and (newest := max(one[0] for one in own)) > made:
            heapq.heappush(self._by_age, (newest, post))
        else:
            self.given_up += self._waiting.pop(post) is not None
