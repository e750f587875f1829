import json
import shutil
import signal
import socket
import statistics
import subprocess
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pytest
from click.testing import CliRunner
from distributed import LocalCluster
from scipy import stats

from tagstream import replay, stream
from tagstream.cli.main import program
from tagstream.models import builtin_models
from tagstream.posts.errors import InputError, TagstreamError
from tagstream.stream.experiments import Grid, run_suite, study, tune
from tagstream.stream.experiments.studies import code
from tagstream.stream.findings.statistics import holm, jackknife
from tagstream.stream.specs.studies import StudySpec
from tests.support.programs import TAGSTREAM, need, printed_json, wait_for
from tests.support.scripted import Always, Previous, post, random_posts

MINE = """
import os, random
from pathlib import Path
from parts.depth import DEPTH

class Recent:
    def __init__(self, posts=DEPTH, seed=0, dies=None):
        self.posts, self.chance, self.dies, self.seen = posts, random.Random(seed), dies, {}

    def learn_one(self, x, tags):
        if self.dies and not Path(self.dies + ".done").exists():
            Path(self.dies + ".done").touch()
            os.kill(os.getpid(), 9)
        self.seen[x["user"]] = [*tags, *self.seen.get(x["user"], [])][: self.posts]

    def predict_one(self, x):
        return [*self.seen.get(x["user"], []), self.chance.choice("abcdefgh")]

def length(recommended, tags, past):
    return len(recommended)
"""


@pytest.fixture
def folder(tmp_path):
    for seed, name in enumerate(["a.jsonl", "b.jsonl"]):
        replay.write(replay.read(random_posts(300, seed=seed)), tmp_path / name)
    (tmp_path / "mine.py").write_text(MINE)
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts" / "depth.py").write_text("DEPTH = 3")
    return tmp_path


@pytest.fixture(scope="module")
def scheduler():
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster:
        yield cluster.scheduler_address


def written(folder, **keys):
    keys = {"datasets": ["a.jsonl"], "models": ["mp"]} | keys
    (file := folder / "s.toml").write_text(
        "\n".join(f"{k} = {json.dumps(v)}" for k, v in keys.items())
    )
    return file


def assert_cells_are_single_runs(result, folder):
    assert not result.failures
    with code.importing_from(folder):
        for cell in result.cells:
            [alone] = stream.run(stream.Spec.of(**cell["spec"])).models.values()
            del alone["seconds"], alone["rolling"]
            assert {name: cell[name] for name in alone} == alone


@pytest.mark.parametrize("where", ["cores", "cluster"])
def test_cells_equal_single_runs_although_a_worker_is_killed(folder, where, request):
    models = ["bll:d=0|2", "mp", "mine.Recent:posts=1|4", f"mine.Recent:dies={folder}/once"]
    keys = {"seeds": [0, 1], "metrics": ["f1@5", "gini@3", "mine.length"], "delay": "1h"}
    file = written(folder, datasets=["a.jsonl", "b.jsonl"], models=models, **keys)
    how = {"jobs": 2} if where == "cores" else {"scheduler": request.getfixturevalue("scheduler")}
    result = study(file, **how)
    assert (folder / "once.done").exists()
    assert len(result.cells) == 16
    assert_cells_are_single_runs(result, folder)

    own = [c["f1@5"] for c in result.cells if (c["dataset"], c["model"]) == ("b.jsonl", models[2])]
    assert own[0] != own[1]
    spread = f"{statistics.mean(own):.4f} ± {statistics.stdev(own):.4f}"
    assert result.tables()["f1@5"].spelled()[2][2].startswith(spread)


def test_a_cluster_gets_changed_files_and_tunes_too(folder, scheduler):
    file = written(folder, models=["mine.Recent"])
    study(file, scheduler=scheduler)
    (folder / "parts" / "depth.py").write_text("DEPTH = 1 + 0")
    assert_cells_are_single_runs(study(file, scheduler=scheduler), folder)
    there, here = (tune(folder / "a.jsonl", "bll", **how) for how in ({"scheduler": scheduler}, {}))
    assert there.choices == here.choices


