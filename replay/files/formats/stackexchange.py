"""Stack Exchange's `Posts.xml`, a `<row>` a line.

Each line is checked and read alone. No XML parser sees the file, so no entity can be defined,
let alone expanded: only XML's own five and numbered characters are understood.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tagstream.posts.arrays import Mask, parallel
from tagstream.posts.errors import InputError
from tagstream.replay.files.lines import Lines, Text
from tagstream.replay.files.rows import Rows, Table
from tagstream.replay.options import ReadOptions

_ATTRIBUTES = {
    "user": "OwnerUserId",
    "resource": "Id",
    "time": "CreationDate",
    "tags": "Tags",
    "text": "Title",
}
_NAMED = {"lt": "<", "gt": ">", "quot": '"', "apos": "'", "amp": "&"}
_REFERENCE = rf"&({'|'.join(_NAMED)}|#[0-9]{{1,7}}|#x[0-9a-fA-F]{{1,6}});"
_ROW = rf'^\s*<row(\s+\w+="([^"<&]|{_REFERENCE})*")*\s*/>\s*$'
_FRAME = r"^\s*(<\?xml[^<>]*\?>\s*)?(</?posts\s*/?>)?\s*$"
_COMMENT = re.compile(r"^[^<]*(<\?xml[^<>]*>\s*)?<!--.*?-->", re.DOTALL)


def table(text: Text, options: ReadOptions) -> Table:
    if not re.search(r"<posts\b|PostTypeId=", text.head):
        raise InputError("it is not the Posts.xml of a Stack Exchange dump")
    licence = _COMMENT.match(text.head)  # newer dumps start with one, over many lines
    skipped = licence[0].count("\n") + 1 if licence else 0

    def blocks() -> Iterator[Rows]:
        below = (lines.tail(skipped) if lines.first == 1 else lines for lines in text.blocks())
        return parallel(_questions, below)

    return Table("Stack Exchange questions", blocks, replace(options.fields, tag_separator="|"))


def _questions(lines: Lines) -> Rows:
    rows = lines.rows()

    def matching(pattern: str) -> Mask:
        return np.asarray(pc.match_substring_regex(rows["line"], pattern))

    rows.keep(~matching(_FRAME))
    cause = "it is not one whole <row …/>, or it uses an entity that XML does not define"
    rows.reject(~matching(_ROW), "malformed row", cause)
    rows.keep(matching(r'\sPostTypeId="1"'))
    # Without their bodies, the lines are short enough to search for each attribute.
    line = pc.replace_substring_regex(rows.columns.pop("line"), r'\sBody="[^"]*"', "")
    for field, name in _ATTRIBUTES.items():
        found = pc.extract_regex(line, rf'\s{name}="(?P<value>[^"]*)"')
        rows[field] = _unescaped(found.flatten()[0].fill_null(""))
    rows.skip(pc.is_in(rows["user"], pa.array(["", "-1"])), "no owner")
    rows["tags"] = pc.replace_substring_regex(rows["tags"], "[<>]", "|")
    return rows


def _unescaped(values: pa.Array) -> pa.Array:
    numbered = pc.match_substring(values, "&#")
    others = [re.sub(_REFERENCE, _character, text) for text in values.filter(numbered).to_pylist()]
    for name, character in _NAMED.items():  # the ampersand last
        values = pc.replace_substring(values, f"&{name};", character)
    return pc.replace_with_mask(values, numbered, pa.array(others, pa.string()))


def _character(reference: re.Match[str]) -> str:
    name = reference[1]
    if name in _NAMED:
        return _NAMED[name]
    code = int(name[2:], 16) if name[1] == "x" else int(name[1:])
    return "\ufffd" if code > 0x10FFFF or 0xD800 <= code < 0xE000 else chr(code)
