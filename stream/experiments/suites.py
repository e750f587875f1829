"""Running a paper's experiment from Python."""

from typing import Any

from tagstream.models.registry import Models
from tagstream.replay.api import Posts
from tagstream.stream.api import evaluate
from tagstream.stream.result import Result
from tagstream.stream.specs.measures import Study


def run_suite(
    name: str,
    posts: Posts,
    models: Models | None = None,
    study: Study | None = None,
    **options: Any,
) -> Result:
    """Run the experiment of `kowald` or `yin`. `tables(result)` then gives the paper's table.

    `models` replace the paper's, and the keywords, those of `stream.evaluate`, beat its choices.
    """
    return evaluate(posts, models, suite=name, **(study or Study()).given() | options)
