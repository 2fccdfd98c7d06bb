"""Prediction by replaying, at the vehicle's own pace and offset, the passes that were in its state.

How far a vehicle gets and where the way leads are averaged apart, so that a prediction keeps to
the road however much the passes differ in timing. Passes that branch off are let go.
"""

from __future__ import annotations

import math

from topo_motion.arrays import Array
from topo_motion.compiled import inline, loop
from topo_motion.density.index import Index
from topo_motion.motion.confinement import (
    Interior,
    Region,
    allows,
    is_well_inside,
    squared_distance,
)
from topo_motion.motion.passes import hermite
from topo_motion.planning.integrator import steer_inside
from topo_motion.planning.members import (
    AT_TIME,
    AT_WAY,
    CLOCK,
    END,
    LEAD,
    LIKENESS,
    NUMBER,
    ODOMETER,
    PLACE,
    POSITION,
    RATIO,
    SHARE,
    SPREAD,
    START,
    TIME,
    Parameters,
    Work,
    find_members,
)  # fmt: skip
from topo_motion.planning.paths import REDRAW, RUNNING, Status

_KNOT = 0.5  # seconds; the passes are consulted this often, and a cubic fills in the steps between
_BRANCHED = (6.0, 0.03)  # spreads, and of the way driven; a pass farther from the rest has left
_SEARCHES = 2  # for one knot; if the logs of all that they find end before it, so does the path
# Seconds and spreads; a longer step that cannot stay inside calls for a shorter time step.
_LONG_STEP = (1.0, 4.0)
# The rows of the scratch vectors. The rate is the mean velocity from the last knot to this one.
_X, _V, _KNOT_X, _MEAN, _BEFORE, _OFFSET, _DRIFT, _WANDER, _RATE, _NEW, _NEW_V, _AIM = range(12)
VECTORS = 12


@inline
def _remove(members: Array, j: int, count: int) -> int:
    for column in range(members.shape[1]):
        members[j, column] = members[count - 1, column]
    return count - 1


@inline
def _mean_place(members: Array, count: int, mean: Array, k: int) -> None:
    total = 0.0
    for j in range(count):
        total += members[j, LIKENESS]
    for axis in range(k):
        place = 0.0
        for j in range(count):
            place += members[j, LIKENESS] * members[j, PLACE + axis]
        mean[axis] = place / total


@inline
def _place_members(table: Array, members: Array, count: int, way: float, k: int) -> int:
    """Put each member where its pass was this far on. Returns a bit for each that had ended."""
    ended = 0
    for j in range(count):
        i, wanted = int(members[j, AT_WAY]), members[j, START] + way
        end = int(table[i, END])
        while i + 1 < end and table[i + 1, ODOMETER] <= wanted:
            i += 1
        for axis in range(k):
            gone = (wanted - table[i, ODOMETER]) * table[i, POSITION + k + axis]
            members[j, PLACE + axis] = table[i, POSITION + axis] + gone
        members[j, AT_WAY] = i
        ended |= (wanted > table[end, ODOMETER]) << j
    return ended


@inline
def _progress(
    table: Array, members: Array, count: int, way: float, dt: float, kept: float, outlier: float
) -> float:
    """The metres gained in `dt`: a mean that is robust to members far ahead or behind."""
    gained = total = 0.0
    for j in range(count):
        i, clock = int(members[j, AT_TIME]), members[j, CLOCK] + dt * (1 + kept * members[j, RATIO])
        end = int(table[i, END])
        while i + 1 < end and table[i + 1, TIME] <= clock:
            i += 1
        share = (clock - table[i, TIME]) / (table[i + 1, TIME] - table[i, TIME])
        reached = table[i, ODOMETER] + share * (table[i + 1, ODOMETER] - table[i, ODOMETER])
        weight = members[j, LIKENESS] / (outlier + abs(members[j, LEAD]))
        members[j, AT_TIME], members[j, CLOCK] = i, clock
        members[j, LEAD] = reached - members[j, START] - way
        gained, total = gained + weight * members[j, LEAD], total + weight
    gained = max(gained / total, 0.0)
    for j in range(count):
        members[j, LEAD] -= gained
    return gained


@inline
def _drop_diverging(
    members: Array, count: int, mean: Array, limit: float, k: int
) -> tuple[int, int, float]:
    """Drop the member farthest from the mean until all are within `limit` of it.

    Returns the number left, and the bits and the share of those dropped.
    """
    bits, share = 0, 0.0
    while True:
        farthest, distance = 0, 0.0
        for j in range(count):
            away = squared_distance(members[j, PLACE:], mean, k)
            if away > distance:
                farthest, distance = j, away
        if distance < limit * limit or count < 2:
            return count, bits, share
        bits, share = bits | 1 << int(members[farthest, NUMBER]), share + members[farthest, SHARE]
        count = _remove(members, farthest, count)
        _mean_place(members, count, mean, k)


