"""Removing the tags that a user or resource has long gone without, though it is still active.

Unlike whole rows, these cannot be found by layout: a model may hold slots into its maps. So only
the kernels listed here are trimmed. Totals stay, so the remaining tags keep their scores.
"""

from typing import Any

from tagstream.models.blend.candidates import Candidates
from tagstream.models.blend.ranker import Ranker
from tagstream.models.blend.sources.resource import ResourceSource
from tagstream.models.blend.sources.user import UserSource
from tagstream.models.bll import BaseLevel
from tagstream.models.native import State, Struct, compiled, entry
from tagstream.models.parts.counts import ResourceTags, UserTags
from tagstream.models.parts.events import Lexicon
from tagstream.models.parts.mix import Mix
from tagstream.models.parts.tables import ByResource, ByUser, Keyed, Map, Table, indexed_by
from tagstream.models.pruning import Part, part_of
from tagstream.models.session_detector import Switch
from tagstream.models.tim import TemporalInterests


class Use(Keyed):
    time: float


class Uses(Map[Use]):
    def expire(self, before: float) -> None:
        kept = 0
        for slot in range(len(self.rows)):
            if self.rows[slot].time >= before:
                self.rows.swap(slot, kept)
                kept += 1
        if kept < len(self.rows):
            self.rows.truncate(kept)
            self.reindex()


class RecentTags(Struct):
    """When each user and each resource last had each of its tags."""

    users: ByUser[Uses]
    resources: ByResource[Uses]


def trim(model: State, recent: State, names: State) -> None:
    """Leave a model's users and resources only the tags that are in `recent`."""
    _trim(part_of(model, "kernel"), recent, names)


def _trim(kernel: Part, recent: State, names: State) -> None:
    cls = kernel.layout.cls
    for field in _MADE_OF.get(cls, ()):
        _trim(part_of(kernel, field), recent, names)
    if cls in _TRIMMED:
        field, trim_rows = _TRIMMED[cls]
        table = part_of(kernel, field)
        trim_rows(table, part_of(recent, f"{indexed_by(table.layout)}s"), names)


@compiled
def _keep_recent(tags: Any, recent: Uses) -> bool:
    """Whether any row of the map had to go. The others keep their order."""
    kept, before = 0, len(tags.rows)
    for slot in range(before):
        if recent.find(tags.rows[slot].key) >= 0:
            tags.rows.swap(slot, kept)
            kept += 1
    if kept < before:
        tags.rows.truncate(kept)
        tags.reindex()
    return kept < before


@compiled
def _keep_recent_in_profile(tags: Any, recent: Uses) -> None:
    if _keep_recent(tags, recent):
        tags.reopen()


@entry
def _trim_counts(table: Table[Any], recent: Table[Uses], names: Lexicon) -> None:
    for owner in range(len(table.rows)):
        if _keep_recent(table.rows[owner], recent.get(owner)):
            table.rows[owner].choose_lead(names.terms)


@entry
def _trim_maps(table: Table[Any], recent: Table[Uses], names: Lexicon) -> None:
    for user in range(len(table.rows)):
        _keep_recent(table.rows[user], recent.get(user))


@entry
def _trim_usage(table: Table[Any], recent: Table[Uses], names: Lexicon) -> None:
    for user in range(len(table.rows)):
        _keep_recent(table.rows[user].tags, recent.get(user))


@entry
def _trim_minds(table: Table[Any], recent: Table[Uses], names: Lexicon) -> None:
    for user in range(len(table.rows)):
        _keep_recent_in_profile(table.rows[user].tags, recent.get(user))


@entry
def _trim_people(table: Table[Any], recent: Table[Uses], names: Lexicon) -> None:
    for user in range(len(table.rows)):
        person = table.rows[user]
        _keep_recent_in_profile(person.tags, recent.get(user))
        person.session_slots.clear()
        for slot in range(len(person.tags.rows)):
            if person.tags.rows[slot].session == person.session:
                person.session_slots.append(slot)


_MADE_OF: dict[type, tuple[str, ...]] = {
    Mix: ("personal", "resource"),
    Switch: ("ongoing", "fresh"),
    Ranker: ("candidates",),
    Candidates: ("user", "resource"),
    UserSource: ("base_level",),
    ResourceSource: ("counts",),
}
_TRIMMED: dict[type, tuple[str, entry]] = {
    UserTags: ("users", _trim_counts),
    ResourceTags: ("resources", _trim_counts),
    BaseLevel: ("users", _trim_minds),
    TemporalInterests: ("users", _trim_people),
    UserSource: ("people", _trim_usage),
    ResourceSource: ("user_offers", _trim_maps),
}
