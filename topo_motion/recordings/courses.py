"""Courses with known edges, for the simulator."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from topo_motion.arrays import Array, as_points, distance_along, kd_tree, positive
from topo_motion.errors import InputError

_STATIONS_PER_WIDTH = 12
_MIN_STATIONS, _MAX_STATIONS = 500, 200_000  # enough for a smooth line; few enough to be quick

# Waypoints in metres, as x, y, x, y, ...; the width; whether the course closes.
# fmt: off
_SHAPES = {
    "circuit": ([
        0, 0, 90, 0, 180, 0, 270, 0, 335, 12, 362, 60, 330, 104, 275, 112, 238, 148, 262, 200,
        296, 246, 270, 290, 215, 282, 160, 226, 112, 150, 62, 132, 22, 172, -24, 216, -78, 204,
        -98, 146, -100, 70, -70, 14,
    ], 12.0, True),
    "oval": ([
        0, 0, 100, 0, 200, 0, 262, 24, 285, 80, 262, 136, 200, 160, 100, 160, 0, 160,
        -62, 136, -85, 80, -62, 24,
    ], 14.0, True),
    "figure_eight": ([
        60, 52, 135, 100, 215, 88, 255, 0, 215, -88, 135, -100, 60, -52, 0, 0, -50, 44,
        -105, 72, -160, 58, -185, 0, -160, -58, -105, -72, -50, -44, 0, 0,
    ], 12.0, True),
    "open_path": ([
        0, 0, 110, 8, 210, 50, 250, 130, 320, 180, 410, 160, 470, 90, 560, 70, 660, 120,
    ], 8.0, False),
}
# fmt: on
COURSES = tuple(_SHAPES)


@dataclass(frozen=True, eq=False)
class Course:
    """Tarmac `width` metres wide around `centre` (n, 2), whose stations are evenly spaced.

    A closed course repeats its first station at the end.
    """

    centre: Array
    width: float
    closed: bool

    @classmethod
    def named(cls, name: str = "circuit", scale: float = 1.0) -> Course:
        """One of `COURSES`, with every length multiplied by `scale`."""
        if name not in _SHAPES:
            raise InputError(f"unknown course {name!r}; choose one of {', '.join(COURSES)}")
        waypoints, width, closed = _SHAPES[name]
        scale = positive(scale, "scale")
        return cls.through(scale * np.reshape(waypoints, (-1, 2)), scale * width, closed=closed)

    @classmethod
    def through(cls, waypoints: ArrayLike, width: float, *, closed: bool = True) -> Course:
        """The smooth course through `waypoints` (n, 2)."""
        from scipy.interpolate import CubicSpline

        points, width = as_points(waypoints, "waypoints", 2), positive(width, "width")
        if closed:
            points = np.vstack([points, points[:1]])
        along, distinct = np.unique(distance_along(points), return_index=True)
        if len(along) < (4 if closed else 2):
            raise InputError("too few distinct waypoints; pass 2, or 3 for a closed course")
        spline = CubicSpline(along, points[distinct], bc_type="periodic" if closed else "natural")
        count = int(np.clip(_STATIONS_PER_WIDTH * along[-1] / width, _MIN_STATIONS, _MAX_STATIONS))
        uneven = np.linspace(0, along[-1], count)
        arc = distance_along(spline(uneven))
        return cls(spline(np.interp(np.linspace(0, arc[-1], count), arc, uneven)), width, closed)

    @property
    def length(self) -> float:
        return float(distance_along(self.centre)[-1])

    def off_track(self, xy: ArrayLike) -> Array:
        """The metres, (m,), by which each point lies beyond the tarmac; zero on it."""
        distance, _ = kd_tree(self.centre).query(as_points(xy, "xy", 2))
        return np.maximum(distance - self.width / 2, 0.0)
