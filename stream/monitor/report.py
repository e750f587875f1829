"""A finished run as one self-contained HTML file."""

import platform
from datetime import UTC, datetime
from importlib.metadata import version
from os import PathLike
from pathlib import Path

from tagstream.stream.evaluation import Evaluation
from tagstream.stream.monitor import page
from tagstream.stream.monitor.monitor import Monitor
from tagstream.stream.result import Result


class Report(Monitor):
    """A monitor that also keeps what is needed to repeat the run."""

    result: Result | None = None

    def finish(self, evaluation: Evaluation, result: Result) -> None:
        super().finish(evaluation, result)
        self.result = result
        self._fingerprint = evaluation.source.fingerprint

    def html(self, command: str | None = None) -> bytes:
        if self.snapshot is None or self.result is None:
            raise RuntimeError("the report is of a run, and none has ended yet")
        record = {
            "Command": command,
            "Data": self.snapshot.data,
            "Fingerprint": self._fingerprint,
            "Models": "  ".join(model.label for model in self.snapshot.models.values()),
            "Settings": ", ".join(f"{key}={value}" for key, value in self.result.settings.items()),
            "Version": f"tagstream {version('tagstream')}, Python {platform.python_version()}",
            "Made": datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC"),
        }
        return page.render(page.view(self.snapshot, {k: v for k, v in record.items() if v}))

    def write(self, path: str | PathLike[str], command: str | None = None) -> None:
        from tagstream.replay.files.output import replacing  # brings in DuckDB

        with replacing(Path(path)) as file:
            file.write(self.html(command))