def test_baselines_are_tuned_too_and_never_on_the_later_period(folder):
    result = study(written(folder, models=["mp_ur:beta=0|1", "bll", "mp"]))
    later_start = result.content["datasets"][0]["later_start"]
    assert [len(cell["earlier"]) for cell in result.cells] == [2, 5, 0]
    assert {cell["scored"] for cell in result.cells} == {
        len(replay.read(folder / "a.jsonl", since=later_start))
    }
    for model, figure in result.cells[1]["earlier"].items():
        assert (
            figure == stream.evaluate(folder / "a.jsonl", model, until=later_start)[model]["f1@5"]
        )
    earlier = result.cells[1]["earlier"]
    assert result.cells[1]["chosen"] == max(earlier, key=earlier.get)
    assert (
        study(written(folder, models=["mp_ur:beta=0|1", "bll"], tune=False)).cells[1]["chosen"]
        == "bll"
    )


def test_only_what_has_changed_runs_again(folder):
    def ran(**keys):
        return study(written(folder, seeds=[0, 1], **keys), output=folder / "out").content["ran"]

    assert [ran(), ran(), ran(models=["bll", "mp"])] == [2, 0, 2]
    next((folder / "out" / "cells").glob("?" * 32 + ".json")).write_text("{")
    (folder / "out" / "paper.tex").unlink()
    assert ran(models=["bll", "mp"]) == 1
    (folder / "a.jsonl").touch()
    assert ran() == 0
    shutil.copy(folder / "b.jsonl", folder / "a.jsonl")
    assert ran() == 2
    assert ran(top=5, metrics=["f1@3"]) == 2
    assert not (folder / "out" / "tables" / "f1-at-5.tex").exists()


def test_a_change_to_a_models_file_reruns_its_cells_and_the_folder_repeats_it(folder):
    file, out = written(folder, models=["mp", "mine.Recent"]), folder / "out"
    before = study(file, output=out, jobs=1).cells[1]["f1@5"]
    (folder / "parts" / "depth.py").write_text("DEPTH = 1 + 0")
    result = study(file, output=out, jobs=1)
    assert (result.content["ran"], result.cells[1]["f1@5"] != before) == (1, True)
    (folder / "mine.py").unlink()
    again = study(out / "repeat.toml", output=out)
    assert (again.content["ran"], again.cells) == (0, result.cells)


def test_a_file_that_a_model_reads_is_watched_and_one_that_it_writes_is_not(folder):
    (folder / "reader.py").write_text(
        "from tests.support.scripted import Always\n"
        "def Reader(tag, log): return Always(open(tag).read(), log)"
    )
    (tag := folder / "tag.txt").write_text("a")
    (log := folder / "log").mkdir()
    file = written(folder, models=[f"reader.Reader:tag={tag},log={log}"])
    assert [study(file, output=folder / "out").content["ran"] for _ in range(2)] == [1, 0]
    tag.write_text("b")
    assert study(file, output=folder / "out").content["ran"] == 1


def test_cells_are_not_kept_after_their_file_was_edited_in_mid_study(folder):
    def edit(done, total):
        if done == 1:
            (folder / "parts" / "depth.py").write_text("DEPTH = 1 + 0")

    file, out = written(folder, models=["mine.Recent:seed=1|2", "mp"]), folder / "out"
    mixed = study(file, output=out, jobs=1, progress=edit)
    assert "depth.py changed while the study ran" in mixed.tables()["f1@5"].notes[0]
    again = study(file, output=out, jobs=1)
    assert again.content["ran"] == 3
    assert_cells_are_single_runs(again, folder)


def test_a_stopped_study_goes_on(folder):
    def stop(done, total):
        if done == 2:
            raise KeyboardInterrupt

    file = written(folder, seeds=[0, 1, 2, 3, 4])
    with pytest.raises(KeyboardInterrupt):
        study(file, output=folder / "out", progress=stop)
    assert study(file, output=folder / "out").content["ran"] == 3


