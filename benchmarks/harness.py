"""What every benchmark shares: a timer and a row of the table."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    """One measurement, where less is better. Its goal is a ratio to a peer, or a ceiling."""

    work: str
    ours: float
    peer_name: str = ""
    peer: float | None = None
    least_ratio: float | None = None
    ceiling: float | None = None
    unit: str = "s"

    @property
    def holds(self) -> bool:
        if self.ceiling is not None and self.ours > self.ceiling:
            return False
        return self.least_ratio is None or (self.peer or 0) >= self.least_ratio * self.ours


def best_of(work: Callable[[], object], repeats: int = 5) -> float:
    """The least wall time of `work`, in seconds. Two or more repeats leave compilation out."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)
