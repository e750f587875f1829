"""The records in a JSON document of any size, of which only a block is held."""

import codecs
import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

import numpy as np
import pyarrow as pa

from tagstream.posts.codecs.json import Json
from tagstream.posts.errors import InputError
from tagstream.posts.fields import Fields
from tagstream.posts.fields.layout import KeyPath, Layout
from tagstream.posts.fields.names import REQUIRED, plain
from tagstream.posts.post import MAX_LINE_BYTES
from tagstream.posts.records import Dicts, Record, common_paths, pick
from tagstream.replay.files import lines
from tagstream.replay.files.lines import Text
from tagstream.replay.files.rows import Rows
from tagstream.replay.options import ReadOptions

ASSIGNMENT = re.compile(r"\s*(?:(?:var|let|const) )?[A-Za-z_$][\w.$]* *= *(?=[\[{])")
"""What makes a script of a document, as in Twitter's archive."""

_BETWEEN = re.compile(r"[\s,;]*")
_SAMPLE = 50  # records at each path
_SEARCHED = 4 << 20  # bytes in which the records are looked for
_DEEPEST = 8


def find_records(text: Text, options: ReadOptions) -> KeyPath:
    """The path to the array that is most like posts. It is empty if the top level is."""
    if options.records is not None:
        if not any(records(text, (options.records,))):
            raise InputError(
                f"it has no array of records under {options.records!r}: check --records"
            )
        return (options.records,)
    samples = defaultdict[KeyPath, list[Record]](list)
    with suppress(InputError):
        for _, item in islice(_Reader(text).items(wanted=""), _SAMPLE):
            samples[()].append(Json().parse(item.encode()))
    best = _fit(samples[()], options.fields)
    if best < len(REQUIRED):
        with suppress(InputError):
            for path, item in _Reader(text, _SEARCHED).items(wanted=None):
                if item.startswith("{") and len(samples[path]) < _SAMPLE:
                    samples[path].append(Json().parse(item.encode()))
    fits = {path: _fit(sample, options.fields) for path, sample in samples.items()}
    if max(fits.values()) == 0 and len(samples[()]) <= 1:
        empty = [key for top in samples[()] for key, value in top.items() if value == []]
        if empty and len(samples) == 1:  # as on the last page of an API
            return (empty[0],)
        # So that the error lists useful names.
        return max(samples, key=lambda path: (len(samples[path]), bool(path)))
    return max(fits, key=fits.__getitem__)


def records(text: Text, path: KeyPath) -> Iterator[Rows]:
    """Each record as a line."""
    values: list[str] = []
    count = size = 0
    try:
        for _, value in _Reader(text).items(wanted=plain("".join(path))):
            values.append(value)
            if (size := size + len(value)) >= lines.BLOCK_BYTES:
                yield _numbered(values, count + 1)
                values, count, size = [], count + len(values), 0
    except _Broken as error:
        number = count + len(values)
        raise InputError(str(error).format(last=number, next=number + 1)) from None
    yield _numbered(values, count + 1)


def _fit(sample: Sequence[Record], fields: Fields) -> int:
    """How many of the fields that every post needs these records have."""
    try:
        layout = Layout.of(common_paths([Dicts(sample)]), fields)
    except InputError:
        return len(REQUIRED)
    time = layout.paths.get("time")
    if not layout.paths or (time and any(isinstance(pick(r, time), list) for r in sample)):
        return 0
    return sum(field not in layout.missing for field in REQUIRED)


def _numbered(values: list[str], first: int) -> Rows:
    columns = {"line": pa.array(values, pa.string())}
    return Rows(columns, np.arange(len(values)) + first, lambda number: values[number - first])


class _Broken(InputError):
    """Its message has places for the numbers of the `last` and the `next` record."""


class _Reader:
    def __init__(self, text: Text, limit: int | None = None) -> None:
        self._pieces = islice(text.pieces(lines.BLOCK_BYTES), limit and limit // lines.BLOCK_BYTES)
        self._encoding = text.encoding
        self._decode = codecs.getincrementaldecoder("utf-8")().decode
        self._parse = json.JSONDecoder(parse_int=str, strict=False).raw_decode
        self._buffer, self._at = "", 0

    def items(self, wanted: str | None) -> Iterator[tuple[KeyPath, str]]:
        """The text of each item of the arrays at a path, by its `plain` name, or at any path.

        The empty path gives the top-level values, and the items of those that are arrays.
        """
        self._fill()
        if script := ASSIGNMENT.match(self._buffer):
            self._at = script.end()
        while self._peek():
            yield from self._walk((), wanted)

    def _walk(self, path: KeyPath, wanted: str | None) -> Iterator[tuple[KeyPath, str]]:
        is_wanted = bool(path) if wanted is None else plain("".join(path)) == wanted
        start = self._peek()
        if start == "[" and len(path) < _DEEPEST:
            self._at += 1
            while self._is_before("]"):
                if is_wanted:
                    yield path, self._value()
                elif self._peek() == "{":
                    yield from self._walk(path, wanted)
                else:
                    self._value()
        elif wanted == "":
            yield path, self._value()
        elif start == "{" and len(path) < _DEEPEST:
            self._at += 1
            while self._is_before("}"):
                key = self._value()
                if not key.startswith('"') or self._peek() != ":":
                    raise _Broken("it is not JSON after record {last}")
                self._at += 1
                yield from self._walk((*path, self._parse(key)[0]), wanted)
        else:
            self._value()

    def _is_before(self, end: str) -> bool:
        if not (character := self._peek()):
            raise _Broken("it is cut short: the document does not end after record {last}")
        self._at += character == end
        return character != end

    def _peek(self) -> str:
        """The next character but for spaces and commas. It is empty at the end."""
        while True:
            self._at = _BETWEEN.match(self._buffer, self._at).end()  # type: ignore[union-attr]
            if self._at < len(self._buffer) or not self._fill():
                return self._buffer[self._at : self._at + 1]

    def _value(self) -> str:
        while True:
            try:
                end = self._parse(self._buffer, self._at)[1]
            except (ValueError, RecursionError) as error:
                if len(self._buffer) - self._at <= MAX_LINE_BYTES and self._fill():
                    continue
                cause = getattr(error, "msg", "it is nested too deep")
                raise _Broken(
                    f"record {{next}} is not JSON, or is longer than the limit of "
                    f"{MAX_LINE_BYTES:,} bytes: {cause}"
                ) from None
            may_go_on = self._buffer[end - 1].isdigit() and len(self._buffer) - end < 3
            if not (may_go_on and self._fill()):
                value, self._at = self._buffer[self._at : end], end
                return value.replace("\n", " ").replace("\r", " ")

    def _fill(self) -> bool:
        piece = next(self._pieces, b"")
        try:
            more = self._decode(piece, not piece)
        except UnicodeDecodeError:
            raise InputError(f"it is not {self._encoding} text: check --encoding") from None
        if piece:
            self._buffer, self._at = self._buffer[self._at :] + more, 0
        return bool(piece)
