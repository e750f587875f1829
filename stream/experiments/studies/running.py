"""Running the jobs of a plan that the study's folder does not hold yet."""

import logging
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import orjson

from tagstream.replay.files.output import replacing
from tagstream.stream.experiments.studies import code
from tagstream.stream.experiments.studies.cells import Job, Record, figures_in
from tagstream.stream.experiments.studies.comparing import conclusions
from tagstream.stream.experiments.studies.data import SharedPosts
from tagstream.stream.experiments.studies.folder import Folder
from tagstream.stream.experiments.studies.outputs import write_outputs
from tagstream.stream.experiments.studies.plan import Cell, plan_study
from tagstream.stream.experiments.studies.result import StudyResult
from tagstream.stream.experiments.studies.workers import Cluster, Cores, workers_for
from tagstream.stream.experiments.tuning.trials import code_of
from tagstream.stream.findings.titles import metric_title
from tagstream.stream.monitor.redaction import redacted
from tagstream.stream.specs.measures import NamedFunction
from tagstream.stream.specs.studies import StudySpec

Progress = Callable[[int, int], object]

log = logging.getLogger(__name__)


def run_unfinished(study: StudySpec, folder: Folder | None, progress: Progress) -> StudyResult:
    with ExitStack() as stack:
        stack.enter_context(code.importing_from(study.code))
        plan = plan_study(study, Path(stack.enter_context(TemporaryDirectory(prefix="tagstream-"))))
        models = {model for cell in plan.cells for model in cell.candidates.values()}
        user_code = code_of(models, [m for one in study.experiments for m in one.metrics])
        named = [Path(file) for model in models for file in code.named_files(model)]
        stamp = folder and folder.stamp(
            plan.inputs, [*user_code.sources.values(), *user_code.installed, *named]
        )
        sources = user_code.contents()
        workers = stack.enter_context(workers_for(study.options.computing, sources))
        runner = _JobRunner(plan.cells, workers, folder, progress, user_code)
        result = StudyResult(conclusions(study, runner.run()) | runner.summary())
    if folder:
        files = write_outputs(result, study, folder.path, sources, plan.inputs)
        folder.finish(files, stamp if runner.is_all_kept else None)
    return result


