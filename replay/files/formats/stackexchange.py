"""Stack Exchange's `Posts.xml`, a `<row>` a line.

Each line is checked and read alone. No XML parser sees the file, so no entity can be defined,
let alone expanded: only XML's own five and numbered characters are understood.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tagstream.posts.arrays import intern, matches, owners, parallel
from tagstream.posts.errors import InputError
from tagstream.posts.fields.hints import MissingFields
from tagstream.posts.fields.layout import Layout
from tagstream.posts.fields.markup import unescaped
from tagstream.replay.files.lines import Lines, Text
from tagstream.replay.files.rows import Rows, Table
from tagstream.replay.options import ReadOptions

_ATTRIBUTES = ("OwnerUserId", "Id", "CreationDate", "Tags", "Title", "Body")
_REFERENCE = "&(lt|gt|quot|apos|amp|#[0-9]{1,7}|#x[0-9a-fA-F]{1,6});"
_ROW = rf'^\s*<row(\s+\w+="([^"<&]|{_REFERENCE})*")*\s*/>\s*$'
_FRAME = r"^\s*(<\?xml[^<>]*\?>\s*)?(</?posts\s*/?>)?\s*$"
_COMMENT = re.compile(r"^[^<]*(<\?xml[^<>]*>\s*)?<!--.*?-->", re.DOTALL)


def table(text: Text, options: ReadOptions) -> Table:
    if not re.search(r"<posts\b|PostTypeId=", text.head):
        raise InputError("it is not the Posts.xml of a Stack Exchange dump")
    options.refuse("does not apply to Stack Exchange's tags", "tag_separator")
    fields = options.fields
    fields = replace(fields, resource_field=fields.resource_field or "Id", tag_separator="|")
    names = dict.fromkeys([*_ATTRIBUTES, *re.findall(r'\s([A-Z]\w+)="', text.head)], ())
    layout = Layout.of([(name,) for name in names], fields)
    if layout.missing:
        raise MissingFields(layout, names)
    licence = _COMMENT.match(text.head)  # newer dumps start with one, over many lines
    skipped = licence[0].count("\n") + 1 if licence else 0

    def blocks() -> Iterator[Rows]:
        below = (lines.tail(skipped) if lines.first == 1 else lines for lines in text.blocks())
        return parallel(partial(_questions, layout), below)

    return Table("Stack Exchange questions", blocks, layout, is_fixed=True)


def _questions(layout: Layout, lines: Lines) -> Rows:
    rows = lines.rows()
    rows.keep(~matches(rows["line"], _FRAME))
    cause = "it is not one whole <row …/>, or it uses an entity that XML does not define"
    rows.reject(~matches(rows["line"], _ROW), "malformed row", cause)
    rows.keep(matches(rows["line"], r'\sPostTypeId="1"'))
    # A value holds no quote, so between the quotes there are names and values in turn.
    parts = pc.split_pattern(rows.columns.pop("line"), '"')
    pieces, row_of = parts.flatten(), owners(parts)
    at_names = np.flatnonzero((np.arange(len(pieces)) - np.asarray(parts.offsets)[row_of]) % 2 == 0)
    ids, spellings = intern(pieces.take(at_names))
    for field, name in layout.names.items():
        at_values = at_names[matches(spellings, rf"\s{name}=$")[ids]] + 1
        places = np.full(len(rows), -1)
        places[row_of[at_values]] = at_values
        rows[field] = unescaped(pieces.take(pa.array(places, mask=places < 0)).fill_null(""))
    if "user" in rows.columns:
        rows.skip(pc.is_in(rows["user"], pa.array(["", "-1"])), "no owner")
    for bracket in "<>":
        rows["tags"] = pc.replace_substring(rows["tags"], bracket, "|")
    return rows
