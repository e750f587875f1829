"""A whole load test: one rate or a search for the highest, and whether it passed."""

import copy
import logging
import shlex
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from importlib import metadata
from typing import Any

from tagstream.models.registry import Model, Models, name_pairs, named, repeatable_spec
from tagstream.posts.durations import format_duration
from tagstream.posts.source import Source
from tagstream.replay.api import Posts, open_posts, spec_for
from tagstream.stream.gates.results import write_result
from tagstream.stream.latency.report import write_latency_report
from tagstream.stream.latency.search import Search, highest_rate
from tagstream.stream.latency.trial import Trial, hold
from tagstream.stream.monitor.redaction import redacted
from tagstream.stream.monitor.watching import check_writable
from tagstream.stream.services import services_of
from tagstream.stream.specs.latency import LatencySpec
from tagstream.stream.specs.run import DEFAULT_MODELS, public_options
from tagstream.transport.settings import LOCAL, Endpoint

SEARCH_BOUND = 0.010

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class LoadTest:
    trial: Trial | None
    """In a search, the one at the highest rate that kept the bound."""

    max_p99: float | None
    search: Search | None = None

    spec: dict[str, Any] = field(default_factory=dict, repr=False)
    """Every option of the test, without secrets. `--config` takes it."""

    fingerprint: str | None = None

    @property
    def interrupted(self) -> bool:
        return any(part and part.interrupted for part in (self.trial, self.search))

    @property
    def failure(self) -> str | None:
        """Why the test did not pass, if it did not."""
        if self.trial:
            return self.trial.failure(self.max_p99)
        last = self.search.trials[-1] if self.search and self.search.trials else None
        if last and (cause := last.too_many_errors or last.silence):
            return cause
        limit = format_duration(self.max_p99 or 0)
        return f"no rate, down to a post a second, keeps the p99 within {limit}"

    @property
    def verdict(self) -> str:
        """In a sentence, what became of the bound. Empty if there was none, and nothing failed."""
        trial, bound = self.trial, format_duration(self.max_p99 or 0)
        if trial and self.search:
            so_far = " so far" if self.interrupted else ""
            return f"Highest rate{so_far} with a p99 of {bound}: {trial.rate:,.10g} posts a second"
        if self.interrupted or self.failure:
            return "The test was interrupted." if self.interrupted else f"Failed: {self.failure}."
        if not (trial and trial.end_to_end) or self.max_p99 is None:
            return ""
        p99 = format_duration(trial.end_to_end["p99"])
        return f"--max-p99 {bound} was kept: the end-to-end p99 is {p99}, of {trial.posts:,} posts."

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        passed = self.failure is None and (self.search is not None or not self.interrupted)
        kept = None if self.max_p99 is None and not self.failure else passed
        found = {"kind": "latency"} | (self.trial.to_dict() if self.trial else {})
        found |= {"max_p99": self.max_p99, "kept": kept, "interrupted": self.interrupted}
        if self.search:
            shown = ("rate", "achieved_rate", "end_to_end")
            found["highest_rate"] = self.trial.rate if self.trial else None
            found["trials"] = [{key: getattr(t, key) for key in shown} for t in self.search.trials]
        version = metadata.version("tagstream")
        return found | {"spec": self.spec, "fingerprint": self.fingerprint, "version": version}


def load_test(posts: Posts = None, models: Models | None = None, **options: Any) -> LoadTest:
    """As `tagstream latency`, with its options as keywords. A search copies the models afresh."""
    return run_load_test(*spec_for(LatencySpec, posts, options), models)


def run_load_test(
    spec: LatencySpec,
    posts: Posts = None,
    models: Models | None = None,
    show: Callable[[LoadTest], object] = id,
) -> LoadTest:
    """`show` is given the test before its files are written, so that a full disk loses nothing."""
    given = name_pairs(
        dict.fromkeys(spec.models or DEFAULT_MODELS).keys() if models is None else models
    )
    recorded = spec.updated(models=[repeatable_spec(model) for _, model in given])
    recorded = recorded if posts is None else recorded.updated(file="<posts in memory>")
    made = named(copy.deepcopy(given) if spec.load.needs_search else given, spec.seed)
    for file in filter(None, (spec.report, spec.save_result)):
        check_writable(file)
    source, kafka = open_posts(spec, posts), spec.kafka if spec.kafka.kafka else None
    if spec.load.needs_search:
        test = _search(spec, source, given, kafka)
    else:
        trial = hold(source, made, spec.load, spec.settings, kafka, spec.sending)
        test = LoadTest(trial, spec.max_p99)
    test = replace(test, spec=public_options(recorded), fingerprint=source.fingerprint)
    show(test)
    if spec.save_result:
        write_result(test.to_dict(), spec.save_result, source.inputs)
    if spec.report:
        command = shlex.join(map(redacted, ["tagstream", "latency", *recorded.command_line()]))
        record = {
            "Command": command,
            "Data": redacted(source.name),
            "Fingerprint": test.fingerprint,
        }
        write_latency_report(spec.report, test.trial, test.verdict, record)
    return test


def _search(
    spec: LatencySpec, source: Source, given: list[tuple[str, Model | str]], kafka: Endpoint | None
) -> LoadTest:
    taught = 0  # posts that a service has had, and is not sent again
    bound = SEARCH_BOUND if spec.max_p99 is None else spec.max_p99
    log.info(f"Searching for the highest rate with an end-to-end p99 of {format_duration(bound)}.")
    with ExitStack() as stack:
        if kafka and kafka.kafka == LOCAL:  # one broker for all trials
            from tagstream.transport.broker import LocalBroker

            kafka = replace(kafka, kafka=stack.enter_context(LocalBroker()).address)

        def try_rate(rate: float) -> Trial:
            nonlocal taught
            fresh, load = named(copy.deepcopy(given), spec.seed), replace(spec.load, rate=rate)
            trial = hold(source, fresh, load, spec.settings, kafka, spec.sending, bound, taught)
            if any(service.learn_url and not service.reset for _, service in services_of(fresh)):
                taught += trial.sent
            return trial

        search = highest_rate(try_rate, bound)
    return LoadTest(search.best, bound, search)
