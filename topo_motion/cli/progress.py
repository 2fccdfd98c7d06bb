"""A progress bar that appears only once the work has taken a while."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_DELAY = 2.0  # seconds; quicker work needs no bar
_REFRESH, _REFRESH_IN_A_LOG = 0.2, 10.0  # seconds; a log keeps every refresh as a line


@contextmanager
def progress_bar() -> Iterator[Callable[[int, int, str], None]]:
    """Yields `progress(done, total, what)`. The clock runs on while one long step does."""
    state, finished = (0, 1, "starting"), threading.Event()
    on_terminal = sys.stderr.isatty()

    def progress(done: int, total: int, what: str) -> None:
        nonlocal state
        state = (done, total, what)

    def draw() -> None:
        if finished.wait(_DELAY if on_terminal else _REFRESH_IN_A_LOG):
            return
        from tqdm import tqdm

        done, total, what = state
        with tqdm(desc=what, total=total, initial=done, unit="file", leave=not on_terminal) as bar:
            while not finished.wait(_REFRESH if on_terminal else _REFRESH_IN_A_LOG):
                bar.n, bar.total, what = state
                bar.set_description(what)
            bar.n = state[0]

    drawer = threading.Thread(target=draw, daemon=True)
    drawer.start()
    try:
        yield progress
    finally:
        finished.set()
        drawer.join()
