"""CSV, TSV and the like.

Arrow's parser is quick but lenient: a stray quote makes it swallow rows. So it is given only
well-formed records, and any other line goes through Python's strict `csv` module.
"""

import csv
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tagstream.posts.arrays import Integers, matches
from tagstream.posts.errors import InputError
from tagstream.posts.fields import Fields
from tagstream.posts.fields.hints import MissingFields
from tagstream.posts.fields.layout import Layout
from tagstream.posts.fields.names import NONE, with_repeats_numbered
from tagstream.posts.post import MAX_LINE_BYTES
from tagstream.posts.records import Columns
from tagstream.replay.files.lines import Lines, Text
from tagstream.replay.files.originals import as_json
from tagstream.replay.files.rows import ORIGINAL, Rows, Table
from tagstream.replay.options import ReadOptions

_DELIMITERS = ",\t;|"
_TITLE_LINES = 50
_SAMPLE = 20
_NO_HEADER = "; if there is no header, name the columns, as in --columns user,resource,tag,time"
_WIDEST = 1_000

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))


@dataclass(frozen=True)
class Header:
    names: list[str]
    delimiter: str
    line: int
    """Its line number; 0 if the names were given, not read."""


def table(text: Text, options: ReadOptions) -> Table:
    header = find_header(text, options)
    layout = _layout(header, options.fields)
    found = {field: header.names.index(name) for field, name in layout.names.items()}
    kinds = {",": "CSV", "\t": "TSV", " ": "a table split at spaces"}
    description = kinds.get(header.delimiter, f"CSV split at {header.delimiter!r}")
    description += f" from line {header.line}" if header.line > 1 else ""
    parser = _parse_whole if options.keeps_originals else parse
    return Table(description, lambda: parser(text, header, found), layout)


def find_header(text: Text, options: ReadOptions) -> Header:
    """The first line that, split at some delimiter, names a user, tags and a time."""
    lines = text.head.split("\n")
    candidates = [
        Header(with_repeats_numbered(cells), delimiter, number)
        for number, line in enumerate(lines[:_TITLE_LINES], 1)
        for delimiter in _possible_delimiters(line, options)
        if (cells := _cells(line, delimiter))
    ]
    if not candidates:
        raise InputError("it does not start with a header")
    if names := options.columns:
        fitting = min(
            candidates, key=lambda c: (abs(len(c.names) - len(names)), c.delimiter == " ")
        )
        candidates = [Header(with_repeats_numbered(names), fitting.delimiter, 0)]
    scores = []
    for header in candidates:
        layout = _layout(header, options.fields)
        if not layout.missing:
            return header
        filled = sum(map(bool, header.names))
        scores.append((len(layout.paths), filled > 1 and header.delimiter != " ", filled))
    best = candidates[scores.index(max(scores))]
    below = csv.reader(lines[best.line :], delimiter=best.delimiter, skipinitialspace=True)
    rows = [best.names]
    with suppress(csv.Error):
        rows += (row for row in islice(below, _SAMPLE) if len(row) == len(best.names))
    advice = "" if max(scores)[0] else _NO_HEADER
    sample = {name: values for name, *values in zip(*rows, strict=True)}
    raise MissingFields(_layout(best, options.fields), sample, advice=advice)


def _possible_delimiters(line: str, options: ReadOptions) -> str:
    may_be_spaced = options.columns or not any(mark in line for mark in _DELIMITERS)
    return options.delimiter or _DELIMITERS + " " * bool(may_be_spaced)


def _layout(header: Header, fields: Fields) -> Layout:
    """In a table, a column of topics is more likely a kind of tag, unless it is named."""
    fields = replace(fields, topics_field=fields.topics_field or NONE)
    return Layout.of([(name,) for name in header.names], fields)


def _cells(line: str, delimiter: str) -> list[str]:
    with suppress(csv.Error):
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
        return [cell.strip() for cell in cells]
    return []


