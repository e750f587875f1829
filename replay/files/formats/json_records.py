"""JSON: a record a line, or records in an array, which may lie deep in a document."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tagstream.posts.arrays import Integers, parallel
from tagstream.posts.codecs.json import Json
from tagstream.posts.errors import InputError
from tagstream.posts.fields import Fields
from tagstream.posts.fields.exports import PINBOARD
from tagstream.posts.records import Dicts, Records
from tagstream.replay.files.formats import json_documents
from tagstream.replay.files.formats.splitting import lines_of
from tagstream.replay.files.lines import Text
from tagstream.replay.files.locating import Locator
from tagstream.replay.files.rows import ORIGINAL, Blocks, Rows, Table
from tagstream.replay.options import ReadOptions


def json_lines(text: Text, options: ReadOptions) -> Table:
    if json_documents.find_records(text, options):  # such as a page of an API on each line
        return json_document(text, options)
    return _table("JSON Lines", lambda: lines_of(text), options, "line")


def json_document(text: Text, options: ReadOptions) -> Table:
    path = json_documents.find_records(text, options)
    name = f"JSON records under {'.'.join(path)!r}" if path else "JSON"
    return _table(name, lambda: json_documents.records(text, path), options, "record")


def pinboard(text: Text, options: ReadOptions) -> Table:
    fixed = {"user_field": PINBOARD.fields["user"], "tag_separator": PINBOARD.tag_separator}
    fields = Fields.of(**fixed | options.fields.given())
    return json_document(text, replace(options, fields=fields))


def _table(name: str, lines: Blocks, options: ReadOptions, word: str) -> Table:
    def readable() -> Iterator[list[Records]]:
        first_fault, has_records = None, False
        for rows in lines():
            groups = [records for _, records in _parsed(rows)]
            has_records |= bool(groups)
            yield groups
            first_fault = first_fault or min(rows.rejections, default=None)
            if first_fault and not (options.skips or has_records):
                break
        if first_fault and not has_records:
            place = f"{word} {first_fault.number}"
            raise InputError(f"it has no readable record: {place}: {first_fault.cause}")

    locator = Locator(readable(), options.fields)

    def located(rows: Rows) -> Rows:
        groups = _parsed(rows)
        paths = locator.paths_in([records for _, records in groups])
        parts = [Rows(some.select(paths), rows.numbers[at], rows.source) for at, some in groups]
        for part, (at, _) in zip(parts, groups, strict=True) if options.keeps_originals else ():
            part[ORIGINAL] = pc.ascii_trim_whitespace(rows["line"].take(at).cast(pa.string()))
        main, *others = parts or [Rows({}, rows.numbers[:0], rows.source)]
        return replace(main, rejections=rows.rejections, others=others)

    return Table(name, lambda: parallel(located, lines()), locator.layout, word, has_types=True)


def _parsed(rows: Rows) -> list[tuple[Integers, Records]]:
    """The records in the column `line`, the largest group first. Bad lines are noted."""
    groups, others, causes = Json().parse_all(rows["line"].view(pa.binary()))
    for position, cause in causes.items():
        rows.note(rows.numbers[position], "not a JSON object", cause)
    if others:
        groups.append((np.array([*others]), Dicts([*others.values()])))
    return sorted(groups, key=lambda group: -len(group[0]))
