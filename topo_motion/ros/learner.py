"""What the node knows, and the jobs that change it. They run in order, beside the executor."""

from __future__ import annotations

import traceback
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

from topo_motion.errors import LearningError, LimitError, TopoMotionError
from topo_motion.motion.learning import learn
from topo_motion.motion.model import MotionModel
from topo_motion.motion.pooling.summary import Summary, summarize
from topo_motion.motion.settings import Settings
from topo_motion.motion.sources import summarize_source
from topo_motion.recordings.geodesy import Projection
from topo_motion.ros.options import Options
from topo_motion.ros.sampling import DEFAULT_FRAME, Chunk, frame_name
from topo_motion.ros.served import NoModelError, Served, prepare
from topo_motion.ros.store import Store
from topo_motion.ros.worker import Worker, WorkerLostError

Outcome = tuple[bool, str]  # whether a job succeeded, and its result or the cause


class Learner:
    """The methods that return words are jobs, to be called through `submit`.

    Other threads may read the public attributes, each of which is replaced whole.
    """

    def __init__(self, options: Options, logger: Any) -> None:
        self.options = options
        self.served: Served | None = None
        self.summary: Summary | None = None  # all the driving so far, but for the sampler's tail
        self.problems: dict[str, str] = {}  # the cause, by each kind of job whose last run failed
        self.dropped: dict[str, int] = {}  # by cleaning, as of its last run
        self.learned = 0
        self._logger = logger
        self._model: MotionModel | None = None  # served, unless no grid could be made of it
        self._stored = Settings()
        self._projection: Projection | None = None
        self._tried: tuple[float, Settings | None] = (0.0, None)
        self._store = Store(options.model_path, options.recording)
        self._worker = Worker()
        self._jobs = ThreadPoolExecutor(1, "learner")
        self._closing = False

    def submit(self, job: Callable[..., str], *arguments: Any) -> Future[Outcome]:
        return self._jobs.submit(self._attempt, job, *arguments)

    def close(self, tail: Chunk) -> None:
        """Abandon learning, but keep every sample."""
        self._closing = True
        self._worker.stop()
        if len(tail.rows) > 1:
            self.submit(self.absorb, tail)
        self._jobs.shutdown(cancel_futures=not self.options.model_path)

    @property
    def frame_id(self) -> str:
        """Empty while nothing has settled it."""
        return self._frame_of(self.summary)

    def start(self) -> str:
        """Take up the model file or else the recording, and any samples of the last run."""
        self._attempt(self.load)
        self._attempt(self.resume)
        recording = self.options.recording
        if recording and self.summary is not None:
            self._logger.warning(f"{recording} is not read, as model_path already holds driving")
        elif recording:
            self.summary = self._worker.run(summarize_source, Path(recording), self._settings)
        if self.summary is None:
            return "there is no model yet; waiting for samples"
        self.summary = summarize_source(self.summary, self._settings)  # takes up a given datum
        model = self._model
        in_frame = model and self._frame_of(model.summary) == self.frame_id
        if model and in_frame and model.settings == self._settings:
            return self.republish()
        self._model = None  # it must not be served for other settings, or in another frame
        return self.learn(Chunk([], "", ""))

    def load(self) -> str:
        model = self._model = self._store.model()
        if model is None:
            return ""
        self._stored, self.summary = model.settings, model.summary
        self._tried = (model.summary.distance, model.settings)
        return f"loaded {self._store.path}: {_in_words(model)}"

    def resume(self) -> str:
        samples = self._store.samples()
        if samples is None:
            return ""
        self.summary = samples
        return f"going on from {samples.fixes:,} samples gathered before"

    def absorb(self, chunk: Chunk) -> str:
        try:
            self.summary = self._with(chunk)
        except LimitError:  # a tiny bandwidth must not cost the samples
            self.summary = self._with(chunk, bandwidth="auto")
        self._store.keep_samples(self.summary)
        return ""

    def learn(self, tail: Chunk, only_if_changed: bool = False) -> str:
        settings = self._settings
        summary = self._with(tail) if tail.rows and not self._closing else self.summary
        if only_if_changed and not (summary and self._differs(summary, settings)):
            return ""
        if summary is None:
            raise LearningError("no sample has arrived; publish on fix, odom or pose, and drive")
        self._tried = (summary.distance, settings)
        recording = settings.paper and self.options.recording  # the paper needs every fix
        model = self._model = self._worker.run(learn, recording or summary, settings)
        self.republish()
        self.learned += 1
        return f"learned {_in_words(model)}"

    def republish(self) -> str:
        if self._model is not None:
            frame_id = self._frame_of(self._model.summary)
            served = self._worker.run(prepare, self._model, frame_id, self.options)
            served.warm_up()
            self.served = served
            self._solved("start", "learn", "republish")
        return ""

    def save(self, tail: Chunk) -> str:
        if self.served is None:
            raise NoModelError
        self._store.save(self.served.model, self._with(tail) if tail.rows else self.summary)
        self._solved("load")
        return f"saved {self._store.path}"

    def reset(self) -> str:
        self.served = self.summary = self._model = self._projection = None
        self.problems, self.dropped = {}, {}
        self._stored, self._tried = Settings(), (0.0, None)
        self._store.keep_samples(None)
        return "forgot the model and all samples; the model file is untouched"

    @property
    def _settings(self) -> Settings:
        return self.options.settings(self._stored)

    def _differs(self, summary: Summary, settings: Settings) -> bool:
        distance, tried = self._tried
        least = self.served.model.bandwidth if self.served else 0.0
        return abs(summary.distance - distance) > least or tried not in (None, settings)

    def _with(self, chunk: Chunk, **options: Any) -> Summary:
        """The summary with `chunk` added."""
        settings, after = self._settings.changed(**options), self.summary
        if after is None or not len(after.cells):
            recording = chunk.recording(self._projection, settings.dimensions)
        else:
            after = self.summary = summarize_source(after, settings)  # follows a new datum
            recording = chunk.recording(after.projection, after.cells.dimension)
            recording = replace(recording, frame_id=after.frame_id)
        try:
            summary = self._worker.run(summarize, recording, settings, after)
        except WorkerLostError:
            summary = summarize(recording, settings, after)
        self.dropped = summary.dropped
        if len(summary.cells):  # the first driving settles the datum for good; stray fixes do not
            self._projection = summary.projection
        return summary

    def _frame_of(self, summary: Summary | None) -> str:
        known = (summary.frame_id or DEFAULT_FRAME) if summary else ""
        return frame_name(self.options.frame_id or known)

    def _solved(self, *kinds: str) -> None:
        self.problems = {kind: why for kind, why in self.problems.items() if kind not in kinds}

    def _attempt(self, job: Callable[..., str], *arguments: Any) -> Outcome:
        try:
            result = job(*arguments)
        except Exception as error:
            cause = explain(error, self._logger)
            interrupted = self._closing and isinstance(error, WorkerLostError)
            if not interrupted and self.problems.get(job.__name__) != cause:
                self._logger.error(cause)
            if job != self.save:  # whose caller is told, and which changes nothing
                self.problems = self.problems | {job.__name__: cause}
            return False, cause
        if result:
            self._logger.info(result)
        if job not in (self.learn, self.republish):  # which may have had nothing to do
            self._solved(job.__name__)
        return True, result


def explain(error: Exception, logger: Any) -> str:
    """One line for the user. Only a bug is logged with its traceback; the node stays up."""
    if isinstance(error, TopoMotionError | OSError):
        return str(error)
    logger.error(traceback.format_exc())
    return f"internal error: {error!r}; please report it with the node's log"


def _in_words(model: MotionModel) -> str:
    return (
        f"a model of {model.summary.fixes:,} samples, with Betti numbers {tuple(model.betti)} "
        f"and a bandwidth of {model.bandwidth:.3g} m"
    )
