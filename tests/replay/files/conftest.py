import pytest

from tagstream.replay.files import lines, ordering


@pytest.fixture
def file(tmp_path):
    """Makes a file from text or bytes."""

    def make(content, name="posts.csv"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return make


@pytest.fixture(params=["small", "large"])
def any_size(request, monkeypatch):
    """Runs a test again as if its file were large: in many blocks, and sorted by DuckDB."""
    if request.param == "large":
        monkeypatch.setattr(lines, "BLOCK_BYTES", 256)
        monkeypatch.setattr(ordering, "SORT_IN_MEMORY", 0)
        monkeypatch.setattr(ordering, "CHUNK", 16)


@pytest.fixture
def notices(caplog, monkeypatch):
    """What the library has told the user."""
    import logging

    monkeypatch.setattr(logging.getLogger("tagstream"), "propagate", True)
    monkeypatch.setattr(logging.getLogger("tagstream"), "handlers", [])
    caplog.set_level(logging.INFO, "tagstream")
    return caplog
