"""Topics that Confluent's serialisers wrote, with a real registry."""

import base64
import json
import logging
import os
import signal
import subprocess
import threading
import time
import urllib.request
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from confluent_kafka import Producer
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from google.protobuf.message_factory import GetMessageClass

from tagstream import replay, stream
from tagstream.posts.codecs import SetupError
from tagstream.posts.errors import InputError, TagstreamError
from tagstream.stream.result import Interrupted
from tagstream.transport.schemas import Decoding
from tagstream.transport.settings import Cluster
from tagstream.transport.topics import Topics
from tests.support.codecs import agreeing, by_column
from tests.support.kafka import everything, kcat, line, some_posts
from tests.support.programs import TAGSTREAM, self_signed
from tests.support.registry import POST_SCHEMAS, as_record, framed, message_classes

POSTS = some_posts(300)
KINDS = ["avro", "protobuf", "json"]


def produce(cluster, topic, values):
    with Topics(cluster) as topics:
        topics.ensure(topic)
    producer = Producer({"bootstrap.servers": cluster.address, "enable.idempotence": True})
    for value in values:
        producer.produce(topic, value)
    assert producer.flush(60) == 0


def as_kind(registry, kind, posts):
    return framed(registry, kind, POST_SCHEMAS[kind], [as_record(kind, post) for post in posts])


def codec_of(url, /, **settings):
    return Decoding(schema_registry=url).codec(Cluster("localhost", registry_settings=settings))


def evaluate(cluster, topic, **options):
    where = {"kafka": cluster.address, "topic": topic, "stop_at_end": True}
    return stream.evaluate(models=["bll_c"], **where | options)


def figures(result):
    return result.posts, result["bll_c"]["f1@5"], result["bll_c"]["ndcg@10"]


@pytest.fixture(scope="module")
def avro(registry):
    return as_kind(registry, "avro", POSTS)


