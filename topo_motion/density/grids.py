"""Functions sampled on regular grids."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from topo_motion.arrays import Array
from topo_motion.errors import LimitError

MOST_GRID_POINTS = 1 << 24
_POINTS_AT_ONCE = 1 << 18


def grid_axes(low: Array, high: Array, step: float | Array) -> list[Array]:
    """The coordinates along each axis of a grid that reaches from `low` to at least `high`."""
    steps = np.broadcast_to(step, len(low))
    counts = np.ceil((high - low) / steps) + 1
    if math.prod(counts.tolist()) > MOST_GRID_POINTS:
        raise LimitError(
            f"a grid of {' by '.join(f'{count:.0f}' for count in counts)} points is over the limit "
            f"of {MOST_GRID_POINTS:,}; use a coarser resolution or fewer dimensions"
        )
    return [start + by * np.arange(n) for start, by, n in zip(low, steps, counts, strict=True)]


def on_grid(function: Callable[[Array], Array], axes: Sequence[Array]) -> Array:
    """`function` of points (m, d) at every grid point; entry [i, j, ...] is at axes[0][i], ..."""
    shape = tuple(map(len, axes))
    values = np.empty(math.prod(shape))
    for start in range(0, len(values), _POINTS_AT_ONCE):
        flat = np.arange(start, min(start + _POINTS_AT_ONCE, len(values)))
        places = zip(axes, np.unravel_index(flat, shape), strict=True)
        values[flat] = np.ravel(function(np.column_stack([axis[i] for axis, i in places])))
    return values.reshape(shape)
