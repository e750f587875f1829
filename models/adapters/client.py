"""An HTTP client with an event loop on a thread of its own, so that it works in a notebook too."""

import asyncio
import atexit
import threading
from collections.abc import Coroutine, Mapping
from datetime import timedelta
from typing import Any, TypeVar
from urllib.parse import urlsplit

import uvloop
from pyreqwest.client import ClientBuilder
from pyreqwest.exceptions import DecodeError, RequestError

from tagstream.models.answers import CallFailed
from tagstream.posts.durations import format_duration
from tagstream.posts.errors import InputError

MAX_ANSWER_BYTES = 1 << 20

_IDLE = timedelta(seconds=1)  # less than servers keep a connection, so that none closes under us

_Result = TypeVar("_Result")


class Client:
    """Sends each request once: reqwest tries again only if it wrote none of it."""

    def __init__(self, headers: Mapping[str, str], timeout: float, has_tls: bool) -> None:
        self._timeout = timeout
        pool = ClientBuilder().default_headers(headers).follow_redirects(False).no_proxy()
        pool = pool.timeout(timedelta(seconds=min(timeout, 1e9))).pool_idle_timeout(_IDLE)
        try:  # plain HTTP meets no certificate, and must work on a system that has none
            self._pool = pool.danger_accept_invalid_certs(not has_tls).build()
        except ValueError:
            raise InputError("https needs the system's certificates, or SSL_CERT_FILE") from None
        self.loop = uvloop.new_event_loop()
        self._thread = threading.Thread(target=self.loop.run_forever, name="http", daemon=True)
        self._thread.start()
        atexit.register(self.close)

    def run(self, work: Coroutine[Any, Any, _Result]) -> _Result:
        """Have the loop do some work, and wait for it. Ctrl-C cancels it."""
        future = asyncio.run_coroutine_threadsafe(work, self.loop)
        try:
            return future.result()
        finally:
            future.cancel()

    async def post(self, url: str, body: bytes) -> bytes:
        """The body of a successful answer. The library's messages hold the URL, so none is kept."""
        try:
            async with self._pool.post(url).body_bytes(body).build_streamed() as response:
                answer = bytes(await response.body_reader.read(MAX_ANSWER_BYTES + 1) or b"")
        except TimeoutError:
            raise CallFailed("timeout", f"no answer in {format_duration(self._timeout)}") from None
        except RequestError as error:
            raise _failure(error) from None
        except ValueError:
            raise InputError("the service's url is not a valid one") from None
        if len(answer) > MAX_ANSWER_BYTES:
            raise CallFailed("malformed", "the answer is over the limit of 1 MiB")
        if not 200 <= (status := response.status) < 300:
            raise CallFailed(f"status {status}", f"{urlsplit(url).path} gave {status}")
        return answer

    def close(self) -> None:
        atexit.unregister(self.close)
        self.run(self._shut())
        self.loop.call_soon_threadsafe(self.loop.stop)
        self._thread.join()
        self.loop.close()

    async def _shut(self) -> None:
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)
        await self._pool.close()


def _failure(error: RequestError) -> CallFailed:
    """The first cause names the URL, and the last says what went wrong."""
    if isinstance(error, DecodeError):
        return CallFailed("malformed", "the answer is not whole HTTP")
    cause = (error.details["causes"] or [{"message": ""}])[-1]["message"]
    if not cause or "://" in cause:
        return CallFailed("connection", "the request could not be sent")
    return CallFailed("connection", cause[:1].lower() + cause[1:].partition(" (os error")[0])
