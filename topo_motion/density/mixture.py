"""The exact weighted kernel density at a fixed bandwidth, with its marginals and conditionals."""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from topo_motion.arrays import Array, as_points, positive
from topo_motion.compiled import in_parallel, inline, loop
from topo_motion.density.index import Index, build_index, cell_order, gather, scratch
from topo_motion.density.kernels import (
    KERNELS,
    Profile,
    check_kernel,
    height,
    moment_profile,
    profile,
    sample_kernel,
    to_heights,
)
from topo_motion.density.tree import Tree
from topo_motion.errors import InputError, LimitError

MOST_DRAWN = 100_000_000
_PAIRS_PER_THREAD = 400_000  # less work than this does not pay for starting a thread
_TINY = float(np.finfo(float).tiny)


def as_bandwidth(value: Any, name: str = "bandwidth") -> float:
    """`value` as a length whose square neither overflows nor vanishes."""
    length = positive(value, name)
    if not 1e-150 < length < 1e150:
        raise InputError(f"{name} {length:g} is not between 1e-150 and 1e150; rescale the data")
    return length


def as_count(value: Any, name: str) -> int:
    """`value` as a whole number, zero or more."""
    number = positive(value, name, or_zero=True)
    if not number.is_integer():
        raise InputError(f"{name} must be a whole number, not {value!r}")
    return int(number)


def as_shares(weights: ArrayLike | None, count: int) -> Array:
    """The `weights` of `count` points, scaled to add up to 1; None gives equal shares."""
    if count == 0:
        raise InputError("there are no samples; pass at least one")
    if weights is None:
        return np.full(count, 1 / count)
    values = as_points(weights, "weights", 1)[:, 0]
    if len(values) != count:
        raise InputError(f"there are {len(values)} weights for {count} samples; pass one for each")
    if values.min() < 0 or values.max() == 0:
        raise InputError("weights are negative or all zero; pass zero or more, some above zero")
    values = values / values.max()
    return values / values.sum()


class Marginal:
    """Kernels round positions, each with its own radius, weight and values, sorted for `gather`."""

    def __init__(
        self, points: Array, radius: float | Array, shape: Profile, weights: Array, values: Array
    ) -> None:
        self.index, self.order = build_index(np.ascontiguousarray(points), radius)
        #: For each of `index.points`: its weight, then its values.
        self.table = np.column_stack([weights, values]).take(self.order, axis=0)
        # numba recognises plain tuples much faster than named ones.
        self._plain = tuple(self.index), tuple(shape), self.table
        self._idle: list[tuple[Any, ...]] = []  # the same with buffers, kept for small calls
        self._grain = _PAIRS_PER_THREAD // (self.index.capacity + 30) + 1

    def sums(self, X: Array) -> Array:
        """The sum (m,) of weight times kernel; above zero exactly in the balls."""
        return self.map(_sums, X, ())

    def means(self, X: Array, columns: int) -> Array:
        """The mean (m, columns) of the first values under those terms; zero outside."""
        return self.map(_means, X, (columns,))

    def map(self, compiled: Any, queries: Array, shape: tuple[int, ...], *more: Any) -> Array:
        """What `compiled` writes, from zeros, for each of the queries: (m, *shape)."""
        out = np.zeros((len(queries), *shape))
        if len(queries) <= self._grain:
            try:  # `pop` is atomic, so no two threads hold the same buffers
                arguments = self._idle.pop()
            except IndexError:
                arguments = *self._plain, *scratch(self.index)
            compiled(*arguments, queries, out, *more)
            self._idle.append(arguments)
            return out

        def work(start: int, stop: int) -> None:
            some, answers = queries[start:stop], out[start:stop]
            order, places = cell_order(self.index, some), np.empty(len(some), np.intp)
            compiled(*self._plain, *scratch(self.index), some.take(order, axis=0), answers, *more)
            places[order] = np.arange(len(some))
            answers[:] = answers.take(places, axis=0)  # far quicker than assigning to `order`

        in_parallel(work, len(queries), self._grain)
        return out


