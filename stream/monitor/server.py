"""Serving a monitor's figures: `/metrics` for Prometheus, and the live page at `/`."""

import hmac
import ipaddress
import os
import re
import socket
import socketserver
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl

from prometheus_client import CollectorRegistry, MetricsHandler

from tagstream.posts.errors import InputError, TagstreamError
from tagstream.posts.options import LOOPBACK
from tagstream.stream.monitor import page
from tagstream.stream.monitor.exporter import Exporter
from tagstream.stream.monitor.page.view import View
from tagstream.stream.monitor.snapshot import Snapshot

if TYPE_CHECKING:
    from tagstream.stream.monitor.monitor import Monitor
    from tagstream.stream.serving.live import LiveService

TOKEN_VARIABLE = "TAGSTREAM_TOKEN"
PUSH_SECONDS = 1.0
_PARTING_SECONDS = 2.0


class Server(socketserver.ThreadingTCPServer):
    """Making one takes the port, so that a busy one is known before anything slow is done.

    Off loopback, users' posts go only to viewers who have the token, unless `show_posts` is set.
    """

    allow_reuse_address = sys.platform != "win32"  # where it would allow two on one port
    daemon_threads = True

    def __init__(self, host: str = LOOPBACK, port: int = 0, show_posts: bool = False) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            super().__init__((host, port), _Handler)
        except (OSError, TypeError) as error:  # the latter is for a name that cannot be encoded
            cause = getattr(error, "strerror", error)
            raise TagstreamError(f"cannot listen on {_joined(host, port)}: {cause}") from None
        self.monitor: Monitor | None = None
        self.registry = CollectorRegistry()
        self.registry.register(Exporter(self.snapshot))
        self.closing = threading.Event()
        self.viewers: set[threading.Thread] = set()
        self._host = host.lower()
        self._bound = ipaddress.ip_address(self.socket.getsockname()[0])
        self.is_loopback, self.show_posts = self._bound.is_loopback, show_posts
        self.token = os.environ.get(TOKEN_VARIABLE, "")

    @property
    def url(self) -> str:
        host = "localhost" if self._bound.is_unspecified else self._host
        return f"http://{_joined(host, self.socket.getsockname()[1])}"

    def snapshot(self) -> Snapshot | None:
        return self.monitor.snapshot if self.monitor else None

    @contextmanager
    def showing(self, monitor: "Monitor") -> Iterator[None]:
        """Serve for the duration. On leaving, open pages are sent the final figures."""
        self.monitor = monitor
        threading.Thread(target=self.serve_forever, args=[0.1], name="server", daemon=True).start()
        try:
            yield
        finally:
            self.closing.set()
            self.shutdown()
            for viewer in list(self.viewers):
                viewer.join(_PARTING_SECONDS)

    def shows_posts_to(self, token: str) -> bool:
        return self.is_loopback or self.show_posts or self.takes_questions_from(token)

    def takes_questions_from(self, token: str) -> bool:
        """As the service itself does: with the token if there is one, and else on loopback."""
        if not self.token:
            return self.is_loopback
        return hmac.compare_digest(token.encode(), os.fsencode(self.token))

    def answers_to(self, host_header: str) -> bool:
        """On loopback, a foreign name is a web site that has pointed its own name at us."""
        name = re.sub(r":\d+$", "", host_header).strip("[]").lower()
        return not self.is_loopback or name in ("localhost", self._host, str(self._bound))

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError | TimeoutError):
            super().handle_error(request, client_address)


@contextmanager
def serve(
    monitor: "Monitor", host: str = LOOPBACK, port: int = 0, show_posts: bool = False
) -> Iterator[str]:
    """Serve a monitor for the duration, and yield the address. Port 0 takes a free one."""
    with Server(host, port, show_posts) as server, server.showing(monitor):
        yield server.url


class _Handler(MetricsHandler):
    server: Server
    timeout = 30

    def do_GET(self) -> None:
        path, _, query = self.path.partition("?")
        if path == "/metrics":
            self.registry = self.server.registry
            super().do_GET()
        elif not self.server.answers_to(self.headers.get("Host", "")):
            self.send_error(HTTPStatus.FORBIDDEN, explain=f"Open {self.server.url} instead")
        elif path == "/":
            self._begin("text/html; charset=utf-8")
            self.wfile.write(page.live())
        elif path == "/events":
            self._push(dict(parse_qsl(query)))
        elif path == "/suggest" and (monitor := self.server.monitor) and monitor.service:
            self._suggest(monitor.service, dict(parse_qsl(query)))
        else:
            self.send_error(HTTPStatus.NOT_FOUND)

    def _begin(self, content_type: str, status: HTTPStatus = HTTPStatus.OK) -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Cache-Control", "no-store")
        self.send_header("X-Content-Type-Options", "nosniff")
        self.end_headers()

    def _token(self, asked: dict[str, str]) -> str:
        return asked.get("token") or self.headers.get("Authorization", "").removeprefix("Bearer ")

    def _suggest(self, service: "LiveService", asked: dict[str, str]) -> None:
        status, answer = HTTPStatus.FORBIDDEN, {"error": f"That needs the {TOKEN_VARIABLE}."}
        if self.server.takes_questions_from(self._token(asked)):
            try:
                answer = service.try_out(asked.get("user"), asked.get("text"))
                status = HTTPStatus.OK
            except InputError as error:
                status, answer = HTTPStatus.UNPROCESSABLE_ENTITY, {"error": str(error)}
        self._begin("application/json", status)
        self.wfile.write(page.to_json(answer))

    def _view(self, asked: dict[str, str]) -> View:
        token = self._token(asked)
        bounds = re.fullmatch(r"(\d{1,18})-(\d{1,18})", asked.get("period", ""))
        period = (int(bounds[1]), int(bounds[2])) if bounds else None
        return View(self.server.shows_posts_to(token), asked.get("measure", ""), period)

    def _push(self, asked: dict[str, str]) -> None:
        """Server-sent events: what the page shows, again and again, and a last time at the end."""
        view, may_ask = self._view(asked), self.server.takes_questions_from(self._token(asked))
        self.server.viewers.add(viewer := threading.current_thread())
        try:
            self._begin("text/event-stream")
            while True:
                is_last = self.server.closing.is_set()
                monitor = self.server.monitor
                run = view.of_live(self.server.snapshot(), monitor.error if monitor else None)
                if monitor and monitor.service:
                    run["served"] = {"model": monitor.service.name, "is_locked": not may_ask}
                retry = round(1000 * PUSH_SECONDS)
                self.wfile.write(b"retry: %d\ndata: %b\n\n" % (retry, page.to_json(run)))
                if is_last:
                    return
                self.server.closing.wait(PUSH_SECONDS)
        finally:
            self.server.viewers.discard(viewer)


def _joined(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