def parse(text: Text, header: Header, wanted: dict[str, int]) -> Iterator[Rows]:
    """The wanted columns of the rows below the header, as text."""
    if len(header.names) > _WIDEST:
        raise InputError(f"it has more than the limit of {_WIDEST:,} columns")
    parser = _Parser(header, wanted)
    blocks = text.blocks()
    lines = next(blocks, None)
    lines = None if lines is None else lines.tail(header.line)
    while lines is not None:
        following = next(blocks, None)
        rows, used = parser.parse(lines, final=following is None)
        yield _tidy(rows)
        if following is not None and used < len(lines):  # a quoted field runs on
            rest = lines.tail(used)
            following = replace(
                rest,
                data=rest.data + following.data,
                rejections=rest.rejections + following.rejections,
            )
        lines = following


def _parse_whole(text: Text, header: Header, wanted: dict[str, int]) -> Iterator[Rows]:
    """With the column `ORIGINAL` too."""
    names = [name or f"column {number}" for number, name in enumerate(header.names, 1)]
    cells = {f"cell {position}": position for position in range(len(header.names))}
    for rows in parse(text, header, wanted | cells):
        rows[ORIGINAL] = as_json(Columns(names, [rows.columns.pop(cell) for cell in cells]))
        yield rows


def _tidy(rows: Rows) -> Rows:
    """Drop rows of empty cells, and the spaces that line up columns."""
    for name in rows.columns.keys() & {"user", "resource", "time", "date", "text", "body"}:
        rows[name] = pc.ascii_trim_whitespace(rows[name])
    lengths = (np.asarray(pc.binary_length(column)) for column in rows.columns.values())
    rows.keep(sum(lengths, np.zeros(len(rows), np.int32)) > 0)
    return rows


def _record_pattern(header: Header, unquotable: str = "") -> str:
    """A well-formed record, with its line break."""
    mark = f"\\x{ord(header.delimiter):02x}"
    # A run of spaces is one delimiter, which Arrow does not know.
    bare = rf'[^ "{mark}\r\n][^{mark}\r\n]*'
    bare = bare if header.delimiter == " " else f" *(?:{bare})?"
    cell = rf'(?:"(?:[^"{unquotable}]|"")*"|{bare})'
    return rf"{cell}(?:{mark}{cell}){{{len(header.names) - 1}}}\r?\n"


def _spanning(lines: Lines, columns: dict[str, pa.Array], bounds: Integers) -> Rows:
    def source(number: int) -> str:
        start = number - lines.first
        return lines.text(start, bounds[np.searchsorted(bounds, start, "right")])

    rejections = [r for r in lines.rejections if r.number < lines.first + bounds[-1]]
    return Rows(columns, bounds[:-1] + lines.first, source, rejections)


class _RunsOn(Exception):
    """A record continues in the next block."""


