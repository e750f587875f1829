"""Options from a file: TOML, or the JSON result of an earlier run."""

import json
import tomllib
from pathlib import Path
from typing import Any

from tagstream.posts.errors import InputError


def read_config(path: Path) -> dict[str, Any]:
    """The options in the file, by the keys that it gives them."""
    try:
        text = path.read_text("utf-8-sig")
        if not text.lstrip().startswith("{"):
            return tomllib.loads(text)
        found = json.loads(text)
    except OSError as error:
        raise InputError(str(error.strerror)) from None
    except ValueError as error:
        raise InputError(f"it is neither TOML nor a result in JSON: {error}") from None
    if not isinstance(found.get("spec"), dict):
        raise InputError('it is JSON, but no result with a "spec"; write options as TOML')
    pinned = {"fingerprint": found.get("fingerprint")} if "fingerprint" in found["spec"] else {}
    return dict(found["spec"] | pinned)