class _JobRunner:
    """Trials run first, beside the cells that need none. A job that two cells need runs once."""

    def __init__(
        self,
        cells: list[Cell],
        workers: Cores | Cluster,
        folder: Folder | None,
        progress: Progress,
        user_code: code.UserCode,
    ) -> None:
        self._cells, self._workers, self._folder, self._progress = cells, workers, folder, progress
        self._records: dict[Job, Record] = {}
        self._labels: dict[Job, str] = {}
        self._digests: dict[Any, str] = {}
        self._trials = {job: cell for cell in cells for job in cell.trials}
        self._sources = {file: code.signature(file) for file in user_code.sources.values()}
        self._ran = 0
        self.is_all_kept = True

    def run(self) -> dict[Cell, Record]:
        jobs = {cell: cell.job(*cell.candidates) for cell in self._cells if not cell.trials}
        self._run_or_reuse(self._trials | {job: cell for cell, job in jobs.items()})
        rankings = {cell: self._ranking(cell) for cell in self._cells if cell.trials}
        tuned = {cell: cell.job(next(iter(ranked))) for cell, ranked in rankings.items() if ranked}
        self._run_or_reuse({job: cell for cell, job in tuned.items()})
        found = {}
        for cell in self._cells:
            job = jobs.get(cell) or tuned.get(cell)
            record = self._records[job] if job else {"error": "every candidate of its grid failed"}
            earlier = {redacted(name): value for name, value in rankings.get(cell, {}).items()}
            found[cell] = record | {"earlier": earlier, "chosen": job and redacted(job.name)}
        return found

    def summary(self) -> dict[str, Any]:
        errors = {job: r["error"] for job, r in self._records.items() if r["error"]}
        return {
            "failures": [f"{self._labels[job]}: {error}" for job, error in errors.items()],
            "ran": self._ran,
            "versions": code.versions(),
        }

    def _ranking(self, cell: Cell) -> dict[str, float | None]:
        assert cell.period
        metric = cell.period.spec.study.metrics[0]
        records = {job.name: self._records[job] for job in cell.trials}
        return cell.period.ranked(
            {name: figures_in(one)[metric] for name, one in records.items() if not one["error"]}
        )

    def _run_or_reuse(self, jobs: dict[Job, Cell]) -> None:
        alike: dict[str | Job, list[Job]] = {}
        for job, cell in jobs.items():
            purpose = "on the earlier period" if job.earlier else f"seed {job.spec.seed}"
            self._labels[job] = f"{cell.experiment.name}, {redacted(job.name)}, {purpose}"
            alike.setdefault(self._key(job, cell.posts) or job, []).append(job)
        to_run = {}
        for key, same in alike.items():
            if record := self._kept(key, same[0]):
                self._note(same, record)
            else:
                to_run[same[0]] = key
        named = {job: code.named_files(job.model) for job in to_run}
        largest_first = sorted(to_run, key=lambda job: -jobs[job].posts.total)
        for job, record in self._workers.run((job, jobs[job].posts) for job in largest_first):
            self._ran += 1
            now = code.named_files(job.model)  # a file that has changed is the model's own output
            read = {file: before for file, before in named[job].items() if now.get(file) == before}
            if not record["error"] and (edited := self._edited_source(job)):
                record["caveats"].append(
                    f"{edited.name} changed while the study ran: run it again."
                )
                self.is_all_kept = False
            else:
                self._keep(to_run[job], job, record | {"named_files": read})
            self._note(alike[to_run[job]], record)
            if record["error"]:
                log.warning(f"Failed: {self._labels[job]}: {record['error']}")
            elif not job.earlier:
                value = figures_in(record)[job.reported[0]]
                shown = "none" if value is None else f"{value:.4f}"
                log.info(f"{self._labels[job]}: {metric_title(job.reported[0])} {shown}")

    def _edited_source(self, job: Job) -> Path | None:
        """A file of the job's that has changed since the start, so either version may have run."""
        edited = {file for file, was in self._sources.items() if code.signature(file) != was}
        if not edited:
            return None
        used = code_of([job.model], job.spec.study.metrics).sources.values()
        return min((file for file in edited if file in used or not file.exists()), default=None)

    def _note(self, jobs: Iterable[Job], record: Record) -> None:
        self._records |= {job: record | {"spec": job.public_spec()} for job in jobs}
        self._progress(len(self._records), len(self._trials) + len(self._cells))

    def _key(self, job: Job, posts: SharedPosts) -> str | None:
        """A hash of all that the figures depend on. Objects and services change unseen: `None`."""
        metrics = job.spec.study.metrics
        has_objects = callable(job.model) or any(isinstance(m, NamedFunction) for m in metrics)
        if has_objects or "://" in str(job.model) or not posts.fingerprint:
            return None
        if (job.model, metrics) not in self._digests:
            self._digests[job.model, metrics] = code_of([job.model], metrics).digest()
        what = vars(job) | {"spec": job.spec.to_dict() | {"file": None}}
        data = posts.fingerprint, posts.caveats, posts.rejected
        return code.digest([what, data, code.versions(), self._digests[job.model, metrics]])

    def _kept(self, key: str | Job, job: Job) -> Record | None:
        with suppress(FileNotFoundError, orjson.JSONDecodeError):
            if self._folder and isinstance(key, str):
                record: Record = orjson.loads(self._folder.cell(key).read_bytes())
                if record["named_files"].items() <= code.named_files(job.model).items():
                    return record
        return None

    def _keep(self, key: str | Job, job: Job, record: Record) -> None:
        """A model whose calls failed may do better next time, so that record is not kept."""
        is_sound = not record["error"] and not figures_in(record).get("errors")
        if self._folder and isinstance(key, str) and is_sound:
            spec = {"spec": None if job.earlier else job.public_spec()}
            with replacing(self._folder.cell(key)) as file:
                file.write(orjson.dumps(record | spec))
        else:
            self.is_all_kept = False
