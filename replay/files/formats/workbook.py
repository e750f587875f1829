"""Excel's and OpenDocument's workbooks. A sheet is read as the CSV that it would be saved as."""

import csv
import io
from dataclasses import replace
from typing import Any

from tagstream.posts.errors import InputError
from tagstream.posts.fields.values import EXACT_WHOLE
from tagstream.replay.files.formats import delimited
from tagstream.replay.files.inputs import File
from tagstream.replay.files.lines import Text
from tagstream.replay.files.rows import Table
from tagstream.replay.options import ReadOptions

STARTS = (b"PK\3\4", b"\xd0\xcf\x11\xe0")
"""Any other zip file has been opened as an archive by now."""


def table(file: File, options: ReadOptions) -> Table:
    """The sheet that was named, or else the only one that has posts."""
    tables, errors = {}, []
    for name, cells in _sheets(file, options.sheet).items():
        try:
            tables[name] = delimited.table(_as_text(file, cells), replace(options, delimiter=","))
        except InputError as error:
            errors.append((len(cells), error))
    if not tables:
        raise max(errors, key=lambda pair: pair[0])[1]
    if len(tables) > 1:
        raise InputError(f"the sheets {[*tables]} all hold posts: name one with --sheet")
    [(name, found)] = tables.items()
    return replace(found, description=f"the sheet {name!r} of a workbook", row_word="row")


def _sheets(file: File, wanted: str | None) -> dict[str, list[list[Any]]]:
    try:
        from python_calamine import CalamineError, CalamineWorkbook
    except ImportError:
        raise InputError("to read a workbook, run: pip install 'tagstream[excel]'") from None
    try:
        with file.open() as stream:
            book = CalamineWorkbook.from_filelike(stream)
        names = [name for name in book.sheet_names if wanted in (None, name)]
        if not names:
            raise InputError(f"it has no sheet {wanted!r} among {book.sheet_names}: check --sheet")
        sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in names)
        return {sheet.name: sheet.to_python(skip_empty_area=False) for sheet in sheets}
    except CalamineError as error:
        raise InputError(f"it is no workbook that can be read ({error}): save it as CSV") from None


def _as_text(file: File, cells: list[list[Any]]) -> Text:
    saved = io.StringIO()
    csv.writer(saved).writerows(map(_spelled, row) for row in cells)
    data = saved.getvalue().encode()
    return Text(File(file.label, "", {"": lambda: io.BytesIO(data)}, None, []), "utf-8")


def _spelled(cell: object) -> str:
    is_whole = isinstance(cell, float) and cell.is_integer() and abs(cell) < EXACT_WHOLE
    return f"{cell:.0f}" if is_whole else str(cell)