@inline
def _fill_in(
    interior: Interior, region: Region, work: Work, count: int, dt: float, parts: int,
    positions: Array, velocities: Array,
) -> bool:  # fmt: skip
    """Write the steps from the first row to the next knot; False if the edge held them back."""
    k, members, vectors, follows = len(region.balls.low), work.members, work.vectors, True
    x, v, knot, rate = vectors[_X], vectors[_V], vectors[_KNOT_X], vectors[_RATE]
    new, new_v, aim, wait, onward = vectors[_NEW], vectors[_NEW_V], vectors[_AIM], dt * parts, 0.0
    for axis in range(k):
        mean = (knot[axis] - x[axis]) / wait
        new_v[axis], rate[axis] = mean + (mean - rate[axis]) / 2, mean
        onward += new_v[axis] * mean
    for axis in range(0 if onward > 0 else k):  # it has stopped, and must not roll back
        new_v[axis], v[axis] = 0.0, 2 * rate[axis]
    for part in range(1, min(parts + 1, len(positions))):
        for axis in range(k):
            way, velocities[part, axis] = hermite(v[axis], new_v[axis], rate[axis], part / parts)
            new[axis] = aim[axis] = x[axis] + wait * way
        last = positions[part - 1]
        if count and not (is_well_inside(interior, last, new, k) or allows(region, last, new)):
            # Head for where a pass really drove; the mean of several may lie between lanes.
            nearest = 0
            for j in range(count):
                if squared_distance(members[j, PLACE:], knot, k) < squared_distance(
                    members[nearest, PLACE:], knot, k
                ):
                    nearest = j
            for axis in range(k):
                knot[axis] = aim[axis]
                ahead = members[nearest, PLACE + axis] - last[axis]
                aim[axis] = last[axis] + ahead / (parts + 1 - part)
            follows &= steer_inside(region, last, new, aim)
            for axis in range(k):
                x[axis] += new[axis] - knot[axis]
                knot[axis] = x[axis] + wait * rate[axis]
                velocities[part, axis] = (new[axis] - last[axis]) / dt
        for axis in range(k):
            positions[part, axis] = new[axis]
    for axis in range(k):
        x[axis], v[axis] = new[axis], new_v[axis]
    return follows