class _Parser:
    def __init__(self, header: Header, wanted: dict[str, int]) -> None:
        self.delimiter = header.delimiter
        self.wanted = wanted
        self.width = len(header.names)
        self.in_vain = 0
        """Up to this line number, a quoted field has been followed and found not to end well."""
        self.named = max(position for position, name in enumerate(header.names) if name) + 1
        self.record = _record_pattern(header, unquotable=r"\n")
        self.records = f"^(?:{_record_pattern(header)})*$"

    def parse(self, lines: Lines, final: bool) -> tuple[Rows, int]:
        """The rows, and how many of the lines they take up."""
        bounds = self._regular_records(lines, final)
        if bounds is not None:
            with suppress(pa.ArrowInvalid):
                columns = self._columns(lines.data[: lines.offsets[bounds[-1]]])
                if all(len(column) == len(bounds) - 1 for column in columns.values()):
                    return _spanning(lines, columns, bounds), int(bounds[-1])
        return self._line_by_line(lines, final)

    def _regular_records(self, lines: Lines, final: bool) -> Integers | None:
        """The line on which each record starts, and the end of the last, if none needs a look."""
        if b'"' not in lines.data and self.delimiter != " ":
            return np.arange(len(lines) + 1)
        quotes = np.flatnonzero(np.frombuffer(lines.data, np.uint8) == ord('"'))
        bounds = np.flatnonzero(np.searchsorted(quotes, lines.offsets) % 2 == 0)
        sizes = np.diff(lines.offsets[np.append(bounds, len(lines))])
        if (final and sizes[-1]) or sizes.max() > MAX_LINE_BYTES or len(bounds) < 2:
            return None
        if len(bounds) <= len(lines):  # two stray quotes might enclose whole rows
            is_whole = np.asarray(pc.count_substring(lines.array, self.delimiter)) == self.width - 1
            spans = np.diff(bounds)
            if ((np.diff(np.append(0, is_whole.cumsum())[bounds]) == spans) & (spans > 1)).any():
                return None
        whole = pa.array([lines.data[: lines.offsets[bounds[-1]]]], pa.binary())
        return bounds if matches(whole, self.records)[0] else None

    def _columns(self, data: bytes | pa.Buffer) -> dict[str, pa.Array]:
        if not len(data):
            return {field: pa.array([], pa.string()) for field in self.wanted}
        used = {str(position): pa.string() for position in self.wanted.values()}
        parsed = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(
                column_names=[*map(str, range(self.width))],
                block_size=len(data) + 1,
                use_threads=False,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.delimiter, newlines_in_values=True, ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(
                column_types=used, include_columns=[*used], check_utf8=False
            ),
        )
        return {field: parsed[str(at)].combine_chunks() for field, at in self.wanted.items()}

    def _line_by_line(self, lines: Lines, final: bool) -> tuple[Rows, int]:
        regular = np.array(pc.match_substring_regex(lines.array, f"^{self.record}$"))
        starts, records, faults, sources = [], [], [], {}
        end, used = 0, len(lines)
        for index in np.flatnonzero(~regular).tolist():
            if index < end:
                continue
            try:
                cells, end = self._record_at(lines, index, final)
            except _RunsOn:
                regular[index:], used = False, index
                break
            except InputError as error:
                faults.append((index, error))
                continue
            regular[index:end] = False
            sources[lines.first + index] = lines.text(index, end)
            if any(map(str.strip, cells)):
                starts.append(index)
                records.append(cells)

        columns = self._columns(lines.only(regular))
        for field, position in self.wanted.items():
            odd = pa.array([cells[position] for cells in records], pa.string())
            columns[field] = pa.concat_arrays([columns[field], odd])
        rows = lines.holding(columns, np.append(np.flatnonzero(regular), starts).astype(int))
        one_line = rows.source
        rows.source = lambda number: sources.get(number) or one_line(number)
        rows.rejections = [r for r in rows.rejections if r.number < lines.first + used]
        for index, fault in faults:
            rows.note(lines.first + index, "malformed row", str(fault))
        return rows, used

    def _record_at(self, lines: Lines, start: int, final: bool) -> tuple[list[str], int]:
        """The cells of the record that starts on a line, and the line after it."""

        def following() -> Iterator[str]:
            for index in range(start, len(lines)):
                if lines.offsets[index] - lines.offsets[start] > MAX_LINE_BYTES:
                    return
                yield lines.raw(index).decode()
                if lines.first + start < self.in_vain:
                    return
            if not final:
                raise _RunsOn

        def is_whole(index: int) -> bool:
            return lines.text(index).count(self.delimiter) == self.width - 1

        reader = csv.reader(
            following(), delimiter=self.delimiter, skipinitialspace=True, strict=True
        )
        try:
            cells = next(reader)
            end = start + reader.line_num
            if end > start + 1 and all(map(is_whole, range(start, end))):
                raise csv.Error("two stray quotes enclose whole rows")
            return self._fitted(cells), end
        except (csv.Error, InputError) as error:
            self.in_vain = max(self.in_vain, lines.first + start + reader.line_num - 1)
            if self.delimiter == "\t" and is_whole(start):  # many TSV files have no quoting
                return lines.text(start).split("\t"), start + 1
            if isinstance(error, InputError):
                raise
            raise InputError("it has a stray quote or line break") from None

    def _fitted(self, cells: list[str]) -> list[str]:
        filled = any(map(str.strip, cells))
        if filled and (len(cells) < self.named or any(map(str.strip, cells[self.width :]))):
            raise InputError(f"{self.named} fields are expected, but it has {len(cells)}")
        return cells + [""] * (self.width - len(cells))
