"""A model that fails or hangs ends the command with the results so far, and the cause."""

import json
import signal
import subprocess

import pytest

from tagstream import replay
from tests.support.programs import TAGSTREAM, tagstream, wait_for

MODEL = """
import ctypes, pathlib, time

class Model:
    def __init__(self, how):
        self.how, self.calls = how, 0

    def learn_one(self, x, y):
        pass

    def predict_one(self, x):
        self.calls += 1
        if self.calls > 100:
            pathlib.Path(self.how).touch()
            if self.how == "sleep":
                time.sleep(3600)
            if self.how == "native":  # a mutex that is locked twice, as in a stuck C library
                lock, mutex = ctypes.CDLL(None).pthread_mutex_lock, ctypes.create_string_buffer(128)
                lock(mutex), lock(mutex)
            raise KeyError("lost")
        return ["a"]
"""


@pytest.fixture
def folder(tmp_path):
    replay.write(replay.Synthetic(500), tmp_path / "posts.jsonl")
    (tmp_path / "mine.py").write_text(MODEL)
    return tmp_path


def test_a_model_that_raises_leaves_the_table_and_report_of_all(folder):
    command = "run posts.jsonl -m mine.Model:how=raise -m mp --report r.html --save-tables tables"
    done = tagstream(*command.split(), code=1, cwd=folder)
    assert "100 posts, 100 scored, cut short" in done.stdout and "\nmp " in done.stdout
    assert "KeyError: 'lost'" in done.stderr
    assert all((folder / name).stat().st_size for name in ("r.html", "tables/results.csv"))


def test_sigterm_ends_a_run_whose_model_hangs(folder):
    runs = {
        how: subprocess.Popen(
            [*TAGSTREAM, *f"run posts.jsonl -m mp -m mine.Model:how={how} --json".split()],
            cwd=folder,
            stdout=subprocess.PIPE,
        )
        for how in ("sleep", "native")
    }
    try:
        for how, process in runs.items():
            wait_for((folder / how).exists)
            process.send_signal(signal.SIGTERM)
        for how, process in runs.items():
            result = json.loads(process.communicate(timeout=60)[0])
            assert process.returncode == 130
            assert f"model mine.Model:how={how} had not answered" in result["error"]
            assert 0 < result["posts"] == result["models"]["mp"]["scored"] <= 100
    finally:
        for process in runs.values():
            process.kill()
