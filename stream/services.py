"""What a run owes to models that can fail, or whose state is out of its reach."""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import combinations

from tagstream.models.adapters.base import learners, with_held, with_parts
from tagstream.models.adapters.service import Service
from tagstream.models.logged import Logged
from tagstream.models.registry import Model, is_compiled
from tagstream.posts.errors import InputError
from tagstream.posts.options import Options
from tagstream.stream.evaluation import Evaluation
from tagstream.stream.observer import Observer
from tagstream.stream.result import Result
from tagstream.stream.runners.failures import TooManyFailures, failures_in_words
from tagstream.stream.specs.run import Operation


def services_of(models: Mapping[str, Model]) -> Iterator[tuple[str, Service]]:
    """Each service, with the name of the model that it is or is a part of."""
    for name, model in models.items():
        yield from ((name, part) for part in with_parts(model) if isinstance(part, Service))


def _shared_models(models: Mapping[str, Model]) -> Iterator[tuple[str, str, object]]:
    """Each model that a user's own wrapper holds and another of these uses, after their names."""
    for (first, one), (second, other) in combinations(models.items(), 2):
        known = set(map(id, with_parts(one))) & set(map(id, with_parts(other)))
        shared = set(map(id, with_held(one))) - known
        yield from ((first, second, held) for held in with_held(other) if id(held) in shared)


def check_services(models: Mapping[str, Model], operation: Operation) -> None:
    """Refuse a run that would teach a model a post twice, or ask it about one that it knows."""
    for first, second, shared in _shared_models(models):
        if any(shared is one for name in (first, second) for one in learners(models[name])):
            raise InputError(
                f"{first} and {second} use one model, which would be asked about posts that it "
                "has been taught: give each a copy of its own"
            )
    services = list(services_of(models))
    uses = Counter(service.url.rstrip("/") for _, service in services)
    for name, service in services:
        if service.learn_url and uses[service.url.rstrip("/")] > 1:
            raise InputError(
                f"{service.url} is named twice and learns, so it would be asked about posts that "
                "it has been taught: give each model a url of its own, or add learn=false to all"
            )
        repeats = "has workers go back over posts and keeps no count of failed calls"
        operation.refuse(f"{repeats}, so cannot evaluate the service of {name}", "group")
        if service.learn_url or service.reset:
            reason = (
                f"goes back over posts after a crash, which the service of {name} cannot unlearn: "
                "it needs learn=false and no reset"
            )
            operation.refuse(reason, "checkpoint")


def refuse_needless_limit(models: Mapping[str, Model], spec: Options) -> None:
    """Refuse `--max-errors` where no call can fail."""
    if all(is_compiled(model) or isinstance(model, Logged) for model in models.values()):
        spec.refuse("is for a service or a model in Python: built-in ones never fail", "max_errors")


class FailureWatch(Observer):
    """Has the runners end the run when too many calls fail, and reports those that did."""

    def __init__(self, max_errors: float) -> None:
        self._max_errors = max_errors
        self._excess: str | None = None

    def start(self, evaluation: Evaluation) -> None:
        """Apply the limit from now on. Call it before a warm start too, which can fail as well."""
        for runner in evaluation.model_set.runners.values():
            runner.failures.limit = self._max_errors

    def finish(self, evaluation: Evaluation, result: Result) -> None:
        for name, runner in evaluation.model_set.runners.items():
            if runner.errors:
                failed = failures_in_words(name, result.models[name])
                result.caveats.append(f"{failed} A failed prediction scores 0.")
            self._excess = self._excess or runner.failures.excess()
            runner.failures.is_final = True
        for first, second in dict.fromkeys(one[:2] for one in _shared_models(evaluation.models)):
            result.caveats.append(
                f"{first} and {second} hold the same model. If either teaches it, the other sees "
                "the tags that it is asked for, and its figures are too high."
            )
        for name, service in services_of(evaluation.models):
            was_reset = "was reset first, but whether that emptied it"
            doubt = was_reset if service.reset else "may have seen these posts before, which"
            result.caveats.append(
                f"The service of {name} {doubt} cannot be detected. "
                "If it knew the posts, its figures are too high."
            )

    def check(self, result: Result) -> None:
        """At the end the share is of the calls that were made, however few."""
        if self._excess:
            error = TooManyFailures(self._excess)
            error.result = result
            raise error
