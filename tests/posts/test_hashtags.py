import pytest

from tagstream.posts import Post
from tagstream.posts.batch import Batch
from tagstream.posts.hashtags import columns_without_hashtags, without_hashtags

CASES = {
    "so true #python": "so true ",
    "#a #b,#c and (#node.js) end": "  and ( end",
    "#привет мир #日本語": " мир ",
    "真好#标签": "真好",
    "C# and F#, #12, page#part, &#x27;, # alone": "C# and F#, #12, page#part, &#x27;, # alone",
    "": "",
}


@pytest.mark.parametrize(("text", "shown"), CASES.items())
def test_hashtags_are_cut_to_the_end_of_their_word(text, shown):
    assert without_hashtags(text) == shown


def test_a_batch_is_cut_alike_from_any_offset():
    batch = Batch.of([Post("u", "r", 1, ("a",), text) for text in CASES])
    for start in range(len(CASES)):
        shown = columns_without_hashtags(batch[start:].columns)["text"].to_pylist()
        assert shown == list(CASES.values())[start:]
