"""The line that each path is to follow: the flow, a random sample of it, or a route to a goal."""

from __future__ import annotations

import math

import numpy as np

from topo_motion.arrays import Array, distance_along, lengths, ragged_range
from topo_motion.motion.confinement import allowed
from topo_motion.planning.integrator import Lines
from topo_motion.planning.network import Network
from topo_motion.planning.paths import Status
from topo_motion.planning.routes import Places, flow_rows

_WAVES, _PERIODS = 4, (8.0, 60.0)  # that make up a sample's wander; seconds
_PACE_SPREAD = 0.5  # of the step from the median speed to that of free flow, about 0.4 deviations
_SWERVE = 0.25  # of the limit of acceleration, spent on leaving the line for a goal beside it
_SHORTEST = 0.1  # of a step; a far shorter one would have no direction
_WITHIN, _STATIONS = 0.9, 64  # of a goal's tolerance, and places among which that is sought
_SLANT = 5.0  # metres along the line for each metre aside, at the least

Line = tuple[Array, Array, Array, float, float]  # points, speeds, room, first and last shares


def flow_lines(
    network: Network, places: Places, seconds: float, metres: float, seed: int | None
) -> Lines:
    best = np.arange(len(places.rows)), places.scores.argmin(axis=1)
    rows, bounds, endings = flow_rows(network, places.rows[best], seconds, metres, seed)
    shares = places.shares[best], np.ones(len(endings))
    finals = np.where(endings == Status.OK, math.inf, 0.0)
    lines = Lines(
        network.points, network.speeds, network.room, rows, bounds, *shares, finals, endings
    )
    return lines if seed is None else _wandering(network, lines, seed)


def _wandering(network: Network, lines: Lines, seed: int) -> Lines:
    """Each line with smooth noise in its place and pace, as wide as the passes' own."""
    rows, k = lines.rows, network.points.shape[1]
    path, _ = ragged_range(np.diff(lines.bounds))
    clock = np.cumsum(network.steps[rows] / network.speeds[rows])
    clock -= clock[lines.bounds[:-1]][path]
    draws = np.random.default_rng([seed, 1]).random((len(lines.endings), 2, _WAVES, k + 1))
    rates = 2 * np.pi / (_PERIODS[0] * (_PERIODS[1] / _PERIODS[0]) ** draws[:, 0])
    noise = np.zeros((len(rows), k + 1))
    for wave in range(_WAVES):
        noise += np.sin(rates[path, wave] * clock[:, None] + 2 * np.pi * draws[path, 1, wave])
    noise *= math.sqrt(2 / _WAVES)
    # The wander's width changes as slowly as the wander, and its ends stay within the room.
    end_to_end = clock + (clock.max(initial=0) + 2) * path
    window = np.searchsorted(end_to_end, end_to_end - 1)
    room = np.maximum(network.room[rows], 0)
    sums = np.cumsum(np.minimum(network.spreads[rows], room / 2))
    own = np.arange(len(rows))
    widths = (sums - sums[window] + np.diff(sums, prepend=0)[window]) / (own - window + 1)
    offsets = widths[:, None] * 1.5 * np.tanh(noise[:, :k] / 1.3)
    sizes = lengths(offsets)
    usual, free = network.speeds[rows], network.free_speeds[rows]
    speeds = usual * (1 + (free / usual - 1).clip(0, _PACE_SPREAD).mean() * np.tanh(noise[:, k]))
    room = room - np.maximum(np.maximum(sizes, np.roll(sizes, 1)), np.roll(sizes, -1))
    return lines._replace(points=network.points[rows] + offsets, speeds=speeds, room=room, rows=own)


def route_line(
    network: Network,
    route: tuple[Array, float, float],
    ends: tuple[Array, Array],
    short_of: tuple[Array, float],
    limit: float,
) -> Line:
    """A route as a line that ends at its goal, or where it comes within a distance of a point."""
    rows, first, last = route
    line = network.points[rows], network.speeds[rows], network.room[rows], first, last
    if network.open[rows].any() and (ends[0] != ends[1]).any():  # a lap is not cut short
        line = _straightened(network, rows, line, ends)
    points, speeds, room, first, last = line
    along = distance_along(points)
    start, end = along[1] * first, along[-2] + last * (along[-1] - along[-2])
    finish = points[-2] + last * (points[-1] - points[-2])
    goal, tolerance = short_of
    aside = ends[1] - finish
    size = math.sqrt(aside @ aside)
    if tolerance and np.linalg.norm(finish - goal) < _WITHIN * tolerance:
        stations = np.linspace(max(start, end - 2 * tolerance), end, _STATIONS)
        places = np.column_stack([np.interp(stations, along, axis) for axis in points.T])
        at = np.flatnonzero(lengths(places - goal) >= _WITHIN * tolerance).max(initial=-1) + 1
        end, finish, aside, size = stations[at], places[at], 0 * aside, 0.0
    # The last step is never a short one, which would make a sharp bend of the least offset.
    count = max(np.searchsorted((along[1:] + along[:-1]) / 2, end), 1)
    points, along = np.vstack([points[:count], finish]), np.append(along[:count], end)
    speeds, room = speeds[: count + 1], room[: count + 1].copy()
    run = max(_SLANT * size, speeds[-1] * math.sqrt(6 * size / (_SWERVE * limit)), 1e-300)
    for shorter in (1, 2, 4, 8, 1e9):  # beside a ragged edge, the way to the goal must be steeper
        share = np.clip(1 - (end - along) * shorter / run, 0, 1)
        moved = points + (share * share * (3 - 2 * share))[:, None] * aside
        near = min(np.searchsorted(share, 0, "right"), count)
        if allowed(network.region, moved[max(near - 1, 0) : -1], moved[max(near, 1) :]).all():
            break
    else:  # the goal is in view only from where the lane comes nearest
        if size:
            moved = np.vstack([points, finish + aside])
            speeds, room = np.append(speeds, speeds[-1]), np.append(room, 0.0)
    room[max(near - 2, 0) :] = 0
    return moved, speeds, room, min(start / max(along[1], 1e-300), 1.0), 1.0


