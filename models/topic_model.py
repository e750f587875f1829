"""The topics of posts, as the 3Layers models see them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagstream.models.base import CompiledModel
from tagstream.models.host import Host, address_of, unpack
from tagstream.models.native import entry
from tagstream.models.parts.gibbs import checked
from tagstream.models.parts.gist import gist
from tagstream.models.parts.kernel import Kernel


class TopicModel(CompiledModel):
    """An online LDA over titles and the tags that resources were given.

    Parameters
    ----------
    topics
        How many topics there are.
    seed
        Seeds the sampler.

    Examples
    --------
    >>> model = TopicModel(topics=1)
    >>> model.learn_one({"user": "u1", "resource": "r1", "time": 0, "text": "Rye bread"}, ["food"])
    >>> model.transform_one({"user": "u2", "resource": "r2", "time": 60, "text": "More bread"})
    {'lda-0': 1.0}
    """

    reads_text = True

    def __init__(self, topics: int = 100, seed: int = 0) -> None:
        self.topics, self.seed = checked(topics, seed)

    def describe(self) -> Kernel:
        return gist(self.topics, self.seed)

    def transform_one(self, x: Mapping[str, Any]) -> dict[str, float]:
        """The 10 likeliest topics of the post `x`, best first: its own, or else the LDA's.

        Before `x` is learned, these are the topics that 3Layers is asked with, and there are none
        if its words and its resource are new. Just after, its own tags count too, and these are the
        topics that 3Layers remembers it by.
        """
        _find(self.state, *self._pack(x))
        found = self.state["kernel.found"]
        return {self._name(key): weight for key, weight in found.tolist()}

    def _name(self, key: int) -> str:
        if key < self.topics:
            return f"lda-{key}"
        names, given = self.vocabulary.state, key - self.topics
        ends = names["topics.ends"]
        return str(names["topics.text"][ends[given - 1] if given else 0 : ends[given]], "utf-8")


@entry
def _find(host: Host, fields: bytes, time: float, weights: NDArray[np.float64]) -> None:
    query = host.open_query()
    unpack(host, query, address_of(fields), time, weights, False)
    kernel: Any = host.kernel
    kernel.of(query)
