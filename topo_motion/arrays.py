"""Checks on the arrays and numbers that users hand in."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from topo_motion.errors import InputError

Array = NDArray[Any]
_QUANTILE_SAMPLE = 20_000  # places the 99% quantile to within about 0.1%


def as_points(values: ArrayLike, name: str, dimension: int | None = None) -> Array:
    """`values` as finite, contiguous floats of shape (m, dimension).

    A flat array is one point if `dimension` is above 1, and otherwise m points on a line.
    """
    try:
        points = np.ascontiguousarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of numbers: {error}") from error
    if points.ndim == 1:
        points = points.reshape(-1, dimension if dimension and len(points) in (0, dimension) else 1)
    if points.ndim != 2 or points.shape[1] != (dimension or points.shape[1] or 1):
        raise InputError(f"{name} must have shape (m, {dimension or 'k'}), not {np.shape(values)}")
    if np.count_nonzero(np.isfinite(points)) != points.size:
        raise InputError(f"{name} holds NaN or infinity; pass finite numbers")
    # A read-only array is another type to numba, and would be compiled for again.
    return points if points.flags.writeable else points.copy()


def positive(value: Any, name: str, *, or_zero: bool = False) -> float:
    """`value` as a finite float above zero."""
    try:
        number = float(value)
    except (TypeError, ValueError):
        number = math.nan
    if not math.isfinite(number) or number < 0 or (number == 0 and not or_zero):
        least = "zero or more" if or_zero else "above zero"
        raise InputError(f"{name} must be a finite number {least}, not {value!r}")
    return number


def weighted_quantile(values: Array, weights: Array, share: float) -> float:
    """The least of `values` at or below which `share` of the weight lies.

    Of very many, an even sample is sorted.
    """
    if len(values) > 2 * _QUANTILE_SAMPLE:
        total = np.cumsum(weights)
        marks = (np.arange(_QUANTILE_SAMPLE) + 0.5) / _QUANTILE_SAMPLE * total[-1]
        return float(
            np.sort(values[np.searchsorted(total, marks)])[int(share * (_QUANTILE_SAMPLE - 1))]
        )
    order = np.argsort(values)
    total = np.cumsum(weights[order])
    return float(values[order[np.searchsorted(total, share * total[-1])]])


def metres(length: float) -> str:
    """For a message: three figures and the unit, with no exponent at the sizes of courses."""
    return f"{float(f'{length:.3g}'):,g} m"


def distance_in_words(length: float) -> str:
    """As `metres`, but in kilometres from one upwards."""
    return f"{length / 1000:,.1f} km" if length >= 999.5 else metres(length)


def lengths(vectors: Array) -> Array:
    """The length of each row."""
    return np.sqrt(np.einsum("ij,ij->i", vectors, vectors))


def distance_along(points: Array) -> Array:
    """From the first point of a polyline to each."""
    return np.r_[0.0, np.cumsum(lengths(np.diff(points, axis=0)))]


def directions(vectors: Array) -> Array:
    """Each row at unit length; a zero row stays zero."""
    return vectors / np.maximum(lengths(vectors), np.finfo(float).tiny)[:, None]


def dots(a: Array, b: Array) -> Array:
    """The dot product of each pair of rows."""
    return np.einsum("ij,ij->i", a, b)


def bounding_box(points: Array) -> tuple[Array, Array]:
    """The least and the greatest coordinates. NumPy is far quicker on one column at a time."""
    return np.array([x.min() for x in points.T]), np.array([x.max() for x in points.T])


def roots(parent: Array) -> Array:
    """The root of each item in a forest, where a root is its own parent."""
    while not np.array_equal(above := parent.take(parent), parent):
        parent = above
    return parent


def kd_tree(points: Array) -> Any:
    """A k-d tree, for the nearest of these points. SciPy is slow to import, so that waits."""
    from scipy.spatial import cKDTree

    return cKDTree(points, balanced_tree=False)


def ragged_range(counts: Array) -> tuple[Array, Array]:
    """For groups of these sizes laid end to end: each item's group, and its place within it."""
    groups = np.repeat(np.arange(len(counts)), counts)
    return groups, np.arange(len(groups)) - (np.cumsum(counts) - counts)[groups]


def bounds_of(labels: Array) -> Array:
    """Where each run of equal labels starts, and last their number."""
    changes = np.flatnonzero(labels[1:] != labels[:-1]) + 1
    return np.concatenate([[0], changes, [len(labels)]]) if len(labels) else np.zeros(1, np.int64)


def hashed(*columns: Array) -> Array:
    """A well-mixed 64-bit number for each row of these columns of 8-byte numbers."""
    key = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        key ^= np.ascontiguousarray(column).view(np.uint64)
        key ^= key >> np.uint64(31)
        key *= np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ over the golden ratio
        key ^= key >> np.uint64(29)
    return key * np.uint64(0x9E3779B97F4A7C15)


def shape_in_words(betti: Sequence[int]) -> str:
    """Betti numbers for a message, such as "one piece with two loops"."""
    words = dict(enumerate(("no", "one", "two", "three", "four", "five", "six")))
    return " with ".join(
        f"{words.get(count, f'{count:,}')} {noun}{'' if count == 1 else 's'}"
        for count, noun in zip(betti, ("piece", "loop"), strict=False)
    )
