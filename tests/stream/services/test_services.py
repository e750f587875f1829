import asyncio
import json
import socket
import subprocess
import threading
from contextlib import ExitStack, nullcontext
from functools import partial
from pathlib import Path

import pytest
import uvicorn
from aiohttp import web
from click.testing import CliRunner
from fastapi import FastAPI

from tagstream import models, replay, stream
from tagstream.cli.main import program
from tagstream.models import checks
from tagstream.models.adapters import Backoff, Service
from tagstream.models.answers import CallFailed
from tagstream.posts.errors import InputError, TagstreamError
from tagstream.posts.source import Arrivals
from tagstream.stream.findings.summary import tables
from tagstream.stream.latency import load_test
from tagstream.stream.observer import Observer
from tagstream.stream.runners import failures
from tests.support.programs import need, self_signed
from tests.support.services import Mock, Rule

POSTS = checks.sample_posts(120)
TIED = [post._replace(time=1e9 + number // 40) for number, post in enumerate(POSTS)]


@pytest.fixture(scope="module")
def fastapi():
    app, rules = FastAPI(), [Rule()]

    @app.post("/predict")
    def predict(x: dict):
        return {"tags": rules[-1].predict_one(x)[: x["top"]]}

    @app.post("/learn")
    def learn(x: dict):
        rules[-1].learn_one(x, x["tags"])

    app.post("/reset")(lambda: rules.append(Rule()))
    server = uvicorn.Server(uvicorn.Config(app, log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        yield f"http:url=http://127.0.0.1:{listener.getsockname()[1]},reset=/reset"
        server.should_exit = True
        thread.join()


@pytest.fixture(scope="module")
def node():
    command = [need("node"), Path(__file__).with_name("rule.js")]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        yield (
            f"http:url=http://127.0.0.1:{int(process.stdout.readline())}/v1,"
            "predict=suggest,learn=events,reset=clear,answer=data.items.name,"
            'predict_body={"customer": {"id": "$user"}, "limit": "$top", "note": "a, (b"},'
            'learn_body=[{"who": "$user", "labels": "$tags"}]'
        )
        process.kill()


def failing(when, response, path="/predict"):
    async def fault(request, number):
        if request.path == path and when(number):
            return await response(request)
        return None

    return Mock(fault).running()


def answering(**response):
    async def respond(request):
        return web.Response(**response)

    return respond


async def hang(request):
    await asyncio.sleep(60)


async def hang_up(request):
    request.transport.abort()
    return web.Response()


def figures(mock, posts=POSTS, more="", **options):
    return stream.evaluate(posts, {"m": f"http:url={mock.url}{more}"}, **options)["m"]


@pytest.mark.parametrize("options", [{}, {"delay": "1h"}, {"ties": "sequential", "top": 20}])
@pytest.mark.parametrize("service", ["fastapi", "node"])
def test_a_service_answers_exactly_as_its_rule_does_in_process(service, options, request):
    found = stream.recommendations(POSTS, request.getfixturevalue(service), **options)
    assert found == stream.recommendations(POSTS, Rule(), **options)


def test_the_leak_check_passes_through_a_service(node, monkeypatch):
    few = checks.sample_posts(30)
    monkeypatch.setattr(checks, "sample_posts", lambda: few)
    checks.check_no_leak(models.create(node), stream.recommendations)
    checks.check_batch_cuts(Backoff([node, Rule()]), stream.recommendations)


def test_only_tied_predictions_overlap_and_slow_learns_keep_their_order():
    async def slow(request, number):
        await asyncio.sleep(0.002 * (number % 3))

    with Mock(slow).running() as mock:
        found = stream.recommendations(Arrivals(TIED), f"http:url={mock.url},concurrency=5")
    assert found == stream.recommendations(Arrivals(TIED), Rule())
    assert 1 < mock.most_open <= 5
    assert [request.path for request, _ in mock.requests] == (
        ["/predict"] * 40 + ["/learn"] * 40
    ) * 3
    assert mock.bodies("/learn") == [p.to_query() | {"tags": list(p.tags)} for p in TIED]
    assert TIED[0].to_query() | {"top": 10} in mock.bodies("/predict")


def test_learns_of_different_users_may_overlap():
    async def slow(request, number):
        await asyncio.sleep(0.002 * (number % 3))

    with Mock(slow).running() as mock:
        model = Service(mock.url, order="user")
        assert model.absorb_many([p.to_query() for p in TIED], [p.tags for p in TIED]) == []
        model.close()
    assert mock.most_open > 1
    by_user = sorted(mock.bodies("/learn"), key=lambda body: body["user"])
    assert [b["text"] for b in by_user] == [p.text for p in sorted(TIED, key=lambda p: p.user)]


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        (answering(status=503), "status 503"),
        (answering(status=307, headers={"Location": "/predict"}), "status 307"),
        (answering(text="<html>"), "malformed"),
        (answering(text='{"tags": "python"}'), "malformed"),
        (answering(text='{"tags": [{"a": 1}]}'), "malformed"),
        (answering(text='{"tags": null}'), "malformed"),
        (answering(text=json.dumps({"tags": ["a"] * 300_000})), "malformed"),
        (hang_up, "connection"),
    ],
)
def test_a_failed_prediction_scores_nothing_and_is_counted(response, cause):
    posts = Arrivals(POSTS[:40])
    with failing(lambda number: number % 10 == 0, response) as mock:
        options = {"ties": "sequential", "max_errors": "10%", "keep_predictions": True}
        result = stream.evaluate(posts, {"m": f"http:url={mock.url}"}, **options)
    assert (result["m"]["errors"], result["m"]["errors_by_cause"]) == (4, {cause: 4})
    assert (result["m"]["scored"], result["m"]["coverage"]) == (40, 35 / 40)
    table = tables(result)["results"]
    assert (table.columns[-1].title, table.rows[0][-1]) == ("Errors", 4)
    assert f"{cause}: 4" in " ".join(table.notes) and "cannot be detected" in table.notes[-1]


def test_a_long_answer_that_comes_in_pieces_is_read_whole():
    async def in_pieces(request):
        await (response := web.StreamResponse()).prepare(request)
        for piece in (b'{"padding": "', b"x" * 200_000, b"x" * 200_000, b'", "tags": ["last"]}'):
            await response.write(piece)
            await asyncio.sleep(0.01)
        return response

    with failing(lambda number: True, in_pieces) as mock:
        assert stream.recommendations(POSTS[:2], f"http:url={mock.url}") == [["last"]] * 2


def test_a_learn_whose_connection_breaks_is_not_sent_again():
    with failing(lambda number: number in (3, 50), hang_up, "/learn") as mock:
        assert figures(mock, max_errors=0.02)["errors_by_cause"] == {"learn connection": 2}
    assert [body["text"] for body in mock.bodies("/learn")] == [post.text for post in POSTS]


def test_an_early_failure_ends_nothing_but_a_short_run_is_judged_at_its_end():
    with failing(lambda number: number == 1, answering(status=500)) as mock:
        assert figures(mock)["errors"] == 1
    with (
        failing(lambda number: number < 3, answering(status=500)) as mock,
        pytest.raises(TagstreamError, match="2 of 120 calls to predict, above") as raised,
    ):
        figures(mock)
    assert (raised.value.result.posts, raised.value.result.error) == (120, None)


def test_a_hung_service_ends_the_run_with_its_results():
    with (
        failing(lambda number: number > 40, hang) as mock,
        pytest.raises(TagstreamError, match="no answer in 300ms") as raised,
    ):
        figures(mock, Arrivals(TIED), ",timeout=300ms,concurrency=40")
    result = raised.value.result
    assert (result.posts, result["m"]["errors_by_cause"]) == (40, {"timeout": 11})


def test_a_service_that_hangs_on_the_last_posts_does_not_hold_up_the_result():
    with failing(lambda number: number > 80, hang, "/learn") as mock:
        assert figures(mock, Arrivals(TIED), ",timeout=300ms")["errors"] == 0
    assert mock.numbers["/learn"] == 81


def test_tls_needs_a_trusted_certificate_and_plain_http_needs_none(tmp_path, monkeypatch):
    certificate, tls = self_signed(tmp_path, "-addext", "basicConstraints=CA:FALSE")
    with Mock(tls=tls).running() as secure, Mock().running() as plain:
        with pytest.raises(TagstreamError, match="invalid peer certificate"):
            figures(secure)
        assert not secure.requests
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        trusted = figures(secure)
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "key.pem"))
        monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path / "none"))
        with pytest.raises(InputError, match="SSL_CERT_FILE"):
            figures(secure)
        assert trusted["f1@5"] == figures(plain)["f1@5"] > 0


