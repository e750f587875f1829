"""The wire format: one JSON object a post, in a `.jsonl` file or a Kafka record."""

from collections.abc import Sequence

import orjson

from tagstream.posts.batch import Batch
from tagstream.posts.errors import InputError
from tagstream.posts.post import Post


def encode(batch: Batch) -> list[bytes]:
    """A line for each post, without its line break."""
    return [orjson.dumps(post.to_record()) for post in batch]


def decode(lines: Sequence[bytes]) -> tuple[Batch, dict[int, str]]:
    """The valid posts in order, and the cause for each position that holds none."""
    posts, causes = [], {}
    for position, line in enumerate(lines):
        try:
            record = orjson.loads(line)
            if not isinstance(record, dict):
                raise InputError("it is not a JSON object")
            posts.append(Post.from_record(record))
        except orjson.JSONDecodeError as error:
            causes[position] = f"it is not JSON: {error.msg}"
        except InputError as error:
            causes[position] = str(error)
    return Batch.of(posts), causes
