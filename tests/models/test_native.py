"""Structs and their containers."""

import random
import tracemalloc
from collections import Counter

import numpy as np
import pytest

from tagstream import models
from tagstream.models.checks import sample_posts
from tagstream.models.native import Int32, Scratch, State, Struct, Vec, entry
from tagstream.models.parts.counts import Counts
from tagstream.posts.errors import TagstreamError


class Shelf(Struct):
    lists: Vec[Vec[Int32]]
    counts: Counts
    size: float
    notes: Scratch[Vec[int]]


@entry
def shelve(shelf, keys, dropped):
    for key in keys:
        shelf.lists.pad(key % 7 + 1)
        shelf.lists[key % 7].append(key)
        shelf.counts.add(key)
        shelf.notes.append(key)
    shelf.lists.drop_first(dropped)
    return shelf.lists[len(keys) % 10].get(-1)


KEYS = np.array([int(random.Random(n).paretovariate(0.3)) % 2**31 for n in range(3_000)])


def test_containers_agree_with_lists_and_counters():
    shelf = State(Shelf(size=2.5))
    assert shelve(shelf, KEYS, 2) == 0
    arrays = shelf.to_arrays()
    lists = [[key for key in KEYS if key % 7 == rest] for rest in range(2, 7)]
    assert arrays["lists.item.length"].tolist() == [len(keys) for keys in lists]
    assert arrays["lists.item.item"].tolist() == [key for keys in lists for key in keys]
    rows = shelf["counts.rows"].tolist()
    assert dict(rows) == Counter(KEYS.tolist())
    assert [count for _, count in rows] == sorted(Counter(KEYS).values(), reverse=True)
    assert (shelf["size"], shelf["counts.total"]) == (2.5, 3_000)


def test_restored_state_goes_on_alike_without_its_scratch():
    original, copy = State(Shelf()), State(Shelf())
    shelve(original, KEYS[:1000], 0)
    shelve(copy, KEYS[:10], 0)
    copy.restore(original.to_arrays())
    assert len(copy["notes"]) == 0
    for shelf in (original, copy):
        shelve(shelf, KEYS[1000:], 1)
    np.testing.assert_equal(copy.to_arrays(), original.to_arrays())


def test_columns_that_do_not_fit_are_refused():
    shelf = State(Shelf())
    shelve(shelf, KEYS, 0)
    arrays = shelf.to_arrays()
    with pytest.raises(ValueError, match=r"lists\.item\.item"):
        shelf.restore(arrays | {"lists.item.item": arrays["lists.item.item"][1:]})
    np.testing.assert_equal(shelf.to_arrays(), arrays)


def test_index_past_the_end_is_an_error():
    with pytest.raises(TagstreamError, match="out of range"):
        shelve(State(Shelf()), KEYS[:9], 0)


def test_reported_size_is_what_is_held_and_then_freed():
    posts = sample_posts(3_000, users=500)

    def trained():
        model = models.TIM()
        for post in posts:
            model.learn_one(post.to_query(), post.tags)
        return model

    trained()
    tracemalloc.start()
    try:
        model = trained()
        held, size = tracemalloc.get_traced_memory()[0], model._raw_memory_usage
        del model
        assert held - tracemalloc.get_traced_memory()[0] == pytest.approx(size, rel=0.05)
    finally:
        tracemalloc.stop()
