"""What a study found, as plain data and as a paper's tables."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import TYPE_CHECKING, Any

from tagstream.stream.findings.table import Column, Table, count_column, figure_column
from tagstream.stream.findings.titles import data_title, metric_title

if TYPE_CHECKING:
    import pyarrow as pa

Row = dict[str, Any]

SHOWN_ROWS = 40

_BY_DATASET = ("cells", "means", "comparisons", "curves")
_USERS = {"all": "", "regulars": " for users with 20 posts"}
_TESTS = {
    **{key: Column(key.title()) for key in ("dataset", "users", "metric", "model", "against")},
    "verdict": Column("Verdict"),
    "difference": Column("Difference", "{:+.4f}".format),
    "p": Column("p", "{:.2g}".format),
    "p_holm": Column("p, corrected", "{:.2g}".format),
}


class _Mean(float):
    """A mean over seeds. Tables print its `suffix` after it: the deviation and the marks."""

    suffix = ""


@dataclass(frozen=True)
class StudyResult:
    """`content` is what `--json` prints, but for the ranks."""

    content: dict[str, Any]

    @property
    def cells(self) -> list[Row]:
        """For each dataset, model and seed: the figures, and the `spec` that repeats them."""
        return list(self.content["cells"])

    @property
    def failures(self) -> list[str]:
        return list(self.content["failures"])

    def to_dict(self) -> dict[str, Any]:
        metrics = dict.fromkeys(row["metric"] for row in self.content["means"])
        return self.content | {"ranks": {metric: self.ranks(metric) for metric in metrics}}

    def to_arrow(self) -> "pa.Table":
        """A row for each cell."""
        import pyarrow as pa

        table = self.cell_table()
        return pa.Table.from_pylist(table.records())

    def only(self, *datasets: str) -> "StudyResult":
        """The part of the study that is about these datasets."""
        kept = {k: [r for r in self.content[k] if r["dataset"] in datasets] for k in _BY_DATASET}
        kept["datasets"] = [one for one in self.content["datasets"] if one["name"] in datasets]
        return StudyResult(self.content | kept)

    def ranks(self, metric: str, users: str = "all") -> dict[str, float]:
        """Each model's mean rank over the datasets, among the models that have a figure on all."""
        means = self._means(metric, users)
        datasets = {dataset for dataset, _ in means}
        known = {place: row["mean"] for place, row in means.items() if row["mean"] is not None}
        models = [m for m in _models(means) if all((name, m) in known for name in datasets)]
        sign = -1 if self._lower_is_better(metric) else 1

        def rank(dataset: str, model: str) -> float:
            gaps = [sign * (known[dataset, other] - known[dataset, model]) for other in models]
            return sum((gap > 0) + (gap == 0) / 2 for gap in gaps) + 0.5

        return {model: fmean(rank(name, model) for name in datasets) for model in models}

    def tables(self) -> dict[str, Table]:
        """One for each measure, by its name; then `tuned`, `sessions` and `tests`, if any."""
        found = {}
        for metric, users in dict.fromkeys(
            (r["metric"], r["users"]) for r in self.content["means"]
        ):
            found[metric if users == "all" else f"{metric}_20"] = self._of_measure(metric, users)
        others = {"tuned": self._tuned(), "sessions": self._sessions(), "tests": self._tests()}
        found |= {name: table for name, table in others.items() if table.rows}
        return {name: replace(table, booktabs=True) for name, table in found.items()}

    def cell_table(self) -> Table:
        texts = ["dataset", "model", "chosen", "error"]
        keys = {k: None for cell in self.cells for k in cell if k not in texts}
        figures = [k for k in keys if not any(isinstance(c.get(k), dict) for c in self.cells)]
        return Table(
            "Every cell",
            [*map(Column, texts), *map(figure_column, figures)],
            [[*(c[k] or "" for k in texts), *map(c.get, figures)] for c in self.cells],
        )

    def _repr_html_(self) -> str:
        return "\n".join(table.html() for table in self.tables().values())

    def _means(self, metric: str, users: str) -> dict[tuple[str, str], Row]:
        rows = (r for r in self.content["means"] if (r["metric"], r["users"]) == (metric, users))
        return {(row["dataset"], row["model"]): row for row in rows}

    def _lower_is_better(self, metric: str) -> bool:
        return any(metric in one["lower_is_better"] for one in self.content["datasets"])

    def _of_measure(self, metric: str, users: str) -> Table:
        means, best = self._means(metric, users), min if self._lower_is_better(metric) else max
        datasets = [d for d in self.content["datasets"] if any(d["name"] == n for n, _ in means)]
        names, models = [data_title(d["name"], d["synthetic"]) for d in datasets], _models(means)
        columns = [Column("Model"), *(Column(name, _spelled, best) for name in names)]
        rows: list[list[Any]] = [
            [model, *(_mean(means.get((d["name"], model)), d) for d in datasets)]
            for model in models
        ]
        if len(datasets) > 1:
            ranks = self.ranks(metric, users)
            columns.append(Column("Mean rank", "{:.2f}".format, min))
            rows = [[*row, ranks.get(row[0])] for row in rows]

        scored = (f"{d['scored'].get(users, 0):,} ({d['name']})" for d in datasets)
        notes = [
            *_sentences("Protocol", "protocol", datasets),
            *_sentences("Marks", "marks", datasets),
        ]
        notes.append(f"Posts scored: {', '.join(scored)}.")
        textless = {
            (models.index(model), place)
            for place, dataset in enumerate(datasets, 1)
            for model in dataset["without_text"]
        }
        if textless:
            notes.append("‡ reads text, and the data has none.")
        notes += dict.fromkeys(note for dataset in datasets for note in dataset["notes"])
        if failed := len(self.failures):
            notes.append(f"{failed} run(s) failed. A model with a failed cell has no figure.")
        title = metric_title(metric) + _USERS[users]
        if best is min:
            title += ", lower is better"
        return Table(title, columns, rows, [" ".join(notes)], unranked=textless)

    def _tuned(self) -> Table:
        choices = {
            (cell["dataset"], cell["model"], cell["chosen"]): cell["earlier"]
            for cell in self.cells
            if cell["earlier"]
        }
        return Table(
            "The settings that were chosen on the earlier period",
            [
                *map(Column, ["Dataset", "Model", "Chosen"]),
                count_column("Tried"),
                figure_column("Earlier"),
            ],
            [[*place, len(tried), next(iter(tried.values()))] for place, tried in choices.items()],
        )

    def _sessions(self) -> Table:
        keys = {"precision": "Precision", "recall": "Recall", "base_rate": "Base rate"}
        return Table(
            "The session detector on known users",
            [Column("Dataset"), *map(figure_column, keys.values())],
            [
                [dataset["name"], *map(detector["known_users"].get, keys)]
                for dataset in self.content["datasets"]
                if (detector := dataset["session_detector"])
            ],
        )

    def _tests(self) -> Table:
        rows = [[test[key] for key in _TESTS] for test in self.content["comparisons"]]
        return Table("The tests behind the marks", list(_TESTS.values()), rows, shown=SHOWN_ROWS)


