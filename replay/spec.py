"""Descriptions of which posts to read, and of how to replay them."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import combinations
from pathlib import Path
from typing import Any, Self

from tagstream.posts.errors import InputError
from tagstream.posts.options import (
    ADDRESS,
    DURATION,
    Kind,
    Options,
    one_of,
    option,
    path,
    seed_option,
)
from tagstream.replay.options import Pace, Protocol, ReadOptions
from tagstream.replay.replayer.original.options import Original
from tagstream.replay.suite_files import SUITE_OPTIONS
from tagstream.transport.settings import Endpoint, Sending

_FILE = Kind("FILE", lambda value: value if isinstance(value, str) else str(path().parse(value)))


@dataclass(frozen=True)
class DataSpec(Options):
    """A dataset, and how it is read."""

    file: str | None = option(None, _FILE, "A file, folder or archive, or - for standard input.")
    seed: int = seed_option()
    reading: ReadOptions = field(default_factory=ReadOptions)

    def protect(self, read: Iterable[os.stat_result] = ()) -> list[os.stat_result]:
        """Refuse an output that is an input, such as those just `read`, or another output.

        Returns all the inputs.
        """
        known = self.definitions()
        paths = {n: Path(v) for n, v in self.given().items() if n == "file" or isinstance(v, Path)}
        outputs = {known[n].flag: paths.pop(n) for n in list(paths) if known[n].is_output}
        inputs = [*read, *(file.stat() for file in paths.values() if file.is_file())]
        for flag, file in outputs.items():
            if file.is_file() and any(os.path.samestat(file.stat(), used) for used in inputs):
                raise InputError(f"{flag} would overwrite the input, {file}")
        for (first, file), (second, other) in combinations(outputs.items(), 2):
            if file.resolve() == other.resolve() and (file.is_file() or not file.exists()):
                raise InputError(f"{second} would overwrite {file}, which is for {first}")
        return inputs


@dataclass(frozen=True)
class TrafficSpec(DataSpec):
    """A dataset as traffic: which posts are scored, how fast they go, and through what."""

    heading = Protocol.heading

    suite: str | None = option(
        None,
        one_of(*SUITE_OPTIONS),
        "Run that paper's experiment. Any option that you give beats its choice.",
    )
    protocol: Protocol = field(default_factory=Protocol)
    pace: Pace = field(default_factory=Pace)
    kafka: Endpoint = field(default_factory=Endpoint)
    sending: Sending = field(default_factory=Sending)

    @classmethod
    def among(cls, values: Mapping[str, Any]) -> Self:
        return super().among(SUITE_OPTIONS.get(str(values.get("suite")), {}) | dict(values))


@dataclass(frozen=True)
class ReplaySpec(TrafficSpec):
    """What `tagstream replay` and `replay.send` take."""

    heading = "Watching"

    listen: str | None = option(None, ADDRESS, "Serve the replayer's /metrics here.")
    linger: float = option(0.0, DURATION, "Keep serving this long at the end.", needs="listen")
    own_rows: Original = field(default_factory=Original)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.own_rows.original:
            changing = "sample_users", "drop_tags", "core", "merge_within", "suite", "pack"
            roles = Protocol.definitions().keys() - {"seed"}
            self.refuse("is not for --original, which sends rows as they are", *changing, *roles)
