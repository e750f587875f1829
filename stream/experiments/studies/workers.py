"""Running jobs side by side: on this machine's cores, or on a Dask cluster."""

import logging
import os
import pickle
import sys
import threading
import time
import uuid
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor, as_completed
from contextlib import ExitStack, closing, redirect_stdout
from typing import Any

from tagstream.posts.errors import InputError, TagstreamError
from tagstream.stream.engine.model_set import cores
from tagstream.stream.evaluation import Evaluation
from tagstream.stream.experiments.studies import code
from tagstream.stream.experiments.studies.cells import Job, Record
from tagstream.stream.experiments.studies.data import SharedPosts
from tagstream.stream.monitor.redaction import redacted
from tagstream.stream.observer import Observer
from tagstream.stream.specs.experiments import Computing

ATTEMPTS = 3
DIED = "its worker process died each time, perhaps for lack of memory; try fewer --jobs"

Work = Iterable[tuple[Job, SharedPosts]]

_LOADING = threading.Lock()  # so that threads compile a model, or install files, once between them
_THIS_PROCESS = uuid.uuid4()

log = logging.getLogger(__name__)


def workers_for(computing: Computing, files: Mapping[str, bytes]) -> "closing[Cores | Cluster]":
    """`files` are the user's own Python files. Closing calls off whatever has not finished."""
    if computing.scheduler:
        return closing(Cluster(computing.scheduler, files))
    return closing(Cores(computing.jobs or cores()))


class Cores:
    """Compiled models run on threads. Each thread has a process of its own for those in Python.

    So a process that dies takes only one job with it, and that is tried again.
    """

    def __init__(self, jobs: int) -> None:
        self._jobs, self._threads = jobs, ThreadPoolExecutor(jobs, "cell")
        self._processes: dict[int, Any] = {}
        self._closed, self._starting = threading.Event(), threading.Lock()

    def run(self, work: Work) -> Iterator[tuple[Job, Record]]:
        """Each job with its record, as they finish."""
        jobs = {self._threads.submit(self._run, job, posts): job for job, posts in work}
        return ((jobs[done], done.result()) for done in as_completed(jobs))

    def close(self) -> None:
        with self._starting:
            self._closed.set()
        self._threads.shutdown(wait=False, cancel_futures=True)
        for process in list(self._processes.values()):
            process.shutdown(kill_workers=True)
        self._threads.shutdown()

    def _run(self, job: Job, posts: SharedPosts) -> Record:
        from joblib.externals.loky import ProcessPoolExecutor

        is_object_alone = self._jobs == 1 and callable(job.model)  # which need not be picklable
        if job.releases_the_gil or is_object_alone:
            return _run_on_thread(job, posts, self._closed.is_set)
        thread = threading.get_ident()
        for _ in range(ATTEMPTS):
            try:
                with self._starting:
                    if self._closed.is_set():
                        break
                    if thread not in self._processes:
                        self._processes[thread] = ProcessPoolExecutor(
                            1, initializer=_end_with, initargs=[os.getpid()]
                        )
                    running = self._processes[thread].submit(_run_in_process, job, posts)
                    while not (running.running() or running.done()):  # loky cannot end it sooner
                        time.sleep(0.001)
                return running.result()  # type: ignore[no-any-return]
            except BrokenExecutor:
                del self._processes[thread]
            except pickle.PicklingError:
                return {"error": "it cannot be sent to another process; try --jobs 1"}
        return {"error": DIED}


class Cluster:
    """Posts and files travel as tasks, so the scheduler can give them again to a new worker."""

    def __init__(self, address: str, files: Mapping[str, bytes]) -> None:
        try:
            import distributed
        except ImportError:
            raise InputError("--scheduler needs Dask: pip install 'tagstream[dask]'") from None
        self._dask: Any = distributed
        try:
            self._client = self._dask.Client(address, timeout=10, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            raise TagstreamError(f"cannot reach a Dask scheduler at {address}: {error}") from None
        if not self._client.nthreads():
            log.info(f"The scheduler at {address} has no workers yet. Waiting for one.")
        self._code = self._send((code.own_digest(), _THIS_PROCESS, dict(files)))
        self._posts: dict[SharedPosts, Any] = {}

    def run(self, work: Work) -> Iterator[tuple[Job, Record]]:
        jobs = {}
        for job, posts in work:
            if posts not in self._posts:
                self._posts[posts] = self._send(posts.portable())
            sent = self._dask.protocol.pickle.dumps(job), self._posts[posts], self._code
            jobs[self._client.submit(_run_on_cluster, *sent, pure=False)] = job
        for done in self._dask.as_completed(jobs, loop=self._client.loop):
            try:
                record = done.result()
            except self._dask.KilledWorker:
                record = {"error": DIED.partition(";")[0]}
            except Exception as error:
                record = {"error": redacted(f"on the cluster: {type(error).__name__}: {error}")}
            yield jobs[done], record

    def close(self) -> None:
        self._client.close()

    def _send(self, value: object) -> Any:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._client.submit(pickle.loads, pickle.dumps(value), pure=False)


class _ThreadObserver(Observer):
    """Lets the next thread load its model once this one has, and ends a run that is called off."""

    def __init__(self, loading: ExitStack, is_called_off: Callable[[], bool]) -> None:
        self._loading, self._is_called_off = loading, is_called_off

    def start(self, evaluation: Evaluation) -> None:
        self._loading.close()

    def tick(self, evaluation: Evaluation) -> None:
        if self._is_called_off():
            evaluation.stop()


def _run_on_thread(job: Job, posts: SharedPosts, is_called_off: Callable[[], bool]) -> Record:
    with ExitStack() as loading:
        loading.enter_context(_LOADING)
        return job.run(posts, [_ThreadObserver(loading, is_called_off)])


def _end_with(parent: int) -> None:
    """A study that is killed cannot end its processes, so each watches for that."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _run_in_process(job: Job, posts: SharedPosts) -> Record:
    with redirect_stdout(sys.stderr):
        return job.run(posts)


def _run_on_cluster(job: bytes, posts: SharedPosts, sent: tuple[Any, ...]) -> Record:
    own_digest, sender, files = sent
    if own_digest != code.own_digest():
        return {"error": "a worker has another version of tagstream: install the same on all"}
    with _LOADING:
        code.install(files if sender != _THIS_PROCESS else {})
    return _run_on_thread(pickle.loads(job), posts, is_called_off=lambda: False)
