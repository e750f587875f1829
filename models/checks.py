"""What must hold of every recommender, as checks that anyone can run on their own.

    from tagstream import stream
    from tagstream.models import checks

    checks.check_model(MyModel(), stream.recommendations)

A check takes a fresh model, which it copies and never changes, and the evaluator's function that
turns posts into recommendations. It raises `AssertionError` with what it found.
"""

import copy
import os
import pickle
import random
import subprocess
import sys
from collections.abc import Callable, Sequence
from typing import Any

from tagstream.models.answers import clean_ranking
from tagstream.models.base import TOP, Recommender
from tagstream.models.registry import Model
from tagstream.posts.post import Post, clean_tags
from tagstream.posts.source import Arrivals

Lists = list[list[str]]
Replay = Callable[..., Lists]

_WORDS = [f"{head}{tail}" for head in ("ka", "lo", "é", "z", "b2") for tail in "abcdefgh"]
_TIMINGS: Sequence[dict[str, Any]] = ({}, {"delay": 3_600}, {"ties": "sequential"})


def sample_posts(count: int = 240, seed: int = 0, users: int = 6) -> list[Post]:
    """A small stream in order, with ties, sessions, shared resources, titles and some topics."""
    chance = random.Random(seed)
    posts, time, user, theme = [], 1_200_000_000.0, 0, _WORDS[:5]
    for number in range(count):
        time += chance.choice([0, 0, 0.5, 20, 600, 3_600, 40_000, 900_000])
        if chance.random() < 0.4:
            user, theme = int(users * chance.random() ** 2), chance.sample(_WORDS, 5)
        tags = clean_tags(chance.choices([*theme, *theme, *_WORDS[:6]], k=chance.randint(1, 4)))
        resource = f"r{chance.randrange(25) if chance.random() < 0.6 else 100 + number}"
        title = " ".join([*chance.sample(theme, 2), f"Word{chance.randrange(count // 3)}"])
        topics = ((f"topic-{theme[0][0]}", 0.75), ("topic-~", 0.25)) if number % 5 == 0 else ()
        posts.append(Post(f"u{user}", resource, time, tags, title, topics))
    return sorted(posts, key=lambda post: (post.time, post.user, post.resource, post.tags))


def check_repeatable(model: Model, replay: Replay) -> None:
    """Two copies of the model give the same answers. Every other check relies on that."""
    first, second = (_run(model, replay, sample_posts()) for _ in range(2))
    _same(first, second, "it was run again: it has unseeded chance, or state outside itself")


