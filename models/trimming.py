"""Removing the tags that a user or resource has long gone without, though it is still active.

Unlike whole rows, these cannot be found by layout: a model may hold slots into its maps. So only
the tables listed here are trimmed, each row by its own `keep_only`. Totals stay, so the remaining
tags keep their scores.
"""

from typing import Any

from tagstream.models.blend.candidates import Candidates
from tagstream.models.blend.ranker import Ranker
from tagstream.models.blend.sources.resource import ResourceSource
from tagstream.models.blend.sources.user import UserSource
from tagstream.models.bll import BaseLevel
from tagstream.models.native import State, Struct, entry
from tagstream.models.native.state import Part, part_of
from tagstream.models.parts.counts import ResourceTags, UserTags
from tagstream.models.parts.events import Lexicon
from tagstream.models.parts.mix import Mix
from tagstream.models.parts.tables import ById, ByResource, ByUser, LastUse, Map, indexed_by
from tagstream.models.session_detector import Switch
from tagstream.models.tim import TemporalInterests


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


def _trim(kernel: Part, recent: State, names: State) -> None:
    cls = kernel.layout.cls
    for field in _MADE_OF.get(cls, ()):
        _trim(part_of(kernel, field), recent, names)
    if cls in _TRIMMED:
        table = part_of(kernel, _TRIMMED[cls])
        _trim_rows(table, part_of(recent, f"{indexed_by(table.layout)}s"), names)


@entry
def _trim_rows(table: ById[Any], recent: ById[LastUses], names: Lexicon) -> None:
    for owner in range(len(table.rows)):
        table.rows[owner].keep_only(recent.get(owner), names.terms)


_MADE_OF: dict[type, tuple[str, ...]] = {
    Mix: ("personal", "resource"),
    Switch: ("ongoing", "fresh"),
    Ranker: ("candidates",),
    Candidates: ("user", "resource"),
    UserSource: ("base_level",),
    ResourceSource: ("counts",),
}
_TRIMMED: dict[type, str] = {
    UserTags: "users",
    ResourceTags: "resources",
    BaseLevel: "users",
    TemporalInterests: "users",
    UserSource: "people",
    ResourceSource: "user_offers",
}
