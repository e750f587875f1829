"""What needs a broker of its own: outages, TLS and SASL, and its owner's death."""

import logging
import os
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tagstream.posts.errors import TagstreamError
from tagstream.replay.options import Pace
from tagstream.replay.replayer.sender import Progress, send
from tagstream.transport.broker import LocalBroker
from tagstream.transport.consuming.consumer import Topic
from tagstream.transport.settings import Cluster, Sending
from tests.support.kafka import Listed, is_running, kcat, local_broker, some_posts, take
from tests.support.programs import need, wait_for

POSTS = some_posts(3_000)
LOGIN = "org.apache.kafka.common.security.plain.PlainLoginModule required"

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
        "sasl.enabled.mechanisms": "PLAIN",
        "listener.name.secure.plain.sasl.jaas.config": f'{LOGIN} user_reader="hunter2";',
    }
    with local_broker(properties=properties, listeners={"SECURE": "SASL_SSL"}) as broker:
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


def test_a_frozen_broker_bounds_sending_and_fails_both_sides(own, topic):
    cluster, progress = Cluster(own.address, patience=1.5), Progress()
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


def test_killing_a_run_leaves_no_process_and_no_data(own, tmp_path):
    root, environment = Path(__file__).parents[3], os.environ | {"TMPDIR": str(tmp_path)}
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
