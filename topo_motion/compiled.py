"""How hot loops are compiled and spread over the cores."""

from __future__ import annotations

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numba

# Reordering sums lets loops vectorise; infinities and NaN keep their meaning.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}


def _compile(function: Callable[..., Any], **options: Any) -> Any:
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        return numba.njit(function, cache=True, **options)
    except RuntimeError:  # no folder is writable, so each process compiles for itself
        return numba.njit(function, **options)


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
    threads = min(os.cpu_count() or 1, count // max(grain, 1))
    if threads < 2:
        work(0, count)
        return
    cuts = [count * i // threads for i in range(threads + 1)]
    with ThreadPoolExecutor(threads - 1) as pool:
        others = [pool.submit(work, cuts[i], cuts[i + 1]) for i in range(1, threads)]
        work(0, cuts[1])
        for other in others:
            other.result()
