"""`lists` for a whole column. A null in a result means: read that value alone."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tagstream.posts.arrays import (
    Integers,
    blank,
    content,
    gather,
    gather_sets,
    intern,
    matches,
    only_where,
    owners,
    patched,
)
from tagstream.posts.fields.columns import texts
from tagstream.posts.fields.lists import LIST, LIST_FORMS, MARKS, NO_TAGS, SPACE, TAG_KEYS, Form
from tagstream.posts.fields.names import NONE
from tagstream.posts.post import MAX_TAG_LENGTH, MAX_TAGS, normalize_tag

LISTS = pa.list_(pa.string())

_ASCII_SPACE = "".join(filter(str.isspace, map(chr, range(128))))
_OPENS = r"[^\s\pZ\x0b\x1c-\x1f\x85\[{<" + MARKS + "]"  # a text that is in no brackets
_EVIDENT_FORMS = (
    *(Form(rf"{_OPENS}[^{MARKS}]*(?:[{mark}][^{MARKS}]*)+", 0, mark) for mark in MARKS),
    Form(f"{_OPENS}*", 0, SPACE),
    *LIST_FORMS,
)


def tag_lists(column: pa.Array, separator: str | None) -> pa.Array:
    """`read_tags` of each value."""
    if separator == NONE and not pa.types.is_list(column.type):
        cells = texts(column)
        ids, spellings = intern(cells.fill_null(""))
        tags = normalize(spellings)
        lengths = np.asarray(pc.utf8_length(tags))[ids]
        filled = np.flatnonzero(lengths)
        lists = gather(tags.take(ids[filled]), filled, len(column))
        return only_where(lists, np.asarray(cells.is_valid()) & (lengths <= MAX_TAG_LENGTH))
    return _cleaned(_split(column, separator), in_own_order=False)


def suggestion_lists(column: pa.Array, separator: str | None) -> pa.Array:
    """`read_suggested` of each value."""
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return pa.nulls(len(column), LISTS)
    return _cleaned(_split(column, separator), in_own_order=True)


def normalize(tags: pa.Array) -> pa.Array:
    """`normalize_tag` of each. Arrow does only ASCII, as it differs from Python beyond that."""
    result = pc.ascii_lower(pc.ascii_trim(tags, _ASCII_SPACE))
    beyond = pc.invert(pc.string_is_ascii(tags))
    if beyond.true_count:
        others = map(normalize_tag, tags.filter(beyond).to_pylist())
        result = pc.replace_with_mask(result, beyond, pa.array(others, pa.string()))
    return result


def _cleaned(lists: pa.Array, in_own_order: bool) -> pa.Array:
    items, owner = lists.flatten(), owners(lists)
    is_sure = np.array(lists.is_valid())
    if items.null_count:
        is_sure[owner[np.asarray(items.is_null())]] = False
        items = items.fill_null("")
    ids, spellings = intern(items)
    tags = normalize(spellings)
    lengths = np.asarray(pc.utf8_length(tags))[ids]
    is_sure[owner[lengths > MAX_TAG_LENGTH]] = False
    if not lengths.all():
        ids, owner = ids[lengths > 0], owner[lengths > 0]
    cleaned = (_gather_firsts if in_own_order else gather_sets)(ids, tags, owner, len(lists))
    return only_where(cleaned, is_sure & (np.diff(cleaned.offsets) <= MAX_TAGS))


def _gather_firsts(ids: Integers, names: pa.Array, owner: Integers, count: int) -> pa.Array:
    """Lists of `names[ids]` without repeats, in the order given."""
    pairs = owner.astype(np.int64) << 32 | intern(names)[0][ids]
    firsts = np.sort(np.unique(pairs, return_index=True)[1])
    return gather(names.take(ids[firsts]), owner[firsts], count)


def _split(column: pa.Array, separator: str | None) -> pa.Array:
    if pa.types.is_list(column.type):
        return gather(_item_texts(column.flatten()), owners(column), len(column))
    cells = texts(column)
    if NO_TAGS.encode() in bytes(content(cells)):
        cells = pc.if_else(pc.equal(cells, NO_TAGS), "", cells)
    if separator in (None, LIST):
        return _split_by_form(cells, LIST_FORMS if separator else _EVIDENT_FORMS)
    if separator == SPACE:
        return pc.utf8_split_whitespace(cells)
    return pc.split_pattern(cells, separator)


def _item_texts(items: pa.Array) -> pa.Array:
    if pa.types.is_struct(items.type):
        keys = [member.name for member in items.type]
        if "type" not in keys and (key := next((k for k in TAG_KEYS if k in keys), None)):
            items = pc.struct_field(items, key)
    return only_where(texts(items), np.asarray(items.is_valid()))


def _split_by_form(cells: pa.Array, forms: tuple[Form, ...]) -> pa.Array:
    is_empty = np.asarray(pc.binary_length(cells).fill_null(1)) == 0
    lists = only_where(blank(LISTS, len(cells)), is_empty)
    left = np.flatnonzero(~is_empty)
    for form in forms:
        if not len(left):
            break
        some = cells if len(left) == len(cells) else cells.take(left)
        if (fits := matches(some, f"^(?:{form.pattern})$")).any():
            inside = some.filter(fits).view(pa.binary())
            if form.ends:
                inside = pc.binary_slice(inside, form.ends, -form.ends)
            if form.noise:
                inside = pc.replace_substring(inside, form.noise, "")
            items = pc.split_pattern(inside.view(pa.string()), form.separator)
            lists, left = patched(lists, left[fits], items), left[~fits]
    return lists
