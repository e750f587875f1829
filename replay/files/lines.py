"""A text file as blocks of numbered lines."""

import codecs
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tagstream.posts.arrays import Integers, Mask, join_lines
from tagstream.posts.errors import InputError
from tagstream.posts.post import MAX_LINE_BYTES
from tagstream.replay.files import encodings
from tagstream.replay.files.inputs import File
from tagstream.replay.files.rows import Rejection, Rows

BLOCK_BYTES = 1 << 20
_LARGE_FILE = 250_000_000  # sorting it takes more memory anyway, and larger blocks are quicker


@dataclass
class Lines:
    """Whole lines in valid UTF-8, each with its line break. Unusable ones are left blank."""

    data: bytes
    first: int
    rejections: list[Rejection] = field(default_factory=list)

    @cached_property
    def offsets(self) -> Integers:
        ends = np.flatnonzero(np.frombuffer(self.data, np.uint8) == ord("\n")) + 1
        return np.concatenate([[0], ends]).astype(np.int32)

    @cached_property
    def array(self) -> pa.Array:
        buffers = pa.py_buffer(self.offsets), pa.py_buffer(self.data)
        return pa.StringArray.from_buffers(len(self), *buffers)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def raw(self, index: int) -> bytes:
        return self.data[self.offsets[index] : self.offsets[index + 1]]

    def text(self, start: int, end: int | None = None) -> str:
        """A line, or several, without the last break."""
        data = self.data[self.offsets[start] : self.offsets[end or start + 1]]
        return data.decode().rstrip("\r\n")

    def only(self, wanted: Mask) -> bytes:
        return join_lines(self.array.filter(wanted), "")

    def tail(self, start: int) -> "Lines":
        """All but the first lines."""
        start = min(start, len(self))
        rejections = [r for r in self.rejections if r.number >= self.first + start]
        return Lines(self.data[self.offsets[start] :], self.first + start, rejections)

    def rows(self) -> Rows:
        """The lines that are not blank, without their breaks, as the column `line`."""
        lines = pc.ascii_rtrim(self.array, "\r\n")
        rows = self.holding({"line": lines}, np.arange(len(self)))
        rows.keep(~np.asarray(pc.utf8_is_space(self.array)))
        return rows

    def holding(self, columns: dict[str, pa.Array], indices: Integers) -> Rows:
        """Rows that were parsed from these lines."""
        numbers = indices + self.first
        return Rows(columns, numbers, lambda n: self.text(n - self.first), list(self.rejections))


class Text:
    """A file with its encoding."""

    def __init__(self, file: File, encoding: str | None = None, is_western: bool = False) -> None:
        self.file = file
        self.encoding = encodings.known(encoding or encodings.detect(file, is_western))

    @cached_property
    def head(self) -> str:
        """The start of the text, to recognise it by."""
        return next(self.pieces(1 << 16), b"").decode(errors="replace")

    def pieces(self, size: int) -> Iterator[bytes]:
        """The text in UTF-8, cut anywhere. What could not be decoded is invalid there too."""
        decoder = codecs.getincrementaldecoder(self.encoding)("tagstream.mark")
        old_mac = None
        with self.file.open() as stream:
            while True:
                piece = raw = stream.read(size)
                if self.encoding != "utf-8":
                    try:
                        piece = decoder.decode(raw, not raw).encode(errors="surrogatepass")
                    except UnicodeError as error:
                        raise InputError(f"{error}: check --encoding") from None
                if old_mac is None:
                    piece = piece.removeprefix(codecs.BOM_UTF8)
                    old_mac = b"\r" in piece[:-1] and b"\n" not in piece
                if piece:
                    yield piece.replace(b"\r", b"\n") if old_mac else piece
                if not raw:
                    return

    def blocks(self) -> Iterator[Lines]:
        number = 1
        for data in self._whole_lines():
            lines = self._checked(Lines(data, number))
            number += len(lines)
            yield lines

    def _whole_lines(self) -> Iterator[bytes]:
        """An endless line is cut off just past the limit, without waiting for its end."""
        rest, skipping = b"", False
        for piece in self.pieces(BLOCK_BYTES * (6 if self.file.size > _LARGE_FILE else 1)):
            if skipping:
                _, found, piece = piece.partition(b"\n")
                if skipping := not found:
                    yield b""  # so that a reader that looks ahead can stop here
            if end := piece.rfind(b"\n") + 1:
                yield b"".join([rest, memoryview(piece)[:end]])
                rest = b""
            rest += piece[end:]
            if len(rest) > MAX_LINE_BYTES + 1:
                yield rest + b"\n"
                rest, skipping = b"", True
        if rest := rest.rstrip(b"\x1a"):  # the end-of-file mark of DOS programs
            yield rest + b"\n"

    def _checked(self, lines: Lines) -> Lines:
        if np.diff(lines.offsets).max(initial=0) <= MAX_LINE_BYTES and _is_utf8(lines.data):
            return lines
        kept, rejections = [], []
        for index in range(len(lines)):
            line = lines.raw(index)
            if len(line.rstrip(b"\r\n")) > MAX_LINE_BYTES:
                fault = "line too long", f"it is longer than the limit of {MAX_LINE_BYTES:,} bytes"
            elif not _is_utf8(line):
                fault = "wrong encoding", f"it is not {self.encoding} text: check --encoding"
            else:
                kept.append(line)
                continue
            source = line[:MAX_LINE_BYTES].decode(errors="backslashreplace").rstrip("\r\n")
            rejections.append(Rejection(lines.first + index, *fault, source))
            kept.append(b"\n")
        return Lines(b"".join(kept), lines.first, rejections)


def _is_utf8(data: bytes) -> bool:
    try:
        return data.isascii() or bool(data.decode())
    except UnicodeDecodeError:
        return False


# A lone surrogate stands for undecodable bytes, so that their line can be named.
codecs.register_error("tagstream.mark", lambda error: ("\udcff", getattr(error, "end", 0)))