class Mixture:
    """f(x) = Σ wᵢ K((x − Xᵢ)/ε) / εᵈ, with the weights scaled to add up to 1.

    The support is the union of the open ε-balls round the points. Queries of shape (m, k) are on
    the first k of the d coordinates. Indexes are built on first use, and threads may share them.
    """

    kernels: tuple[str, ...] = KERNELS

    def __init__(
        self, points: ArrayLike, weights: ArrayLike | None, bandwidth: float, kernel: str
    ) -> None:
        self.points = as_points(points, "points")
        self.weights = as_shares(weights, len(self.points))
        if self.weights.min() == 0:
            raise InputError("a point of a mixture has no weight; leave it out")
        self.bandwidth = as_bandwidth(bandwidth)
        self.kernel = kernel
        self.dimension = self.points.shape[1]
        check_kernel(kernel, self.dimension, self.kernels)
        self._marginals: dict[int, Marginal] = {}

    def marginal(self, k: int) -> Marginal:
        """The index, order and profile of the first `k` coordinates."""
        if k not in self._marginals:
            self._check_columns(k)
            shape, first = profile(self.kernel, self.dimension, k), self.points[:, :k]
            self._marginals[k] = Marginal(
                first, self.bandwidth, shape, self.weights, self.points[:, k:]
            )
        return self._marginals[k]

    def _check_columns(self, k: int) -> None:
        if not 0 < k <= self.dimension:
            raise InputError(f"queries have {k} columns; pass from 1 to {self.dimension}")

    @cached_property
    def _tree(self) -> Tree:
        return Tree(self.points, self.weights)

    def logpdf(self, X: ArrayLike) -> Array:
        """The logarithm (m,) of the density at `X` (m, d); minus infinity outside."""
        with np.errstate(divide="ignore"):
            logs = np.log(self._sums(as_points(X, "queries", self.dimension)))
        return logs - self.dimension * math.log(self.bandwidth)

    def pdf(self, X: ArrayLike) -> Array:
        """The density (m,) at `X` (m, d)."""
        return self._density(as_points(X, "queries", self.dimension))

    def marginal_pdf(self, X: ArrayLike) -> Array:
        """The density (m,) of the first k coordinates; above zero exactly where `contains`."""
        return self._density(as_points(X, "queries"))

    def _density(self, X: Array) -> Array:
        sums = self._sums(X)
        # In many dimensions εᵏ may be beyond a float's range where the density is not.
        half = math.exp(min(-X.shape[1] / 2 * math.log(self.bandwidth), 700))
        return np.maximum(sums * half * half, _TINY * (sums > 0))

    def contains(self, X: ArrayLike) -> Array:
        """Whether each of `X` (m, k) is in the support of the first k coordinates."""
        return self._sums(as_points(X, "queries")) > 0

    def _sums(self, X: Array) -> Array:
        if X.shape[1] == self.dimension:
            return self._tree.sums(X, self.kernel, self.bandwidth)
        return self.marginal(X.shape[1]).sums(X)

    def conditional_mean(self, X: ArrayLike) -> Array:
        """The mean (m, d − k) of the other coordinates given `X` (m, k); zero outside."""
        X = as_points(X, "queries")
        k = X.shape[1]
        return self.marginal(k).means(X, self.dimension - k)

    def conditional_covariance(self, X: ArrayLike) -> Array:
        """Their covariance (m, d − k, d − k), the kernel's own spread included; zero outside."""
        X = as_points(X, "queries")
        k = X.shape[1]
        marginal, rest = self.marginal(k), self.dimension - k
        moment = moment_profile(self.kernel, self.dimension, k)
        return marginal.map(_covariances, X, (rest, rest), moment)

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        """`n` exact draws (n, d)."""
        n = as_count(n, "n")
        if n * self.dimension > MOST_DRAWN:
            raise LimitError(
                f"{n:,} draws of {self.dimension} coordinates are over the limit of "
                f"{MOST_DRAWN:,} numbers; draw them in batches"
            )
        centres = self.points[rng.choice(len(self.points), n, p=self.weights)]
        return centres + self.bandwidth * self._offsets(n, rng)

    def _offsets(self, n: int, rng: np.random.Generator) -> Array:
        return sample_kernel(self.kernel, self.dimension, np.zeros(n), rng)

    def sample_conditional(self, X: ArrayLike, rng: np.random.Generator) -> Array:
        """One exact draw (m, d − k) of the other coordinates for each of `X`; zero outside."""
        X = as_points(X, "queries")
        k = X.shape[1]
        # Each query carries its own random number, so that threads do not change the draws.
        picks = self.marginal(k).map(_picks, np.column_stack([X, rng.random(len(X))]), (2,))
        inside = picks[:, 0] > 0
        draws = np.zeros((len(X), self.dimension - k))
        if k < self.dimension:
            centres = self.marginal(k).table[picks[inside, 0].astype(int) - 1, 1:]
            offsets = sample_kernel(self.kernel, self.dimension - k, picks[inside, 1], rng)
            draws[inside] = centres + self.bandwidth * offsets
        return draws


