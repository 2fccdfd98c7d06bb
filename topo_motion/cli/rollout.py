"""`topo-motion rollout`."""

from __future__ import annotations

import sys
from argparse import Namespace
from collections import Counter

import numpy as np

from topo_motion.arrays import Array, as_points
from topo_motion.errors import InputError
from topo_motion.export.outputs import exporting
from topo_motion.export.trajectories import CSV_MARK, paths_as_csv, spread_starts
from topo_motion.model.motion_model import MotionModel, load
from topo_motion.planning.paths import Paths, Status

_STARTS, _MOST_PATHS = 5, 1_000_000
_FAILURES = (Status.START_OUTSIDE, Status.GOAL_UNREACHABLE, Status.BLOCKED)


def run(given: Namespace) -> int:
    """The exit status is 1 if some of the paths failed."""
    model = load(given.model)
    paths = _roll_out(model, given)
    failed = np.isin(paths.status, _FAILURES)
    if failed.all() and paths.lengths.max() == 1:
        raise InputError(Status(paths.status[0]).explanation + _hint(model, given))
    if given.output == "-":
        sys.stdout.writelines(paths_as_csv(model, paths))
    else:
        with exporting(given.output, CSV_MARK) as stream:
            stream.writelines(map(str.encode, paths_as_csv(model, paths)))
        print(f"Wrote {paths.lengths.sum():,} points to {given.output}")
    for status, count in Counter(map(Status, paths.status.tolist())).items():
        if status not in (Status.OK, Status.REACHED_GOAL):
            print(f"{count} of {len(failed)} paths: {status.explanation}", file=sys.stderr)
    return int(failed.any())


def _roll_out(model: MotionModel, given: Namespace) -> Paths:
    starts, headings = _starts(model, given)
    endless = (given.duration, given.distance, given.goal) == (None, None, None)
    return model.rollout(
        starts,
        model.typical_lap().duration if endless else given.duration,
        given.dt,
        headings=headings,
        distance=given.distance,
        goal=given.goal and _in_metres(model, [given.goal], given.latlon, "--goal"),
        goal_tolerance=given.goal_tolerance,
        backward=given.backward,
        seed=given.seed,
        clearance=given.clearance,
    )


def _starts(model: MotionModel, given: Namespace) -> tuple[Array, Array]:
    count = given.count if given.count is not None else 1 if given.start else _STARTS
    if not 1 <= count * len(given.start or [0]) <= _MOST_PATHS:
        raise InputError(f"--count must give 1 to {_MOST_PATHS:,} paths, not {count:,}")
    if not given.start:
        if given.heading:
            raise InputError("--heading picks a branch at a start; add --start X,Y")
        return spread_starts(model, count)
    starts = _in_metres(model, given.start, given.latlon, "--start")
    headings = np.zeros_like(starts)
    if given.heading:
        if len(given.heading) not in (1, len(starts)):
            raise InputError("give one --heading for all the starts, or one for each")
        angles = np.radians(as_points(given.heading, "--heading", 1))
        headings[:, :2] = np.hstack([np.cos(angles), np.sin(angles)])[:, : model.dimension]
    return np.repeat(starts, count, axis=0), np.repeat(headings, count, axis=0)


def _in_metres(model: MotionModel, points: list, latlon: bool, name: str) -> Array:
    if any(len(point) != model.dimension for point in points):
        raise InputError(f"{name} needs {model.dimension} numbers joined by commas for this model")
    x = as_points(points, name, model.dimension)
    if latlon:
        x[:, :2] = model.to_local(x[:, 0], x[:, 1])
        x[:, 2:] -= model.projection.base_altitude if model.projection else 0.0
    return x


def _hint(model: MotionModel, given: Namespace) -> str:
    return ", or add --latlon for degrees" if model.projection and not given.latlon else ""
