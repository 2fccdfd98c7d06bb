"""Prediction by replaying, at the vehicle's own pace and offset, the passes that were in its state.

How far a vehicle gets and where the way leads are averaged apart, so that a prediction keeps to
the road however much the passes differ in timing. Passes that branch off are let go.
"""

from __future__ import annotations

import math

from topo_motion.arrays import Array
from topo_motion.compiled import inline, loop
from topo_motion.density.index import Index
from topo_motion.motion.confinement import Region, allows, apart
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
    Habits,
    Work,
    find_members,
)  # fmt: skip
from topo_motion.planning.paths import RUNNING, Status

_BRANCHED = (6.0, 0.03)  # spreads, and of the way driven; a pass farther from the rest has left
_SEARCHES = 2  # in one step; if the logs of all that they find end within it, so does the path
_LONGEST_STEP = 1.0  # seconds; a shorter step is never halved
_LONG_STEP = 4.0  # spreads; a longer one that cannot stay inside calls for a shorter time step
_X, _V, _NEW, _MEAN, _BEFORE, _OFFSET, _DRIFT, _WANDER = range(8)
VECTORS = 8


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


@loop
def replay(
    index: Index, order: Array, table: Array, region: Region, habits: Habits, asked: tuple,
    work: Work, out: tuple, first: int, stop: int,
) -> bool:  # fmt: skip
    """Predict these paths from the first row of `out`. False if `dt` is too long to stay inside.

    A path's `draws` make it a sample. Its `taken` bits name members of other branches, and gain
    those of its own, whose share goes to `shares`. One with a row `left_out` is not confined.
    """
    dt, most, headings, draws, left_out = asked
    positions, velocities, counts, status, taken, shares = out
    k, members, vectors, sampled = len(index.low), work.members, work.vectors, draws.shape[1] > 0
    x, v, new, mean = vectors[_X], vectors[_V], vectors[_NEW], vectors[_MEAN]
    before, offset, drift, wander = (
        vectors[_BEFORE],
        vectors[_OFFSET],
        vectors[_DRIFT],
        vectors[_WANDER],
    )
    pace_fading, offset_fading = (
        math.exp(-dt / habits.pace_time),
        math.exp(-dt / habits.offset_time),
    )
    drift_fading = math.exp(-dt / habits.drift_time)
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
            draw, tempo = draws[path, 0], math.exp(habits.pace_noise * draws[path, 1])
        while status[path] == RUNNING and step + 1 < positions.shape[1]:
            if not count:  # at the start, and whenever the last member's log has ended
                heading, dwelt = (
                    v if step else headings[path],
                    (997 * draw) % 1 if sampled else draw,
                )
                count, lasting = find_members(
                    index, order, table, habits, work, heading, left_out[path], most, dwelt
                )
                is_first, searches, way, fresh = step + searches == 0, searches + 1, 0.0, 1.0
                total = speed = 0.0
                for j in range(count):
                    total += members[j, SHARE]
                left, draw = draw * total, (7919 * draw) % 1 if sampled else draw
                for j in range(count - 1, -1, -1):
                    is_drawn, left = 0 <= left < members[j, SHARE], left - members[j, SHARE]
                    members[j, SHARE] /= total
                    if (sampled and not is_drawn) or (is_first and taken[path] >> j & 1):
                        count = _remove(members, j, count)
                    elif is_first:
                        taken[path], shares[path] = (
                            taken[path] | 1 << j,
                            shares[path] + members[j, SHARE],
                        )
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
            spread = table[int(members[0, AT_WAY]), SPREAD]
            kept = lasting + (1 - lasting) * fresh * (1 - pace_fading) * habits.pace_time / dt
            gained = _progress(
                table, members, count, way, dt * tempo, kept, habits.outlier * spread
            )
            way += gained
            ended = _place_members(table, members, count, way, k)
            _mean_place(members, count, before, k)
            for j in range(count - 1 if ended else -1, -1, -1):
                if ended >> j & 1:
                    count = _remove(members, j, count)
            while count:
                _mean_place(members, count, mean, k)
                farthest, distance = 0, 0.0
                for j in range(count):
                    away = apart(members[j, PLACE:], mean, k)
                    if away > distance:
                        farthest, distance = j, away
                if distance < (_BRANCHED[0] * spread + _BRANCHED[1] * way) ** 2:
                    break
                if is_first:
                    taken[path] &= ~(1 << int(members[farthest, NUMBER]))
                    shares[path] -= members[farthest, SHARE]
                count = _remove(members, farthest, count)
            if not count:
                continue
            ahead, direction = 0.0, table[int(members[0, AT_WAY]), POSITION + k :]
            for axis in range(k if sampled else 0):
                ahead += draws[path, 2 + axis] * direction[axis]
            for axis in range(k):
                offset[axis] += drift[axis] * (1 - drift_fading) * habits.drift_time
                offset[axis] *= offset_fading if gained else 1.0
                offset[axis] += (
                    before[axis] - mean[axis] if ended else 0.0
                )  # or the path would jump
                if sampled and gained:
                    aim = (
                        habits.place_noise
                        * spread
                        * (draws[path, 2 + axis] - ahead * direction[axis])
                    )
                    wander[axis] += (aim - wander[axis]) * (1 - pace_fading)
                new[axis], drift[axis] = (
                    mean[axis] + offset[axis] + wander[axis],
                    drift[axis] * drift_fading,
                )
            if left_out[path] < 0 and not allows(region, x, new):
                # Head for where a pass really drove; the mean of several may lie between lanes.
                nearest = 0
                for j in range(count):
                    if apart(members[j, PLACE:], new, k) < apart(members[nearest, PLACE:], new, k):
                        nearest = j
                if steer_inside(region, x, new, members[nearest, PLACE:]):
                    for axis in range(k):
                        offset[axis] = new[axis] - mean[axis] - wander[axis]
                elif gained > _LONG_STEP * spread and dt > _LONGEST_STEP:
                    return False
                else:  # the way is lost, so it is sought afresh from here
                    count = 0
            step, searches, fresh = step + 1, 0, fresh * pace_fading
            for axis in range(k):
                v[axis], x[axis] = (new[axis] - x[axis]) / dt, new[axis]
                positions[path, step, axis], velocities[path, step, axis] = x[axis], v[axis]
                if step > 1:
                    velocities[path, step - 1, axis] += (
                        v[axis] - velocities[path, step - 1, axis]
                    ) / 2
        counts[path] = positions.shape[1] if status[path] == Status.OK else step + 1
        if status[path] == RUNNING:
            status[path] = Status.OK
        for rest in range(step + 1, positions.shape[1]):
            for axis in range(k):
                positions[path, rest, axis], velocities[path, rest, axis] = x[axis], 0.0
    return True
