"""How much a relearn changed the free ground."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from topo_motion.arrays import Array
from topo_motion.export.nav2_grids import is_free
from topo_motion.motion.grid import FREE, Grid

_MAX_PROBES = 1_000_000  # cells of a grid that are looked at; a larger one is sampled evenly


class Change(NamedTuple):
    """The ground that was added and removed, each as a share of the earlier free area."""

    added: float
    removed: float

    @classmethod
    def between(cls, old: Grid, new: Grid) -> Change:
        (before, old_area), (after, new_area) = _free_points(old), _free_points(new)
        added = new_area * np.count_nonzero(~is_free(old, after))
        removed = old_area * np.count_nonzero(~is_free(new, before))
        total = old_area * max(len(before), 1)
        return cls(added / total, removed / total)

    def __str__(self) -> str:
        return f"{self.added:.0%} more free ground and {self.removed:.0%} less"


def _free_points(grid: Grid) -> tuple[Array, float]:
    """Points (n, 2) on free cells, and the area that each stands for."""
    stride = math.ceil(math.sqrt(grid.data.size / _MAX_PROBES))
    rows, columns = np.nonzero(grid.data[::stride, ::stride] == FREE)
    return grid.centres(stride * rows, stride * columns), (stride * grid.resolution) ** 2