def test_a_service_advises_blend_as_its_rule_does(node):
    found = stream.recommendations(POSTS, models.Blend(adviser=models.create(node)))
    assert found == stream.recommendations(POSTS, models.Blend(adviser=Rule()))


def test_extra_fields_reach_a_service():
    rows = [{"user": "u", "resource": "r", "time": 5, "tags": ["a"], "site": "x.org"}]
    shape = ',learn_body={"user": "$user", "tags": "$tags", "at": ["$x.site", "$time", "$$5"]}'
    with Mock().running() as mock:
        figures(mock, rows, shape, extra_fields="site")
    assert mock.bodies("/predict")[0]["site"] == "x.org"
    assert json.dumps(mock.bodies("/learn")[0]["at"]) == '["x.org", 5, "$5"]'


def test_a_service_that_is_gone_gives_results_and_exit_code_1(tmp_path):
    with Mock().running() as mock:
        replay.write(Arrivals(POSTS), tmp_path / "posts.jsonl")
    words = ["run", str(tmp_path / "posts.jsonl"), "-m", "mp", "-m", f"http:url={mock.url}"]
    done = CliRunner().invoke(program, [*words, "--json"])
    assert (done.exit_code, "connection refused" in done.stderr + str(done.exception)) == (1, True)
    in_process, remote = json.loads(done.stdout)["models"].values()
    assert in_process["errors"] == 0 < in_process["scored"] == remote["scored"] < remote["errors"]
    with pytest.raises(TagstreamError, match="cannot reset"):
        figures(mock, more=",reset=/reset")


