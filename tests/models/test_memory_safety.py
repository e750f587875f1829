"""Threads, copies, the garbage collector and forged files, none of which may corrupt a model."""

import copy
import gc
import os
import pickle
import random
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from tagstream import models, stream
from tagstream.models import archive
from tagstream.models.checks import one_by_one, sample_posts
from tagstream.posts.errors import InputError, TagstreamError
from tagstream.posts.source import Arrivals

ROOT = Path(__file__).parents[2]
POSTS = sample_posts(600, users=40)
QUERIES = [post.to_query() for post in POSTS]


def teach(model, posts=POSTS):
    for post in posts:
        model.learn_one(post.to_query(), post.tags)
    return model


def together(*jobs):
    with ThreadPoolExecutor(len(jobs)) as pool:
        return [running.result() for running in [pool.submit(job) for job in jobs]]


def test_threads_that_ask_one_model_get_its_answers():
    model = teach(models.BLLC())

    def ask():
        return [(model.predict_one(x), model.score_one(x, 3)) for x in QUERIES]

    assert together(ask, ask, ask, ask) == [ask()] * 4


def test_threads_that_make_a_models_first_calls_lose_no_post():
    model = models.MPU()
    users = [[post for post in POSTS if int(post.user[1:]) % 4 == rest] for rest in range(4)]
    together(*(lambda posts=posts: teach(model, posts) for posts in users))
    assert list(map(model.score_one, QUERIES)) == list(map(teach(models.MPU()).score_one, QUERIES))


def test_threads_can_each_use_one_of_the_models_that_were_evaluated_together():
    pair = [models.BLLC(), models.MPU()]
    stream.evaluate(Arrivals(POSTS), pair)

    def go_on(model, mark):
        for number in range(2_000):
            x = {"user": f"{mark}{number % 99}", "resource": f"{mark}{number}", "time": 2e9}
            model.learn_one(x, [f"{mark}{number}"])
        return model.score_one(x, 30)

    alone = [go_on(copy.copy(model), mark) for model, mark in zip(pair, "ab", strict=True)]
    assert together(lambda: go_on(pair[0], "a"), lambda: go_on(pair[1], "b")) == alone


@pytest.mark.parametrize("options", [{}, {"forget": 2e6}])
def test_another_thread_can_use_a_model_while_it_is_evaluated(options):
    model, is_done, answers = teach(models.BLLC(), POSTS[:1]), threading.Event(), []

    def evaluate():
        try:
            return stream.evaluate(Arrivals(POSTS[1:], 20), {"m": model}, **options)
        finally:
            is_done.set()

    def meddle():
        while not is_done.is_set():
            x = {"user": f"new{len(answers)}", "resource": f"new{len(answers)}", "time": 0}
            with model.lock:
                model.learn_one(x, [x["user"]])
                answers.append(model.predict_one(x) == [x["user"]])
            if len(answers) % 500 == 0:
                copy.copy(model)

    assert together(evaluate, meddle)[0]["m"]["f1@5"] > 0.1
    assert answers and all(answers)


@pytest.mark.parametrize(
    "duplicate",
    [
        copy.copy,
        copy.deepcopy,
        lambda model: model.clone(include_attributes=True),
        lambda model: pickle.loads(pickle.dumps(model)),
    ],
)
def test_copy_is_independent_and_outlives_the_original(duplicate):
    original = teach(models.BLLC(d=0.3), POSTS[:300])
    twin, answers = duplicate(original), one_by_one(original, POSTS[300:])
    teach(original, POSTS[300:])
    del original
    gc.collect()
    assert one_by_one(twin, POSTS[300:]) == answers


def test_clone_with_other_parameters_starts_afresh_or_is_refused():
    model = teach(models.BLLC())
    assert model.clone({"d": 1}).predict_one(QUERIES[0]) == []
    with pytest.raises(InputError, match="other parameters"):
        model.clone({"d": 1}, include_attributes=True)
    with pytest.raises(ValueError, match="not a mutable"):
        model.mutate({"d": 1})
    with pytest.raises(TypeError, match="copy the model"):
        copy.copy(model.state)


def test_model_in_a_dying_cycle_still_answers_a_finalizer():
    answers = []

    class Owner:
        def __del__(self):
            answers.append(self.model.predict_one(QUERIES[-1]))

    owner = Owner()
    owner.model, owner.cycle = teach(models.BLLC()), owner
    expected = owner.model.predict_one(QUERIES[-1])
    del owner
    gc.collect()
    assert answers == [expected] and expected


def test_forged_file_is_refused_or_answers_or_raises(tmp_path):
    path, chance, outcomes = tmp_path / "model", random.Random(0), set()
    models.save(teach(models.BLLC(), POSTS[:200]), path)
    saved = archive.read(path, "saved model")
    for part in ("names", "state"):
        for name, column in saved[part].items():
            if column.dtype.kind not in "iu" or not len(column):
                continue
            for value in (-7, 100_000):
                forged = column.copy()
                forged[chance.randrange(len(column))] = np.array(value).astype(column.dtype)
                with path.open("wb") as file:
                    archive.dump(file, "saved model", saved | {part: saved[part] | {name: forged}})
                try:
                    one_by_one(models.load(path), POSTS[200:240])
                    outcomes.add("answered")
                except TagstreamError as error:
                    outcomes.add("refused" if isinstance(error, InputError) else "raised")
    assert outcomes == {"answered", "refused", "raised"}


def test_addresses_stay_in_the_native_package():
    raw = r"\bctypes\b|llvmlite|native\.(memory|lowering|indexing)|\.block\b|\"block\"|\.address\b"
    for folder in ("models", "stream/engine", "stream/runners"):
        for path in (ROOT / folder).rglob("*.py"):
            if "native" not in path.relative_to(ROOT).parts:
                assert not re.search(raw, path.read_text()), path


@pytest.mark.skipif("NUMBA_BOUNDSCHECK" not in os.environ, reason="this is that build")
def test_all_this_holds_in_the_build_without_bounds_checks():
    environment = os.environ | {"TAGSTREAM_TEST_UNCHECKED": "1"}
    del environment["NUMBA_BOUNDSCHECK"]
    slips = f"{Path(__file__).with_name('test_slips.py')}::test_rows_past_the_end_are_checked"
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", __file__, slips]
    done = subprocess.run(command, env=environment, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
