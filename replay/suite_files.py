"""The papers' experiments, as the study files in `suites/`. A replay needs only their protocols."""

from pathlib import Path

from tagstream.posts.config import read_config
from tagstream.replay.options import Protocol, ReadOptions

SUITE_FILES = {
    file.stem: file for file in sorted(Path(__file__).with_name("suites").glob("*.toml"))
}
SUITE_STUDIES = {name: read_config(file) for name, file in SUITE_FILES.items()}

_OF_TRAFFIC = Protocol.definitions() | ReadOptions.definitions()
SUITE_OPTIONS = {
    name: {key: value for key, value in study.items() if key in _OF_TRAFFIC}
    for name, study in SUITE_STUDIES.items()
}
