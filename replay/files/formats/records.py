"""JSON: a record a line, or an array of records."""

import codecs
import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tagstream.posts.arrays import parallel
from tagstream.posts.errors import InputError
from tagstream.posts.fields.mapping import parse_record
from tagstream.posts.fields.names import COMMON_NAMES, NONE, plain
from tagstream.posts.post import MAX_LINE_BYTES
from tagstream.replay.files.formats.layout import OPTIONAL, Layout
from tagstream.replay.files.formats.splitting import lines_of
from tagstream.replay.files.lines import BLOCK_BYTES, Text
from tagstream.replay.files.rows import Rows, Table
from tagstream.replay.options import ReadOptions

_SAMPLE = 200
_PUNCTUATION = r'[^"\pL\pN]*'  # what `plain` ignores
_BETWEEN = re.compile(r"[\s,]*")


def json_lines(text: Text, options: ReadOptions) -> Table:
    return _table("JSON Lines", lambda: lines_of(text), options, "line")


def json_array(text: Text, options: ReadOptions) -> Table:
    return _table("JSON", lambda: _elements(text), options, "record")


def is_pinboard(text: Text) -> bool:
    with suppress(InputError, StopIteration, IndexError):
        first = parse_record(next(_elements(text))["line"][0].as_py())
        return {"href", "description", "time", "tags"} <= first.keys() and "user" not in first
    return False


def pinboard(text: Text, options: ReadOptions) -> Table:
    fields = replace(
        options.fields,
        user_field=options.fields.user_field or NONE,
        text_field=options.fields.text_field or "description",
        tag_separator=options.fields.tag_separator or " ",
    )
    options = replace(options, fields=fields)
    return _table("a Pinboard export of one user", lambda: _elements(text), options, "record")


def _table(
    name: str, lines: Callable[[], Iterator[Rows]], options: ReadOptions, word: str
) -> Table:
    fields = options.fields
    sample = _sample(lines(), options.skips, word)
    seen = {".".join(path) for record in sample for path in fields.paths_in(record)}
    found = {field for field, common in COMMON_NAMES.items() if {*map(plain, seen)} & {*common}}
    for field in (*OPTIONAL, "resource"):  # these may be rare, or start late
        if (path := fields.chosen[field]) and path != NONE:
            sample += islice(_mentioning([path.rpartition(".")[2]], lines()), _SAMPLE // 20)
        elif not path and field in ("text", "resource") and field not in found:
            sample += islice(_mentioning(COMMON_NAMES[field], lines()), _SAMPLE // 20)
    layout = Layout.of(sample, fields)
    return Table(name, lambda: parallel(layout.parse, lines()), fields, layout.names, word)


def _sample(blocks: Iterator[Rows], skips: bool, word: str) -> list[dict[str, object]]:
    """Records from all over the first block that has any."""
    first_fault = None
    for rows in blocks:
        records = []
        for index in range(0, len(rows), len(rows) // _SAMPLE + 1):
            try:
                records.append(parse_record(rows["line"][index].as_py()))
            except InputError as error:
                rows.note(rows.numbers[index], "", str(error))
        if records:
            return records
        first_fault = first_fault or min(rows.rejections, default=None)
        if first_fault and not skips:
            break
    if first_fault is None:
        raise InputError("it holds no posts")
    raise InputError(f"it has no readable record: {word} {first_fault.number}: {first_fault.cause}")


def _mentioning(keys: list[str], blocks: Iterator[Rows]) -> Iterator[dict[str, object]]:
    """The records with one of these keys, in the first block that has any."""
    spellings = "|".join(_PUNCTUATION.join(["", *plain(key), ""]) for key in keys)
    pattern = rf'(?i)"({spellings})"\s*:'

    def matching(rows: Rows) -> pa.Array:
        return rows["line"].filter(pc.match_substring_regex(rows["line"], pattern))

    for found in parallel(matching, blocks):
        for line in found:
            with suppress(InputError):
                yield parse_record(line.as_py())
        if len(found):
            return


def _elements(text: Text) -> Iterator[Rows]:
    """The values of a JSON array, or of several in a row, each as a line. Only a block is held."""
    find_end = json.JSONDecoder(parse_int=str, strict=False).raw_decode
    decode = codecs.getincrementaldecoder("utf-8")().decode
    pieces = text.pieces(BLOCK_BYTES)
    buffer, count, in_array, final = "", 0, False, False
    while not final:
        piece = next(pieces, b"")
        final = not piece
        try:
            buffer += decode(piece, final)
        except UnicodeDecodeError:
            raise InputError(f"it is not {text.encoding} text: check --encoding") from None
        values: list[str] = []
        position = 0
        while (position := _skip(buffer, position)) < len(buffer):
            if buffer[position] == "[]"[in_array]:
                in_array, position = not in_array, position + 1
                continue
            try:
                end = find_end(buffer, position)[1]
            except (ValueError, RecursionError) as error:
                if not final and len(buffer) - position <= MAX_LINE_BYTES:
                    break
                raise InputError(
                    f"record {count + len(values) + 1} is not JSON, or is longer than the limit "
                    f"of {MAX_LINE_BYTES:,} bytes: {getattr(error, 'msg', 'it is nested too deep')}"
                ) from None
            values.append(buffer[position:end].replace("\n", " ").replace("\r", " "))
            position = end
        buffer = buffer[position:]
        yield _numbered(values, count + 1)
        count += len(values)
    if in_array:
        raise InputError(f"it is cut short: the array does not end after record {count}")


def _skip(buffer: str, position: int) -> int:
    between = _BETWEEN.match(buffer, position)
    return between.end() if between else position


def _numbered(values: list[str], first: int) -> Rows:
    columns = {"line": pa.array(values, pa.string())}
    return Rows(columns, np.arange(len(values)) + first, lambda number: values[number - first])
