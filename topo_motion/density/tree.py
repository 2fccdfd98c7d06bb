"""Exact kernel sums in any dimension and at any bandwidth, over a k-d tree with vector leaves."""

from __future__ import annotations

import math

import numpy as np

from topo_motion.arrays import Array
from topo_motion.compiled import in_parallel, inline, loop
from topo_motion.density.kernels import TERMS, UNBOUNDED_KERNELS, polynomial, profile
from topo_motion.errors import LimitError

#: Unbounded kernels leave out terms below exp(−TAIL), which rounding would lose.
TAIL = 50.0
#: The most pairs of a query and a point within reach that one call may sum: some minutes' work.
MOST_PAIRS = 3e11

_LEAF = 64
_MOST_UNROLLED = 8
_PAIRS_PER_THREAD = 600_000
_PROBES = 64
_FLAT, _CONE, _BELL, _PARABOLA, _GAUSSIAN, _LAPLACE = range(6)
_FORMS = {
    "uniform": _FLAT,
    "conic": _CONE,
    "truncated_gaussian": _BELL,
    "epanechnikov": _PARABOLA,
    "gaussian": _GAUSSIAN,
    "laplace": _LAPLACE,
}
# Taylor's series of exp(−x/32): squared five times it is exp(−x), and unlike `exp` it vectorises.
_DECAY = tuple((-1 / 32) ** j / math.factorial(j) for j in reversed(range(TERMS)))