@loop
def _sums(
    grid: Any, shape: Any, table: Array, found: Array, terms: Array, X: Array, out: Array
) -> None:
    for q in range(len(X)):
        count = gather(Index(*grid), X[q], found, terms)
        if count:
            to_heights(Profile(*shape), terms, count)
            out[q] = _average(table, found, terms, count, 0, 0)[0]


@loop
def _means(
    grid: Any, shape: Any, table: Array, found: Array, terms: Array, X: Array, out: Array
) -> None:
    for q in range(len(X)):
        count = gather(Index(*grid), X[q], found, terms)
        if count:
            to_heights(Profile(*shape), terms, count)
            for a in range(0, out.shape[1], 2):
                b = min(a + 1, out.shape[1] - 1)
                _, out[q, a], out[q, b] = _average(table, found, terms, count, a + 1, b + 1)


@inline
def _average(
    table: Array, found: Array, terms: Array, count: int, a: int, b: int
) -> tuple[float, float, float]:
    """The sum of weight times term over some neighbours, and the means of two columns under it."""
    total = first = second = 0.0
    for i in range(count):
        row = table[found[i]]
        term = row[0] * terms[i]
        total += term
        first += term * row[np.uint64(a)]
        second += term * row[np.uint64(b)]
    total = max(total, _TINY)
    return total, first / total, second / total


@loop
def _covariances(
    grid: Any, shape: Any, table: Array, found: Array, terms: Array, X: Array, out: Array,
    moment: Profile,
) -> None:  # fmt: skip
    index = Index(*grid)
    for q in range(len(X)):
        count = gather(index, X[q], found, terms)
        spread = 0.0
        for i in range(count):
            spread += table[found[i], 0] * height(moment, terms[i]) * index.radii[found[i]] ** 2
        to_heights(Profile(*shape), terms, count)
        for a in range(out.shape[1]):
            for b in range(a + 1):
                total, mean_a, mean_b = _average(table, found, terms, count, a + 1, b + 1)
                product = spread if a == b else 0.0
                for i in range(count):
                    row = table[found[i]]
                    product += row[0] * terms[i] * (row[a + 1] - mean_a) * (row[b + 1] - mean_b)
                out[q, a, b] = out[q, b, a] = product / total


@loop
def _picks(
    grid: Any, shape: Any, table: Array, found: Array, squared: Array, X: Array, out: Array
) -> None:
    """Draw a neighbour by its term: its number from 1, and its squared distance."""
    for q in range(len(X)):
        count, total = gather(Index(*grid), X[q], found, squared), 0.0
        for i in range(count):
            total += table[found[i], 0] * height(Profile(*shape), squared[i])
        left = X[q, -1] * total
        for i in range(count):
            out[q, 0], out[q, 1] = found[i] + 1, squared[i]
            left -= table[found[i], 0] * height(Profile(*shape), squared[i])
            if left < 0:
                break
