"""Experiments on any dataset: studies, the papers' suites, splits, tests, tuning and figures."""

from typing import TYPE_CHECKING

from tagstream.posts.lazy import exports

if TYPE_CHECKING:
    from tagstream.stream.experiments.analysis.figures import Analysis, analyze
    from tagstream.stream.experiments.studies.api import study
    from tagstream.stream.experiments.studies.result import StudyResult
    from tagstream.stream.experiments.suites import run_suite
    from tagstream.stream.experiments.tuning.grid import Grid
    from tagstream.stream.experiments.tuning.search import Tuning, tune
    from tagstream.stream.findings.sessions import DetectorScore
    from tagstream.stream.findings.significance import Significance
    from tagstream.stream.findings.splits import Split, Splits
    from tagstream.stream.findings.summary import in_words, tables
    from tagstream.stream.findings.table import Table
    from tagstream.stream.specs.measures import Study

__all__ = [
    "Analysis",
    "DetectorScore",
    "Grid",
    "Significance",
    "Split",
    "Splits",
    "Study",
    "StudyResult",
    "Table",
    "Tuning",
    "analyze",
    "in_words",
    "run_suite",
    "study",
    "tables",
    "tune",
]

__getattr__ = exports(
    "tagstream.stream",
    {
        **dict.fromkeys(["Analysis", "analyze"], "experiments.analysis.figures"),
        **dict.fromkeys(["Tuning", "tune"], "experiments.tuning.search"),
        **dict.fromkeys(["Split", "Splits"], "findings.splits"),
        **dict.fromkeys(["in_words", "tables"], "findings.summary"),
        "DetectorScore": "findings.sessions",
        "Grid": "experiments.tuning.grid",
        "Significance": "findings.significance",
        "Study": "specs.measures",
        "StudyResult": "experiments.studies.result",
        "Table": "findings.table",
        "run_suite": "experiments.suites",
        "study": "experiments.studies.api",
    },
)
