"""Inputs of each kind that people bring, at a usual size and ten times that."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter1d

import topo_motion as tm
from benchmarks.laps import laps_of

#: Public logs, which are not part of the repository; their rows are left out if this is missing.
DATA = Path(os.environ.get("TOPO_MOTION_DATA", Path(__file__).parents[2] / "shared" / "data"))


def through(corners: np.ndarray, speed: float, rate: float, wander: float, seed: int) -> tuple:
    """Times and positions on a rounded line through `corners`."""
    along = np.r_[0, np.cumsum(np.linalg.norm(np.diff(corners, axis=0), axis=1))]
    t = np.arange(0, along[-1] / speed, 1 / rate)
    line = np.column_stack([np.interp(speed * t, along, axis) for axis in corners.T])
    noise = gaussian_filter1d(np.random.default_rng(seed).normal(size=line.shape), 5 * rate, axis=0)
    return t, gaussian_filter1d(line, rate, axis=0, mode="nearest") + wander * noise / noise.std()


def streets(size: int) -> tm.Recording:
    """Trips at 1 Hz through blocks of 200 m, on `size` times the ground."""
    rng, side, trips = np.random.default_rng(0), round(6 * size**0.5), []
    for trip in range(150 * size):
        steps = rng.integers(-3, 4, (8, 1)) * np.tile(np.eye(2), (4, 1))
        corners = 200 * np.clip(rng.integers(0, side + 1, 2) + np.cumsum(steps, axis=0), 0, side)
        if np.ptp(corners, axis=0).any():
            t, x = through(corners, 10, 1, 1.5, trip)
            trips.append(np.column_stack([np.full(len(t), trip), t + 600 * trip, x]))
    table = np.vstack(trips)
    return tm.Recording.from_arrays(table[:, 1], table[:, 2:], ids=table[:, 0])


def open_area(size: int) -> tm.Recording:
    corners = np.random.default_rng(0).uniform(0, 20 * size**0.5, (round(400 * size**0.5), 2))
    return tm.Recording.from_arrays(*through(corners, 1, 10, 0.02, 0))


def flights(size: int) -> tm.Recording:
    """Ten rounds of a course in 3-D, `size` times as long."""
    angle = np.linspace(0, 20 * np.pi, 400 * size)
    course = np.c_[
        60 * size * np.cos(angle), 40 * size * np.sin(angle), 10 * np.sin(2 * size * angle)
    ]
    return tm.Recording.from_arrays(*through(course, 8, 10, 0.5, 0))


SIMULATED: dict[str, Callable[[int], tm.Recording]] = {
    "circuit": lambda size: laps_of(12_000 * size, stretch=size),
    "warehouse": lambda size: tm.simulate_warehouse(200 * size, size=size, rate=5),
    "streets": streets,
    "open area": open_area,
    "3-D": flights,
}


def real_city() -> tm.Recording | None:
    """889 trips of a shuttle fleet."""
    return tm.read(path) if (path := DATA / "city" / "trips.csv").exists() else None


def real_logs() -> list[Path]:
    names = "rustavi/car.vbo", "karts/orlando.nmea", "sonoma/car.log", "plane/flight.mcap"
    return [path for name in names if (path := DATA / "logs" / name).exists()]
