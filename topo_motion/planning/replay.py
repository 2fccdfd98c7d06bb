"""Prediction by replaying, at the vehicle's own pace and offset, the passes that were in its state.

How far a vehicle gets and where the way leads are averaged apart, so that a prediction keeps to
the road however much the passes differ in timing. Passes that branch off are let go.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from topo_motion.arrays import Array
from topo_motion.compiled import inline, inner, loop
from topo_motion.density.index import Index, gather
from topo_motion.motion.confinement import Buffers, Region, allows, apart
from topo_motion.planning.integrator import LONGEST_STEP, steer_inside
from topo_motion.planning.paths import RUNNING, Status

MAX_MEMBERS = 64  # passes that a prediction draws on
_SAME_WAY = 0.5  # the cosine of 60°
_SLOW = 0.1  # of the local pace; below it a vehicle has no direction, and speeds no ratio
_MAX_RATIO = 2.5  # by which a pass is sped up
_BRANCHED = (6.0, 0.03)  # spreads, and of the way driven; a pass farther from the rest has left
# The columns of `Table.rows`. A position and then a unit direction follow them.
TIME, ODOMETER, SPEED, PACE, SPREAD, WEIGHT, END, POSITION = range(8)
# The columns of the members: the rows of two cursors, one in time and one along the way; each
# one's reading; the member's weights, ratio of speeds, lead on the mean and place in the list.
_AT_TIME, _AT_WAY, _CLOCK, _START, _WEIGHT, _SHARE, _RATIO, _LEAD, _NUMBER, _PLACE = range(10)
MEMBER_COLUMNS = _PLACE
_X, _V, _NEW, _MEAN, _OFFSET, _DRIFT, _WANDER = range(7)
VECTORS = 7


class Habits(NamedTuple):
    """How a vehicle's present state bears on its future. All but the last two are learned."""

    place: float = 3.0  # spreads within which a pass counts as being in the same place
    speed: float = 0.1  # of the local pace, within which as having the same velocity
    lasting_pace: float = 0.3  # the share of a difference in speed that lasts
    pace_time: float = 1.5  # seconds in which the rest fades
    offset_time: float = 4.0  # seconds in which an offset from the passes fades
    drift_time: float = 1.0  # the same for a velocity across them
    outlier: float = 2.0  # spreads beyond which a pass's lead counts for less and less
    unusual_pace: float = 0.1  # a difference in speed beyond this share is the vehicle's own
    pace_noise: float = 0.0  # of a sample's pace
    place_noise: float = 0.0  # spreads, of a sample's place


class Work(NamedTuple):
    members: Array  # (MAX_MEMBERS, MEMBER_COLUMNS + k)
    vectors: Array  # (VECTORS, k)
    found: Array
    squared: Array
    buffers: Buffers


@inner
def _find_members(
    index: Index, order: Array, table: Array, habits: Habits, work: Work, heading: Array,
    left_out: int, most: int, draw: float,
) -> int:  # fmt: skip
    """List the `most` passes likest the state in `work`, each where it came nearest."""
    k, members, x, v = len(index.low), work.members, work.vectors[_X], work.vectors[_V]
    count, lightest, speed, facing = 0, 0, 0.0, 0.0
    for axis in range(k):
        speed, facing = speed + v[axis] ** 2, facing + heading[axis] ** 2
    speed = math.sqrt(speed)
    for hit in range(gather(index, x, work.found, work.squared)):
        i = order[work.found[hit]]
        row, after, step = table[i], table[i + 1], table[i + 1, ODOMETER] - table[i, ODOMETER]
        along = before = ahead = aimed = 0.0
        for axis in range(k):
            offset = x[axis] - row[POSITION + axis]
            along += offset * row[POSITION + k + axis]
            before += offset * table[max(i - 1, 0), POSITION + k + axis]
            ahead += v[axis] * row[POSITION + k + axis]
            aimed += heading[axis] * row[POSITION + k + axis]
        nearest = along < step and (along >= 0 or before >= 0 or table[i - 1, END] != row[END])
        moving = speed > _SLOW * row[PACE]
        if (step > 0 and not nearest) or (ahead < _SAME_WAY * speed if moving else aimed < 0):
            continue
        own = left_out >= 0 and table[left_out, END] == row[END]
        if (
            own
            and abs(table[left_out, ODOMETER] - row[ODOMETER]) < 2 * index.radii[work.found[hit]]
        ):
            continue
        share = max(along, 0.0) / step if step > 0 else draw  # through a stop's time
        theirs = row[SPEED] + share * (after[SPEED] - row[SPEED])
        aside = apart(x, row[POSITION:], k) - (max(along, 0.0) ** 2 if step > 0 else 0.0)
        unlike = aside / (habits.place * row[SPREAD]) ** 2
        unlike += (speed**2 + theirs**2 - 2 * ahead * theirs) / (habits.speed * row[PACE]) ** 2
        weight, slot = row[WEIGHT] / (1 + unlike) ** 2, count
        if count == most:
            if weight <= members[lightest, _WEIGHT]:
                continue
            slot = lightest
        member, count = members[slot], max(count, slot + 1)
        member[_AT_TIME] = member[_AT_WAY] = i
        member[_CLOCK] = row[TIME] + share * (after[TIME] - row[TIME])
        member[_START], member[_RATIO] = row[ODOMETER] + share * step, theirs
        member[_WEIGHT], member[_SHARE] = weight, math.sqrt(weight * row[WEIGHT])
        member[_LEAD], member[_NUMBER] = 0.0, slot
        for other in range(count if count == most else 0):
            lightest = other if members[other, _WEIGHT] < members[lightest, _WEIGHT] else lightest
    return count


