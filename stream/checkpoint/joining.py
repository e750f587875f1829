"""Challengers: models that join a checkpointed run, untrained, after the others have a lead."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tagstream.models.vocabulary import Vocabulary
from tagstream.posts.post import Post
from tagstream.stream.engine.lane import Lane
from tagstream.stream.evaluation import Evaluation, record_output
from tagstream.stream.findings.measuring import TalliedMeasures, UserSums
from tagstream.stream.findings.significance import Significance
from tagstream.stream.observer import Observer, Step
from tagstream.stream.result import Result, figures_of
from tagstream.stream.runners.base import Saved
from tagstream.stream.scoring.scoreboard import Scoreboard


def with_challengers(saved: Saved, evaluation: Evaluation, challengers: Sequence[str]) -> Saved:
    """What an evaluation saved, as if these models had been in it and learned nothing so far."""
    line_up, runners = saved["line_up"], evaluation.model_set.runners
    lane = Lane(Vocabulary(), evaluation.settings, reads_text=False)
    lane.vocabulary.restore(line_up["names"][0])
    lane.load(line_up["queues"][0])
    queue, states = lane.save(), [runners[name].save() for name in challengers]
    if evaluation.model_set.lanes[0].queue["reads_text"]:
        queue |= _empty_text_lists(queue)
    for state in states:
        if "waiting" in state:  # a model in Python keeps its own copy of those posts
            state["waiting"] = _waiting_posts(lane)
    changed = {"players": line_up["players"] + states, "queues": [queue, *line_up["queues"][1:]]}
    return saved | {
        "line_up": line_up | changed,
        "boards": saved["boards"] + [evaluation.boards[name].save() for name in challengers],
        "observers": {k: v for k, v in saved["observers"].items() if k != SinceJoining.saved_as},
        "joined": saved.get("joined", {}) | dict.fromkeys(challengers, saved["posts"]),
    }


def _empty_text_lists(queue: Saved) -> Saved:
    """If no model read text before, the posts that wait have none, yet each needs its lists."""
    waiting, added = queue["entries.length"], {}
    for name in (path.removesuffix(".ends.item") for path in queue if path.endswith(".ends.item")):
        if not len(queue[f"{name}.ends.item"]):
            added[f"{name}.ends.length"] = waiting
            added[f"{name}.ends.item"] = np.zeros(waiting.item(), np.int64)
    return added


def _waiting_posts(lane: Lane) -> list[Post]:
    """The posts that are still to be learned, without their text."""
    names, entries = lane.vocabulary.state, lane.waiting()

    def name(kind: str, number: int) -> str:
        ends = names[f"{kind}.ends"]
        return str(names[f"{kind}.text"][ends[number - 1] if number else 0 : ends[number]], "utf-8")

    tag_lists = np.split(lane.queue["tags.items"], lane.queue["tags.ends"])
    return [
        Post(
            name("users", user),
            name("resources", resource),
            time,
            tuple(name("terms", tag) for tag in tags),
        )
        for (user, resource, time), tags in zip(
            entries[["user", "resource", "learn_time"]].tolist(), tag_lists, strict=False
        )
    ]


class SinceJoining(Observer):
    """Reports `extras["since_joining"]`: every model on the posts since the last one joined.

    It measures as the run's `observers` do. If they make tests, it tests each challenger against
    the models that came before it.
    """

    saved_as = "since_joining"
    optional = True

    def __init__(self, observers: Sequence[Observer]) -> None:
        self._originals = [one for one in observers if type(one) in (TalliedMeasures, Significance)]

    def start(self, evaluation: Evaluation) -> None:
        settings, self._evaluation = evaluation.settings, evaluation
        self._boards = {n: Scoreboard(settings.top, settings.window) for n in evaluation.models}
        self._twins = [_twin(original, evaluation) for original in self._originals]

    def observe(self, step: Step) -> None:
        times, now = step.stream_times[step.scored], self._evaluation.model_set.now
        for name, output in step.outputs.items():
            record_output(self._boards[name], output, step.scored, None, times, now)
        for twin in self._twins:
            twin.observe(step)

    def finish(self, evaluation: Evaluation, result: Result) -> None:
        since = evaluation.result()
        since.models = {name: figures_of(board) for name, board in self._boards.items()}
        since.scores = {name: board.total for name, board in self._boards.items()}
        for twin in self._twins:
            twin.finish(evaluation, since)
        since.add_metrics(result.settings.get("metrics", ()))
        for name, posts in evaluation.joined.items():
            result.models[name]["joined_after"] = posts
        scored = next(iter(since.models.values()))["scored"]
        result.extras["since_joining"] = {"scored": scored, "models": since.models} | since.extras

    def save(self) -> Saved:
        return {
            "boards": [board.save() for board in self._boards.values()],
            "twins": [twin.save() for twin in self._twins],
        }

    def load(self, saved: Saved) -> None:
        for board, own in zip(self._boards.values(), saved["boards"], strict=True):
            board.load(own)
        for twin, own in zip(self._twins, saved["twins"], strict=True):
            twin.load(own)


class _TestsOfAll(Significance):
    def covered(self, evaluation: Evaluation) -> list[str]:
        return list(evaluation.models)


def _twin(original: Any, evaluation: Evaluation) -> UserSums:
    """An observer of the same measures that has counted nothing yet."""
    twin: UserSums = TalliedMeasures(original.measures, original.average)
    if isinstance(original, Significance):
        names = list(evaluation.models)
        twin = _TestsOfAll(
            metrics=original.measures,
            pairs=[(new, old) for new in evaluation.joined for old in names[: names.index(new)]],
            confidence=original.confidence,
            resamples=original.resamples,
            seed=original.seed,
        )
    twin.past_scorer, twin.average = original.past_scorer, original.average
    twin.start(evaluation)
    return twin
