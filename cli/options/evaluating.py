"""Options for which models are evaluated, and how."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import click

from tagstream.cli.options.group import DURATION, option_group
from tagstream.cli.printing import aside

if TYPE_CHECKING:
    from tagstream.models.registry import Model
    from tagstream.stream.settings import Settings


@dataclass(frozen=True)
class Evaluating:
    specs: tuple[str, ...]
    ties: str
    delay: float
    top: int
    window: str

    @property
    def settings(self) -> "Settings":
        from tagstream.stream.settings import RollingWindow, Settings

        return Settings(self.ties, self.delay, self.top, RollingWindow.parse(self.window))

    def models(self, seed: int, default: Sequence[str] = ()) -> "dict[str, Model]":
        """The models by their descriptions as typed."""
        from tagstream.models.registry import DEFAULT_MODELS, create

        with aside():
            return {spec: create(spec, seed) for spec in self.specs or default or DEFAULT_MODELS}


evaluating_options = option_group(
    "evaluating",
    Evaluating,
    click.option(
        "-m",
        "--model",
        "specs",
        multiple=True,
        metavar="NAME[:key=value,...]",
        help="A built-in model, an entry point or a class's dotted path. Repeat it for more.",
    ),
    click.option(
        "--ties",
        type=click.Choice(["together", "sequential"]),
        default="together",
        help="Predict all posts with one timestamp before learning any, or learn each at once.",
    ),
    click.option(
        "--delay", type=DURATION, default="0s", help="Withhold each post's tags for this long."
    ),
    click.option("--top", default=10, metavar="N", help="The most tags that a model may return."),
    click.option(
        "--window",
        default="1000",
        metavar="N|SPAN",
        help="What rolling figures cover: a number of posts, or event time such as 7d.",
    ),
)

predictions_option = click.option(
    "--predictions",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="OUT.jsonl",
    help="Write each scored post with every model's recommendations.",
)
