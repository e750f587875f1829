import json

import pytest
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from google.protobuf.json_format import ParseDict

from tagstream.posts.codecs.protobuf import Protobuf
from tagstream.posts.codecs.schema_file import SchemaFile
from tagstream.posts.errors import InputError
from tagstream.posts.post import Post
from tests.support.codecs import agreeing, by_column, damaged
from tests.support.registry import message_classes

FILES = {
    "people.proto": 'syntax = "proto3"; package shop; message Author { int64 id = 1; }',
    "event.proto": """syntax = "proto3"; package shop;
        import "people.proto";
        import "google/protobuf/timestamp.proto"; import "google/protobuf/wrappers.proto";
        import "google/protobuf/struct.proto";
        message Event {
          message Tag { string name = 1; }
          enum State { NEW = 0; OLD = 1; }
          Author author = 1;
          google.protobuf.Timestamp at = 2;
          repeated Tag tags = 3;
          google.protobuf.UInt32Value item = 4;
          State state = 5;
          oneof content { string title = 6; Event parent = 7; }
          map<string, string> meta = 8;
          google.protobuf.Struct more = 9;
        }
        message Numbers {
          repeated string tags = 1; double time = 2; fixed32 user = 3; int32 a = 4; uint64 b = 5;
          sfixed32 c = 6; float d = 7; sint64 e = 8; repeated int32 f = 9;
        }
        message Flat {
          int64 user = 1; int64 time = 2; repeated string tags = 3; optional int32 item = 4;
        }""",
}
FIELDS = {"user_field": "author.id", "time_field": "at"}


@pytest.fixture(scope="module")
def classes():
    return message_classes(FILES)


def written(kind, records):
    return [ParseDict(one, kind()).SerializeToString() for one in records]


def event(number):
    one = {"author": {"id": number}, "at": "2020-01-01T00:00:00.250Z", "item": number - 1}
    one |= {"tags": [{"name": "a"}], "meta": {"lang": "de"}, "more": {"rank": [1]}}
    one |= {"title": "Über"} if number % 2 else {"parent": {"title": "x"}, "state": "OLD"}
    return {k: v for k, v in one.items() if k != {3: "author", 5: "at", 7: "tags"}.get(number % 10)}


def test_every_type_comes_out_as_expected(classes):
    codec = Protobuf(classes["shop.Event"].DESCRIPTOR)
    messages = written(classes["shop.Event"], map(event, range(1, 401)))
    extra = ["state", "meta.lang", "more.rank"]
    posts, causes = agreeing(codec, messages, **FIELDS, extra_fields=extra)
    assert posts[0][:5] == ("1", "0", 1577836800.25, ("a",), "Über")
    assert json.loads(posts[0].extra_fields) == {
        "state": "NEW",
        "meta.lang": "de",
        "more.rank": [1],
    }
    assert (len(posts), len(causes)) == (280, 120)
    assert by_column(codec, messages) == 400
    for seed in range(3):
        _, causes = agreeing(codec, damaged(messages, seed), **FIELDS)
        assert any("no Protobuf message" in cause for cause in causes)


def test_an_absent_number_is_no_zero_unless_it_is_optional(classes):
    whole = {"user": 7, "time": 5, "tags": ["a"], "item": 0}
    rows = [whole, whole | {"user": 0}, whole | {"time": 0}] * 30
    flat = classes["shop.Flat"]
    posts, causes = agreeing(Protobuf(flat.DESCRIPTOR), written(flat, rows))
    assert posts == [Post("7", "0", 5.0, ("a",))] * 30
    assert set(causes) == {"the user is missing", "in 'time', the time is empty"}


def test_numbers_of_every_width_and_fields_that_come_twice(classes):
    row = {"a": -1, "b": 2**64 - 1, "c": -2, "d": 0.5, "e": -3, "f": [0, 1]}
    kind = classes["shop.Numbers"]
    first, second = written(
        kind, [row | {"tags": ["a"], "user": 1}, {"user": 2**32 - 1, "time": 1.5}]
    )
    posts, _ = agreeing(Protobuf(kind.DESCRIPTOR), [first + second] * 60, extra_fields=[*row])
    assert (posts[0].user, posts[0].time) == ("4294967295", 1.5)
    assert json.loads(posts[0].extra_fields) == row


def test_schema_files(classes, tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    messages = written(classes["shop.Event"], [event(1)])
    expected = agreeing(Protobuf(classes["shop.Event"].DESCRIPTOR), messages, **FIELDS)
    assert agreeing(SchemaFile(tmp_path / "event.proto", "Event"), messages, **FIELDS) == expected

    files, own = FileDescriptorSet(), classes["shop.Event"].DESCRIPTOR.file
    for file in [*own.dependencies, own]:
        file.CopyToProto(files.file.add())
    (compiled := tmp_path / "all.desc").write_bytes(files.SerializeToString())
    assert agreeing(SchemaFile(compiled, "shop.Event"), messages, **FIELDS) == expected
    with pytest.raises(InputError, match=r"--schema-message; it has (shop\.\w+,? ?){3}$"):
        SchemaFile(compiled)


@pytest.mark.parametrize(
    ("text", "cause"), [("message {", r"bad\.proto:1"), ('import "gone.proto";', "gone.proto")]
)
def test_a_bad_schema_file_is_explained(tmp_path, text, cause):
    (file := tmp_path / "bad.proto").write_text(text)
    with pytest.raises(InputError, match=cause):
        SchemaFile(file)


def test_confluents_own_types_need_no_file(tmp_path):
    (file := tmp_path / "price.proto").write_text("""syntax = "proto3";
        import "confluent/meta.proto"; import "confluent/type/decimal.proto";
        message P { confluent.type.Decimal price = 1 [(confluent.field_meta) = {doc: "net"}]; }""")
    assert str(SchemaFile(file).parse(b"\x0a\x05\x0a\x01\x0f\x18\x01")["price"]) == "1.5"
