"""What has been counted of one partition. It moves with the partition from worker to worker."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from tagstream.stream.runners.base import Saved
from tagstream.stream.scoring.scoreboard import Scoreboard
from tagstream.stream.settings import RollingWindow


@dataclass
class PartitionScores:
    """The scores of a partition's first `posts` posts, which are never scored again."""

    top: int
    posts: int = 0
    late: int = 0
    rejected: int = 0

    counts: dict[str, int] = field(default_factory=dict)
    """Its part of the source's `counts`."""

    whole_posts: int = 0
    """How many posts of the whole stream the `whole` models have scored, if they are kept here."""

    ended_at: int | None = None
    """The partition's end offset, if its owner came to the end of the stream."""

    source: dict[str, Any] = field(default_factory=dict)
    """What the stream said of itself: its name, its caveats, and the rows its replayer rejected."""

    boards: dict[int, Scoreboard] = field(default_factory=dict)
    """By the model's position among the group's models."""

    @property
    def progress(self) -> tuple[int, ...]:
        """Of two workers' scores for a partition, those with more of this are believed."""
        ended_at = -1 if self.ended_at is None else self.ended_at
        return self.posts, self.whole_posts, self.rejected, sum(self.counts.values()), ended_at

    def raise_counts(self, counts: Mapping[str, int]) -> None:
        """Every owner counts from the partition's start, so the highest count is the right one."""
        self.counts = dict(Counter(self.counts) | Counter(counts))

    def board(self, place: int) -> Scoreboard:
        if place not in self.boards:
            self.boards[place] = Scoreboard(self.top, RollingWindow(1))
        return self.boards[place]

    def save(self) -> Saved:
        return vars(self) | {"boards": [[n, board.save()] for n, board in self.boards.items()]}

    @classmethod
    def load(cls, saved: Saved) -> "PartitionScores":
        scores = cls(**{name: value for name, value in saved.items() if name != "boards"})
        for place, board in saved["boards"]:
            scores.board(place).load(board)
        return scores
