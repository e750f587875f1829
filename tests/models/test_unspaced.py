"""Titles in scripts that are written without spaces."""

import random
from functools import cache

import pytest

from tagstream import models, stream
from tagstream.models.parts.unspaced import JOINT
from tagstream.models.parts.words import fold
from tagstream.replay.synth import Synthetic

SCRIPTS = {  # the first letter, how many there are, and the lengths of words
    "Chinese": (0x4E00, 2_000, (1, 2, 2, 2, 3, 4)),
    "katakana": (0x30A2, 80, (2, 3, 4, 5, 6)),
    "Thai": (0x0E01, 46, (4, 5, 6, 7)),
}


def written_in(script, space):
    """Posts of which only the titles tell anything."""
    first, letters, lengths = SCRIPTS[script]

    @cache
    def spell(word):
        chance = random.Random(word)
        return "".join(
            chr(first + chance.randrange(letters)) for _ in range(chance.choice(lengths))
        )

    return [
        post._replace(
            user=f"u{number}",
            resource=f"r{number}",
            tags=tuple(sorted(set(map(spell, post.tags)))),
            text=space.join(map(spell, post.text.split())),
        )
        for number, post in enumerate(Synthetic(2_000, tags=600))
    ]


@pytest.mark.parametrize("script", SCRIPTS)
def test_titles_without_spaces_tell_nearly_as_much(script):
    names = ["blend", "lhkm", "mp"]
    spaced, unspaced = (stream.evaluate(written_in(script, space), names) for space in (" ", ""))
    for name in ("blend", "lhkm"):
        assert unspaced[name]["f1@5"] > 0.8 * spaced[name]["f1@5"] > 2 * spaced["mp"]["f1@5"]


@pytest.mark.parametrize(
    ("title", "words"),
    [
        ("机器学习 入门", "机器学习 入门"),
        ("プログラミング を 学ぶ", "プログラミング を 学ぶ"),
        ("Ångström über Москва 한국어입니다만요", "ångström über москва 한국어입니다만요"),
        ("用Python学习机器人。", "用 python 学习 习机 机器 器人"),
        ("学习入门", "学习入门 学习 习入 入门"),
    ],
)
def test_words_stay_whole_and_longer_runs_are_cut(title, words):
    assert fold(title).replace(chr(JOINT), " ").split() == words.split()


@pytest.mark.parametrize("name", ["blend", "lhkm", "yxhd"])
def test_a_word_is_found_at_the_end_of_a_long_title(name):
    model = models.create(name)
    for time, (text, tag) in enumerate([("今天做面包", "baking"), ("如何写代码", "code")] * 20):
        model.learn_one(
            {"user": f"u{time}", "resource": f"r{time}", "time": time, "text": text}, [tag]
        )
    filler = "".join(map(chr, range(0x5000, 0x5030)))
    for word, tag in [("面包", "baking"), ("代码", "code")]:
        x = {"user": "new", "resource": "new", "time": 99, "text": filler + word}
        assert model.predict_one(x)[0] == tag
