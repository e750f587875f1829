"""A served model gives the library's answers, refuses bad requests, and changes no figure."""

import json
import signal
import socket
import subprocess
import threading
import time
from contextlib import closing, suppress
from http.client import HTTPConnection
from urllib.parse import urlsplit

import jsonschema
import openapi_spec_validator
import pytest
from click.testing import CliRunner

from tagstream import models, replay, stream
from tagstream.cli.main import program
from tagstream.posts import InputError, TagstreamError
from tagstream.stream.runners.compiled import Turns
from tagstream.stream.serving.server import listening
from tests.support.outcomes import Favourites, StopAfter, figures
from tests.support.programs import TAGSTREAM, free_port

POSTS = replay.Synthetic(1_000, days=100, resolution=3_600)
QUERIES = [post.to_query() | {"time": 2e9} for post in list(POSTS)[::40]]
X = QUERIES[-1]


def ask(url, body=X, path="/predict", method="POST", **headers):
    """The status and the answer."""
    with closing(HTTPConnection(urlsplit(url).netloc, timeout=60)) as connection:
        connection.request(method, path, json.dumps(body) if type(body) is dict else body, headers)
        response = connection.getresponse()
        return response.status, json.loads(response.read())


def scores(url, x):
    status, answer = ask(url, x)
    assert status == 200, answer
    return list(zip(answer["tags"], answer["scores"], strict=True))


@pytest.fixture(scope="module")
def blend():
    stream.evaluate(POSTS, [model := models.Blend()])
    return model


@pytest.fixture(scope="module")
def url(blend):
    with stream.serve(blend) as url:
        yield url


def test_answers_are_the_librarys(url, blend):
    for x in QUERIES:
        assert scores(url, x | {"top": 7}) == list(blend.score_one(x, 7).items())
    assert scores(url, {"x": X, "top": 3}) == list(blend.score_one(X, 3).items())
    answer = ask(url, X | {"reasons": True})[1]
    assert dict(zip(answer["tags"], answer["reasons"], strict=True)) == blend.explain(X)


def test_it_is_a_service_that_our_own_client_can_evaluate(url, blend):
    posts, frozen = list(POSTS)[-50:], Favourites()
    frozen.predict_one = blend.predict_one
    remote = stream.recommendations(posts, f"http:url={url},learn=false")
    assert remote == stream.recommendations(posts, frozen) and all(remote)


