"""An HTTP client on an event loop and a thread of its own.

The loop never pauses, so it sees at once when a service closes an idle connection.
"""

import asyncio
import atexit
import os
import threading
from collections.abc import Coroutine, Mapping
from typing import Any, TypeVar

import aiohttp
import uvloop
from yarl import URL

from tagstream.models.answers import CallFailed
from tagstream.posts.durations import format_duration

MAX_ANSWER_BYTES = 1 << 20

_IDLE_SECONDS = 1.0  # less than servers commonly keep a connection, so that none closes under us

_Result = TypeVar("_Result")


class Client:
    """Sends each request once: aiohttp repeats no POST, and redirects are not followed."""

    def __init__(self, headers: Mapping[str, str], timeout: float) -> None:
        self._timeout = timeout
        self._urls: dict[str, URL] = {}
        self.loop = uvloop.new_event_loop()
        self._thread = threading.Thread(target=self.loop.run_forever, name="http", daemon=True)
        self._thread.start()
        self._session = self.run(self._open(headers))
        atexit.register(self.close)

    def run(self, work: Coroutine[Any, Any, _Result]) -> _Result:
        """Have the loop do some work, and wait for it. Ctrl-C cancels it."""
        future = asyncio.run_coroutine_threadsafe(work, self.loop)
        try:
            return future.result()
        finally:
            future.cancel()

    async def post(self, url: str, body: bytes) -> bytes:
        """The body of a successful answer. aiohttp's messages hold the URL, so none is kept."""
        target = self._urls.get(url) or self._urls.setdefault(url, URL(url))
        try:
            async with self._session.post(target, data=body, allow_redirects=False) as response:
                answer, content = b"", response.content
                while not content.at_eof():
                    answer += await content.readany()
                    if len(answer) > MAX_ANSWER_BYTES:
                        raise CallFailed("malformed", "the answer is over the limit of 1 MiB")
        except TimeoutError:
            raise CallFailed("timeout", f"no answer in {format_duration(self._timeout)}") from None
        except aiohttp.ClientSSLError:
            raise CallFailed("connection", "TLS failed, or the certificate is untrusted") from None
        except aiohttp.ClientConnectorDNSError:
            raise CallFailed("connection", "the host's name was not found") from None
        except (aiohttp.ClientConnectionError, OSError) as error:
            code = getattr(error, "errno", None)
            detail = os.strerror(code).lower() if code else "the service closed the connection"
            raise CallFailed("connection", detail) from None
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError):
            raise CallFailed("malformed", "the answer is not whole HTTP") from None
        if not 200 <= response.status < 300:
            raise CallFailed(f"status {response.status}", f"{target.path} gave {response.status}")
        return answer

    def close(self) -> None:
        atexit.unregister(self.close)
        self.run(self._shut())
        self.loop.call_soon_threadsafe(self.loop.stop)
        self._thread.join()
        self.loop.close()

    async def _open(self, headers: Mapping[str, str]) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_IDLE_SECONDS),
            headers=headers,
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(self._timeout, ceil_threshold=float("inf")),
        )

    async def _shut(self) -> None:
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)
        await self._session.close()
