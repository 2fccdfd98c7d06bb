"""The integrator: a point mass that follows a line within a limit of acceleration, confined.

A target moves along the line, whose corners are rounded, as fast as the line's speeds, its bends
and the limit allow. The vehicle starts in its own state and closes on the target like a critically
damped spring. Each step is tested against the support.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from topo_motion.arrays import Array
from topo_motion.compiled import inline, inner, loop
from topo_motion.motion.confinement import Region, allows, deepest_ball, squared_distance
from topo_motion.planning.paths import RUNNING, Status

LONGEST_STEP = 0.1  # seconds; a longer time step is integrated in parts
_PLANNED = 0.85  # of the limit, used by the target; the rest closes the distance to it
_ALONG = 0.3  # of the planned acceleration, which stays free for speeding up and braking in a bend
# Each attempt's spring, in radians a second, and its share of the line's speeds. A path that would
# leave the support is driven again by the next; only the last may break the limit to stay inside.
_ATTEMPTS = ((1.2, 1.0), (3.0, 1.0), (3.0, 0.6))
_ARRIVED = 0.3  # seconds at the limit; what that moves a vehicle from rest is near enough
_COARSE, _FAITHFUL = 1.0, 0.9  # a time step of more seconds must span this share of the way driven
_STUCK = 20  # steps in a row that the edge may hold a path back before it ends
# The columns of the speed profile, which has a row for each vertex and one more.
_LENGTH, _TURN, _LIMIT, _TANGENT = range(4)
# The rows of the scratch vectors.
_X, _V, _TARGET, _TARGET_V, _NEW_X, _NEW_V, _NEW_TARGET, _NEW_TARGET_V = range(8)
VECTORS = 8


class Lines(NamedTuple):
    """For each path a line of vertices, which are `rows` of the first three arrays."""

    points: Array
    speeds: Array
    room: Array  # how far from the steps into and out of a vertex is inside for certain
    rows: Array
    bounds: Array  # where each path's rows start, and last their number
    first_shares: Array  # of the first step, at which each starts
    last_shares: Array  # of the last step, at which each ends
    final_speeds: Array
    endings: Array  # the status of a path that gets there


class Work(NamedTuple):
    profile: Array  # (vertices of the longest line + 1, 3 + k)
    vectors: Array  # (VECTORS, k)


@inline
def _plan_speeds(lines: Lines, path: int, limit: float, pace: float, profile: Array, k: int) -> int:
    """Row i is of the step into vertex i: its length and tangent, and the speed at its middle."""
    first, count = lines.bounds[path], lines.bounds[path + 1] - lines.bounds[path]
    for i in range(count + 1):
        step = first + min(max(i, 1), count - 1)  # the first and last vertices go straight on
        a, b = lines.points[lines.rows[max(step - 1, first)]], lines.points[lines.rows[step]]
        length = math.sqrt(squared_distance(a, b, k)) + 1e-300
        speed = lines.speeds[lines.rows[max(step - 1, first)]] + lines.speeds[lines.rows[step]]
        profile[i, _LENGTH], profile[i, _LIMIT] = length, (pace * speed / 2) ** 2
        for axis in range(k):
            profile[i, _TANGENT + axis] = (b[axis] - a[axis]) / length
    for i in range(count - 1, -1, -1):
        turn = math.sqrt(squared_distance(profile[i, _TANGENT:], profile[i + 1, _TANGENT:], k))
        bend = turn / min(profile[i, _LENGTH], profile[i + 1, _LENGTH]) + 1e-300
        after = min(profile[i + 1, _LIMIT], limit / bend)
        braking = _along(limit, after * bend) * (profile[i, _LENGTH] + profile[i + 1, _LENGTH])
        profile[i, _TURN], profile[i + 1, _LIMIT] = turn, after
        profile[i, _LIMIT] = min(profile[i, _LIMIT], limit / bend, after + braking)
    return count


@inline
def _along(limit: float, across: float) -> float:
    """The acceleration along the line that the friction circle leaves."""
    return math.sqrt(max(limit * limit - across * across, (_ALONG * limit) ** 2))


@inline
def _locate(
    point: Array, profile: Array, i: int, u: float, speed: float, out: Array, k: int
) -> None:
    """The target's position and velocity `u` metres past vertex i, whose corner is a parabola."""
    half = min(profile[i, _LENGTH], profile[i + 1, _LENGTH]) / 2
    share = min(max((u + half) / (2 * half), 0.0), 1.0)
    for axis in range(k):
        before = profile[i, _TANGENT + axis]
        change = profile[i + 1, _TANGENT + axis] - before
        out[0, axis] = point[axis] + before * u + change * (half * share**2 + max(u - half, 0.0))
        out[1, axis] = speed * (before + change * share)


