"""The distance to a measure, of Chazal, Cohen-Steiner and Mérigot.

No neighbours are listed. The queries are halved again and again, and each group passes on only
the samples in the shell where its members' balls differ. Those within the shell are kept as moments.
"""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike

from topo_motion.arrays import Array, as_points, positive
from topo_motion.compiled import in_parallel, loop
from topo_motion.density.mixture import as_shares
from topo_motion.errors import InputError, LimitError

#: Queries times samples times dimensions, above three dimensions, where shells hold most samples.
MOST_WORK = 2e11
_QUERIES_PER_THREAD = 500


def distance_to_measure(
    X: ArrayLike, queries: ArrayLike, mass: float = 0.05, weights: ArrayLike | None = None
) -> Array:
    """The root mean square distance (m,) from each of `queries` (m, d) to its nearest samples.

    Those hold the share `mass` of the weight of `X` (n, d); the last one is counted in part.
    """
    from scipy.spatial import cKDTree

    X, share = as_points(X, "X"), positive(mass, "mass")
    if share > 1:
        raise InputError(f"mass is a share of the samples, not {mass}; pass at most 1")
    (n, d), shares = X.shape, as_shares(weights, len(X))
    queries = as_points(queries, "queries", d)
    if d > 3 and len(queries) * n * d > MOST_WORK:
        raise LimitError(
            f"{len(queries):,} queries of {n:,} samples in {d} dimensions is over the limit of "
            f"{MOST_WORK:.0e} for their product; use a coreset or fewer queries"
        )
    if not len(queries):
        return np.empty(0)
    shares /= shares.max()  # equal weights become ones, which add up exactly
    needed = share * shares.sum()
    order = cKDTree(queries, leafsize=1).indices
    queries, sums = queries[order], np.empty(len(queries))

    def work(start: int, stop: int) -> None:
        rows = np.column_stack([X, shares, np.empty(n)])[shares > 0]
        depth = (stop - start).bit_length() + 2
        groups, moments = np.zeros((depth, 3), np.int64), np.zeros((depth, 2 * d + 2))
        shells = np.zeros((depth, 2), np.int64)
        part = slice(start, stop)
        _divide(rows, queries[part], needed, groups, shells, moments, np.empty((2, n)), sums[part])

    in_parallel(work, len(queries), _QUERIES_PER_THREAD)
    distances = np.empty(len(queries))
    distances[order] = np.sqrt(np.maximum(sums, 0) / needed)
    return distances


@loop
def _divide(
    rows: Array, queries: Array, needed: float, groups: Array, shells: Array, moments: Array,
    scratch: Array, sums: Array,
) -> None:  # fmt: skip
    """Fill `sums` with the weighted squared distances to the nearest `needed` of weight.

    A row is a sample, its weight and its squared distance from the group in hand. For each depth,
    `shells` has the rows still in doubt, and `moments` has the group's centre, then about that the
    first moment, second moment and weight of the rows within.
    """
    d = queries.shape[1]
    groups[0, 1], groups[0, 2], shells[0, 1], waiting = len(queries), 1, len(rows), 1
    while waiting:
        waiting -= 1
        start, stop, depth = groups[waiting, 0], groups[waiting, 1], groups[waiting, 2]
        own, low, high = moments[depth], shells[depth - 1, 0], shells[depth - 1, 1]
        spread = _recentre(queries[start:stop], moments[depth - 1], own)
        for i in range(low, high):
            squared = 0.0
            for axis in range(d):
                squared += (rows[i, axis] - own[axis]) ** 2
            rows[i, d + 1] = scratch[0, i - low] = squared
            scratch[1, i - low] = rows[i, d]
        edge, total = _nearest(scratch[0], scratch[1], high - low, needed - own[-1])
        if spread == 0:
            for query in range(start, stop):
                sums[query] = own[-2] + total
            continue
        margin = 2 * spread + 1e-12 * math.sqrt(edge)
        high = _bring_forward(rows, low, high, (math.sqrt(edge) + margin) ** 2)
        if math.sqrt(edge) > margin:
            within = _bring_forward(rows, low, high, (math.sqrt(edge) - margin) ** 2)
            for i in range(low, within):
                for axis in range(d):
                    own[d + axis] += rows[i, d] * (rows[i, axis] - own[axis])
                own[-2] += rows[i, d] * rows[i, d + 1]
                own[-1] += rows[i, d]
            low = within
        shells[depth, 0], shells[depth, 1], middle = low, high, (start + stop) // 2
        groups[waiting, 0], groups[waiting, 1], groups[waiting, 2] = middle, stop, depth + 1
        waiting += 1
        groups[waiting, 0], groups[waiting, 1], groups[waiting, 2] = start, middle, depth + 1
        waiting += 1


@loop
def _recentre(queries: Array, old: Array, new: Array) -> float:
    """Move moments to the middle of `queries`; returns how far from it a query can be."""
    d, spread = queries.shape[1], 0.0
    new[-2], new[-1] = old[-2], old[-1]
    for axis in range(d):
        least = most = queries[0, axis]
        for i in range(1, len(queries)):
            least, most = min(least, queries[i, axis]), max(most, queries[i, axis])
        new[axis] = (least + most) / 2
        spread += max(most - new[axis], new[axis] - least) ** 2
        shift = new[axis] - old[axis]
        new[d + axis] = old[d + axis] - old[-1] * shift
        new[-2] -= shift * (old[d + axis] + new[d + axis])
    return math.sqrt(spread)


@loop
def _bring_forward(rows: Array, low: int, high: int, limit: float) -> int:
    """Put first the rows whose last entry is at most `limit`; returns where the others start."""
    for i in range(low, high):
        if rows[i, -1] <= limit:
            for column in range(rows.shape[1]):
                rows[i, column], rows[low, column] = rows[low, column], rows[i, column]
            low += 1
    return low


@loop
def _nearest(values: Array, weights: Array, count: int, needed: float) -> tuple[float, float]:
    """The value at which the smallest ones reach `needed` of weight, and their weighted sum."""
    total, noise = 0.0, 1
    while True:
        noise = noise * 48271 % 2147483647
        pivot = values[noise * count >> 31]
        below = equal = below_sum = 0.0
        smaller = larger = 0
        for j in range(np.uint64(count)):
            value, weight = values[j], weights[j]
            below += weight if value < pivot else 0.0
            below_sum += weight * value if value < pivot else 0.0
            equal += weight if value == pivot else 0.0
            smaller += value < pivot
            larger += value > pivot
        if below >= needed and smaller:
            side = -1.0
        elif below + equal < needed and larger:
            side, total, needed = 1.0, total + below_sum + equal * pivot, needed - below - equal
        else:
            return pivot, total + below_sum + (needed - below) * pivot
        kept = 0
        for j in range(np.uint64(count)):
            value, weight = values[j], weights[j]
            values[np.uint64(kept)], weights[np.uint64(kept)] = value, weight
            kept += side * (value - pivot) > 0
        count = kept
