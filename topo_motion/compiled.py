"""How hot loops are compiled, cached and spread over the cores."""

from __future__ import annotations

import os
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numba

from topo_motion import __version__

# Reordering sums lets loops vectorise; infinities and NaN keep their meaning.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}
_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _source_stamp() -> tuple[str, int]:
    """Changes with the release, and with any file that holds compiled code."""
    sources = [file.read_bytes() for file in sorted(Path(__file__).parent.rglob("*.py"))]
    return __version__, zlib.crc32(b"".join(s for s in sources if b"topo_motion.compiled" in s))


_STAMP = _source_stamp()


def _compile(function: Callable[..., Any], **options: Any) -> Any:
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        compiled = numba.njit(function, cache=True, **options)
    except RuntimeError:  # no folder is writable, so each process compiles for itself
        return numba.njit(function, **options)
    # numba watches only a function's own file, and would keep old code of what it calls.
    if cache := getattr(compiled, "_cache", None):
        cache._cache_file._source_stamp = _STAMP, cache._cache_file._source_stamp
    return compiled


#: May allocate arrays; arithmetic is strict IEEE.
jit = _compile
#: Allocates nothing, so arrays pass between functions without reference counting.
loop = partial(_compile, _nrt=False, fastmath=_FAST_MATH)
#: A `loop` that only compiled code calls. With no entry from Python it compiles sooner.
inner = partial(loop, no_cpython_wrapper=True)
#: A `loop` that is small enough to be merged into its callers.
inline = partial(inner, forceinline=True)


def in_parallel(work: Callable[[int, int], object], count: int, grain: int) -> None:
    """Call `work(start, stop)` over `range(count)`, on threads if each gets `grain` items."""
    threads = min(_CORES, count // max(grain, 1))
    if threads < 2:
        work(0, count)
        return
    cuts = [count * i // threads for i in range(threads + 1)]
    with ThreadPoolExecutor(threads - 1) as pool:
        others = [pool.submit(work, cuts[i], cuts[i + 1]) for i in range(1, threads)]
        work(0, cuts[1])
        for other in others:
            other.result()