def test_a_restart_between_calls_loses_nothing():
    mock = Mock()
    with ExitStack() as serving:

        class Restarting(Observer):
            def observe(self, step):
                serving.close()
                serving.enter_context(mock.running())
                Service(mock.url).predict_one(POSTS[0].to_query())  # it is up

        serving.enter_context(mock.running())
        found = figures(mock, observers=[Restarting()])
    assert (found["errors"], found["f1@5"]) == (0, stream.evaluate(POSTS, Rule())["Rule"]["f1@5"])


def test_errors_survive_a_checkpoint(tmp_path):
    class Stop(Observer):
        def tick(self, evaluation):
            evaluation.stop()

    options = {"more": ",learn=false", "checkpoint": tmp_path, "max_errors": 0.5}
    with failing(lambda number: number % 4 == 0, answering(status=500)) as mock:
        with pytest.raises(KeyboardInterrupt):
            figures(mock, observers=[Stop()], **options)
        assert 4 <= mock.numbers["/predict"] < 120
        assert figures(mock, **options)["errors_by_cause"] == {"status 500": 30}
    assert mock.numbers == {"/predict": 120}


def test_runs_that_would_teach_a_post_twice_are_refused(tmp_path):
    with Mock().running() as mock:
        service = f"http:url={mock.url}"
        for given, options, message in [
            (service, {"checkpoint": tmp_path}, "--checkpoint goes back over posts"),
            (f"backoff:models=({service})+mp", {"checkpoint": tmp_path}, "needs learn=false"),
            ([service, f"{service}/,learn=false"], {}, "named twice"),
        ]:
            with pytest.raises(InputError, match=message):
                stream.evaluate(POSTS, given, **options)
        with pytest.raises(InputError, match="--group has workers go back"):
            stream.evaluate(None, service, kafka=mock.url[7:], topic="t", group="g")
    assert not mock.requests


def test_secrets_reach_the_service_and_nothing_else(monkeypatch, tmp_path, caplog):
    monkeypatch.setenv("OUR_HEADERS", "X-Api-Key: hush1\nX-Team: a, b")
    monkeypatch.setenv("OUR_BEARER", "hush2")
    with failing(lambda number: number == 5, answering(status=401)) as mock:
        more = "?ids=1,2&sig=hush3,predict=predict?code=hush4"
        more += ",headers=OUR_HEADERS,bearer=OUR_BEARER,learn=false"
        options = {"checkpoint": tmp_path / "saved", "report": tmp_path / "report.html"}
        result = stream.evaluate(POSTS, f"http:url={mock.url}{more}", **options)
    request = mock.requests[0][0]
    assert (request.headers["X-Api-Key"], request.headers["X-Team"]) == ("hush1", "a, b")
    assert request.headers["Authorization"] == "Bearer hush2"
    assert dict(request.query) == {"ids": "1,2", "sig": "hush3", "code": "hush4"}
    assert "hush" not in str(result.to_dict()) + caplog.text
    assert not any(b"hush" in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("timeout=1s", "give the service's address"),
        ("url=127.0.0.1:1", "give the service's address"),
        ("//127.0.0.1:1", "http:url=URL"),
        ("url=http://me:hush@127.0.0.1:1", "use headers= or bearer="),
        ("url=http://127.0.0.1:1,bearer=hush", "environment variable that is set"),
        ("url=http://127.0.0.1:1?a=1,b=2", "in parentheses"),
        ('url=http://127.0.0.1:1,predict_body={"a": "$tags"}', "not one of"),
        ("url=http://127.0.0.1:1,learn_body=missing.json", "JSON or a file"),
        ("url=http://127.0.0.1:1,learn=false,order=user", "do nothing"),
    ],
)
def test_bad_description(settings, message):
    with pytest.raises(InputError, match=message) as raised:
        models.create(f"http:{settings}")
    assert "hush" not in str(raised.value)


@pytest.mark.parametrize(("limit", "ends_at"), [(0.01, 13), (0.05, 51), (1, None)])
def test_a_minute_of_nothing_but_failures_ends_a_long_sound_run(monkeypatch, limit, ends_at):
    counted = failures.Failures("m", limit)
    monkeypatch.setattr(failures.time, "monotonic", lambda: 5.0 * counted.failed["predict"])

    def time_out(count):
        for _ in range(count):
            counted.count("predict", 1, [CallFailed("timeout", "no answer in 5s")])

    for _ in range(3):  # shorter outages, with answers between them
        counted.count("predict", 1_000_000, [])
        time_out(12)
    counted.count("predict", 1, [])
    ends = pytest.raises(TagstreamError, match=f"its last {ends_at} calls to predict")
    with ends if ends_at else nullcontext():
        time_out(2_000)


def test_a_limit_on_failures_is_refused_where_none_can_happen():
    for start in (stream.evaluate, partial(load_test, rate=100)):
        with pytest.raises(InputError, match="--max-errors is for a service"):
            start(POSTS, ["mp"], max_errors="5%")
