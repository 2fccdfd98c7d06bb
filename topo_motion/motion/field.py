"""The density over position and velocity, and the moments of velocity at a place."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from topo_motion.arrays import Array, directions
from topo_motion.compiled import inline, loop
from topo_motion.density.index import Index, gather
from topo_motion.density.kernels import Profile, height, profile
from topo_motion.density.mixture import Marginal
from topo_motion.motion.centres import Centres
from topo_motion.motion.sections import PARALLEL

_TINY = float(np.finfo(float).tiny)


class Field:
    """f(x, v) = Σ wᵢ K((x − Xᵢ)/rᵢ, (v − Vᵢ)/s) / (rᵢ s)ᵏ, where s is `velocity_radius`."""

    def __init__(self, centres: Centres, kernel: str, velocity_radius: float) -> None:
        self._centres, self._velocity_radius = centres, velocity_radius
        self._k = k = centres.positions.shape[1]
        self._joint, self._shape = profile(kernel, 2 * k), profile(kernel, 2 * k, k)
        self.weights = centres.seconds / centres.seconds.sum()

    @cached_property
    def marginal(self) -> Marginal:
        return self._with_values(self._centres.velocities)

    @cached_property
    def _moments(self) -> Marginal:
        v = self._centres.velocities
        squares = self._centres.covariances + v[:, :, None] * v[:, None, :]
        return self._with_values(np.hstack([v, squares.reshape(len(v), -1)]))

    def density(self, x: Array) -> Array:
        return self.marginal.sums(x)

    def joint_density(self, x: Array, v: Array) -> Array:
        radius, states = self._velocity_radius, np.hstack([x, v])
        return self.marginal.map(_joint_sums, states, (), self._joint, radius) / radius**self._k

    def mean(self, x: Array) -> Array:
        return self.marginal.means(x, self._k)

    def covariance(self, x: Array) -> Array:
        mean, squares = np.hsplit(self._moments.means(x, self._k * (1 + self._k)), [self._k])
        return squares.reshape(-1, self._k, self._k) - mean[:, :, None] * mean[:, None, :]

    def branch_mean(self, x: Array, headings: Array) -> Array:
        """The mean velocity of the branch most like each heading; of all where that is zero."""
        return self.marginal.map(_branch_means, np.hstack([x, directions(headings)]), (self._k,))

    def _with_values(self, values: Array) -> Marginal:
        centres = self._centres
        weights = self.weights / centres.radii**self._k
        return Marginal(centres.positions, centres.radii, self._shape, weights, values)


@loop
def _joint_sums(
    grid: Any, shape: Any, table: Array, found: Array, squared: Array, X: Array, out: Array,
    joint: Profile, radius: float,
) -> None:  # fmt: skip
    k = len(grid[2])
    for q in range(len(X)):
        for hit in range(gather(Index(*grid), X[q], found, squared)):
            total = squared[hit]
            for axis in range(k):
                total += ((table[found[hit], 1 + axis] - X[q, k + axis]) / radius) ** 2
            out[q] += table[found[hit], 0] * height(joint, total) if total < 1 else 0.0


@inline
def _cosine(row: Array, way: Array, k: int) -> float:
    """Between the velocity in a row of the table and `way`."""
    along = own = other = 0.0
    for axis in range(k):
        along += row[1 + axis] * way[axis]
        own, other = own + row[1 + axis] ** 2, other + way[axis] ** 2
    return along / np.sqrt(own * other + _TINY)


@loop
def _branch_means(
    grid: Any, shape: Any, table: Array, found: Array, squared: Array, X: Array, out: Array
) -> None:
    k = len(grid[2])
    for q in range(len(X)):
        count, heading = gather(Index(*grid), X[q], found, squared), X[q, k:]
        best, likest, total, any_branch = -2.0, 0, 0.0, True
        for axis in range(k):
            any_branch &= heading[axis] == 0
        for hit in range(count):
            cosine = _cosine(table[found[hit]], heading, k)
            if cosine > best:
                best, likest = cosine, hit
        for hit in range(count):
            row = table[found[hit]]
            if any_branch or hit == likest or _cosine(row, table[found[likest], 1:], k) > PARALLEL:
                weight = row[0] * height(Profile(*shape), squared[hit])
                total += weight
                for axis in range(k):
                    out[q, axis] += weight * row[1 + axis]
        for axis in range(k if total else 0):
            out[q, axis] /= total
