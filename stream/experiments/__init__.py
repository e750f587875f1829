"""The papers' experiments on any dataset: suites, splits, significance, tuning and figures."""

from tagstream.stream.experiments.analysis.figures import Analysis, analyze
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
    "Table",
    "Tuning",
    "analyze",
    "in_words",
    "run_suite",
    "tables",
    "tune",
]
