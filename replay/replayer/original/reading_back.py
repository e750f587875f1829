"""Whether `evaluate` would find a file's posts in the records of its rows.

A topic's records are read one by one, and with nothing beside them. Some files need more.
"""

import pyarrow as pa
import pyarrow.compute as pc

from tagstream.posts import wire
from tagstream.posts.batch import Batch
from tagstream.posts.codecs import Codec
from tagstream.posts.decoder import Decoder
from tagstream.posts.fields.hints import idle_options
from tagstream.posts.fields.layout import Layout
from tagstream.posts.fields.mapper import OWN_RESOURCE
from tagstream.posts.fields.names import NONE
from tagstream.posts.records import Dicts, common_paths
from tagstream.replay.files.dataset import Dataset
from tagstream.replay.files.originals import Originals

_SAMPLE = 1_000


class ReadingBack:
    """Decodes all the records as `evaluate` would, with the field options that `fields` has."""

    def __init__(self, originals: Originals, codec: Codec) -> None:
        self.fields, self._codec = originals.fields, codec
        self._one_tag_a_row = originals.separator == NONE
        self._decoder: Decoder | None = None
        self._posts = self._checksum = 0

    def add(self, values: pa.Array) -> None:
        if not self._decoder:
            self._drop_idle_options(values[:_SAMPLE])
            self._decoder = Decoder(self.fields, self._codec)
            self._decoder.resume()
        batch = self._decoder.decode(values).batch
        self._posts += len(batch)
        self._checksum += _checksum(batch)

    def obstacle(self, dataset: Dataset, is_looped: bool) -> str | None:
        """Why the figures would not be the file's, if they would not."""
        if self.fields.names_an_id and (is_looped or any(dataset.counts.values())):
            return "its rows repeat ids, and were not sent in the order of their writing"
        if self._checksum == sum(map(_checksum, dataset.batches())):
            return None
        if self._one_tag_a_row and self._posts > dataset.total:
            return "its rows hold one tag each, and only a file's rows are joined into posts"
        return (
            f"read one by one, its records do not give the {dataset.total:,} posts of "
            f"{dataset.name} as they are"
        )

    def _drop_idle_options(self, values: pa.Array) -> None:
        """A schema may have turned text into a timestamp or an array."""
        records = Dicts([*map(self._codec.parse, values.to_pylist())])
        layout = Layout.of(common_paths([records]), self.fields)
        idle = idle_options(self.fields, [records.select(layout.paths)])
        self.fields = self.fields.updated(**dict.fromkeys(idle))


def _checksum(batch: Batch) -> int:
    """The same in any order and any batches. A post that is its own resource has no name for it."""
    if not len(batch):
        return 0
    resources = pc.replace_substring_regex(batch.columns["resource"], OWN_RESOURCE, "")
    lines = wire.lines(batch.replace(resource=resources))
    lines = pc.replace_substring(lines, ',"suggested":[]', "")
    return sum(map(hash, lines.to_pylist()))
