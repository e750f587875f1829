"""One layout for a whole dataset, whose records need not all have the same keys."""

from collections.abc import Iterable, Sequence

from tagstream.posts.errors import InputError
from tagstream.posts.fields import Fields
from tagstream.posts.fields.hints import MissingFields
from tagstream.posts.fields.layout import KeyPath, Layout
from tagstream.posts.post import Post
from tagstream.posts.records import Records, common_paths

_BLOCKS_FOR_REQUIRED = 8
_OPTIONAL = ("text", "body", "topics", "suggested", "extra_fields")


class Locator:
    """Takes the layout from the first block, or from as many as it takes to find a named field.

    A block is some groups of records.
    """

    def __init__(self, blocks: Iterable[Sequence[Records]], fields: Fields) -> None:
        self._known: list[KeyPath] = []
        self.layout = Layout.of([(name,) for name in Post._fields], Fields())  # of no records
        first: Records | None = None
        for count, groups in enumerate(filter(None, blocks), 1):
            first = first or groups[0]
            self._known = _union(self._known, common_paths(groups))
            self.layout = Layout.of(self._known, fields)
            if not self.layout.missing:
                return
            if self.layout.lacks_required and count >= _BLOCKS_FOR_REQUIRED:
                break
        if first:
            sample = first.sample()
            names = (".".join(path) for path in self._known)
            raise MissingFields(self.layout, {name: sample.get(name, ()) for name in names})

    def paths_in(self, groups: Sequence[Records]) -> dict[str, KeyPath]:
        """The layout's paths, and those of optional fields that the first records lacked."""
        paths = self.layout.paths
        if set(self._known).issuperset(path for group in groups for path in group.paths):
            return paths
        later = Layout.of(_union(self._known, common_paths(groups)), self.layout.fields)
        if "resource" in later.paths and "resource" not in paths:
            name = later.names["resource"]
            raise InputError(
                f"the field {name!r} is missing from the first records, but not from later ones: "
                f"give --resource-field {name!r} or --resource-field none"
            )
        new = {f: path for f, path in later.paths.items() if path not in paths.values()}
        return {field: new[field] for field in _OPTIONAL if field in new} | paths


def _union(known: list[KeyPath], more: list[KeyPath]) -> list[KeyPath]:
    spelled = {".".join(path).casefold() for path in known}
    objects = {path[:end] for path in known for end in range(1, len(path))}
    return known + [p for p in more if ".".join(p).casefold() not in spelled and p not in objects]
