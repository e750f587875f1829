"""Writing a study's folder: tables, figures, a document and a report, and what repeats it."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from tagstream.replay.files.output import replacing
from tagstream.stream.experiments.analysis import drawing
from tagstream.stream.experiments.studies.folder import RESULT
from tagstream.stream.experiments.studies.plan import shown_names
from tagstream.stream.experiments.studies.result import StudyResult, file_names
from tagstream.stream.findings.table import SUFFIXES, Column, Table, figure_column, latex_text
from tagstream.stream.findings.titles import data_title, metric_title
from tagstream.stream.monitor.document import Line, LineChart, write_report
from tagstream.stream.monitor.redaction import redacted, without_posts
from tagstream.stream.specs.studies import StudySpec

REPEAT = "repeat.toml"

_PREAMBLE = r"""\documentclass{article}
\usepackage[margin=2cm,landscape]{geometry}
\usepackage{booktabs,graphicx}
\begin{document}"""


def write_outputs(
    result: StudyResult,
    study: StudySpec,
    folder: Path,
    sources: Mapping[str, bytes],
    inputs: Sequence[os.stat_result],
) -> list[str]:
    """Returns the files' paths below the folder. `sources` are the user's own Python files."""
    tables, charts = result.tables(), dict(_charts(result))
    files = {
        RESULT: orjson.dumps(result.to_dict(), option=orjson.OPT_INDENT_2),
        "cells.csv": result.cell_table().csv().encode(),
        "means.csv": _records_csv(result.content["means"]),
        **{f"code/{below}": content for below, content in sources.items()},
    }
    if not (study.file and study.file.resolve() == (folder / REPEAT).resolve()):
        files[REPEAT] = _repeating(study, result).encode()
    document = [_PREAMBLE]
    for name, stem in file_names(tables).items():
        for form, suffix in SUFFIXES.items():
            files[f"tables/{stem}{suffix}"] = getattr(tables[name], form)().encode()
        document.append(rf"\input{{tables/{stem}}}\clearpage")
    for name, stem in file_names(charts).items():
        stem, chart = f"figures/curve-{stem}", charts[name]
        files[f"{stem}.pdf"] = drawing.image(_figure(chart), "pdf")
        points = (
            (line.label, *xy) for line in chart.lines for xy in zip(line.x, line.y, strict=True)
        )
        files[f"{stem}.csv"] = _records_csv(
            [dict(zip(["model", "posts", "value"], point, strict=True)) for point in points]
        )
        document.append(
            rf"\begin{{figure}}\centering\includegraphics{{{stem}}}"
            rf"\caption{{{latex_text(f'{chart.title}. {chart.note}')}}}\end{{figure}}\clearpage"
        )
    files["paper.tex"] = "\n".join([*document, r"\end{document}", ""]).encode()

    inputs = [*inputs, *([study.file.stat()] if study.file else [])]
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with replacing(folder / name, inputs) as file:
            file.write(content)
    record = {"Command": f"tagstream study {REPEAT} --output DIR"}
    record |= {f"Fingerprint of {d['name']}": d["fingerprint"] for d in result.content["datasets"]}
    failed = [f"Failed: {without_posts(failure)}" for failure in result.failures]
    title = study.file.stem if study.file else "Study"
    first, *others = tables.values()
    parts: list[Table | LineChart] = [first, *charts.values(), *others]
    verdict = " ".join([*_leader(result), *failed])
    write_report(folder / "report.html", title, parts, verdict, record)
    return [*files, "report.html"]


def _leader(result: StudyResult) -> Iterator[str]:
    """A sentence on the best mean ranks by the first measure, if there are models to rank."""
    metric = result.content["means"][0]["metric"]
    ranks = sorted(result.ranks(metric).items(), key=lambda item: item[1])
    if len(ranks) > 1:
        (first, best), (second, next_best) = ranks[:2]
        lead = "level with" if best == next_best else "ahead of"
        yield (
            f"By {metric_title(metric)}, {first} has the best mean rank, {best:.2f}, "
            f"{lead} {second} with {next_best:.2f}."
        )


def _records_csv(records: Sequence[Mapping[str, Any]]) -> bytes:
    columns = [Column(k) if isinstance(v, str) else figure_column(k) for k, v in records[0].items()]
    return Table("", columns, [list(record.values()) for record in records]).csv().encode()


def _charts(result: StudyResult) -> Iterator[tuple[str, LineChart]]:
    for dataset in result.content["datasets"]:
        if curves := [c for c in result.content["curves"] if c["dataset"] == dataset["name"]]:
            measure = metric_title(curves[0]["metric"])
            chart = LineChart(
                measure,
                [Line(curve["model"], curve["posts"], curve["values"]) for curve in curves],
                x_unit="count",
                note=f"The learning curve on {data_title(dataset['name'], dataset['synthetic'])}. "
                "Each point is the mean over the scored posts since the one before.",
            )
            yield dataset["name"], chart


def _figure(chart: LineChart) -> Any:
    with drawing.styled_figure(6.5, max(3.2, 0.22 * len(chart.lines))) as figure:
        axes, lines = figure.subplots(), {}
        for place, line in enumerate(chart.lines):
            [lines[line.label]] = axes.plot(
                line.x, np.array(line.y, float), **drawing.line_style(place)
            )
        axes.set(xlabel="Posts scored", ylabel=chart.title)
        drawing.legend(figure, lines)
    return figure


def _repeating(study: StudySpec, result: StudyResult) -> str:
    """A study file with every dataset's options spelled out, and its fingerprint."""
    lines = ['code = "code"']
    for experiment, found in zip(study.experiments, result.content["datasets"], strict=True):
        plain = experiment.to_dict()
        keys = {name: plain[name] for name in experiment.given()}
        keys |= {
            "file": experiment.file or "<posts in memory>",
            "fingerprint": found["fingerprint"],
        }
        keys["models"] = {
            shown: model if isinstance(model := experiment.models[name], str) else "<object>"
            for name, shown in shown_names(experiment).items()
        }
        lines += ["", "[[datasets]]"]
        lines += [f"{key} = {_toml(value)}" for key, value in keys.items() if value is not None]
    return "\n".join([*lines, ""])


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{_toml(k)} = {_toml(v)}" for k, v in value.items()) + " }"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    return json.dumps(redacted(value) if isinstance(value, str) else value, ensure_ascii=False)
