"""A child process for heavy work, which so never holds the executor's GIL, and stops at once."""

from __future__ import annotations

import ctypes
import os
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any, TypeVar

from topo_motion.errors import TopoMotionError

Result = TypeVar("Result")

_PROGRAM = f"import sys; sys.path[:] = sys.argv[2:]; import {__name__} as w; w.serve(sys.argv[1])"
_NICENESS = 10


class WorkerLostError(TopoMotionError):
    """The process was stopped, or died, before it answered."""


class Worker:
    """Runs one function at a time. A process that died is replaced at the next call."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._stopped = False
        self._start()

    def run(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """`function(*arguments)` in the child. All three travel by pickle."""
        with self._lock:
            if not self._stopped and self._process.poll() is not None:
                self._start()
        try:
            self._connection.send((function, arguments))
            result, error = self._connection.recv()
        except (EOFError, OSError) as cause:
            raise WorkerLostError(
                f"the learning process ended with code {self._process.wait()}; "
                "check the free memory, then call ~/learn"
            ) from cause
        if error is not None:
            raise error
        return result

    def stop(self) -> None:
        """End the process for good, from any thread."""
        with self._lock:
            self._stopped = True
            self._process.kill()
        self._process.wait()

    def _start(self) -> None:
        self._connection, theirs = Pipe()
        # Ctrl-C reaches the whole process group. The child inherits this mask and never sees it.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-c", _PROGRAM, str(theirs.fileno()), *sys.path],
                stdin=subprocess.PIPE,
                pass_fds=[theirs.fileno()],
            )
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            theirs.close()


def serve(descriptor: str) -> None:
    """The child's whole life."""
    os.nice(_NICENESS)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    connection = Connection(int(descriptor))
    with suppress(EOFError, OSError):
        while True:
            connection.send(_outcome(*connection.recv()))
            release_memory()


def release_memory() -> None:
    """Give back what a job has freed, which glibc would keep between the blocks still in use."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def _outcome(function: Callable[..., Any], arguments: tuple[Any, ...]) -> tuple[Any, Any]:
    try:
        return function(*arguments), None
    except TopoMotionError as error:
        return None, error
    except Exception as error:
        traceback.print_exc()
        return None, RuntimeError(repr(error))


def _exit_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)  # nothing is ever written, so this returns when the parent dies
    os._exit(0)
