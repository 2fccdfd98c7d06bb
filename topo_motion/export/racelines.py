"""The typical lap in the layouts of TUM's race-line tools and of F1TENTH."""

from __future__ import annotations

import re

import numpy as np

from topo_motion.arrays import Array, distance_along, lengths
from topo_motion.errors import InputError
from topo_motion.export.outputs import MARK, exporting
from topo_motion.files import PathLike
from topo_motion.planning.laps import Lap

_CENTERLINE = "x_m,y_m,w_tr_right_m,w_tr_left_m"
# Readers allow no comment but the header, which a track's own file has too. Its digits differ.
_OWN_CENTERLINE = re.compile(rb"# %b\n(-?\d+\.\d{7}[,\n]){12}" % _CENTERLINE.encode())
_RACELINE = "s_m; x_m; y_m; psi_rad; kappa_radpm; vx_mps; ax_mps2"
_SMOOTHING = 2.0  # rows over which curvature and acceleration are averaged


def write_centerline(lap: Lap, path: PathLike) -> None:
    """The line with the widths to its right and left. The first point is not repeated."""
    _, table = _evenly(lap)
    rows = table[: -1 if lap.closed else None, [0, 1, 3, 4]]
    with exporting(path, _OWN_CENTERLINE) as stream:
        np.savetxt(stream, rows, "%.7f", ",", header=_CENTERLINE)


def write_raceline(lap: Lap, path: PathLike, *, yaw: bool = False) -> None:
    """The line with its speeds. On a closed lap the last row repeats the first point.

    psi_rad is counter-clockwise from +y, as at TUM, or with `yaw` from +x, as in ROS.
    """
    s, table = _evenly(lap)
    x, y, speed = table[:, :3].T
    dx, dy = _slope(x, s, lap.closed), _slope(y, s, lap.closed)
    bend = dx * _slope(dy, s, lap.closed) - dy * _slope(dx, s, lap.closed)
    curvature = _smoothed(bend / np.hypot(dx, dy) ** 3, lap.closed)
    acceleration = _smoothed(speed * _slope(speed, s, lap.closed), lap.closed)
    psi = np.arctan2(dy, dx) if yaw else np.arctan2(-dx, dy)
    # Readers skip exactly three lines.
    header = f"{MARK}\npsi_rad is counter-clockwise from {'+x' if yaw else '+y'}\n{_RACELINE}"
    rows = np.column_stack([s, x, y, psi, curvature, speed, acceleration])
    with exporting(path) as stream:
        np.savetxt(stream, rows, "%.7f", "; ", header=header)


def _evenly(lap: Lap) -> tuple[Array, Array]:
    """Evenly spaced distances along the lap, and x, y, speed, right and left width there.

    A closed lap ends with its first row.
    """
    from scipy.interpolate import CubicSpline

    if lap.positions.shape[1] < 2 or len(np.unique(lap.positions[:, :2], axis=0)) < 4:
        raise InputError("this model has no lap or path to export; look at it with `plot`")
    table = np.column_stack(
        [lap.positions[:, :2], lengths(lap.velocities[:, :2]), lap.right, lap.left]
    )
    table = np.vstack([table, table[:1]]) if lap.closed else table
    along = distance_along(table[:, :2])
    along, distinct = np.unique(along, return_index=True)
    s, table = np.linspace(0, along[-1], len(along)), table[distinct]
    line = CubicSpline(along, table[:, :2], bc_type="periodic" if lap.closed else "natural")
    return s, np.column_stack([line(s), *(np.interp(s, along, known) for known in table.T[2:])])


def _slope(values: Array, s: Array, closed: bool) -> Array:
    if closed:
        return np.gradient(np.r_[values[-2], values, values[1]], s[1])[1:-1]
    return np.gradient(values, s[1])


def _smoothed(values: Array, closed: bool) -> Array:
    from scipy.ndimage import gaussian_filter1d

    if closed:
        return np.resize(gaussian_filter1d(values[:-1], _SMOOTHING, mode="wrap"), len(values))
    return gaussian_filter1d(values, _SMOOTHING, mode="nearest")
