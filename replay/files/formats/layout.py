"""From lines of JSON to columns: by Arrow if a block is regular, or else record by record."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from tagstream.posts.arrays import join_lines
from tagstream.posts.errors import InputError
from tagstream.posts.fields import Fields
from tagstream.posts.fields.lists import clean_suggested
from tagstream.posts.fields.mapping import parse_record
from tagstream.posts.fields.names import MISSING, NONE, KeyPath, pick
from tagstream.posts.post import MAX_LINE_BYTES, clean_name, clean_text, clean_time
from tagstream.replay.files.rows import Rows

_TEXTS = pa.list_(pa.string())
OPTIONAL = ("text", "topics", "suggested")


@dataclass(frozen=True)
class Layout:
    """Where a file's records keep each field, and as which type."""

    paths: dict[str, KeyPath]
    types: dict[str, pa.DataType]
    unseen: dict[str, KeyPath]
    """Where the optional fields that the sample lacks would be."""
    fields: Fields

    @classmethod
    def of(cls, sample: Sequence[dict[str, Any]], fields: Fields) -> "Layout":
        # The usual shape of a record decides, so that one odd record cannot rename a field.
        seen = Counter(path for record in sample for path in fields.paths_in(record))
        spellings = {".".join(path).casefold(): path for path, _ in reversed(seen.most_common())}
        known = [*reversed(spellings.values())]
        found = fields.locate([".".join(path) for path in known])
        paths = {field: known[position] for field, position in found.items()}
        types = {f: _usual_type(f, [pick(r, path) for r in sample]) for f, path in paths.items()}
        unseen: dict[str, KeyPath] = {
            field: (field,)
            for field in OPTIONAL
            if field not in paths
            and fields.chosen[field] != NONE
            and (field,) not in paths.values()
        }
        return cls(paths, types, unseen, fields)

    @property
    def names(self) -> dict[str, str]:
        return {field: ".".join(path) for field, path in self.paths.items()}

    def parse(self, rows: Rows) -> Rows:
        """Replace the column `line` by the fields."""
        lines = rows.columns.pop("line")
        columns = self._at_once(lines)
        if columns is None:
            self._one_by_one(rows, lines.to_pylist(), self.paths | self.unseen)
        else:
            rows.columns = columns
        for field in self.unseen:
            if rows[field].null_count == len(rows):
                del rows.columns[field]
        return rows

    def _at_once(self, lines: pa.Array) -> dict[str, pa.Array] | None:
        # Arrow takes objects wherever lines break. A break between } and { cannot be inside one.
        objects = pc.and_(pc.starts_with(lines, "{"), pc.ends_with(lines, "}"))
        if "topics" in self.paths or not len(lines) or objects.false_count:
            return None
        if pc.max(pc.binary_length(lines)).as_py() > MAX_LINE_BYTES:
            return None
        if any("." in key for path in self.paths.values() for key in path):
            return None
        # Arrow parses the unseen fields as text, and gives up on a list or an object in one.
        paths = self.paths | self.unseen
        schema = _nested({path: self.types.get(f, pa.string()) for f, path in paths.items()})
        data = join_lines(lines)
        try:
            table = pyarrow.json.read_json(
                pa.BufferReader(data),
                pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1),
                pyarrow.json.ParseOptions(pa.schema(schema), unexpected_field_behavior="ignore"),
            )
            table.validate(full=True)
        except pa.ArrowException:
            return None
        columns = {}
        for field, (top, *below) in paths.items():
            column = table[top].combine_chunks()
            column = pc.struct_field(column, below) if below else column
            if len(column) != len(lines) or (column.null_count and field not in OPTIONAL):
                return None
            columns[field] = column.cast(pa.string()) if column.type == pa.int64() else column
        return columns

    def _one_by_one(self, rows: Rows, lines: list[str], paths: dict[str, KeyPath]) -> None:
        records, faults = [], []
        for index, line in enumerate(lines):
            kind = "not a JSON object"
            try:
                record = parse_record(line)
                kind = "missing or mistyped field"
                records.append([self._value(f, pick(record, path)) for f, path in paths.items()])
            except InputError as error:
                rows.note(rows.numbers[index], kind, str(error))
                faults.append(index)
        rows.numbers = np.delete(rows.numbers, faults)
        for position, field in enumerate(paths):
            listed = field == "suggested" or (field == "tags" and self.types[field] == _TEXTS)
            values = [record[position] for record in records]
            rows[field] = pa.array(values, _TEXTS if listed else pa.string())

    def _value(self, field: str, value: Any) -> str | list[str] | None:
        """A field as text, or as a list of texts."""
        if value is MISSING and field not in OPTIONAL:
            raise InputError(f"the field {'.'.join(self.paths[field])!r} is missing")
        if field in ("user", "resource"):
            return clean_name(value, field)
        if value is MISSING or value is None:
            return None
        match field:
            case "time":
                return str(value if type(value) in (str, int, float) else clean_time(value))
            case "text":
                return clean_text(value)
            case "topics":
                return value if isinstance(value, str) else orjson.dumps(value or []).decode()
            case "suggested":
                return clean_suggested(value, self.fields.tag_separator)
        if value in ("", []):
            return None
        if self.types["tags"] != _TEXTS:
            return clean_name(value, "tags")
        if not isinstance(value, list):
            raise InputError(f"tags must be a list, as in the other records, not {value!r:.40}")
        return [tag if type(tag) is str else clean_name(tag, "a tag") for tag in value]


def _usual_type(field: str, values: list[Any]) -> pa.DataType:
    kinds = Counter(type(value) for value in values if value is not None and value is not MISSING)
    if field == "time":
        return pa.float64() if kinds[int] + kinds[float] >= kinds[str] else pa.string()
    if field in ("tags", "suggested") and kinds[list] >= kinds[str] + kinds[int]:
        return _TEXTS
    return pa.int64() if kinds[int] > kinds[str] and field not in OPTIONAL else pa.string()


def _nested(types: dict[KeyPath, pa.DataType]) -> pa.StructType:
    members = {}
    for top in dict.fromkeys(path[0] for path in types):
        below = {path[1:]: kind for path, kind in types.items() if path[0] == top}
        members[top] = below[()] if () in below else _nested(below)
    return pa.struct(members)
