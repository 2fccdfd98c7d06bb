"""The grids that a robot's costmaps read: the map, the keepout mask and the speed mask."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from topo_motion.arrays import (
    Array,
    bounding_box,
    kd_tree,
    lengths,
    metres,
    positive,
    weighted_quantile,
)
from topo_motion.density.mixture import Mixture
from topo_motion.errors import InputError
from topo_motion.model.motion_model import MotionModel
from topo_motion.motion.grid import (
    CELLS_PER_RADIUS,
    FREE,
    HALF_DIAGONAL,
    MAX_GRID_SIDE,
    OCCUPIED,
    Grid,
    blank_grid,
    marked,
)
from topo_motion.topology.forbidden import Forbidden

COSTMAP_RESOLUTION = 0.05  # metres: Nav2's default, so finer cells tell a costmap nothing
# Metres of occupied cells round the free space. Past the end of a mask Nav2 sees no keepout, so it
# plans through a border that is thinner than its own cells.
_BORDER = 1.0
_NARROW_LANE = 1.0  # metres; few robots fit in less, with their costmap's inflation
_SLOW_QUANTILE = 0.05  # of the speeds, by distance driven; it is the limit outside the support
# No limit is below this many m/s or, if that is less, this share of the highest limit. So a
# robot can leave a place where it only ever stood, and come back after straying.
_CREEP_SPEED, _CREEP_SHARE = 0.35, 0.25


def free_space(
    model: MotionModel,
    resolution: float | None = None,
    margin: float = 0.0,
    robot_radius: float = 0.0,
) -> Grid:
    """0 where a robot's body may be, otherwise 100.

    That is the support, grown by `robot_radius` and shrunk by `margin`, less forbidden regions.
    """
    margin = positive(margin, "margin", or_zero=True)
    growth = positive(robot_radius, "robot_radius", or_zero=True) - margin
    if growth > 0:
        return _grown(model, resolution, growth)
    grid = _bordered(_support(model, resolution, abs(growth)))
    if margin and grid.data.min() != FREE:
        raise InputError(
            f"a margin of {margin:g} m leaves no free cell; name one below the bandwidth, "
            f"{model.bandwidth:.3g} m"
        )
    return grid


def speed_limits(model: MotionModel, grid: Grid, max_speed: float | None) -> tuple[Grid, float]:
    """On the cells of `grid`, 1 to 100 percent of the speed that is returned with it.

    That is `max_speed`, or else the highest limit. Each limit is the mean of |V| over the distance
    driven there: opposed flows cancel in E(V|P), and a mean over time is near zero at a stop.
    """
    driven = lengths(model.velocities)
    distances = model.weights * driven
    samples = np.column_stack([model.centres[:, :2], driven])[distances > 0]
    mixture = Mixture(samples, distances[distances > 0], model.bandwidth, model.settings.kernel)
    free = np.nonzero(grid.data == FREE)
    cells = grid.centres(*free)
    speeds = mixture.conditional_mean(cells)[:, 0]
    # Where the radius is above the typical one, and in the room for the body, the nearest counts.
    nearest = kd_tree(samples[:, :2]).query(cells[speeds == 0])[1]
    speeds[speeds == 0] = mixture.conditional_mean(samples[:, :2])[nearest, 0]
    fastest = float(speeds.max(initial=0) or driven.max())
    top = fastest if max_speed is None else positive(max_speed, "max_speed")
    off_support = weighted_quantile(driven, distances, _SLOW_QUANTILE)
    creep = min(_CREEP_SPEED, _CREEP_SHARE * min(top, fastest))

    def percent(speed: Array | float) -> Array:
        return np.clip(np.rint(100 * np.maximum(speed, creep) / top), 1, 100)  # 0 is no limit

    data = np.full_like(grid.data, percent(off_support))
    data[free] = percent(speeds)
    return replace(grid, data=data), top


def is_free(grid: Grid, points: Array) -> Array:
    """Whether each point lies on a free cell. One off the grid takes its occupied border."""
    last = np.array(grid.data.shape[::-1]) - 1
    columns, rows = np.clip((points[:, :2] - grid.origin) // grid.resolution, 0, last).astype(int).T
    return grid.data[rows, columns] == FREE


def narrow_lanes(model: MotionModel) -> str:
    """A sentence if the bare support is too narrow for a robot's footprint, and else nothing."""
    start, end = _edges(model).transpose(1, 0, 2) - model.centres[0, :2]
    twice_area = np.sum(start[:, 0] * end[:, 1] - start[:, 1] * end[:, 0])
    width = twice_area / lengths(end - start).sum()
    if width >= _NARROW_LANE:
        return ""
    return (
        f"No robot wider than {metres(width)} fits: that is the typical width of the free lanes, "
        "and Nav2 tests the whole footprint"
    )


def _support(model: MotionModel, resolution: float | None, margin: float) -> Grid:
    """By default no finer than a costmap, or than it takes to keep the pieces and loops."""
    if resolution is None:
        for coarse in (COSTMAP_RESOLUTION, COSTMAP_RESOLUTION / 2):
            if CELLS_PER_RADIUS / 2 <= model.bandwidth / coarse < CELLS_PER_RADIUS:
                with suppress(InputError):
                    return model.occupancy_grid(coarse, margin=margin)
    return model.occupancy_grid(resolution, margin=margin)


def _bordered(grid: Grid) -> Grid:
    room = (MAX_GRID_SIDE - max(grid.data.shape)) // 2
    cells = min(math.ceil(_BORDER / grid.resolution), room)
    x, y = (corner - cells * grid.resolution for corner in grid.origin)
    return replace(grid, data=np.pad(grid.data, cells, constant_values=OCCUPIED), origin=(x, y))


def _grown(model: MotionModel, resolution: float | None, growth: float) -> Grid:
    """Every cell that a disc of radius `growth` touches from inside the support is free."""
    if resolution is None:
        is_fine = model.bandwidth < CELLS_PER_RADIUS * COSTMAP_RESOLUTION
        resolution = COSTMAP_RESOLUTION if is_fine else model.occupancy_grid().resolution
    step, edges = positive(resolution, "resolution"), _edges(model)
    low, high = bounding_box(edges[:, 0])
    room = growth + HALF_DIAGONAL * step + _BORDER
    remedy = "check the robot's radius, which is in metres, or "
    grid = blank_grid(low - room, high + room, step, remedy)
    grid = marked(grid, Forbidden(edges, np.zeros(len(edges))), FREE, growth)
    if model.forbidden is None:
        return grid
    return replace(marked(grid, model.forbidden, OCCUPIED), clearance=2 * HALF_DIAGONAL * step)


def _edges(model: MotionModel) -> Array:
    """The segments (n, 2, 2) of the outline, each with the support on its left."""
    return np.concatenate([np.stack([ring[:-1], ring[1:]], axis=1) for ring in model.outline()])
