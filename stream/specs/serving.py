"""The options for putting a trained model to use: serving it and saving it."""

from dataclasses import dataclass
from pathlib import Path

from tagstream.posts.errors import InputError
from tagstream.posts.options import ADDRESS, Options, option, path, text


@dataclass(frozen=True)
class Serving(Options):
    """Those of a run."""

    heading = "Using the models"

    serve: str | None = option(
        None, ADDRESS, "Answer POST /predict here, from the first model while it is being scored."
    )
    save_model: Path | None = option(
        None, path("OUT"), "At the end, save the model as a .zip, or each model in this folder."
    )


@dataclass(frozen=True)
class ServeSpec(Options):
    """What `tagstream serve` takes beside the options of an evaluation."""

    heading = "Main options"

    saved_model: Path | None = option(None, path(), "The model to serve.")
    listen: str = option("8000", ADDRESS, "Where to answer; a port alone is on loopback.")
    page: str | None = option(None, ADDRESS, "With a topic, serve /metrics and a live page here.")
    encoder: str | None = option(None, text("NAME"), "Where a saved blend's encoder is now.")
    adviser: str | None = option(
        None, text("MODEL"), "A saved blend's adviser, as for -m, if it is not built in."
    )


@dataclass(frozen=True)
class ExportSpec(Options):
    heading = "Main options"

    checkpoint: Path | None = option(None, path("DIR"), "A folder of checkpoints.")
    output: Path | None = option(None, path("OUT"), "A .zip for one model, or a folder.")
    model: str | None = option(None, text("MODEL"), "Take only this model.", "-m", "--model")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.checkpoint and self.output):
            raise InputError("name a folder of checkpoints, and a .zip or a folder to write")
