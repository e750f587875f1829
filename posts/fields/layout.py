"""Where some records keep each part of a post."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from tagstream.posts.errors import InputError
from tagstream.posts.fields import exports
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


@dataclass(frozen=True, eq=False)
class Layout:
    paths: dict[str, KeyPath]
    """By field. Besides those of `Fields`, there may be `tags#2` and so on, and `date`."""
    fields: Fields
    export: Export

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
        found = locate(names, chosen)
        if "time" in found and simple[found["time"]] == "time" and "date" in simple:
            found["date"] = simple.index("date")
        return cls({field: paths[position] for field, position in found.items()}, fields, export)

    @cached_property
    def names(self) -> dict[str, str]:
        return {field: ".".join(path) for field, path in self.paths.items()}

    @cached_property
    def missing(self) -> list[str]:
        """The fields that are not there, though every post needs them or the user named them."""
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
