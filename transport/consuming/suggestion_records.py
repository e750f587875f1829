"""The records of a topic of suggestions: an id, some tags, and perhaps a time."""

from functools import lru_cache

import numpy as np
import pyarrow as pa

from tagstream.posts.batch import EXTRAS, Batch
from tagstream.posts.codecs.json import Json
from tagstream.posts.decoder import TOMBSTONE, Decoder
from tagstream.posts.errors import InputError
from tagstream.posts.fields.envelope import Envelope, within_row
from tagstream.posts.fields.layout import KeyPath
from tagstream.posts.fields.lists import read_suggested
from tagstream.posts.fields.names import COMMON_NAMES, NONE, plain
from tagstream.posts.fields.values import present, read_text
from tagstream.posts.records import Shape, paths_of, pick, shape_of
from tagstream.transport.consuming.feed import Parsed
from tagstream.transport.consuming.keys import id_in
from tagstream.transport.consuming.rejects import Reject
from tagstream.transport.records import Records

_COMMON = {
    "id": ["postid", "id"],
    "suggested": [*COMMON_NAMES["suggested"], "recommended", "recommendations", "tags"],
    "time": ["suggestedat", *COMMON_NAMES["time"]],
}


class SuggestionDecoder:
    """Finds a field by the name that was given for the posts' own, or else by a common one."""

    def __init__(self, posts: Decoder, are_dated: bool | None) -> None:
        self._fields, self._codec, self._json = posts.fields, posts.codec, Json()
        self.are_dated = are_dated
        """Whether they have times of their own, as the first shows, or only their records'."""
        self._paths = lru_cache(maxsize=1 << 10)(self._paths_of)

    def parse(self, records: Records) -> Parsed:
        """The `id` and `suggested` of each, under the time at which it was made."""
        found, rejects = [], []
        for row, value in enumerate(records.values().to_pylist()):
            try:
                found.append(self._suggestion(value, records, row))
            except InputError as error:
                rejects.append(Reject(records.origin(row), value, str(error)))
        ids, tags, times = zip(*found, strict=True) if found else ((), (), ())
        arrays = pa.array(ids, pa.string()), pa.array(tags, EXTRAS["suggested"])
        columns = pa.record_batch(list(arrays), ["id", "suggested"])
        return Parsed(records.partition, Batch(columns), np.array(times, float), rejects)

    def _suggestion(
        self, value: bytes | None, records: Records, row: int
    ) -> tuple[str, list[str], float]:
        if value is None:
            raise InputError(TOMBSTONE)
        record = (self._json if value.startswith(b"{") else self._codec).parse(value)
        raw = {f: present(pick(record, path)) for f, path in self._paths(shape_of(record)).items()}
        if "suggested" not in raw:
            raise InputError("the suggestion has no tags field: name it with --suggested-field")
        post = read_text(raw.get("id"), "id")
        if not post and (key := records.origin(row).key):
            post = id_in(key, self._codec, self._fields.id_field)
        if not post:
            raise InputError("the suggestion has neither an id nor a key")
        separator = self._fields.tag_separator
        tags = read_suggested(raw["suggested"], None if separator == NONE else separator)
        if self.are_dated is None:
            self.are_dated = "time" in raw
        if self.are_dated:
            return post, tags, self._fields.clock.read(raw.get("time"))
        return post, tags, records.timestamps[row] / 1000

    def _paths_of(self, shape: Shape) -> dict[str, KeyPath]:
        paths = paths_of(shape)
        names = [".".join(path) for path in paths]
        envelope = Envelope.among(names)
        places = envelope.after if envelope else {n: at for at, n in enumerate(names)}
        by_name = {plain(name.removeprefix("payload.")): at for name, at in places.items()}
        found = {}
        for field, common in _COMMON.items():
            given = self._fields.chosen[field]
            wanted = [plain(within_row(given).removeprefix("payload."))] if given else []
            if field != "suggested" or not given:
                wanted += common
            if name := next((name for name in wanted if name in by_name), None):
                found[field] = paths[by_name[name]]
        return found
