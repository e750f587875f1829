"""One set of posts as each kind of file and topic. Each is made when it is first asked for."""

import secrets
from functools import cached_property

import fastavro
import orjson
import polars

from benchmarks.kafka import nested
from tagstream import replay, stream
from tagstream.transport.settings import Cluster
from tests.support import changes
from tests.support.registry import POST_SCHEMAS, as_record, framed

SLOW_POSTS = 10_000  # for models that take a millisecond a post


class Inputs:
    def __init__(self, source, folder, kafka, registry):
        self.folder, self.kafka, self.registry = folder, kafka, registry
        self.posts = list(source)
        self.rows = [changes.row(number, post) for number, post in enumerate(self.posts)]

    def new(self, ending=""):
        """A path that is not taken."""
        return self.folder / f"{secrets.token_hex(6)}{ending}"

    def written(self, ending, content):
        (path := self.new(ending)).write_bytes(content)
        return path

    @cached_property
    def file(self):
        replay.write(replay.read(self.posts), path := self.new(".jsonl"))
        return path

    @cached_property
    def shorter(self):
        replay.write(replay.read(self.posts[:SLOW_POSTS]), path := self.new(".jsonl"))
        return path

    @cached_property
    def frame(self):
        return polars.DataFrame(self.rows)

    @cached_property
    def csv(self):
        """As pandas saves it, with tags as `['a', 'b']`."""
        frame = self.frame.to_pandas().assign(tags=[row["tags"] for row in self.rows])
        frame.to_csv(path := self.new(".csv"), index=False)
        return path

    @cached_property
    def pattern(self):
        (folder := self.new()).mkdir()
        for number, part in enumerate(self.frame.iter_slices(len(self.rows) // 100 + 1)):
            part.write_ndjson(folder / f"{number}.jsonl")
        return folder / "*.jsonl"

    @cached_property
    def document(self):
        return self.written(".json", orjson.dumps({"data": {"items": self.rows}}))

    @cached_property
    def workbook(self):
        flat = self.frame.with_columns(polars.col("tags").list.join(", ")).drop("url")
        flat.write_excel(path := self.new(".xlsx"))
        return path

    @cached_property
    def avro_file(self):
        with (path := self.new(".avro")).open("wb") as file:
            fastavro.writer(file, POST_SCHEMAS["avro"], (as_record("avro", p) for p in self.posts))
        return path

    @cached_property
    def events(self):
        return changes.history(self.posts)[0]

    @cached_property
    def events_file(self):
        return self.written(".jsonl", b"\n".join(value for *_, value in self.events if value))

    @cached_property
    def saved(self):
        """The outputs of one finished run."""
        paths = {"checkpoint": self.new(), "save_result": self.new(".json")}
        stream.evaluate(self.file, "bll_c", **paths)
        return paths

    def topic(self, records):
        """The options that read these keys and values from a new topic."""
        entries = [(0, *record) for record in records]
        changes.produce(Cluster(self.kafka), name := secrets.token_hex(6), entries)
        return {"kafka": self.kafka, "topic": name, "stop_at_end": True}

    @cached_property
    def replayed(self):
        place = {"kafka": self.kafka, "topic": secrets.token_hex(6)}
        replay.send(self.file, **place)
        return place

    @cached_property
    def nested_topic(self):
        return self.topic((key.encode(), orjson.dumps(v)) for key, v in map(nested, self.posts))

    @cached_property
    def topic_with_ids(self):
        return self.topic(changes.plain(*numbered) for numbered in enumerate(self.posts))

    @cached_property
    def events_topic(self):
        return self.topic(record for _, *record in self.events)

    @cached_property
    def suggestions(self):
        made = (
            {"id": number, "time": post.time - 1, "suggested": post.tags[::2]}
            for number, post in enumerate(self.posts)
        )
        return self.topic((b"", orjson.dumps(record)) for record in made)["topic"]

    def framed_topic(self, kind, frame_bytes=0):
        """Without the first `frame_bytes` of each record, it needs a schema's file."""
        records = [as_record(kind, post) for post in self.posts]
        values = framed(self.registry, kind, POST_SCHEMAS[kind], records)
        return self.topic((b"", value[frame_bytes:]) for value in values)
