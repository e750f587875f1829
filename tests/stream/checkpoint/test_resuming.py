"""A run that is stopped and resumed, in any way, ends as one that was left alone."""

import errno
import logging
import resource
import signal
import subprocess
from contextlib import suppress

import numpy as np
import pytest

from tagstream import models, replay, stream
from tagstream.models.registry import named
from tagstream.posts import InputError, TagstreamError
from tagstream.stream.checkpoint import Checkpoints, Counted
from tagstream.stream.experiments import Splits
from tests.support.commands import in_process
from tests.support.outcomes import Favourites, StopAfter, figures
from tests.support.programs import TAGSTREAM, printed_json, wait_for

POSTS = replay.Synthetic(1_200, days=100, resolution=3_600)


def line_up():
    return ["mp_ur", "bll_c", "tim", Favourites()]


def stopped(folder, after, models=None, observers=(), **options):
    with pytest.raises(stream.Interrupted) as stop:
        observers = [*observers, StopAfter(after)]
        stream.evaluate(
            POSTS, models or line_up(), checkpoint=folder, observers=observers, **options
        )
    assert after <= stop.value.result.posts < POSTS.total


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"ties": "sequential", "window": "30d", "top": 3},
        {"delay": "2d", "forget": "10d"},
        {"protocol": "last-post"},
    ],
    ids=str,
)
def test_resumed_run_has_the_same_figures_and_predictions(tmp_path, options):
    def observers(file):
        return [stream.PredictionsFile(tmp_path / file)]

    options = options | {"splits": True, "against": "tim", "resamples": 100}
    wanted = stream.evaluate(POSTS, line_up(), observers=observers("wanted"), **options)
    for after in (1, 300, 600):
        stopped(tmp_path / "saved", after, observers=observers("found"), **options)
    for _ in ("to the end", "with nothing left to do"):
        options |= {"checkpoint": tmp_path / "saved", "observers": observers("found")}
        found = stream.evaluate(POSTS, line_up(), **options)
        assert figures(found, "significance") == figures(wanted, "significance")
        assert (tmp_path / "found").read_bytes() == (tmp_path / "wanted").read_bytes()
    (ours, *_), (theirs, *_) = (r.extras["significance"]["comparisons"] for r in (found, wanted))
    assert ours["difference"] == pytest.approx(theirs["difference"])


def test_every_model_resumes(tmp_path):
    names, options = list(models.builtin_models()), {"delay": "1d", "forget": "20d"}
    for after in (50, 300):
        stopped(tmp_path, after, names, **options)
    found = stream.evaluate(POSTS, names, checkpoint=tmp_path, **options)
    assert figures(found) == figures(stream.evaluate(POSTS, names, **options))


def test_crash_cuts_the_predictions_back_to_the_checkpoint(tmp_path):
    def run(file, *others, **options):
        observers = [stream.PredictionsFile(tmp_path / file), *others]
        return stream.evaluate(POSTS, line_up(), observers=observers, **options)

    with pytest.raises(SystemExit):
        run("found", StopAfter(500, crash=True), checkpoint=tmp_path)
    assert figures(run("found", checkpoint=tmp_path)) == figures(run("wanted"))
    assert (tmp_path / "found").read_bytes() == (tmp_path / "wanted").read_bytes()

    (tmp_path / "other").write_text("another file")
    with pytest.raises(InputError, match="other does not hold the predictions so far"):
        run("other", checkpoint=tmp_path)
    assert (tmp_path / "other").read_text() == "another file"


def test_damaged_checkpoint_falls_back_to_the_one_before(tmp_path, caplog, monkeypatch):
    def damage(file):
        content = bytearray(file.read_bytes())
        content[len(content) // 2 :] = bytes(len(content) - len(content) // 2)
        file.write_bytes(content)

    monkeypatch.setattr(logging.getLogger("tagstream"), "propagate", True)
    caplog.set_level(logging.INFO, "tagstream")
    for after in (100, 500):
        stopped(tmp_path, after)
    before, latest = sorted(tmp_path.glob("*.zip"))
    damage(latest)
    found = stream.evaluate(POSTS, line_up(), checkpoint=tmp_path)
    assert f"{latest} is damaged" in caplog.text and "Falling back" in caplog.text
    assert figures(found) == figures(stream.evaluate(POSTS, line_up()))
    assert before.exists() and not latest.exists()

    for file in tmp_path.glob("*.zip"):
        damage(file)
    with pytest.raises(InputError, match="no sound checkpoint is left"):
        stream.evaluate(POSTS, line_up(), checkpoint=tmp_path)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"models": ["mp_u", "mp"]}, r"the models \(bll\), not \(mp_u mp\)"),
        ({"models": {"bll": models.BLL(d=0.2)}}, "bll as bll, not bll:d=0.2"),
        ({"ties": "sequential"}, "--ties together, not sequential"),
        ({"forget": 60}, "--forget unset, not 60"),
        ({"sample": 5}, "--sample unset, not 5"),
        ({"posts": replay.Synthetic(1_200, seed=1)}, "the data 1,200 posts, fingerprint"),
        ({"observers": [Splits()]}, "without Splits"),
        ({"splits": True}, "--splits off, not on"),
    ],
)
def test_checkpoint_of_another_run_is_refused_and_left_alone(tmp_path, change, named):
    stopped(tmp_path, 100, ["bll"])
    files = {file: file.read_bytes() for file in tmp_path.glob("*.zip")}
    with pytest.raises(InputError, match=f"cannot resume from .*: it was made .*{named}"):
        stream.evaluate(**{"posts": POSTS, "models": ["bll"]} | change, checkpoint=tmp_path)
    assert files == {file: file.read_bytes() for file in tmp_path.glob("*.zip")}


