"""From whatever `learn` was given to one summary, a file at a time."""

from __future__ import annotations

import os
import signal
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from topo_motion.errors import InputError
from topo_motion.motion.archive import is_archive
from topo_motion.motion.model import MotionModel, load
from topo_motion.motion.pooling.summary import Summary, summarize, wanted_projection
from topo_motion.motion.settings import Settings
from topo_motion.recordings.locating import find_logs
from topo_motion.recordings.reading import read
from topo_motion.recordings.recording import Recording

Source = Path | Recording | Summary | MotionModel
Progress = Callable[[int, int, str], object]

_WORTH_PROCESSES = 200e6  # bytes; less is read before the processes have started
_MOST_PROCESSES = 8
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
    return Sources(unique.values(), (note for part in parts for note in part.notes))


def as_recording(source: Path | Recording, settings: Settings) -> Recording:
    if isinstance(source, Recording):
        return source
    return read(source, **settings.for_reading)


def summarize_source(source: Source, settings: Settings) -> Summary:
    """The step that runs once for each file, on any executor."""
    if isinstance(source, Path) and is_archive(source):
        source = load(source)
    if isinstance(source, Path | Recording):
        return summarize(as_recording(source, settings), settings)
    summary = source.summary if isinstance(source, MotionModel) else source
    wanted = wanted_projection(settings)
    return summary.in_projection(wanted) if wanted else summary


def summarize_all(
    sources: Sources, settings: Settings, executor: Executor | None, progress: Progress
) -> Summary:
    """Merge in the order given, so that every executor gives the same result."""
    with ExitStack() as stack:
        if executor is None and _worth_processes(sources):
            executor = stack.enter_context(_local_processes(len(sources)))
        progress(0, len(sources), "reading")
        summaries = _summaries(sources, settings, executor)
        total = next(summaries)
        progress(1, len(sources), "reading")
        for done, summary in enumerate(summaries, 2):
            total = total.merged(summary).compacted(settings)
            progress(done, len(sources), "reading")
    return replace(total, notes=sources.notes + total.notes)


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

    pool = loky.ProcessPoolExecutor(min(loky.cpu_count(), most, _MOST_PROCESSES))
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
