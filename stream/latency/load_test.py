"""A whole load test: one rate or a search for the highest, and whether it passed."""

import copy
import logging
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

from tagstream.models.registry import Models, name_pairs, named
from tagstream.posts.durations import format_duration
from tagstream.replay.api import Posts, open_posts, spec_for
from tagstream.stream.latency.search import Search, highest_rate
from tagstream.stream.latency.trial import Trial, hold
from tagstream.stream.specs.latency import LatencySpec
from tagstream.stream.specs.run import DEFAULT_MODELS
from tagstream.transport.settings import LOCAL

SEARCH_BOUND = 0.010

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class LoadTest:
    trial: Trial | None
    """In a search, the one at the highest rate that kept the bound."""

    max_p99: float | None
    search: Search | None = None

    @property
    def interrupted(self) -> bool:
        return any(part and part.interrupted for part in (self.trial, self.search))

    @property
    def failure(self) -> str | None:
        """Why the test did not pass, if it did not."""
        if self.trial:
            return self.trial.failure(self.max_p99)
        trials, limit = (
            self.search.trials if self.search else [],
            format_duration(self.max_p99 or 0),
        )
        silence = trials[-1].silence if trials else None
        return silence or f"no rate, down to a post a second, keeps the p99 within {limit}"

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        passed = self.failure is None and (self.search is not None or not self.interrupted)
        kept = None if self.max_p99 is None and not self.failure else passed
        found = self.trial.to_dict() if self.trial else {}
        found |= {"max_p99": self.max_p99, "kept": kept, "interrupted": self.interrupted}
        if self.search:
            shown = ("rate", "achieved_rate", "end_to_end")
            found["highest_rate"] = self.trial.rate if self.trial else None
            found["trials"] = [{key: getattr(t, key) for key in shown} for t in self.search.trials]
        return found


def load_test(posts: Posts = None, models: Models | None = None, **options: Any) -> LoadTest:
    """As `tagstream latency`, with its options as keywords. A search copies the models afresh."""
    return run_load_test(*spec_for(LatencySpec, posts, options), models)


def run_load_test(spec: LatencySpec, posts: Posts = None, models: Models | None = None) -> LoadTest:
    given = name_pairs(
        dict.fromkeys(spec.models or DEFAULT_MODELS).keys() if models is None else models
    )
    searches = not spec.load.rate
    made = named(copy.deepcopy(given) if searches else given, spec.seed)
    source, kafka = open_posts(spec, posts), spec.kafka if spec.kafka.kafka else None
    if not searches:
        trial = hold(source, made, spec.load, spec.settings, kafka, spec.sending)
        return LoadTest(trial, spec.max_p99)

    bound = SEARCH_BOUND if spec.max_p99 is None else spec.max_p99
    log.info(f"Searching for the highest rate with an end-to-end p99 of {format_duration(bound)}.")
    with ExitStack() as stack:
        if kafka and kafka.kafka == LOCAL:  # one broker for all trials
            from tagstream.transport.broker import LocalBroker

            kafka = replace(kafka, kafka=stack.enter_context(LocalBroker()).address)

        def try_rate(rate: float) -> Trial:
            fresh, load = named(copy.deepcopy(given), spec.seed), replace(spec.load, rate=rate)
            return hold(source, fresh, load, spec.settings, kafka, spec.sending, bound)

        search = highest_rate(try_rate, bound)
    return LoadTest(search.best, bound, search)
