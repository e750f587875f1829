"""Setting up the monitor, server and report that `Watching` asks for."""

import logging
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING

from tagstream.posts.durations import format_duration
from tagstream.posts.errors import InputError, TagstreamError
from tagstream.posts.options import parse_address
from tagstream.stream.monitor.options import Watching

if TYPE_CHECKING:
    from tagstream.stream.monitor.server import Server
    from tagstream.stream.observer import Observer

log = logging.getLogger(__name__)


@contextmanager
def watching(
    options: Watching,
    command: str | None = None,
    usual: tuple[str, int] | None = None,
    measures: Iterable[str] = (),
) -> "Iterator[list[Observer]]":
    """Take the port and yield the observers. On leaving, write the report and then linger.

    Show the result within the block, so that it does not wait for the lingering. `command` goes
    in the report. Without `listen`, the `usual` address is taken, or another port if that is busy.
    `measures` are charted besides the usual ones.
    """
    if not (options.listen or usual):
        options.refuse("needs --listen", "linger")
        if not options.report:
            options.refuse("needs --listen or --report")
            yield []
            return
    with ExitStack() as stack:
        if server := _server(options, usual):
            stack.enter_context(server)
        if options.report:
            check_writable(options.report)
        from tagstream.stream.monitor.monitor import Monitor
        from tagstream.stream.monitor.report import Report

        monitor = Report(measures, options.show_posts) if options.report else Monitor(measures)
        if server:
            stack.enter_context(server.showing(monitor))
            log.info(f"Live page: {server.url}  Metrics: {server.url}/metrics")
            if not (server.shows_posts_to("") or server.token):
                log.info(
                    "Off loopback, the page shows posts only with TAGSTREAM_TOKEN or --show-posts."
                )
        try:
            yield [monitor]
        except BaseException as error:
            monitor.fail(error)
            raise
        finally:
            report = monitor if isinstance(monitor, Report) and monitor.result else None
            if report and options.report and report.write(options.report, command):
                log.info(f"Wrote the report to {options.report}.")
        if options.linger:
            with suppress(KeyboardInterrupt):
                span = format_duration(options.linger)
                log.info(f"Serving for another {span}; Ctrl-C ends that.")
                time.sleep(min(options.linger, 1e9))


def check_writable(report: Path) -> None:
    """Fail before the run, not after it."""
    if report.is_dir():
        raise InputError(f"cannot write {report}: it is a directory")
    try:
        if report.is_file() or not report.exists():
            TemporaryFile(dir=report.resolve().parent).close()
    except OSError as error:
        raise InputError(f"cannot write {report}: {error.strerror}") from None


def _server(options: Watching, usual: tuple[str, int] | None) -> "Server | None":
    if not (address := parse_address(options.listen) if options.listen else usual):
        return None
    from tagstream.stream.monitor.server import Server

    try:
        return Server(*address, options.show_posts)
    except TagstreamError:
        if options.listen:
            raise
        return Server(address[0], 0, options.show_posts)
