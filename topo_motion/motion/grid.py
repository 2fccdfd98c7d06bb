"""The support as an occupancy grid with the same components and holes."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from topo_motion.arrays import (
    Array,
    bounding_box,
    distance_along,
    metres,
    ragged_range,
    shape_in_words,
)
from topo_motion.compiled import loop
from topo_motion.errors import InputError, LimitError
from topo_motion.motion.support import Support
from topo_motion.topology.boundary import ARC_STEP
from topo_motion.topology.forbidden import Forbidden

FREE, OCCUPIED = 0, 100
MAX_GRID_SIDE = 32_767  # cells, as ROS holds a side in 16 bits
MAX_GRID_CELLS = 400_000_000  # a byte each
_TARGET_CELLS = 16_000_000  # a default grid is coarsened towards this
_BORDER = 2  # occupied cells round the support
HALF_DIAGONAL = 0.7072  # cells, rounded up
CELLS_PER_RADIUS = 3.0  # by default; two on a large course
_REFINEMENTS = 4  # halvings of a default resolution that cannot show the shape
_CRACK = 1.5  # cells; ground outside that is thinner than this may be missed by them
_TIP = 1e-3  # of the free cells; a larger piece that is cut off calls for finer cells
_BLOCK = 16  # cells a side that one distance settles, where no region is near
_SCAN = 256  # cells that are checked at once for any change
_ROUND = (1.0, 1.25, 2.0, 2.5, 4.0, 5.0, 8.0)


@dataclass(frozen=True, eq=False)
class Grid:
    """`data[y, x]`, int8; `origin` is the lower-left corner of cell (0, 0)."""

    data: Array
    origin: tuple[float, float]
    resolution: float
    clearance: float = 0.0  # a path this far inside the support touches no occupied cell

    def centres(self, rows: Array, columns: Array) -> Array:
        """The positions (m, 2) of the cells' centres."""
        return np.add(self.origin, (np.column_stack([columns, rows]) + 0.5) * self.resolution)

    def is_free_along(self, line: Array) -> bool:
        """Whether a polyline (n, 2) within the grid keeps a little clear of every occupied cell."""
        line = (line - self.origin) / self.resolution
        along = distance_along(line)
        stations = np.r_[np.arange(0, along[-1], 0.1), along[-1]]
        x, y = (np.interp(stations, along, axis) + np.array([[-0.05], [0.05]]) for axis in line.T)
        return bool((self.data[y.astype(int)[:, None], x.astype(int)] == FREE).all())


def occupancy_grid(
    support: Support, betti: tuple | None, resolution: float | None, margin: float, strict: bool
) -> Grid:
    """Cells are free where their centre is at least `margin` inside the support.

    Cracks too thin for the cells are widened if that gives the grid the numbers `betti`. If
    nothing does, `strict` refuses the resolution.
    """
    tried = [resolution] if resolution else _default_resolutions(support)
    for step in tried:
        grid = _paint_support(support, step)
        sound = betti is None or _shows(grid, betti)
        for repair in () if sound else (_without_corner_contacts, _with_cracks_widened):
            if not sound and _shows(repaired := repair(grid, support), betti):
                grid, sound = repaired, True
        if sound or not strict:
            return _occupying(grid, support, slice(None), margin) if margin else grid
    raise InputError(
        f"cells of {metres(tried[-1])} cannot show a support of {shape_in_words(betti or ())} "
        f"whose radius is {metres(support.radius)}; name a resolution below "
        f"{metres(min(tried[-1], support.radius) / 2)}"
    )


def _default_resolutions(support: Support) -> list[float]:
    """Round numbers near a third of the radius or, on a large course, up to half of it."""
    sides = np.ptp(bounding_box(support.centres), axis=0) + 3 * support.radius
    coarse = max(math.sqrt(sides.prod() / _TARGET_CELLS), 2 * sides.max() / MAX_GRID_SIDE)
    wanted = min(max(support.radius / CELLS_PER_RADIUS, 1.3 * coarse), support.radius / 2)
    decade = 10.0 ** math.floor(math.log10(wanted))
    first = float(f"{max(r * decade for r in _ROUND if r * decade <= wanted * 1.001):.3g}")
    return [first / 2**halvings for halvings in range(_REFINEMENTS)]


