"""Scoring many candidates on all cores, with one model in memory for each."""

import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import closing
from pathlib import Path

from tagstream.posts.errors import TagstreamError
from tagstream.posts.source import Source
from tagstream.stream.engine.model_set import ModelSet
from tagstream.stream.evaluation import Evaluation
from tagstream.stream.experiments.tuning.grid import Maker
from tagstream.stream.experiments.tuning.periods import Shared
from tagstream.stream.scoring.metrics import Scores
from tagstream.stream.settings import Settings

_LOADING = threading.Lock()  # so that threads compile a model once between them


def trials(
    grids: Sequence[Mapping[str, Maker]], source: Source, settings: Settings, jobs: int
) -> Iterator[tuple[str, Scores]]:
    """Each candidate's scores, as they come.

    Compiled models release the GIL and get threads. Those in Python get processes.
    """
    from joblib import Parallel, delayed

    with tempfile.TemporaryDirectory(prefix="tagstream-") as folder:
        posts = Shared(source, Path(folder, "posts.arrows"))
        for makers in filter(None, grids):
            is_compiled = _is_compiled(*next(iter(makers.items())), settings)
            parallel = Parallel(
                min(jobs, len(makers)),
                prefer="threads" if is_compiled else "processes",
                return_as="generator_unordered",
                batch_size=1,
            )
            try:
                yield from parallel(delayed(_try)(*one, posts, settings) for one in makers.items())
            except BrokenExecutor as error:
                raise TagstreamError(
                    "a worker process died, perhaps for lack of memory; try --jobs 1"
                ) from error


def _is_compiled(name: str, make: Maker, settings: Settings) -> bool:
    with closing(ModelSet({name: make()}, settings)) as line_up:
        return line_up.runners[name].is_compiled


def _try(name: str, make: Maker, posts: Source, settings: Settings) -> tuple[str, Scores]:
    with _LOADING:
        evaluation = Evaluation({name: make()}, settings)
    return name, evaluation.run(posts).scores[name]
