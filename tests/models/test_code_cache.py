"""Compiled code is reused while its source is the same, and a bad cache only costs time."""

import importlib
import os
import sys
from pathlib import Path

import numba
import pytest

from tagstream.models.native import State, Struct, compile_seconds, entry
from tagstream.posts import code_cache

PART = """\
import constants
from helpers import doubled
from tagstream.models.native import Struct

class Part(Struct):
    n: int
    def answer(self):
        return doubled(constants.BASE) + {added}
"""
HELPERS = """\
from tagstream.models.native import compiled

@compiled
def doubled(number):
    return {factor} * number
"""


def answer_of(part):
    return part.answer()


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Import a model's files afresh, from a new folder. Gives its answer, and if it compiled."""
    folders = (tmp_path / f"checkout{number}" for number in range(99))

    def run(added=0, factor=2, base=10):
        folder = next(folders)
        folder.mkdir()
        sources = {
            "part": PART.format(added=added),
            "helpers": HELPERS.format(factor=factor),
            "constants": f"BASE = {base}",
        }
        for name, source in sources.items():
            (folder / f"{name}.py").write_text(source)
            sys.modules.pop(name, None)
        monkeypatch.syspath_prepend(folder)
        state = State(importlib.import_module("part").Part())
        with numba.core.event.install_recorder("numba:compile") as recorded:
            return entry(answer_of)(state), bool(recorded.buffer)

    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    yield run
    for name in ("part", "helpers", "constants"):
        sys.modules.pop(name, None)


def test_code_is_reused_in_any_folder_until_a_method_helper_or_constant_changes(run):
    assert [run(), run()] == [(20, True), (20, False)]
    assert [run(added=1), run(factor=3), run(base=7)] == [(21, True), (30, True), (14, True)]
    assert run() == (20, False)


@pytest.mark.parametrize(
    "damage",
    [
        lambda whole: b"",
        lambda whole: whole[: len(whole) // 2],
        lambda whole: whole[:2_000] + bytes(2_000) + whole[4_000:],
    ],
)
def test_damaged_file_is_compiled_again_and_replaced(run, damage):
    run()
    for path in code_cache.folder().iterdir():
        path.write_bytes(damage(path.read_bytes()))
    assert [run(), run()] == [(20, True), (20, False)]


def test_folder_that_cannot_be_made_is_done_without(run, tmp_path):
    (tmp_path / "cache").write_text("a file is in the way")
    assert [run(), run()] == [(20, True), (20, True)]


def test_full_disk_leaves_no_part_of_a_file(run, monkeypatch):
    def fill(path, contents):
        path.write_text("the start")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fill)
    assert run() == (20, True)
    assert not list(code_cache.folder().iterdir())


def test_files_used_longest_ago_make_room(run, monkeypatch):
    monkeypatch.setattr(code_cache, "MAX_BYTES", 2_500)
    for time, key in enumerate("ab"):
        code_cache.write(key, bytes(1_000))
        os.utime(next(code_cache.folder().glob(f"{key}.*")), (time, time))
    assert code_cache.read("a")
    code_cache.write("c", bytes(1_000))
    assert [key for key in "abc" if code_cache.read(key)] == ["a", "c"]


def test_only_compiling_and_loading_count_as_compile_seconds(run):
    before = compile_seconds()
    run()
    assert compile_seconds() > before
    state, count = State(Counter()), entry(count_up)
    count(state)
    before = compile_seconds()
    assert (count(state), compile_seconds()) == (2, before)


class Counter(Struct):
    count: int


def count_up(counter):
    counter.count += 1
    return counter.count


def test_class_and_helper_that_are_defined_again_as_in_a_notebook_take_effect():
    notebook, answers = {"__name__": __name__}, []
    cell = "class Part(Struct):\n n: int\n def answer(self): return doubled(10) + {}"
    for factor, added in ((2, 0), (2, 1), (3, 1)):
        exec(HELPERS.format(factor=factor), notebook)
        exec(f"from tagstream.models.native import Struct\n{cell.format(added)}", notebook)
        answers.append(entry(answer_of)(State(notebook["Part"]())))
    assert answers == [20, 21, 31]
