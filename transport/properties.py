"""Client settings as people keep them, turned into kafka-python's.

Java's names, librdkafka's and kafka-python's own are all understood. No message here ever
repeats a value, since any of them may be a secret.
"""

import difflib
import logging
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tagstream.posts.errors import InputError
from tagstream.transport import security

ENVIRONMENT_PREFIX = "TAGSTREAM_CLIENT_"

_SYNONYMS = {
    "sasl_mechanisms": "sasl_mechanism",
    "sasl_username": "sasl_plain_username",
    "sasl_password": "sasl_plain_password",
    "ssl_ca_location": "ssl_cafile",
    "ssl_truststore_location": "ssl_cafile",
    "ssl_certificate_location": "ssl_certfile",
    "ssl_keystore_location": "ssl_certfile",
    "ssl_key_location": "ssl_keyfile",
    "ssl_key_password": "ssl_password",
    "ssl_crl_location": "ssl_crlfile",
    "ssl_truststore_certificates": "ssl_ca_pem",
    "ssl_keystore_certificate_chain": "ssl_certificate_pem",
    "ssl_keystore_key": "ssl_key_pem",
    "ssl_cipher_suites": "ssl_ciphers",
    "sasl_oauthbearer_client_credentials_client_id": "sasl_oauthbearer_client_id",
    "sasl_oauthbearer_client_credentials_client_secret": "sasl_oauthbearer_client_secret",
    "compression_codec": "compression_type",
    "queue_buffering_max_ms": "linger_ms",
    "fetch_wait_max_ms": "fetch_max_wait_ms",
    "fetch_message_max_bytes": "max_partition_fetch_bytes",
    "socket_send_buffer_bytes": "send_buffer_bytes",
    "socket_receive_buffer_bytes": "receive_buffer_bytes",
    "socket_timeout_ms": "request_timeout_ms",
}
_JAAS_NAMES = {
    "username": "sasl_plain_username",
    "password": "sasl_plain_password",
    "clientId": "sasl_oauthbearer_client_id",
    "clientSecret": "sasl_oauthbearer_client_secret",
    "scope": "sasl_oauthbearer_scope",
    "serviceName": "sasl_kerberos_service_name",
}
_CHOICES = {
    "security_protocol": ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"),
    "sasl_mechanism": security.MECHANISMS,
    "sasl_oauthbearer_method": ("oidc",),
    "compression_type": ("none", "gzip", "snappy", "lz4", "zstd"),
    "isolation_level": ("read_committed", "read_uncommitted"),
}

_IMPLIED = ("ssl_truststore_type", "ssl_keystore_type")  # the files themselves are checked

# A file that is shared with other programs has these. They are named in a notice.
_LEFT_OUT = re.compile(
    # What would lose, repeat or reorder posts, commit offsets or create topics.
    r"bootstrap_servers|metadata_broker_list|(request_required_)?acks|(message_send_max_)?retries"
    r"|enable_idempotence|(delivery|message)_timeout_ms|max_in_flight.*|transaction.*|group_.*"
    r"|.*auto_.*|partition.*|max_request_size|api_version.*"
    # What takes a class or an object.
    r"|.*serializer|interceptor_classes|selector|kafka_client|ssl_context|socket_options|metric.*"
    r"|.*_callback|.*_provider|config_providers.*|sasl_.*_class"
    # What tunes parts that are not used here.
    r"|max_block_ms|max_poll_records|consumer_timeout_ms|buffer_memory|default_api_timeout_ms"
    r"|queued?_.*|batch_num_messages|message_max_bytes|compression_.*level|retry_backoff_max_ms"
    r"|socket_(keepalive|nagle|connection).*|(topic_)?metadata_(max_idle|recovery|refresh).*"
    r"|enable_(partition_eof|metrics_push)|broker_(address|version).*|statistics_.*|debug|log_.*"
    r"|ssl_(enabled_)?protocols?|ssl_(trust|key)store_password|sasl_login_.*_(ms|seconds|factor)"
    r"|use_latest_version|specific_avro_reader"
)

_OF_THE_REGISTRY = re.compile(r"schema_registry_.*|basic_auth_.*|bearer_auth_.*")

_ENTRY = re.compile(r"([\w.-]+)\s*[=:\s]\s*(.*)")
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|.)")
_JAAS_OPTION = re.compile(r"""(\w+)\s*=\s*(?:"((?:\\.|[^"\\])*)"|'([^']*)'|([^\s;]+))""")

log = logging.getLogger(__name__)