def joined(lines: list[Line], final_speed: float) -> Lines:
    points, speeds, room, firsts, lasts = zip(*lines, strict=True)
    bounds = np.cumsum([0, *map(len, speeds)])
    return Lines(
        *map(np.concatenate, (points, speeds, room)),  # type: ignore[call-arg]
        np.arange(bounds[-1]),
        bounds,
        np.array(firsts, float),
        np.array(lasts, float),
        np.full(len(lines), final_speed),
        np.full(len(lines), Status.REACHED_GOAL, np.uint8),
    )


def led_in(lines: Lines, starts: Array, paths: Array) -> Lines:
    """`joined` lines, of which these go straight from their start to their lane, and turn there."""
    points, firsts, shares = lines.points.copy(), lines.bounds[paths], lines.first_shares.copy()
    steps = points[firsts + 1] - points[firsts]
    feet = points[firsts] + np.minimum(shares[paths], 1 - _SHORTEST)[:, None] * steps
    off = lengths(feet - starts[paths]) > _SHORTEST * lengths(steps)
    paths, firsts = paths[off], firsts[off]
    points[firsts] = feet[off]
    points, shares[paths] = np.insert(points, firsts, starts[paths], axis=0), 0.0
    return lines._replace(
        points=points,
        speeds=np.insert(lines.speeds, firsts, lines.speeds[firsts]),
        room=np.insert(lines.room * ~np.isin(lines.rows, firsts), firsts, 0.0),
        rows=np.arange(len(points)),
        bounds=lines.bounds + np.searchsorted(paths, np.arange(len(lines.bounds))),
        first_shares=shares,
    )


def _straightened(network: Network, rows: Array, line: Line, ends: tuple[Array, Array]) -> Line:
    """Across an open area, each corner is cut as far as the view is clear."""
    points, speeds, room, first, last = line
    points, is_open = points.copy(), network.open[rows]
    if is_open[0] and _in_view(network, ends[0], points[1:2])[0]:
        points[0], first = ends[0], 0.0
    if is_open[-1] and _in_view(network, ends[1], points[-2:-1])[0]:
        points[-1], last = ends[1], 1.0
    kept, parts = 0, [(points[:1], speeds[:1], room[:1] * ~is_open[0])]
    while kept + 1 < len(points):
        ahead = int(np.argmin(np.append(is_open[kept + 1 :], False))) if is_open[kept] else 0
        reach = kept + 1 + np.arange(max(ahead, 1))
        clear = _in_view(network, points[kept], points[reach]) if len(reach) > 1 else [True]
        to = reach[np.flatnonzero(clear).max(initial=0)]
        if is_open[kept] or is_open[to]:
            span = float(np.linalg.norm(points[to] - points[kept]))
            shares = np.linspace(0, 1, int(span / (2 * network.spreads[rows[to]])) + 2)[1:]
            speed = np.full(len(shares), network.free_speeds[rows[kept : to + 1]].max())
            straight = points[kept] + shares[:, None] * (points[to] - points[kept])
            parts.append((straight, speed, 0 * speed))
            parts[-2][2][-1] = 0
        else:
            parts.append((points[to : to + 1], speeds[to : to + 1], room[to : to + 1]))
        kept = to
    points, speeds, room = map(np.concatenate, zip(*parts, strict=True))
    return points, speeds, room, first, last


def _in_view(network: Network, start: Array, targets: Array) -> Array:
    starts = np.repeat(start[None], len(targets), axis=0)
    clear = allowed(network.region, starts, targets)
    return clear if network.avoid is None else clear & misses_regions(network, starts, targets)


def misses_regions(network: Network, a: Array, b: Array, parts: int = 16) -> Array:
    """Whether each segment keeps the clearance from what is avoided, for certain."""
    assert network.avoid is not None
    spare = network.avoid.distance((a + b) / 2) - network.clearance
    clear = spare > lengths(b - a) / 2
    doubtful = np.flatnonzero(~clear & (spare > 0))
    shares = (np.arange(parts) + 0.5)[:, None, None] / parts
    places = (a[doubtful] + shares * (b - a)[doubtful]).reshape(-1, a.shape[1])
    least = network.avoid.distance(places).reshape(parts, -1).min(axis=0) - network.clearance
    clear[doubtful] = least > lengths((b - a)[doubtful]) / (2 * parts)
    return clear
