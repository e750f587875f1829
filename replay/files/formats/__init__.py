"""Recognising a file's format. Each module here parses one family of formats into `Rows`."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from tagstream.posts.errors import InputError
from tagstream.posts.fields.names import NONE
from tagstream.replay.files.formats import (
    avro,
    bibsonomy,
    bookmarks,
    delimited,
    grouplens,
    headless,
    json_documents,
    json_records,
    parquet,
    stackexchange,
    workbook,
)
from tagstream.replay.files.inputs import File, about
from tagstream.replay.files.lines import Text
from tagstream.replay.files.rows import Rows, Table
from tagstream.replay.options import ReadOptions

BINARY_FORMATS = {"parquet": parquet.table, "avro": avro.table, "excel": workbook.table}
TEXT_FORMATS: dict[str, Callable[[Text, ReadOptions], Table]] = {
    "csv": delimited.table,
    "tsv": lambda text, options: delimited.table(text, replace(options, delimiter="\t")),
    "jsonl": json_records.json_lines,
    "json": json_records.json_document,
    "tagrec": headless.tagrec,
    "movielens": grouplens.movielens,
    "movielens-10m": grouplens.movielens_10m,
    "hetrec": grouplens.hetrec,
    "stackexchange": stackexchange.table,
    "pinboard": json_records.pinboard,
    "bookmarks": bookmarks.table,
    "bibsonomy": bibsonomy.table,
    "citeulike": headless.citeulike,
    "pints": headless.pints,
}
FORMAT_OPTIONS = {
    "encoding": (*TEXT_FORMATS,),
    "delimiter": ("csv", "movielens"),
    "columns": ("csv", "tsv", "movielens", "excel"),
    "records": ("json", "jsonl", "pinboard"),
    "sheet": ("excel",),
    "use_topics": ("tagrec",),
}
"""The formats on which each option acts. The others refuse it."""

_DATE = r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d"
_HEADLESS_LINES = {
    "tagrec": r'"[^;]*";"(?>.*?";")-?[\d.]*";".*',
    "movielens-10m": r"\d+::\d+::.*::\d+",
    "bibsonomy": rf"\d+\t.*\t\d+\t[12]\t{_DATE}",
    "citeulike": rf"\d+\|\w+\|{_DATE}[^|]*\|.*",
    "pints": rf"{_DATE}\t\d+\t\d+\t.*",
}


def recognise(files: Sequence[File], options: ReadOptions) -> Table:
    """The rows of all the files. Each may order its columns in its own way."""
    if len(files) == 1:
        return _table(files[0], options)
    filled = [file for file in files if file.head(64).strip()] or [files[0]]
    while True:  # the first file that has rows speaks for all
        with about(filled[0].label):
            first = _table(filled[0], options)
            if not filled[1:] or any(len(rows) or rows.rejections for rows in first.blocks()):
                break
        del filled[0]

    def blocks() -> Iterator[Rows]:
        for file in filled:
            with about(file.label):
                table = first if file is filled[0] else _table(file, options)
                for rows in table.blocks():
                    if len(rows) and _kind(table) != _kind(first):
                        raise InputError(f"its fields are not those of {filled[0].label}")
                    yield replace(rows, label=file.label)

    return replace(first, description=f"{len(files):,} files of {first.description}", blocks=blocks)


def _kind(table: Table) -> tuple[object, ...]:
    """What files must agree on to be read as one."""
    layout = table.layout
    return "user" in layout.paths, "resource" in layout.paths, layout.promises_one_tag


def _table(file: File, options: ReadOptions) -> Table:
    starts = {b"PAR1": "parquet", avro.START: "avro"} | dict.fromkeys(workbook.STARTS, "excel")
    if (name := options.format or starts.get(file.head(4))) in BINARY_FORMATS:
        return BINARY_FORMATS[name](file, _applicable(options, name))
    text = Text(file, options.encoding)
    if not text.head.strip() and len(file.head(1 << 16)) < 1 << 16:
        raise InputError("it is empty")
    name = name or _text_format(text, options)
    table = TEXT_FORMATS[name](text, _applicable(options, name))
    if text.encoding == "utf-8":
        return table
    return replace(table, description=f"{table.description} in {text.encoding}")


def _applicable(options: ReadOptions, name: str) -> ReadOptions:
    for option, formats in FORMAT_OPTIONS.items():
        if name not in formats and (name, option, options.delimiter) != ("tsv", "delimiter", "\t"):
            options.refuse(f"does not apply to the format {name}", option)
    return options


def _text_format(text: Text, options: ReadOptions) -> str:
    start = text.head.lstrip()
    lines = [line.rstrip("\r") for line in start.split("\n")[:20] if line.strip()]
    if re.match(r"(?i)<(!DOCTYPE (netscape|html)|html|meta|dl)\b", start):
        return "bookmarks"
    if re.match(r"<(\?xml|!DOCTYPE|posts|row)\b", start):
        return "stackexchange"
    if re.match(r"\[\s*[{\]]|\{\s*\n\s*\"", start) or json_documents.ASSIGNMENT.match(start):
        return "json"
    if start.startswith('{"'):
        return "jsonl"
    if options.columns or options.delimiter:
        return "csv"
    if start.startswith("{") or any(line.startswith('{"') for line in lines):
        return "jsonl"
    if "[" in lines:  # an array below something that is not JSON
        return "json"
    if set(options.fields.chosen.values()) - {None, NONE}:
        return "csv"
    if grouplens.is_hetrec(text):
        return "hetrec"
    try:
        header = delimited.find_header(text, options)
    except InputError:
        for name, pattern in _HEADLESS_LINES.items():
            matches = sum(bool(re.fullmatch(pattern, line)) for line in lines)
            if matches and 2 * matches >= len(lines):
                return name
        if "\0" in start:
            raise InputError("it is in no known format, and is not text") from None
        raise
    return "movielens" if grouplens.is_movielens(header) else "csv"