def read(file: Path) -> dict[str, str]:
    """The entries of a Java properties file."""
    try:
        text = file.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
        raise InputError(f"{file}: {cause}") from None
    entries, continued = {}, ""
    for number, line in enumerate([*text.split("\n"), ""], 1):
        line, continued = continued + line.strip(), ""
        if not line or line[0] in "#!":
            continue
        if (len(line) - len(line.rstrip("\\"))) % 2:
            continued = line[:-1]
        elif match := _ENTRY.fullmatch(line):
            entries[_spelled(match[1])] = _unescaped(match[2])
        else:
            raise InputError(f"{file}, line {number}: expected NAME=VALUE")
    return entries


def from_environment(environment: Mapping[str, str]) -> dict[str, str]:
    return {
        _spelled(name.removeprefix(ENVIRONMENT_PREFIX)): value
        for name, value in environment.items()
        if name.startswith(ENVIRONMENT_PREFIX)
    }


def translate(entries: Mapping[str, str]) -> dict[str, Any]:
    """Settings for the clients. Each entry acts, is refused, or is named as left out."""
    if not entries:
        return {}
    from kafka import KafkaConsumer, KafkaProducer

    defaults = KafkaProducer.DEFAULT_CONFIG | KafkaConsumer.DEFAULT_CONFIG | security.DEFAULTS
    settings: dict[str, Any] = {}
    left_out: list[str] = []
    for name, value in entries.items():
        if name == "sasl_jaas_config":
            settings |= _login_settings(value, left_out)
        elif name == "ssl_endpoint_identification_algorithm":
            settings["ssl_check_hostname"] = value.lower() not in ("", "none")
        elif _LEFT_OUT.fullmatch(name):
            left_out.append(name)
        elif name in defaults:
            settings[name] = _typed(name, value, defaults[name])
        elif name not in _IMPLIED and not _OF_THE_REGISTRY.fullmatch(name):
            (nearest,) = difflib.get_close_matches(name, [*defaults, *_SYNONYMS], 1, 0)
            raise InputError(f"there is no Kafka setting {name} here; the nearest is {nearest}")
    if left_out:
        log.info(f"These Kafka settings are not used: {', '.join(sorted(left_out))}.")
    security.check(settings)
    return settings


def of_registry(entries: Mapping[str, str]) -> dict[str, str]:
    """The entries for the schema registry's client, without their common prefix."""
    return {
        _spelled(name.removeprefix("schema_registry_")): value
        for name, value in entries.items()
        if _OF_THE_REGISTRY.fullmatch(name)
    }


def _spelled(name: str) -> str:
    name = re.sub(r"[.-]", "_", name.lower())
    return _SYNONYMS.get(name, name)


def _unescaped(text: str) -> str:
    def character(match: re.Match[str]) -> str:
        code = match[1]
        if len(code) > 1:
            return chr(int(code[1:], 16))
        return {"n": "\n", "t": "\t", "r": "\r", "f": "\f"}.get(code, code)

    return _ESCAPE.sub(character, text)


def _login_settings(jaas: str, left_out: list[str]) -> dict[str, str]:
    """The settings in a Java login module's options. Adds the other options to `left_out`."""
    settings, extensions = {}, []
    for name, quoted, single, bare in _JAAS_OPTION.findall(jaas):
        value = _unescaped(quoted) or single or bare
        if name in _JAAS_NAMES:
            settings[_JAAS_NAMES[name]] = value
        elif name.startswith("extension_"):
            extensions.append(f"{name.removeprefix('extension_')}={value}")
        elif "options in sasl_jaas_config" not in left_out:  # a stray word may be a secret
            left_out.append("options in sasl_jaas_config")
    return settings | ({"sasl_oauthbearer_extensions": ",".join(extensions)} if extensions else {})


def _typed(name: str, value: str, default: object) -> object:
    if isinstance(default, bool):
        if value.lower() not in ("true", "false"):
            raise InputError(f"the Kafka setting {name} must be true or false")
        return value.lower() == "true"
    if name.endswith("_buffer_bytes") and value in ("-1", "0"):  # the system's own size
        return None
    if name.endswith(("_ms", "_bytes", "_size", "_records")):
        if not value.isdecimal() or int(value) >= 2**31:
            raise InputError(f"the Kafka setting {name} must be a whole number below 2^31")
        return int(value)
    if name in _CHOICES:
        for choice in _CHOICES[name]:
            if choice.lower() == value.lower():
                return None if choice == "none" else choice
        raise InputError(f"the Kafka setting {name} must be one of {', '.join(_CHOICES[name])}")
    return value