def has_ended(process):
    """An orphan stays a zombie until the system gets round to it."""
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(("number", "exit_code"), [(signal.SIGTERM, 130), (signal.SIGKILL, -9)])
def test_a_study_that_is_ended_leaves_no_process(folder, number, exit_code):
    (folder / "stuck.py").write_text(
        "import time, mine\nclass Stuck(mine.Recent):\n"
        "    def predict_one(self, x): open('began', 'w').close(); time.sleep(600)"
    )
    command = [*TAGSTREAM, "study", written(folder, models=["stuck.Stuck"])]
    with psutil.Popen(command, cwd=folder, stderr=subprocess.DEVNULL) as process:
        wait_for((folder / "began").exists)
        workers = process.children(recursive=True)
        process.send_signal(number)
        assert process.wait(60) == exit_code
    assert workers
    wait_for(lambda: all(map(has_ended, workers)), 60)


def test_a_failed_cell_is_reported_and_the_rest_go_on(folder):
    file = written(folder, models=["tests.support.scripted.Always:tag=raise", "mp"])
    done = CliRunner().invoke(program, ["study", str(file), "-o", str(folder / "out"), "--json"])
    assert isinstance(done.exception, TagstreamError)
    failed, other = json.loads(done.stdout)["cells"]
    assert (failed["f1@5"], "KeyError" in failed["error"], other["f1@5"] > 0) == (None, True, True)
    assert "1 run(s) failed" in (folder / "out" / "tables" / "f1-at-5.md").read_text()
    report = (folder / "out" / "report.html").read_text()
    assert ("KeyError" in report, "post of user" in report) == (True, False)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"datasets": ["a.jsonl", "c.jsonl"]}, r"s.toml, dataset 2: there is no file .*c.jsonl"),
        ({"datasets": ["a.jsonl", "a.jsonl"]}, "two datasets are called"),
        ({"datasets": []}, "names no `datasets`"),
        ({"models": ["mp", "bl"]}, "s.toml, model bl: .*did you mean bll"),
        ({"models": ["bll:d=1|-1"]}, r"model bll:d=1\|-1: .*d must be"),
        ({"models": []}, "at least one of `models`"),
        ({"seed": 3}, "list `seeds`"),
        ({"window": 50}, "no rolling figures"),
        ({"content_models": ["lhkm"]}, "`content_models` names lhkm"),
        ({"confidence": 0.99}, "needs two models"),
        ({"tune": True}, "dataset a.jsonl: `tune` finds no model"),
        ({"sedes": [1]}, "s.toml: there is no option 'sedes' here; the nearest is 'seed"),
        ({"metrics": ["f2"]}, "s.toml, metrics: 'f2' is not"),
        ({"pairs": [["mp", "bll"]]}, "`pairs` names bll"),
        ({"min_posts": 1000}, "dataset a.jsonl: no post of the reported period"),
        ({"models": ["bll:d=0|1"], "score_last": "9y"}, "dataset a.jsonl: .*the earlier period"),
        ({"models": ["bll:d=0|1"], "score_last": "all"}, "no earlier period"),
        ({"protocol": "last-post", "delay": "1h"}, "cannot go with last-post"),
    ],
    ids=range(18),
)
def test_the_whole_file_is_checked_before_any_cell_runs(folder, keys, cause):
    with pytest.raises(InputError, match=cause):
        study(written(folder, **keys), progress=lambda *_: pytest.fail())


def test_a_service_is_not_taught_in_several_cells(folder):
    with socket.create_server(("127.0.0.1", 0)) as own:
        model = f"http:url=http://127.0.0.1:{own.getsockname()[1]}"
        with pytest.raises(InputError, match="needs learn=false"):
            study(written(folder, models=[model], seeds=[0, 1]))


def test_datasets_of_a_group_share_its_keys_and_each_is_read_once(folder, monkeypatch):
    group = {"delay": "1h", "datasets": {"one": folder / "a.jsonl", "two": folder / "b.jsonl"}}
    read, files = replay.read, []
    monkeypatch.setattr(replay, "read", lambda file, *more: files.append(file) or read(file, *more))
    cells = study(datasets=[group, folder / "a.jsonl"], models="mp", seeds=[0, 1]).cells
    found = [(cell["dataset"], cell["spec"]["delay"]) for cell in cells[::2]]
    assert (found, len(files)) == ([("one", 3600), ("two", 3600), ("a.jsonl", 0)], 2)


def test_the_study_behind_the_findings_has_every_model(data):
    spec = StudySpec.of(Path(__file__).parents[3] / "benchmarks" / "findings.toml")
    assert builtin_models().keys() <= spec.experiments[0].models.keys()


