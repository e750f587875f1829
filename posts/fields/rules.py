"""How each kind of field is read: one value by its rule, and a column by a shortcut."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tagstream.posts.arrays import blank, only_where
from tagstream.posts.batch import SCHEMA
from tagstream.posts.errors import InputError
from tagstream.posts.fields import envelope
from tagstream.posts.fields.columns import texts
from tagstream.posts.fields.layout import Layout
from tagstream.posts.fields.markup import plain_text
from tagstream.posts.fields.time_columns import unix_seconds
from tagstream.posts.fields.times import Clock
from tagstream.posts.fields.values import read_text


class Rule(NamedTuple):
    """`many` leaves a null wherever it is unsure, and `one` then decides."""

    one: Callable[[Any], Any]
    many: Callable[[pa.Array], pa.Array]


def version_rules(layout: Layout) -> dict[str, Rule]:
    """A change event may lack an id, since its key is one."""
    is_event = "change" in layout.paths
    clock = Clock("ms") if is_event and not layout.fields.changed_field else Clock()
    if layout.fields.time_format or layout.fields.day_first is not None:
        clock = clock if clock.unit else layout.fields.clock

    def times(column: pa.Array) -> pa.Array:
        seconds = unix_seconds(column, clock)
        return pa.array(seconds, mask=np.isnan(seconds) & np.asarray(column.is_valid()))

    return {
        "change": Rule(envelope.read_change, envelope.read_changes),
        "id": (text_rule if is_event else name_rule)("id"),
        "changed": Rule(lambda value: np.nan if value in (None, "") else clock.read(value), times),
    }


def name_rule(field: str) -> Rule:
    def one(value: object) -> str:
        if not (name := read_text(value, field)):
            raise InputError(f"the {field} is {'missing' if value is None else 'empty'}")
        return name

    def many(column: pa.Array) -> pa.Array:
        names = texts(column)
        return only_where(names, np.asarray(pc.binary_length(names)) > 0)

    return Rule(one, many)


def text_rule(field: str, is_html: bool = False) -> Rule:
    if not is_html:
        return Rule(lambda value: read_text(value, field), texts)
    return Rule(
        lambda value: plain_text(pa.array([read_text(value, field)]))[0].as_py(),
        lambda column: plain_text(texts(column)),
    )


def list_rule(one: Any, many: Any, separator: str | None) -> Rule:
    return Rule(partial(one, separator=separator), partial(many, separator=separator))


def only_empty_texts(column: pa.Array) -> pa.Array:
    cells = texts(column)
    return only_where(cells, np.asarray(pc.binary_length(cells)) == 0)


def no_topics(column: pa.Array) -> pa.Array:
    """Only posts without topics take the shortcut."""
    has_none = np.array(column.is_null())
    if pa.types.is_map(column.type) or pa.types.is_list(column.type):
        has_none |= np.diff(column.offsets) == 0
    return only_where(blank(SCHEMA.field("topics").type, len(column)), has_none)
