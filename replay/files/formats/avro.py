"""Avro's container files, which begin with their schema."""

from collections.abc import Iterator
from itertools import islice

from tagstream.posts.errors import InputError
from tagstream.posts.records import Dicts, Records
from tagstream.replay.files.inputs import File
from tagstream.replay.files.locating import Locator
from tagstream.replay.files.rows import Table
from tagstream.replay.files.tables import numbered
from tagstream.replay.options import ReadOptions

START = b"Obj\1"

_BLOCK = 4_096


def table(file: File, options: ReadOptions) -> Table:
    locator = Locator(([records] for records in _parts(file)), options.fields)
    return Table(
        "Avro",
        lambda: numbered(_parts(file), locator, options),
        locator.layout,
        "record",
        has_types=True,
    )


def _parts(file: File) -> Iterator[Records]:
    from tagstream.posts.codecs.avro import fastavro

    with file.open() as stream:
        try:
            records = fastavro.reader(stream)
            while block := [*islice(records, _BLOCK)]:
                yield Dicts([record if isinstance(record, dict) else {} for record in block])
        except Exception as error:  # fastavro raises many kinds
            raise InputError(f"it cannot be read as Avro: {error!r}") from None
