"""The support as an occupancy grid with the same components and holes."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from topo_motion.arrays import Array
from topo_motion.compiled import loop
from topo_motion.errors import InputError, LimitError
from topo_motion.motion.edges import SPACING
from topo_motion.motion.support import Support

FREE, OCCUPIED = 0, 100
MOST_SIDE = 32_767
MOST_CELLS = 400_000_000
_HANDY_CELLS = 16_000_000  # a default grid is coarsened towards this
_BORDER = 2  # occupied cells round the support
_ROUND = (1.0, 1.25, 2.0, 2.5, 4.0, 5.0, 8.0)


@dataclass(frozen=True, eq=False)
class Grid:
    """`data[y, x]`, int8; `origin` is the lower-left corner of cell (0, 0)."""

    data: Array
    origin: tuple[float, float]
    resolution: float

    @property
    def clearance(self) -> float:
        """A path this far inside the support touches only cells whose centres are in it."""
        return self.resolution * 0.5001 * math.sqrt(2)

    def centres(self, rows: Array, columns: Array) -> Array:
        """The positions (m, 2) of the cells' centres."""
        return np.add(self.origin, (np.column_stack([columns, rows]) + 0.5) * self.resolution)


def occupancy_grid(
    support: Support, betti: tuple | None, resolution: float | None, margin: float, strict: bool
) -> Grid:
    """Cells are free where their centre is at least `margin` inside the support.

    The grid is repaired to have the numbers `betti`; if it cannot be, `strict` refuses it.
    """
    tried = [resolution] if resolution else _default_resolutions(support)
    for step in tried:
        grid = _paint_support(support, step)
        if betti is None or _repair(grid, support, betti) or not strict:
            if margin:
                reach = math.hypot(margin, SPACING * support.radius / 2)
                _paint(grid.data, np.array(grid.origin), step, support.edge.points, reach, OCCUPIED)
            return grid
    raise InputError(
        f"cells of {tried[-1]:.3g} m cannot show the Betti numbers {betti} of a support with a "
        f"bandwidth of {support.radius:.3g} m; name a resolution below "
        f"{min(tried[-1], support.radius) / 2:.3g} m"
    )


def _default_resolutions(support: Support) -> list[float]:
    """Round numbers near a fifth of the radius or, on a large course, up to two thirds of it."""
    sides = np.ptp(support.centres, axis=0) + 3 * support.radius
    handy = max(math.sqrt(sides.prod() / _HANDY_CELLS), 2 * sides.max() / MOST_SIDE)
    wanted = min(max(support.radius / 5, 1.3 * handy), support.radius / 1.5)
    decade = 10.0 ** math.floor(math.log10(wanted))
    first = float(f"{max(r * decade for r in _ROUND if r * decade <= wanted * 1.001):.3g}")
    return [first, first / 2]


def _paint_support(support: Support, resolution: float) -> Grid:
    centres = support.centres
    low = np.floor((centres.min(axis=0) - support.radius) / resolution) - _BORDER
    width, height = np.ceil((centres.max(axis=0) + support.radius) / resolution) + _BORDER - low
    if not max(width, height) <= MOST_SIDE or width * height > MOST_CELLS:
        coarsen = max(max(width, height) / MOST_SIDE, math.sqrt(width / MOST_CELLS * height))
        raise LimitError(
            f"a grid of {width:,.0f} by {height:,.0f} cells is over the limit of {MOST_SIDE:,} a side "
            f"and {MOST_CELLS:,} in all; name a resolution of {1.02 * coarsen * resolution:.3g} m or more"
        )
    data = np.full((int(height), int(width)), OCCUPIED, np.int8)
    _paint(data, low * resolution, resolution, centres, support.radius, FREE)
    return Grid(data, (float(low[0] * resolution), float(low[1] * resolution)), resolution)


def _repair(grid: Grid, support: Support, betti: tuple[int, ...]) -> bool:
    """Free the cells that the tip of a wedge cuts off. Returns whether the topology then holds.

    It must hold whether or not cells that meet at a corner count as joined.
    """
    free = grid.data == FREE
    pockets = _Regions(~free, diagonal=False)
    spare = np.argsort(pockets.sizes[1:], kind="stable")[::-1][betti[1] :] + 1  # 0 is the outside
    rows, columns = pockets.cells(spare, most=10_000)
    if len(rows):
        if support.edge_distance(grid.centres(rows, columns)).min() < -grid.resolution:
            return False
        grid.data[rows, columns], free[rows, columns] = FREE, True
    counts = [
        len(_Regions(cells, diagonal).sizes) for cells in (free, ~free) for diagonal in (0, 1)
    ]
    return counts == [betti[0], betti[0], betti[1] + 1, betti[1] + 1]


class _Regions:
    """The connected regions of an image, found on its runs of cells: few, since it is mostly empty."""

    def __init__(self, image: Array, diagonal: int) -> None:
        from scipy.sparse import coo_matrix
        from scipy.sparse.csgraph import connected_components

        self._pitch = image.shape[1] + 1  # a false cell ends each row
        changes = np.flatnonzero(np.diff(image, axis=1, prepend=False, append=False))
        self._starts, self._stops = starts, stops = changes[::2], changes[1::2]
        first = np.searchsorted(stops, starts + self._pitch - diagonal, side="right")
        last = np.searchsorted(starts, stops + self._pitch + diagonal)
        runs, above = _ranges(first, last)
        touching = coo_matrix((np.ones(len(runs), bool), (runs, above)), (len(starts),) * 2)
        self._labels = connected_components(touching, directed=False)[1]
        self.sizes = np.bincount(self._labels, stops - starts)

    def cells(self, regions: Array, most: int) -> tuple[Array, Array]:
        """The rows and columns of those of `regions` that have at most `most` cells."""
        runs = np.isin(self._labels, regions[self.sizes[regions] <= most])
        return np.divmod(_ranges(self._starts[runs], self._stops[runs])[1], self._pitch)


def _ranges(starts: Array, stops: Array) -> tuple[Array, Array]:
    """Every integer of each range, after the number of its range."""
    counts = stops - starts
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, np.arange(len(owner)) + (stops - np.cumsum(counts))[owner]


@loop
def _paint(
    data: Array, origin: Array, step: float, centres: Array, radius: float, value: int
) -> None:
    """Set the cells whose centres are within `radius` of any of `centres`."""
    reach = min(radius / step, 1e6)
    for i in range(len(centres)):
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