@contextmanager
def gateway(registry, login=None, tls=None):
    """Stands before the registry. While its `status` is set, it answers with that."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            wanted = login and f"Basic {base64.b64encode(login.encode()).decode()}"
            server.asked.set()
            if status := server.status or (self.headers["Authorization"] != wanted and 401):
                self.send_error(status)
                return
            with urllib.request.urlopen(registry + self.path) as answer:
                self.send_response(200)
                self.end_headers()
                self.wfile.write(answer.read())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.status, server.asked = None, threading.Event()
        server.url = f"http{'s' * bool(tls)}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield server
        finally:
            server.shutdown()


def test_encodings_may_be_mixed_in_one_topic(registry):
    versions = [*(as_kind(registry, kind, POSTS) for kind in KINDS), [*map(line, POSTS)]]
    mixed = [versions[number % 4][number] for number in range(len(POSTS))]
    assert agreeing(codec_of(registry), mixed) == (POSTS, [])
    assert [by_column(codec_of(registry), some) for some in versions] == [300] * 4


def test_a_schema_evolves_and_refers_to_another(registry, topic):
    client = SchemaRegistryClient({"url": registry})
    author = {"type": "record", "name": "a.Author", "fields": [{"name": "id", "type": "string"}]}
    client.register_schema(f"{topic}-author", Schema(json.dumps(author), "AVRO"))
    old = POST_SCHEMAS["avro"]
    fields = [*old["fields"], {"name": "editor", "type": ["null", "a.Author"], "default": None}]
    references = [SchemaReference("a.Author", f"{topic}-author", 1)]
    new = Schema(json.dumps(old | {"fields": fields}), "AVRO", references)
    records = [as_record("avro", post) | {"editor": {"id": "ed"}} for post in POSTS]
    values = framed(registry, "avro", old, records[:150], topic)
    values += framed(registry, "avro", new, records[150:], topic)
    assert values[0][:5] != values[-1][:5]
    assert agreeing(codec_of(registry), values) == (POSTS, [])
    assert codec_of(registry).parse(values[-1])["editor"] == {"id": "ed"}


def test_message_indexes_and_imports(registry):
    files = {
        "who.proto": 'syntax = "proto3"; package who; message Person { string id = 1; }',
        "all.proto": """syntax = "proto3"; package all; import "who.proto";
            message First { string user = 1; int32 time = 2; repeated string tags = 3; }
            message Outer {
              message Other { bool unused = 1; }
              message Inner { repeated string tags = 1; who.Person user = 2; int32 time = 3; }
            }""",
    }
    first = message_classes(files)["all.First"]
    inner = first.DESCRIPTOR.file.message_types_by_name["Outer"].nested_types_by_name["Inner"]
    row = {"time": 5, "tags": ["a"]}
    values = framed(registry, "protobuf", first, [row | {"user": "x"}] * 50)
    values += framed(
        registry, "protobuf", GetMessageClass(inner), [row | {"user": {"id": "y"}}] * 50
    )
    assert values[-1][5:8] == b"\x04\x02\x02"
    odd = [values[0][:5], values[0][:5] + b"\x02\x12"]
    posts, causes = agreeing(codec_of(registry), odd + values)
    assert [post.user for post in posts] == ["x"] * 50 + ["y"] * 50
    assert "indexes" in causes[0] and "does not have" in causes[1]


def test_a_proto_that_was_registered_as_text(registry, topic):
    schema = Schema(POST_SCHEMAS["protobuf"] + "\nmessage Unused {}", "PROTOBUF")
    number = SchemaRegistryClient({"url": registry}).register_schema(topic, schema)
    values = [b"\0" + number.to_bytes(4) + v[5:] for v in as_kind(registry, "protobuf", POSTS)]
    assert agreeing(codec_of(registry), values) == (POSTS, [])


def test_keys(registry, avro):
    codec, (text,) = codec_of(registry), framed(registry, "avro", '"string"', ["k1"])
    assert codec.parse_key(avro[0])["user"] == POSTS[0].user
    assert [*map(codec.parse_key, [text, b"k2", b'{"id": 3}'])] == ["k1", "k2", {"id": 3}]
    assert codec.parse_key(number := avro[0][:5] + b"\0\0\7") == number.decode()


def test_unusable_records_go_to_the_dead_letters(registry, cluster, topic, avro):
    unknown = [b"\0\x7f\0\0\0" + value[5:] for value in avro[:80]]
    produce(cluster, topic, [*avro[:100], *unknown, avro[0][:-3], *avro[100:]])
    result = evaluate(cluster, topic, schema_registry=registry, dead_letter_topic=f"{topic}-dead")
    assert (figures(result), result.rejected) == (figures(stream.evaluate(POSTS, ["bll_c"])), 81)
    assert "unusable in 1 stretch(es)" in result.caveats[0] and "no schema" in result.caveats[0]
    causes = kcat(cluster, "-C", "-t", f"{topic}-dead", "-e", "-f", "%h\n").decode()
    assert causes.count("the registry has no schema 2130706432") == 80
    assert causes.count("does not fit its Avro schema") == 1


@pytest.mark.parametrize("count", [3, 300])
def test_without_a_registry_the_error_names_the_option(cluster, topic, avro, count):
    produce(cluster, topic, avro[:count])
    with pytest.raises(TagstreamError, match="--schema-registry") as caught:
        evaluate(cluster, topic)
    assert caught.value.exit_code == 2


def test_registry_settings_matter_only_once_a_record_is_framed(avro):
    codec = codec_of(None, url="mock://tests")
    assert agreeing(codec, [*map(line, POSTS)]) == (POSTS, [])
    with pytest.raises(SetupError, match="a registry's URL is"):
        codec.parse(avro[0])


def test_a_wrong_url_rejects_no_record(registry, avro):
    with pytest.raises(SetupError, match="check its URL"):
        codec_of(registry.removesuffix("/ccompat/v7")).parse(avro[0])


def test_a_registry_that_is_down_is_waited_for(registry, cluster, topic, avro, tmp_path):
    produce(cluster, topic, avro)

    def once_asked(action):
        server.asked.clear()
        threading.Thread(target=lambda: server.asked.wait(60) and action()).start()

    with gateway(registry) as server:
        options = {"schema_registry": server.url, "checkpoint": tmp_path}
        server.status = 503
        once_asked(lambda: os.kill(os.getpid(), signal.SIGINT))
        with pytest.raises(Interrupted) as stop:
            evaluate(cluster, topic, **options)
        assert (stop.value.result.posts, stop.value.result.rejected) == (0, 0)

        once_asked(lambda: time.sleep(0.2) or setattr(server, "status", None))
        result = evaluate(cluster, topic, **options)
        assert (figures(result), result.rejected) == (figures(stream.evaluate(POSTS, ["bll_c"])), 0)

        with pytest.raises(TagstreamError, match=r"schema registry at .* gave no answer"):
            server.status = 503
            evaluate(cluster, topic, schema_registry=server.url, kafka_timeout="0.4s")


def test_logins_work_and_are_kept_secret(registry, cluster, topic, avro, tmp_path, caplog):
    caplog.set_level(logging.DEBUG, "tagstream")
    produce(cluster, topic, avro)
    with gateway(registry, "ann:top/se@cret") as server:
        url = server.url.replace("://", "://ann:top/se@cret@")
        result = evaluate(cluster, topic, schema_registry=url, checkpoint=tmp_path)
        assert result.posts == 300
        stored = b"".join(file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
        assert "top/se" not in f"{result.to_dict()}{caplog.text}{stored}{Decoding(url)}"

        (file := tmp_path / "client.properties").write_text(
            f"schema.registry.url={server.url}\nbasic.auth.credentials.source=USER_INFO\n"
            "basic.auth.user.info=ann:top/se@cret\n"
        )
        assert evaluate(cluster, topic, kafka_config=file).posts == 300
        with pytest.raises(SetupError, match="refuses access") as caught:
            codec_of(url.replace("ann", "bob")).parse(avro[0])
        assert "cret" not in str(caught.value)


def test_tls_with_a_login_from_the_environment(registry, avro, tmp_path, monkeypatch):
    certificate, tls = self_signed(tmp_path)
    with gateway(registry, "ann:pw", tls) as server:
        with pytest.raises(SetupError, match="CERTIFICATE_VERIFY_FAILED"):
            codec_of(server.url).parse(avro[0])
        monkeypatch.setenv("TAGSTREAM_CLIENT_SCHEMA_REGISTRY_SSL_CA_LOCATION", str(certificate))
        monkeypatch.setenv("TAGSTREAM_CLIENT_BASIC_AUTH_USER_INFO", "ann:pw")
        codec = Decoding(server.url).codec(Cluster.configured("localhost"))
        assert codec.parse(avro[0])["user"] == POSTS[0].user


def piped(value):
    user, resource, time, *tags = value.decode().split("\n")
    return {"user": user, "resource": resource, "time": time, "tags": tags}


@pytest.mark.parametrize("decoder", [piped, f"{__name__}.piped"])
def test_a_decoder_of_ones_own(cluster, topic, decoder):
    values = ["\n".join([p.user, p.resource, str(p.time), *p.tags]).encode() for p in POSTS]
    produce(cluster, topic, [b"short", *values])
    result = evaluate(cluster, topic, decoder=decoder)
    assert (figures(result), result.rejected) == (figures(stream.evaluate(POSTS, ["bll_c"])), 1)
    assert result.to_dict()["spec"]["decoder"] == f"{__name__}.piped"


def test_a_checkpoint_goes_on_only_with_the_same_schema(cluster, topic, avro, tmp_path):
    produce(cluster, topic, [value[5:] for value in avro])
    options = {"schema": tmp_path / "post.avsc", "checkpoint": tmp_path / "state"}
    options["schema"].write_text(schema := json.dumps(POST_SCHEMAS["avro"]))
    assert evaluate(cluster, topic, **options).posts == len(POSTS)
    assert evaluate(cluster, topic, **options).posts == len(POSTS)
    options["schema"].write_text(schema.replace("millis", "micros"))
    with pytest.raises(InputError, match="made with --schema of digest"):
        evaluate(cluster, topic, **options)


def test_options_that_would_do_nothing_are_refused(cluster, topic):
    with pytest.raises(InputError, match="only one of"):
        Decoding(schema="a.avsc", decoder=piped)
    with pytest.raises(InputError, match="--decoder is for reading a topic"):
        stream.evaluate(POSTS, ["mp"], decoder=piped)
    replay.send(POSTS, kafka=cluster.address, topic=topic)
    with pytest.raises(InputError, match="--decoder is not for a replay"):
        evaluate(cluster, topic, decoder=piped)


def _saved_bytes(folder):
    with suppress(FileNotFoundError):  # an old checkpoint may go just now
        return max((file.stat().st_size for file in folder.glob("*.zip")), default=0)
    return 0


@pytest.mark.parametrize("kind", ["avro", "protobuf"])
def test_lobsters_gives_the_files_figures_across_a_kill(
    registry, cluster, topic, data, tmp_path, kind
):
    posts = list(everything(replay.read(data / "lobsters/posts.jsonl.gz")))
    values = as_kind(registry, kind, posts)
    produce(cluster, topic, values[: len(values) // 2])
    where = ["--kafka", cluster.address, "--topic", topic, "--schema-registry", registry]
    saving = ["--checkpoint", tmp_path, "--checkpoint-every", "0.1s"]
    with subprocess.Popen([*TAGSTREAM, "evaluate", "-m", "bll_c", *where, *saving]) as child:
        while child.poll() is None and _saved_bytes(tmp_path) < 50_000:
            time.sleep(0.05)
        child.kill()
    assert child.returncode == -signal.SIGKILL
    produce(cluster, topic, values[len(values) // 2 :])
    result = evaluate(cluster, topic, schema_registry=registry, checkpoint=tmp_path)
    assert figures(result) == figures(stream.evaluate(posts, ["bll_c"]))
