"""The typical lap: one turn of the mean flow, with the room to each side."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from topo_motion.arrays import Array, directions
from topo_motion.motion.support import Support
from topo_motion.planning.network import Network
from topo_motion.planning.paths import Paths, Status

_WIDEST = 8.0  # radii to either side; at a junction the support has no side
_CURL = 0.2  # of the lanes' length; a shorter loop may be a curl in an open path
_NEAR_EDGE = 0.003  # radii, within which a width is found


@dataclass(frozen=True, eq=False)
class Lap:
    """On a closed lap the last point leads back to the first, which is not repeated."""

    t: Array  # (n,)
    positions: Array  # (n, k)
    velocities: Array  # (n, k)
    left: Array  # (n,), metres to the edge; zero for positions on a line
    right: Array
    closed: bool
    duration: float


def typical_lap(network: Network, rollout: Callable[..., Paths]) -> Lap:
    """The circuit that the busiest lane settles into or, if it ends, the whole open path."""
    lengths = np.add.reduceat(network.steps, network.bounds[:-1])
    lanes, ring = _main_line(network, int((network.passes * lengths).argmax()))
    dt = network.support.radius / network.mean_speed / 2

    def drive(row: int, goal: int) -> Paths:
        ends = {"headings": network.headings[row], "goal": network.points[goal]}
        return rollout(network.points[row], dt=dt, **ends)

    if ring:
        longest = max(ring, key=lambda lane: lengths[lane])
        middle = (network.bounds[longest] + network.bounds[longest + 1] - 1) // 2
        lap = drive(middle, middle)
        if lengths[ring].sum() >= _CURL * lengths.sum() or not _has_ends(network):
            return _measured(network.support, lap, lap.status[0] == Status.REACHED_GOAL)
    # The longest way from where some driving began to where some ended.
    sources, sinks = (
        np.flatnonzero(~np.isin(own, other))
        for own, other in ((network.starts, network.ends), (network.ends, network.starts))
    )
    if not ring:
        backward = network.reversed()
        start = np.flatnonzero(backward.ends == network.starts[lanes[0]])[0]
        first = backward.ends[_main_line(backward, int(start))[0][-1]]
        sources, sinks = np.flatnonzero(network.starts == first), np.array(lanes[-1:])
    source, sink = (each[(network.passes * lengths)[each].argmax()] for each in (sources, sinks))
    path = drive(network.bounds[source], network.bounds[sink + 1] - 1)
    if ring and path.lengths[0] < 2 * lap.lengths[0]:
        return _measured(network.support, lap, lap.status[0] == Status.REACHED_GOAL)
    if path.status[0] != Status.REACHED_GOAL:
        path = drive(network.bounds[lanes[0]], network.bounds[lanes[-1] + 1] - 1)
    return _measured(network.support, path, False)


def _has_ends(network: Network) -> bool:
    starts, ends = set(network.starts.tolist()), set(network.ends.tolist())
    return bool(starts - ends and ends - starts)


def _main_line(network: Network, lane: int) -> tuple[list[int], list[int]]:
    """The lanes that the flow takes from `lane` on, and the ring among them, if it closes one."""
    seen: dict[int, int] = {}
    while lane not in seen:
        seen[lane] = len(seen)
        first, stop = network.first_out[network.ends[lane] + np.arange(2)]
        if first == stop:
            return list(seen), []
        lane = int(first + network.shares[first:stop].argmax())
    return list(seen), list(seen)[seen[lane] :]


def _measured(support: Support, paths: Paths, closed: bool) -> Lap:
    last = paths.lengths[0] - 1
    whole = slice(max(last, 1))  # the last step is a short one
    t, positions, velocities = paths.t[whole], paths.positions[0, whole], paths.velocities[0, whole]
    left = right = np.zeros(len(t))
    if positions.shape[1] > 1:
        leftward = np.zeros_like(positions)
        leftward[:, :2] = directions(velocities[:, :2]) @ [[0, 1], [-1, 0]]
        left, right = _room(support, positions, leftward), _room(support, positions, -leftward)
    rest = np.linalg.norm(paths.positions[0, last] - positions[-1])
    duration = t[-1] + (rest / np.linalg.norm(velocities[-1]) if closed else 0.0)
    return Lap(t, positions, velocities, left, right, bool(closed), float(duration))


def _room(support: Support, positions: Array, side: Array) -> Array:
    """No edge is nearer than the distance to it, so steps of that length never cross one."""
    width, growing = np.zeros(len(positions)), np.arange(len(positions))
    widest = _WIDEST * support.radius
    while len(growing):
        step = support.edge_distance(positions[growing] + width[growing, None] * side[growing])
        width[growing] += 0.999 * np.maximum(step, 0)
        growing = growing[(step > _NEAR_EDGE * support.radius) & (width[growing] < widest)]
    return np.minimum(width, widest)
