"""The papers' experiments on any dataset: suites, splits, significance, tuning and figures."""

from tagstream.stream.experiments.analysis.figures import Analysis, analyze
from tagstream.stream.experiments.sessions import DetectorScore
from tagstream.stream.experiments.significance import Significance
from tagstream.stream.experiments.splits import Split, Splits
from tagstream.stream.experiments.study import Study, run_suite
from tagstream.stream.experiments.summary import in_words, tables
from tagstream.stream.experiments.table import Table
from tagstream.stream.experiments.tuning.grid import Grid
from tagstream.stream.experiments.tuning.search import Tuning, tune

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
