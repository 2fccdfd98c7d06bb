"""The distance to a measure, of Chazal, Cohen-Steiner and Mérigot.

No neighbours are listed. The queries are divided again and again, and each group passes on only
the shell of samples where its members' balls differ. What lies within is kept as moments.
"""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike

from topo_motion.arrays import Array, as_points, positive
from topo_motion.compiled import in_parallel, loop
from topo_motion.density.mixture import as_shares
from topo_motion.errors import InputError, LimitError
from topo_motion.topology.graphs import squared_distances

#: Queries times samples times dimensions, above three dimensions, where shells hold most samples.
MOST_WORK = 2e11
_QUERIES_PER_THREAD = 500
_SMALL_GROUP = 24
_LAST = np.iinfo(np.int64).max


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
    order = cKDTree(queries, _SMALL_GROUP // 2).indices
    queries, sums = queries[order], np.empty(len(queries))

    def work(start: int, stop: int) -> None:
        samples = np.vstack([X.T, shares]).compress(shares > 0, axis=1).copy()
        depth, part = (stop - start).bit_length() + 2, slice(start, stop)
        groups, moments = np.zeros((4 * depth + _SMALL_GROUP, 5), int), np.zeros((depth, 2 * d + 2))
        _divide(samples, queries[part], needed, groups, moments, np.empty(n), sums[part])

    in_parallel(work, len(queries), _QUERIES_PER_THREAD)
    distances = np.empty(len(queries))
    distances[order] = np.sqrt(np.maximum(sums, 0) / needed)
    return distances


@loop
def _divide(
    samples: Array, queries: Array, needed: float, groups: Array, moments: Array, squared: Array,
    sums: Array,
) -> None:  # fmt: skip
    """Fill `sums` with the weighted squared distances to the nearest `needed` of weight.

    `samples` has a row for each axis, then the weights. A group is a range of queries, a range of
    samples still in doubt, and a depth. For each depth, `moments` has the group's centre, then
    about that the first moment, second moment and weight of the samples within its shell.
    """
    d, waiting = queries.shape[1], 1
    groups[0, 1], groups[0, 3], groups[0, 4] = len(queries), samples.shape[1], 1
    while waiting:
        waiting -= 1
        group = groups[waiting]
        start, stop, low, high, depth = group[0], group[1], group[2], group[3], group[4]
        own, shell = moments[depth], squared[low:high]
        spread = _recentre(queries[start:stop], moments[depth - 1], own)
        squared_distances(samples, own[:d], low, shell)
        least, most, total = _nearest(shell, samples[d][low:high], needed - own[-1], spread / 4)
        if spread == 0:
            for query in range(start, stop):
                sums[query] = own[-2] + total
            continue
        margin = 2 * spread + 1e-12 * most
        high = _bring_forward(samples, squared, low, high, (most + margin) ** 2)
        if least > margin:
            within = _bring_forward(samples, squared, low, high, (least - margin) ** 2)
            for i in range(low, within):
                for axis in range(d):
                    own[d + axis] += samples[d, i] * (samples[axis, i] - own[axis])
                own[-2] += samples[d, i] * squared[i]
                own[-1] += samples[d, i]
            low = within
        size = stop - start
        parts = size if size <= _SMALL_GROUP else 2 if size <= 2 * _SMALL_GROUP else 4
        for part in range(parts):
            group = groups[waiting + part]
            group[0], group[1] = start + size * part // parts, start + size * (part + 1) // parts
            group[2], group[3], group[4] = low, high, depth + 1
        waiting += parts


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
def _bring_forward(samples: Array, squared: Array, low: int, high: int, limit: float) -> int:
    """Put first the samples no farther than `limit`, squared; returns where the others start."""
    to = np.uint64(low)
    for i in range(to, np.uint64(high)):
        if squared[i] <= limit:
            squared[i], squared[to] = squared[to], squared[i]
            for row in range(len(samples)):
                samples[row, i], samples[row, to] = samples[row, to], samples[row, i]
            to += np.uint64(1)
    return np.int64(to)  # type: ignore[return-value]


@loop
def _nearest(
    squared: Array, weights: Array, needed: float, tolerance: float
) -> tuple[float, float, float]:
    """Two radii, at most `tolerance` apart, between which the weight within reaches `needed`.

    With no tolerance, the third result is the weighted sum of squares up to that weight.
    """
    bits = squared.view(np.int64)  # ordered as the floats are, and their extremes vectorise
    low, high, all_weight = _LAST, 0, 0.0
    for i in range(len(bits)):
        low, high, all_weight = min(low, bits[i]), max(high, bits[i]), all_weight + weights[i]
    low_weight, high_weight, total, step = 0.0, all_weight, 0.0, 0
    while True:
        least, most = np.int64(low).view(np.float64), np.int64(high).view(np.float64)
        if low >= high or (tolerance > 0 and math.sqrt(most) - math.sqrt(least) <= tolerance):
            return math.sqrt(least), math.sqrt(most), total + (needed - low_weight) * least
        # Interpolation is quick on even data; halving now and then bounds the worst case.
        step += 1
        share = (needed - low_weight) / (high_weight - low_weight)
        guess = np.float64(least + (most - least) * share).view(np.int64)
        pivot = min(max(guess, low), high - 1) if step % 4 else low + (high - low) // 2
        weight, part, below, above = 0.0, 0.0, 0, _LAST
        for i in range(len(bits)):
            inside = bits[i] <= pivot
            counted = weights[i] * inside
            weight, part = weight + counted, part + counted * squared[i]
            below = max(below, bits[i] if inside else 0)
            above = min(above, _LAST if inside else bits[i])
        if weight >= needed:
            high, high_weight = below, weight
        else:
            low, low_weight, total = above, weight, part
