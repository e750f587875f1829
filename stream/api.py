"""Evaluating from Python, in one call."""

from collections.abc import Sequence
from typing import Any

from tagstream.models.registry import Model, Models
from tagstream.replay.api import Posts, spec_for
from tagstream.stream.observer import Observer, Step
from tagstream.stream.result import Result
from tagstream.stream.running import run
from tagstream.stream.specs.run import Spec


def evaluate(
    posts: Posts = None,
    models: Models | None = None,
    *,
    observers: Sequence[Observer] = (),
    **options: Any,
) -> Result:
    """Predict, score and then learn each post, with each model. The models are trained in place.

    `posts` is a path, a table, posts in memory or a `Source`; without it, `kafka=` and `topic=`
    name a topic. `models` are objects with `predict_one` and `learn_one`, or descriptions such as
    `"bll_c:d=0.3"`; a dict names them. The keywords are the options of `tagstream run` and
    `tagstream evaluate`, with underscores, `config=` among them.
    """
    spec, posts = spec_for(Spec, posts, options)
    return run(spec, posts, models, observers)


def recommendations(posts: Posts, model: Model, **options: Any) -> list[list[str]]:
    """What a model recommends for each post of the stream. The options are those of `evaluate`."""
    lists: list[list[str]] = []

    class Collector(Observer):
        def observe(self, step: Step) -> None:
            for output in step.outputs.values():
                lists.extend(output.recommended(slice(None)).to_pylist())

    evaluate(posts, [model], observers=[Collector()], **options)
    return lists
