"""Simulated driving for the tests: road layouts, and the faults that real logs have."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter

from topo_motion import Recording
from topo_motion.recordings.courses import Course
from topo_motion.recordings.simulation import simulate_drive, simulate_laps

OVAL = Course.named("oval")


def one_after_another(*recordings):
    t, start = [], 0.0
    for recording in recordings:
        t.append(recording.t - recording.t[0] + start)
        start = t[-1][-1] + 60
    return Recording.from_arrays(np.concatenate(t), np.vstack([r.positions for r in recordings]))


def shifted(recording, offsets):
    return replace(recording, positions=recording.positions + offsets)


def bump(x, start, stop, ramp):
    """1 between `start` and `stop`, easing to 0 over `ramp` on each side."""
    rise = np.clip(np.minimum(x - start, stop - x) / ramp + 1, 0, 1)
    return rise**2 * (3 - 2 * rise)


def oval_with_side_road(used_on, laps=10, offset=30.0, seed=0):
    """On the laps `used_on`, the oval's lower straight is left for a road `offset` below it."""
    drive = simulate_drive("oval", laps, seed=seed)
    x, y = drive.positions.T
    lap = np.floor(drive.recording.t / drive.lap_time + 0.2).astype(int)
    away = bump(x, 70, 130, 80) * (y < 40) * np.isin(lap, used_on)
    return shifted(drive.recording, away[:, None] * [0, -offset])


def drift(count, seconds, size, rate, seed=0):
    """The wander of a parked receiver, smooth as a phone's filter makes it."""
    memory = np.exp(-1 / (seconds * rate))
    steps = np.random.default_rng(seed).normal(size=(count, 2))
    wander = lfilter(
        [1], [1, -np.exp(-1 / rate)], lfilter([1], [1, -memory], steps, axis=0), axis=0
    )
    return size * (wander - wander[0]) / wander.std()


def parked_first(recording, seconds, size=2.0, seed=0):
    tick = recording.t[1] - recording.t[0]
    count = int(seconds / tick)
    parked = recording.positions[0] + drift(count, 30, size, 1 / tick, seed)[::-1]
    t = np.r_[recording.t[0] - tick * np.arange(count, 0, -1), recording.t]
    return Recording.from_arrays(t, np.vstack([parked, recording.positions]))


def with_bursts(recording, count, seconds, size, seed=0):
    rng, offsets = np.random.default_rng(seed), np.zeros_like(recording.positions)
    for start in np.linspace(*recording.t[[0, -1]], count + 2)[1:-1]:
        angle = rng.uniform(0, 2 * np.pi)
        during = (recording.t > start) & (recording.t < start + seconds)
        offsets[during] = size * np.array([np.cos(angle), np.sin(angle)])
    return shifted(recording, offsets)


def without(recording, rows):
    return Recording.from_arrays(recording.t[~rows], recording.positions[~rows])


def with_slow_lap(laps=5, factor=0.4, seed=0):
    drive = simulate_drive("circuit", laps, seed=seed)
    slow = simulate_laps(
        "circuit", 1, seed=seed + 1, speed=factor * drive.course.length / drive.lap_time
    )
    return one_after_another(drive.recording, slow), drive


def both_ways(lane_offset, passes=4):
    """An open road, driven each way in a lane `lane_offset` from its middle."""
    centre = Course.named("open_path").centre
    tangent = np.gradient(centre, axis=0)
    right = tangent @ [[0, -1], [1, 0]] / np.linalg.norm(tangent, axis=1, keepdims=True)
    lanes = [centre + lane_offset * right, (centre - lane_offset * right)[::-1]]
    courses = [Course(lane, 3.0, False) for lane in lanes]
    return one_after_another(
        *(simulate_laps(c, passes, noise=0.2, speed=15, seed=i) for i, c in enumerate(courses))
    )


