"""How a whole file spells its times and tags, which one value often leaves open."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tagstream.posts.arrays import Floats, Mask, content, matches
from tagstream.posts.errors import InputError
from tagstream.posts.fields import columns, times
from tagstream.posts.fields.lists import BRACKETED, LIST, MARKS, NO_TAGS, SPACE
from tagstream.posts.fields.mapper import whole_times
from tagstream.posts.fields.names import NONE
from tagstream.posts.fields.time_columns import compact_dates, plain_numbers
from tagstream.posts.fields.times import PER_SECOND, UNIT_WORDS, Clock, is_likely
from tagstream.replay.files.rows import Rows, Table

_SPREADSHEET_DAYS = 32_874, 55_153  # 1990 to 2050
_SURELY_A_LIST = r"""^\[['"]|^[\[{].*,|><"""  # unlike the tags [wip] and <b>
_PLAINLY = 20  # rows of a block


def learn_clock(table: Table, blocks: Iterable[Rows]) -> Clock:
    """Look through `blocks` until they show the unit, or the order of day and month."""
    clock, name = table.layout.fields.clock, table.layout.names["time"]
    if clock.format or clock.unit:
        return clock
    largest, all_days, unclear = None, True, None
    for rows in blocks:
        column = columns.typed(whole_times(rows.columns))[0]
        numbers = _numbers(column)
        numbers = numbers[np.isfinite(numbers)]
        if 2 * len(numbers) <= len(column) - column.null_count - 1 or not len(numbers):
            day_first = _day_first(column) if clock.day_first is None else clock.day_first
            if day_first is not None or not _starting(column, times.DAY_AND_MONTH).any():
                return replace(clock, day_first=day_first)
            unclear = unclear or _unclear_date(column)
            continue
        if 2 * len(compact_dates(numbers)) > len(numbers) and not _are_counted(numbers):
            return clock
        votes = {unit: is_likely(numbers, unit).sum() for unit in PER_SECOND}
        if any(votes.values()):
            return replace(clock, unit=max(votes, key=votes.__getitem__), unit_is_guessed=True)
        largest = max(largest or 0.0, float(np.median(np.abs(numbers))))
        all_days &= _SPREADSHEET_DAYS[0] <= numbers.min() <= numbers.max() <= _SPREADSHEET_DAYS[1]
    if unclear:  # a fault of the file, not of some rows that could be skipped
        raise InputError(f"in {name!r}, {times.unclear_order(unclear)}")
    if largest is None:
        return clock
    if all_days and not (table.is_fixed or table.has_types):
        raise InputError(
            f"the numbers in {name!r} could be seconds or a spreadsheet's days: "
            "give --time-unit s or --time-unit days"
        )
    return replace(clock, unit=times.unit_by_size(largest), unit_is_guessed=True)


def learn_separator(table: Table, blocks: Iterable[Rows]) -> str | None:
    """Look through `blocks` until they show whether a row is a tag, or how its tags are joined."""
    layout = table.layout
    separator = layout.tag_separator
    for rows in () if separator == LIST else blocks:
        column, is_other = columns.typed(rows["tags"])
        if len(layout.tag_fields) > 1:
            if not separator and 3 * _count(columns.texts(column), f"[{MARKS}]|><") > len(rows):
                raise InputError(
                    f"{layout.names['tags']!r} is one of several columns of tags, but holds lists: "
                    "name one of them with --tags-field, or give --tag-separator"
                )
            return separator
        if pa.types.is_list(column.type) or 2 * is_other.sum() > len(rows):
            return LIST
        if separator := separator or _find_separator(rows, table):
            break
    return separator or NONE


def confirm_separator(rows: Rows, table: Table, separator: str | None) -> None:
    """Refuse later rows that are plainly split at something else than the first ones."""
    if table.layout.tag_separator or separator not in (*MARKS, SPACE):
        return
    cells, spaced = columns.texts(columns.typed(rows["tags"])[0]), separator == SPACE
    data = bytes(content(cells))
    for mark in (m for m in MARKS if m != separator and m.encode() in data):
        enough = 1 if spaced else max(_count(cells, f"[{separator}]"), _PLAINLY)
        if _count(cells, f"[{mark}]") >= enough:
            raise _unclear(table, "space" if spaced else str(separator), mark)


def in_words(clock: Clock, separator: str | None) -> list[str]:
    words = {NONE: "a row a tag", LIST: "tags as lists", SPACE: "tags split at spaces"}
    tags = words.get(separator, f"tags split at {separator!r}") if separator else "a column a tag"
    if clock.format:
        return [tags, f"times as {clock.format}"]
    if clock.unit:
        return [tags, f"times in {UNIT_WORDS.get(clock.unit, 'spreadsheet days')}"]
    order = {None: "", True: " with the day first", False: " with the month first"}
    return [tags, f"times as dates{order[clock.day_first]}, in UTC unless they name a zone"]


def _are_counted(numbers: Floats) -> bool:
    """Whether some numbers are no dates, though they lie between those that could be."""
    dates = numbers[compact_dates(numbers)]
    return bool(((dates.min() <= numbers) & (numbers <= dates.max())).sum() > 1.1 * len(dates))


def _starting(column: pa.Array, pattern: str) -> Mask:
    if column.type != pa.string():
        return np.full(len(column), False)
    return matches(column, rf"^\s*{pattern}")


def _numbers(column: pa.Array) -> Floats:
    """The column's numbers in any spelling, with NaN for what is none."""
    numbers = plain_numbers(column).copy()
    if np.isnan(numbers).any():
        for index in np.flatnonzero(np.isnan(numbers) & _starting(column, r"[-+]?\d[^-/:]*$")):
            with suppress(InputError):
                numbers[index] = times.read_number(column[index].as_py())
    return numbers


def _day_first(column: pa.Array) -> bool | None:
    """What the dates with a day after the 12th say."""
    late, mark = r"(1[3-9]|2\d|3[01])", r"[-/.] ?"
    days = _starting(column, rf"{late}{mark}\d\d?{mark}\d\d").sum()
    months = _starting(column, rf"\d\d?{mark}{late}{mark}\d\d").sum()
    return bool(days >= months) if days or months else None


def _unclear_date(column: pa.Array) -> str | None:
    """A date that is another one if its day and month change places."""
    pattern = r"^\s*(?P<date>0?(?P<one>\d\d?)[-/] ?0?(?P<other>\d\d?)[-/] ?\d+)"
    date, one, other = pc.extract_regex(column, pattern).flatten()
    unclear = date.filter(pc.not_equal(one, other))
    return unclear[0].as_py() if len(unclear) else None


def _find_separator(rows: Rows, table: Table) -> str | None:
    """How these rows join their tags, or `None` if they do not show it."""
    cells = pc.utf8_trim_whitespace(columns.texts(columns.typed(rows["tags"])[0]))
    cells = cells.filter(pc.and_(pc.not_equal(cells, ""), pc.not_equal(cells, NO_TAGS)))
    if not len(cells):
        return None
    is_singular = table.layout.promises_one_tag
    is_listed = not is_singular or _count(cells, _SURELY_A_LIST)
    if is_listed and _count(cells, BRACKETED) > 0.9 * len(cells):
        return LIST
    counts = {mark: _count(cells, f"[{mark}]") for mark in MARKS}
    mark, second = sorted(counts, key=counts.__getitem__, reverse=True)[:2]
    if is_singular:
        if counts[mark] < max(3, len(cells) / 3) or _has_posts_of_many_rows(rows):
            return NONE
        raise _unclear(table, mark, NONE)
    spaced = _count(cells, rf"^[^{MARKS}]*\s[^{MARKS}]*$")
    if not counts[mark] and not spaced:
        return None
    if counts[second] and counts[second] >= counts[mark] / 2:
        raise _unclear(table, mark, second)
    if counts[mark] and counts[mark] < spaced / 10:
        raise _unclear(table, mark, "space")
    if counts[mark] < len(cells) / 10 and _has_posts_of_many_rows(rows):
        raise _unclear(table, mark if counts[mark] else "space", NONE)
    return mark if counts[mark] else SPACE


def _count(cells: pa.Array, pattern: str) -> int:
    return int(matches(cells, pattern).sum())


def _has_posts_of_many_rows(rows: Rows) -> bool:
    """Whether rows often share a user and a resource, as when each holds one tag."""
    keys = ("user", "resource") if "resource" in rows.columns else ("user", "time", "text")
    cells = (map(repr, columns.values(rows[key])) for key in keys if key in rows.columns)
    return len(set(zip(*cells, strict=True))) < 0.9 * len(rows)


def _unclear(table: Table, one: str, other: str) -> InputError:
    return InputError(
        f"it is unclear how {table.layout.names['tags']!r} separates tags: "
        f"give --tag-separator {one!r} or --tag-separator {other!r}"
    )
