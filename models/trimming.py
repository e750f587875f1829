"""Removing the tags that a user or resource has long gone without, though it is still active.

Unlike whole rows, these cannot be found by layout: a model may hold slots into its maps. So a
struct names in `trimmed` its tables whose rows have a `keep_only`, and its parts that have such
tables. A subclass must name them again. Totals stay, so the remaining tags keep their scores.
"""

from typing import Any

from tagstream.models.native import State, Struct, entry
from tagstream.models.native.state import Part, part_of
from tagstream.models.parts.events import Lexicon
from tagstream.models.parts.tables import ById, ByResource, ByUser, LastUse, Map, indexed_by


class LastUses(Map[LastUse]):
    def expire(self, before: float) -> None:
        kept = 0
        for slot in range(len(self.rows)):
            if self.rows[slot].time >= before:
                self.rows.swap(slot, kept)
                kept += 1
        self.truncate(kept)


class RecentTags(Struct):
    """When each user and each resource last had each of its tags."""

    users: ByUser[LastUses]
    resources: ByResource[LastUses]


def trim(model: State, recent: State, names: State) -> None:
    """Leave a model's users and resources only the tags that are in `recent`."""
    _trim(part_of(model, "kernel"), recent, names)


def _trim(part: Part, recent: State, names: State) -> None:
    if owner := indexed_by(part.layout):
        _trim_rows(part, part_of(recent, f"{owner}s"), names)
    for field in vars(part.layout.cls).get("trimmed", ()):
        _trim(part_of(part, field), recent, names)


@entry
def _trim_rows(table: ById[Any], recent: ById[LastUses], names: Lexicon) -> None:
    for owner in range(len(table.rows)):
        table.rows[owner].keep_only(recent.get(owner), names.terms)
