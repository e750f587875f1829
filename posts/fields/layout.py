"""Where some records keep each part of a post."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from tagstream.posts.errors import InputError
from tagstream.posts.fields import exports
from tagstream.posts.fields.envelope import Envelope, within_row
from tagstream.posts.fields.exports import Export
from tagstream.posts.fields.names import (
    EXTRA,
    NONE,
    REQUIRED,
    holds_one_tag,
    is_link,
    locate,
    plain,
)
from tagstream.posts.fields.options import Fields

KeyPath = tuple[str, ...]

_WRAPPERS = re.compile(
    r"^((attributes|data|doc|fields|node|object|payload|post|record|snippet|_source|tweet|value)\.)+"
)
"""Objects in which APIs and exports wrap the fields of a record."""

_CHANGED = ("updatedat", "modifiedat", "editedat")
_BEFORE = {"after": "before"}


@dataclass(frozen=True, eq=False)
class Layout:
    paths: dict[str, KeyPath]
    """By field. Besides those of `Fields`, there may be `tags#2` and so on, and `date`.

    A change event has a `change`, and perhaps the `old_id` of the row before it.
    """
    fields: Fields
    export: Export
    has_no_row: bool = False
    """Whether these are change events that can only delete, so that no field is `missing`."""

    @classmethod
    def of(cls, paths: Sequence[KeyPath], fields: Fields) -> "Layout":
        """Find what can be found among `paths`. The rest is `missing`."""
        if named := {*map(plain, [fields.topics_field or "", *fields.extra_fields])} - {""}:
            # These may be whole objects.
            objects = (path[:end] for path in paths for end in range(1, len(path)))
            paths = [
                *paths,
                *{path for path in objects if plain("".join(path)) in named} - {*paths},
            ]
        names = [".".join(path) for path in paths]
        if envelope := Envelope.among(names):
            return cls._of_change_events(paths, names, fields, envelope)
        layout = cls._among(paths, names, fields)
        if layout.lacks_required:
            unwrapped = {_WRAPPERS.sub("", name): at for at, name in [*enumerate(names)][::-1]}
            inner = {name: paths[at] for name, at in unwrapped.items() if name not in names}
            other = cls._among([*paths, *inner.values()], [*names, *inner], fields)
            return min(layout, other, key=lambda one: len(one.missing))
        return layout

    def __post_init__(self) -> None:
        for extra in self.extra_fields:
            for tags in self.tag_fields:
                if all(a == b for a, b in zip(self.paths[extra], self.paths[tags], strict=False)):
                    raise InputError(f"--extra-field {self.names[extra]!r} would show the tags")

    @classmethod
    def _among(cls, paths: Sequence[KeyPath], names: Sequence[str], fields: Fields) -> "Layout":
        simple = [plain(name) for name in names]
        export = exports.recognise(simple)
        chosen = {field: name or export.fields.get(field) for field, name in fields.chosen.items()}
        if fields.names_an_id and not fields.changed_field:
            chosen["changed"] = next((name for name in _CHANGED if name in simple), None)
        found = locate(names, chosen)
        if "time" in found and simple[found["time"]] == "time" and "date" in simple:
            found["date"] = simple.index("date")
        return cls({field: paths[position] for field, position in found.items()}, fields, export)

    @classmethod
    def _of_change_events(
        cls, paths: Sequence[KeyPath], names: Sequence[str], fields: Fields, envelope: Envelope
    ) -> "Layout":
        """The post is in the row after the change. A field outside it is used only if named."""
        named = {plain(name or "") for name in fields.chosen.values()}
        outside = {name: at for at, name in enumerate(names) if plain(name) in named}
        row = outside | envelope.after
        layout = cls._among([paths[at] for at in row.values()], [*row], fields)
        own, id_name = {"change": envelope.op}, plain(within_row(fields.id_field or "id"))
        if not fields.changed_field and envelope.committed is not None:
            own["changed"] = envelope.committed
        for field, side in ("id", envelope.after), ("old_id", envelope.before):
            if envelope.key is not None and not fields.id_field:
                own[field] = envelope.key
            elif name := next((name for name in side if plain(name) == id_name), None):
                own[field] = side[name]
        found = layout.paths | {field: paths[at] for field, at in own.items()}
        if "id" in found:  # for the sake of later records, if these have no row before them
            found.setdefault("old_id", tuple(_BEFORE.get(key, key) for key in found["id"]))
        if not envelope.after:
            found = dict.fromkeys(REQUIRED, (*paths[envelope.op][:-1], "after")) | found
        return cls(found, fields, layout.export, not envelope.after)

    @property
    def has_ids(self) -> bool:
        """Whether a record may be one of several versions of a post."""
        return "id" in self.paths or "change" in self.paths

    @cached_property
    def names(self) -> dict[str, str]:
        return {field: ".".join(path) for field, path in self.paths.items()}

    @cached_property
    def missing(self) -> list[str]:
        """The fields that are not there, though every post needs them or the user named them."""
        if self.has_no_row:
            return []
        lacking = {f: name for f, name in self.fields.chosen.items() if f not in self.paths}
        if (lacking.get("user", "") or self.export.fields.get("user")) == NONE:
            lacking.pop("user", None)
        return [f for f, name in lacking.items() if f in REQUIRED or name not in (None, NONE)]

    @property
    def lacks_required(self) -> bool:
        return any(field in REQUIRED for field in self.missing)

    @cached_property
    def tag_fields(self) -> list[str]:
        return [field for field in self.paths if field.startswith("tags")]

    @cached_property
    def extra_fields(self) -> list[str]:
        return [field for field in self.paths if field.startswith(EXTRA)]

    @property
    def tag_separator(self) -> str | None:
        """What the user or the kind of export says."""
        return self.fields.tag_separator or self.export.tag_separator

    @property
    def promises_one_tag(self) -> bool:
        return len(self.tag_fields) == 1 and holds_one_tag(self.names["tags"])

    @property
    def resource_is_link(self) -> bool:
        return is_link(self.names.get("resource", ""))

    def is_html(self, field: str) -> bool:
        name = plain(self.names.get(field, ""))
        return field in self.export.html or (field == "body" and name.endswith("html"))