@inline
def _remove(members: Array, j: int, count: int) -> int:
    """Swap a member past the end of the list."""
    for column in range(members.shape[1]):
        members[j, column], members[count - 1, column] = (
            members[count - 1, column],
            members[j, column],
        )
    return count - 1


@inline
def _mean_place(members: Array, count: int, mean: Array, k: int) -> None:
    total = 0.0
    for j in range(count):
        total += members[j, _WEIGHT]
    for axis in range(k):
        place = 0.0
        for j in range(count):
            place += members[j, _WEIGHT] * members[j, _PLACE + axis]
        mean[axis] = place / total


@inline
def _place_member(table: Array, member: Array, way: float, k: int) -> bool:
    """Put a member where its pass was this far on; False if it had ended."""
    i, wanted, end = (
        int(member[_AT_WAY]),
        member[_START] + way,
        int(table[int(member[_AT_WAY]), END]),
    )
    while i + 1 < end and table[i + 1, ODOMETER] <= wanted:
        i += 1
    for axis in range(k):
        gone = (wanted - table[i, ODOMETER]) * table[i, POSITION + k + axis]
        member[_PLACE + axis] = table[i, POSITION + axis] + gone
    member[_AT_WAY] = i
    return wanted <= table[end, ODOMETER]


@loop
def replay(
    index: Index, order: Array, table: Array, region: Region, habits: Habits, asked: tuple,
    work: Work, out: tuple, first: int, stop: int,
) -> bool:  # fmt: skip
    """Predict these paths from the first row of `out`. False if `dt` is too long to stay inside.

    A path's `draws` make it a sample. Its `taken` bits name members of other branches, and gain
    those of its own, whose share goes to `shares`. `left_out` is a row whose pass it may not use.
    """
    dt, most, headings, draws, left_out = asked
    positions, velocities, counts, status, taken, shares = out
    k, members, vectors = len(index.low), work.members, work.vectors
    x, v, new, mean = vectors[_X], vectors[_V], vectors[_NEW], vectors[_MEAN]
    offset, drift, wander = vectors[_OFFSET], vectors[_DRIFT], vectors[_WANDER]
    fading, sampled = math.exp(-dt / habits.pace_time), draws.shape[1] > 0
    offset_fading, drift_fading = (
        math.exp(-dt / habits.offset_time),
        math.exp(-dt / habits.drift_time),
    )
    for path in range(first, stop):
        step, count, searches, held, way, lasting, fresh, tempo = 0, 0, 0, 0, 0.0, 0.0, 1.0, 1.0
        for axis in range(k):
            x[axis], v[axis], wander[axis] = (
                positions[path, 0, axis],
                velocities[path, 0, axis],
                0.0,
            )
        while status[path] == RUNNING and step + 1 < positions.shape[1]:
            if not count:  # at the start, and whenever the last member's log has ended
                draw = (
                    (draws[path, 0] * 7919 ** min(searches, 2) + 0.618 * searches) % 1
                    if sampled
                    else 0.5
                )
                heading = headings[path] if step == 0 else v
                count = _find_members(
                    index,
                    order,
                    table,
                    habits,
                    work,
                    heading,
                    left_out[path],
                    most,
                    (draw * 997) % 1 if sampled else draw,
                )
                total = speed = 0.0
                for j in range(count):
                    total += members[j, _SHARE]
                left = draw * total
                for j in range(count - 1, -1, -1):
                    passed, left = left, left - members[j, _SHARE]
                    members[j, _SHARE] /= total
                    if (sampled and not passed >= 0 > left) or (
                        not searches and taken[path] >> j & 1
                    ):
                        count = _remove(members, j, count)
                for j in range(0 if searches else count):
                    taken[path] |= 1 << int(members[j, _NUMBER])
                    shares[path] += members[j, _SHARE]
                searches, held, way, fresh = searches + 1, held + 1, 0.0, 1.0
                for axis in range(k):
                    speed += v[axis] ** 2
                    drift[axis] = v[axis]
                speed, usual, pace, total = math.sqrt(speed), 0.0, 0.0, 0.0
                if not count or held > 2:
                    lost = Status.END_OF_PATH if step else Status.AGAINST_FLOW
                    status[path] = lost if speed else Status.OK
                    break
                for j in range(count):
                    row, weight = table[int(members[j, _AT_TIME])], members[j, _WEIGHT]
                    usual, pace = usual + weight * members[j, _RATIO], pace + weight * row[PACE]
                    total += weight
                    _place_member(table, members[j], 0.0, k)
                    for axis in range(k):
                        drift[axis] -= weight * speed * row[POSITION + k + axis] - weight * v[axis]
                usual, slow = usual / total, _SLOW * pace / total
                own = abs(speed - usual) / (usual + slow) / habits.unusual_pace - 1
                own = min(max(own, 0.0), 1.0)
                lasting, slow = (
                    habits.lasting_pace + own * (1 - habits.lasting_pace),
                    slow * (1 - own) + 1e-12,
                )
                for j in range(count):
                    members[j, _RATIO] = (
                        min((speed + slow) / (members[j, _RATIO] + slow), _MAX_RATIO) - 1
                    )
                _mean_place(members, count, mean, k)
                for axis in range(k):
                    offset[axis], drift[axis] = (
                        x[axis] - mean[axis] - wander[axis],
                        (drift[axis] - v[axis]) / total,
                    )
                tempo = math.exp(habits.pace_noise * draws[path, 1]) if sampled else 1.0
            # How far it gets: a mean of the members' progress that is robust to those far ahead or behind.
            spread = table[int(members[0, _AT_WAY]), SPREAD]
            kept, gained, total = lasting + (1 - lasting) * fresh * (1 + fading) / 2, 0.0, 0.0
            for j in range(count):
                member = members[j]
                i, end = int(member[_AT_TIME]), int(table[int(member[_AT_TIME]), END])
                member[_CLOCK] += dt * (1 + kept * member[_RATIO]) * (1 + (tempo - 1) * (1 - fresh))
                while i + 1 < end and table[i + 1, TIME] <= member[_CLOCK]:
                    i += 1
                share = (member[_CLOCK] - table[i, TIME]) / (table[i + 1, TIME] - table[i, TIME])
                reached = table[i, ODOMETER] + share * (table[i + 1, ODOMETER] - table[i, ODOMETER])
                weight = member[_WEIGHT] / (habits.outlier * spread + abs(member[_LEAD]))
                member[_AT_TIME], member[_LEAD] = i, reached - member[_START] - way
                gained, total = gained + weight * member[_LEAD], total + weight
            gained = max(gained / total, 0.0)
            way += gained
            # Where the way leads. A member that leaves does not move the path at once.
            ended = 0
            for j in range(count):
                members[j, _LEAD] -= gained
                ended |= (not _place_member(table, members[j], way, k)) << j
            _mean_place(members, count, mean, k)
            for axis in range(k):
                new[axis] = mean[axis]
            for j in range(count - 1, -1, -1):
                count = _remove(members, j, count) if ended >> j & 1 else count
            while count:
                if ended:
                    _mean_place(members, count, mean, k)
                farthest, distance = 0, 0.0
                for j in range(count):
                    away = apart(members[j, _PLACE:], mean, k)
                    if away > distance:
                        farthest, distance = j, away
                if distance < (_BRANCHED[0] * spread + _BRANCHED[1] * way) ** 2:
                    break
                if searches == 1:
                    taken[path] &= ~(1 << int(members[farthest, _NUMBER]))
                    shares[path] -= members[farthest, _SHARE]
                count, ended = _remove(members, farthest, count), 1
            if not count:  # search again from where it is
                continue
            for axis in range(k):
                offset[axis] = (offset[axis] + dt * drift[axis] * (1 + drift_fading) / 2) * (
                    offset_fading if gained else 1.0
                )
                if sampled:
                    aim = habits.place_noise * spread * draws[path, 2 + axis]
                    wander[axis] += (aim - wander[axis]) * (1 - fading) * (gained > 0)
                offset[axis] += (new[axis] - mean[axis]) * (step > 0) * 0.5
                new[axis], drift[axis] = (
                    mean[axis] + offset[axis] + wander[axis],
                    drift[axis] * drift_fading,
                )
            if left_out[path] < 0 and not allows(region, x, new, work.buffers):
                if (
                    not steer_inside(region, x, new, mean, work.buffers)
                    and gained > 4 * spread
                    and dt > LONGEST_STEP
                ):
                    return False
                for axis in range(k):
                    offset[axis] = new[axis] - mean[axis] - wander[axis]
            step, held, fresh = step + 1, 0, fresh * fading
            for axis in range(k):
                v[axis], x[axis] = (new[axis] - x[axis]) / dt, new[axis]
                positions[path, step, axis], velocities[path, step, axis] = x[axis], v[axis]
                if step > 1:
                    velocities[path, step - 1, axis] = (
                        velocities[path, step - 1, axis] + v[axis]
                    ) / 2
        counts[path] = positions.shape[1] if status[path] == Status.OK else step + 1
        for rest in range(step + 1, positions.shape[1]):
            for axis in range(k):
                positions[path, rest, axis], velocities[path, rest, axis] = x[axis], 0.0
    return True
