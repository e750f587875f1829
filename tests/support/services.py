"""One rule for recommending: in process, behind FastAPI, and in a server that misbehaves."""

import asyncio
import threading
from collections import Counter, defaultdict
from contextlib import contextmanager

from aiohttp import web


class Rule:
    """The user's tags and the latest post's, by count. It shows any learn that is out of order."""

    def __init__(self):
        self.counts, self.latest = defaultdict(Counter), []

    def predict_one(self, x):
        counts = self.counts[x["user"]] + Counter(self.latest)
        return sorted(counts, key=lambda tag: (-counts[tag], tag))

    def learn_one(self, x, y):
        self.counts[x["user"]].update(y)
        self.latest = y


class Mock:
    """Serves `Rule` on loopback. `await fault(path, number)` may wait, or give another response."""

    def __init__(self, fault=None, tls=None):
        self.rule, self.fault, self.tls, self.port = Rule(), fault, tls, 0
        self.requests, self.numbers = [], Counter()
        self.open = self.most_open = 0

    @property
    def url(self):
        return f"{'https' if self.tls else 'http'}://127.0.0.1:{self.port}"

    def bodies(self, path):
        return [body for request, body in self.requests if request.path == path]

    async def handle(self, request):
        body, path = await request.json(), request.path
        self.requests.append((request, body))
        self.numbers[path] += 1
        self.open += 1
        self.most_open = max(self.most_open, self.open)
        try:
            if self.fault and (other := await self.fault(request, self.numbers[path])) is not None:
                return other
        finally:
            self.open -= 1
        if path == "/predict":
            return web.json_response({"tags": self.rule.predict_one(body)[: body["top"]]})
        if path == "/reset":
            self.rule = Rule()
        else:
            self.rule.learn_one(body, body["tags"])
        return web.Response(status=204)

    @contextmanager
    def running(self):
        """Entered again, it is on the same port and knows what it knew."""

        async def start():
            runner = web.ServerRunner(web.Server(self.handle), shutdown_timeout=0.01)
            await runner.setup()
            site = web.TCPSite(runner, "127.0.0.1", self.port, ssl_context=self.tls, backlog=1024)
            await site.start()
            self.port = runner.addresses[0][1]
            return runner

        async def stop():
            await runner.cleanup()
            left = asyncio.all_tasks() - {asyncio.current_task()}
            for task in left:
                task.cancel()
            await asyncio.gather(*left, return_exceptions=True)

        loop = asyncio.new_event_loop()
        runner = loop.run_until_complete(start())
        thread = threading.Thread(target=loop.run_forever)
        thread.start()
        try:
            yield self
        finally:
            asyncio.run_coroutine_threadsafe(stop(), loop).result()
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            loop.close()
