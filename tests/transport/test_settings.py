import pytest

from tagstream.posts.errors import InputError
from tagstream.transport import security
from tagstream.transport.consuming.settings import parse_start
from tagstream.transport.settings import Cluster, Sending, topic_name

JAVA_STYLE = r"""
# a comment that ends in a backslash \
security.protocol = sasl_ssl
sasl.mechanism: PLAIN
sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required \
    username="reader" \
    password="hunter\\"2;x";
ssl.endpoint.identification.algorithm=
request.timeout.ms=20000
acks=0
enable.auto.commit=true
schema.registry.url=elsewhere
"""
SASL = "security.protocol=SASL_SSL\nsasl.mechanism="


def configured(tmp_path, text):
    (tmp_path / "client.properties").write_text(text)
    return Cluster.configured("127.0.0.1:9092", tmp_path / "client.properties")


def test_java_style_settings_are_translated_and_unsafe_ones_left_out(tmp_path):
    cluster = configured(tmp_path, JAVA_STYLE)
    assert cluster.settings == {
        "security_protocol": "SASL_SSL",
        "sasl_mechanism": "PLAIN",
        "sasl_plain_username": "reader",
        "sasl_plain_password": 'hunter"2;x',
        "ssl_check_hostname": False,
        "request_timeout_ms": 20_000,
    }
    assert "hunter" not in repr(cluster)


def test_the_environment_overrides_the_file(tmp_path, monkeypatch):
    monkeypatch.setenv("TAGSTREAM_CLIENT_SASL_PASSWORD", "007")
    cluster = configured(tmp_path, f"{SASL}PLAIN\nsasl_plain_password=old\nsasl.username=reader")
    assert cluster.settings["sasl_plain_password"] == "007"


def test_librdkafkas_names_act(tmp_path):
    text = "send.buffer.bytes=-1\nsocket.receive.buffer.bytes=65536\ncompression.codec=LZ4"
    assert configured(tmp_path, text).settings == {
        "send_buffer_bytes": None,
        "receive_buffer_bytes": 65_536,
        "compression_type": "lz4",
    }
    assert configured(tmp_path, "security.protocol=ssl\nssl.ca.location=probe").settings


@pytest.mark.parametrize(
    ("mechanism", "package"), [("AWS_MSK_IAM", "botocore"), ("GSSAPI", "gssapi")]
)
def test_a_mechanisms_missing_package_is_named(tmp_path, monkeypatch, mechanism, package):
    monkeypatch.setattr(security, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=f"pip install {package}"):
        configured(tmp_path, SASL + mechanism)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a=b\nhunter2", "line 2"),
        ("request.timeout.ms=hunter2", "whole number"),
        ("security.protocol=hunter2", "must be one of"),
        ("security.protocol=SASL_SSL", "needs sasl.mechanism"),
        ("sasl.pasword=hunter2", "the nearest is sasl_password"),
        ("sasl.password=hunter2", "needs a security.protocol with SASL"),
        ("compression.type=hunter2", "must be one of"),
        (f"{SASL}PLAIN\nsasl.password=hunter2", "needs sasl.username"),
        (f"{SASL}OAUTHBEARER", "needs sasl.oauthbearer.token.endpoint.url"),
        ("security.protocol=SSL\nssl.ca.pem=hunter2", "TLS settings"),
        ("security.protocol=SSL\nssl.key.pem=hunter2", "no certificate"),
        ("security.protocol=SSL\nssl.cipher.suites=hunter2", "TLS settings"),
        ("ssl.ca.location=hunter2", "cannot be read"),
        (f"ssl.truststore.location={pytest.__file__}", "must be PEM"),
    ],
)
def test_a_bad_setting_is_named_without_its_value(tmp_path, text, message):
    with pytest.raises(InputError, match=message) as caught:
        configured(tmp_path, text)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    "make",
    [
        lambda: Cluster("reader:hunter2@127.0.0.1:9092"),
        lambda: Cluster("127.0.0.1:99999"),
        lambda: topic_name("two words"),
        lambda: Sending(pack=0),
        lambda: Sending(append=True, resume=True),
        lambda: parse_start("yesterday"),
    ],
)
def test_bad_options_are_refused(make):
    with pytest.raises(InputError) as caught:
        make()
    assert "hunter2" not in str(caught.value)


def test_a_start_time_is_a_date_or_seconds_or_a_time_ago():
    assert parse_start("1970-01-02") == parse_start("1970-01-02T01:00+01:00") == 86_400
    assert parse_start("86400") == 86_400
    assert parse_start("1h") - parse_start("2h") == pytest.approx(3_600, abs=30)
