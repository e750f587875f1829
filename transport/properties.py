"""Client settings as people keep them, turned into kafka-python's.

Java's names, librdkafka's and kafka-python's own are all understood. No message here ever
repeats a value, since any of them may be a secret.
"""

import logging
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tagstream.posts.errors import InputError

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
}
_FILES = ("ssl_cafile", "ssl_certfile", "ssl_keyfile", "ssl_crlfile")
_PROTOCOLS = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")

# What would lose, repeat or reorder posts, commit offsets or create topics, and what takes objects.
_NOT_SETTABLE = re.compile(
    r"bootstrap_servers|acks|retries|enable_idempotence|delivery_timeout_ms|max_in_flight.*"
    r"|transaction.*|group_.*|.*auto_.*|.*serializer|partition.*|max_request_size|api_version"
    r"|selector|kafka_client|ssl_context|socket_options|metric.*|.*_callback|.*_provider"
)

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
    """Keyword arguments for kafka-python's clients. Says which entries are left out."""
    if not entries:
        return {}
    from kafka import KafkaConsumer, KafkaProducer

    defaults = KafkaProducer.DEFAULT_CONFIG | KafkaConsumer.DEFAULT_CONFIG
    settings: dict[str, Any] = {}
    ignored = []
    for name, value in entries.items():
        if name == "sasl_jaas_config":
            settings |= _credentials(value)
        elif name == "ssl_endpoint_identification_algorithm":
            settings["ssl_check_hostname"] = value.lower() not in ("", "none")
        elif name in ("ssl_truststore_type", "ssl_keystore_type"):
            continue  # the file itself is checked
        elif name in defaults and not _NOT_SETTABLE.fullmatch(name):
            settings[name] = _typed(name, value, defaults[name])
        else:
            ignored.append(name)
    if ignored:
        log.info(f"These Kafka settings are not used: {', '.join(sorted(ignored))}.")
    _check(settings)
    return settings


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


def _credentials(jaas: str) -> dict[str, str]:
    options = {
        name: _unescaped(quoted) or single or bare
        for name, quoted, single, bare in _JAAS_OPTION.findall(jaas)
    }
    return {f"sasl_plain_{key}": options[key] for key in ("username", "password") if key in options}


def _typed(name: str, value: str, default: object) -> object:
    if isinstance(default, bool):
        if value.lower() not in ("true", "false"):
            raise InputError(f"the Kafka setting {name} must be true or false")
        return value.lower() == "true"
    if name.endswith(("_ms", "_bytes", "_size", "_records")):
        if not value.isdecimal():
            raise InputError(f"the Kafka setting {name} must be a whole number")
        return int(value)
    if name == "compression_type" and value == "none":
        return None
    return value.upper() if name in ("security_protocol", "sasl_mechanism") else value


def _check(settings: Mapping[str, Any]) -> None:
    protocol = settings.get("security_protocol", "PLAINTEXT")
    if protocol not in _PROTOCOLS:
        raise InputError(f"security.protocol must be one of {', '.join(_PROTOCOLS)}")
    if protocol.startswith("SASL") and "sasl_mechanism" not in settings:
        raise InputError(f"security.protocol {protocol} needs sasl.mechanism")
    for name in _FILES:
        if name in settings:
            try:
                content = Path(settings[name]).read_bytes()
            except OSError as error:
                raise InputError(f"the file in {name} cannot be read: {error.strerror}") from None
            if b"-----BEGIN" not in content:
                raise InputError(f"the file in {name} must be PEM; convert a JKS or PKCS12 store")
