"""Seeded simulated driving, with the truth kept beside what the receiver reports."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from topo_motion.arrays import Array, positive
from topo_motion.errors import LimitError
from topo_motion.recordings.courses import Course
from topo_motion.recordings.geodesy import Projection
from topo_motion.recordings.recording import Recording

MAX_FIXES = 20_000_000
DATUM = (59.35, 18.07)  # where the demos place their course
TOP_SPEED, GRIP, ACCELERATION, BRAKING = 50.0, 11.0, 5.0, 9.0  # SI units
DRIFT_SECONDS = 20.0  # after which a receiver's error has changed
_JITTER = 0.2  # the receiver's white noise, as a share of its drift
_WANDER_WIDTHS = 10  # widths of the course driven while the line changes sides
_WANDER_GAIN = 0.8  # at this gain the line uses the whole width, and seldom hugs an edge
_DELAY = 0.005  # laps by which the driver is typically ahead of time, or behind
USED_WIDTH = 0.85  # the rest is the vehicle's own half width on each side


@dataclass(frozen=True, eq=False)
class Drive:
    """What the receiver recorded, and the true `positions` and `velocities` at the same times."""

    recording: Recording
    positions: Array
    velocities: Array
    course: Course
    lap_time: float


def simulate_laps(
    course: str | Course = "circuit",
    laps: float = 10,
    rate: float = 10.0,
    noise: float = 0.5,
    seed: int = 0,
    *,
    speed: float | None = None,
    datum: tuple[float, ...] | None = None,
) -> Recording:
    """The recording of `simulate_drive`."""
    return simulate_drive(course, laps, rate, noise, seed, speed=speed, datum=datum).recording


def simulate_drive(
    course: str | Course = "circuit",
    laps: float = 10,
    rate: float = 10.0,
    noise: float = 0.5,
    seed: int = 0,
    *,
    speed: float | None = None,
    datum: tuple[float, ...] | None = None,
) -> Drive:
    """Drive `laps` on a wandering line, with `rate` fixes a second that drift by `noise` metres.

    `speed` is the mean speed; by default it is what a race car's grip allows. With a `datum`
    (lat, lon) the recording is geodetic, with the course's origin there. An open course is driven
    one way, with a gap in the recording between passes.
    """
    from scipy.interpolate import CubicSpline

    course = Course.named(course) if isinstance(course, str) else course
    laps, rate = positive(laps, "laps"), positive(rate, "rate")
    noise, rng = positive(noise, "noise", or_zero=True), np.random.default_rng(seed)
    clock, across = _timed_line(course)
    if speed is not None:
        clock *= course.length / positive(speed, "speed") / clock[-1]
    lap_time = float(clock[-1])
    duration = laps * lap_time
    if duration * rate > MAX_FIXES:
        raise LimitError(f"that is over {MAX_FIXES:,} fixes; simulate fewer laps at a time")

    stations = np.hstack([course.centre, across])
    if course.closed:
        stations[-1] = stations[0]
    line = CubicSpline(clock, stations, bc_type="periodic" if course.closed else "natural")
    wander = smooth_noise(rng, duration, lap_time * _WANDER_WIDTHS * course.width / course.length)
    delay = smooth_noise(rng, duration, lap_time / 3)

    t = np.arange(0.0, duration, 1 / rate)
    lap, phase = np.divmod(t + _DELAY * lap_time * (delay(t) - delay(0.0))[:, 0], lap_time)
    pace = 1 + _DELAY * lap_time * delay(t, 1)
    side, here, change = np.tanh(_WANDER_GAIN * wander(t)), line(phase), line(phase, 1) * pace
    swerve = _WANDER_GAIN * wander(t, 1) * (1 - side**2)
    positions = here[:, :2] + side * here[:, 2:]
    velocities = change[:, :2] + side * change[:, 2:] + swerve * here[:, 2:]

    drift = smooth_noise(rng, duration, DRIFT_SECONDS, 2)(t)
    measured = positions + noise * (drift + _JITTER * rng.normal(size=drift.shape))
    recording = replace(
        Recording.from_arrays(t if course.closed else t + lap * lap_time, measured),
        projection=None if datum is None else Projection("enu", datum),
        source="simulated laps",
    )
    return Drive(recording, positions, velocities, course, lap_time)


def _timed_line(course: Course) -> tuple[Array, Array]:
    """When each station is passed at the limit of grip, and the usable offset to its left."""
    count = len(course.centre)
    # Three laps, so that the middle one brakes for the next and gathers speed from the last.
    centre = np.vstack([course.centre[:-1]] * 2 * course.closed + [course.centre])
    step = course.length / (count - 1)
    tangents, curvatures = tangents_and_curvatures(centre, step)
    limits = cornering_speeds(curvatures, GRIP, TOP_SPEED)
    lap = slice(count - 1, 2 * count - 1) if course.closed else slice(None)
    clock = quickest_profile(limits, step, ACCELERATION, BRAKING)[1][lap]
    return clock - clock[0], tangents[lap] @ [[0, 1], [-1, 0]] * (USED_WIDTH * course.width / 2)


def tangents_and_curvatures(line: Array, step: float) -> tuple[Array, Array]:
    """At the points of `line` (n, 2), which are `step` metres apart."""
    tangents = np.gradient(line, step, axis=0)
    return tangents, np.linalg.norm(np.gradient(tangents, step, axis=0), axis=1)


def cornering_speeds(curvatures: Array, grip: float, top_speed: float) -> Array:
    """The greatest speeds at which the lateral acceleration is within `grip`."""
    return np.sqrt(grip / np.maximum(curvatures, grip / top_speed**2))


def quickest_profile(
    limits: Array, step: float, acceleration: float, braking: float
) -> tuple[Array, Array]:
    """The greatest speeds within `limits` at points `step` metres apart, and the time at each."""
    squared, along = limits**2, step * np.arange(len(limits))
    for gain in (2 * acceleration * along, 2 * braking * along):  # forwards, then backwards
        squared = (gain + np.minimum.accumulate(squared - gain))[::-1]
    speeds = np.sqrt(squared)
    return speeds, np.r_[0.0, np.cumsum(2 * step / (speeds[1:] + speeds[:-1]))]


def smooth_noise(
    rng: np.random.Generator, duration: float, period: float, dimension: int = 1
) -> Callable[..., Array]:
    """A smooth function of time, of about unit variance, that forgets itself in `period`."""
    from scipy.interpolate import CubicSpline

    knots = period * (np.arange(-1, duration / period + 3) - rng.random())
    return CubicSpline(knots, rng.normal(size=(len(knots), dimension)))
