import orjson

from tagstream.posts.codecs.json import Json
from tests.support.codecs import agreeing, by_column
from tests.support.kafka import some_posts


def test_records_in_connects_wrapper_are_read_by_column():
    fields = [{"type": "string", "field": "user"}, {"type": "array", "items": {"type": "string"}}]
    posts, schema = some_posts(300), {"type": "struct", "fields": fields}
    messages = [orjson.dumps({"schema": schema, "payload": post.to_record()}) for post in posts]
    assert agreeing(Json(), messages) == (posts, [])
    assert by_column(Json(), messages) == 300
    assert agreeing(Json(), messages, text_field="schema.type")[0][0].text == "struct"
