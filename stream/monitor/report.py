"""A finished run as one self-contained HTML file."""

import logging
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from os import PathLike
from pathlib import Path

from tagstream.stream.evaluation import Evaluation
from tagstream.stream.findings.summary import tables
from tagstream.stream.findings.table import Table
from tagstream.stream.monitor import page
from tagstream.stream.monitor.monitor import Monitor
from tagstream.stream.monitor.page.view import View, has_only_synthetic_posts, shown_error
from tagstream.stream.monitor.redaction import redacted
from tagstream.stream.monitor.snapshot import Snapshot
from tagstream.stream.result import Result

log = logging.getLogger(__name__)


class Report(Monitor):
    """A monitor that also keeps the result. Real users' posts are in it only with `show_posts`."""

    result: Result | None = None

    def __init__(self, measures: Iterable[str] = (), show_posts: bool = False) -> None:
        super().__init__(measures)
        self.show_posts = show_posts

    def start(self, evaluation: Evaluation) -> None:
        super().start(evaluation)
        self.result = None

    def finish(self, evaluation: Evaluation, result: Result) -> None:
        super().finish(evaluation, result)
        self.result = result

    def html(self, command: str | None = None) -> bytes:
        snapshot, result = self._ended()
        with_posts = self.show_posts or has_only_synthetic_posts(snapshot)
        public = _public_text(snapshot, result, with_posts)
        settings = (f"{key}={value}" for key, value in result.settings.items())
        record = {
            "Command": command,
            "Data": snapshot.data,
            "Fingerprint": result.fingerprint and public(result.fingerprint),
            "Models": "  ".join(model.label for model in snapshot.models.values()),
            "Settings": public(", ".join(settings)),
        }
        printed = [
            _without_rows(table) if table.quotes_posts and not with_posts else table
            for table in (_rewritten(table, public) for table in tables(result).values())
        ]
        measure, *_ = result.settings.get("metrics") or [""]
        return page.report(View(with_posts, measure).of_report(snapshot), printed, record)

    def write(self, path: str | PathLike[str], command: str | None = None) -> bool:
        """Returns whether it did: a file that exists is not replaced by empty charts."""
        snapshot, _ = self._ended()
        is_empty = not any(len(model.points) for model in snapshot.models.values())
        file = Path(path)
        if is_empty and file.is_file() and file.stat().st_size:
            is_resumed = any(model.gaps for model in snapshot.models.values())
            cause = "the checkpoint holds no curves" if is_resumed else "no post was scored"
            log.warning(f"Left {path} as it was: {cause}, so the charts would be empty.")
            return False
        page.write(file, self.html(command))
        return True

    def _ended(self) -> tuple[Snapshot, Result]:
        if (snapshot := self.snapshot) is None or self.result is None:
            raise RuntimeError("the report is of a run, and none has ended yet")
        return snapshot, self.result


def _public_text(snapshot: Snapshot, result: Result, with_posts: bool) -> Callable[[str], str]:
    """Rewrites any text so that the models, the data and the error are as the page has them."""
    public = {name: model.label for name, model in snapshot.models.items()}
    public[result.data] = redacted(result.data)
    if result.error:
        public[result.error] = shown_error(result.error, with_posts)
    pattern = re.compile("|".join(map(re.escape, sorted(public, key=len, reverse=True))))
    return lambda text: pattern.sub(lambda found: public[found[0]], text)


def _without_rows(table: Table) -> Table:
    return replace(table, rows=[], notes=["It quotes users' posts, so it needs --show-posts."])


def _rewritten(table: Table, rewrite: Callable[[str], str]) -> Table:
    return replace(
        table,
        title=rewrite(table.title),
        columns=[replace(column, title=rewrite(column.title)) for column in table.columns],
        rows=[[rewrite(v) if isinstance(v, str) else v for v in row] for row in table.rows],
        notes=list(map(rewrite, table.notes)),
    )
