"""The simulated laps that the benchmarks share: a 4.6 km circuit, 12 m wide, at 10 Hz."""

from __future__ import annotations

import subprocess
import sys
import time

import numpy as np

from topo_motion import Recording
from topo_motion.recordings.courses import Course
from topo_motion.recordings.simulation import simulate_laps

_LAP_SECONDS = 120.0


def laps_of(fixes: int, seed: int = 0, stretch: float = 1.0) -> Recording:
    """About `fixes` fixes, 1,200 to a lap, on a course `stretch` times the usual length."""
    course = Course.through(Course.named().centre[:-1:20] * 3.12 * stretch, 12.0)
    seconds = _LAP_SECONDS * stretch
    return simulate_laps(course, fixes / 10 / seconds, seed=seed, speed=course.length / seconds)


def write_csv(recording: Recording, path: object) -> None:
    import pandas as pd

    table = pd.DataFrame(np.column_stack([recording.t, recording.positions]), columns=[*"txy"])
    table.round(3).to_csv(path, index=False)


def as_process(*arguments: object, **options: object) -> tuple[float, str]:
    """The wall time and output of a fresh Python with these arguments."""
    start = time.perf_counter()
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, check=True, capture_output=True, text=True, **options)
    return time.perf_counter() - start, done.stdout
