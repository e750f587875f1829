"""`--listen`, `--linger`, `--report`, and the `demo` and `latency` commands."""

import json
import re
import signal
import socket
import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner

from tagstream import replay
from tagstream.cli.main import program
from tagstream.posts.errors import InputError, TagstreamError
from tests.support.monitoring import Scrape, fetch, running
from tests.support.programs import TAGSTREAM, free_port, tagstream, wait_for

ECHO = "tests.support.monitoring.Echo"
ROOT = Path(__file__).parents[2]
BRIEFLY = "--duration", "0.2s", "--warm-up", "0s"


@pytest.fixture(scope="module")
def posts(tmp_path_factory):
    path = tmp_path_factory.mktemp("watching") / "posts.jsonl"
    replay.write(replay.Synthetic(300), path)
    return path


@pytest.fixture
def busy_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        yield taken.getsockname()[1]


def invoke(*args):
    return CliRunner().invoke(program, list(map(str, args)))


def test_a_busy_port_is_one_line_before_anything_is_read(busy_port):
    done = tagstream("run", "missing.jsonl", "--listen", f"127.0.0.1:{busy_port}", code=1)
    assert re.fullmatch(rf"Error: cannot listen on 127.0.0.1:{busy_port}: .*in use\n", done.stderr)


def test_the_demo_moves_to_another_port(busy_port, monkeypatch):
    monkeypatch.setattr("tagstream.cli.commands.demo.USUAL_PORT", busy_port)
    done = invoke("demo", "--duration", "0.3s")
    assert done.exit_code == 0
    assert int(re.search(r"http://127.0.0.1:(\d+)", done.stderr)[1]) != busy_port
    assert "synthetic posts: 300 posts" in done.stdout
    assert all(name in done.stdout for name in ("bll_c", "tim"))


def test_the_demo_serves_and_lingers_until_ctrl_c():
    options = "--duration", "0.2s", "--listen", "0", "--linger", "10m", "--json", "-m", ECHO
    with running(*TAGSTREAM, "demo", *options, stderr=subprocess.PIPE, cwd=ROOT) as demo:
        lines = iter(demo.stderr)
        url = next(found[0] for line in lines if (found := re.search(r"http://[\d.:]+", line)))
        next(line for line in lines if "Ctrl-C" in line)
        scrape = Scrape(url)
        assert "<title>" in fetch(url)
        demo.send_signal(signal.SIGINT)
        result = json.load(demo.stdout)
        assert demo.wait() == 0
    assert scrape("rolling_f1") == result["models"][ECHO]["rolling"]["f1@5"]
    assert result["synthetic"] and scrape("run_info", synthetic="true")


def test_an_interrupted_run_leaves_a_report_that_can_repeat_it(posts, tmp_path, monkeypatch):
    report, port = tmp_path / "out.html", free_port()
    monkeypatch.setenv("TAGSTREAM_WINDOW", "77")
    monkeypatch.setenv("TAGSTREAM_CLIENT_SASL_PLAIN_PASSWORD", "hunter2")
    options = "--rate", "20", "--loop", "--listen", port, "--report", report
    with running(*TAGSTREAM, "run", posts, "-m", f"{ECHO}:api_key=hunter2", *options, cwd=ROOT):
        wait_for(lambda: Scrape(f"http://127.0.0.1:{port}")("consumed_posts_total"))
    html = report.read_text()
    run = json.loads(re.search(r'id="finished">(.*)</script>', html)[1])
    assert run["status"] == "interrupted"
    assert run["record"]["Fingerprint"] == replay.read(posts).fingerprint
    assert run["record"]["Command"].startswith(f"tagstream run {posts} --")
    assert "--window 77" in run["record"]["Command"]
    assert "protocol=online" in run["record"]["Settings"]
    assert "hunter2" not in html


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["run", "--linger", "5s"], "needs --listen"),
        (["run", "--report", "no/such/folder.html"], "cannot write"),
        (["run", "--report", "POSTS"], "would overwrite"),
        (["latency", "--rate", "0"], "is not a number above 0"),
        (["latency", "--rate", "nan"], "is not a number above 0"),
        (["latency", "--duration", "0s"], "--duration: it must be"),
        (["latency", "--kafka", "local", "--topic", "t"], "many replays"),
    ],
)
def test_wrong_usage_is_refused_before_the_run(posts, options, cause):
    before = posts.read_bytes()
    done = invoke(*(posts if word == "POSTS" else word for word in options), posts, "-m", ECHO)
    assert isinstance(done.exception, InputError)
    assert cause in str(done.exception)
    assert (done.stdout, posts.read_bytes()) == ("", before)


def test_the_bound_sets_the_outcome_of_a_load_test(posts):
    test = "latency", posts, "-m", "bll_c", "--rate", "2000", *BRIEFLY, "--max-p99"
    kept = invoke(*test, "5s", "--json")
    found = json.loads(kept.stdout)
    assert (kept.exit_code, found["kept"], found["posts"]) == (0, True, 400)
    assert list(found["end_to_end"]) == ["count", "mean", "p50", "p99", "p99.9", "max"]

    missed = invoke(*test, "1us")
    assert type(missed.exception) is TagstreamError
    assert "--max-p99 1µs was missed" in str(missed.exception)
    for words in "p99.9", "transit and queueing", "bll_c learn", "1 to 9", "ran short":
        assert words in missed.stdout


def test_the_search_stays_below_what_a_slow_model_can_do(posts):
    model = f"{ECHO}:pause=0.002"
    done = invoke("latency", posts, "-m", model, *BRIEFLY, "--max-p99", "100ms", "--json")
    found = json.loads(done.stdout)
    assert found["highest_rate"] == found["rate"] < 550
    assert found["end_to_end"]["p99"] <= 0.1
    assert len(found["trials"]) > 3


def test_a_bound_without_a_unit_is_refused(posts):
    done = invoke("latency", posts, "--max-p99", "5")
    assert done.exception.exit_code == 2 and "like 5ms" in str(done.exception)
