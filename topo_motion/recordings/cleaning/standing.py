"""Stops: where the vehicle stood, and the two fixes at rest that stand for each."""

from __future__ import annotations

import math

import numpy as np

from topo_motion.arrays import Array, lengths
from topo_motion.compiled import loop
from topo_motion.recordings.cleaning.constants import (
    INSTANT,
    NEARBY_FIXES,
    NEARBY_SECONDS,
    RUN_UP,
    SAME_PLACE,
    SLOW,
)
from topo_motion.recordings.cleaning.smoothing import choose_jerks, smooth
from topo_motion.recordings.cleaning.stretches import (
    Axes,
    Stretches,
    distance,
    runs,
    step_lengths,
    within,
)

_STILL = 0.04  # share of the speed nearby; drift in a short stop stays below it
_DIRECT = 0.7  # share of the distance travelled; motion that gains more gets somewhere
_SHORTEST_WANDER = 8.0  # seconds; in less, drift cannot be told from a manoeuvre
_DRIFT_SPEED = 2.0  # medians of the drift's speed; what is faster is arriving or leaving
_FASTEST_DRIFT = 10.0  # medians of the drift's speed; what is faster is driving, however brief
_DRIFT_RADIUS = 3.0  # root mean squares of a stop's scatter; no trip stays within this
_SHORTEST_TRIP = 1.0  # seconds; no vehicle sets off and stops again in less
_CHANCE = 0.25  # share of the steps; smooth drift may pass for driving in so many
_LONGEST_LINK = 1000  # ticks; across a longer wait the spline loses its precision
_FADE = 10.0  # offsets; the drift at a stop's end is taken out of the driving over this distance


def smooth_with_stops(fixes: Stretches, strides: Array) -> tuple[Array, Array]:
    """Leave two fixes of each stop, and return the smoothed positions and velocities of all.

    `strides` is nonzero for the steps that are plainly driving.
    """
    linked = fixes.joined & (fixes.waits < _LONGEST_LINK * fixes.tick)
    none = np.zeros(len(fixes), bool)
    jerks = choose_jerks(fixes, linked, strides)
    positions, velocities = smooth(fixes, linked, jerks, none, none)
    steps = step_lengths(positions)
    speeds, nearby = steps / fixes.waits, np.zeros(len(steps))
    _nearby_speeds(fixes.axes, positions, speeds, fixes.joined, nearby)
    still = _halted(fixes, positions, steps, speeds, nearby)
    _add_wandering(fixes, strides, speeds, nearby, still)
    if not np.count_nonzero(still):
        return positions, velocities

    # Drift leaves scraps of motion between the parts found so far.
    arrivals, departures = runs(still)
    places, radii = _places(fixes, arrivals, departures)
    _absorb_scraps(
        fixes.axes, fixes.t, positions, fixes.joined, arrivals, departures, places, radii, still
    )
    arrivals, departures = runs(still)
    places, _ = _places(fixes, arrivals, departures)

    shifted = _without_drift(fixes.positions, positions, steps, arrivals, departures, places)
    rests, halts = none, none.copy()
    rests[arrivals] = rests[departures] = True
    # A log may go from full speed to rest between two fixes. The spline would ring there.
    before, after = np.maximum(arrivals - 1, 0), np.minimum(departures, len(steps) - 1)
    halts[arrivals], halts[departures] = (speeds[at] < SLOW * nearby[at] for at in (before, after))

    driven = np.zeros(len(fixes) + 1, bool)
    driven[1:-1] = fixes.joined & ~still
    parked = ~driven[arrivals] & ~driven[departures + 1]  # for the whole of its stretch
    standing = within(arrivals + ~parked, departures + parked, len(fixes))
    fixes.positions = shifted
    fixes.drop(standing, "standing")
    if not len(fixes):
        return fixes.positions, fixes.positions.copy()
    kept = (~standing).nonzero()[0]
    linked = fixes.joined & (linked & ~still)[kept[:-1]]
    positions, velocities = smooth(fixes, linked, jerks[kept], rests[kept], halts[kept])
    velocities[rests[kept]] = 0.0
    return positions, velocities


