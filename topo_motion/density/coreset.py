"""Coresets: small weighted subsets whose kernel density stays close to that of the whole sample.

Space is cut into cells, the heavy and wide ones first, and the sample nearest to each cell's mean
stands for the cell. Its mass is then right exactly, where a random sample's is right on average.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from topo_motion.arrays import Array, as_points, positive
from topo_motion.compiled import loop
from topo_motion.density.mixture import Mixture, as_count, as_shares
from topo_motion.density.unbounded import kernel_density
from topo_motion.errors import InputError

_GROWTH = 0.12  # the share of the cells that is split in a round
_PROBES = 8000
_CLIMBERS, _CLIMBS, _TRIES = 128, 12, 6


@dataclass(frozen=True, eq=False)
class Coreset:
    """The samples `indices`, at `points`, with `weights` that add up to 1.

    `error` is the largest difference found between the two densities, and `peak` the largest value
    found of the whole sample's. Both are measured by a search, so neither is a bound.
    """

    indices: Array
    points: Array
    weights: Array
    error: float
    peak: float

    def __len__(self) -> int:
        return len(self.indices)


def coreset(
    X: ArrayLike,
    bandwidth: float,
    kernel: str = "gaussian",
    *,
    size: int | None = None,
    tolerance: float | None = None,
    weights: ArrayLike | None = None,
) -> Coreset:
    """A coreset of `X` (n, d), grown until it has `size` points or meets the `tolerance`.

    The tolerance is on the sup-norm error, as a share of the density's peak; with neither, it
    is 0.02.
    """
    X = as_points(X, "X")
    whole = kernel_density(X, bandwidth, kernel, weights)
    most = len(X) if size is None else as_count(size, "size")
    if most == 0:
        raise InputError("size is zero; a coreset has at least one point")
    if tolerance is None:
        tolerance = 0.02 if size is None else 0.0
    gauge = Gauge(whole)
    allowed = positive(tolerance, "tolerance", or_zero=True) * gauge.peak
    for chosen, masses in _partitions(whole.points, whole.weights, most):
        part = kernel_density(whole.points[chosen], bandwidth, kernel, masses)
        if allowed and gauge.error(part, allowed) <= allowed:
            break
    indices = np.flatnonzero(as_shares(weights, len(X)))[chosen]
    return Coreset(indices, part.points, part.weights, gauge.error(part), gauge.peak)


class Gauge:
    """Measures how far other densities are from `whole`, in the sup norm."""

    def __init__(self, whole: Mixture) -> None:
        self._whole = whole
        rng = np.random.default_rng(0)
        # Half follow the mass; the others also visit samples of little weight.
        anywhere = rng.choice(whole.points, _PROBES // 2)
        self._probes = np.vstack([whole.sample(_PROBES // 2, rng), anywhere])
        self._values = whole.pdf(self._probes)
        self.peak = float(self._values.max())

    def error(self, other: Mixture, enough: float = math.inf) -> float:
        """The largest difference found, by climbing from the worst probes; stops above `enough`."""
        gaps = np.abs(other.pdf(self._probes) - self._values)
        if gaps.max() > enough:
            return float(gaps.max())
        rng = np.random.default_rng(0)
        own = other.points[rng.permutation(len(other.points))[:_PROBES]]
        places, gaps = np.vstack([self._probes, own]), np.append(gaps, self._gaps(other, own))
        # Neighbouring probes would all climb one hill, so only the worst in each box starts.
        order = np.argsort(-gaps)
        boxes = np.floor(places[order] / (self._whole.bandwidth / 2))
        starts = order[np.sort(np.unique(boxes, axis=0, return_index=True)[1])[:_CLIMBERS]]
        places, gaps = places[starts], gaps[starts]
        for step in np.geomspace(0.4, 0.02, _CLIMBS).repeat(_TRIES) * self._whole.bandwidth:
            tried = places + step * rng.standard_normal(places.shape) / math.sqrt(places.shape[1])
            found = self._gaps(other, tried)
            places, gaps = np.where((found > gaps)[:, None], tried, places), np.fmax(found, gaps)
        return float(gaps.max())

    def _gaps(self, other: Mixture, places: Array) -> Array:
        return np.abs(other.pdf(places) - self._whole.pdf(places))


def _partitions(points: Array, weights: Array, most: int) -> Iterator[tuple[Array, Array]]:
    """Ever finer partitions of up to `most` cells: each cell's chosen sample, and its mass."""
    cell, chosen = np.zeros(len(points), np.int64), np.zeros(1, np.int64)
    while True:
        count = len(chosen)
        # Offsets from a member are exactly zero in a cell of equal points, which must stay whole.
        offsets = points - points[chosen][cell]
        masses, means = np.zeros(count), np.zeros((count, points.shape[1]))
        scatter, nearest = np.zeros_like(means), np.full(count, np.inf)
        _describe(offsets, weights, cell, masses, means, scatter, nearest, chosen)
        yield chosen.copy(), masses
        need = scatter.sum(axis=1) * masses
        splits = min(math.ceil(_GROWTH * count), most - count, int(np.count_nonzero(need)))
        if splits == 0:
            return
        split, child = np.argsort(-need)[:splits], np.zeros(count, np.int64)
        child[split] = count + np.arange(splits)
        members = np.flatnonzero(child[cell])
        axis = scatter.argmax(axis=1)[cell[members]]
        cut = means[cell[members], axis]
        # The member at offset zero stays and one beyond the mean moves, so no cell is left empty.
        beyond = offsets[members, axis] * np.where(cut < 0, -1, 1) > np.abs(cut) * (1 - 1e-9)
        cell[members[beyond]] = child[cell[members[beyond]]]
        chosen = np.append(chosen, np.zeros(splits, np.int64))
        chosen[cell[members]] = members


@loop
def _describe(
    offsets: Array,
    weights: Array,
    cell: Array,
    masses: Array,
    means: Array,
    scatter: Array,
    nearest: Array,
    chosen: Array,
) -> None:
    """Each cell's mass, mean, scatter along each axis, and the sample nearest to its mean."""
    for i in range(len(cell)):
        masses[cell[i]] += weights[i]
    for i in range(len(cell)):
        for axis in range(offsets.shape[1]):
            means[cell[i], axis] += weights[i] / masses[cell[i]] * offsets[i, axis]
    for i in range(len(cell)):
        squared = 0.0
        for axis in range(offsets.shape[1]):
            term = (offsets[i, axis] - means[cell[i], axis]) ** 2
            scatter[cell[i], axis] += weights[i] * term
            squared += term
        if squared < nearest[cell[i]]:
            nearest[cell[i]], chosen[cell[i]] = squared, i
