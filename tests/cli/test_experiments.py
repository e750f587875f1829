import csv
import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

from tagstream import replay
from tagstream.cli.main import program
from tagstream.posts.errors import InputError
from tagstream.stream.specs.suites import SUITES

MINE = "tests.support.scripted.Always"


@pytest.fixture(scope="module")
def posts(tmp_path_factory):
    path = tmp_path_factory.mktemp("posts") / "posts.jsonl"
    replay.write(replay.Synthetic(1_000, users=40), path)
    return path


def invoke(*words):
    done = CliRunner().invoke(program, list(map(str, words)), catch_exceptions=False)
    assert done.exit_code == 0, done.stderr
    return done


def test_one_option_adds_the_baseline_and_gives_a_verdict(posts):
    last_line = invoke("run", posts, "-m", MINE, "--against", "bll_c").stdout.splitlines()[-1]
    assert last_line.startswith(f"{MINE} is worse than bll_c: its F1@5 is 0.")


def test_options_beat_the_suite(posts):
    def run(*options):
        return json.loads(invoke("run", posts, "-m", "bll", "--json", *options).stdout)

    assert run("--suite", "kowald")["settings"]["protocol"] == "last-post"
    assert run("--suite", "yin")["models"]["bll"]["scored"] < 100
    for options in (["kowald", "--protocol", "online"], ["yin", "--score-last", "all"]):
        result = run("--suite", *options, "--metric", "recall@3")
        assert list(result["models"]) == ["bll"]
        assert result["models"]["bll"]["scored"] == result["posts"] > 900
        assert result["models"]["bll"]["recall@3"] > 0


def test_a_suite_brings_its_models_and_tests(posts):
    result = json.loads(invoke("run", posts, "--suite", "yin", "--json").stdout)
    assert list(result["models"]) == list(SUITES["yin"].models)
    assert {(c["model"], c["against"]) for c in result["significance"]["comparisons"]} == {
        *SUITES["yin"].pairs
    }


def test_csv_is_one_table_and_every_table_can_be_saved(posts, tmp_path):
    options = ["--splits", "--intervals", "--against", "mp", "--save-tables", tmp_path / "out"]
    done = invoke("run", posts, "-m", "bll", "--protocol", "last-post", "--table", "csv", *options)
    assert [row["Model"] for row in csv.DictReader(done.stdout.splitlines())] == ["bll", "mp"]
    assert all(words in done.stderr for words in ("later posts", "kind of post", "Verdict"))
    assert {path.name for path in (tmp_path / "out").iterdir()} == {
        f"{table}.{suffix}"
        for table in ("results", "splits", "sessions", "intervals", "tests", "differences")
        for suffix in ("csv", "md", "tex")
    }
    latex = invoke("run", posts, "-m", "bll_c", "--intervals", "--table", "latex").stdout
    assert latex.count(r"\begin{table}") == latex.count(r"bll\_c") == 2


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--metric", "f2"], "not one of the metrics"),
        (["--against", "bll"], "needs another model"),
        (["--against", "bl"], "did you mean bll"),
        (["--json", "--table", "csv"], "both want standard output"),
    ],
)
def test_wrong_options(posts, options, cause):
    with pytest.raises(InputError, match=cause):
        invoke("run", posts, "-m", "bll", *options)


def test_tune_prints_the_choice_beside_the_defaults(posts):
    words = ["tune", posts, "-m", "bll:d=0|1"]
    found = json.loads(invoke(*words, "--json").stdout)
    choice = found["choices"]["bll:d=0|1"]
    assert list(found["later"]["models"]) == [choice["best"], "bll"]
    assert found["earlier_scored"] + found["later"]["models"]["bll"]["scored"] == 1_000
    rows = list(csv.reader(invoke(*words, "--table", "csv").stdout.splitlines()))
    assert [row[:2] for row in rows[1:]] == [[choice["best"], "chosen"], ["bll", "defaults"]]


def test_analyze_writes_a_plot_beside_its_data(posts, tmp_path):
    done = invoke("analyze", posts, "-o", tmp_path, "--figure", "lifetimes", "--json")
    rows = json.loads(done.stdout)["figures"]["lifetimes"]["rows"]
    assert len((tmp_path / "lifetimes.csv").read_text().splitlines()) == len(rows) + 1
    assert (tmp_path / "lifetimes.png").read_bytes().startswith(b"\x89PNG")


def test_an_ordinary_run_imports_no_library_of_the_experiments(posts):
    script = f"""if True:
        import sys
        from tagstream.cli.main import program
        program(["run", {str(posts)!r}, "-m", "bll"], standalone_mode=False)
        sys.exit(" ".join({{"scipy.stats", "matplotlib", "joblib"}} & set(sys.modules)) or 0)
    """
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
