"""Positions, velocities and headings from the command line, in a model's frame."""

from __future__ import annotations

from argparse import Namespace
from typing import NamedTuple

import numpy as np

from topo_motion.arrays import Array, as_points
from topo_motion.errors import InputError
from topo_motion.model.motion_model import MotionModel

_MAX_PATHS = 1_000_000


class States(NamedTuple):
    """Arrays of shape (m, k); None where the option was not given."""

    positions: Array
    velocities: Array | None
    headings: Array | None


def start_states(model: MotionModel, given: Namespace, count: int) -> States:
    """Each `--start`, `count` times over, with its `--velocity` and `--heading`."""
    check_count(count, len(given.start))
    for name in ("velocity", "heading"):
        if len(getattr(given, name) or []) not in (0, 1, len(given.start)):
            raise InputError(f"give one --{name} for all the starts, or one for each")
    x = in_metres(model, given.start, given.latlon, "--start")
    v = headings = None
    if given.velocity:
        v = _vectors(model, given.velocity, "--velocity") + np.zeros_like(x)
        if given.latlon and model.projection:
            lat, lon = np.array(given.start).T[:2]
            v[:, :2] = model.projection.local_velocities(lat, lon, v[:, :2])
    if given.heading:
        headings = directions_of(model, given.heading, "--heading") + np.zeros_like(x)
    v, headings = (None if each is None else each.repeat(count, axis=0) for each in (v, headings))
    return States(x.repeat(count, axis=0), v, headings)


def check_count(count: int, starts: int = 1) -> None:
    if not 1 <= count * starts <= _MAX_PATHS:
        raise InputError(f"--count must give 1 to {_MAX_PATHS:,} paths, not {count * starts:,}")


def in_metres(model: MotionModel, points: list, latlon: bool, name: str) -> Array:
    x = _vectors(model, points, name)
    if latlon:
        x[:, :2] = model.to_local(x[:, 0], x[:, 1])
        x[:, 2:] -= model.projection.base_altitude if model.projection else 0.0
    return x


def directions_of(model: MotionModel, degrees: list[float], name: str) -> Array:
    angles = np.radians(as_points(degrees, name, 1))
    directions = np.zeros((len(angles), model.dimension))
    directions[:, :2] = np.hstack([np.cos(angles), np.sin(angles)])[:, : model.dimension]
    return directions


def _vectors(model: MotionModel, rows: list, name: str) -> Array:
    if any(len(row) != model.dimension for row in rows):
        raise InputError(f"{name} needs {model.dimension} numbers joined by commas for this model")
    return as_points(rows, name, model.dimension)
