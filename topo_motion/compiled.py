"""How hot loops are compiled, cached and spread over the cores."""

from __future__ import annotations

import os
import re
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba
from numba.extending import register_jitable

# Reordering sums lets loops vectorise; infinities and NaN keep their meaning.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}
_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_IMPORT = re.compile(rb"^from (topo_motion\.[\w.]+) import", re.MULTILINE)


@cache
def _source_stamp(module: str) -> int:
    """A checksum of a module's source, and of all that it imports from this package."""
    path = Path(__file__).parent.parent.joinpath(*module.split(".")).with_suffix(".py")
    source = path.read_bytes() if path.is_file() else b""
    imported = [_source_stamp(name.decode()) for name in _IMPORT.findall(source)]
    return zlib.crc32(source + repr(imported).encode())


def _compile(function: Callable[..., Any], **options: Any) -> Any:
    options |= _OPTIONS | {"nogil": True}
    # numba watches only a function's own file, and would keep old code of what it calls. It names
    # its cache after the function, so a new name keeps old code from even being read.
    function.__qualname__ += f"_{_source_stamp(function.__module__):08x}"
    try:
        return numba.njit(function, cache=True, **options)
    except RuntimeError:  # no folder is writable, so each process compiles for itself
        return numba.njit(function, **options)


def _compile_for_callers(function: Callable[..., Any], **options: Any) -> Any:
    return register_jitable(**_OPTIONS, no_cpython_wrapper=True, **options)(function)


#: May allocate arrays; arithmetic is strict IEEE.
jit = _compile
#: Allocates nothing, so arrays pass between functions without reference counting. The option
#: is private to numba, so setup.py caps its version and test_compiled.py checks it.
loop = partial(_compile, _nrt=False, fastmath=_FAST_MATH)
#: Compiled only into its compiled callers, which is quicker. From Python it runs as plain Python.
inner = partial(_compile_for_callers, _nrt=False, fastmath=_FAST_MATH)
#: An `inner` function that is small enough to be merged into its callers.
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
