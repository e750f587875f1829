"""What needs a broker of its own: outages, TLS and SASL, and its owner's death."""

import base64
import json
import logging
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from tagstream.posts.errors import TagstreamError
from tagstream.replay.options import Pace
from tagstream.replay.replayer.sender import Progress, send
from tagstream.transport import outbox
from tagstream.transport import topics as topics_module
from tagstream.transport.broker import LocalBroker
from tagstream.transport.consuming.consumer import Topic
from tagstream.transport.settings import Cluster, Sending
from tagstream.transport.topics import Topics
from tests.support.kafka import Listed, is_running, kcat, local_broker, some_posts, take
from tests.support.programs import need, wait_for

POSTS = some_posts(3_000)
LOGIN = "org.apache.kafka.common.security.plain.PlainLoginModule required"
OAUTH_LOGIN = "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required"

RUN_UNTIL_KILLED = """
from tagstream.transport.settings import Cluster, Endpoint
from tagstream.replay.options import Pace
from tagstream.replay.replayer.through import through_kafka
from tests.support.kafka import Listed, some_posts

with through_kafka(Listed(some_posts(9)), Endpoint("local"), Pace(9, loop=True)) as topic:
    for post in topic:
        print(flush=True)
"""


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    """A self-signed certificate, with its key beside it."""
    folder = tmp_path_factory.mktemp("tls")
    request = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -days 2 -subj /CN=t"
    command = [need("openssl"), *request.split(), "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    both = (folder / "key.pem").read_text() + (folder / "cert.pem").read_text()
    (folder / "both.pem").write_text(both)
    return folder / "cert.pem"


@pytest.fixture(scope="module")
def own(certificate):
    properties = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": certificate.with_name("both.pem"),
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": certificate,
        "listener.name.mutual.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "PLAIN,OAUTHBEARER",
        "listener.name.secure.oauthbearer.sasl.jaas.config": (
            f'{OAUTH_LOGIN} unsecuredLoginStringClaim_sub="broker";'
        ),
        "listener.name.secure.plain.sasl.jaas.config": f'{LOGIN} user_reader="hunter2";',
    }
    with local_broker(
        properties=properties, listeners={"SECURE": "SASL_SSL", "MUTUAL": "SSL"}
    ) as broker:
        yield broker


def secured(own, folder, password, trusted, timeout_ms=2_500):
    lines = [
        "security.protocol=SASL_SSL",
        "sasl.mechanism=PLAIN",
        f'sasl.jaas.config={LOGIN} username="reader" password="{password}";',
        f"bootstrap.timeout.ms={timeout_ms}",
        f"ssl.truststore.location={trusted}" * (trusted is not None),
    ]
    (folder / "client.properties").write_text("\n".join(lines))
    return Cluster.configured(own.addresses["SECURE"], folder / "client.properties")


def test_sasl_over_tls_works_and_no_secret_is_logged(own, certificate, tmp_path, topic, caplog):
    cluster = secured(own, tmp_path, "hunter2", certificate, 30_000)
    with caplog.at_level(logging.DEBUG):
        send(Listed(POSTS[:20]), cluster, topic)
        source = Topic(cluster, topic)
        assert list(source) == POSTS[:20]
    assert caplog.text and "hunter2" not in caplog.text + str(source.position())


def test_a_wrong_password_or_an_unknown_certificate_is_named(own, certificate, tmp_path, topic):
    with pytest.raises(TagstreamError, match=r"(?i)authentication") as caught:
        Topic(secured(own, tmp_path, "hunter3", certificate), topic)
    assert "hunter" not in str(caught.value)
    with pytest.raises(TagstreamError, match="certificate verify failed"):
        Topic(secured(own, tmp_path, "hunter2", None), topic)


def connects(own, listener, folder, *lines):
    (folder / "client.properties").write_text("\n".join(lines))
    with Topics(
        Cluster.configured(own.addresses[listener], folder / "client.properties")
    ) as topics:
        return topics.describe("missing") is None


