"""The whole of `learn`, beside the peers' barcode alone, and how it grows."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import topo_motion as tm
from benchmarks.harness import Row, best_of
from benchmarks.inputs import real_city
from benchmarks.laps import as_process, laps_of, write_csv

_PEAK_MEGABYTES = """
import re, sys, numpy as np, topo_motion as tm
table = np.load(sys.argv[1])
tm.learn(tm.Recording.from_arrays(table[:, 0], table[:, 1:]))
print(int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1000)
"""


def run(quick: bool) -> Iterator[Row]:
    ten = laps_of(12_000)
    yield from _ten_laps(ten)
    with tempfile.TemporaryDirectory() as folder:
        yield from _many_laps(laps_of(100_000 if quick else 1_000_000), Path(folder))
        yield from _commands(ten, Path(folder), quick)
    yield from _growth(ten)
    if (city := real_city()) is not None:
        yield from _city(city, "the real city")


def _ten_laps(laps: tm.Recording) -> Iterator[Row]:
    from ripser import ripser
    from scipy.spatial import cKDTree

    velocities = np.gradient(laps.positions, laps.t, axis=0)
    phase = np.hstack([laps.positions, 0.6 * velocities / np.abs(velocities).max()])

    def rips() -> None:  # cut off at a radius of 40 m; a sparse matrix is ripser's fastest input
        tree = cKDTree(phase)
        edges = tree.sparse_distance_matrix(tree, 80.0, output_type="coo_matrix")
        ripser(edges, distance_matrix=True, maxdim=1, thresh=80.0)

    ours = best_of(lambda: tm.learn(laps))
    yield Row("learn, 10 laps (12,000 fixes)", ours, "ripser's barcode", best_of(rips, 1), 50)


def _many_laps(laps: tm.Recording, folder: Path) -> Iterator[Row]:
    work = f"learn, {len(laps):,} fixes"
    ours = best_of(lambda: tm.learn(laps), 3)
    alpha = _alpha_seconds(laps)
    yield Row(work, ours, "GUDHI's alpha barcode", alpha, 20)
    np.save(folder / "laps.npy", np.column_stack([laps.t, laps.positions]))
    peak = float(as_process("-c", _PEAK_MEGABYTES, folder / "laps.npy")[1])
    yield Row(f"{work}, peak memory of the process", peak, ceiling=500, unit="MB")


def _commands(laps: tm.Recording, folder: Path, quick: bool) -> Iterator[Row]:
    def command(*arguments: object, repeats: int = 3, **options: object) -> float:
        return min(
            as_process("-m", "topo_motion", *arguments, **options)[0] for _ in range(repeats)
        )

    write_csv(laps, folder / "laps.csv")
    tm.write_bag(laps, folder / "bag")
    learn = ("learn", "-o", folder / "track.topo")
    yield Row("`--help`, whole process", command("--help"), ceiling=0.3)
    for name in ("laps.csv", "bag"):
        yield Row(
            f"`learn {name}`, 10 laps, whole process", command(*learn, folder / name), ceiling=3
        )
    rollout = ("rollout", folder / "track.topo", "-o", folder / "paths.csv")
    yield Row("`rollout`, whole process", command(*rollout))
    if not quick:
        cold = {"repeats": 1, "env": {**os.environ, "NUMBA_CACHE_DIR": str(folder / "cache")}}
        first = command(*learn, folder / "bag", **cold)
        yield Row("The very first `learn`, compilation included", first, ceiling=20)
        both = first + command(*rollout, **cold)
        yield Row("The very first `learn` and `rollout` together", both, ceiling=20)


def _growth(laps: tm.Recording) -> Iterator[Row]:
    """Ten times the job may cost ten times as much, with a fifth to spare for the caches."""
    model, usual = tm.learn(laps), best_of(lambda: tm.learn(laps))
    more_laps, longer = laps_of(120_000), laps_of(120_000, stretch=10)
    for name, recording in [("laps", more_laps), ("course length", longer)]:
        ratio = best_of(lambda r=recording: tm.learn(r), 3) / usual
        yield Row(f"learn, time at 10 times the {name}", ratio, ceiling=12, unit="×")
    fine, coarse = (best_of(lambda r=r: model.occupancy_grid(r), 3) for r in (0.158, 0.5))
    yield Row("Grid, time at 10 times the cells", fine / coarse, ceiling=12, unit="×")
    busy, busier = (
        tm.summarize(laps_of(fixes)).evidence.states for fixes in (1_200_000, 4_800_000)
    )
    yield Row(
        "The evidence of 4,000 laps, against that of 1,000",
        len(busier) / len(busy),
        ceiling=2,
        unit="×",
    )


def _city(table: tm.Recording, name: str) -> Iterator[Row]:
    alpha, trips = _alpha_seconds(table), table.by_vehicle()
    for form, source in (("one table", table), (f"{len(trips)} recordings", trips)):
        ours = best_of(lambda s=source: tm.learn(s), 3)
        yield Row(f"learn, {name} as {form}", ours, "GUDHI's alpha barcode", alpha, 2)
    ratio = ours / best_of(lambda: tm.learn(trips[::10]), 3)
    yield Row(f"learn, {name}, time at 10 times the recordings", ratio, ceiling=12, unit="×")


def _alpha_seconds(recording: tm.Recording) -> float:
    import gudhi

    return best_of(
        lambda: gudhi.AlphaComplex(recording.positions).create_simplex_tree().persistence(), 1
    )
