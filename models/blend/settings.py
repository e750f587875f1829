"""The numbers that `blend` starts from. A saved model keeps those that it was made with."""

from collections.abc import Collection, Mapping

from tagstream.models.blend.associations import Associations
from tagstream.models.blend.candidates import Candidates
from tagstream.models.blend.embeddings import PastVectors
from tagstream.models.blend.network import Network
from tagstream.models.blend.pairs import Pairs
from tagstream.models.blend.ranker import Ranker
from tagstream.models.blend.signals import GROUP_TYPES, PAIRS, SCALES, Candidate
from tagstream.models.blend.sources.meaning import MeaningSource
from tagstream.models.blend.sources.neighbours import NeighbourSource
from tagstream.models.blend.sources.peers import PeerSource
from tagstream.models.blend.sources.phrases import PhraseSource
from tagstream.models.blend.sources.related import RelatedSource
from tagstream.models.blend.sources.text import TextSource
from tagstream.models.blend.sources.unprompted import UnpromptedSource
from tagstream.models.blend.sources.user import UserSource
from tagstream.models.blend.sources.wording import WordingSource
from tagstream.models.blend.weights import HashedWeights
from tagstream.models.bll import base_level
from tagstream.models.parts.chance import Chance

CANDIDATES = 40

PRIOR = {
    "user.activation": 2.5,
    "resource.share": 1.0,
    "popularity.share": 0.2,
    "words.mean": 0.7,
    "words.chance": 0.3,
    "following.mean": 0.3,
    "preceding.mean": 0.3,
    "own_following.mean": 0.6,
    "mention.rate": 1.0,
    "unprompted.share": 0.3,
    "wording.own_match": 0.04,
    "body.mean": 0.4,
    "body.chance": 0.2,
    "phrases.chance": 1.0,
    "new_tags.chance": 2.0,
    "neighbours.share": 0.3,
    "own_neighbours.share": 0.3,
    "meaning.chance": 2.0,
    "paraphrases.share": 0.7,
    "adviser.rank": 0.5,
}
"""The mixture that chooses the candidates, and ranks them until the network has learned better."""


def new_ranker(seed: int, left_out: Collection[str], encoder: int) -> Ranker:
    """`left_out` names groups of signals. `encoder` is a fingerprint, or 0 for none."""
    candidates = Candidates(
        most=CANDIDATES,
        scales=_in_place(SCALES, left_out),
        priors=_in_place(PRIOR, left_out),
        user=UserSource(base_level=base_level(0.5)),
        related=RelatedSource(
            weight=1.0,
            following=Associations(smoothing=2, most_links=24),
            preceding=Associations(smoothing=2, most_links=24),
            own_following=Associations(smoothing=1, most_links=24),
        ),
        text=TextSource(
            title_weight=1.0,
            link_weight=0.4,
            host_weight=0.7,
            body_weight=0.6,
            body=Associations(smoothing=2, most_links=24, is_picky=True, bias_rate=0.03),
            words=Associations(smoothing=2, most_links=36, is_picky=True, bias_rate=0.03),
            names=Associations(smoothing=0.5, most_links=4),
        ),
        peers=PeerSource(most=32),
        unprompted=UnpromptedSource(proposals=12),
        wording=WordingSource(most_read=24),
        phrases=PhraseSource(
            most_new=0 if "new_tags" in left_out else 6,
            weights=HashedWeights(rate=0.15, most=2**18),
        ),
        neighbours=NeighbourSource(most_posts=12, most_voters=12, tag_weight=1.3, user_weight=0.7),
        meaning=MeaningSource(
            encoder=encoder,
            trust=10.0,
            rate=2.0,
            bias_rate=0.2,
            most_rivals=128,
            most_voters=32,
            past=PastVectors(scanned=8_192),
        ),
    )
    pairs = Pairs(
        corrected=0 if PAIRS in left_out else 16,
        leading=6,
        tag_weight=0.7,
        user_weight=0.4,
        weights=HashedWeights(rate=0.12, most=2**21),
    )
    return Ranker(
        candidates=candidates,
        network=Network(rate=0.1, damping=0.8, forgetting=0.0001, averaging=0.002, own_rate=0.05),
        pairs=pairs,
        chance=Chance(counter=seed),
        replays=0.3,
        most_replays=2,
        most_past=10_000,
    )


def _in_place(values: Mapping[str, float], left_out: Collection[str]) -> Candidate:
    """Numbers laid out as the signals that they are named after; 0 for the groups left out."""
    groups = {group: kind() for group, kind in GROUP_TYPES.items()}
    for signal, value in values.items():
        group, name = signal.split(".")
        setattr(groups[group], name, 0.0 if group in left_out else value)
    return Candidate(**groups)
