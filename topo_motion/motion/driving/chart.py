"""The steered flow tabulated along the busiest lines, where nearly every step is taken.

Each square of the chart holds the velocities that `steering` gives at its corners, and how far the
fence is at least. A step that the chart cannot vouch for is left to the general integrator.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from topo_motion.arrays import Array
from topo_motion.compiled import inline, inner, loop
from topo_motion.density.index import gather
from topo_motion.motion.driving.steering import HEADING, SLOWNESS, TURN, pick_branch, sense, steer
from topo_motion.motion.geometry.confinement import Buffers, Fence
from topo_motion.motion.geometry.support import Support

_SIDE = 0.5  # radii
_ON_BRANCH = 0.96  # the least cosine between a path's heading and a square's
# The columns of a square, which fills one cache line. Its room is zero in an unused row.
_COLUMN, _ROW, _ROOM, _FLOW, _CORNERS, _WIDTH = 0, 1, 2, 3, 5, 16


class Chart(NamedTuple):
    squares: Array  # a hash table
    left: float
    bottom: float
    side: float


def make_chart(
    support: Support, fence: Fence, table: Array, buffers: tuple, anchors: Array
) -> Chart:
    """Chart the squares round `anchors`. Only the plane is charted."""
    if not support.planar:
        return Chart(np.zeros((1, _WIDTH), np.float32), 0.0, 0.0, 1.0)
    side = _SIDE * support.radius
    corner = anchors.min(axis=0) - 2 * side
    nodes = np.unique(np.round((anchors - corner) / side) @ [1, 1j])
    places = np.unique(nodes[:, None] - [0, 1, 1j, 1 + 1j]).view(float).reshape(-1, 2)
    depths = support.edge_distance(corner + (places + 0.5) * side)
    room = depths - 0.71 * side - fence.clearance
    places, room = places[room > 0], room[room > 0]
    squares = np.zeros((1 << (2 * len(places)).bit_length(), _WIDTH), np.float32)
    chart = Chart(squares, float(corner[0]), float(corner[1]), side)
    _fill(chart, fence.balls, table, Buffers(*buffers), places, room, np.zeros((4, HEADING + 4)))
    return chart


@inline
def _seat(squares: Array, column: int, row: int) -> int:
    """The row of the square at this place, or else the unused one that it would take."""
    mask = len(squares) - 1
    slot = ((column * 0x9E3779B1 + row * 0x7F4A7C15F) >> 14) & mask
    while squares[slot, _ROOM] and (squares[slot, _COLUMN] != column or squares[slot, _ROW] != row):
        slot = (slot + 1) & mask
    return slot


@loop
def _fill(
    chart: Chart,
    balls: Any,
    table: Array,
    buffers: Buffers,
    places: Array,
    room: Array,
    work: Array,
) -> None:
    x, flow, mean, way = work[0], work[1], work[2], work[3]
    for i in range(len(places)):
        column, row = places[i, 0], places[i, 1]
        x[0], x[1] = (
            chart.left + (column + 0.5) * chart.side,
            chart.bottom + (row + 0.5) * chart.side,
        )
        flow[0] = flow[1] = 0.0
        pick_branch(balls, table, x, flow, buffers)
        square, goes_on = chart.squares[_seat(chart.squares, int(column), int(row))], True
        flow_x = flow_y = 0.0
        for corner in range(4):
            x[0] = chart.left + (column + corner % 2) * chart.side
            x[1] = chart.bottom + (row + corner // 2) * chart.side
            count = gather(balls, x, buffers.found, buffers.squared)
            goes_on &= sense(balls, table, x, flow, buffers, count, mean)
            steer(x, mean, balls.radius, way, 2)
            flow_x, flow_y = flow_x + mean[HEADING] / 4, flow_y + mean[HEADING + 1] / 4
            for axis in range(2):
                square[_CORNERS + 2 * corner + axis] = way[axis] / mean[SLOWNESS]
        square[_COLUMN], square[_ROW], square[_ROOM] = column, row, room[i] * goes_on
        square[_FLOW], square[_FLOW + 1] = flow_x, flow_y


@inner
def cruise(
    chart: Chart, dt: float, to_go: float, facing: Array, step: int, xs: Array, vs: Array
) -> tuple[int, float]:
    """Take steps from `step` on while the chart serves; returns the next one and the distance.

    As in the general integrator, `vs[step - 1]` holds the velocity of the stride that led there.
    """
    x, y, vx, vy = xs[step - 1, 0], xs[step - 1, 1], vs[step - 1, 0], vs[step - 1, 1]
    flow_x, flow_y, driven, per_side = facing[0], facing[1], 0.0, 1 / chart.side
    while step < len(xs):
        u = (x + dt / 2 * vx - chart.left) * per_side
        w = (y + dt / 2 * vy - chart.bottom) * per_side
        if not (0 < u < 1e7 and 0 < w < 1e7):
            break
        square = chart.squares[_seat(chart.squares, int(u), int(w))]
        u, w, at = u - np.floor(u), w - np.floor(w), square[_CORNERS:]
        new_x = (1 - w) * (at[0] + u * (at[2] - at[0])) + w * (at[4] + u * (at[6] - at[4]))
        new_y = (1 - w) * (at[1] + u * (at[3] - at[1])) + w * (at[5] + u * (at[7] - at[5]))
        length = dt * np.sqrt(new_x**2 + new_y**2)
        swerve = dt * np.sqrt((new_x - vx) ** 2 + (new_y - vy) ** 2)
        # No point of the step is farther from where the chart was read than the left side here.
        safe = (length + swerve) / 2 < square[_ROOM] and swerve < 1.5 * TURN * length
        on_branch = flow_x * square[_FLOW] + flow_y * square[_FLOW + 1] > _ON_BRANCH
        if not (safe and on_branch and driven + length < to_go):
            break
        vs[step - 1, 0], vs[step - 1, 1] = (vx + new_x) / 2, (vy + new_y) / 2
        x, y, vx, vy = x + dt * new_x, y + dt * new_y, new_x, new_y
        xs[step, 0], xs[step, 1], vs[step, 0], vs[step, 1] = x, y, vx, vy
        flow_x, flow_y, driven, step = square[_FLOW], square[_FLOW + 1], driven + length, step + 1
    facing[0], facing[1] = flow_x, flow_y
    return step, driven
