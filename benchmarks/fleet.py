"""A hundred million fixes in many files, learned in one pass by the command."""

from __future__ import annotations

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path

import topo_motion as tm
from benchmarks.harness import Row
from benchmarks.laps import laps_of, write_csv

_FIXES_A_FILE = 500_000


def run(quick: bool) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        logs, output = Path(folder, "logs"), Path(folder, "fleet.topo")
        logs.mkdir()
        with ProcessPoolExecutor() as pool:
            list(pool.map(_write, [logs / f"{seed}.csv" for seed in range(20 if quick else 200)]))
        seconds, megabytes = _watch(
            [sys.executable, "-m", "topo_motion", "learn", logs, "-o", output]
        )
        model = tm.load(output)
        assert model.betti == (1, 1)
        work = f"`learn`, {model.summary.fixes / 1e6:.0f} million fixes in CSV files"
        yield Row(work, seconds)
        yield Row(f"{work}, peak memory of all its processes", megabytes, ceiling=2000, unit="MB")
        yield Row(f"{work}, size of the model", output.stat().st_size / 1e6, unit="MB")


def _write(path: Path) -> None:
    write_csv(laps_of(_FIXES_A_FILE, seed=int(path.stem)), path)


def _watch(command: list) -> tuple[float, float]:
    import psutil

    start, peak = time.perf_counter(), 0
    process = psutil.Popen(command, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        time.sleep(0.05)
    assert process.returncode == 0
    return time.perf_counter() - start, peak / 1e6