def file_names(names: Iterable[str]) -> dict[str, str]:
    """For each name, one that any file system and LaTeX take, and that no other has."""
    found: dict[str, str] = {}
    for number, name in enumerate(names, 1):
        plain = re.sub(r"[^a-z0-9]+", "-", name.lower().replace("@", "-at-")).strip("-")[:60]
        found[name] = plain if plain and plain not in found.values() else f"{plain}_{number}"
    return found


def _models(means: Iterable[tuple[str, str]]) -> list[str]:
    return list(dict.fromkeys(model for _, model in means))


def _mean(row: Row | None, dataset: Row) -> float | None:
    if row is None or row["mean"] is None:
        return None
    mean = _Mean(row["mean"])
    mean.suffix = "" if row["deviation"] is None else f" ± {row['deviation']:.4f}"
    mean.suffix += row["mark"]
    if row["model"] in dataset["without_text"]:
        mean.suffix += "‡"
    return mean


def _spelled(value: float) -> str:
    return f"{value:.4f}{getattr(value, 'suffix', '')}"


def _sentences(topic: str, key: str, datasets: Sequence[Row]) -> Iterator[str]:
    """What all datasets share is said once."""
    names = defaultdict(list)
    for dataset in datasets:
        names[dataset[key]].append(dataset["name"])
    for text, own in names.items():
        if text:
            yield f"{topic}{' on ' + ', '.join(own) if len(names) > 1 else ''}: {text}."
