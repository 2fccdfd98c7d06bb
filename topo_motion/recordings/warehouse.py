"""A simulated warehouse robot, and the true lanes that it drives."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from topo_motion.arrays import Array, as_points, distance_along, lengths, positive
from topo_motion.errors import InputError, LimitError
from topo_motion.recordings.recording import Recording
from topo_motion.recordings.simulation import (
    MAX_FIXES,
    cornering_speeds,
    quickest_profile,
    smooth_noise,
    tangents_and_curvatures,
)

MAX_SIZE = 1000
# The floor plan at size 1, in metres.
_AISLES, _BLOCKS = 7, 2
_AISLE_PITCH, _BLOCK_LENGTH, _AISLE_WIDTH = 4.0, 12.0, 2.0
_DOCK_DEPTH, _GATE_LENGTH, _STAGING_WIDTH = 3.5, 3.0, 7.0
# A typical goods robot, in SI units.
_TOP_SPEED, _REVERSING_SPEED, _ACCELERATION, _LATERAL_ACCELERATION = 1.5, 0.4, 0.6, 0.5
# Metres along a path over which it is smoothed. It varies, so a junction is driven all over.
_CORNER_ROUNDING = (0.3, 0.7)
_WANDER, _WANDER_LENGTH = 0.08, 6.0  # metres off the lane, and metres driven until that changes
_PAUSE = 3.0  # seconds at a rack or a dock, or to turn on the spot
_STEP = 0.05  # metres between the points of a path
_STAGING_SHARE = 0.4  # of missions that cross the staging area
_COST_SPREAD = 0.3  # a lane's cost varies by this share, so that near-equal routes are all driven


@dataclass(frozen=True, eq=False)
class Warehouse:
    """Aisles along y between cross aisles along x, docks to the south and staging to the east.

    A box is its least and its greatest corner.
    """

    lanes: Array  # (n, 2, 2): start and end. A two-way lane is listed once each way.
    docks: Array  # (n, 2): where a docked robot stands
    racks: Array  # (n, 2, 2): boxes where nothing drives
    staging: Array  # (2, 2): the box that is crossed freely, between two gates

    @classmethod
    def of_size(cls, size: float = 1.0) -> Warehouse:
        """With about `size` times the racks of the smallest, which is 34 m by 28 m."""
        if not 1 <= positive(size, "size") <= MAX_SIZE:
            raise InputError(f"size must be from 1 to {MAX_SIZE:,}, not {size:g}")
        blocks = round(_BLOCKS * math.sqrt(size))
        xs = _AISLE_PITCH * np.arange(round((_AISLES - 1) * _BLOCKS * size / blocks) + 1)
        ys = _BLOCK_LENGTH * np.arange(blocks + 1)
        dock_xs, gate_x = xs[:-1:2] + _AISLE_PITCH / 2, xs[-1] + _GATE_LENGTH

        two_way = [((x, 0.0), (x, -_DOCK_DEPTH)) for x in dock_xs]
        two_way += [((xs[-1], y), (gate_x, y)) for y in ys[:2]]
        for y in ys:
            junctions = np.union1d(xs, dock_xs) if y == 0 else xs
            two_way += pairwise((x, y) for x in junctions)
        one_way: list = []
        for number, x in enumerate(xs):  # two-way, northward, southward, and so on
            if number % 3 == 0 or x == xs[-1]:
                two_way += pairwise((x, y) for y in ys)
            else:
                one_way += pairwise((x, y) for y in (ys if number % 3 == 1 else ys[::-1]))

        corners = np.array([(x, y) for x in xs[:-1] for y in ys[:-1]])
        half = _AISLE_WIDTH / 2
        return cls(
            lanes=np.array(one_way + two_way + [lane[::-1] for lane in two_way]),
            docks=np.array([(x, -_DOCK_DEPTH) for x in dock_xs]),
            racks=corners[:, None] + [(half, half), (_AISLE_PITCH - half, _BLOCK_LENGTH - half)],
            staging=np.array([(gate_x, 0.0), (gate_x + _STAGING_WIDTH, _BLOCK_LENGTH)]),
        )

    @property
    def betti(self) -> tuple[int, int]:
        """One piece, with a loop round each rack and one through the staging area."""
        return 1, len(self.racks) + 1

    def off_lanes(self, xy: ArrayLike) -> Array:
        """The metres, (m,), from each point to the nearest lane or to the staging area."""
        xy = as_points(xy, "xy", 2)
        nearest = np.full(len(xy), np.inf)
        for low, high in np.sort([*self.lanes, self.staging], axis=1):  # a lane is a thin box
            nearest = np.minimum(nearest, lengths(xy - np.clip(xy, low, high)))
        return nearest


class _Leg(NamedTuple):
    """Driving from rest to rest."""

    corners: Array
    top_speed: float = _TOP_SPEED


def simulate_warehouse(
    missions: int = 200,
    seed: int = 0,
    *,
    size: float = 1.0,
    rate: float = 10.0,
    noise: float = 0.02,
) -> Recording:
    """A robot in `Warehouse.of_size(size)`, with `rate` fixes a second that err by `noise` metres.

    On each mission it backs out of a dock, turns on the spot, stops at a rack, perhaps crosses
    the staging area, and drives nose first into a dock.
    """
    from scipy.interpolate import CubicHermiteSpline

    warehouse, rng = Warehouse.of_size(size), np.random.default_rng(seed)
    rate, noise = positive(rate, "rate"), positive(noise, "noise", or_zero=True)
    if not (isinstance(missions, int | np.integer) and missions > 0):
        raise InputError(f"missions must be a whole number, one or more, not {missions!r}")
    typical_seconds = 2 * np.ptp(warehouse.lanes, axis=(0, 1)).sum() / _TOP_SPEED
    if missions * typical_seconds * max(rate, _TOP_SPEED / _STEP) > MAX_FIXES:
        raise LimitError("that is too much driving at once; simulate fewer missions at a time")

    paths, speeds, clocks, start = [], [], [], 0.0
    for leg in list(_legs(warehouse, missions, rng)):
        path, speed, clock = _driven(leg, rng.uniform(*_CORNER_ROUNDING))
        paths.append(path)
        speeds.append(speed)
        clocks.append(start + clock)
        start += clock[-1] + _PAUSE
    path, speed, clock = map(np.concatenate, (paths, speeds, clocks))

    t, along = np.arange(0.0, clock[-1], 1 / rate), distance_along(path)
    driven = CubicHermiteSpline(clock, along, speed)(t)
    positions = np.column_stack([np.interp(driven, along, axis) for axis in path.T])
    positions += _WANDER * smooth_noise(rng, along[-1], _WANDER_LENGTH, 2)(driven)
    positions += noise * rng.normal(size=positions.shape)
    return replace(Recording.from_arrays(t, positions), source="simulated warehouse")


def _legs(warehouse: Warehouse, missions: int, rng: np.random.Generator) -> Iterator[_Leg]:
    starts, ends = warehouse.lanes.transpose(1, 0, 2)
    into_docks = np.flatnonzero(ends[:, 1] == -_DOCK_DEPTH)
    into_staging = np.flatnonzero(ends[:, 0] == warehouse.staging[0, 0])
    aisles = np.flatnonzero(np.abs(ends - starts)[:, 1] == _BLOCK_LENGTH)
    router = _Router(warehouse.lanes, rng)

    dock = into_docks[0]
    for _ in range(missions):
        yield _Leg(warehouse.lanes[dock, ::-1], _REVERSING_SPEED)
        aisle = rng.choice(aisles)
        rack = starts[aisle] + rng.uniform(0.2, 0.8) * (ends[aisle] - starts[aisle])
        yield _Leg(np.vstack([router.junctions(router.reverse[dock], aisle), rack]))

        corners, last_lane = [rack], aisle
        if rng.random() < _STAGING_SHARE:
            way_in, way_out = rng.permutation(into_staging)
            corners += [*router.junctions(aisle, way_in), ends[way_in]]
            corners += [*_across(warehouse.staging, ends[way_in], rng), ends[way_out]]
            last_lane = router.reverse[way_out]
        dock = rng.choice(into_docks)
        yield _Leg(np.vstack([*corners, router.junctions(last_lane, dock), ends[dock]]))


class _Router:
    """Short routes from lane to lane, with no U-turn."""

    def __init__(self, lanes: Array, rng: np.random.Generator) -> None:
        from scipy.sparse import csr_matrix

        nodes = np.unique(lanes @ [1, 1j], return_inverse=True)[1].reshape(-1, 2)
        numbers = {(start, end): lane for lane, (start, end) in enumerate(nodes)}
        self.reverse = [numbers.get((end, start), -1) for start, end in nodes]
        turns = [
            (lane, onward)
            for lane, (start, end) in enumerate(nodes)
            for onward in np.flatnonzero((nodes[:, 0] == end) & (nodes[:, 1] != start))
        ]
        before, after = np.array(turns).T
        costs = lengths(lanes[after, 1] - lanes[after, 0])
        self._costs = csr_matrix((costs, (before, after)), (len(lanes), len(lanes)))
        self._lanes, self._rng = lanes, rng

    def junctions(self, first: int, last: int) -> Array:
        """Those passed from the end of lane `first` to the start of lane `last`: (n, 2)."""
        from scipy.sparse.csgraph import dijkstra

        costs = self._costs.copy()
        costs.data *= self._rng.uniform(1 - _COST_SPREAD, 1 + _COST_SPREAD, costs.nnz)
        previous, route = dijkstra(costs, indices=first, return_predecessors=True)[1], [last]
        while route[-1] != first:
            route.append(previous[route[-1]])
        return self._lanes[route[:0:-1], 1]


def _across(box: Array, entry: Array, rng: np.random.Generator) -> Array:
    """Waypoints through the staging area: one anywhere in each half, the nearer half first."""
    shares = (rng.random((2, 2)) + np.array([(0, 0), (0, 1)])) / (1, 2)
    waypoints = box[0] + shares * (box[1] - box[0])
    return waypoints if entry[1] == box[0, 1] else waypoints[::-1]


def _driven(leg: _Leg, rounding: float) -> tuple[Array, Array, Array]:
    """Points (n, 2) along the leg with its corners rounded, and the speed and time at each."""
    from scipy.ndimage import gaussian_filter1d

    path = _resampled(leg.corners)
    # Extended straight on, so that smoothing leaves the ends where they are.
    extended = np.pad(path, [(len(path), len(path)), (0, 0)], "reflect", reflect_type="odd")
    smooth = gaussian_filter1d(extended, rounding / _STEP, axis=0)
    path = _resampled(smooth[len(path) : -len(path)])
    step = distance_along(path)[-1] / (len(path) - 1)
    curvatures = tangents_and_curvatures(path, step)[1]
    limits = cornering_speeds(curvatures, _LATERAL_ACCELERATION, leg.top_speed)
    limits[[0, -1]] = 0
    return path, *quickest_profile(limits, step, _ACCELERATION, _ACCELERATION)


def _resampled(line: Array) -> Array:
    along = distance_along(line)
    stations = np.linspace(0, along[-1], math.ceil(along[-1] / _STEP) + 1)
    return np.column_stack([np.interp(stations, along, axis) for axis in line.T])
