"""The tags that a prediction could have known about."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

HEAD_SHARE = 0.2


class Past(Mapping[str, int]):
    """How many of the learned posts carry each tag: 0 if none does. Tags are in order of first use.

    `posts` is how many posts have been learned.
    """

    def __init__(self, counts: Iterable[tuple[str, int]] = (), posts: int = 0) -> None:
        self._counts, self.posts = dict(counts), posts
        self._tags_with_at_least: dict[int, int] = {}
        for count in self._counts.values():
            for reached in range(1, count + 1):
                self._tags_with_at_least[reached] = self._tags_with_at_least.get(reached, 0) + 1

    def __getitem__(self, tag: str) -> int:
        return self._counts.get(tag, 0)

    def __contains__(self, tag: object) -> bool:
        return tag in self._counts

    def __iter__(self) -> Iterator[str]:
        return iter(self._counts)

    def __len__(self) -> int:
        return len(self._counts)

    def get(self, tag: str, default: Any = None) -> Any:
        return self._counts.get(tag, default)

    def learn(self, tags: Iterable[str]) -> None:
        counts, with_at_least = self._counts, self._tags_with_at_least
        self.posts += 1
        for tag in tags:
            counts[tag] = count = counts.get(tag, 0) + 1
            with_at_least[count] = with_at_least.get(count, 0) + 1

    def surprise(self, tag: str) -> float:
        """In bits, with one more post that carries the tag, so that it is finite for a new one."""
        return math.log2((self.posts + 1) / (self._counts.get(tag, 0) + 1))

    def popularity(self, tag: str) -> str:
        """`head` if at most a fifth of the tags are used as often or more, `tail`, or `unseen`."""
        if not (count := self._counts.get(tag)):
            return "unseen"
        is_head = self._tags_with_at_least[count] / len(self._counts) <= HEAD_SHARE
        return "head" if is_head else "tail"
