"""The page, live or as a report: one HTML file that holds everything it needs."""

import base64
import hashlib
import platform
import re
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from functools import cache
from html import escape
from importlib.metadata import distribution, version
from pathlib import Path
from string import Template
from typing import Any

import orjson

from tagstream.stream.findings.table import Table

_HERE = Path(__file__).parent
_LIBRARY = ("bokeh.min.js", "bokeh-api.min.js")
_RUN_SCRIPTS = ("accuracy.js", "health.js", "posts.js", "trying.js", "run.js")
_ENDINGS = {
    "finished": "The run has ended",
    "interrupted": "The run has ended: interrupted",
    "failed": "The run has failed",
}


def live() -> bytes:
    body = _fill("run.html", status="Connecting", error="", cards="", needs="This page needs")
    return assemble("tagstream", body, None, _RUN_SCRIPTS)


def report(
    run: Mapping[str, Any], tables: Iterable[Table], record: Mapping[str, str | None]
) -> bytes:
    """The page of a run that has ended. Its status, tables and record need no JavaScript."""
    body = _fill(
        "run.html",
        status=_ENDINGS[run["status"]],
        error=escape(run["error"] or ""),
        cards="".join([*map(table_card, tables), record_card(record)]),
        needs="The charts need",
    )
    return assemble(f"{run['data']} · tagstream", body, {**run, "record": record}, _RUN_SCRIPTS)


def assemble(title: str, body: str, data: Any, scripts: tuple[str, ...]) -> bytes:
    """`body` is HTML. The scripts find `data` as `EMBEDDED`."""
    script, policy = _script(scripts)
    return _fill(
        "page.html",
        title=escape(title),
        policy=policy,
        style=(_HERE / "page.css").read_text("utf-8"),
        body=body,
        finished=to_json(data).decode().replace("<", r"\u003c"),  # so no text can end the element
        script=script,
    ).encode(errors="replace")


def table_card(table: Table) -> str:
    text_columns = min(table.text_columns, 6)
    return f'<section class="card printed text{text_columns}" tabindex="0">{table.html()}</section>'


def record_card(record: Mapping[str, str | None]) -> str:
    """What is needed to repeat a run, with the version and the date."""
    facts = dict(record) | {
        "Version": f"tagstream {version('tagstream')}, Python {platform.python_version()}",
        "Made": datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC"),
    }
    items = "".join(f"<dt>{escape(k)}</dt><dd>{escape(v)}</dd>" for k, v in facts.items() if v)
    return f'<section class="card"><h2>To repeat this</h2><dl id="record">{items}</dl></section>'


def to_json(data: Any) -> bytes:
    return orjson.dumps(data, lambda array: array.tolist(), orjson.OPT_SERIALIZE_NUMPY)


def write(path: Path, html: bytes) -> None:
    from tagstream.replay.files.output import replacing  # brings in DuckDB

    with replacing(path) as file:
        file.write(html)


def _fill(template: str, **values: str) -> str:
    return Template((_HERE / template).read_text("utf-8")).substitute(values)


@cache
def _script(own: tuple[str, ...]) -> tuple[str, str]:
    """BokehJS and our own code, and a policy that lets nothing else run or load."""
    bokeh = distribution("bokeh")  # only its files are needed, and importing it is slow
    library = Path(str(bokeh.locate_file("bokeh/server/static/js")))
    paths = [library / name for name in _LIBRARY]
    paths += [_HERE / name for name in ("text.js", "charts.js", *own)]
    script = "\n;".join(path.read_text("utf-8") for path in paths)
    script = re.sub(r"<(?=/script|!--)", r"\\x3c", script)  # in a string, it would end the element
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return script, (
        f"default-src 'none'; script-src 'sha256-{digest}'; style-src 'unsafe-inline'; "
        "img-src data:; connect-src 'self'"
    )
