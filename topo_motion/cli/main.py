"""The entry point: it runs one command, and turns what a user can cause into one line."""

from __future__ import annotations

import atexit
import gc
import io
import os
import signal
import sys
from importlib import import_module

from topo_motion.errors import TopoMotionError

_GC_THRESHOLD = 300_000  # allocations between collections; imports make many, and free few


def main(argv: list[str] | None = None) -> int:
    """Run `topo-motion`, and return its exit status. `argv` follows the program's name."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a file's name need not be UTF-8
    try:
        try:
            return _run(sys.argv[1:] if argv is None else argv)
        finally:
            print(end="", flush=True)
    except TopoMotionError as error:
        print("error:", *str(error).splitlines(), file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except OSError as error:  # in printing: the library reports its own files
        sys.stdout = None  # or Python would fail again as it flushes at exit
        if isinstance(error, BrokenPipeError):
            return 128 + signal.SIGPIPE
        print(f"error: {error}; check where the output goes", file=sys.stderr)
        return 2


def _run(argv: list[str]) -> int:
    if argv[:1] == ["node"] and argv[1:] not in (["-h"], ["--help"]):
        from topo_motion.ros.main import main as node

        return node(argv[1:])
    from topo_motion.cli.arguments import parse

    given = parse(argv)
    _speed_up_start_and_exit()
    # Only the command that runs pays for its imports.
    return import_module(f"topo_motion.cli.{given.command}").run(given) or 0


def _speed_up_start_and_exit() -> None:
    """Most of a command's time goes to imports. This saves about a quarter of it."""
    gc.set_threshold(_GC_THRESHOLD)
    atexit.register(gc.freeze)  # no last collection
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin as it loads
