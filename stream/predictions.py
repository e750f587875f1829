"""Each scored post with what every model recommended for it."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import BinaryIO

import orjson

from tagstream.posts import wire
from tagstream.stream.evaluation import Evaluation
from tagstream.stream.observer import Observer, Step


def prediction_lines(step: Step) -> list[bytes]:
    """The post in the wire format, plus `recommended`, and `late` if it was."""
    names = list(step.plays)
    lists = zip(*(play.recommended(slice(None)) for play in step.plays.values()), strict=True)
    return [
        b'%b,"recommended":%b%b}'
        % (post[:-1], orjson.dumps(dict(zip(names, tags, strict=True))), b',"late":true' * late)
        for post, tags, scored, late in zip(
            wire.encode(step.batch), lists, step.scored.tolist(), step.late.tolist(), strict=True
        )
        if scored or late
    ]


class PredictionsFile(Observer):
    """Writes JSON Lines, in stream order."""

    def __init__(self, path: str | PathLike[str]) -> None:
        self.path = Path(path)
        self._file: BinaryIO | None = None

    def start(self, evaluation: Evaluation) -> None:
        self._file = self.path.open("wb")

    def observe(self, step: Step) -> None:
        if self._file:
            self._file.write(b"\n".join([*prediction_lines(step), b""]))

    def tick(self, evaluation: Evaluation) -> None:
        if self._file:
            self._file.flush()

    def close(self) -> None:
        if self._file:
            self._file.close()


class PredictionsSink(Observer):
    """Hands each round's lines to a function, such as one that sends them to a topic."""

    def __init__(self, take: Callable[[list[bytes]], object]) -> None:
        self.take = take

    def observe(self, step: Step) -> None:
        self.take(prediction_lines(step))