@pytest.mark.parametrize(
    ("names", "line_break"),
    [
        (("ssl.ca.pem", "ssl.certificate.pem", "ssl.key.pem"), "\\n"),
        (
            ("ssl.truststore.certificates", "ssl.keystore.certificate.chain", "ssl.keystore.key"),
            "\\\n",
        ),
    ],
)
def test_certificates_and_keys_may_be_inline(own, certificate, tmp_path, names, line_break):
    files = certificate, certificate, certificate.with_name("key.pem")
    texts = (file.read_text().strip().replace("\n", line_break) for file in files)
    assert connects(
        own, "MUTUAL", tmp_path, "security.protocol=SSL", *map("{}={}".format, names, texts)
    )


def test_a_folder_of_certificates_is_trusted(own, certificate, tmp_path):
    shutil.copy(certificate, tmp_path)
    subprocess.run([need("openssl"), "rehash", tmp_path], check=True)
    lines = f"ssl.ca.location={tmp_path}", f"ssl.keystore.location={certificate.parent}/both.pem"
    assert connects(own, "MUTUAL", tmp_path, "security.protocol=SSL", *lines)


class TokenEndpoint(BaseHTTPRequestHandler):
    """Gives the client `reader` an unsigned token, which a broker takes by default."""

    def do_POST(self):
        form = self.rfile.read(int(self.headers["Content-Length"]))
        login = base64.b64decode(self.headers["Authorization"].removeprefix("Basic "))
        if (login, form) != (b"reader:hunter2", b"grant_type=client_credentials&scope=kafka"):
            self.send_error(401)
            return
        parts = {"alg": "none"}, {"sub": "reader", "iat": time.time(), "exp": time.time() + 600}
        encoded = (base64.urlsafe_b64encode(json.dumps(part).encode()) for part in parts)
        token = "".join(part.decode().rstrip("=") + "." for part in encoded)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"access_token": token, "expires_in": 600}).encode())


def test_oauth_is_set_up_by_javas_names_or_librdkafkas(own, certificate, tmp_path):
    with HTTPServer(("127.0.0.1", 0), TokenEndpoint) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        both = (
            *(own, "SECURE", tmp_path, f"ssl.ca.location={certificate}"),
            "security.protocol=SASL_SSL\nsasl.mechanism=OAUTHBEARER",
            f"sasl.oauthbearer.token.endpoint.url=http://127.0.0.1:{server.server_port}/token",
        )
        java = (
            f'sasl.jaas.config={OAUTH_LOGIN} clientId="reader" clientSecret="hunter2" scope=kafka;'
        )
        names = "method=oidc", "client.id=reader", "client.secret=hunter2", "extensions=pool=a"
        unscoped = [f"sasl.oauthbearer.{name}" for name in names]
        try:
            assert connects(*both, java)
            assert connects(*both, *unscoped, "sasl.oauthbearer.scope=kafka")
            with pytest.raises(TagstreamError, match="no OAuth token could be had: Unauthorized"):
                connects(*both, *unscoped, "bootstrap.timeout.ms=1000")
        finally:
            server.shutdown()


def test_restarts_are_ridden_out_with_each_post_once(own, topic):
    cluster, restarts = Cluster(own.address), []
    with ThreadPoolExecutor() as pool:

        class Restarting(Listed):
            """Stops the broker after each of its first batches, with sends still in flight."""

            def batches(self):
                for batch, kill in zip(super().batches(), (True, False, None), strict=True):
                    yield batch
                    if restarts:
                        restarts[-1].result()
                    if kill is not None:
                        own.stop(kill)
                        restarts.append(pool.submit(own.start))

        source = Topic(cluster, topic)
        reading = pool.submit(list, source)
        progress = send(Restarting(POSTS), cluster, topic, Pace(rate=2_000), Sending(partitions=2))
    assert progress.acknowledged == len(POSTS) and reading.result() == POSTS
    assert len(kcat(cluster, "-C", "-t", topic, "-e", "-q").splitlines()) == len(POSTS)


