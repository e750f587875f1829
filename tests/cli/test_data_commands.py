"""`inspect`, `convert` and `download`."""

import io
import json
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from tagstream.cli.main import program
from tagstream.posts import InputError, TagstreamError
from tagstream.replay.files import formats, read
from tagstream.replay.files.download import download, find
from tagstream.replay.options import FORMATS
from tests.support.programs import tagstream, tagstream_json

TABLE = """userId,movieId,tag,timestamp
[b]u[/b],5,war,1200000000
[b]u[/b],5,todo,1200000001
[b]u[/b],5,old,1200009000
v,6,,1200000002
"""


def invoke(*args):
    return CliRunner().invoke(program, [*map(str, args)], catch_exceptions=False)


@pytest.fixture
def table(tmp_path):
    (tmp_path / "tags.csv").write_text(TABLE)
    return tmp_path / "tags.csv"


def test_inspect_reads_standard_input():
    summary = tagstream_json("inspect", "-", input=TABLE)
    counts = {"posts": 2, "users": 1, "resources": 1, "tags": 3, "assignments": 3, "rejected": 1}
    assert summary | counts == summary


def test_a_bad_row_is_one_line_and_exit_code_2(table):
    table.write_text(TABLE + "w,6,a,soon\n")
    error = tagstream("inspect", table, code=2).stderr.splitlines()[-1]
    assert error.startswith(f"Error: {table}, line 6: in 'timestamp', 'soon' is not a time")


def test_inspect_prints_tables(table):
    words = " ".join(invoke("inspect", table).stdout.split())
    for fact in ("Posts 2", "First post 2008-01-10T21:20:01Z", "no tags 1", "[b]u[/b] 2 100.0%"):
        assert fact in words


def test_convert_applies_the_reading_options(table):
    options = ["--merge-within", "all", "--drop-tag", "todo", "--sample-users", "50%"]
    done = invoke("convert", table, "-", *options, "--since", "2008", "--resource-field", "MOVIEID")
    post = {"user": "[b]u[/b]", "resource": "5", "time": 1200009000, "tags": ["old", "war"]}
    assert json.loads(done.stdout) == post
    assert "Posts written to standard output: 1" in done.stderr


def test_convert_to_a_named_format(table, tmp_path):
    invoke("convert", table, tmp_path / "out.dat", "--to", "parquet")
    assert read(tmp_path / "out.dat").fingerprint == read(table).fingerprint


def test_the_format_option_offers_every_format():
    assert set(FORMATS) == {*formats.TEXT_FORMATS, *formats.BINARY_FORMATS}


@pytest.fixture
def server():
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as members:
        members.writestr("ml-latest-small/tags.csv", TABLE)
    state = SimpleNamespace(status=200, body=archive.getvalue(), cut=0, length=True, asked=[])

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.asked.append(self.path)
            self.send_response(state.status)
            if state.length:
                self.send_header("Content-Length", str(len(state.body)))
            self.end_headers()
            self.wfile.write(state.body[: len(state.body) - state.cut])

        def log_message(self, *args):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever, args=[0.01], daemon=True).start()
        state.url = f"http://127.0.0.1:{running.server_port}"
        yield state
        running.shutdown()


def test_a_download_shows_its_terms_is_readable_and_is_fetched_once(server, tmp_path):
    for _ in range(2):
        done = invoke("download", "ml-latest-small", "--mirror", server.url, "--cache", tmp_path)
        assert "Commercial use" in done.stderr
        assert read(done.stdout.strip()).total == 2
    assert server.asked == ["/datasets/movielens/ml-latest-small.zip"]


def test_a_download_reports_its_progress(server, tmp_path):
    seen = []
    download("ml-10m", tmp_path, server.url, lambda *progress: seen.append(progress))
    assert seen[-1] == (len(server.body), len(server.body))


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"status": 404}, "404"),
        ({"cut": 30}, "cut short"),
        ({"cut": 30, "length": False}, "cut short"),
        ({"body": b"<html>Please log in"}, "something other than a .zip"),
    ],
)
def test_a_failed_download_leaves_nothing_in_the_cache(server, tmp_path, fault, cause):
    vars(server).update(fault)
    with pytest.raises(TagstreamError, match=f"cannot download http.*{cause}"):
        download("ml-latest-small", tmp_path, server.url)
    assert not list(tmp_path.iterdir())


def test_the_names_of_datasets():
    assert "hetrec-lastfm-2k" in invoke("download").stdout
    assert find("stackexchange:beer").path.endswith("/beer.stackexchange.com.7z")
    assert find("stackexchange:askubuntu.com").path.endswith("/askubuntu.com.7z")
    for name in ("stackexchange:../x", "bibsonomy", "imdb"):
        with pytest.raises(InputError):
            find(name)


def test_the_notice_for_stack_exchange_says_that_its_dump_is_frozen():
    assert "not been updated since 2024" in find("stackexchange:beer").terms
