"""TLS and SASL from client settings. No message here repeats a value, which may be a secret."""

import os
import re
import ssl
import textwrap
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from tagstream.posts.errors import InputError

DEFAULTS = {
    "enable_ssl_certificate_verification": True,
    **dict.fromkeys(("ssl_ca_pem", "ssl_certificate_pem", "ssl_key_pem")),
    **dict.fromkeys(
        f"sasl_oauthbearer_{name}"
        for name in ("method", "token_endpoint_url", "client_id", "client_secret")
    ),
    **dict.fromkeys(("sasl_oauthbearer_scope", "sasl_oauthbearer_extensions")),
}
"""The settings that kafka-python does not have, under librdkafka's names."""

_PASSWORD = ("sasl_plain_username", "sasl_plain_password")
_NEEDED_SETTINGS = {
    "PLAIN": _PASSWORD,
    "SCRAM-SHA-256": _PASSWORD,
    "SCRAM-SHA-512": _PASSWORD,
    "OAUTHBEARER": ("sasl_oauthbearer_token_endpoint_url",),
    "AWS_MSK_IAM": (),
    "GSSAPI": (),
}
_NEEDED_PACKAGES = {"AWS_MSK_IAM": "botocore", "GSSAPI": "gssapi"}
MECHANISMS = tuple(_NEEDED_SETTINGS)

_FILES = ("ssl_cafile", "ssl_certfile", "ssl_keyfile", "ssl_crlfile")
_SYSTEM_CERTIFICATES = "probe"
_TLS_1_3_CIPHER = re.compile("TLS_(AES|CHACHA20)_")
_PEM_BLOCK = re.compile(r"(-----BEGIN [A-Z0-9 ]+-----)([\w\s+/=]+)(-----END [A-Z0-9 ]+-----)")


def check(settings: Mapping[str, Any]) -> None:
    """Raise if the settings cannot work, or if some would protect nothing."""
    protocol = settings.get("security_protocol", "PLAINTEXT")
    if "SASL" in protocol:
        _check_sasl(settings)
    for name in _FILES:
        _check_file(name, settings.get(name))
    for name in settings.keys() - {"ssl_check_hostname"}:
        for layer in ("SSL", "SASL"):
            if name.startswith(f"{layer.lower()}_") and layer not in protocol:
                raise InputError(f"the Kafka setting {name} needs a security.protocol with {layer}")
    client_objects(settings)


def client_objects(settings: Mapping[str, Any]) -> dict[str, Any]:
    """What kafka-python takes as objects. They are made anew in each process."""
    objects: dict[str, Any] = {}
    if "SSL" in settings.get("security_protocol", "") and not settings.get("ssl_context"):
        objects["ssl_context"] = tls_context(settings, "Kafka")
    if settings.get("sasl_oauthbearer_token_endpoint_url"):
        from tagstream.transport.oauth import Tokens

        objects["sasl_oauth_token_provider"] = Tokens(settings)
    return objects


def tls_context(settings: Mapping[str, Any], server: str) -> ssl.SSLContext:
    try:
        return _tls_context(settings)
    except (OSError, ValueError) as error:
        cause = getattr(error, "reason", None) or error
        raise InputError(f"the TLS settings for {server} cannot be used: {cause}") from None


def _check_sasl(settings: Mapping[str, Any]) -> None:
    mechanism = settings.get("sasl_mechanism")
    if mechanism is None:
        raise InputError(f"security.protocol {settings['security_protocol']} needs sasl.mechanism")
    for name in _NEEDED_SETTINGS[mechanism]:
        if name not in settings:
            spelled = name.replace("_plain", "").replace("_", ".")
            raise InputError(f"sasl.mechanism {mechanism} needs {spelled}")
    if (package := _NEEDED_PACKAGES.get(mechanism)) and not find_spec(package):
        raise InputError(f"sasl.mechanism {mechanism} needs a package: pip install {package}")


def _check_file(name: str, path: str | None) -> None:
    if not path or (name == "ssl_cafile" and (path == _SYSTEM_CERTIFICATES or Path(path).is_dir())):
        return
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"the file in {name} cannot be read: {error.strerror}") from None
    if b"-----BEGIN" not in content:
        raise InputError(f"the file in {name} must be PEM; convert a JKS or PKCS12 store")


def _tls_context(settings: Mapping[str, Any]) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    verify = settings.get("enable_ssl_certificate_verification", True)
    context.check_hostname = verify and settings.get("ssl_check_hostname", True)
    context.verify_mode = ssl.CERT_REQUIRED if verify else ssl.CERT_NONE
    _trust(context, settings.get("ssl_cafile"), settings.get("ssl_ca_pem"))
    if revoked := settings.get("ssl_crlfile"):
        context.load_verify_locations(revoked)
        context.verify_flags |= ssl.VERIFY_CRL_CHECK_LEAF
    if ciphers := settings.get("ssl_ciphers"):
        _allow_only(context, ciphers)
    with ExitStack() as stack:
        certificate, key = (
            stack.enter_context(_as_file(settings[inline]))
            if settings.get(inline)
            else settings.get(file)
            for inline, file in [
                ("ssl_certificate_pem", "ssl_certfile"),
                ("ssl_key_pem", "ssl_keyfile"),
            ]
        )
        if certificate:
            # With no password at all, OpenSSL would ask for one on the terminal.
            context.load_cert_chain(certificate, key, settings.get("ssl_password") or "")
        elif key:
            raise ValueError("there is a key, but no certificate")
    return context


def _trust(context: ssl.SSLContext, location: str | None, inline: str | None) -> None:
    if inline:
        context.load_verify_locations(cadata=_pem(inline))
    if location == _SYSTEM_CERTIFICATES or not (location or inline):
        context.load_default_certs()
    elif location and Path(location).is_dir():
        context.load_verify_locations(capath=location)
    elif location:
        context.load_verify_locations(location)


def _allow_only(context: ssl.SSLContext, ciphers: str) -> None:
    """OpenSSL takes its own names and Java's. Python cannot choose among those of TLS 1.3."""
    older = [name for name in re.split(r"[,:\s]+", ciphers) if not _TLS_1_3_CIPHER.match(name)]
    if older:
        context.set_ciphers(":".join(older))
    else:
        context.minimum_version = ssl.TLSVersion.TLSv1_3


def _pem(text: str) -> str:
    """With its line breaks, which a value that is continued over several lines has lost."""

    def block(match: re.Match[str]) -> str:
        lines = textwrap.wrap("".join(match[2].split()), 64)
        return "\n".join(["", match[1], *lines, match[3], ""])

    return _PEM_BLOCK.sub(block, text)


@contextmanager
def _as_file(pem: str) -> Iterator[str]:
    """Python loads a key only from a path. That of a pipe keeps it off the disk."""
    reading, writing = os.pipe()
    try:
        os.set_blocking(writing, False)  # what a pipe cannot hold is no certificate
        os.write(writing, _pem(pem).encode())
        os.close(writing)
        yield f"/dev/fd/{reading}"
    finally:
        os.close(reading)