def test_own_model_without_save_and_load_is_refused_at_the_start(tmp_path):
    class Fleeting(Favourites):
        load = None

    model = Fleeting()
    with pytest.raises(InputError, match=r"model Fleeting to have save\(path\) and load\(path\)"):
        stream.evaluate(POSTS, [model], checkpoint=tmp_path)
    assert not model.counts


def test_own_model_may_write_a_folder_and_load_in_a_class_method(tmp_path):
    class Foldered(Favourites):
        def save(self, path):
            path.mkdir()
            np.savez(path / "counts", **self.counts)

        @classmethod
        def load(cls, path):
            model = cls()
            with np.load(path / "counts.npz") as counts:
                model.counts.update({tag: int(count) for tag, count in counts.items()})
            return model

    stopped(tmp_path, 300, [Foldered()])
    found = stream.evaluate(POSTS, [Foldered()], checkpoint=tmp_path)
    assert figures(found) == figures(stream.evaluate(POSTS, [Foldered()]))


def test_run_outlasts_a_time_in_which_no_checkpoint_can_be_written(tmp_path, caplog, monkeypatch):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    class Disk(stream.Observer):
        def tick(self, evaluation):
            is_full = evaluation.posts > 16 and "Cannot save" not in caplog.text
            resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]) if is_full else limits)

        def close(self):
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    wanted = stream.evaluate(POSTS, ["bll"])
    monkeypatch.setattr(logging.getLogger("tagstream"), "propagate", True)
    monkeypatch.setattr(logging.getLogger("tagstream"), "handlers", [])
    caplog.set_level(logging.INFO, "tagstream")
    for observers in ([Disk()], []):
        with Checkpoints(tmp_path, interval=0.01) as checkpoints:
            checkpoints.expect(line_up := named("bll"), stream.Settings(), {})
            source = Counted(POSTS, replay.Pace(rate=800), checkpoints.position)
            evaluation = stream.Evaluation(line_up, stream.Settings(), observers)
            checkpoints.attach(evaluation)
            assert figures(evaluation.run(source))["models"] == figures(wanted)["models"]
    assert "Cannot save a checkpoint" in caplog.text and "after 1,200 posts" in caplog.text
    assert not list(tmp_path.glob("*.part"))


def test_run_outlasts_a_full_disk_under_a_models_own_save(tmp_path):
    class Cramped(Favourites):
        failures = 0

        def save(self, path):
            if self.counts and Cramped.failures < 2:
                Cramped.failures += 1
                raise OSError(errno.ENOSPC, "No space left on device")
            super().save(path)

    options = {"checkpoint": tmp_path, "checkpoint_every": 0.01, "rate": 1_200}
    found, again = (stream.evaluate(POSTS, [Cramped()], **options) for _ in range(2))
    assert Cramped.failures == 2
    assert figures(found) == figures(again) == figures(stream.evaluate(POSTS, [Cramped()]))


def test_folder_that_cannot_be_made_is_an_error_at_the_start(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(TagstreamError, match="cannot keep checkpoints in"):
        stream.evaluate(POSTS, ["bll"], checkpoint=tmp_path / "file" / "saved")


@pytest.mark.parametrize("route", ["in process", "own topic", "named topic"])
def test_command_resumes_after_sigterm_and_shares_its_folder_with_none(tmp_path, request, route):
    replay.write(POSTS, tmp_path / "posts.jsonl")
    out = tmp_path / "out.jsonl"
    command = ["run", tmp_path / "posts.jsonl", "-m", "bll", "--checkpoint", tmp_path / "saved"]
    command += ["--predictions", out]
    if route != "in process":
        command += ["--kafka", request.getfixturevalue("cluster").address, "--partitions", "2"]
        command += ["--topic", request.getfixturevalue("topic")] * (route == "named topic")
    with subprocess.Popen([*TAGSTREAM, *command, "--rate", "20"], stdout=subprocess.PIPE) as first:
        try:
            wait_for(lambda: out.exists() and out.stat().st_size > 2_000)
            if route == "in process":
                assert "in use by another process" in in_process(*command, code=2).stderr
        finally:
            first.send_signal(signal.SIGTERM)
        with suppress(subprocess.TimeoutExpired):
            first.communicate(timeout=60)
    assert first.returncode == 130
    observers = [stream.PredictionsFile(tmp_path / "wanted")]
    wanted = stream.evaluate(replay.read(tmp_path / "posts.jsonl"), "bll", observers=observers)
    assert figures(printed_json(*command)) == figures(wanted)
    assert out.read_bytes() == (tmp_path / "wanted").read_bytes()
