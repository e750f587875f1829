"""The HTML file of bookmarks that browsers, Delicious and their like export."""

import codecs
from collections.abc import Iterator
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np

from tagstream.posts.fields.mapper import ONLY_USER
from tagstream.replay.files import lines
from tagstream.replay.files.lines import Text
from tagstream.replay.files.rows import Rows, Table
from tagstream.replay.options import ReadOptions

_FIELDS = ("user", "resource", "time", "tags", "text", "body")


def table(text: Text, options: ReadOptions) -> Table:
    fields = replace(options.fields, tag_separator=options.fields.tag_separator or ",")
    return Table.fixed("one user's bookmarks", lambda: _blocks(text), fields, "text", "body")


def _blocks(text: Text) -> Iterator[Rows]:
    parser, decode = _Parser(), codecs.getincrementaldecoder("utf-8")("surrogateescape").decode
    for piece in text.pieces(lines.BLOCK_BYTES):
        parser.feed(decode(piece))
        if whole := parser.marks[:-1]:  # the last one may go on in the next piece
            yield _rows(whole)
            del parser.marks[:-1]
    parser.close()
    yield _rows(parser.marks)


def _rows(marks: list[tuple[int, dict[str, str]]]) -> Rows:
    columns = {field: [mark[field].strip() for _, mark in marks] for field in _FIELDS}
    numbers = np.array([number for number, _ in marks], int)
    by_line = dict(marks)
    return Rows(columns, numbers, lambda number: ascii(by_line[number]))


class _Parser(HTMLParser):
    """A bookmark is a link, and perhaps a `<DD>` with a note."""

    def __init__(self) -> None:
        super().__init__()
        self.marks: list[tuple[int, dict[str, str]]] = []
        self._field: str | None = None  # that which text now belongs to
        self._may_have_note = False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        found = {name: value or "" for name, value in attrs}
        if tag == "a" and (time := found.get("add_date", found.get("time_added"))) is not None:
            values = ONLY_USER, found.get("href", ""), time, found.get("tags", ""), "", ""
            self.marks.append((self.getpos()[0], dict(zip(_FIELDS, values, strict=True))))
            self._field, self._may_have_note = "text", True
        elif tag == "dd" and self._may_have_note:
            self._field = "body"
        elif tag in ("dt", "dl", "h3", "li"):
            self._field, self._may_have_note = None, False

    def handle_endtag(self, tag: str) -> None:
        if tag == "dl" or (tag == "a" and self._field == "text"):
            self._field = None

    def handle_data(self, data: str) -> None:
        if self._field:
            self.marks[-1][1][self._field] += data