@loop
def replay(
    index: Index, order: Array, table: Array, interior: Interior, region: Region,
    parameters: Parameters, asked: tuple, work: Work, out: tuple, first: int, stop: int,
) -> bool:  # fmt: skip
    """Predict these paths from the first row of `out`. False if `dt` is too long to stay inside.

    A path's `draws` make it a sample. Its `taken` bits name members of other branches, and gain
    those of its own, whose share goes to `shares`. One with a row `left_out` is not confined.
    """
    dt, most, headings, draws, left_out = asked
    positions, velocities, counts, status, taken, shares = out
    k, members, vectors, sampled = len(index.low), work.members, work.vectors, draws.shape[1] > 0
    x, v, knot, mean = vectors[_X], vectors[_V], vectors[_KNOT_X], vectors[_MEAN]
    before, offset, drift = vectors[_BEFORE], vectors[_OFFSET], vectors[_DRIFT]
    wander, last = vectors[_WANDER], positions.shape[1] - 1
    parts = max(int(min(_KNOT / dt + 1e-9, last)), 1)
    wait = dt * parts
    pace_fading, drift_fading = (
        math.exp(-wait / parameters.pace_time),
        math.exp(-wait / parameters.drift_time),
    )
    offset_fading = math.exp(-wait / parameters.offset_time)
    for path in range(first, stop):
        step, count, searches, way, lasting, fresh, is_first = 0, 0, 0, 0.0, 0.0, 1.0, True
        draw, tempo = 0.5, 1.0
        for axis in range(k):
            x[axis], v[axis], wander[axis] = (
                positions[path, 0, axis],
                velocities[path, 0, axis],
                0.0,
            )
        if sampled:
            draw, tempo = draws[path, 0], math.exp(parameters.pace_noise * draws[path, 1])
        while status[path] == RUNNING and step < last:
            if not count:  # at the start, and whenever the last member's log has ended
                heading, dwelt = (
                    v if step else headings[path],
                    (REDRAW * draw) % 1 if sampled else draw,
                )
                count, lasting = find_members(
                    index, order, table, parameters, work, heading, left_out[path], most, dwelt
                )
                is_first, searches, way, fresh = step + searches == 0, searches + 1, 0.0, 1.0
                total = speed = 0.0
                for j in range(count):
                    total += members[j, SHARE]
                left, draw = draw * total, (REDRAW**2 * draw) % 1 if sampled else draw
                for j in range(count - 1, -1, -1):
                    is_drawn, left = 0 <= left < members[j, SHARE], left - members[j, SHARE]
                    members[j, SHARE] /= total
                    if (sampled and not is_drawn) or (is_first and taken[path] >> j & 1):
                        count = _remove(members, j, count)
                    elif is_first:
                        taken[path] |= 1 << j
                        shares[path] += members[j, SHARE]
                for axis in range(k):
                    speed += v[axis] ** 2
                if not count or searches > _SEARCHES:
                    lost = Status.AGAINST_FLOW if is_first else Status.END_OF_PATH
                    status[path] = lost if speed else Status.OK
                    break
                for j in range(count):
                    for axis in range(k):
                        members[j, PLACE + axis] = table[
                            int(members[j, AT_WAY]), POSITION + k + axis
                        ]
                _mean_place(members, count, drift, k)
                _place_members(table, members, count, 0.0, k)
                _mean_place(members, count, mean, k)
                for axis in range(k):
                    offset[axis] = x[axis] - mean[axis] - wander[axis]
                    drift[axis] = v[axis] - math.sqrt(speed) * drift[axis]
            row = table[int(members[0, AT_WAY])]
            kept = lasting + (1 - lasting) * fresh * (1 - pace_fading) * parameters.pace_time / wait
            gained = _progress(
                table, members, count, way, wait * tempo, kept, parameters.outlier * row[SPREAD]
            )
            way += gained
            ended = _place_members(table, members, count, way, k)
            _mean_place(members, count, mean, k)
            if ended:
                for j in range(count - 1, -1, -1):
                    count = _remove(members, j, count) if ended >> j & 1 else count
                if not count:
                    continue
                _mean_place(members, count, before, k)
                for axis in range(k):  # the path must not jump
                    offset[axis], mean[axis] = (
                        offset[axis] + mean[axis] - before[axis],
                        before[axis],
                    )
            limit = _BRANCHED[0] * row[SPREAD] + _BRANCHED[1] * way
            count, bits, share = _drop_diverging(members, count, mean, limit, k)
            ahead = 0.0
            for axis in range(k if sampled else 0):
                ahead += draws[path, 2 + axis] * row[POSITION + k + axis]
            for axis in range(k):
                offset[axis] += drift[axis] * (1 - drift_fading) * parameters.drift_time
                offset[axis] *= offset_fading if gained else 1.0
                if sampled and gained:
                    aside = draws[path, 2 + axis] - ahead * row[POSITION + k + axis]
                    wander[axis] += (
                        parameters.place_noise * row[SPREAD] * aside - wander[axis]
                    ) * (1 - pace_fading)
                knot[axis], drift[axis] = (
                    mean[axis] + offset[axis] + wander[axis],
                    drift[axis] * drift_fading,
                )
                if not step:  # as if the acceleration had been steady before
                    vectors[_RATE, axis] = 2 * v[axis] - (knot[axis] - x[axis]) / wait
            confined = count if left_out[path] < 0 else 0
            if not _fill_in(
                interior,
                region,
                work,
                confined,
                dt,
                parts,
                positions[path, step:],
                velocities[path, step:],
            ):
                if dt > _LONG_STEP[0] and gained > _LONG_STEP[1] * row[SPREAD]:
                    return False
                # The mean may have lain between two branches, each half as far from it.
                _, more_bits, more = _drop_diverging(
                    members, count, mean, _BRANCHED[0] * row[SPREAD] / 2, k
                )
                bits, share = bits | more_bits, share + more
                count = 0  # the way is lost, so it is sought afresh from here
            if is_first:
                taken[path] &= ~bits
                shares[path] -= share
            for axis in range(k):
                offset[axis] = x[axis] - mean[axis] - wander[axis]
            step, searches, fresh = min(step + parts, last), 0, fresh * pace_fading
        counts[path] = last + 1 if status[path] == Status.OK else step + 1
        if status[path] == RUNNING:
            status[path] = Status.OK
        for rest in range(step + 1, last + 1):
            for axis in range(k):
                positions[path, rest, axis], velocities[path, rest, axis] = x[axis], 0.0
    return True
