"""Reading the posts that a spec names, and sending them to Kafka in one call."""

import logging
import os
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Any, TypeVar

from tagstream import replay
from tagstream.posts.errors import InputError
from tagstream.posts.options import parse_address
from tagstream.posts.source import Source
from tagstream.replay.protocol import with_roles
from tagstream.replay.signals import deferred
from tagstream.replay.spec import DataSpec, ReplaySpec

Posts = Any
"""A `Source`, or anything that `replay.read` takes: a path, a table, or posts in memory."""

_Spec = TypeVar("_Spec", bound=DataSpec)

log = logging.getLogger(__name__)


def spec_for(kind: type[_Spec], posts: Posts, options: dict[str, Any]) -> tuple[_Spec, Posts]:
    """The spec of a call from Python, and the posts unless they are a path, which it then holds."""
    if isinstance(posts, str | os.PathLike):
        return kind.of(file=posts, **options), None
    return kind.of(**options), posts


def open_posts(spec: DataSpec, posts: Posts = None) -> Source:
    """`posts`, or else those of the spec's file, under the spec's reading options."""
    if posts is None and spec.file is None:
        raise InputError("name a FILE of posts")
    spec.protect()
    if not isinstance(posts, Source) or spec.reading.given().keys() - {"seed"}:
        posts = replay.read(str(spec.file) if posts is None else posts, spec.reading)
    source: Source = posts
    spec.protect(source.inputs)
    return source


def send(posts: Posts = None, **options: Any) -> dict[str, Any]:
    """Replay posts into a topic, with the options of `tagstream replay`, and return its `--json`.

    It returns only if every post that was sent was acknowledged. After Ctrl-C, `finished` is false.
    """
    return send_spec(*spec_for(ReplaySpec, posts, options))


def send_spec(
    spec: ReplaySpec, posts: Posts = None, show: Callable[[dict[str, Any]], object] = id
) -> dict[str, Any]:
    """`show` is given the outcome before any lingering."""
    from tagstream.replay.replayer import sender

    cluster, topic = spec.kafka.existing()
    progress, stop = sender.Progress(), threading.Event()
    with ExitStack() as stack:
        if spec.listen:
            from tagstream.replay.replayer.exporter import exported

            host, port = parse_address(spec.listen)
            port = stack.enter_context(exported(progress, host, port))
            log.info(f"Serving http://{host}:{port}/metrics")
        if spec.own_rows.original:
            from tagstream.replay.replayer.original.source import original_rows

            if isinstance(posts, Source):
                raise InputError("--original needs the file or table itself, not its posts")
            reading = replace(spec.reading, keeps_originals=True)
            dataset: Any = open_posts(replace(spec, reading=reading), posts)
            source: Source = original_rows(dataset, spec.own_rows, spec.pace, cluster, topic)
        else:
            source = with_roles(open_posts(spec, posts), spec.protocol)
        if source.settle or spec.reading.fields.settle:
            raise InputError("--settle is not for `replay`: its reader would see the tags early")
        with deferred(stop.set):
            sender.send(source, cluster, topic, spec.pace, spec.sending, progress, stop)
        outcome = {
            "topic": topic,
            "sent": progress.sent,
            "acknowledged": progress.acknowledged,
            "rejected": source.rejected,
            "synthetic": source.synthetic,
            "finished": progress.finished,
        }
        show(outcome)
        if progress.finished:
            with suppress(KeyboardInterrupt):
                time.sleep(min(spec.linger, 1e9))
    return outcome
