"""The topics of posts, as the 3Layers models see them."""

from collections.abc import Mapping
from typing import Any

from tagstream.models.base import CompiledModel
from tagstream.models.host import Host
from tagstream.models.native import Texts, View, entry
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
        with self.lock:
            names = self._ask(_find, x)
            found = zip(names, self.state["kernel.found"].tolist(), strict=True)
        return {name or f"lda-{key}": weight for name, (key, weight) in found}


@entry
def _find(host: Host, user: View, resource: View, time: float, content: View) -> Texts:
    """The names of the topics found. The LDA's own have empty ones."""
    kernel: Any = host.kernel
    for topic in kernel.of(host.open_question(user, resource, time, content)):
        host.answer.append(host.names.topics.get(topic.key - kernel.topics.count))
    host.close_question()
    return host.answer
