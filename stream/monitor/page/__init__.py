"""The page, live or as a report: one HTML file that holds everything it needs."""

import base64
import hashlib
import re
from collections.abc import Mapping
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from string import Template
from typing import Any

import orjson

from tagstream.stream.monitor.measures.pulse import COLUMNS
from tagstream.stream.monitor.snapshot import Snapshot, Standing

RANKED = ("f1@5", "mrr@10", "map@10", "ndcg@10", "coverage")

_HERE = Path(__file__).parent
_LIBRARY = ("bokeh.min.js", "bokeh-api.min.js")
_SCRIPTS = ("text.js", "charts.js", "tables.js", "page.js")


def render(finished: bytes = b"null") -> bytes:
    """The live page or, given the `view` of a finished run, its report."""
    script, policy = _script()
    page = Template((_HERE / "page.html").read_text("utf-8")).substitute(
        policy=policy,
        style=(_HERE / "page.css").read_text("utf-8"),
        finished=finished.decode().replace("<", r"\u003c"),  # so that no text can end the element
        script=script,
    )
    return page.encode()


def view(snapshot: Snapshot | None, record: Mapping[str, Any] | None = None) -> bytes:
    """What the page shows, as JSON. `record` tells how to repeat the run."""
    if snapshot is None:
        return b"null"
    timings = snapshot.timings.to_dict()
    times = timings.pop("models")
    shown = vars(snapshot) | {
        "models": [_model(model) | times[name] for name, model in snapshot.models.items()],
        "partitions": None if snapshot.partitions is None else sorted(snapshot.partitions),
        "timings": timings,
        "pulse": dict(zip(COLUMNS, snapshot.pulse.T.round(6).tolist(), strict=True)),
        "record": record,
    }
    return orjson.dumps(shown, str, orjson.OPT_SERIALIZE_NUMPY)


def _model(model: Standing) -> dict[str, Any]:
    return vars(model) | {
        "total": model.total.means(RANKED) | {"scored": model.total.scored},
        "rolling": model.rolling.means(RANKED[:2]),
        "points": model.points.round(5),
    }


@cache
def _script() -> tuple[str, str]:
    """BokehJS and our own code, and a policy that lets nothing else run or load."""
    bokeh = distribution("bokeh")  # only its files are needed, and importing it is slow
    library = Path(str(bokeh.locate_file("bokeh/server/static/js")))
    paths = [*(library / name for name in _LIBRARY), *(_HERE / name for name in _SCRIPTS)]
    script = "\n;".join(path.read_text("utf-8") for path in paths)
    script = re.sub(r"<(?=/script|!--)", r"\\x3c", script)  # in a string, it would end the element
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return script, (
        f"default-src 'none'; script-src 'sha256-{digest}'; style-src 'unsafe-inline'; "
        "img-src data:; connect-src 'self'"
    )
