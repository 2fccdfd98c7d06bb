"""The support as an occupancy grid with the same components and holes."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from topo_motion.arrays import Array, lengths, metres, shape_in_words
from topo_motion.compiled import loop
from topo_motion.errors import InputError, LimitError
from topo_motion.motion.support import Support
from topo_motion.topology.boundary import ARC_STEP
from topo_motion.topology.forbidden import Forbidden

FREE, OCCUPIED = 0, 100
MAX_GRID_SIDE = 32_767  # cells, as ROS holds a side in 16 bits
MAX_GRID_CELLS = 400_000_000  # a byte each
_HANDY_CELLS = 16_000_000  # a default grid is coarsened towards this
_BORDER = 2  # occupied cells round the support
_HALF_DIAGONAL = 0.7072  # cells, rounded up
_CELLS_PER_RADIUS = 3.0  # by default; two on a large course
_REFINEMENTS = 4  # halvings of a default resolution that cannot show the shape
_CRACK = 1.5  # cells; ground outside that is thinner than this may be missed by them
_TIP = 1e-3  # of the free cells; a larger piece that is cut off calls for finer cells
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
        along = np.r_[0, np.cumsum(lengths(np.diff(line, axis=0)))]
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
    sides = np.ptp(support.centres, axis=0) + 3 * support.radius
    handy = max(math.sqrt(sides.prod() / _HANDY_CELLS), 2 * sides.max() / MAX_GRID_SIDE)
    wanted = min(max(support.radius / _CELLS_PER_RADIUS, 1.3 * handy), support.radius / 2)
    decade = 10.0 ** math.floor(math.log10(wanted))
    first = float(f"{max(r * decade for r in _ROUND if r * decade <= wanted * 1.001):.3g}")
    return [first / 2**halvings for halvings in range(_REFINEMENTS)]


def _paint_support(support: Support, resolution: float) -> Grid:
    centres, radii = support.centres, support.radii
    low = np.floor((centres - radii[:, None]).min(axis=0) / resolution) - _BORDER
    width, height = np.ceil((centres + radii[:, None]).max(axis=0) / resolution) + _BORDER - low
    if not max(width, height) <= MAX_GRID_SIDE or width * height > MAX_GRID_CELLS:
        coarsen = max(
            max(width, height) / MAX_GRID_SIDE, math.sqrt(width / MAX_GRID_CELLS * height)
        )
        raise LimitError(
            f"a grid of {width:,.0f} by {height:,.0f} cells is over the limit of "
            f"{MAX_GRID_SIDE:,} a side and {MAX_GRID_CELLS:,} in all; name a resolution of "
            f"{metres(1.02 * coarsen * resolution)} or more"
        )
    data = np.full((int(height), int(width)), OCCUPIED, np.int8)
    _paint(data, low * resolution, resolution, centres, radii, FREE)
    origin = float(low[0] * resolution), float(low[1] * resolution)
    return Grid(data, origin, resolution, _HALF_DIAGONAL * resolution)


def without(grid: Grid, regions: Forbidden, margin: float) -> Grid:
    """`grid` with every cell occupied that comes within `margin` of the regions."""
    data, (rows, columns) = grid.data.copy(), np.nonzero(grid.data == FREE)
    near = regions.distance(grid.centres(rows, columns)) < margin + _HALF_DIAGONAL * grid.resolution
    data[rows[near], columns[near]] = OCCUPIED
    return replace(grid, data=data)


def _occupying(grid: Grid, support: Support, points: Array | slice, margin: float) -> Grid:
    """`grid` with the cells occupied that lie within `margin` of the edge at these points."""
    data, edge = grid.data.copy(), support.edge
    reach = np.hypot(margin, ARC_STEP * edge.radii[points] / 2)
    _paint(data, np.array(grid.origin), grid.resolution, edge.points[points], reach, OCCUPIED)
    clearance = max(grid.clearance, reach.max(initial=0) + _HALF_DIAGONAL * grid.resolution)
    return replace(grid, data=data, clearance=float(clearance))


def _without_corner_contacts(grid: Grid, support: Support) -> Grid:
    """Where two free cells meet only at a corner, the one nearer the edge is occupied."""
    data, width, deepest = grid.data.copy(), grid.data.shape[1], 0.0
    cells = data.ravel()
    corners = np.flatnonzero(cells[: -width - 1] != cells[1:-width])
    while True:
        a, b, c, d = (cells[corners + shift] for shift in (0, 1, width, width + 1))
        corners = corners[(a == d) & (b == c) & (a != b)]
        if not len(corners):
            clearance = max(grid.clearance, deepest + _HALF_DIAGONAL * grid.resolution)
            return replace(grid, data=data, clearance=clearance)
        free = corners + np.where(cells[corners] == FREE, [[0], [width + 1]], [[1], [width]])
        depths = support.edge_distance(grid.centres(*np.divmod(free.ravel(), width))).reshape(2, -1)
        taken = free[depths.argmin(axis=0), np.arange(len(corners))]
        cells[taken], deepest = OCCUPIED, max(deepest, float(depths.min(axis=0).max()))
        corners = np.unique(taken[:, None] - [0, 1, width, width + 1])


def _with_cracks_widened(grid: Grid, support: Support) -> Grid:
    """Cell centres miss a wedge or neck thinner than a cell, which cuts pockets off behind it."""
    edge, step = support.edge, grid.resolution
    thin = (
        support.edge_distance(edge.points + _CRACK * step * edge.outward) > -_HALF_DIAGONAL * step
    )
    grid = _without_corner_contacts(_occupying(grid, support, thin, _HALF_DIAGONAL * step), support)
    # That may cut the tip off a thin spur beside the crack, which then goes too.
    runs, pitch = _runs(grid.data == FREE), grid.data.shape[1] + 1
    regions = _regions(runs, pitch, 0)
    sizes = np.bincount(regions, runs[1] - runs[0])
    for start, stop in runs.T[sizes[regions] < _TIP * sizes.sum()]:
        grid.data[start // pitch, start % pitch : stop % pitch] = OCCUPIED
    return grid


def _shows(grid: Grid, betti: Any) -> bool:
    """Whether the grid has these numbers, both if cells that meet at a corner join and if not."""
    return all(
        _count_regions(_runs(grid.data == value), grid.data.shape[1] + 1) == {count}
        for value, count in ((OCCUPIED, betti[1] + 1), (FREE, betti[0]))
    )


def _count_regions(runs: Array, pitch: int) -> set[int]:
    """Under both connectivities."""
    return {int(_regions(runs, pitch, diagonal).max(initial=-1)) + 1 for diagonal in (0, 1)}


def _runs(image: Array) -> Array:
    """The starts and stops (2, m) of its runs of cells, in rows one cell longer. They are few."""
    return np.flatnonzero(np.diff(image, axis=1, prepend=False, append=False)).reshape(-1, 2).T


def _regions(runs: Array, pitch: int, diagonal: int) -> Array:
    """The number of each run's region."""
    from scipy.sparse import coo_matrix
    from scipy.sparse.csgraph import connected_components

    starts, stops = runs
    first = np.searchsorted(stops, starts + pitch - diagonal, side="right")
    last = np.searchsorted(starts, stops + pitch + diagonal)
    below = np.repeat(np.arange(len(starts)), last - first)
    above = np.arange(len(below)) + (last - np.cumsum(last - first))[below]
    touching = coo_matrix((np.ones(len(below), bool), (below, above)), (len(starts),) * 2)
    return connected_components(touching, directed=False)[1]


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