def _halted(
    fixes: Stretches, positions: Array, steps: Array, speeds: Array, nearby: Array
) -> Array:
    """The steps that are all but still beside the driving nearby, or exactly still."""
    still = (speeds < _STILL * nearby) & (steps < SAME_PLACE * nearby)
    still |= fixes.steps == 0
    still &= fixes.joined
    if not np.count_nonzero(still):
        return still
    starts, stops = runs(still)
    gained = lengths(positions[stops] - positions[starts])
    travelled = np.add.reduceat(steps * still, starts)
    longest = np.maximum.reduceat(fixes.waits * still, starts)
    seconds = fixes.t[stops] - fixes.t[starts]
    creeps = (gained > INSTANT * nearby[starts]) & (gained > _DIRECT * travelled)
    silent = longest > seconds / 2
    stood = (seconds >= INSTANT) & (silent | ~creeps)
    return within(starts[stood], stops[stood], len(still))


def _add_wandering(
    fixes: Stretches, strides: Array, speeds: Array, nearby: Array, still: Array
) -> None:
    """Mark as `still` the spells with no sign of driving that get nowhere."""
    if np.count_nonzero(strides) == len(strides):
        return
    starts, stops = runs(strides == 0)
    # One silent wait is no wandering.
    silences = np.maximum.reduceat(fixes.waits * (strides == 0), starts)
    seconds = fixes.t[stops] - fixes.t[starts] - silences
    long = (seconds >= _SHORTEST_WANDER) | (stops - starts == len(strides))
    for start, stop in zip(starts[long].tolist(), stops[long].tolist(), strict=True):
        own = speeds[start:stop]
        drift = np.partition(own, len(own) // 2)[len(own) // 2]
        arrives, leaves = start > 0, stop < len(strides)
        slow = start + (own <= _DRIFT_SPEED * drift).nonzero()[0]
        first, last = slow[0] if arrives else start, slow[-1] + 1 if leaves else stop
        part, raw = slice(first, last), fixes.positions[first : last + 1]
        if _may_be_driving(fixes, strides, speeds, nearby, (start, stop), drift, raw):
            continue
        joined = fixes.joined[part]
        gained = joined @ (raw[1:] - raw[:-1])
        if math.sqrt(gained @ gained) <= _DIRECT * (joined @ fixes.steps[part]):
            still[part] |= joined & (speeds[part] <= _FASTEST_DRIFT * drift)


def _may_be_driving(
    fixes: Stretches,
    strides: Array,
    speeds: Array,
    nearby: Array,
    run: tuple[int, int],
    drift: float,
    raw: Array,
) -> bool:
    """Whether a run of steps with no sign of driving is too much like the driving beside it."""
    start, stop = run
    short = stop - start < NEARBY_FIXES or fixes.t[stop] - fixes.t[start] < NEARBY_SECONDS
    # As far on each side as the run is long.
    around = slice(max(2 * start - stop, 0), 2 * stop - start)
    driving = speeds[around][strides[around] > 0]
    if not len(driving) or (not short and len(driving) < _CHANCE * len(speeds[around])):
        return False
    if drift > SLOW * driving.mean():
        return True
    # Slow driving may show no sign in a short run, which must therefore keep to one place.
    beside = max(nearby[max(start - 1, 0)], nearby[min(stop, len(nearby) - 1)])
    return short and bool(lengths(raw - raw.mean(axis=0)).max() > SAME_PLACE * beside)


def _places(fixes: Stretches, arrivals: Array, departures: Array) -> tuple[Array, Array]:
    """Each stop's mean position over time, and the root mean square of the distances from it."""
    counts = departures - arrivals
    starts = counts.cumsum() - counts
    at = np.arange(counts.sum()) + (arrivals - starts).repeat(counts)  # the steps of all stops
    first = fixes.positions[arrivals]
    early, late = (
        fixes.positions.take(i, axis=0) - first.repeat(counts, axis=0) for i in (at, at + 1)
    )
    weights = fixes.waits[at] / (2 * (fixes.t[departures] - fixes.t[arrivals])).repeat(counts)
    means = np.add.reduceat((early + late) * weights[:, None], starts)
    squares = np.add.reduceat((lengths(early) ** 2 + lengths(late) ** 2) * weights, starts)
    return first + means, np.sqrt(np.maximum(squares - lengths(means) ** 2, 0))


def _without_drift(
    raw: Array, positions: Array, steps: Array, arrivals: Array, departures: Array, places: Array
) -> Array:
    """The fixes, with the driving beside each stop shifted to meet its place without a kink."""
    shifted, odometer = raw.copy(), np.r_[0.0, steps.cumsum()]
    neighbours = np.r_[0, departures[:-1]], np.r_[arrivals[1:], len(raw) - 1]
    for edges, ends, way in zip((arrivals, departures), neighbours, (-1, 1), strict=True):
        offsets = places - positions[edges]
        reach = np.minimum(_FADE * lengths(offsets), np.abs(odometer[ends] - odometer[edges]))
        last = odometer.searchsorted(odometer[edges] + way * reach) - (way > 0)
        counts = np.clip(way * (last - edges), 0, way * (ends - edges)) * (reach > 0)
        stop = np.arange(len(edges)).repeat(counts)
        at = edges[stop] + way * (1 + np.arange(len(stop)) - (counts.cumsum() - counts)[stop])
        faded = (odometer[at] - odometer[edges[stop]]) / reach[stop]
        shifted[at] += offsets[stop] * (1 + np.cos(np.pi * faded))[:, None] / 2
    shifted[arrivals] = shifted[departures] = places
    return shifted


@loop
def _nearby_speeds(
    axes: Axes, positions: Array, speeds: Array, joined: Array, nearby: Array
) -> None:
    """The speed of the driving that leads to or from each step, less for being further away.

    It fades with distance and not with time, so it lasts through a stop of any length.
    """
    for way in range(2):
        top, anchor = 0.0, 0
        for n in range(len(speeds)):
            i = len(speeds) - 1 - n if way else n
            faded = 0.0
            if not joined[i]:
                top = 0.0
            elif speeds[i] < top:
                faded = top - distance(axes, positions, i, positions, anchor) / RUN_UP
            if joined[i] and speeds[i] >= faded:
                top, anchor, faded = speeds[i], i, speeds[i]
            nearby[i] = max(nearby[i], faded)


@loop
def _absorb_scraps(
    axes: Axes,
    t: Array,
    positions: Array,
    joined: Array,
    arrivals: Array,
    departures: Array,
    places: Array,
    radii: Array,
    still: Array,
) -> None:
    """Mark as `still` what leads from a stop to another, or to an end, and is no trip."""
    for side in range(2):  # backwards in time, then forwards
        way, edge, widest = 2 * side - 1, len(still) * (1 - side) - side, 0.0
        for n in range(len(arrivals)):
            stop = n if side else len(arrivals) - 1 - n
            begun = departures[stop] if side else arrivals[stop]
            step, radius = begun + side - 1, _DRIFT_RADIUS * radii[stop]
            if way * (edge - step) > 0 and radius <= widest:
                continue  # a wider stop has taken this one in
            edge, widest = step, radius
            while 0 <= step < len(still) and joined[step]:
                away = distance(axes, positions, step + side, places, stop) > radius
                if away and abs(t[step + side] - t[begun]) > _SHORTEST_TRIP:
                    break
                step += way
                if not 0 <= step < len(still) or not joined[step] or still[step]:
                    while edge != step:
                        still[edge] = True
                        edge += way
