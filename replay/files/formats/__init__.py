"""Recognising a file's format. Each module here parses one family of formats into `Rows`."""

import re
from collections.abc import Callable
from dataclasses import replace

from tagstream.posts.errors import InputError
from tagstream.replay.files.formats import (
    bibsonomy,
    delimited,
    grouplens,
    headless,
    records,
    stackexchange,
)
from tagstream.replay.files.inputs import File
from tagstream.replay.files.lines import Text
from tagstream.replay.files.rows import Table
from tagstream.replay.options import ReadOptions

PARQUET = "parquet"

TEXT_FORMATS: dict[str, Callable[[Text, ReadOptions], Table]] = {
    "csv": delimited.table,
    "tsv": lambda text, options: delimited.table(text, replace(options, delimiter="\t")),
    "jsonl": records.json_lines,
    "json": records.json_array,
    "tagrec": headless.tagrec,
    "movielens": grouplens.movielens,
    "movielens-10m": grouplens.movielens_10m,
    "hetrec": grouplens.hetrec,
    "stackexchange": stackexchange.table,
    "pinboard": records.pinboard,
    "bibsonomy": bibsonomy.table,
    "citeulike": headless.citeulike,
    "pints": headless.pints,
}

_DATE = r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d"
_HEADLESS_LINES = {
    "tagrec": r'"[^;]*";"(?>.*?";")-?[\d.]*";".*',
    "movielens-10m": r"\d+::\d+::.*::\d+",
    "bibsonomy": rf"\d+\t.*\t\d+\t[12]\t{_DATE}",
    "citeulike": rf"\d+\|\w+\|{_DATE}[^|]*\|.*",
    "pints": rf"{_DATE}\t\d+\t\d+\t.*",
}


def recognise(file: File, options: ReadOptions) -> Table:
    if options.format not in (None, PARQUET, *TEXT_FORMATS):
        known = ", ".join([*TEXT_FORMATS, PARQUET])
        raise InputError(f"the format {options.format!r} is none of {known}")
    if options.format == PARQUET or (options.format is None and file.head(4) == b"PAR1"):
        from tagstream.replay.files.formats import parquet

        return parquet.table(file, options)
    text = Text(file, options.encoding)
    if not text.head.strip() and len(file.head(1 << 16)) < 1 << 16:
        raise InputError("it is empty")
    table = TEXT_FORMATS[options.format or _text_format(text, options)](text, options)
    if text.encoding == "utf-8":
        return table
    return replace(table, description=f"{table.description} in {text.encoding}")


def _text_format(text: Text, options: ReadOptions) -> str:
    start = text.head.lstrip()
    lines = [line.rstrip("\r") for line in start.split("\n")[:20] if line.strip()]
    if options.columns or options.delimiter:
        return "csv"
    if re.match(r"<(\?xml|!DOCTYPE|posts|row)\b", start):
        return "stackexchange"
    if re.match(r"\[\s*[{\]]|\{\s*\n\s*\"", start):
        return "pinboard" if records.is_pinboard(text) else "json"
    if start.startswith("{") or any(line.startswith('{"') for line in lines):
        return "jsonl"
    if "[" in lines:  # an array below something that is not JSON
        return "json"
    if any(options.fields.chosen.values()):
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
