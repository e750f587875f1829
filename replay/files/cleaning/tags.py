"""A column of tags: how it is split, and the same normalisation as `normalize_tag`."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tagstream.posts.arrays import Mask, gather, gather_sets, intern, owners
from tagstream.posts.errors import InputError
from tagstream.posts.fields.lists import BRACKETED, LIST, MARKS, SPACE, split_list
from tagstream.posts.fields.names import NONE, holds_one_tag
from tagstream.posts.post import MAX_TAG_LENGTH, MAX_TAGS, clean_tags, normalize_tag
from tagstream.replay.files.rows import Rows, Table

_ASCII_SPACE = "".join(filter(str.isspace, map(chr, range(128))))
_MACHINE_MADE = "^no-tag$|-import|-export|imported|sys:|system:"
_SURELY_A_LIST = r"""^\[['"]|^[\[{].*,|><"""  # unlike the tags [wip] and <b>
_PLAINLY = 20  # rows of a block
_TOO_LONG = f"a tag is longer than the limit of {MAX_TAG_LENGTH:,} characters"


@dataclass(frozen=True)
class TagColumn:
    separator: str
    dropped: frozenset[str] = frozenset()
    drops_machine_made: bool = False
    guessed_from: str | None = None
    """The column's name, if the separator was found in its first rows."""

    @classmethod
    def learn(cls, table: Table, blocks: Iterable[Rows], drop: Iterable[str]) -> "TagColumn":
        """Look through `blocks` until they show whether a row is a tag or a post."""
        name, separator = table.names.get("tags", "tags"), table.fields.tag_separator
        for rows in () if separator == LIST else blocks:
            if pa.types.is_list(rows["tags"].type):
                separator = LIST
            if separator := separator or _find_separator(rows, name):
                break
        dropped = frozenset(map(normalize_tag, drop))
        guessed_from = None if table.fields.tag_separator else name
        return cls(separator or NONE, dropped, table.drops_machine_tags, guessed_from)

    @property
    def one_a_row(self) -> bool:
        return self.separator == NONE

    @property
    def description(self) -> str:
        words = {NONE: "a row a tag", LIST: "tags as lists", SPACE: "tags split at spaces"}
        return words.get(self.separator, f"tags split at {self.separator!r}")

    def clean(self, rows: Rows) -> None:
        """Make the column normalised tags: one a row, or sorted lists without repeats."""
        if self.one_a_row:
            self._clean_single(rows)
        else:
            self._confirm(rows)
            self._split(rows)
            self._clean_lists(rows)

    def _clean_single(self, rows: Rows) -> None:
        ids, distinct = intern(rows["tags"].fill_null(""))
        tags = normalize(distinct)
        lengths = np.asarray(pc.utf8_length(tags))
        rows["tags"], rows["id"] = tags.take(ids), pa.array(ids)

        def where(mask: Mask) -> Mask:
            return mask[np.asarray(rows["id"], np.intp)]

        rows.reject(where(lengths > MAX_TAG_LENGTH), "tag too long", _TOO_LONG)
        rows.skip(where(lengths == 0), "no tags")
        if self.drops_machine_made:
            made = np.asarray(pc.match_substring_regex(tags, _MACHINE_MADE))
            rows.skip(where(made), "machine-made tag")
        rows.keep(~where(is_among(tags, self.dropped)))
        del rows.columns["id"]

    def _confirm(self, rows: Rows) -> None:
        """Refuse later rows that are plainly split at something else."""
        if self.guessed_from and self.separator != LIST:
            cells, spaced = rows["tags"], self.separator == SPACE
            data = bytes(cells.buffers()[2] or b"")
            for mark in (m for m in MARKS if m != self.separator and m.encode() in data):
                enough = 1 if spaced else max(_count(cells, f"[{self.separator}]"), _PLAINLY)
                if _count(cells, f"[{mark}]") >= enough:
                    raise _unclear(self.guessed_from, "space" if spaced else self.separator, mark)

    def _split(self, rows: Rows) -> None:
        column = rows["tags"]
        if pa.types.is_list(column.type):
            rows.skip(column.is_null(), "no tags")
            holed = np.full(len(rows), False)
            holed[owners(rows["tags"])[np.asarray(rows["tags"].flatten().is_null())]] = True
            rows.reject(holed, "unreadable tags", "a tag is null")
        elif self.separator == LIST:
            rows.convert("tags", lambda v: clean_tags(split_list(v or "", LIST)), _LISTS)
        elif self.separator == SPACE:
            rows["tags"] = pc.utf8_split_whitespace(column.fill_null(""))
        else:
            rows["tags"] = pc.split_pattern(column.fill_null(""), self.separator)

    def _clean_lists(self, rows: Rows) -> None:
        ids, distinct = intern(rows["tags"].flatten())
        tags, owner = normalize(distinct), owners(rows["tags"])
        lengths = np.asarray(pc.utf8_length(tags))[ids]
        longest = np.zeros(len(rows), lengths.dtype)
        np.maximum.at(longest, owner, lengths)
        kept = (lengths > 0) & ~is_among(tags, self.dropped)[ids]
        rows["tags"] = gather_sets(ids[kept], tags, owner[kept], len(rows))

        rows["longest"] = pa.array(longest)
        rows.reject(longest > MAX_TAG_LENGTH, "tag too long", _TOO_LONG)
        rows.skip(np.asarray(rows.columns.pop("longest")) == 0, "no tags")
        rows.keep(np.diff(rows["tags"].offsets) > 0)
        counts = np.diff(rows["tags"].offsets)
        rows.reject(counts > MAX_TAGS, "too many tags", lambda i: too_many(counts[i]))


_LISTS = pa.list_(pa.string())


def clean_rankings(rows: Rows, name: str) -> bool:
    """Normalise lists of tags but keep their order, unless some row would need a closer look."""
    lists = rows[name]
    if lists.type != _LISTS or lists.values.null_count:
        return False
    spellings, distinct = intern(lists.flatten())
    ids, tags = intern(normalize(distinct))
    sizes, lengths = np.asarray(pc.list_value_length(lists).fill_null(0)), pc.utf8_length(tags)
    if sizes.max(initial=0) > MAX_TAGS or np.max(lengths, initial=0) > MAX_TAG_LENGTH:
        return False
    ids, owner = ids[spellings], np.repeat(np.arange(len(rows)), sizes)
    firsts = np.sort(np.unique(owner << 32 | ids, return_index=True)[1])
    kept = firsts[np.asarray(lengths)[ids[firsts]] > 0]
    rows[name] = gather(tags.take(ids[kept]), owner[kept], len(rows))
    return True


def too_many(count: int, post: str = "the post") -> str:
    return f"{post} has {count:,} tags; the limit is {MAX_TAGS:,}"


def is_among(tags: pa.Array, others: frozenset[str]) -> Mask:
    return np.asarray(pc.is_in(tags, pa.array(list(others), pa.string())))


def normalize(tags: pa.Array) -> pa.Array:
    """`normalize_tag` of each. Arrow does only ASCII, as it differs from Python beyond that."""
    result = pc.ascii_lower(pc.ascii_trim(tags, _ASCII_SPACE))
    beyond = pc.invert(pc.string_is_ascii(tags))
    if others := tags.filter(beyond).to_pylist():
        result = pc.replace_with_mask(result, beyond, pa.array(map(normalize_tag, others)))
    return result


def _find_separator(rows: Rows, name: str) -> str | None:
    """How these rows join their tags, or `None` if they do not show it."""
    cells = pc.utf8_trim_whitespace(rows["tags"].fill_null(""))
    filled = np.asarray(pc.binary_length(cells)) > 0
    if not filled.any():
        return None
    is_listed = not holds_one_tag(name) or _count(cells, _SURELY_A_LIST)
    if is_listed and _count(cells, BRACKETED) > 0.9 * filled.sum():
        return LIST
    counts = {mark: _count(cells, f"[{mark}]") for mark in MARKS}
    mark, second = sorted(counts, key=counts.__getitem__, reverse=True)[:2]
    if holds_one_tag(name):
        if counts[mark] < max(3, filled.sum() / 3) or _has_posts_of_many_rows(rows):
            return NONE
        raise _unclear(name, mark, NONE)
    spaced = _count(cells, rf"^[^{MARKS}]*\s[^{MARKS}]*$")
    if not counts[mark] and not spaced:
        return None
    if counts[second] and counts[second] >= counts[mark] / 2:
        raise _unclear(name, mark, second)
    if counts[mark] and counts[mark] < spaced / 10:
        raise _unclear(name, mark, "space")
    if counts[mark] < filled.sum() / 10 and _has_posts_of_many_rows(rows):
        raise _unclear(name, mark if counts[mark] else "space", NONE)
    return mark if counts[mark] else SPACE


def _count(cells: pa.Array, pattern: str) -> int:
    return int(pc.match_substring_regex(cells, pattern).true_count)


def _has_posts_of_many_rows(rows: Rows) -> bool:
    """Whether rows often share a user and a resource, as when each holds one tag."""
    keys = rows.columns.keys() & {"user", "resource" if "resource" in rows.columns else "time"}
    distinct = set(zip(*(rows[key].cast(pa.string()).to_pylist() for key in keys), strict=True))
    return len(distinct) < 0.9 * len(rows)


def _unclear(name: str, one: str, other: str) -> InputError:
    return InputError(
        f"it is unclear how {name!r} separates tags: "
        f"give --tag-separator {one!r} or --tag-separator {other!r}"
    )
