"""A folder of numbered checkpoints, which one process holds at a time."""

import logging
import re
from pathlib import Path
from typing import Any, Self

from tagstream.models import archive
from tagstream.posts.errors import InputError

_KIND = "checkpoint"
_NAME = re.compile(r"checkpoint-(\d+)\.zip")

log = logging.getLogger(__name__)


class Folder:
    """Keeps the latest checkpoint and the last sound one before it, and touches no other file."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._sound: Path | None = None

    def __enter__(self) -> Self:
        from filelock import FileLock, Timeout

        try:
            self.path.mkdir(parents=True, exist_ok=True)
            self._lock = FileLock(self.path / "checkpoint.lock", thread_local=False)
            self._lock.acquire(blocking=False)
        except Timeout:
            raise InputError(f"{self.path} is in use by another process") from None
        except OSError as error:
            raise InputError(f"cannot keep checkpoints in {self.path}: {error.strerror}") from None
        for unfinished in self.path.glob(f"checkpoint-*.zip.*{archive.PARTIAL}"):
            unfinished.unlink()
        return self

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    def read(self) -> Any:
        """The latest checkpoint that is sound, or `None` if there has been none."""
        files = self._files()
        for number in sorted(files, reverse=True):
            try:
                saved = archive.read(files[number], _KIND)
            except archive.Damaged as error:
                if number == min(files):
                    advice = "no sound checkpoint is left, so empty the folder to start again"
                    raise InputError(f"{error}; {advice}") from None
                log.info(f"{error}. Falling back to the checkpoint before it.")
            else:
                self._sound = files[number]
                return saved
        return None

    def write(self, saved: Any) -> None:
        earlier = self._files()
        file = self.path / f"checkpoint-{max(earlier, default=0) + 1:08}.zip"
        archive.write(file, _KIND, saved)
        before, self._sound = self._sound, file
        for old in set(earlier.values()) - {before}:
            old.unlink()

    def _files(self) -> dict[int, Path]:
        matches = (_NAME.fullmatch(file.name) for file in self.path.iterdir())
        return {int(match[1]): self.path / match[0] for match in matches if match}
