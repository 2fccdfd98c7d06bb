"""Driving pooled by place, heading and speed, so that its size follows the course."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from topo_motion.arrays import Array, directions, lengths, weighted_quantile
from topo_motion.compiled import inline, inner, loop
from topo_motion.recordings.cleaning.track import Track

# The columns of the table. All but the two odometer readings are integrals over time: of 1, the
# speed, its square, the k coordinates of position, and those of velocity.
_FIRST, _LAST, _SECONDS, _METRES, _SQUARES, _POSITION = range(6)
_SPEED_CLASS = 1.3  # the ratio of the fastest to the slowest speed in a cell
_FILL_STEP = 0.8  # in cells


@dataclass(frozen=True, eq=False)
class Cells:
    """Each row pools the samples of one grid cell, compass sector and class of speed."""

    table: Array
    size: float  # the side of a grid cell; zero if each row is one sample

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, rows: Array | slice) -> Cells:
        return Cells(self.table[rows], self.size)

    def __reduce__(self) -> tuple:
        return Cells, (self.table, self.size)  # without the cached columns

    @classmethod
    def checked(cls, table: Array, size: float) -> Cells:
        """Cells from a file. Compiled loops trust the table, so a ValueError refuses a bad one."""
        table = np.ascontiguousarray(table, dtype=np.float64)
        _, width = table.shape
        shaped = width > _POSITION and (width - _POSITION) % 2 == 0
        if not (shaped and np.isfinite(table).all() and (table[:, _SECONDS:_SQUARES] > 0).all()):
            raise ValueError("not a table of cells")
        return cls(table, size)

    @classmethod
    def of_samples(cls, positions: Array, velocities: Array) -> Cells:
        """One row for each sample, all of the same weight."""
        speeds = np.maximum(lengths(velocities), np.finfo(float).eps)
        odometer = np.cumsum(speeds)
        columns = [odometer, odometer, np.ones(len(speeds)), speeds, speeds**2]
        return cls(np.column_stack([*columns, positions, velocities]), 0.0)

    @classmethod
    def along(cls, track: Track, size: float) -> Cells:
        """Pool a smooth curve through the fixes of `track`. Gaps stay empty."""
        axes = (0,) * track.positions.shape[1]
        row = np.empty(_POSITION + 2 * len(axes))
        odometer = np.r_[0, np.cumsum(track.steps)]
        curve = (track.t, track.positions, track.velocities, track.joined, odometer, row)
        grid = (axes, size, 1 / np.log(_SPEED_CLASS))
        guess = int(min(odometer[-1] / size, 200_000))
        table = _pooled(
            lambda *pool: _pool_curve(curve, grid, *pool), len(track.steps), guess, len(row)
        )
        return cls(table, size)

    def pooled(self, size: float, speed_class: float = _SPEED_CLASS) -> Cells:
        """The same driving on a coarser grid."""
        grid = ((0,) * self.dimension, size, 1 / np.log(speed_class))
        rows, width = self.table.shape
        return Cells(
            _pooled(lambda *pool: _pool_rows(self.table, grid, *pool), rows, rows, width), size
        )

    def followed_by(self, later: Cells) -> Cells:
        """Both, on the coarser grid, with `later` counted as other passes."""
        table = np.concatenate([self.table, later.table])
        table[len(self) :, :_SECONDS] += 2 * later.metres.sum() + self.last.max(initial=0)
        size = max(self.size, later.size)
        return Cells(table, size).pooled(size) if size else Cells(table, size)

    def weighted(self, factors: Array) -> Cells:
        """These cells, each counting `factors` times as much."""
        table = self.table.copy()
        table[:, _SECONDS:] *= factors[:, None]
        return Cells(table, self.size)

    def placed_at(self, positions: Array, velocities: Array | None = None) -> Cells:
        table = self.table.copy()
        states = np.hstack([positions, self.velocities if velocities is None else velocities])
        table[:, _POSITION:] = states * self.seconds[:, None]
        return Cells(table, self.size)

    def moved(self, move: Callable[[Array], Array]) -> Cells:
        """These cells in another frame, into which `move` takes positions."""
        positions = move(self.positions)
        return self.placed_at(positions, move(self.positions + self.velocities) - positions)

    def __add__(self, other: Cells) -> Cells:
        return Cells(np.concatenate([self.table, other.table]), self.size)

    @property
    def dimension(self) -> int:
        return (self.table.shape[1] - _POSITION) // 2

    def _mean(self, first: int, count: int) -> Array:
        return self.table[:, _POSITION + first :][:, :count] / self.seconds[:, None]

    @cached_property
    def seconds(self) -> Array:
        return self.table[:, _SECONDS].copy()

    @cached_property
    def metres(self) -> Array:
        return self.table[:, _METRES].copy()

    @cached_property
    def first(self) -> Array:
        """The odometer at the first visit."""
        return self.table[:, _FIRST].copy()

    @cached_property
    def last(self) -> Array:
        """The odometer at the last visit."""
        return self.table[:, _LAST].copy()

    @cached_property
    def positions(self) -> Array:
        return self._mean(0, self.dimension)

    @cached_property
    def velocities(self) -> Array:
        return self._mean(self.dimension, self.dimension)

    @cached_property
    def headings(self) -> Array:
        return directions(self.velocities)

    @property
    def speeds(self) -> Array:
        return self.metres / self.seconds

    @property
    def speed_variances(self) -> Array:
        return np.maximum(self.table[:, _SQUARES] / self.seconds - self.speeds**2, 0)

    @cached_property
    def typical_speed(self) -> float:
        """The speed below which half of the distance was driven."""
        return weighted_quantile(self.speeds, self.metres, 0.5)

    @cached_property
    def extent(self) -> float:
        """The size of the course: twice the root mean square distance from its middle."""
        middle = self.metres @ self.positions / self.metres.sum()
        return 2 * float(np.sqrt(np.average(lengths(self.positions - middle) ** 2, 0, self.metres)))


def _pooled(pour: Callable[..., tuple[int, int]], items: int, guess: int, width: int) -> Array:
    """Run `pour` until it has pooled all `items`, doubling the hash table when it fills."""
    table, keys = np.empty((0, width)), np.empty(0, np.uint64)
    done = used = 0
    capacity = guess + 1024
    while done < items:
        table, keys = _grown(table, used, capacity), _grown(keys, used, capacity)
        slots = np.zeros(1 << (2 * capacity).bit_length(), np.int32)
        _reseat(keys[:used], slots)
        done, used = pour(done, used, table, keys, slots)
        capacity *= 2
    return table[:used].copy()


def _grown(array: Array, used: int, capacity: int) -> Array:
    larger = np.empty((capacity, *array.shape[1:]), array.dtype)
    larger[:used] = array[:used]
    return larger


@inline
def _mixed(key: int, value: float) -> int:
    mixed = (key ^ np.uint64(np.int64(np.floor(value)))) * np.uint64(0x9E3779B97F4A7C15)
    return mixed ^ (mixed >> np.uint64(29))  # type: ignore[return-value]


@inline
def _slot(key: int, keys: Array, slots: Array) -> int:
    """Where `key` is seated, or else the free slot for it. Slots hold row numbers from 1."""
    slot = np.int64(key >> np.uint64(8)) & (len(slots) - 1)
    while slots[slot] and keys[slots[slot] - 1] != key:
        slot = (slot + 1) & (len(slots) - 1)
    return slot  # type: ignore[return-value]


@loop
def _reseat(keys: Array, slots: Array) -> None:
    for i in range(len(keys)):
        slots[_slot(keys[i], keys, slots)] = i + 1


@inner
def _add(row: Array, grid: tuple, used: int, table: Array, keys: Array, slots: Array) -> int:
    """Add `row` to its cell, and return the number of cells."""
    axes, size, classes = grid
    k = len(axes)  # a tuple's length is known when compiling
    per_cell, per_metre = 1 / (row[_SECONDS] * size), 1 / row[_METRES]
    key = _mixed(np.uint64(1), np.log(row[_METRES] / row[_SECONDS]) * classes)
    for axis in range(k):
        key = _mixed(key, row[_POSITION + axis] * per_cell)
        key = _mixed(key, 1.49 * row[_POSITION + k + axis] * per_metre + 0.5)
    slot = _slot(key, keys, slots)
    if not slots[slot]:
        for column in range(_POSITION + 2 * k):
            table[used, column] = row[column]
        keys[used], slots[slot] = key, used + 1
        return used + 1
    cell = slots[slot] - 1
    first, last = min(table[cell, _FIRST], row[_FIRST]), max(table[cell, _LAST], row[_LAST])
    for column in range(_POSITION + 2 * k):
        table[cell, column] += row[column]
    table[cell, _FIRST], table[cell, _LAST] = first, last
    return used


@loop
def _pool_rows(
    rows: Array, grid: tuple, done: int, used: int, table: Array, keys: Array, slots: Array
) -> tuple[int, int]:
    for i in range(done, len(rows)):
        used = _add(rows[i], grid, used, table, keys, slots)
    return len(rows), used


@loop
def _pool_curve(
    curve: tuple, grid: tuple, done: int, used: int, table: Array, keys: Array, slots: Array
) -> tuple[int, int]:
    """Pool equal slices of time on the cubic Hermite curve from each fix to the next."""
    t, positions, velocities, joined, odometer, row = curve
    k, size = len(grid[0]), grid[1]
    for i in range(done, len(joined)):
        wait, step = t[i + 1] - t[i], odometer[i + 1] - odometer[i]
        slices = int(step / (_FILL_STEP * size)) + 1 if joined[i] else 0
        if used + slices > len(keys):
            return i, used
        for j in range(slices):
            s, seconds, square = (j + 0.5) / slices, wait / slices, 0.0
            for axis in range(k):
                start, end = velocities[i, axis], velocities[i + 1, axis]
                mean = (positions[i + 1, axis] - positions[i, axis]) / wait
                second, third = 3 * mean - 2 * start - end, start + end - 2 * mean
                position = positions[i, axis] + wait * s * (start + s * (second + s * third))
                velocity = start + s * (2 * second + 3 * s * third)
                row[_POSITION + axis] = seconds * position
                row[_POSITION + k + axis] = seconds * velocity
                square += velocity * velocity
            row[_SQUARES] = seconds * square
            row[_SECONDS], row[_METRES] = seconds, seconds * np.sqrt(square)
            row[_FIRST] = row[_LAST] = odometer[i] + s * step
            if square > 0:
                used = _add(row, grid, used, table, keys, slots)
    return len(joined), used
