"""Each scored post with what every model recommended for it."""

import bz2
import gzip
import lzma
import os
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tagstream.posts import wire
from tagstream.posts.batch import SCHEMA
from tagstream.posts.errors import InputError
from tagstream.stream.evaluation import Evaluation
from tagstream.stream.findings.measuring import MeasureObserver
from tagstream.stream.observer import Observer, Step
from tagstream.stream.result import Result
from tagstream.stream.scoring.metrics import REPORTED

if TYPE_CHECKING:
    from tagstream.transport.output import Publisher

# These formats allow pieces to follow one another, so the file can be cut back after any round.
_PACKERS: dict[str, Callable[[bytes], bytes]] = {
    ".gz": partial(gzip.compress, compresslevel=4, mtime=0),
    ".bz2": bz2.compress,
    ".xz": partial(lzma.compress, preset=1),
}
_CHECKED_BYTES = 65_536  # at the end of the file, to tell it from another

_OF_POST = ["user", "resource", "time", "tags", "text"]
_KEPT = pa.schema(
    {name: SCHEMA.field(name).type for name in _OF_POST}
    | {"late": pa.bool_(), "model": pa.string(), "recommended": pa.list_(pa.string())}
    | {"scores": pa.list_(pa.float64())}
)


def prediction_lines(step: Step) -> list[bytes]:
    """The post in the wire format, plus `recommended`, and `late` if it was."""
    members: list[Any] = []
    for name, output in step.outputs.items():
        members += ["," if members else ',"recommended":{', orjson.dumps(name).decode(), ":"]
        members.append(wire.json_lists(output.recommended(slice(None))))
    lines = wire.lines(step.batch, *members, pc.if_else(step.late, '},"late":true', "}"))
    return list(lines.filter(step.scored | step.late).to_pylist())


class PredictionsFile(Observer):
    """Writes JSON Lines, in stream order. A resumed run first cuts it back to the checkpoint."""

    def __init__(self, path: str | PathLike[str]) -> None:
        self.path = Path(path)
        if str(path) == "-":
            raise InputError("predictions need a file, such as out.jsonl or /dev/stdout")
        self._pack = _PACKERS.get(self.path.suffix.lower(), bytes)
        self._file: BinaryIO | None = None

    def start(self, evaluation: Evaluation) -> None:
        if not evaluation.resumed:
            self._file = self.path.open("wb")

    def observe(self, step: Step) -> None:
        with self._writing() as file:
            if lines := prediction_lines(step):
                file.write(self._pack(b"\n".join([*lines, b""])))

    def tick(self, evaluation: Evaluation) -> None:
        with self._writing() as file:
            file.flush()

    def make_durable(self) -> None:
        if not self.path.is_file():
            raise InputError(f"with checkpoints, predictions must go to a file, not {self.path}")
        with self._writing() as file:
            file.flush()
            os.fsync(file.fileno())

    def save(self) -> dict[str, NDArray[np.int64]]:
        with self._writing() as file:
            return {"end": np.array([file.tell(), self._checksum_before(file.tell())])}

    def load(self, arrays: Mapping[str, NDArray[np.int64]]) -> None:
        length, checksum = arrays["end"].tolist()
        if not self.path.is_file() or self._checksum_before(length) != checksum:
            raise InputError(f"cannot resume: {self.path} does not hold the predictions so far")
        self._file = self.path.open("r+b")
        self._file.truncate(length)
        self._file.seek(length)

    def close(self) -> None:
        if self._file:
            with self._writing() as file:
                file.close()

    def _checksum_before(self, length: int) -> int:
        with self.path.open("rb") as file:
            start = file.seek(max(length - _CHECKED_BYTES, 0))
            return zlib.crc32(file.read(length - start))

    @contextmanager
    def _writing(self) -> Iterator[BinaryIO]:
        assert self._file
        try:
            yield self._file
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(self.path)) from None


class PredictionsTopic(Observer):
    """Sends each line to a topic, keyed by its user."""

    def __init__(self, publisher: "Publisher") -> None:
        self._publisher = publisher

    def observe(self, step: Step) -> None:
        users = step.batch.columns.column("user").filter(step.scored | step.late)
        self._publisher.publish(prediction_lines(step), list(map(str.encode, users.to_pylist())))

    def make_durable(self) -> None:
        self._publisher.flush()


class PredictionsTable(MeasureObserver):
    """Gives the result its `predictions`: a row for each scored post and model, in stream order."""

    def __init__(self, metrics: Sequence[str]) -> None:
        super().__init__([*REPORTED, *metrics])
        self._schema = pa.schema([*_KEPT, *((part.name, pa.float64()) for part in self.parts)])
        self._batches: list[pa.RecordBatch] = []

    def start(self, evaluation: Evaluation) -> None:
        super().start(evaluation)
        for runner in evaluation.model_set.runners.values():
            runner.keeps_scores = True

    def observe(self, step: Step) -> None:
        rows = np.flatnonzero(step.scored | step.late)
        posts = step.batch.columns.select(_OF_POST).append_column("late", pa.array(step.late))
        posts, batches = posts.take(rows), []
        values = self.values(self.outcomes(step, rows), self.past_values(rows))
        for model, (name, output) in enumerate(step.outputs.items()):
            lists = output.recommended(slice(None)).take(rows), output.scores().take(rows)
            measured = (pa.array(column, from_pandas=True) for column in values[:, model].T)
            columns = [*posts.columns, pa.repeat(name, len(rows)), *lists, *measured]
            batches.append(pa.record_batch(columns, self._schema))
        by_post = np.arange(len(rows) * len(batches)).reshape(len(batches), len(rows)).T.ravel()
        self._batches.append(pa.concat_batches(batches).take(by_post))

    def finish(self, evaluation: Evaluation, result: Result) -> None:
        result.predictions = pa.Table.from_batches(self._batches, self._schema)
