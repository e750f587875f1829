"""`blend` as a River estimator."""

import copy
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from tagstream.models.adapters.combined import as_part, can_save
from tagstream.models.answers import CallFailed
from tagstream.models.base import TOP, Recommender
from tagstream.models.blend import supplies
from tagstream.models.blend.adviser import Adviser
from tagstream.models.blend.explanation import credits_of
from tagstream.models.blend.settings import new_ranker
from tagstream.models.blend.signals import GROUPS
from tagstream.models.encoding.encoder import load_encoder, text_of
from tagstream.models.packing import unpack_tags
from tagstream.models.parameters import choice, flag, whole
from tagstream.models.parts.kernel import Kernel
from tagstream.models.parts.ranking import FIRST_NEW
from tagstream.models.registry import Model
from tagstream.models.vocabulary import text_at
from tagstream.posts.errors import InputError

ENCODER_CAVEAT = (
    "The encoder {} was trained beforehand, perhaps on later text than these posts or on the posts "
    "themselves. Figures that use it may be higher than they could have been at the time."
)


class Blend(Recommender):
    """Learns from the stream how to weigh the user's, the resource's and the text's signals.

    It needs no tuning and no training beforehand. Scores are shares of a softmax over at most 40
    tags that someone has used, and a few phrases of the text that nobody has.

    Parameters
    ----------
    seed
        Fixes the network's first weights, and which past posts it trains on again.
    without
        Groups of signals to leave out, joined by `+`, to see what they are worth.
    encoder
        A pretrained sentence encoder in ONNX form: a folder, or a name on the Hugging Face hub
        such as `Xenova/all-MiniLM-L6-v2`.
    cache
        Whether the encoder's vectors are kept on disk, so that the next run is faster.
    adviser
        Any other model. It learns every post, and its scores are among the signals.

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

    encoder: str | None = None  # these three are for a pickle that has none of them
    cache = True
    adviser: Any = None

    def __init__(
        self,
        seed: int = 0,
        without: str | None = None,
        encoder: str | os.PathLike[str] | None = None,
        cache: bool = True,
        adviser: Model | str | None = None,
    ) -> None:
        self.seed = whole("seed", seed, 0, 2**63 - 1)
        self.without = without
        for group in self._left_out:
            choice("without", group, *GROUPS)
        if encoder is not None and not (isinstance(encoder, str | os.PathLike) and str(encoder)):
            raise InputError(f"encoder must be a folder or a name on the hub, not {encoder!r}")
        self.encoder = None if encoder is None else os.fspath(encoder)
        self.cache = flag("cache", cache)
        if not (self.cache or self.encoder):
            raise InputError("cache is about an encoder's vectors, so it needs encoder=NAME")
        self.adviser = None if adviser is None else as_part(adviser, seed)

    @property
    def _left_out(self) -> list[str]:
        return [] if self.without is None else str(self.without).split("+")

    @property
    def parts(self) -> Sequence[Any]:
        return () if self.adviser is None else (self.adviser,)

    @property
    def needs_supplies(self) -> bool:
        return bool(self.encoder or self.parts)

    @property
    def caveats(self) -> Sequence[str]:
        return [ENCODER_CAVEAT.format(self.encoder)] if self.encoder else []

    def describe(self) -> Kernel:
        if self.needs_supplies:
            raise InputError(
                "a blend with an encoder or an adviser cannot be compiled into another model; "
                "join the two with backoff, fusion or blend:adviser=..."
            )
        return self.own_kernel()

    def own_kernel(self) -> Kernel:
        fingerprint = load_encoder(self.encoder).fingerprint if self.encoder else 0
        return new_ranker(self.seed, self._left_out, fingerprint)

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
            new_tags = self.state["ranking.new_tags.text"], self.state["ranking.new_tags.ends"]
            for tag, slot in self.state["ranking.best"][["tag", "slot"]].tolist()[:top]:
                sums: dict[str, float] = {}
                for signal, credit in credits_of(self.state, slot).items():
                    key = signal.partition(".")[0] if by == "group" else signal
                    sums[key] = sums.get(key, 0.0) + credit
                text = self.vocabulary[tag] if tag >= 0 else text_at(*new_tags, FIRST_NEW - tag)
                reasons[text] = dict(sorted(sums.items(), key=lambda pair: -pair[1]))
        return reasons

    def vectors(self, texts: Sequence[str]) -> list[bytes]:
        """The encoder's, one for each text."""
        return load_encoder(self.encoder).vectors(texts, self.cache)

    def name_tags(self, tags: NDArray[np.int32]) -> None:
        """Under the lock, give the kernel the vectors of these tags' names, unless it has them."""
        if unnamed := supplies.unnamed_tags(self.state, tags):
            supplies.supply_names(self.state, self.vectors([self.vocabulary[t] for t in unnamed]))

    def require_same_encoder(self) -> None:
        """Refuse restored state that came from other vectors, which would mean nothing here."""
        fingerprint = load_encoder(self.encoder).fingerprint if self.encoder else 0
        if self.state["kernel.candidates.meaning.encoder"] != fingerprint:
            raise InputError(
                f"the files of the encoder {self.encoder} are not those that this blend was "
                "trained with; name a folder that has those, or train it again"
            )

    def keep_adviser(self, loaded: Adviser) -> None:
        """Loading may have put another object in the adviser's place."""
        [vars(self)["adviser"]] = loaded.parts

    def restore(self, *arrays: Any, **options: Any) -> None:
        super().restore(*arrays, **options)
        self.require_same_encoder()

    def save_parts(self, folder: Path) -> None:
        if self.parts:
            if not can_save(Adviser(self.adviser)):
                raise InputError("to be saved, blend's adviser needs save(path) and load(path)")
            with self.parts_lock:
                Adviser(self.adviser).save(folder)

    def load_parts(self, folder: Path) -> None:
        if self.parts:
            adviser = Adviser(self.adviser)
            adviser.load(folder)
            self.keep_adviser(adviser)

    def clone(self, new_params: Any = None, include_attributes: bool = False) -> Self:
        if include_attributes and self.parts and not new_params:
            return copy.deepcopy(self)  # with what the adviser has learned
        return super().clone(new_params, include_attributes)

    def _supply(self, x: Mapping[str, Any], tags: bytes = b"") -> None:
        if self.encoder:
            supplies.supply_vectors(self.state, self.vectors([text_of(x)]))
            if tags:
                self.name_tags(supplies.ids_of(self.state, tags))
        if self.parts:
            with self.parts_lock:
                adviser = Adviser(self.adviser)
                [answer] = adviser.rank_many([x])
                if isinstance(answer, CallFailed):
                    raise answer
                if tags:
                    adviser.learn_one(x, unpack_tags(tags))
            supplies.supply_advice(self.state, [answer])
