import io
import math
import random

import numpy as np
import pytest

from tagstream.models import archive
from tagstream.posts import InputError

TREE = {"clock": -math.inf, "name": "é", "parts": [{"numbers": np.arange(12.0).reshape(3, 4).T}]}


def is_the_tree(found):
    (numbers,) = found["parts"][0].values()
    same_numbers = np.array_equal(numbers, TREE["parts"][0]["numbers"])
    return same_numbers and (found["clock"], found["name"]) == (-math.inf, "é")


def test_damage_anywhere_is_noticed_or_harmless():
    packed, chance = io.BytesIO(), random.Random(0)
    archive.dump(packed, "thing", TREE)
    sound, noticed = packed.getvalue(), 0
    assert is_the_tree(archive.parse(io.BytesIO(sound), "thing", "here"))
    for at in range(len(sound)):
        flipped = sound[:at] + bytes([sound[at] ^ 1 << chance.randrange(8)]) + sound[at + 1 :]
        for damaged in (flipped, sound[:at]):
            try:
                assert is_the_tree(archive.parse(io.BytesIO(damaged), "thing", "here"))
            except archive.Damaged:
                noticed += 1
    assert noticed > 1.5 * len(sound)


def test_failed_write_leaves_the_old_file_and_no_other(tmp_path):
    archive.write(tmp_path / "file", "thing", TREE)
    with pytest.raises(ValueError, match="pickle"):
        archive.write(tmp_path / "file", "thing", [np.array([object()])])
    assert [file.name for file in tmp_path.iterdir()] == ["file"]
    assert is_the_tree(archive.read(tmp_path / "file", "thing"))


def test_other_kinds_and_later_versions_are_refused(tmp_path, monkeypatch):
    archive.write(tmp_path / "now", "thing", 1)
    with pytest.raises(InputError, match="is a thing, not a checkpoint"):
        archive.read(tmp_path / "now", "checkpoint")
    with monkeypatch.context() as later:
        later.setattr(archive, "VERSION", archive.VERSION + 1)
        archive.write(tmp_path / "later", "thing", 1)
    with pytest.raises(InputError, match="later version") as refusal:
        archive.read(tmp_path / "later", "thing")
    assert not isinstance(refusal.value, archive.Damaged)
