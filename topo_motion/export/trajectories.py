"""Trajectories that show a model off when the user names no start, and their table."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from topo_motion.arrays import Array, lengths
from topo_motion.model.motion_model import MotionModel
from topo_motion.planning.paths import Paths, Status

CSV_MARK = "path,status,t,x,"
DEGREE_DECIMALS = 5  # beyond those for metres, as a degree is about 100 km
_CANDIDATES = 400  # starts, drawn by distance driven, among which the far-apart ones are chosen
_ROWS_AT_ONCE = 20_000  # of a table; it bounds the text held in memory


def spread_starts(model: MotionModel, count: int) -> tuple[Array, Array]:
    """Positions and headings (count, k) on the usual line, far apart, where driving is common."""
    driven = np.cumsum(model.weights * lengths(model.velocities))
    draws = max(_CANDIDATES, count)
    rows = np.searchsorted(driven, (np.arange(draws) + 0.5) / draws * driven[-1])
    if count < draws:
        rows = rows[np.argsort(-model.edge_distance(model.centres[rows]))[: max(draws // 2, count)]]
        rows = rows[_farthest_first(model.centres[rows], count)]
    return model.centres[rows], model.velocities[rows]


def example_duration(model: MotionModel) -> float:
    """Seconds for the typical lap, and at least to cross the site: an open area has no lap."""
    crossing = float(np.ptp(model.centres, axis=0).max()) / model.typical_speed
    return max(crossing, model.typical_lap().duration)


def example_paths(model: MotionModel, count: int = 5, seed: int | None = None) -> Paths:
    """Trajectories from `spread_starts`, each for `example_duration`."""
    starts, headings = spread_starts(model, count)
    dt = model.bandwidth / model.typical_speed / 2
    return model.rollout(starts, example_duration(model), dt, headings=headings, seed=seed)


def lines_of(paths: Paths) -> list[Array]:
    """Each path from above, (n, 2), up to its end."""
    return [path[:length, :2] for path, length in zip(paths.positions, paths.lengths, strict=True)]


def paths_as_csv(model: MotionModel, paths: Paths, **last: Array) -> Iterator[str]:
    """A header, then a row for each point of each path, in pieces of text.

    The `last` columns have one number for each path.
    """
    axes = [*"xyz", *(f"x{axis}" for axis in range(4, model.dimension + 1))][: model.dimension]
    on_earth = ["lat", "lon"] if model.projection else []
    names = ["path", "status", "t", *axes, *(f"v{axis}" for axis in axes), *on_earth, *last]
    yield ",".join(names) + "\n"
    numbers = ",%.9g" + f",%.{decimals(model)}f" * 2 * len(axes)
    numbers += f",%.{decimals(model) + DEGREE_DECIMALS}f" * len(on_earth)
    for number, length in enumerate(paths.lengths):
        row = f"{number},{Status(paths.status[number]).name}{numbers}"
        row += "".join(f",{column[number]:.9g}" for column in last.values()) + "\n"
        for first in range(0, length, _ROWS_AT_ONCE):
            rows = slice(first, min(first + _ROWS_AT_ONCE, length))
            columns = [paths.t[rows], paths.positions[number, rows], paths.velocities[number, rows]]
            table = np.column_stack(columns + [model.to_geodetic(columns[1]) for _ in on_earth[:1]])
            yield row * len(table) % tuple(table.ravel().tolist())


def decimals(model: MotionModel) -> int:
    """The decimals of a metre that resolve a 100,000th of the bandwidth."""
    return max(int(np.ceil(5 - np.log10(model.bandwidth))), 0)


def _farthest_first(points: Array, count: int) -> list[int]:
    chosen, distance = [0], np.full(len(points), np.inf)
    while len(chosen) < count:
        distance = np.minimum(distance, lengths(points - points[chosen[-1]]))
        chosen.append(int(distance.argmax()))
    return chosen
