"""Python's side of the ids that compiled models work with."""

import threading

import numpy as np

from tagstream.models.native import State
from tagstream.models.native.state import Arrays
from tagstream.models.parts.events import Lexicon


class Vocabulary(dict[int, str]):
    """A `Lexicon`, which models on one stream share. Indexing it gives a tag's text.

    Whoever uses these ids, or the state of a model that has them, holds `lock`. An evaluation holds
    it for a whole round, and its pool's threads work under it without taking it themselves.
    """

    def __init__(self) -> None:
        self.state = State(Lexicon())
        self.lock = threading.RLock()

    def __missing__(self, term: int) -> str:
        with self.lock:
            self[term] = text = text_at(self.state["terms.text"], self.state["terms.ends"], term)
        return text

    def restore(self, arrays: Arrays) -> None:
        """Take the names that `state.to_arrays` gave. Raises `ValueError` if they are unsound."""
        self.state.verify(arrays)
        for names in self.state.layout.fields:
            columns = (arrays[f"{names}.{field}.item"] for field in ("text", "ends", "index"))
            if not _are_sound(*columns):
                raise ValueError(f"the names of {names} do not fit their index")
        with self.lock:
            self.clear()
            self.state.restore(arrays)


def text_at(text: np.ndarray, ends: np.ndarray, number: int) -> str:
    """One of some `Texts`, from their two fields."""
    return str(text[ends[number - 1] if number else 0 : ends[number]].data, "utf-8", "replace")


def _are_sound(text: np.ndarray, ends: np.ndarray, index: np.ndarray) -> bool:
    """Whether these are the fields of a `Names` that can be searched safely."""
    bounds, cells = np.append(0, ends), len(index)
    ids = index[index != 0] & 0xFFFFFFFF
    texts_fit = bounds[-1] == len(text) and (bounds[:-1] <= bounds[1:]).all()
    ids_fit = np.array_equal(np.sort(ids), np.arange(1, len(ends) + 1))
    size_fits = cells & (cells - 1) == 0 and 4 * len(ids) <= 3 * cells and not 0 < cells < 64
    return bool(texts_fit and ids_fit and size_fits)