class Tree:
    """Weighted points in a complete binary tree, where node i has children 2i and 2i + 1."""

    def __init__(self, points: Array, weights: Array) -> None:
        n, d = points.shape
        depth = ((n - 1) // _LEAF).bit_length()
        # NaN pads the last leaves: it sorts last, bounds nothing and is near nothing.
        rows = np.full((d + 1, _LEAF << depth), np.nan)
        rows[:d, :n], rows[d, :n], rows[d, n:] = points.T, weights, 0
        self._boxes = np.empty((2 << depth, 2, d))
        self._masses = np.empty(2 << depth)
        for count in 1 << np.arange(depth + 1):
            nodes, level = rows.reshape(d + 1, count, -1), slice(count, 2 * count)
            low, high = np.fmin.reduce(nodes[:d], axis=2), np.fmax.reduce(nodes[:d], axis=2)
            self._boxes[level, 0], self._boxes[level, 1] = low.T, high.T
            self._masses[level] = nodes[d].sum(axis=1)
            size = nodes.shape[2]
            if size > _LEAF:
                keys = nodes[np.argmax(high - low, axis=0), np.arange(count)]
                order = np.argpartition(np.nan_to_num(keys, nan=np.inf), size // 2, axis=1)
                rows = rows.take((order + size * np.arange(count)[:, None]).ravel(), axis=1)
        self._leaves = np.ascontiguousarray(nodes.transpose(1, 0, 2))

    def sums(self, X: Array, kernel: str, bandwidth: float, shifts: Array | None = None) -> Array:
        """Σ wᵢ K(rᵢ) at each of `X` (m, d), where rᵢ is the distance to point i in bandwidths.

        A bounded K is that of unit mass. The unbounded are exp(s − r²/2) and exp(s − r), where each
        query's shift s, zero by default, keeps a sum far from the points from vanishing.
        """
        m, d = X.shape
        out = np.empty(m)
        lifts = np.zeros(m) if shifts is None else shifts
        shape = _DECAY if kernel in UNBOUNDED_KERNELS else profile(kernel, d).coefficients
        cone = profile(kernel, d).cone if kernel == "conic" else 0.0
        scale = 1 / bandwidth**2
        # numba knows a tuple's length when it compiles, so loops over that many axes unroll.
        unrolled = (0,) * min(d, _MOST_UNROLLED)
        fixed = (
            self._boxes,
            self._masses,
            self._leaves,
            unrolled,
            _FORMS[kernel],
            shape,
            cone,
            scale,
        )

        def work(start: int, stop: int) -> int:
            part = slice(start, stop)
            return _sums(*fixed, np.empty(_LEAF), X[part], lifts[part], out[part])

        pairs = len(self._leaves) * _LEAF
        if pairs * m < _PAIRS_PER_THREAD:
            work(0, m)
            return out
        if m > 4 * _PROBES:
            picks = np.arange(_PROBES) * m // _PROBES
            pairs = _sums(*fixed, np.empty(_LEAF), X[picks], lifts[picks], out) // _PROBES
        if pairs * m > MOST_PAIRS:
            raise LimitError(
                f"about {pairs * m:.1e} pairs of points are within the kernel's reach, over the "
                f"limit of {MOST_PAIRS:.0e}; use a coreset, fewer queries or a smaller bandwidth"
            )
        in_parallel(work, m, _PAIRS_PER_THREAD // (pairs + 100) + 1)
        return out


@loop
def _sums(
    boxes: Array,
    masses: Array,
    leaves: Array,
    unrolled: tuple[int, ...],
    form: int,
    shape: tuple[float, ...],
    cone: float,
    scale: float,
    squared: Array,
    X: Array,
    shifts: Array,
    out: Array,
) -> int:
    """Fill `out`; returns how many pairs were looked at."""
    pairs, d = 0, len(unrolled) if len(unrolled) < _MOST_UNROLLED else X.shape[1]
    for q in range(len(X)):
        reach = TAIL + shifts[q]
        reach = 2 * reach if form == _GAUSSIAN else reach**2 if form == _LAPLACE else 1.0
        total, node = 0.0, 1
        while node:
            nearest, farthest = _box_distances(boxes[np.uint64(node)], X[q], d)
            if form == _FLAT and farthest * scale < 1:
                total += masses[node] * shape[-1]
            elif nearest * scale < reach:
                if node < len(leaves):
                    node *= 2
                    continue
                leaf = leaves[node - len(leaves)]
                _leaf_distances(leaf, X[q], unrolled, scale, squared)
                total += _leaf_sum(leaf[-1], squared, form, shape, cone, reach, shifts[q])
                pairs += _LEAF
            # On to the next subtree: drop the trailing ones. Past the last, that leaves the root.
            node += 1
            while node & 1 == 0:
                node >>= 1
            node *= node > 1
        out[q] = total
    return pairs


@inline
def _box_distances(box: Array, x: Array, d: int) -> tuple[float, float]:
    """The least and greatest squared distance from `x` to a box; NaN for an empty one."""
    nearest = farthest = 0.0
    for axis in range(d):
        below, above = box[0, axis] - x[axis], x[axis] - box[1, axis]
        gap = below if below > above else above
        nearest += (0.0 if gap < 0 else gap) ** 2
        farthest += (above if below > above else below) ** 2
    return nearest, farthest


@inline
def _leaf_distances(
    leaf: Array, x: Array, unrolled: tuple[int, ...], scale: float, squared: Array
) -> None:
    for i in range(_LEAF):
        total = 0.0
        for axis in range(len(unrolled)):
            total += (leaf[axis, i] - x[axis]) ** 2
        squared[i] = total * scale
    for axis in range(len(unrolled), len(x)):
        at = x[axis]
        for i in range(_LEAF):
            squared[i] += (leaf[axis, i] - at) ** 2 * scale


@inline
def _leaf_sum(
    weights: Array,
    squared: Array,
    form: int,
    shape: tuple[float, ...],
    cone: float,
    reach: float,
    shift: float,
) -> float:
    """A loop for each form, since a branch inside one would keep it from vectorising."""
    total = 0.0
    if form == _CONE:
        for i in range(_LEAF):
            total += weights[i] * (cone * (1 - math.sqrt(squared[i])) if squared[i] < 1 else 0.0)
    elif form == _BELL:
        for i in range(_LEAF):
            total += weights[i] * (polynomial(shape, 1 - squared[i]) if squared[i] < 1 else 0.0)
    elif form == _GAUSSIAN:
        for i in range(_LEAF):
            term = _decay(shape, squared[i] / 2 - shift)
            total += weights[i] * (term if squared[i] < reach else 0.0)
    elif form == _LAPLACE:
        for i in range(_LEAF):
            term = _decay(shape, math.sqrt(squared[i]) - shift)
            total += weights[i] * (term if squared[i] < reach else 0.0)
    else:
        slope = 1.0 if form == _PARABOLA else 0.0
        for i in range(_LEAF):
            total += weights[i] * (shape[-1] * (1 - slope * squared[i]) if squared[i] < 1 else 0.0)
    return total


@inline
def _decay(shape: tuple[float, ...], x: float) -> float:
    value = polynomial(shape, x if x > 0 else 0.0)
    for _ in range(5):
        value *= value
    return value
