"""Python's side of the ids that compiled models work with."""

import threading

from tagstream.models.native import State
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
        ends = self.state["terms.ends"]
        start = ends[term - 1] if term else 0
        self[term] = text = str(self.state["terms.text"][start : ends[term]], "utf-8")
        return text