def test_a_frozen_broker_bounds_sending_and_fails_both_sides(own, topic, monkeypatch):
    monkeypatch.setattr(outbox, "MOST_BYTES", 2 << 20)
    cluster, progress = Cluster(own.address, {"bootstrap_timeout_ms": 1_000}, 1.5), Progress()
    with ThreadPoolExecutor() as pool:
        replay = pool.submit(
            send, Listed(POSTS), cluster, topic, Pace(50_000, loop=True), None, progress
        )
        batches = Topic(cluster, topic).batches()
        take(batches, 1)
        os.kill(own.pid, signal.SIGSTOP)
        try:
            with pytest.raises(TagstreamError, match=r"no answer for 1\.5s"):
                take(batches, 10**9)
            with pytest.raises(TagstreamError, match="nothing acknowledged"):
                replay.result()
        finally:
            os.kill(own.pid, signal.SIGCONT)
    assert 0 < progress.sent - progress.acknowledged < 25_000


def test_long_posts_are_not_piled_up_for_a_frozen_broker(own, topic):
    class Freezing(Listed):
        def batches(self):
            os.kill(own.pid, signal.SIGSTOP)
            yield from super().batches()

    source = Freezing([post._replace(text="x" * 50_000) for post in POSTS[:1_000]])
    cluster, progress = Cluster(own.address, {"bootstrap_timeout_ms": 500}, 0.5), Progress()
    try:
        with pytest.raises(TagstreamError, match="nothing acknowledged"):
            send(source, cluster, topic, progress=progress)
    finally:
        os.kill(own.pid, signal.SIGCONT)
    assert 0 < progress.sent * 50_000 < 1.6 * outbox.MOST_BYTES


def test_a_broker_that_loses_its_data_fails_both_sides(own, topic, monkeypatch):
    monkeypatch.setattr(topics_module, "_MISSING_SECONDS", 0.5)
    cluster = Cluster(own.address)
    with ThreadPoolExecutor() as pool:
        replay = pool.submit(send, Listed(POSTS), cluster, topic, Pace(rate=20))
        batches = Topic(cluster, topic).batches()
        take(batches, 1)
        own.wipe()
        with pytest.raises(TagstreamError, match="its broker lost"):
            take(batches, len(POSTS))
        with pytest.raises(TagstreamError, match="its broker lost"):
            replay.result()


def test_killing_a_run_leaves_no_process_and_no_data(own, tmp_path):
    root, environment = Path(__file__).parents[2], os.environ | {"TMPDIR": str(tmp_path)}
    command = [sys.executable, "-c", RUN_UNTIL_KILLED]
    with subprocess.Popen(command, cwd=root, env=environment, stdout=subprocess.PIPE) as run:
        try:
            assert run.stdout.readline()
            children = subprocess.check_output([need("pgrep"), "-P", str(run.pid)]).split()
        finally:
            run.kill()
    assert len(children) == 3  # the watchdog, the broker and the replayer
    wait_for(lambda: not any(is_running(int(child)) for child in children))
    assert not list(tmp_path.iterdir())


def test_a_busy_port_or_folder_is_one_line(own):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        second = LocalBroker(busy.getsockname()[1])
        with pytest.raises(TagstreamError, match="Address already in use"), second:
            pass
    with pytest.raises(TagstreamError, match="in use by another"), LocalBroker(data=own.data):
        pass


@pytest.mark.parametrize(("present", "missing"), [([], "Java 17"), (["java"], "Maven")])
def test_a_missing_program_is_named(present, missing, tmp_path, monkeypatch):
    for program in present:
        (tmp_path / program).symlink_to(need(program))
    for variable in ("PATH", "HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(variable, str(tmp_path))
    for variable in ("JAVA_HOME", "KAFKA_HOME"):
        monkeypatch.delenv(variable, raising=False)
    with pytest.raises(TagstreamError, match=f"needs {missing}.*install"), LocalBroker():
        pass
