"""uvicorn's handling of a connection, with a limit on headers and one packet for an answer."""

import asyncio
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MOST_HEAD_BYTES = 65_536


class Connection(HttpToolsProtocol):
    """httptools alone would hold a request's line and headers, or its trailers, at any length."""

    _held = 0  # bytes received since the last part that went on to the application

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self.transport = _JoiningTransport(transport)  # type: ignore[assignment]

    def data_received(self, data: bytes) -> None:
        self._held += len(data)
        super().data_received(data)
        if self._held > MOST_HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response(f"The headers have over {MOST_HEAD_BYTES:,} bytes.")

    def on_body(self, body: bytes) -> None:
        self._held = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._held = 0
        super().on_message_complete()

    def on_response_complete(self) -> None:
        self.transport.write(b"")  # the answer to HEAD has no body to go with
        super().on_response_complete()


class _JoiningTransport:
    """Sends the head of a good answer together with its body, which spares a system call."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport, self._head = transport, b""
        self.is_closing = transport.is_closing

    def write(self, data: bytes) -> None:
        if data.startswith(b"HTTP/1.1 200"):
            self._head = data
        elif data or self._head:
            self._transport.write(self._head + data)
            self._head = b""

    def close(self) -> None:
        self.write(b"")
        self._transport.close()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)
