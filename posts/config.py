"""Options from a file: TOML, or the JSON result of an earlier run."""

import json
import tomllib
from pathlib import Path
from typing import Any

from tagstream.posts.errors import InputError

NOT_REPEATED = (
    *("save_result", "save_model", "save_tables", "predictions", "junit", "report", "show_posts"),
    *("checkpoint", "checkpoint_every", "output_topic"),
)
"""Where a run wrote. A run that repeats its result must not write over any of that."""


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
    return {key: v for key, v in found["spec"].items() if key not in NOT_REPEATED} | pinned
