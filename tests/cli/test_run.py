import gzip
import json
import os
import pty
import shutil
import signal
import subprocess
from functools import partial

import pytest

from tests.support.commands import in_process
from tests.support.programs import TAGSTREAM, printed_json, tagstream, wait_for

ODD_TAGS = ["007", "1.10", ":-)", "<b>x</b>", "=1+1", 'a "b', "c++", "na", "null"]


@pytest.fixture(scope="module")
def posts(tmp_path_factory):
    path = tmp_path_factory.mktemp("posts") / "posts.jsonl.gz"
    assert "synthetic" in in_process("synth", path, "--posts", 2_000).stderr
    return path


def test_json_has_the_models_as_typed(posts):
    result = printed_json("run", posts, "-m", "bll_c:d=0.50", "-m", "tim", "--window", 100)
    assert (result["posts"], result["rejected"]) == (2_000, 0)
    assert list(result["models"]) == ["bll_c:d=0.50", "tim"]
    for figures in result["models"].values():
        assert (figures["scored"], figures["rolling"]["scored"]) == (2_000, 100)
        assert all(figures[name] > 0 for name in ("f1@5", "mrr@10", "map@10", "seconds"))


def test_table_says_what_qualifies_its_figures(posts):
    environment = {"TAGSTREAM_PROTOCOL": "last-post", "TAGSTREAM_MODEL": "mp bll"}
    table = in_process("run", posts, env=environment).stdout
    assert all(words in table for words in ("F1@5", "mp ", "bll ", "later posts", "synthetic"))


def test_predictions_keep_odd_tags_as_text(tmp_path):
    records = [{"user": "007", "resource": "r", "time": t, "tags": ODD_TAGS} for t in (2.5, 1)]
    (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, records)))
    in_process("run", "in.jsonl", "-m", "bll", "--predictions", "out.jsonl", cwd=tmp_path)
    assert [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()] == [
        records[1] | {"recommended": {"bll": []}},
        records[0] | {"recommended": {"bll": ODD_TAGS}},
    ]


@pytest.mark.parametrize(
    "options",
    [
        "ml --predictions ml/tags.csv",
        "ml/tags.csv --report ml/movies.csv",
        "ml.zip/tags.csv --report ml.zip",
        "- --predictions ml/tags.csv",
        "ml --save-bad out --predictions out",
    ],
)
def test_no_output_overwrites_a_file_in_use(tmp_path, options):
    (tmp_path / "ml").mkdir()
    (tmp_path / "ml/tags.csv").write_text("userId,movieId,tag,timestamp\n1,2,a,1500000000\n")
    (tmp_path / "ml/movies.csv").write_text("movieId,title,genres\n2,Two,Drama\n")
    shutil.make_archive(tmp_path / "ml", "zip", tmp_path / "ml")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    with (tmp_path / "ml/tags.csv").open() as stdin:
        run = partial(tagstream, stdin=stdin) if options.startswith("- ") else in_process
        done = run("run", "-mmp", *options.split(), code=2, cwd=tmp_path)
    assert "overwrite" in done.stderr
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before


def test_predictions_are_compressed_by_their_name(posts, tmp_path):
    for name in ("out.jsonl", "out.jsonl.gz"):
        in_process("run", posts, "-mmp", "--predictions", tmp_path / name)
    packed = (tmp_path / "out.jsonl.gz").read_bytes()
    assert gzip.decompress(packed) == (tmp_path / "out.jsonl").read_bytes()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--metric recall@20", "give --top 20"),
        ("--protocol last-post --delay 1d", "not with --delay"),
        ("--protocol last-post --forget 30d", "not with --delay or --forget"),
    ],
)
def test_options_that_would_mislead_are_refused(posts, options, message):
    assert message in in_process("run", posts, "-mmp", *options.split(), code=2).stderr


def test_model_that_prints_and_returns_nothing_is_named_and_spoils_no_json(posts, tmp_path):
    methods = " def learn_one(s, x, y): pass\n def predict_one(s, x): print('hello')\n"
    (tmp_path / "mine.py").write_text(f"class Chatty:\n{methods}")
    done = tagstream("run", posts, "-m", "mine.Chatty", "--json", cwd=tmp_path)
    assert json.loads(done.stdout)["models"]["mine.Chatty"]["coverage"] == 0
    assert "mine.Chatty has recommended nothing" in done.stderr


def test_predictions_never_overwrite_the_input(posts):
    before = posts.read_bytes()
    assert "overwrite" in in_process("run", posts, "--predictions", posts, code=2).stderr
    assert posts.read_bytes() == before


def test_bad_line_stops_the_run_unless_skipped(tmp_path):
    good = '{"user": "u", "resource": "r", "time": 1200000000, "tags": ["a"]}\n'
    (tmp_path / "in.jsonl").write_text(good * 2 + "{oops\n" + good)
    assert "line 3" in in_process("run", "in.jsonl", "-m", "mp", code=2, cwd=tmp_path).stderr
    result = printed_json("run", tmp_path / "in.jsonl", "-m", "mp", "--skip-bad")
    assert (result["posts"], result["rejected"]) == (3, 1)


def test_own_model_that_raises_is_named_in_one_line(posts, tmp_path):
    (tmp_path / "mine.py").write_text(
        "class Mine:\n def predict_one(self, x): return []\n def learn_one(self, x, y): x['nope']"
    )
    error = tagstream("run", posts, "-m", "mine.Mine", code=1, cwd=tmp_path).stderr.splitlines()[-1]
    assert all(part in error for part in ("mine.Mine", "learn_one", "synthetic-", "line 3"))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_interrupted_run_prints_the_results_so_far(posts, tmp_path, number):
    out = tmp_path / "out.jsonl"
    options = ["-m", "bll", "--rate", "20", "--json", "--predictions", out]
    with subprocess.Popen([*TAGSTREAM, "run", posts, *options], stdout=subprocess.PIPE) as process:
        wait_for(lambda: out.exists() and out.stat().st_size)
        process.send_signal(number)
        result = json.load(process.stdout)
    assert (process.returncode, result["interrupted"]) == (130, True)
    assert 0 < result["models"]["bll"]["scored"] == len(out.read_text().splitlines()) < 2_000


def test_terminal_shows_progress(posts):
    screen, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    command = [*TAGSTREAM, "run", posts, "-m", "bll"]
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=terminal, env=environment, check=True)
    assert b"rolling F1@5" in os.read(screen, 100_000)


def test_models_are_listed_with_their_defaults():
    listed = printed_json("models")
    assert listed["bll_c"] == {"d": 0.5, "beta": 0.5}
    assert listed["tim"]["lambda"] == 0.9
    assert "exponent of forgetting" in in_process("models", "bll").stdout
