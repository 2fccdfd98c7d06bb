"""The passes that were in a vehicle's state, and how much each says about it."""

from __future__ import annotations

import math
from typing import NamedTuple

from topo_motion.arrays import Array
from topo_motion.compiled import inline, inner
from topo_motion.density.index import Index, gather
from topo_motion.motion.confinement import squared_distance

MAX_MEMBERS = 63  # one bit of an integer each
STEP = 0.25  # seconds between the table's rows, or half the time between fixes if that is more
_SLOW = 0.1  # of the local pace; below it a vehicle has no direction, and speeds no ratio
_LANE = 6.0  # spreads; where within its lane a pass drove says little of the way that it took
_MAX_RATIO = 2.5  # by which a pass is sped up
_UNUSUAL = 2.0  # deviations from the passes' speed; from twice this, the pace is all its own
_LEAST_DEVIATION = 0.02  # of the passes' speed, where a few agree by chance
_DRIVING = 0.5  # of that speed; a slower vehicle is stopping or starting, not keeping a pace
# The columns of the table of passes. A position and then a unit direction follow them.
TIME, ODOMETER, SPEED, PACE, SPREAD, WEIGHT, AGE, END, POSITION = range(9)
# The columns of the members. Each has a cursor in time and one along the way, with their rows and
# readings; its weight in the mean and its share of the samples; by how much it is sped up; its lead
# on the mean; its first place in the list; and last its position.
AT_TIME, AT_WAY, CLOCK, START, LIKENESS, SHARE, RATIO, LEAD, NUMBER, PLACE = range(10)


class Parameters(NamedTuple):
    """How a vehicle's state bears on its future, with the values that learning starts at."""

    place: float = 3.0  # spreads within which a pass counts as being in the same place
    speed: float = 0.1  # of the local pace, within which as having the same velocity
    recency: float = 1.0  # of all the driving; a pass so much older counts half
    lasting_pace: float = 0.3  # the share of a difference in speed that lasts
    pace_time: float = 1.5  # seconds in which the rest fades
    offset_time: float = 4.0  # seconds in which an offset from the passes fades
    drift_time: float = 1.0  # the same for a velocity across them
    outlier: float = 2.0  # spreads beyond which a pass's lead counts for less and less
    speed_noise: float = 0.0  # of a speed that is taken from the raw fixes
    pace_noise: float = 0.0  # of a sample's pace
    place_noise: float = 0.0  # spreads, of a sample's place


class Work(NamedTuple):
    members: Array  # (MAX_MEMBERS, PLACE + k)
    vectors: Array  # position, velocity and scratch
    found: Array  # the buffers of `gather`
    squared: Array


@inner
def find_members(
    index: Index, order: Array, table: Array, parameters: Parameters, work: Work, heading: Array,
    left_out: int, most: int, dwelt: float,
) -> tuple[int, float]:  # fmt: skip
    """List the `most` passes likest the state in `work`, each where it came nearest.

    Also returns the share of the difference in speed that lasts. `dwelt` is the share of a stop
    that has passed, and the pass of row `left_out` is not used.
    """
    k, (members, _, found, squared) = len(index.low), work
    x, v, count, lightest, speed = work.vectors[0], work.vectors[1], 0, 0, 0.0
    for axis in range(k):
        speed += v[axis] ** 2
    speed, age = math.sqrt(speed), table[left_out, AGE] if left_out >= 0 else 0.0
    # A small difference in speed says little about which branch a pass took.
    blur = min(parameters.speed / _SLOW / 2, 1.0) ** 2
    for hit in range(gather(index, x, found, squared)):
        i = order[found[hit]]
        row, after, step = table[i], table[i + 1], table[i + 1, ODOMETER] - table[i, ODOMETER]
        along = before = ahead = aimed = 0.0
        for axis in range(k):
            offset = x[axis] - row[POSITION + axis]
            along += offset * row[POSITION + k + axis]
            before += offset * table[i - 1, POSITION + k + axis]
            ahead += v[axis] * row[POSITION + k + axis]
            aimed += heading[axis] * row[POSITION + k + axis]
        nearest = along < step and (along >= 0 or before >= 0 or table[i - 1, END] != row[END])
        opposed = (ahead if speed > _SLOW * row[PACE] else aimed) < 0
        is_own = left_out >= 0 and table[left_out, END] == row[END]
        is_own &= abs(table[left_out, ODOMETER] - row[ODOMETER]) < 2 * index.radii[found[hit]]
        if (step > 0 and not nearest) or opposed or is_own:
            continue
        along = max(along, 0.0) if step > 0 else 0.0
        share = along / step if step > 0 else dwelt
        theirs = row[SPEED] + share * (after[SPEED] - row[SPEED])
        aside = (squared_distance(x, row[POSITION:], k) - along**2) / (
            parameters.place * row[SPREAD]
        ) ** 2
        unlike = (speed**2 + theirs**2 - 2 * ahead * theirs) / (parameters.speed * row[PACE]) ** 2
        weight, slot = row[WEIGHT], count
        if step == 0 and speed <= _SLOW * row[PACE]:  # the longer a stop, the likelier it is in one
            weight *= 1 + (after[TIME] - row[TIME]) / STEP
        prior = weight / (1 + abs(row[AGE] - age) / parameters.recency)
        likeness = prior / (1 + aside + unlike) ** 2
        if count == most:
            if likeness <= members[lightest, LIKENESS]:
                continue
            slot = lightest
        member, count = members[slot], max(count, slot + 1)
        member[AT_TIME] = member[AT_WAY] = i
        member[CLOCK] = row[TIME] + share * (after[TIME] - row[TIME])
        member[START], member[RATIO], member[NUMBER] = row[ODOMETER] + along, theirs, slot
        member[LIKENESS], member[LEAD] = likeness, prior / (1 + aside) ** 2
        member[SHARE] = weight / (1 + unlike * blur + aside * (parameters.place / _LANE) ** 2)
        for other in range(count if count == most else 0):
            lightest = other if members[other, LIKENESS] < members[lightest, LIKENESS] else lightest
    if not count:
        return 0, 0.0
    usual = _median_gap(members, count, -1.0) - 1
    deviation = 1.5 * _median_gap(members, count, usual)  # of a normal spread
    deviation = math.sqrt(
        deviation**2 + (_LEAST_DEVIATION**2 + parameters.speed_noise**2) * usual**2
    )
    own = min(max(abs(speed - usual) / (_UNUSUAL * deviation + 1e-300) - 1, 0.0), 1.0)
    # A vehicle that keeps a pace of its own is as like the fast passes as the slow ones.
    keeps_pace = own if speed > _DRIVING * usual else 0.0
    for j in range(count):
        member = members[j]
        slow = _SLOW * table[int(member[AT_TIME]), PACE] * (1 - own) + 1e-300
        member[LIKENESS] += keeps_pace * (member[LEAD] - member[LIKENESS])
        member[RATIO], member[LEAD] = (
            min((speed + slow) / (member[RATIO] + slow), _MAX_RATIO) - 1,
            0.0,
        )
    return count, parameters.lasting_pace + own * (1 - parameters.lasting_pace)


@inline
def _median_gap(members: Array, count: int, speed: float) -> float:
    """The median distance from `speed` of the members' speeds, held in the column of ratios."""
    for j in range(count):
        gap, smaller, equal = abs(members[j, RATIO] - speed), 0, 0
        for other in range(count):
            smaller += abs(members[other, RATIO] - speed) < gap
            equal += abs(members[other, RATIO] - speed) == gap
        if smaller <= count // 2 < smaller + equal:
            return gap
    return 0.0
