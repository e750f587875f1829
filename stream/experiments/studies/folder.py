"""A study's folder: its finished cells, and whether anything has changed since its last run."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import orjson

from tagstream.posts.errors import InputError
from tagstream.stream.experiments.studies import code
from tagstream.stream.experiments.studies.result import StudyResult
from tagstream.stream.findings.table import make_folder
from tagstream.stream.specs.studies import StudySpec

RESULT = "study.json"


class Folder:
    def __init__(self, path: Path, study: StudySpec) -> None:
        self.path, self._study = path, study
        self._data = [Path(one.file) for one in study.experiments if one.file]
        for data in self._data:
            if path.resolve().is_relative_to(data.resolve()):
                raise InputError(f"--output is within the dataset {data}: name another folder")
        make_folder(path / "cells")
        self._record = path / "cells" / "finished.json"
        self._last: dict[str, Any] = {}
        with suppress(FileNotFoundError, orjson.JSONDecodeError):
            self._last = orjson.loads(self._record.read_bytes())

    def cell(self, key: str) -> Path:
        return self.path / "cells" / f"{key}.json"

    def finished_result(self) -> StudyResult | None:
        """The last result, if the study, its data and code, and what it wrote are as they were."""
        stamp, files = self._last.get("stamp"), self._last.get("files", ())
        if not stamp or stamp["digest"] != self._digest(stamp["watched"]):
            return None
        if self._last["written"] != self._signatures(files):
            return None
        return StudyResult(orjson.loads((self.path / RESULT).read_bytes()) | {"ran": 0})

    def stamp(self, read: Sequence[os.stat_result], code_files: Iterable[Path]) -> Any:
        """The files that `finished_result` is to watch, with a hash of their present state.

        `read` has every file that reading opened, such as MovieLens's titles beside its tags.
        """
        if any(one.posts is not None for one in self._study.experiments):
            return None
        used = {(stat.st_dev, stat.st_ino) for stat in read}
        beside = [f for f in self._neighbours() if (f.stat().st_dev, f.stat().st_ino) in used]
        watched = [str(file.absolute()) for file in (*self._data, *beside, *code_files)]
        return {"watched": watched, "digest": self._digest(watched)}

    def finish(self, files: Sequence[str], stamp: Any) -> None:
        """Remove the tables and figures of an earlier run that this one did not write again."""
        for name in set(self._last.get("files", ())) - {*files}:
            if Path(name).parent.name in ("tables", "figures") and len(Path(name).parts) == 2:
                (self.path / name).unlink(missing_ok=True)
        record = {"stamp": stamp, "files": files, "written": self._signatures(files)}
        self._record.write_bytes(orjson.dumps(record))

    def _neighbours(self) -> list[Path]:
        folders = {data.parent for data in self._data if data.is_file()}
        return sorted(file for folder in folders for file in folder.iterdir() if file.is_file())

    def _signatures(self, files: Iterable[str]) -> str:
        cells = sorted(file.name for file in self._record.parent.iterdir() if file != self._record)
        return code.digest([cells, [code.signature(self.path / name) for name in files]])

    def _digest(self, watched: Iterable[str]) -> str:
        experiments = [one.to_dict() for one in self._study.experiments]
        signatures = [code.signature(Path(file)) for file in watched]
        names = [str(file) for file in (*self._neighbours(), self._study.code, Path.cwd())]
        return code.digest([experiments, signatures, names, code.versions()])
