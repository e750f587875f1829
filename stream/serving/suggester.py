"""From a request to a model's suggestions, with no HTTP in between."""

import time
from typing import Any

from tagstream.models.answers import clean_answer
from tagstream.models.base import TOP
from tagstream.models.registry import Model, spec_of
from tagstream.posts.errors import InputError
from tagstream.posts.post import Post, clean_name, clean_text, clean_time, clean_topics
from tagstream.stream.runners.compiled import CompiledRunner

MOST_TAGS = 1_000

_OWN_FIELDS = {*Post._fields, "top", "reasons"}
_WARM_UP = {"user": "-", "resource": "-"}


class Suggester:
    """Asks a model as an evaluation would, and never has it learn. Making one compiles its code."""

    def __init__(self, model: Model, keep_hashtags: bool = False) -> None:
        self.model: Any = model
        self._keep_hashtags = keep_hashtags
        self._is_compiled = CompiledRunner.accepts(model)
        self.gives_reasons = self._is_compiled and hasattr(model, "latest_reasons")
        self.asked_at = 0.0
        """The `time.monotonic` of the latest request."""
        if self._is_compiled:
            self._answer(self._query(_WARM_UP), TOP, self.gives_reasons)

    def suggest(self, request: object) -> dict[str, Any]:
        """`tags`, their `scores` and perhaps their `reasons`. A bad request is an `InputError`."""
        self.asked_at = time.monotonic()
        if not isinstance(request, dict):
            raise InputError("the request must be a JSON object with a user and a resource")
        top, with_reasons = request.get("top", TOP), request.get("reasons", False)
        if type(top) is not int or not 1 <= top <= MOST_TAGS:
            raise InputError(f"top must be a whole number from 1 to {MOST_TAGS:,}")
        if type(with_reasons) is not bool:
            raise InputError("reasons must be true or false")
        if with_reasons and not self.gives_reasons:
            raise InputError(f"{spec_of(self.model)} gives no reasons; blend does")
        nested = request.get("x")
        return self._answer(
            self._query(nested if type(nested) is dict else request), top, with_reasons
        )

    def _query(self, x: dict[str, Any]) -> dict[str, Any]:
        try:
            user, resource = clean_name(x["user"], "user"), clean_name(x["resource"], "resource")
        except KeyError as missing:
            raise InputError(f"the field {missing} is missing") from None
        when = time.time() if x.get("time") is None else clean_time(x["time"])
        text, body = clean_text(x.get("text")), clean_text(x.get("body"), "body")
        post = Post(user, resource, when, (), text, clean_topics(x.get("topics")), body)
        query = post.to_query(self._keep_hashtags)
        if self._is_compiled:
            return query
        return query | {name: value for name, value in x.items() if name not in _OWN_FIELDS}

    def _answer(self, query: dict[str, Any], top: int, with_reasons: bool) -> dict[str, Any]:
        model, reasons = self.model, {}
        if with_reasons:
            with model.lock:
                ranked = model.score_one(query, top)
                reasons = {"reasons": list(model.latest_reasons(top).values())}
        elif self._is_compiled:
            ranked = model.score_one(query, top)
        else:
            ranked = clean_answer(model.predict_one(query), top)
        return {"tags": list(ranked), "scores": list(ranked.values()), **reasons}