def check_no_leak(model: Model, replay: Replay) -> None:
    """A post's tags change no prediction until they may be known: not its own, nor its ties'."""
    posts = sample_posts()
    tied = [i for i in range(len(posts) - 1) if posts[i].time == posts[i + 1].time]
    for timing in _TIMINGS:
        before = _run(model, replay, posts, **timing)
        for index in (0, *tied[:: len(tied) // 3]):
            post = posts[index]
            blind = sum(other.time <= post.time + timing.get("delay", 0) for other in posts)
            blind = index + 1 if "ties" in timing else blind
            later_words = " ".join(other.text for other in posts[index + 1 : blind + 1]).split()
            for tags in (["never-seen", "aaa"], post.text.split(), later_words, _WORDS[-3:]):
                changed = list(posts)
                changed[index] = post._replace(tags=clean_tags(tags) or post.tags)
                after = _run(model, replay, changed[: blind + 5], **timing)
                _same(
                    before[:blind],
                    after[:blind],
                    f"post {index} got the tags {tags}{_with(timing)}",
                )


def check_asking_changes_nothing(model: Model, replay: Replay) -> None:
    """Questions about other users, words and times leave every later answer as it was."""
    posts, chance = sample_posts(), random.Random(1)
    asked, answers = copy.deepcopy(model), []
    for number, post in enumerate(posts):
        other = chance.choice(posts)._replace(time=post.time + chance.choice([-1e7, -9, 0, 1e9]))
        asked.predict_one(other.to_query())
        asked.predict_one(Post(f"new{number}", "new", post.time, (), f"new{number}").to_query())
        answers.append(_ask(asked, post))
        _same(answers[-1:], [_ask(asked, post)], "it was asked again")
        asked.learn_one(post.to_query(), list(post.tags))
    _same(one_by_one(model, posts), answers, "other questions were asked in between")


def check_batch_cuts(model: Model, replay: Replay) -> None:
    """Where batches end changes nothing, and single calls give what the evaluator gives."""
    posts = sample_posts()
    for timing in _TIMINGS:
        whole = _run(model, replay, posts, **timing)
        for size in (1, 7):
            cut = replay(Arrivals(posts, size), copy.deepcopy(model), **timing)
            _same(whole, cut, f"batches held {size} posts{_with(timing)}")
    sequential = _run(model, replay, posts, ties="sequential")
    _same(sequential, one_by_one(model, posts), "it was called post by post")


def check_row_order(model: Model, replay: Replay) -> None:
    """The order of the rows of the input changes nothing."""
    posts = sample_posts()
    shuffled = random.Random(2).sample(posts, len(posts))
    _same(_run(model, replay, posts), replay(shuffled, copy.deepcopy(model)), "rows were shuffled")


def check_hash_seed(model: Model, replay: Replay) -> None:
    """Another process, in which sets of strings have another order, gives the same answers."""
    program = (
        "import pickle, sys; sys.path[:] = pickle.load(sys.stdin.buffer); "
        "out, sys.stdout = sys.stdout, sys.stderr; "
        "run, *arguments = pickle.load(sys.stdin.buffer); "
        "pickle.dump(run(*arguments), out.buffer)"
    )
    posts = sample_posts()
    seed = "2" if os.environ.get("PYTHONHASHSEED") == "1" else "1"
    done = subprocess.run(
        [sys.executable, "-c", program],
        input=pickle.dumps(sys.path) + pickle.dumps((one_by_one, model, posts)),
        env=os.environ | {"PYTHONHASHSEED": seed},
        capture_output=True,
    )
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().splitlines()[-1:]
        raise AssertionError(f"another process could not import and run the model: {cause}")
    _same(one_by_one(model, posts), pickle.loads(done.stdout), "the hash seed changed")


def check_sound_answers(model: Model, replay: Replay) -> None:
    """Strangers and times out of order get a list of distinct tags, trained or not."""
    posts, model = sample_posts(), copy.deepcopy(model)
    last = posts[-1]
    queries = [
        last._replace(user="stranger"),
        last._replace(resource="unheard-of", text="", topics=()),
        Post("stranger", "unheard-of", last.time, ()),
        *(last._replace(time=time) for time in (-4e8, posts[50].time, last.time + 3e9)),
    ]
    for lesson in ([], posts, posts[10:20]):
        for post in lesson:
            model.learn_one(post.to_query(), list(post.tags))
        for query in queries:
            answer = model.predict_one(query.to_query())
            fault = f"{query.to_query()} was answered with {answer!r}"
            try:
                clean_ranking(answer, TOP)
            except (TypeError, ValueError) as error:
                raise AssertionError(f"{fault}: {error}") from None
            is_list = isinstance(answer, list | tuple)
            is_plain = is_list and all(isinstance(tag, str) for tag in answer)
            if isinstance(model, Recommender) and not is_plain:
                raise AssertionError(f"{fault}, which is not a list of tags")
            if is_list and len(set(answer)) < len(answer):
                raise AssertionError(f"{fault}, which repeats a tag")


def check_copies_carry_on(model: Model, replay: Replay) -> None:
    """A copy made in mid-stream, as a checkpoint is, goes on just as the original would."""
    posts, half = sample_posts(), copy.deepcopy(model)
    for post in posts[:150]:
        half.predict_one(post.to_query())
        half.learn_one(post.to_query(), list(post.tags))
    _same(one_by_one(model, posts)[150:], one_by_one(half, posts[150:]), "it was copied")


CHECKS = (
    check_repeatable,
    check_no_leak,
    check_asking_changes_nothing,
    check_batch_cuts,
    check_row_order,
    check_hash_seed,
    check_sound_answers,
    check_copies_carry_on,
)


def check_model(model: Model, replay: Replay) -> None:
    """Run every check."""
    for check in CHECKS:
        check(model, replay)


def one_by_one(model: Model, posts: Sequence[Post]) -> Lists:
    """The tags that a copy of `model` gives each post, just before it learns the post."""
    model, answers = copy.deepcopy(model), []
    for post in posts:
        answers.append(_ask(model, post))
        model.learn_one(post.to_query(), list(post.tags))
    return answers


def _ask(model: Model, post: Post) -> list[str]:
    """A built-in model's answer as it is, and any other's as the evaluator takes it."""
    answer = model.predict_one(post.to_query())
    return list(answer) if isinstance(model, Recommender) else clean_ranking(answer, TOP)


def _with(timing: dict[str, Any]) -> str:
    return "".join(f", with {option}={value}" for option, value in timing.items())


def _run(model: Model, replay: Replay, posts: Sequence[Post], **timing: Any) -> Lists:
    return replay(Arrivals(posts), copy.deepcopy(model), **timing)


def _same(expected: Lists, found: Lists, change: str) -> None:
    for index, (before, after) in enumerate(zip(expected, found, strict=True)):
        if before != after:
            raise AssertionError(f"answer {index} went from {before} to {after} when {change}")
