"""Rounds, written down as they pass and read back later as long columns.

A round of one post leaves no time for arithmetic, and keeping thousands of rounds would make the
garbage collector pause. So each column's bytes are appended to a file, in memory or on disk.
"""

import struct
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from io import BytesIO
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from tagstream.stream.observer import Step

_SPAN = struct.Struct("ddd")
_UNKNOWN = struct.pack("d", np.nan)
_POST_TYPES = (bool, bool, np.float64, np.float64, np.float64, "3f8", np.int32, np.int32)


@dataclass(frozen=True)
class Work:
    """A model's columns: the first two for each post, the last for each post learned."""

    outcomes: NDArray[np.int64]
    predicting: NDArray[np.int64]  # nanoseconds
    learning: NDArray[np.int64]

    @property
    def predicted(self) -> NDArray[np.bool_]:
        return np.asarray((self.outcomes != 0) & (self.predicting > 0))


@dataclass(frozen=True)
class Rounds:
    """The columns of many `Step`s, end to end."""

    scored: NDArray[np.bool_]
    late: NDArray[np.bool_]
    stream_times: NDArray[np.float64]
    planned: NDArray[np.float64]  # NaN for a post that was sent on no schedule
    sent: NDArray[np.float64]
    spans: NDArray[np.float64]  # when the round before finished, and this one started and finished
    history: NDArray[np.int32]
    learned_history: NDArray[np.int32]
    work: dict[str, Work]


class Notes:
    def __init__(self, models: Iterable[str], new_file: Callable[[], IO[bytes]] = BytesIO) -> None:
        self._models = list(models)
        self._types: list[Any] = [*_POST_TYPES, *[np.int64] * 3 * len(self._models)]
        self._files = [new_file() for _ in self._types]
        self._finished = 0.0

    def take(self, step: Step) -> None:
        posts, context = len(step.scored), step.context
        schedule = step.batch.extra("planned"), step.batch.extra("sent")
        columns = [
            step.scored.tobytes(),
            step.late.tobytes(),
            step.stream_times.tobytes(),
            *(_UNKNOWN * posts if times is None else times.tobytes() for times in schedule),
            _SPAN.pack(self._finished, step.started, step.finished) * posts,
            context.history.tobytes(),
            context.learned_history.tobytes(),
        ]
        for output in step.outputs.values():
            arrays = output.outcomes, output.predict_nanoseconds, output.learn_nanoseconds
            columns += [array.tobytes() for array in arrays]
        for file, column in zip(self._files, columns, strict=True):
            file.write(column)
        self._finished = step.finished

    def drain(self, rows: int = 1 << 18) -> Iterator[Rounds]:
        """Everything noted, in pieces of at most so many rows. It is then forgotten."""
        for file in self._files:
            file.truncate()
            file.seek(0)
        while True:
            columns: list[Any] = [
                np.frombuffer(file.read(rows * np.dtype(kind).itemsize), kind)
                for file, kind in zip(self._files, self._types, strict=True)
            ]
            if not any(map(len, columns)):
                break
            shared, own = columns[: len(_POST_TYPES)], columns[len(_POST_TYPES) :]
            work = {name: Work(*own[3 * n : 3 * n + 3]) for n, name in enumerate(self._models)}
            yield Rounds(*shared, work=work)  # type: ignore[misc]
        for file in self._files:
            file.seek(0)

    def close(self) -> None:
        for file in self._files:
            file.close()
