"""What the node knows, and the jobs that change it. They run in order, beside the executor."""

from __future__ import annotations

import traceback
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

from topo_motion.arrays import metres, shape_in_words
from topo_motion.errors import InputError, LearningError, TopoMotionError
from topo_motion.model.learning import learn
from topo_motion.model.motion_model import MotionModel
from topo_motion.model.sources import summarize_source
from topo_motion.motion.grid import Grid
from topo_motion.motion.settings import Settings
from topo_motion.motion.summary import Summary, summarize
from topo_motion.recordings.frames import is_odometry
from topo_motion.recordings.geodesy import Projection
from topo_motion.recordings.interleaving import separate_sources
from topo_motion.recordings.recording import Recording
from topo_motion.ros.change import Change
from topo_motion.ros.forbidden_files import StoredRegions, file_versions
from topo_motion.ros.options import Options
from topo_motion.ros.sampling import DEFAULT_FRAME, Chunk
from topo_motion.ros.served import NoModelError, Served, prepare
from topo_motion.ros.store import Store
from topo_motion.ros.transforms import frame_name
from topo_motion.ros.worker import Worker, WorkerLostError, release_memory

Outcome = tuple[bool, str]  # whether a job succeeded, and its result or the cause


class Learner:
    """The methods that return words are jobs, to be called through `submit`.

    Other threads may read the public attributes, each of which is replaced whole.
    """

    def __init__(self, options: Options, logger: Any) -> None:
        self.options = options
        self.served: Served | None = None
        self.summary: Summary | None = None  # all the driving so far, but for the samplers' tails
        self.problems: dict[str, str] = {}  # the cause, by each kind of job whose last run failed
        self.dropped: dict[str, int] = {}  # by cleaning, as of its last run
        self.learned = 0
        self.change: Change | None = None  # since the model was given or saved, else the last one
        self.was_given = False  # whether the node started from a finished model or a recording
        self._baseline: Grid | None = None  # the support of the model that was given or saved
        self._unchanged: MotionModel | None = None  # that model
        self._fitted: Summary | None = None  # the driving that the model is made from
        self._forbidden_seen: Any = None  # the names and versions of the files, at the last attempt
        self._logger = logger
        self._model: MotionModel | None = None  # served, unless no grid could be made of it
        self._stored = Settings()
        self._regions = StoredRegions()
        self._projection: Projection | None = None
        self._tried: tuple[float, Settings | None] = (0.0, None)
        self._store = Store(options.model_path, options.recording)
        self._worker = Worker()
        self._jobs = ThreadPoolExecutor(1, "learner")
        self._closing = False
        self._is_resumed = False  # whether the summary holds driving from before this run

    def submit(self, job: Callable[..., str], *arguments: Any) -> Future[Outcome]:
        return self._jobs.submit(self._attempt, job, *arguments)

    def close(self, tails: list[Chunk]) -> None:
        """Abandon learning, but keep every sample."""
        self._closing = True
        self._worker.stop()
        for tail in tails:
            if len(tail.rows) > 1:
                self.submit(self.absorb, tail)
        self._jobs.shutdown(cancel_futures=not self.options.model_path)

    @property
    def frame_id(self) -> str:
        """Empty while nothing has settled it."""
        return self._frame_of(self.summary)

    @property
    def settings(self) -> Settings:
        return self.options.settings(self._stored)

    @property
    def settings_after_reset(self) -> Settings:
        return self.options.settings(_kept_over_reset(self._stored))

    @property
    def learns_by_itself(self) -> bool:
        choice = self.options.auto_learn
        return choice == "true" or (choice == "auto" and not self.was_given)

    @property
    def missing_file(self) -> str:
        """A warning, if `model_path` names no file and nothing stands in for it."""
        path = self._store.path
        if path is None or self.served or self.options.recording or path.exists():
            return ""
        return f"model_path names no file, {path.absolute()}; check it, or drive and call ~/save"

    def start(self) -> str:
        """Take up the model file or else the recording, and any samples of the last run."""
        self._attempt(self.load)
        self._attempt(self.read_recording)
        given = self.summary
        self._attempt(self.resume)
        if self.missing_file:
            self._logger.warning(self.missing_file)
        if self.summary is None:
            return "there is no model yet; waiting for samples"
        self.summary = summarize_source(self.summary, self.settings)  # takes up a given datum
        self._is_resumed = True
        # Samples in another frame come from a run that was reset, and replace the model.
        self.was_given = given is not None and self._frame_of(given) == self.frame_id
        model, self._forbidden_seen = self._model, self._forbidden_now()
        self._model = None  # it must not be served for other settings, regions or frames
        if model and self.was_given and model.settings == self.settings:
            if not self._worker.run(self._regions.are_outdated, model):
                self._model = model
                return self.republish()
            self._logger.warning("the forbidden regions have changed; learning again")
        return self._fit(
            given if given and self.was_given and not self.learns_by_itself else self.summary
        )

    def read_recording(self) -> str:
        recording = self.options.recording
        if recording and self._model:
            self._logger.warning(f"{recording} is not read, as model_path already holds driving")
        elif recording:
            self.summary = self._worker.run(summarize_source, Path(recording), self.settings)
        return ""

    def load(self) -> str:
        model = self._model = self._store.model()
        if model is None:
            return ""
        self._stored, self.summary = model.settings, model.summary
        self._regions = StoredRegions(
            model.settings.forbidden, model.forbidden, model.projection, self._store.saved_at
        )
        self._tried = (model.summary.distance, model.settings)
        return f"loaded {self._store.path}: {_in_words(model)}"

    def resume(self) -> str:
        samples = self._store.samples()
        if samples is None:
            return ""
        self.summary = samples
        return f"going on from {samples.fixes:,} samples gathered before"

    def absorb(self, chunk: Chunk) -> str:
        summary = self.summary = self._with([chunk])
        if summary is not None:
            self._store.keep_samples(summary)
        return ""

    def learn(self, tails: list[Chunk], only_if_changed: bool = False) -> str:
        summary = self.summary if self._closing else self._with(tails)
        if only_if_changed and not (summary and self._differs(summary, self.settings)):
            return ""
        if summary is None:
            silence = "no sample has arrived; publish on fix, odom, pose or /tf, and drive"
            raise LearningError(self.problems.get("samples", silence))
        return self._fit(summary)

    def follow_forbidden(self) -> str:
        """Fit the model's own driving again if the forbidden regions changed, and no more."""
        seen, self._forbidden_seen = self._forbidden_seen, self._forbidden_now()
        if self._fitted is None or seen == self._forbidden_seen:
            return ""
        try:
            return self._fit(self._fitted)
        except TopoMotionError:
            self.served = self._model = None  # its plans may cross a new obstacle
            raise

    def republish(self) -> str:
        if self._model is not None:
            self._fitted = self._model.summary
            frame_id = self._frame_of(self._model.summary)
            served = self._worker.run(prepare, self._model, frame_id, self.options)
            served.warm_up()
            if served.warning and served.warning != getattr(self.served, "warning", ""):
                self._logger.warning(served.warning)
            self.served = served
            release_memory()
            if self._model is self._unchanged or (self.was_given and self._baseline is None):
                self._unchanged, self._baseline = self._model, served.support  # on today's cells
            self._solved("start", "learn", "follow_forbidden", "republish")
        return ""

    def save(self, tails: list[Chunk]) -> str:
        if self.served is None:
            raise NoModelError
        self._store.save(self.served.model, self._with(tails))
        self._unchanged, self._baseline, self.change = self._model, self.served.support, None
        self._solved("load")
        return f"saved {self._store.path}"

    def reset(self) -> str:
        self._stored = _kept_over_reset(self._stored)
        self.served = self.summary = self._model = self._fitted = self._projection = None
        self._unchanged = self._baseline = self.change = None
        self.problems, self.dropped = {}, {}
        self.was_given, self._is_resumed, self._tried = False, False, (0.0, None)
        self._store.keep_samples(None)
        return "forgot the model and all samples; the model file and forbidden regions stay"

    def _fit(self, summary: Summary) -> str:
        settings, before = self.settings, self._baseline or (self.served and self.served.support)
        self._tried, self._fitted = (summary.distance, settings), self._fitted or summary
        regions = self._forbidden_now()
        recording = settings.paper and self.options.recording  # the paper needs every fix
        summary = summarize_source(summary, settings)  # in the frame that the regions must be in
        settings = self._worker.run(self._regions.current, settings, summary.projection)
        model = self._model = self._worker.run(learn, recording or summary, settings)
        self._forbidden_seen = regions
        self.republish()
        self.learned += 1
        if not (before and self.served):
            return f"learned {_in_words(model)}"
        self.change = Change.between(before, self.served.support)
        return f"learned {_in_words(model)}; it has {self.change}"

    def _forbidden_now(self) -> Any:
        settings = self.settings
        return settings.forbidden, file_versions(settings)

    def _differs(self, summary: Summary, settings: Settings) -> bool:
        distance, tried = self._tried
        least = self.served.model.bandwidth if self.served else 0.0
        return abs(summary.distance - distance) > least or tried not in (None, settings)

    def _with(self, chunks: list[Chunk]) -> Summary | None:
        """The summary with `chunks` added."""
        settings, summary = self.settings, self.summary
        for chunk in chunks:
            try:
                recording = self._recording(chunk, summary, settings)
            except InputError as error:  # it costs this chunk, and must not stop a save
                self._report("samples", f"samples on {chunk.source} are not used: {error}")
                continue
            self._solved("samples")
            summary = self._added(recording, summary, settings)
        return summary

    def _recording(self, chunk: Chunk, after: Summary | None, settings: Settings) -> Recording:
        """`chunk` in the frame of `after`, with its publishers told apart."""
        if after is None or not after.fixes:
            recording = chunk.recording(self._projection, settings.dimensions)
        else:
            is_vouched_for = settings.frame or self.options.frame_id
            if self._is_resumed and is_odometry(after.frame_id) and not is_vouched_for:
                raise InputError(
                    f"the earlier driving is in {after.frame_id!r}, which starts anew in each run; "
                    "call ~/reset or, if every run starts at one pose, set frame_id to that frame"
                )
            after = summarize_source(after, settings)  # follows a new datum
            recording = chunk.recording(after.projection, after.dimension)
            recording = replace(recording, frame_id=after.frame_id)
        return separate_sources(recording, "list a topic for each in fleet_topics", whole_log=False)

    def _added(self, recording: Recording, after: Summary | None, settings: Settings) -> Summary:
        after = after and summarize_source(after, settings)
        try:
            summary = self._worker.run(summarize, recording, settings, after)
        except WorkerLostError:
            summary = summarize(recording, settings, after)
        self.dropped = summary.dropped
        if summary.fixes:  # the first driving settles the datum for good; stray fixes do not
            self._projection = summary.projection
        return summary

    def _frame_of(self, summary: Summary | None) -> str:
        known = (summary.frame_id or DEFAULT_FRAME) if summary else ""
        return frame_name(self.options.frame_id or known)

    def _report(self, kind: str, cause: str) -> None:
        if self.problems.get(kind) != cause:
            self._logger.error(cause)
        self.problems = self.problems | {kind: cause}

    def _solved(self, *kinds: str) -> None:
        self.problems = {kind: why for kind, why in self.problems.items() if kind not in kinds}

    def _attempt(self, job: Callable[..., str], *arguments: Any) -> Outcome:
        try:
            result = job(*arguments)
        except Exception as error:
            cause = explain(error, self._logger)
            if job == self.save:  # whose caller is told, and which changes nothing
                self._logger.error(cause)
            elif not (self._closing and isinstance(error, WorkerLostError)):
                self._report(job.__name__, cause)
            return False, cause
        if result:
            self._logger.info(result)
        if job not in (self.learn, self.follow_forbidden, self.republish):  # these may do nothing
            self._solved(job.__name__)
        return True, result


def explain(error: Exception, logger: Any) -> str:
    """One line for the user. Only a bug is logged with its traceback; the node stays up."""
    if isinstance(error, TopoMotionError | OSError):
        return str(error)
    logger.error(traceback.format_exc())
    return f"internal error: {error!r}; please report it with the node's log"


def _kept_over_reset(stored: Settings) -> Settings:
    """Forbidden regions stay, with the projection that a map of them is drawn in."""
    kept = ("forbidden", "projection", "datum") if stored.forbidden else ()
    return Settings(**{name: getattr(stored, name) for name in kept})


def _in_words(model: MotionModel) -> str:
    return (
        f"a model of {model.summary.fixes:,} samples: {shape_in_words(model.betti)}, reaching "
        f"{metres(model.bandwidth)} beyond the passes"
    )
