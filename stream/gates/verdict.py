"""The checks that a gate made, as tables, Markdown, JSON and JUnit XML."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from operator import attrgetter
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from tagstream.posts.durations import format_duration
from tagstream.stream.findings.table import Column, Table, visible

_DURATIONS = ("p50", "p99", "p99.9", "mean", "max", "seconds")


@dataclass(frozen=True)
class Check:
    """One figure, held against a threshold or against an old figure."""

    model: str
    measure: str
    rule: str
    passed: bool
    verdict: str  # in a word or two
    new: float | None
    old: float | None = None
    low: float | None = None  # the paired test's interval for new − old
    high: float | None = None

    @property
    def name(self) -> str:
        return f"{self.measure} {self.rule}"

    @property
    def difference(self) -> float | None:
        return None if self.new is None or self.old is None else self.new - self.old

    def in_words(self) -> str:
        spell = spelling_of(self.measure)
        found = "unknown" if self.new is None else spell(self.new)
        found += "" if self.old is None else f", and was {spell(self.old)}"
        return f"{self.measure} of {self.model} is {found}; it must be {self.rule}"


@dataclass(frozen=True)
class Verdict:
    """What a gate found. In a notebook it shows as its table."""

    subject: str
    checks: Sequence[Check]
    notes: Sequence[str] = ()

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self.checks)

    @property
    def failure(self) -> str | None:
        """Why it did not pass, if it did not."""
        return ". ".join(check.in_words() for check in self.checks if not check.passed) or None

    @property
    def headline(self) -> str:
        failed, total = sum(not check.passed for check in self.checks), len(self.checks)
        outcome = f"Failed {failed} of {total}" if failed else f"Passed {total} of {total}"
        return f"{outcome} check{'' if total == 1 else 's'}: {self.subject}"

    def table(self) -> Table:
        """Without the columns that no check fills."""
        titles = ["Result", "Model", "Measure", "Must be", "Verdict"]
        figures = ["Old", "New", "Difference", "Low", "High"]
        rows = [_row(check) for check in self.checks]
        columns = [
            *map(Column, titles),
            *(Column(title, attrgetter("spelled")) for title in figures),
        ]
        used = [place for place in range(len(columns)) if any(r[place] is not None for r in rows)]
        cells = [[row[place] for place in used] for row in rows]
        return Table(self.headline, [columns[place] for place in used], cells, self.notes)

    def markdown(self) -> str:
        return self.table().markdown()

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        checks = [asdict(check) | {"difference": check.difference} for check in self.checks]
        return {"passed": self.passed, "checks": checks, "notes": list(self.notes)}

    def write_junit(self, path: Path) -> None:
        from tagstream.replay.files.output import replacing  # brings in DuckDB

        failures = sum(not check.passed for check in self.checks)
        counts = {"tests": str(len(self.checks)), "failures": str(failures), "errors": "0"}
        root = ElementTree.Element("testsuites", counts)
        suite = ElementTree.SubElement(root, "testsuite", counts, name="tagstream")
        for check in self.checks:
            names = {"classname": visible(check.model), "name": visible(check.name)}
            case = ElementTree.SubElement(suite, "testcase", names)
            if not check.passed:
                ElementTree.SubElement(case, "failure", message=visible(check.in_words()))
        ElementTree.indent(root)
        with replacing(path) as file:
            file.write(ElementTree.tostring(root, "utf-8", xml_declaration=True) + b"\n")

    def _repr_html_(self) -> str:
        return self.table().html()


def is_duration(measure: str) -> bool:
    return measure in _DURATIONS or measure.endswith(tuple(f".{end}" for end in _DURATIONS))


def spelling_of(measure: str) -> Callable[[float], str]:
    if is_duration(measure):
        return format_duration
    return lambda figure: f"{figure:,.0f}" if figure % 1 == 0 or figure > 100 else f"{figure:.4f}"


class _Figure(float):
    """A number that knows its spelling, since figures of many units share a column."""

    spelled: str


def _cell(figure: float | None, measure: str, plus: str = "") -> _Figure | None:
    if figure is None:
        return None
    cell = _Figure(figure)
    cell.spelled = ("-" if figure < 0 else plus) + spelling_of(measure)(abs(figure))
    return cell


def _row(check: Check) -> list[Any]:
    return [
        *("pass" if check.passed else "FAIL", check.model, check.measure, check.rule),
        check.verdict,
        *(_cell(figure, check.measure) for figure in (check.old, check.new)),
        *(_cell(gain, check.measure, "+") for gain in (check.difference, check.low, check.high)),
    ]
