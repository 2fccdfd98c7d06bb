"""The centres of the density: the passes, pooled by place, heading and speed."""

from __future__ import annotations

from dataclasses import dataclass, fields

import numpy as np

from topo_motion.arrays import Array, lengths, metres, weighted_quantile
from topo_motion.compiled import loop
from topo_motion.errors import LimitError
from topo_motion.motion.passes import Passes, hermite
from topo_motion.motion.radii import Proposal
from topo_motion.motion.thinning import mixed, place_key
from topo_motion.topology.forbidden import Forbidden

MAX_SAMPLES = 20_000_000  # along the passes; about 40,000 km at a radius of 4 m
_CELL = 0.5  # of the radius, to within √2; also the step between samples
_SPEED_CLASS = 1.5  # the ratio of the fastest to the slowest speed in a cell
_FINEST = 1 / 8  # of its usual detail, to which the support is resolved beside a forbidden region
# The columns of the sums: of time, and then over time of each value.
_SECONDS, _RADIUS, _CHANCE, _OUTLYING, _POSITION = range(5)
_DETAIL = _POSITION  # in the values of the probes, which otherwise have those columns


@dataclass(frozen=True, eq=False)
class Centres:
    """Each is the mean of the driving in one cell, so none lies where nothing drove."""

    positions: Array  # (n, k)
    velocities: Array  # (n, k)
    radii: Array  # (n,)
    seconds: Array  # (n,), spent there
    covariances: Array  # (n, k, k), of the velocities that were pooled

    def __len__(self) -> int:
        return len(self.radii)

    def __getitem__(self, rows: Array) -> Centres:
        return Centres(*(getattr(self, field.name)[rows] for field in fields(self)))

    def by_distance(self, values: Array, share: float = 0.5) -> float:
        """The quantile of `values` over the distance driven."""
        return weighted_quantile(values, self.seconds * lengths(self.velocities), share)


def pool_centres(
    probes: Passes,
    weights: Array,
    proposal: Proposal,
    detail: Array,
    forbidden: Forbidden | None,
) -> tuple[Centres, Array, Array]:
    """Pool the steps of `probes` in cells that resolve `detail`, with the rest of `proposal`."""
    values = np.column_stack([weights, *proposal[:3], detail])
    _check_work(probes, detail)
    if forbidden is not None:
        probes, rows = probes.divided(probes.steps / detail)
        values = values[rows]
        room = np.clip(
            forbidden.distance(probes.positions), _FINEST * values[:, _DETAIL], values[:, _DETAIL]
        )
        values[:, _DETAIL] = np.minimum(room, np.append(room[1:], np.inf))
        _check_work(probes, values[:, _DETAIL])
    k, usual = probes.dimension, weighted_quantile(values[:, _DETAIL], probes.steps, 0.5)
    values[:, _DETAIL] = _CELL * usual * 2 ** np.round(np.log2(values[:, _DETAIL] / usual))
    counts = np.ceil(probes.steps / values[:, _DETAIL]).astype(np.int64) * (values[:, 0] > 0)
    # Sums are taken from a point of the course, so that far coordinates lose no digits.
    origin = probes.positions[counts.argmax()]
    curve = probes.t, probes.positions - origin, probes.velocities, counts, values, (0,) * k
    most = int(counts.sum())  # memory that is never written is never taken
    sums, keys = np.zeros((most, _POSITION + 2 * k + k * k)), np.empty(most, np.uint64)
    slots = np.zeros(1 << (most + most // 4).bit_length(), np.int32)
    sums = sums[: _pool(*curve, np.empty(2 * k), sums, keys, slots)]
    seconds = sums[:, _SECONDS].copy()
    radii, chance, outlying = (sums[:, column] / seconds for column in range(_RADIUS, _POSITION))
    x, v, squares = (part / seconds[:, None] for part in np.hsplit(sums[:, _POSITION:], [k, 2 * k]))
    x += origin
    covariances = squares.reshape(-1, k, k)
    covariances -= v[:, :, None] * v[:, None, :]
    return Centres(x, v, radii, seconds, covariances), chance, outlying


def _check_work(probes: Passes, detail: Array) -> None:
    if (samples := (probes.steps / (_CELL * detail)).sum()) > MAX_SAMPLES:
        radius = weighted_quantile(detail, probes.steps, 0.5)
        raise LimitError(
            f"this driving takes {samples:,.0f} samples at a radius of {metres(radius)}, over the "
            f"limit of {MAX_SAMPLES:,}; name a bandwidth of "
            f"{metres(1.1 * radius * samples / MAX_SAMPLES)} or more, or learn a smaller area"
        )


@loop
def _pool(
    t: Array, x: Array, v: Array, counts: Array, values: Array, axes: tuple, state: Array,
    sums: Array, keys: Array, slots: Array,
) -> int:  # fmt: skip
    """Add equal slices of each step's time to their cells in a hash table; count the cells."""
    k, used = len(axes), 0
    for i in range(len(t)):
        size = values[i, _DETAIL]
        level = mixed(np.uint64(1), 2 * np.log2(size) + 0.5)
        for part in range(counts[i]):
            wait, share, speed = t[i + 1] - t[i], (part + 0.5) / counts[i], 1e-300
            for axis in range(k):
                mean = (x[i + 1, axis] - x[i, axis]) / wait
                way, state[k + axis] = hermite(v[i, axis], v[i + 1, axis], mean, share)
                state[axis] = x[i, axis] + wait * way
                speed += state[k + axis] ** 2
            speed = np.sqrt(speed)
            key = mixed(level, np.log(speed / size) / np.log(_SPEED_CLASS))
            key = place_key(key, state, state[k:], size, speed, k)
            slot = np.int64(key >> np.uint64(8)) & (len(slots) - 1)
            while slots[slot] and keys[slots[slot] - 1] != key:
                slot = (slot + 1) & (len(slots) - 1)
            if not slots[slot]:
                keys[used], slots[slot], used = key, used + 1, used + 1
            row, seconds = sums[slots[slot] - 1], values[i, 0] * wait / counts[i]
            row[_SECONDS] += seconds
            for column in range(_RADIUS, _POSITION):
                blend = share * (values[i + 1, column] - values[i, column])
                row[column] += seconds * (values[i, column] + blend)
            for axis in range(k):
                row[_POSITION + axis] += seconds * state[axis]
                row[_POSITION + k + axis] += seconds * state[k + axis]
                for other in range(k):
                    product = state[k + axis] * state[k + other]
                    row[_POSITION + (2 + axis) * k + other] += seconds * product
    return used
