"""Nav2's map and costmap filter masks."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from topo_motion.arrays import lengths
from topo_motion.density.mixture import Mixture
from topo_motion.motion.grid import FREE, Grid
from topo_motion.motion.model import MotionModel


def keepout_mask(model: MotionModel, resolution: float | None = None, margin: float = 0.0) -> Grid:
    """0 at least `margin` inside the support, otherwise 100. Nav2 does not inflate this mask."""
    return model.occupancy_grid(resolution, margin=margin)


def speed_mask(model: MotionModel, resolution: float | None = None) -> tuple[Grid, float]:
    """The mean speed in percent, 1 to 100, of the top speed that is returned with it.

    It is E(|V| given P), as opposed flows cancel in E(V|P). Outside the support the mask holds its
    lowest limit, since Nav2 reads 0 as no limit.
    """
    grid = model.occupancy_grid(resolution)
    samples = np.column_stack([model.centres[:, :2], lengths(model.velocities)])
    mixture = Mixture(samples, model.weights, model.bandwidth, model.settings.kernel)
    free = np.nonzero(grid.data == FREE)
    speeds = mixture.conditional_mean(grid.centres(*free))[:, 0]
    known = speeds[speeds > 0] if speeds.any() else samples[:, 2]
    top = float(known.max())
    slowest = max(round(100 * known.min() / top), 1)
    data = np.full_like(grid.data, slowest)
    data[free] = np.maximum(np.rint(100 * speeds / top), slowest)
    return replace(grid, data=data), top
