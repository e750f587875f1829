"""A recommender behind HTTP."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Sequence
from pathlib import Path
from time import perf_counter_ns
from typing import TYPE_CHECKING, Any
from urllib.parse import SplitResult, urlsplit

from tagstream.models.adapters.base import Adapter, Answer, Query, Tags
from tagstream.models.adapters.messages import Template, headers_from_environment, read_tags
from tagstream.models.answers import CallFailed
from tagstream.models.parameters import choice, whole
from tagstream.posts.durations import parse_duration
from tagstream.posts.errors import InputError, TagstreamError

if TYPE_CHECKING:
    from tagstream.models.adapters.client import Client


class Service(Adapter):
    """A service's answers: `POST URL/predict` asks for a post's tags, and `URL/learn` gives them.

    Parameters
    ----------
    url
        Where the service is. Put it in parentheses if it holds a comma.
    timeout
        The longest wait for an answer.
    predict, learn
        Their paths below the URL. `learn=false` is for a service that is only asked.
    reset
        A path that empties the service. It is called before the first post.
    predict_body, learn_body
        A request's shape, as JSON or a file of it, such as `{"id": "$user", "n": "$top"}`.
    answer
        Where the tags are in an answer, such as `data.items.name`.
    headers, bearer
        The names of environment variables, with lines of `Name: value` or with a token.
    concurrency
        How many calls an evaluation may overlap.
    order
        Which learns must arrive in the stream's order: `all`, each `user`'s, or `none`.
    """

    name = "http"

    def __init__(
        self,
        url: str | None = None,
        timeout: float | str = "5s",
        predict: str = "/predict",
        learn: str | bool = "/learn",
        reset: str | None = None,
        predict_body: Any = None,
        learn_body: Any = None,
        answer: str = "tags",
        headers: str | None = None,
        bearer: str | None = None,
        concurrency: int = 8,
        order: str = "all",
    ) -> None:
        self._address = _parsed(url)
        self.url = self._address._replace(query="", fragment="").geturl()  # which may hold a key
        self.timeout, self.seconds_allowed = timeout, parse_duration(timeout)
        if not self.seconds_allowed:
            raise InputError("timeout must be above 0")
        self.predict, self.learn, self.reset = predict, "/learn" if learn is True else learn, reset
        self.predict_url = self._below("predict", predict)
        self.learn_url = None if learn is False else self._below("learn", self.learn)
        self._reset_url = None if reset is None else self._below("reset", reset)
        self.predict_body, self.learn_body, self.answer = predict_body, learn_body, str(answer)
        self.headers, self.bearer = headers, bearer
        self.concurrency = whole("concurrency", concurrency, 1, 256)
        self.order = choice("order", order, "all", "user", "none")
        if learn is False and (learn_body is not None or order != "all"):
            raise InputError("learn_body and order do nothing with learn=false")
        self._client: Client | None = None
        self._make_templates()
        headers_from_environment(headers, bearer)
        try:
            import tagstream.models.adapters.client  # noqa: F401
        except ImportError:
            raise InputError("it needs an extra: pip install 'tagstream[http]'") from None

    @property
    def client(self) -> "Client":
        """Opened when first needed. The very first time, the service is reset."""
        if self._client is None:
            from tagstream.models.adapters.client import Client

            headers = headers_from_environment(self.headers, self.bearer)
            self._client = Client(headers, self.seconds_allowed, self._address.scheme == "https")
        if self._reset_url:
            try:
                self._client.run(self._client.post(self._reset_url, b"{}"))
            except CallFailed as failure:
                self.close()
                raise TagstreamError(f"cannot reset {self.url}: {failure}") from None
            self._reset_url = None
        return self._client

    def begin(self, top: int, delay: float) -> None:
        super().begin(top, delay)
        _ = self.client

    def close(self) -> None:
        client, self._client = self._client, None
        if client:
            client.close()

    def learners(self) -> list[Any]:
        return [self] if self.learn_url else []

    def rank_many(self, xs: Sequence[Query]) -> list[Answer]:
        return [answer for answer, _ in self.timed_answers(xs)]

    def absorb_many(self, xs: Sequence[Query], ys: Sequence[Tags]) -> list[CallFailed]:
        return [failure for failure, _ in self.timed_learns(xs, ys) if failure]

    def timed_answers(self, xs: Sequence[Query]) -> list[tuple[Answer, int]]:
        """Each answer with the nanoseconds that it took."""
        client, bodies = self.client, [self.question.body(x, self.top) for x in xs]
        chains = [[row] for row in range(len(xs))]
        return client.run(self._overlap(lambda row: self.ask(client, bodies[row]), chains))

    def timed_learns(
        self, xs: Sequence[Query], ys: Sequence[Tags]
    ) -> list[tuple[CallFailed | None, int]]:
        """Each learn's failure, if any, and its nanoseconds. It returns when all are answered."""
        if not self.learn_url:
            return [(None, 0)] * len(xs)
        client, chains = self.client, defaultdict(list)
        bodies = [self.lesson.body(x, list(y)) for x, y in zip(xs, ys, strict=True)]
        for row, x in enumerate(xs):
            chains[{"all": 0, "user": x["user"], "none": row}[self.order]].append(row)
        send = self._overlap(lambda row: self.tell(client, bodies[row]), chains.values())
        return client.run(send)

    async def ask(self, client: "Client", body: bytes) -> Answer:
        try:
            return read_tags(await client.post(self.predict_url, body), self.answer, self.top)
        except CallFailed as failure:
            return failure.with_traceback(None)

    async def tell(self, client: "Client", body: bytes) -> CallFailed | None:
        """A learn that failed may yet have been taken, so it is not sent again."""
        assert self.learn_url
        try:
            await client.post(self.learn_url, body)
        except CallFailed as failure:
            return failure.with_traceback(None)
        return None

    def save(self, path: Path) -> None:
        """Only a service that learns nothing may be checkpointed, and that has no state."""

    def load(self, path: Path) -> None:
        self._reset_url = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_client": None, "question": None, "lesson": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._make_templates()

    def _make_templates(self) -> None:
        self.question = Template("predict_body", self.predict_body, "top")
        self.lesson = Template("learn_body", self.learn_body, "tags")

    def _below(self, parameter: str, path: object) -> str:
        """The URL of a path. The path `.` is the service's URL itself."""
        if not isinstance(path, str) or "://" in path:
            raise InputError(f"{parameter} must be a path below the url, such as /{parameter}")
        address, (path, _, query) = self._address, path.partition("?")
        if path != ".":
            address = address._replace(path=f"{address.path.rstrip('/')}/{path.lstrip('/')}")
        return address._replace(query="&".join(filter(None, [address.query, query]))).geturl()

    async def _overlap(
        self, call: Callable[[int], Awaitable[Any]], chains: Iterable[list[int]]
    ) -> list[tuple[Any, int]]:
        """Make each chain's calls in order, and several chains at once. Results are by row."""
        import asyncio

        done: dict[int, tuple[Any, int]] = {}
        left = list(chains)[::-1]

        async def work() -> None:
            while left:
                for row in left.pop():
                    started = perf_counter_ns()
                    done[row] = await call(row), perf_counter_ns() - started

        await asyncio.gather(*(work() for _ in left[: self.concurrency]))
        return [done[row] for row in range(len(done))]


def _parsed(url: object) -> SplitResult:
    try:
        address = urlsplit(url if isinstance(url, str) else "")
        is_sound = address.scheme in ("http", "https") and address.hostname and address.port != 0
    except ValueError:
        is_sound = False
    if not is_sound:
        raise InputError("give the service's address, as in http:url=http://127.0.0.1:8000")
    if "@" in address.netloc:
        raise InputError("a login in the url would show in process lists: use headers= or bearer=")
    return address