@inline
def _allowed_speed(profile: Array, i: int, u: float) -> float:
    share = (2 * u + profile[i, _LENGTH]) / (profile[i, _LENGTH] + profile[i + 1, _LENGTH])
    share = min(max(share, 0.0), 1.0)
    return math.sqrt(profile[i, _LIMIT] + share * (profile[i + 1, _LIMIT] - profile[i, _LIMIT]))


@inner
def steer_inside(region: Region, x: Array, new: Array, target: Array) -> bool:
    """Move `new` until the step from `x` is allowed: towards `target`, or else into a ball.

    Returns whether the first served. If nothing does, `new` becomes `x`.
    """
    k, balls = len(region.balls.low), region.balls
    for trial in range(5):
        if trial == 3:
            deepest = deepest_ball(balls, x)
            target = balls.points[deepest] if deepest >= 0 else x
        for axis in range(k):
            new[axis] += (0.3, 0.5, 1.0, 0.7, 1.0)[trial] * (target[axis] - new[axis])
        if allows(region, x, new):
            return trial < 3
    for axis in range(k):
        new[axis] = x[axis]
    return False


@loop
def integrate(
    region: Region, lines: Lines, asked: tuple, work: Work, out: tuple, first: int, stop: int
) -> bool:
    """Drive these paths from the first row of `out`. False if `dt` is too long to stay inside."""
    dt, distance, limit, from_velocity, strict = asked
    positions, velocities, counts, status, over_limit = out
    k, (profile, vectors) = len(region.balls.low), work
    x, v, target, target_v = vectors[_X], vectors[_V], vectors[_TARGET], vectors[_TARGET_V]
    new_x, new_v = vectors[_NEW_X], vectors[_NEW_V]
    new_target, new_target_v = vectors[_NEW_TARGET], vectors[_NEW_TARGET_V]
    parts = math.ceil(dt / LONGEST_STEP - 1e-9)
    h, planned = dt / parts, _PLANNED * limit
    for path in range(first, stop):
        attempt, rows = 0, lines.rows[lines.bounds[path] :]
        while status[path] == RUNNING and attempt < len(_ATTEMPTS):
            spring, pace = _ATTEMPTS[attempt]
            attempt += 1
            count = _plan_speeds(lines, path, planned, pace, profile, k)
            i, u, speed = 0, lines.first_shares[path] * profile[1, _LENGTH], 0.0
            left = -u - (1 - lines.last_shares[path]) * profile[count - 1, _LENGTH]
            for vertex in range(1, count):
                left += profile[vertex, _LENGTH]
            if count > 1 and 2 * u > profile[1, _LENGTH]:
                i, u = 1, u - profile[1, _LENGTH]
            final = lines.final_speeds[path] ** 2
            for axis in range(k):
                speed += velocities[path, 0, axis] * profile[1, _TANGENT + axis]
            if not from_velocity:
                speed = min(
                    _allowed_speed(profile, i, u), math.sqrt(final + planned * max(left, 0.0))
                )
            speed = max(speed, 0.0)
            _locate(lines.points[rows[i]], profile, i, u, speed, vectors[_TARGET:], k)
            for axis in range(k):
                velocities[path, 0, axis] = (
                    velocities[path, 0, axis] if from_velocity else target_v[axis]
                )
                x[axis], v[axis] = positions[path, 0, axis], velocities[path, 0, axis]
            step, part, stuck, driven, ending, forced = 0, 0, 0, 0.0, RUNNING, False
            written = 0.0
            while ending == RUNNING and step + 1 < positions.shape[1]:
                # The target's speed: within the profile, and in time to stop at the end.
                bend = profile[i, _TURN] / min(profile[i, _LENGTH], profile[i + 1, _LENGTH])
                ahead, j = u + speed * h, i
                while j + 1 < count and 2 * ahead > profile[j + 1, _LENGTH]:
                    ahead, j = ahead - profile[j + 1, _LENGTH], j + 1
                brake = planned * h / 2
                stopping = math.sqrt(
                    max(final + planned * (left - speed * h / 2) + brake**2 / 4, 0.0)
                )
                wanted = min(_allowed_speed(profile, j, ahead), max(stopping - brake / 2, 0.0))
                across = speed * speed * bend
                wanted = min(wanted, speed + h * _along(planned, across))
                wanted = max(wanted, speed - h * _along(limit, across), 0.0)
                advance = min(h * (speed + wanted) / 2, max(left, 0.0))
                there = left <= advance or speed + wanted == 0
                ahead, j, room, turned = u + advance, i, lines.room[rows[i]], profile[i, _TURN]
                while j + 1 < count and 2 * ahead > profile[j + 1, _LENGTH]:
                    ahead, j = ahead - profile[j + 1, _LENGTH], j + 1
                    room, turned = min(room, lines.room[rows[j]]), turned + profile[j, _TURN]
                wanted = 0.0 if there else wanted
                _locate(lines.points[rows[j]], profile, j, ahead, wanted, vectors[_NEW_TARGET:], k)
                # The vehicle's acceleration: the target's own and the spring's, within the limit.
                size = 0.0
                for axis in range(k):
                    pull = spring * (
                        spring * (target[axis] - x[axis]) + 2 * (target_v[axis] - v[axis])
                    )
                    new_v[axis] = new_target_v[axis] - target_v[axis] + h * pull
                    size += new_v[axis] ** 2
                scale = min(limit * h / math.sqrt(size + 1e-300), 1.0)
                for axis in range(k):
                    new_v[axis] = v[axis] + scale * new_v[axis]
                    new_x[axis] = x[axis] + h * (v[axis] + new_v[axis]) / 2
                moving = math.sqrt(squared_distance(x, new_x, k))
                near = max(moving, limit * _ARRIVED**2 / 2)
                if there and squared_distance(x, new_target, k) <= near * near:
                    ending = lines.endings[path]
                    for axis in range(k):
                        new_x[axis] = new_target[axis]
                        new_v[axis] = new_v[axis] if final == math.inf else v[axis] * (final > 0)
                elif driven + moving >= distance:
                    ending = Status.OK
                    for axis in range(k):
                        new_x[axis] += (1 - (distance - driven) / moving) * (x[axis] - new_x[axis])
                # Near the line a step is inside for certain, and needs no search.
                room -= turned * (
                    advance / 2 + max(profile[i + 1, _LENGTH], profile[j, _LENGTH]) / 8
                )
                off = max(squared_distance(x, target, k), squared_distance(new_x, new_target, k))
                if not ((room > 0 and off < room * room) or allows(region, x, new_x)):
                    if attempt < len(_ATTEMPTS) - (not strict):
                        break
                    follows, forced = steer_inside(region, x, new_x, new_target), True
                    stuck, ending = 0 if follows else stuck + 1, ending if follows else RUNNING
                    ending = Status.BLOCKED if stuck > _STUCK else ending
                    for axis in range(k):
                        new_v[axis] = (new_x[axis] - x[axis]) / h * follows
                    if not follows:  # the target waits
                        j, ahead, advance, wanted = i, u, 0.0, 0.0
                        _locate(lines.points[rows[i]], profile, i, u, 0.0, vectors[_NEW_TARGET:], k)
                i, u, speed, left, driven, part = (
                    j,
                    ahead,
                    wanted,
                    left - advance,
                    driven + moving,
                    part + 1,
                )
                for row in range(4):
                    for axis in range(k):
                        vectors[row, axis] = vectors[_NEW_X + row, axis]
                if part == parts or ending != RUNNING:
                    chord = squared_distance(positions[path, step], x, k)
                    cuts = dt > _COARSE and chord < (_FAITHFUL * (driven - written)) ** 2
                    if cuts or (parts > 1 and not allows(region, positions[path, step], x)):
                        return False
                    written = driven
                    step, part = step + 1, 0
                    for axis in range(k):
                        positions[path, step, axis], velocities[path, step, axis] = x[axis], v[axis]
            else:
                counts[path], attempt = step + 1, len(_ATTEMPTS)
                status[path], over_limit[path] = ending, forced
        for step in range(counts[path], positions.shape[1]):
            for axis in range(k):
                positions[path, step, axis] = positions[path, counts[path] - 1, axis]
                velocities[path, step, axis] = 0.0
    return True
