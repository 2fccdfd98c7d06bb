"""E(V|P) of one branch, where a crossing or a two-way road has several."""

from __future__ import annotations

from typing import Any

import numpy as np

from topo_motion.arrays import Array
from topo_motion.compiled import loop
from topo_motion.density.index import Index, gather
from topo_motion.density.kernels import Profile, height
from topo_motion.density.mixture import Marginal
from topo_motion.motion.driving.flow import Flow
from topo_motion.motion.driving.steering import HEADING, pick_branch
from topo_motion.motion.geometry.confinement import Buffers, dot
from topo_motion.motion.pooling.survey import SAME_WAY


def branch_velocities(marginal: Marginal, flow: Flow, x: Array, headings: Array) -> Array:
    """The mean of the mixture's velocity coordinates over the branch most like each heading."""
    return marginal.map(_branch_means, np.hstack([x, headings]), x.shape[1:], flow.table)


@loop
def _branch_means(
    grid: Any,
    shape: Any,
    samples: Array,
    found: Array,
    squared: Array,
    X: Array,
    out: Array,
    table: Array,
) -> None:
    index, k = Index(*grid), len(grid[2])
    for q in range(len(X)):
        x, heading, total = X[q, :k], X[q, k:], 0.0
        any_branch = dot(heading, heading, k) == 0
        pick_branch(index, table, x, heading, Buffers(found, squared, x))
        for hit in range(gather(index, x, found, squared)):
            if any_branch or dot(heading, table[found[hit], HEADING:], k) > SAME_WAY:
                weight = samples[found[hit], 0] * height(Profile(*shape), squared[hit])
                total += weight
                for axis in range(k):
                    out[q, axis] += weight * samples[found[hit], 1 + axis]
        for axis in range(k if total else 0):
            out[q, axis] /= total
