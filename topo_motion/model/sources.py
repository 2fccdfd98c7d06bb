"""From whatever `learn` was given to one summary, a file at a time."""

from __future__ import annotations

import os
import signal
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any, TypeVar

from topo_motion.errors import InputError
from topo_motion.model.motion_model import MotionModel, load
from topo_motion.motion.archive import is_archive
from topo_motion.motion.settings import Settings
from topo_motion.motion.summary import (
    Summary,
    in_frame,
    merge,
    summarize,
    summarize_in_batches,
    wanted_projection,
)
from topo_motion.recordings.frames import is_odometry
from topo_motion.recordings.locating import bag_files, find_logs
from topo_motion.recordings.reading import read
from topo_motion.recordings.recording import Recording

Source = Path | Recording | Summary | MotionModel
Framed = TypeVar("Framed", Recording, Summary)
Progress = Callable[[int, int, str], object]

_WORTH_PROCESSES = 200e6  # bytes; less is read before the processes have started
_MAX_PROCESSES = 8
_AHEAD = 32  # files under way at once; their summaries wait in memory


class Sources(list[Source]):
    """What to learn from, with `notes` on the files of its folders that were passed over."""

    def __init__(self, sources: Iterable[Source], notes: Iterable[str] = ()) -> None:
        super().__init__(sources)
        self.notes = tuple(notes)


def as_sources(given: Any) -> Sources:
    """`given` as a flat list, with each folder of logs replaced by the logs."""
    if isinstance(given, str | os.PathLike):
        path = Path(given).expanduser()
        return Sources([path]) if is_archive(path) else Sources(*find_logs(path))
    if isinstance(given, Recording | Summary | MotionModel):
        return Sources([given])
    if not isinstance(given, Iterable) or hasattr(given, "shape") or isinstance(given, bytes):
        raise InputError(
            f"cannot learn from a {type(given).__name__}; pass a path, a list of paths, or "
            "Recording.from_arrays(t, positions)"
        )
    # A file named twice would pass for a second lap on the very same line.
    parts = [as_sources(item) for item in given]
    sources = [source for part in parts for source in part]
    unique = {s.resolve() if isinstance(s, Path) else id(s): s for s in sources}
    if not unique:
        raise InputError("there is nothing to learn from; pass at least one recording")
    for path in [key for key in unique if isinstance(key, Path)]:  # as `bag/*` names a bag twice
        for file in bag_files(path):
            unique.pop(file.resolve(), None)
    return Sources(unique.values(), (note for part in parts for note in part.notes))


def with_models_loaded(sources: Sources) -> Sources:
    loaded = (load(s) if isinstance(s, Path) and is_archive(s) else s for s in sources)
    return Sources(loaded, sources.notes)


def as_recording(source: Path | Recording, settings: Settings) -> Recording:
    if isinstance(source, Recording):
        return _renamed(source, settings)
    return read(source, **settings.for_reading)


def _renamed(source: Framed, settings: Settings) -> Framed:
    """In the frame that `settings` say all metric driving is in."""
    return (
        replace(source, frame_id=settings.frame)
        if settings.frame and not source.projection
        else source
    )


def summarize_source(source: Source, settings: Settings) -> Summary:
    """The step that runs once for each file, on any executor."""
    if isinstance(source, Path) and is_archive(source):
        source = load(source)
    if isinstance(source, Path | Recording):
        return summarize(as_recording(source, settings), settings)
    summary = source.summary if isinstance(source, MotionModel) else source
    return _renamed(summary, settings).in_projection(wanted_projection(settings))


def summarize_all(
    sources: Sources, settings: Settings, executor: Executor | None, progress: Progress
) -> Summary:
    """All in the frame of the first."""
    with ExitStack() as stack:
        if executor is None and _worth_processes(sources):
            executor = stack.enter_context(_local_processes(len(sources)))

        def summaries() -> Iterator[Summary]:
            done = 0
            progress(done, len(sources), "reading")
            for frame, group in groupby(sources, _batch_key):
                members: list[Any] = list(group)
                if frame:
                    yield from summarize_in_batches(
                        [in_frame(_renamed(each, settings), settings) for each in members]
                    )
                    progress(done := done + len(members), len(sources), "reading")
                    continue
                for summary in _summaries(members, settings, executor):
                    yield summary
                    progress(done := done + 1, len(sources), "reading")

        total = merge(summaries(), settings)
    return replace(total, notes=sources.notes + total.notes)


def _batch_key(source: Source) -> tuple | None:
    """Recordings in memory that are plainly in one frame are cleaned together, which is quicker."""
    if not isinstance(source, Recording) or is_odometry(source.frame_id):
        return None
    return source.positions.shape[1], source.projection, source.frame_id


def _summaries(
    sources: list[Source], settings: Settings, executor: Executor | None
) -> Iterator[Summary]:
    if executor is None:
        yield from (summarize_source(source, settings) for source in sources)
        return
    waiting: deque[Future[Summary]] = deque()
    try:
        for source in sources:
            waiting.append(executor.submit(summarize_source, source, settings))
            if len(waiting) >= _AHEAD:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        for future in waiting:
            future.cancel()


@contextmanager
def _local_processes(most: int) -> Iterator[Executor]:
    import loky  # unlike multiprocessing, it needs no __main__ guard in the caller's script

    pool = loky.ProcessPoolExecutor(min(loky.cpu_count(), most, _MAX_PROCESSES))
    try:
        # Workers inherit the blocked signal, so Ctrl-C reaches only the caller.
        before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            pool.submit(int)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)
        yield pool
    finally:
        pool.shutdown(kill_workers=True)


def _worth_processes(sources: list[Source]) -> bool:
    paths = [source for source in sources if isinstance(source, Path)]
    files = (file for path in paths for file in (path, *path.glob("*")) if file.is_file())
    return len(paths) > 1 and sum(file.stat().st_size for file in files) > _WORTH_PROCESSES
