"""Evaluating from Python, in one call."""

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from typing import Any

from tagstream import replay
from tagstream.models.base import TOP
from tagstream.models.registry import Model, named
from tagstream.posts.durations import parse_duration
from tagstream.posts.source import Source
from tagstream.replay.protocol import with_roles
from tagstream.stream.evaluation import Evaluation
from tagstream.stream.observer import Observer, Step
from tagstream.stream.result import Result
from tagstream.stream.settings import RollingWindow, Settings

Posts = Source | Iterable[Any] | str | PathLike[str]


def evaluate(
    posts: Posts,
    models: Mapping[str, Model] | Iterable[Model | str] | Model | str,
    *,
    ties: str = "together",
    delay: float | str = 0,
    top: int = TOP,
    window: int | str = 1000,
    forget: float | str | None = None,
    checkpoint: str | PathLike[str] | None = None,
    observers: Sequence[Observer] = (),
    **protocol: Any,
) -> Result:
    """Predict, score and then learn each post, with each model. The models are trained in place.

    `posts` is a `Source`, or anything that `replay.read` takes. `models` are objects with
    `predict_one` and `learn_one`, or descriptions such as `"bll_c:d=0.3"`; a dict names them. With
    a `checkpoint` folder, the same call with new models goes on where the last one stopped. Other
    keywords are those of `replay.Protocol`, such as `protocol="last-post"`.
    """
    span = None if forget is None else parse_duration(forget)
    settings = Settings(ties, parse_duration(delay), top, RollingWindow.parse(window), span)
    source = posts if isinstance(posts, Source) else replay.read(posts)
    chosen, line_up = replay.Protocol(**protocol), named(models)
    if checkpoint is None:
        result = Evaluation(line_up, settings, observers).run(with_roles(source, chosen))
    else:
        from tagstream.stream.checkpoint import Checkpoints, Counted, of_data

        with Checkpoints(checkpoint) as checkpoints:
            checkpoints.expect(line_up, settings, of_data(source, chosen))
            source = Counted(with_roles(source, chosen), replay.Pace(), checkpoints.position)
            evaluation = Evaluation(line_up, settings, observers)
            checkpoints.attach(evaluation)
            result = evaluation.run(source)
    result.settings |= chosen.summary()
    return result


def recommendations(posts: Posts, model: Model, **options: Any) -> list[list[str]]:
    """What a model recommends for each post of the stream. The options are those of `evaluate`."""
    lists: list[list[str]] = []

    class Collector(Observer):
        def observe(self, step: Step) -> None:
            for output in step.outputs.values():
                lists.extend(output.recommended(slice(None)).to_pylist())

    evaluate(posts, [model], observers=[Collector()], **options)
    return lists