def test_marks_ranks_and_latex(folder):
    """Every user has `a`, and no user has `z`."""
    posts = [post(f"u{n % 30}", n, "a b" if n % 7 else "a") for n in range(200)]
    table = pa.Table.from_pylist([one.to_record() for one in posts])
    models = {"50% & $#_": Always, "日本語": Grid.of(Always, tag=["z"]), "[x]": Previous}
    datasets = {"one_{}": table, "Zürich ε": folder / "a.jsonl"}
    keys = {"metrics": ["precision@1"], "against": "[x]", "seeds": [0, 1], "jobs": 1}
    result = study(datasets=datasets, models=models, output=folder / "out", **keys)

    found = result.tables()["precision@1"]
    assert [row[1] for row in found.spelled()] == [
        "1.0000 ± 0.0000*",
        "0.0000 ± 0.0000†",
        "0.8500 ± 0.0000",
    ]
    ranks = stats.rankdata([[-value for value in row[1:3]] for row in found.rows], axis=0)
    assert [row[3] for row in found.rows] == ranks.mean(axis=1).tolist()
    tests = result.only("one_{}").content["comparisons"]
    assert [test["p_holm"] for test in tests] == holm([test["p"] for test in tests])
    assert result.to_arrow().num_rows == 12

    leader = f"has the best mean rank, {min(ranks.mean(axis=1)):.2f}, ahead of"
    assert leader in (folder / "out" / "report.html").read_text()

    latex = (folder / "out" / "tables" / "precision-at-1.tex").read_text()
    assert all(words in latex for words in (r"\toprule", "Protocol: online", "Holm"))
    command = [
        need("pdflatex"),
        "-interaction=nonstopmode",
        "-halt-on-error",
        "-draftmode",
        "paper",
    ]
    done = subprocess.run(command, cwd=folder / "out", capture_output=True)
    assert done.returncode == 0, done.stdout.decode(errors="replace")


def test_holm_and_the_jackknife_are_the_textbook_ones():
    assert holm([0.01, 0.04, 0.03, 0.6]) == pytest.approx([0.04, 0.09, 0.09, 0.6])
    values = np.random.default_rng(0).normal(0.3, 1, 25)
    found = jackknife(values.mean(), (values.sum() - values) / 24, np.ones(25), 0.9)
    test = stats.ttest_1samp(values, 0)
    assert [*found.values()] == pytest.approx([*test.confidence_interval(0.9), test.pvalue])


def test_a_copied_suite_gives_the_figures_of_the_suite(folder):
    template = CliRunner().invoke(program, ["study", "--template", "yin"]).stdout
    (folder / "yin.toml").write_text(template)
    found = printed_json("study", folder / "yin.toml", "--dataset", folder / "a.jsonl")
    suite = run_suite("yin", folder / "a.jsonl")
    assert {cell["chosen"]: cell["f1_breakeven"] for cell in found["cells"]} == {
        name: figures["f1_breakeven"] for name, figures in suite.models.items()
    }
    assert found["datasets"][0]["session_detector"] == suite.extras["session_detector"]
    assert "LHKM" in found["datasets"][0]["without_text"]


def test_a_suite_marks_its_content_models_under_any_name(folder):
    spec = StudySpec.of(written(folder, suite="yin"), models={"Mine": "lhkm", "MP": "mp"}, pairs=[])
    assert spec.experiments[0].content_models == ("Mine",)


def test_regulars_are_those_of_the_suite(folder):
    result = study(written(folder, suite="kowald", models=["bll"]))
    regulars = run_suite("kowald", folder / "a.jsonl", "bll").extras["splits"]["b_min"][
        "20 or more"
    ]
    assert result.tables()["f1@5_20"].rows[0][1] == pytest.approx(regulars["models"]["bll"]["f1@5"])


def test_no_secret_reaches_the_folder(folder):
    class_file = "from tests.support.scripted import Always\ndef Keyed(api_key): return Always()"
    (folder / "keyed.py").write_text(class_file)
    study(written(folder, models=["keyed.Keyed:api_key=hunter2"]), output=folder / "out", jobs=1)
    files = [file for file in (folder / "out").rglob("*") if file.is_file()]
    assert [file for file in files if b"hunter2" in file.read_bytes()] == []
