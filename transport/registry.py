"""A client for Confluent's schema registry API. No message here repeats a login."""

import base64
import logging
import re
import ssl
import time
import urllib.request
from collections.abc import Mapping, Sequence
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote

import orjson

from tagstream.posts.codecs import SetupError, TryLater
from tagstream.posts.codecs.framed import Schema
from tagstream.posts.durations import format_duration
from tagstream.posts.errors import InputError, TagstreamError
from tagstream.transport import security

_TIMEOUT = 5.0
_PAUSE = 0.5  # between two tries
_FORGET_UNKNOWN = 10.0  # seconds; a replica may hear of a new schema late
_LONGEST_ANSWER = 16 << 20
_MOST_REFERENCES = 1_000
_MEDIA_TYPE = "application/vnd.schemaregistry.v1+json"
_BUSY = (408, 429)
_UNKNOWN = range(40401, 40404)  # subject, version, schema
_USED_SETTINGS = re.compile(
    r"url|ssl_.*|basic_auth_user_info|bearer_auth_(token|logical_cluster|identity_pool_id)"
    r"|.*_credentials_source"  # which follows from the others
)

log = logging.getLogger(__name__)


class Registry:
    """`settings` are those of `properties.of_registry`. It may be away for `patience` seconds."""

    def __init__(
        self,
        servers: Sequence[str],
        login: str | None,
        settings: Mapping[str, str],
        patience: float,
    ) -> None:
        self._servers, self._patience = list(servers), patience
        self._headers = _authorization(login, settings)
        if unused := sorted(name for name in settings if not _USED_SETTINGS.fullmatch(name)):
            log.info(f"These settings of the schema registry are not used: {', '.join(unused)}.")
        handlers = []
        if any(server.startswith("https") for server in servers):
            handlers.append(urllib.request.HTTPSHandler(context=_tls_context(settings)))
        self._opener = urllib.request.build_opener(*handlers)
        self._schemas: dict[int, Schema] = {}
        self._unknown: set[int] = set()
        self._unknown_since = self._retry_at = 0.0
        self._away_since: float | None = None

    def schema(self, schema_id: int) -> Schema:
        """Raises `InputError` if there is none, and `TryLater` while the registry is away."""
        if schema := self._schemas.get(schema_id):
            return schema
        if time.monotonic() > self._unknown_since + _FORGET_UNKNOWN:
            self._unknown, self._unknown_since = set(), time.monotonic()
        is_possible = schema_id < 2**31 and schema_id not in self._unknown
        if not (found := is_possible and self._ask(f"schemas/ids/{schema_id}")):
            self._unknown.add(schema_id)
            raise InputError(f"the registry has no schema {schema_id}")
        references: dict[str, str] = {}
        self._add_references(found, references, set())
        schema = Schema(found.get("schemaType") or "AVRO", found["schema"], references)
        return self._schemas.setdefault(schema_id, schema)

    def register(self, subject: str, avro_schema: str) -> int:
        """The schema's id. Waits while the registry is away."""
        path, body = f"subjects/{quote(subject, safe='')}", {"schema": avro_schema}
        while True:
            try:  # looking it up needs no right to write
                found = self._ask(path, body) or self._ask(f"{path}/versions", body, "id")
                return int(found["id"])
            except TryLater:
                time.sleep(_PAUSE)

    def _add_references(self, found: Any, texts: dict[str, str], seen: set[str]) -> None:
        for reference in found.get("references") or ():
            name, subject, version = map(reference.get, ("name", "subject", "version"))
            if name in seen:
                continue
            seen.add(name)
            if len(seen) > _MOST_REFERENCES:
                raise InputError(f"its schema refers to more than {_MOST_REFERENCES:,} others")
            path = f"subjects/{quote(subject, safe='')}/versions/{version}?deleted=true"
            if not (other := self._ask(path)):
                raise InputError(f"its schema refers to one that the registry lacks: {subject}")
            self._add_references(other, texts, seen)
            texts[name] = other["schema"]

    def _ask(self, path: str, body: object = None, expected: str = "schema") -> Any:
        """The answer, which has the key `expected`, or `None` if the registry has no such thing."""
        if time.monotonic() < self._retry_at:
            raise TryLater(f"{self._name} is not answering")
        try:
            status, answer = self._exchange(path, body)
        except (OSError, HTTPException) as error:
            reason = getattr(error, "reason", None) if hasattr(error, "filename") else None
            cause = reason if isinstance(reason, Exception) else error
            if isinstance(cause, ssl.SSLError) and not isinstance(cause, ssl.SSLEOFError):
                hint = "check the settings schema.registry.ssl.*"
                raise SetupError(f"TLS with {self._name} failed ({cause.reason}): {hint}") from None
            raise self._away(str(cause)) from None
        if status >= 500 or status in _BUSY:
            raise self._away(f"HTTP {status}")
        self._away_since = None
        if status == 200 and expected in answer:
            return answer
        if status == 404 and answer.get("error_code") in _UNKNOWN and expected == "schema":
            return None
        if status in (401, 403):
            raise SetupError(
                f"{self._name} refuses access (HTTP {status}): check the login, which is "
                "USER:PASSWORD@ in its URL or the setting basic.auth.user.info"
            )
        if body and status in (409, 422):
            raise SetupError(f"{self._name} refuses the schema: {answer.get('message')}")
        raise SetupError(f"{self._name} does not answer like one (HTTP {status}): check its URL")

    def _exchange(self, path: str, body: object) -> tuple[int, dict[str, Any]]:
        data = orjson.dumps(body) if body else None
        headers = {"Accept": f"{_MEDIA_TYPE}, application/json", "Content-Type": _MEDIA_TYPE}
        request = urllib.request.Request(f"{self._servers[0]}/{path}", data, headers)
        for name, value in self._headers.items():
            request.add_unredirected_header(name, value)
        try:
            response = self._opener.open(request, timeout=_TIMEOUT)
        except HTTPError as error:
            response = error
        with response:
            content = response.read(_LONGEST_ANSWER)
            if 0 < len(content) < _LONGEST_ANSWER and getattr(response, "length", None):
                raise HTTPException("its answer broke off")
        try:
            answer = orjson.loads(content)
        except orjson.JSONDecodeError:
            answer = None
        return response.status, answer if isinstance(answer, dict) else {}

    def _away(self, cause: str) -> TagstreamError:
        now, name = time.monotonic(), self._name
        if self._away_since is None:
            self._away_since = now
            log.info(f"Waiting for {name}, which is not answering ({cause}).")
        self._retry_at = now + _PAUSE
        self._servers.append(self._servers.pop(0))
        if now - self._away_since < self._patience:
            return TryLater(f"{name} is not answering")
        return TagstreamError(
            f"{name} gave no answer for {format_duration(self._patience)}: {cause}"
        )

    @property
    def _name(self) -> str:
        return f"the schema registry at {self._servers[0]}"


def _authorization(login: str | None, settings: Mapping[str, str]) -> dict[str, str]:
    if login := login or settings.get("basic_auth_user_info"):
        return {"Authorization": f"Basic {base64.b64encode(login.encode()).decode()}"}
    if token := settings.get("bearer_auth_token"):
        headers = {
            "Authorization": f"Bearer {token}",
            "target-sr-cluster": settings.get("bearer_auth_logical_cluster", ""),
            "Confluent-Identity-Pool-Id": settings.get("bearer_auth_identity_pool_id", ""),
        }
        if not all(value.isascii() and value.isprintable() for value in headers.values()):
            raise InputError("the settings bearer.auth.* must be printable ASCII")
        return {name: value for name, value in headers.items() if value}
    return {}


def _tls_context(settings: Mapping[str, str]) -> ssl.SSLContext:
    checks_name = settings.get("ssl_endpoint_identification_algorithm", "https").lower()
    own = {**settings, "ssl_check_hostname": checks_name not in ("", "none")}
    own.pop("enable_ssl_certificate_verification", None)
    return security.tls_context(own, "the schema registry")