def blank_grid(low: Array, high: Array, resolution: float, remedy: str = "") -> Grid:
    """Occupied cells over the box between these corners, and a border round it."""
    first = np.floor(low / resolution) - _BORDER
    width, height = np.ceil(high / resolution) + _BORDER - first
    if not max(width, height) <= MAX_GRID_SIDE or width * height > MAX_GRID_CELLS:
        coarsen = max(
            max(width, height) / MAX_GRID_SIDE, math.sqrt(width / MAX_GRID_CELLS * height)
        )
        raise LimitError(
            f"a grid of {width:,.0f} by {height:,.0f} cells is over the limit of "
            f"{MAX_GRID_SIDE:,} a side and {MAX_GRID_CELLS:,} in all; {remedy}name a resolution of "
            f"{metres(1.02 * coarsen * resolution)} or more"
        )
    data = np.full((int(height), int(width)), OCCUPIED, np.int8)
    origin = float(first[0] * resolution), float(first[1] * resolution)
    return Grid(data, origin, resolution)


def marked(grid: Grid, regions: Forbidden, value: int, margin: float = 0.0) -> Grid:
    """`grid` with `value` in every cell that may come within `margin` of `regions` from above."""
    (height, width), data = grid.data.shape, grid.data.copy()
    regions = Forbidden(np.ascontiguousarray(regions.segments[..., :2]), regions.radii)
    reach = margin + HALF_DIAGONAL * grid.resolution
    tops, lefts = np.mgrid[0:height:_BLOCK, 0:width:_BLOCK].reshape(2, -1)
    middles = grid.centres(tops + _BLOCK // 2, lefts + _BLOCK // 2)
    near = regions.distance(middles) <= reach + _BLOCK * HALF_DIAGONAL * grid.resolution
    for row in range(_BLOCK):  # a row of each block at a time bounds the memory
        rows = np.repeat(np.minimum(tops[near] + row, height - 1), _BLOCK)
        columns = np.minimum(lefts[near, None] + np.arange(_BLOCK), width - 1).ravel()
        touched = regions.distance(grid.centres(rows, columns)) <= reach
        data[rows[touched], columns[touched]] = value
    return replace(grid, data=data)


def _paint_support(support: Support, resolution: float) -> Grid:
    centres, radii = support.centres, support.radii
    low, high = bounding_box(centres - radii[:, None])[0], bounding_box(centres + radii[:, None])[1]
    grid = blank_grid(low, high, resolution)
    _paint(grid.data, np.array(grid.origin), resolution, centres, radii, FREE)
    return replace(grid, clearance=HALF_DIAGONAL * resolution)


def _occupying(grid: Grid, support: Support, points: Array | slice, margin: float) -> Grid:
    """`grid` with the cells occupied that lie within `margin` of the edge at these points."""
    data, edge = grid.data.copy(), support.edge
    reach = np.hypot(margin, ARC_STEP * edge.radii[points] / 2)
    _paint(data, np.array(grid.origin), grid.resolution, edge.points[points], reach, OCCUPIED)
    clearance = max(grid.clearance, reach.max(initial=0) + HALF_DIAGONAL * grid.resolution)
    return replace(grid, data=data, clearance=float(clearance))


def _without_corner_contacts(grid: Grid, support: Support) -> Grid:
    """Where two free cells meet only at a corner, the one nearer the edge is occupied."""
    data, width, clearance = grid.data.copy(), grid.data.shape[1], grid.clearance
    cells, corners = data.ravel(), _runs(grid).ravel() - 1
    while True:
        a, b, c, d = (cells[corners + shift] for shift in (0, 1, width, width + 1))
        corners = corners[(a == d) & (b == c) & (a != b)]
        if not len(corners):
            return replace(grid, data=data, clearance=clearance)
        free = corners + np.where(cells[corners] == FREE, [[0], [width + 1]], [[1], [width]])
        x = grid.centres(*np.divmod(free.ravel(), width))
        # Each is beside an occupied cell, so the edge is near.
        depths = support.around(x, clearance + grid.resolution).edge_distance(x).reshape(2, -1)
        taken = free[depths.argmin(axis=0), np.arange(len(corners))]
        cells[taken], corners = OCCUPIED, np.unique(taken[:, None] - [0, 1, width, width + 1])
        clearance = max(
            clearance, float(depths.min(axis=0).max()) + HALF_DIAGONAL * grid.resolution
        )


def _with_cracks_widened(grid: Grid, support: Support) -> Grid:
    """Cell centres miss a wedge or neck thinner than a cell, which cuts pockets off behind it."""
    edge, step = support.edge, grid.resolution
    thin = support.grown(HALF_DIAGONAL * step).contains(edge.points + _CRACK * step * edge.outward)
    grid = _without_corner_contacts(_occupying(grid, support, thin, HALF_DIAGONAL * step), support)
    # That may cut the tip off a thin spur beside the crack, which then goes too.
    runs = _runs(grid)
    regions, _ = _regions(runs, grid.data.shape[1], 0)
    sizes = np.bincount(regions, runs[1] - runs[0])
    for start, stop in runs.T[sizes[regions] < _TIP * sizes.sum()]:
        grid.data.ravel()[start:stop] = OCCUPIED
    return grid


def _shows(grid: Grid, betti: Any) -> bool:
    """Whether the grid has these numbers, both if cells that meet at a corner join and if not."""
    runs = _runs(grid)
    for diagonal in (0, 1):
        regions, contacts = _regions(runs, grid.data.shape[1], diagonal)
        pieces = regions.max(initial=-1) + 1
        if (pieces, contacts - len(regions) + pieces) != tuple(betti):  # by Euler's formula
            return False
    return True


def _runs(grid: Grid) -> Array:
    """The starts and stops (2, m) of its runs of free cells, which the border keeps to one row."""
    cells = grid.data.ravel()
    changes = np.empty(len(cells), np.int32)  # memory that is never written is never taken
    return changes[: _list_changes(cells[:-1], cells[1:], changes)].reshape(-1, 2).T.astype(int)


@loop
def _list_changes(before: Array, after: Array, changes: Array) -> int:
    count = 0
    for start in range(0, len(after), _SCAN):
        old, new, differs = before[start : start + _SCAN], after[start:], False
        for i in range(len(old)):  # most of a grid is blank, and this loop is vectorised
            differs |= old[i] != new[i]
        for i in range(len(old) * differs):
            if old[i] != new[i]:
                changes[count], count = start + i + 1, count + 1
    return count


def _regions(runs: Array, width: int, diagonal: int) -> tuple[Array, int]:
    """The number of each run's region, and how many pairs of runs touch."""
    from scipy.sparse import coo_matrix
    from scipy.sparse.csgraph import connected_components

    starts, stops = runs
    first = np.searchsorted(stops, starts + width - diagonal, side="right")
    below, above = ragged_range(np.searchsorted(starts, stops + width + diagonal) - first)
    pairs = np.ones(len(below), bool), (below, first[below] + above)
    return connected_components(coo_matrix(pairs, (len(starts),) * 2), False)[1], len(below)


@loop
def _paint(
    data: Array, origin: Array, step: float, centres: Array, radii: Array, value: int
) -> None:
    """Set the cells whose centres are in any of these discs."""
    for i in range(len(centres)):
        reach = min(radii[i] / step, float(MAX_GRID_SIDE))
        x, y = (centres[i, 0] - origin[0]) / step - 0.5, (centres[i, 1] - origin[1]) / step - 0.5
        for row in range(
            max(int(np.floor(y - reach)) + 1, 0), min(int(np.ceil(y + reach)), len(data))
        ):
            half = np.sqrt(max(reach**2 - (row - y) ** 2, 0.0))
            first, last = (
                max(int(np.floor(x - half)) + 1, 0),
                min(int(np.ceil(x + half)), data.shape[1]),
            )
            for column in range(first, last):
                data[row, np.uint64(column)] = value
