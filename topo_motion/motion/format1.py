"""Files of format 1, which hold cells of pooled driving and no passes."""

from __future__ import annotations

from typing import Any

import numpy as np

from topo_motion.arrays import Array, directions, dots, kd_tree, lengths, weighted_quantile
from topo_motion.motion.evidence import TICK, Evidence, priorities

# The columns of a cell: two odometer readings, then integrals over time of 1, the speed, its
# square, the position and the velocity.
_FIRST, _SECONDS, _METRES, _SQUARES, _POSITION = 0, 2, 3, 4, 5
_CANDIDATES = 12  # cells among which a line chooses its next
_STRIDE = 2.0  # cell sides from one cell of a line to the next, and the least radius
_OVERLAP = 8  # cells for which a line goes on where another has been, which shows that they join
_TICK = 1.0  # seconds between fixes, which the file does not give


def as_format2(
    header: dict[str, Any], arrays: dict[str, Array]
) -> tuple[dict[str, Any], dict[str, Array]]:
    """A model's header and arrays with what format 2 adds. Its centres stay exactly."""
    cells, kept = _checked(arrays["cells"]), arrays["kept"].astype(bool)
    table = _checked(np.vstack([cells[kept], arrays["plugs"]]))
    positions, velocities = _states(table)
    seconds, headings = table[:, _SECONDS], directions(velocities)
    variances = np.maximum(table[:, _SQUARES] / seconds - (table[:, _METRES] / seconds) ** 2, 0)
    share = float(cells[~kept, _METRES].sum() / cells[:, _METRES].sum())
    speed = weighted_quantile(table[:, _METRES] / seconds, table[:, _METRES], 0.5)
    unknown: dict[str, Any] = {"passes": None, "held_out_coverage": None, "doubts": []}
    return header | unknown | {"trimmed_share": share, "typical_speed": speed}, arrays | {
        "positions": positions,
        "velocities": velocities,
        "radii": np.full(len(table), float(header["bandwidth"])),
        "seconds": seconds,
        "covariances": variances[:, None, None] * headings[:, :, None] * headings[:, None, :],
        "trimmed": _states(cells[~kept])[0],
        "forbidden_radii": np.empty(0),
    }


def _states(table: Array) -> list[Array]:
    """The mean position and velocity of each cell."""
    return [each.copy() for each in np.hsplit(table[:, _POSITION:] / table[:, [_SECONDS]], 2)]


def evidence_of_cells(header: dict[str, Any], arrays: dict[str, Array]) -> Evidence:
    """Lines along the flow that pass through every cell, and keep the radius that it had."""
    table = _checked(np.vstack([arrays["cells"], arrays.get("plugs", arrays["cells"][:0])]))
    x, v = _states(table)
    if len(table) < 2:
        return Evidence(np.empty((0, 1 + 2 * x.shape[1])), np.empty((0, TICK + 1)))
    speeds = table[:, _METRES] / table[:, _SECONDS]
    # The paper's procedure kept each fix as a cell of no size.
    size = header["summary"]["cells"] or float(np.median(lengths(np.diff(x, axis=0)))) / _STRIDE
    radius = (
        header.get("bandwidth", max(_STRIDE * size, header["summary"]["lone_radius"]))
        if header["summary"]["cells"]
        else size
    )
    lines = _trace_lines(x, directions(v), speeds, max(_STRIDE * size, radius), table[:, _FIRST])
    rows, counts = np.concatenate(lines), np.array([len(line) for line in lines])
    waits = 2 * lengths(np.diff(x[rows], axis=0)) / (speeds[rows[1:]] + speeds[rows[:-1]])
    firsts = np.cumsum(counts) - counts
    waits[firsts[1:] - 1] = _TICK
    t = np.r_[0, np.cumsum(waits)]
    own = priorities(t, x[rows], firsts, firsts + counts - 1)
    pieces = np.column_stack(np.broadcast_arrays(counts, own, own[0], radius, 0, _TICK))
    return Evidence(np.column_stack([t, x[rows], v[rows]]), pieces).take(np.argsort(own))


def _trace_lines(
    x: Array, headings: Array, speeds: Array, stride: float, odometer: Array
) -> list[list[int]]:
    """From each cell that no line has passed, go on to the likest cell ahead, new ones first."""
    looks = 2 * stride * np.column_stack([headings, np.log(speeds) / 2])
    tree, neighbours = kd_tree(np.hstack([x, looks])), []
    for sign in (1, -1):
        aims = np.hstack([x + sign * stride * headings, looks])
        misses, near = tree.query(aims, min(_CANDIDATES, len(x)))
        ahead = (
            sign * np.column_stack([dots(x[each] - x, headings) for each in near.T]) > stride / 4
        )
        fits = ahead & (misses < 3 * stride)
        # A new cell is worth a small detour only.
        fits &= misses < np.where(fits, misses, np.inf).min(axis=1, keepdims=True) + stride / 4
        neighbours.append([row[ok].tolist() for row, ok in zip(near, fits, strict=True)])
    visited, lines = [False] * len(x), []
    for seed in np.argsort(odometer).tolist():
        if visited[seed]:
            continue
        visited[seed], halves = True, []
        for choices in neighbours:
            half, overlap = [seed], 0
            while overlap < _OVERLAP and (options := choices[half[-1]]):
                half.append(next((cell for cell in options if not visited[cell]), options[0]))
                overlap, visited[half[-1]] = (overlap + 1) * visited[half[-1]], True
            halves.append(half)
        lines.append(halves[1][:0:-1] + halves[0])
    return [line for line in lines if len(line) > 1] or [[0, 1]]


def _checked(table: Array) -> Array:
    table = np.asarray(table, np.float64)
    _, width = table.shape
    shaped = width > _POSITION and (width - _POSITION) % 2 == 0
    if not (shaped and np.isfinite(table).all() and (table[:, _SECONDS:_SQUARES] > 0).all()):
        raise ValueError("not a table of cells")
    return table
