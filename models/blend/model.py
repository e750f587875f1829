"""`blend` as a River estimator, and its settings."""

from collections.abc import Mapping
from typing import Any

from tagstream.models.base import TOP, Recommender
from tagstream.models.blend.associations import Associations
from tagstream.models.blend.candidates import Candidates
from tagstream.models.blend.explanation import credits_of
from tagstream.models.blend.network import Network
from tagstream.models.blend.ranker import Ranker
from tagstream.models.blend.signals import GROUP_TYPES, GROUPS, SCALES, Candidate
from tagstream.models.blend.sources.related import RelatedSource
from tagstream.models.blend.sources.text import TextSource
from tagstream.models.blend.sources.user import UserSource
from tagstream.models.bll import base_level
from tagstream.models.parameters import choice, whole
from tagstream.models.parts.chance import Chance
from tagstream.models.parts.kernel import Kernel

CANDIDATES = 40

PRIOR = {
    "user.activation": 1.0,
    "resource.share": 1.0,
    "popularity.share": 0.2,
    "words.mean": 0.7,
    "words.chance": 0.3,
    "following.mean": 0.3,
    "preceding.mean": 0.3,
    "own_following.mean": 0.3,
    "mention.rate": 1.0,
}
"""The mixture that chooses the candidates, and ranks them until the network has learned better."""


class Blend(Recommender):
    """Learns from the stream how to weigh the user's, the resource's and the title's signals.

    It needs no tuning and no training beforehand. Scores are shares of a softmax over at most 40
    candidates, all of which have been someone's tag.

    Parameters
    ----------
    seed
        Fixes the network's first weights, and which past posts it trains on again.
    without
        Groups of signals to leave out, joined by `+`, to see what they are worth.

    Examples
    --------
    >>> model = Blend()
    >>> model.learn_one({"user": "u1", "resource": "r1", "time": 0}, ["python"])
    >>> model.learn_one({"user": "u2", "resource": "r2", "time": 60}, ["compilers"])
    >>> x = {"user": "u3", "resource": "r3", "time": 120, "text": "A tiny compiler"}
    >>> model.predict_one(x)
    ['compilers', 'python']
    """

    name = "blend"
    scope = "whole"
    reads_text = True

    def __init__(self, seed: int = 0, without: str | None = None) -> None:
        self.seed = whole("seed", seed, 0, 2**63 - 1)
        self.without = without
        for group in self._left_out:
            choice("without", group, *GROUPS)

    @property
    def _left_out(self) -> list[str]:
        return [] if self.without is None else str(self.without).split("+")

    def describe(self) -> Kernel:
        candidates = Candidates(
            most=CANDIDATES,
            scales=self._in_place(SCALES),
            priors=self._in_place(PRIOR),
            user=UserSource(base_level=base_level(0.5)),
            related=RelatedSource(
                weight=1.0,
                following=Associations(smoothing=2, most_links=24),
                preceding=Associations(smoothing=2, most_links=24),
                own_following=Associations(smoothing=1, most_links=16),
            ),
            text=TextSource(
                title_weight=1.0,
                link_weight=0.4,
                host_weight=0.7,
                words=Associations(smoothing=2, most_links=24, is_picky=True, bias_rate=0.03),
                names=Associations(smoothing=0.5, most_links=4),
            ),
        )
        network = Network(rate=0.07, damping=2, forgetting=0.0003, averaging=0.003, own_rate=0.05)
        chance = Chance(counter=self.seed)
        return Ranker(
            candidates=candidates, network=network, chance=chance, replays=0.5, most_replays=2
        )

    def explain(
        self, x: Mapping[str, Any], top: int = TOP, by: str = "group"
    ) -> dict[str, dict[str, float]]:
        """For each tag of `predict_one`, what each `group` or `signal` adds to its log-odds.

        The largest comes first. They add up to the tag's lead over one of which nothing is known.
        """
        with self.lock:
            self.predict_one(x, top)
            return self.latest_reasons(top, by)

    def latest_reasons(self, top: int = TOP, by: str = "group") -> dict[str, dict[str, float]]:
        """`explain` for the latest prediction, if nothing has been learned since."""
        choice("by", by, "group", "signal")
        reasons = {}
        with self.lock:
            for tag in self.state["ranking.best"]["tag"].tolist()[:top]:
                sums: dict[str, float] = {}
                for signal, credit in credits_of(self.state, tag).items():
                    key = signal.partition(".")[0] if by == "group" else signal
                    sums[key] = sums.get(key, 0.0) + credit
                reasons[self.vocabulary[tag]] = dict(
                    sorted(sums.items(), key=lambda pair: -pair[1])
                )
        return reasons

    def _in_place(self, values: Mapping[str, float]) -> Candidate:
        """Numbers laid out as the signals that they are named after; 0 for the groups left out."""
        groups = {group: kind() for group, kind in GROUP_TYPES.items()}
        for signal, value in values.items():
            group, name = signal.split(".")
            setattr(groups[group], name, 0.0 if group in self._left_out else value)
        return Candidate(**groups)
