"""Options for watching a run."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from tagstream.cli.options.group import option_group

if TYPE_CHECKING:
    from tagstream.stream.observer import Observer


@dataclass(frozen=True)
class Watching:
    @contextmanager
    def open(self) -> "Iterator[list[Observer]]":
        """Take the port and give the observers. On leaving, linger if asked to."""
        yield []


watching_options = option_group("watching", Watching)
