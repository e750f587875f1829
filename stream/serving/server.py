"""Running the application on uvicorn, on a thread of its own."""

import ipaddress
import logging
import os
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike

from tagstream.models.registry import Model, require_model, spec_of
from tagstream.models.storage import load
from tagstream.posts.errors import InputError, TagstreamError
from tagstream.posts.options import parse_address
from tagstream.stream.monitor.server import TOKEN_VARIABLE
from tagstream.stream.serving.app import App
from tagstream.stream.serving.suggester import Suggester

try:
    import uvicorn

    from tagstream.stream.serving.connection import Connection
except ImportError:
    raise InputError("serving needs an extra: pip install 'tagstream[serve]'") from None

_IDLE_SECONDS = 75  # longer than clients and load balancers keep a connection, so they end it
_PARTING_SECONDS = 2

log = logging.getLogger(__name__)


@contextmanager
def serve(
    model: Model | str | PathLike[str], listen: str | int = 0, *, keep_hashtags: bool = False
) -> Iterator[str]:
    """Answer from a model, or from a saved one's file, for the duration. Yields the URL.

    `listen` is `[HOST:]PORT`, and port 0 takes a free one.
    """
    with listening(str(listen)) as (app, url):
        served = load(model) if isinstance(model, str | PathLike) else model
        require_model(served, "the model to serve")
        app.suggester = Suggester(served, keep_hashtags)
        log.info(f"Serving {spec_of(served)} at {url}/predict")
        yield url


@contextmanager
def listening(address: str) -> Iterator[tuple[App, str]]:
    """An application that has no model yet, and its URL. Leaving finishes the open requests."""
    host, port = parse_address(address)
    token = os.fsencode(os.environ.get(TOKEN_VARIABLE, "").strip())
    with _bound(address, bool(token)) as listener:
        bound, port = listener.getsockname()[:2]
        app = App(token, {name.lower().encode() for name in ("localhost", host, bound)})
        config = uvicorn.Config(
            app,
            http=Connection,
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=_IDLE_SECONDS,
            timeout_graceful_shutdown=_PARTING_SECONDS,
        )
        server = uvicorn.Server(config)
        # The event loop closes the socket that it is given.
        thread = threading.Thread(target=server.run, args=[[listener.dup()]], daemon=True)
        thread.start()
        try:
            host = "localhost" if ipaddress.ip_address(bound).is_unspecified else host
            yield app, f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        finally:
            server.should_exit = True
            thread.join(2 * _PARTING_SECONDS)


def _bound(address: str, has_token: bool) -> socket.socket:
    host, port = parse_address(address)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        found = str(socket.getaddrinfo(host, port, family, socket.SOCK_STREAM)[0][4][0])
        if not (has_token or ipaddress.ip_address(found).is_loopback):
            raise InputError(
                f"{address} is off loopback, and suggestions show what users have tagged, "
                f"so set {TOKEN_VARIABLE} to a secret that clients must send"
            )
        return socket.create_server((found, port), family=family)
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", error)
        raise TagstreamError(f"cannot listen on {address}: {cause}") from None
