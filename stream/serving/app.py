"""The HTTP interface, as a bare ASGI application. A framework would take most of the time."""

import hmac
import logging
import re
from collections.abc import Awaitable, Callable, Collection
from typing import Any

import orjson

from tagstream.posts.errors import InputError
from tagstream.posts.post import MAX_LINE_BYTES
from tagstream.stream.serving.openapi import description
from tagstream.stream.serving.suggester import Suggester

Message = dict[str, Any]
Receive = Callable[[], Awaitable[Message]]

_JSON = (b"content-type", b"application/json")
_METHODS = {"/predict": "POST", "/healthz": "GET", "/readyz": "GET", "/openapi.json": "GET"}
_PORT = re.compile(rb":\d+$")

log = logging.getLogger(__name__)


class _Refusal(Exception):
    def __init__(self, status: int, cause: str, *headers: tuple[bytes, bytes]) -> None:
        self.status, self.cause, self.headers = status, cause, headers


class App:
    """With a `token`, `/predict` needs it. Without, it answers only to the names in `hosts`."""

    def __init__(self, token: bytes, hosts: Collection[bytes]) -> None:
        self.suggester: Suggester | None = None
        """Until it is set, the service is alive but not ready."""
        self.progress: Callable[[], Message] = dict
        """What `/readyz` adds about the stream that the model follows."""
        self._token, self._hosts = token, hosts
        self._last_host: bytes | None = None  # that was allowed

    async def __call__(
        self, scope: Message, receive: Receive, send: Callable[[Message], Awaitable[None]]
    ) -> None:
        status, headers = 200, [_JSON]
        try:
            if scope["path"] == "/predict" and scope["method"] == "POST":
                self._admit(dict(scope["headers"]))
                answer = self._predict(await _body(receive))
            else:
                answer = self._describe(scope["method"], scope["path"])
        except _Refusal as refusal:
            status, answer = refusal.status, {"error": refusal.cause}
            headers += refusal.headers
        body = orjson.dumps(answer)
        headers.append((b"content-length", b"%d" % len(body)))
        await send({"type": "http.response.start", "status": status, "headers": headers})
        await send({"type": "http.response.body", "body": body})

    def _admit(self, headers: dict[bytes, bytes]) -> None:
        if self._token:
            scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
            if scheme.lower() != b"bearer" or not hmac.compare_digest(token, self._token):
                cause = "send the server's TAGSTREAM_TOKEN as `Authorization: Bearer ...`"
                raise _Refusal(401, cause, (b"www-authenticate", b"Bearer"))
        elif (host := headers.get(b"host", b"")) != self._last_host:
            # On loopback, a foreign name is a web site that has pointed its own name at us.
            if _PORT.sub(b"", host).strip(b"[]").lower() not in self._hosts:
                raise _Refusal(403, "another Host than localhost needs TAGSTREAM_TOKEN to be set")
            self._last_host = host
        if int(headers.get(b"content-length", 0)) > MAX_LINE_BYTES:
            raise _too_large()

    def _predict(self, body: bytes | bytearray) -> Message:
        suggester = self._ready()
        try:
            request = orjson.loads(body)
        except orjson.JSONDecodeError as error:
            raise _Refusal(400, f"the request is not JSON: {error}") from None
        try:
            return suggester.suggest(request)
        except InputError as error:
            raise _Refusal(422, str(error)) from None
        except Exception:
            log.exception("The model failed on a request.")
            raise _Refusal(500, "the model failed; the server's log has the cause") from None

    def _describe(self, method: str, path: str) -> Message:
        if path not in _METHODS:
            hint = "; this service learns only from a topic" if path == "/learn" else ""
            raise _Refusal(404, f"the paths are {', '.join(_METHODS)}{hint}")
        if (allowed := _METHODS[path]) != method.replace("HEAD", "GET"):
            raise _Refusal(405, f"{path} takes {allowed}", (b"allow", allowed.encode()))
        if path == "/readyz":
            self._ready()
            return {"status": "ok", **self.progress()}
        return description() if path == "/openapi.json" else {"status": "ok"}

    def _ready(self) -> Suggester:
        if self.suggester is None:
            raise _Refusal(503, "the model is still being loaded", (b"retry-after", b"1"))
        return self.suggester


async def _body(receive: Receive) -> bytes | bytearray:
    message = await receive()
    body: bytes | bytearray = message.get("body", b"")
    if message.get("more_body"):
        body = bytearray(body)
        while message.get("more_body") and len(body) <= MAX_LINE_BYTES:
            message = await receive()
            body += message.get("body", b"")
    if len(body) > MAX_LINE_BYTES:
        raise _too_large()
    return body


def _too_large() -> _Refusal:
    """The connection stays open, or a client that is still sending would never read this."""
    return _Refusal(413, f"the request is larger than the limit of {MAX_LINE_BYTES:,} bytes")
