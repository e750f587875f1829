"""BibSonomy's MySQL dumps: `tas`, with `bookmark` and `bibtex` beside it."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tagstream.posts.errors import InputError
from tagstream.posts.post import MAX_LINE_BYTES
from tagstream.replay.files.formats.splitting import Lookup, a_tag_a_row, split
from tagstream.replay.files.lines import Text
from tagstream.replay.files.rows import Rows, Table
from tagstream.replay.options import ReadOptions

# A content id belongs to one user's post. Users share a resource through its hash.
_CONTENTS = {
    "bookmark": {"id": 0, "resource": 1, "text": 3},
    "bibtex": {"id": 0, "resource": 28, "text": 31},
}
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_ESCAPED = {"N": "", "0": "", "\n": " ", "\t": " ", "\r": " "}


def table(text: Text, options: ReadOptions) -> Table:
    sides = {name: file for name in _CONTENTS if (file := text.file.beside(name))}
    if not sides:
        raise InputError("`bookmark` and `bibtex`, which name the resources, are not beside it")
    contents = Lookup.of(
        (
            split(rows, "\t", _CONTENTS[name])
            for name, file in sides.items()
            for rows in _records(Text(file, options.encoding, is_western=True))
        ),
        "resource",
        "text",
    )

    def blocks() -> Iterator[Rows]:
        for rows in _records(text):
            split(rows, "\t", {"user": 0, "tags": 1, "resource": 2, "time": 4})
            found = contents.find(rows["resource"])
            rows["resource"], rows["text"] = found["resource"], found["text"]
            cause = "its content id is in neither `bookmark` nor `bibtex`"
            rows.reject(rows["resource"].is_null(), "unknown content id", cause)
            yield rows

    description = f"BibSonomy (resources and text from {' and '.join(sides)})"
    return Table.fixed(description, blocks, a_tag_a_row(options), "text", drops_machine_tags=True)


def _records(text: Text) -> Iterator[Rows]:
    """Each record on one line, with MySQL's escapes undone."""
    unfinished: list[str] = []
    size = 0
    for lines in text.blocks():
        escaped = np.array(pc.match_substring(lines.array, "\\"))
        escaped[1:] |= np.asarray(pc.ends_with(lines.array, "\\\n"))[:-1]
        escaped[:1] |= bool(unfinished)
        whole, undone = np.full(len(lines), True), []
        for index in np.flatnonzero(escaped).tolist():
            line = lines.raw(index).decode()[:-1]
            unfinished.append(line)
            size += len(line) + 1
            if (len(line) - len(line.rstrip("\\"))) % 2 and size <= MAX_LINE_BYTES:
                whole[index] = False
                undone.append("")
            else:
                undone.append(_ESCAPE.sub(_unescape, "\n".join(unfinished)))
                unfinished, size = [], 0
        records = pc.replace_with_mask(lines.array, pa.array(escaped), pa.array(undone, "string"))
        rows = lines.holding({"line": pc.ascii_rtrim(records, "\r\n")}, np.arange(len(lines)))
        rows.keep(whole & ~np.asarray(pc.utf8_is_space(records)))
        yield rows
    if unfinished:
        raise InputError("it ends in the middle of a row")


def _unescape(match: re.Match[str]) -> str:
    return _ESCAPED.get(match[1], match[1])