def polyline(corners, speed=1.0, rate=20.0, noise=0.0, seed=0):
    """Straight legs at a steady speed, turning on the spot."""
    corners = np.array(corners, float)
    along = np.r_[0, np.cumsum(np.linalg.norm(np.diff(corners, axis=0), axis=1))]
    t = np.arange(0, along[-1] / speed, 1 / rate)
    xy = np.column_stack([np.interp(speed * t, along, axis) for axis in corners.T])
    return Recording.from_arrays(t, xy + np.random.default_rng(seed).normal(0, noise, xy.shape))


def stop_and_turn(corners, seed=0):
    """A robot that brakes to a halt at each corner, which it misses by centimetres."""
    rng, phase = np.random.default_rng(seed), np.linspace(0, 1, 200, endpoint=False)[:, None]
    corners = np.array(corners, float) + rng.normal(0, 0.03, np.shape(corners))
    eased = (1 - np.cos(np.pi * phase)) / 2
    xy = np.concatenate([a + eased * (b - a) for a, b in pairwise(corners)])
    return Recording.from_arrays(np.arange(len(xy)) / 20, xy + rng.normal(0, 0.002, xy.shape))


def ring(radius, laps, speed=10.0, rate=10.0):
    t = np.arange(0, laps * 2 * np.pi * radius / speed, 1 / rate)
    angle = speed * t / radius
    return Recording.from_arrays(t, radius * np.column_stack([np.cos(angle), np.sin(angle)]))


def street_grid(turns=150, seed=0, lane=0.0, noise=0.7):
    """A random drive through three blocks by two, 100 m each: six loops."""
    rng, route = np.random.default_rng(seed), [(0, 0), (1, 0)]
    for _ in range(turns):
        x, y = route[-1]
        ways = [(x + 1, y), (x - 1, y), (x, y + 1), (x, y - 1)]
        ways = [w for w in ways if 0 <= w[0] <= 3 and 0 <= w[1] <= 2 and w != route[-2]]
        route.append(ways[rng.integers(len(ways))])
    sharp = polyline(100 * np.array(route), speed=10, rate=10)
    rounded = np.column_stack(
        [np.convolve(a, np.ones(15) / 15, "valid") for a in sharp.positions.T]
    )
    ahead = np.gradient(rounded, axis=0)
    rounded += lane * ahead @ [[0, -1], [1, 0]] / np.linalg.norm(ahead, axis=1, keepdims=True)
    return Recording.from_arrays(
        sharp.t[: len(rounded)], rounded + drift(len(rounded), 20, noise, 10, seed)
    )


def crossing(angle, laps=8, seed=0):
    """A figure of eight whose branches cross at `angle` degrees."""
    phase = np.linspace(0, 2 * np.pi, 60, endpoint=False) + 1
    slope = np.tan(np.radians(angle / 2))
    waypoints = 400 * np.column_stack([np.sin(phase), slope * np.sin(2 * phase) / 2])
    return simulate_drive(Course.through(waypoints, 10.0), laps, seed=seed)


def climbing_eight(laps=8, seed=0):
    """In 3-D, a figure of eight that passes over itself on a bridge 30 m high."""
    drive = simulate_drive("figure_eight", laps, seed=seed)
    height = 15 * np.cos(2 * np.pi * (drive.recording.t / drive.lap_time - 0.47))
    return Recording.from_arrays(
        drive.recording.t, np.column_stack([drive.recording.positions, height])
    )


def displaced_laps(size, laps=8, seed=0):
    recording = simulate_laps("circuit", laps, rate=1, seed=seed)
    return shifted(recording, drift(len(recording), 60, size, 1, seed))


def unit(vector):
    return vector / np.linalg.norm(vector, axis=-1, keepdims=True)


def wandering(corners, speed, wander, seed, start=0.0, rate=10.0):
    """Through `corners`, which are rounded over a second, on a line that wanders."""
    sharp = polyline(corners, speed, rate)
    line = gaussian_filter1d(sharp.positions, rate / 2, axis=0, mode="nearest")
    noise = gaussian_filter1d(np.random.default_rng(seed).normal(size=line.shape), 3 * rate, axis=0)
    return Recording.from_arrays(start + sharp.t, line + wander * noise / noise.std())