def test_hashtags_are_cut_and_the_time_is_now():
    class Echo:
        learn_one = print

        def predict_one(self, x):
            return {json.dumps(x): 1}

    x = {
        "user": 7,
        "resource": "r",
        "text": "a #b c",
        "body": "#d",
        "tags": ["secret"],
        "lang": "en",
    }
    with stream.serve(Echo()) as url:
        shown = json.loads(scores(url, x)[0][0])
        assert ask(url, x | {"reasons": True}) == (
            422,
            {"error": "Echo gives no reasons; blend does"},
        )
    assert shown.pop("time") == pytest.approx(time.time(), abs=60)
    assert shown == {"user": "7", "resource": "r", "text": "a  c", "body": "", "lang": "en"}


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b"{", 400, "not JSON"),
        (b'{"user": "\\ud800", "resource": "r"}', 400, "not JSON"),
        (b"[" * 100_000, 400, "not JSON"),
        (b"[]", 422, "JSON object"),
        ({"resource": "r"}, 422, "'user' is missing"),
        (X | {"user": ""}, 422, "user must be"),
        (X | {"time": "noon"}, 422, "time must be"),
        (X | {"time": 1e300}, 422, "years"),
        (X | {"text": 3}, 422, "text must be"),
        (X | {"topics": {"a": -1}}, 422, "weight"),
        (X | {"top": 0}, 422, "top must be"),
        (X | {"top": True}, 422, "top must be"),
        (X | {"reasons": "yes"}, 422, "reasons must be"),
        (X | {"text": "a" * 3_000_000}, 413, "limit"),
        ([b" " * 100_000] * 11, 413, "limit"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_requests_get_their_cause(url, body, status, cause):
    found, answer = ask(url, body)
    assert (found, cause in answer["error"]) == (status, True)
    assert ask(url)[0] == 200


def test_endless_headers_end_the_connection(url):
    with socket.create_connection(("127.0.0.1", urlsplit(url).port), 60) as connection:
        connection.sendall(b"POST /predict HTTP/1.1\r\nA: " + b"a" * 70_000)
        assert connection.recv(12) == b"HTTP/1.1 400"


def test_head_and_requests_in_one_packet_are_all_answered(url):
    body = json.dumps(X).encode()
    post = b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n" % len(body)
    with socket.create_connection(("127.0.0.1", urlsplit(url).port), 60) as connection:
        connection.sendall(b"HEAD /healthz HTTP/1.1\r\n\r\n")
        assert connection.recv(1_000).startswith(b"HTTP/1.1 200")
        connection.sendall(b"%b\r\n%b%bConnection: close\r\n\r\n%b" % (post, body, post, body))
        assert connection.makefile("rb").read().count(b'{"tags"') == 2


def test_nothing_is_learned_over_http(url):
    status, answer = ask(url, X | {"tags": ["a"]}, "/learn")
    assert (status, "only from a topic" in answer["error"]) == (404, True)
    assert ask(url, None, method="GET")[0] == 405


def test_openapi_describes_it(url):
    description = ask(url, None, "/openapi.json", "GET")[1]
    openapi_spec_validator.validate(description)
    predict, request = description["paths"]["/predict"]["post"], X | {"reasons": True}
    for value, part in (
        (request, predict["requestBody"]),
        (ask(url, request)[1], predict["responses"]["200"]),
        (ask(url, {})[1], predict["responses"]["422"]),
    ):
        jsonschema.validate(value, part["content"]["application/json"]["schema"])


def test_it_is_alive_before_it_is_ready(url):
    with listening("0") as (_, starting):
        assert [ask(starting, None, path, "GET")[0] for path in ("/healthz", "/readyz")] == [
            200,
            503,
        ]
        assert ask(starting)[0] == 503
    assert ask(url, None, "/readyz", "GET")[0] == 200


def test_a_failing_model_is_a_500():
    model = Favourites()
    model.predict_one = lambda x: 1 / 0
    with stream.serve(model) as url:
        assert [ask(url)[0], ask(url)[0]] == [500, 500]


def test_hosts_tokens_and_ports(url, blend, monkeypatch):
    assert ask(url, Host="localhost:1")[0] == 200
    assert ask(url, Host="shop.example")[0] == 403
    with pytest.raises(InputError, match="TAGSTREAM_TOKEN"), stream.serve(blend, "0.0.0.0:0"):
        pass
    with pytest.raises(TagstreamError, match="cannot listen"), stream.serve(blend, url[7:]):
        pass
    monkeypatch.setenv("TAGSTREAM_TOKEN", "open-sesame")
    with stream.serve(blend) as locked:
        assert [ask(locked)[0], ask(locked, Authorization="Bearer é")[0]] == [401, 401]
        assert ask(locked, Authorization="Bearer open-sesame", Host="shop.example")[0] == 200
        assert ask(locked, None, "/healthz", "GET")[0] == 200


@pytest.mark.parametrize("options", [{}, {"delay": "2d", "forget": "10d"}], ids=str)
def test_serving_changes_no_figure(options, tmp_path):
    port, statuses, is_over = free_port(), [], threading.Event()
    url = f"http://127.0.0.1:{port}"

    def keep_asking():
        while not is_over.is_set():
            x = QUERIES[(count := len(statuses)) % len(QUERIES)]
            odd = {"user": f"new{count}", "text": f"word{count}", "topics": [count], "time": 0}
            with suppress(OSError):
                statuses.append(ask(url, x | (odd if count % 2 else {"reasons": True}))[0])

    class Asking(stream.Observer):
        def start(self, evaluation):
            self.model, self.thread = (
                evaluation.models["blend"],
                threading.Thread(target=keep_asking),
            )
            self.thread.start()

        def tick(self, evaluation):
            assert ask(url, None, "/readyz", "GET")[1]["posts"] == evaluation.posts
            assert scores(url, X) == list(self.model.score_one(X).items())

        def close(self):
            is_over.set()
            self.thread.join()

    def run(name, **more):
        return stream.evaluate(POSTS, ["blend", "bll_c"], predictions=tmp_path / name, **more)

    served = run("served", serve=port, observers=[Asking()], **options)
    assert figures(served, "spec") == figures(run("alone", **options), "spec")
    assert (tmp_path / "served").read_bytes() == (tmp_path / "alone").read_bytes()
    assert statuses.count(200) > 10 and set(statuses) <= {200, 503}


@pytest.mark.parametrize("options", [{}, {"delay": "1d"}])
def test_a_question_between_any_two_events_changes_no_answer(options):
    asked = []

    class Interrupting(stream.Observer):
        def start(self, evaluation):
            def ask_oddly():
                odd = {"user": "new", "resource": "new", "time": 0, "text": f"word{len(asked)}"}
                asked.append(evaluation.models["blend"].predict_one(odd))

            evaluation.model_set.runners["blend"].turns = Turns(0, ask_oddly)

    def answers(*observers):
        result = stream.evaluate(
            POSTS, "blend", observers=observers, keep_predictions=True, **options
        )
        return result.predictions.select(["recommended", "scores"])

    assert answers(Interrupting()) == answers()
    assert len(asked) >= 2 * POSTS.total


def test_only_a_named_builtin_model_is_served_live():
    with pytest.raises(InputError, match="only a built-in"):
        stream.evaluate(POSTS, [Favourites()], serve=0)
    with pytest.raises(InputError, match="name the model"):
        stream.evaluate(POSTS, serve=0)


@pytest.mark.parametrize("words", ["", "m.zip -m bll", "m.zip --page 0", "m.zip --delay 1h"])
def test_without_a_topic_the_command_refuses_what_would_do_nothing(words):
    error = CliRunner().invoke(program, ["serve", *words.split()]).exception
    assert isinstance(error, InputError) and "topic" in str(error)


def test_models_are_saved_from_a_run_and_from_its_checkpoint(tmp_path):
    own = {"a/b": models.BLLC(d=0.3), "mine": Favourites(), "a b": models.MPU()}
    own["a b"].learn_one({"user": "u", "resource": "r", "time": 0}, ["earlier"])
    options = {"delay": "5d", "checkpoint": tmp_path / "state", "observers": [StopAfter(300)]}
    with pytest.raises(stream.Interrupted):
        stream.evaluate(POSTS, own, save_model=tmp_path / "saved", **options)
    taken = stream.trained_models(tmp_path / "state")
    for name, file in {"a/b": "a-b.zip", "a b": "a-b+2.zip"}.items():
        for copy in (models.load(tmp_path / "saved" / file), taken.pop(name)):
            assert [*map(copy.score_one, QUERIES)] == [*map(own[name].score_one, QUERIES)]
    assert not taken
    words = ["export", str(tmp_path / "state"), str(tmp_path / "one.zip"), "-m", "a/b"]
    assert CliRunner().invoke(program, words).exit_code == 0
    assert models.load(tmp_path / "one.zip").score_one(X) == own["a/b"].score_one(X)
    with pytest.raises(InputError, match="holds one model"):
        stream.evaluate(POSTS, ["mp_u", "bll_c"], save_model=tmp_path / "one.zip")
    for folder in ("saved", "missing"):
        with pytest.raises(InputError, match="holds no checkpoint"):
            stream.trained_models(tmp_path / folder)


def test_the_command_goes_on_from_a_saved_model_on_a_topic(tmp_path, cluster, topic):
    posts, library = list(POSTS), models.BLLC()
    cut = next(row for row in range(500, 600) if posts[row - 1].time < posts[row].time)
    stream.evaluate(posts[:cut], [library], save_model=tmp_path / "model.zip")
    replay.send(posts[cut:], kafka=cluster.address, topic=topic)
    wanted = stream.evaluate(posts[cut:], [library])
    words = ["serve", tmp_path / "model.zip", "--listen", 0, "--kafka", cluster.address]
    words += ["--topic", topic, "--page", 0, "--linger", "1h", "--json", "--log-format", "json"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*TAGSTREAM, *map(str, words)], **pipes) as child:
        try:
            messages = (json.loads(line)["message"] for line in child.stderr)
            url = next(text for text in messages if text.endswith("/predict")).split()[-1]
            next(text for text in messages if "for another" in text)
            assert scores(url, X) == list(library.score_one(X).items())
        finally:
            child.send_signal(signal.SIGTERM)
        assert json.load(child.stdout)["models"]["bll_c"]["f1@5"] == wanted["bll_c"]["f1@5"]
        assert child.wait() == 0, child.stderr.read()
