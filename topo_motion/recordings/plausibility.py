"""Numbers that would be misread: degrees as metres, scaled angles, or axes that are not level."""

from __future__ import annotations

import math
import shlex

import numpy as np

from topo_motion.arrays import Array, lengths
from topo_motion.errors import ReadError
from topo_motion.recordings.fixes import Axes, Fixes
from topo_motion.recordings.recording import Recording
from topo_motion.recordings.units import ANGLES, METRES_A_DEGREE, from_ddmm

_SAMPLE = 10_000  # rows that are enough for a quantile
_SLOWEST, _FASTEST = 0.01, 340.0  # m/s, of what carries a receiver
_STRIDE = 5  # rows over which a speed is measured, so that noise adds little
_COHERENT = 3.0  # strides across the driving; noise at rest spans two
_COMPACT = 20.0  # a course in degrees lies this many of its sizes from (0, 0)
_NEAR_NULL_ISLAND = 0.1  # degrees; simulators with no datum drive here
_EARTH_RADII = 6.35e6, 6.40e6  # metres, from below the poles to above the equator
_HIGHEST = 20_000.0  # metres; no height of driving or flight is more
_CHORDS = 100  # of the path, long enough to average noise away
_STEEP_SHARE = 0.1  # of the distance, climbed at over 45°, which no ground vehicle does
_FLAT = 0.2  # the most that a ground plane's roughness is of its size
_NARROWEST = 0.1  # a course's width over its length, below which z may be only noise


def require_degrees(places: Array, axes: Axes) -> None:
    """Refuse latitudes and longitudes (n, 2) that are in another unit, and say what each gives."""
    places = _sample(places)
    if not len(places):
        return
    lat, lon = middle = np.median(places, axis=0)
    readings = {"ddmm": from_ddmm(middle)} if (np.abs(middle) % 100 < 60).all() else {}
    if _on_earth(middle):
        # As degrees, every pair of radians lies in the open sea off West Africa.
        at_sea = abs(lat) <= math.pi / 2 and abs(lon) <= math.pi
        if axes.has_unit or not at_sea or np.abs(middle).max() < _NEAR_NULL_ISLAND:
            return
        readings = {"rad": np.degrees(middle), "deg": middle}
    else:
        for unit in ("degE7", "semicircles", "degE6"):
            readings[unit] = middle * ANGLES[unit.lower()]
    a, b = axes.titles[:2]
    choices = [
        f"{_flag(axes, f'lat={a}[{unit}],lon={b}[{unit}]')} for {place[0]:.3f}°, {place[1]:.3f}°"
        for unit, place in readings.items()
        if _on_earth(place) and np.abs(place).max() >= _NEAR_NULL_ISLAND
    ]
    if abs(lat) > 90 and _on_earth(middle[::-1]):
        choices = [f"{_flag(axes, f'lat={b},lon={a}')} if they are swapped", *choices]
    raise ReadError(
        f"{a} = {lat:g}, {b} = {lon:g} are not degrees of a place where one drives; pass "
        + ", or ".join([*choices, f"{_flag(axes, f'x={a},y={b}')} for metres"])
    )


def require_metres(recording: Recording, fixes: Fixes) -> None:
    """Refuse x and y that are angles of the Earth and move at a vehicle's speed only as such."""
    axes = fixes.axes
    if fixes.geodetic or axes is None or axes.named or axes.has_unit:
        return
    places = _sample(recording.positions[:, :2])
    if not len(places):
        return
    low, middle, high = np.quantile(places, [0.05, 0.5, 0.95], axis=0)
    extent, offset = np.max(high - low), np.abs(middle).max()
    if not (_on_earth(middle) or _on_earth(middle[::-1])) or offset < max(extent, 1.0):
        return
    steps, seconds = _strides(recording)
    if not len(steps) or extent < _COHERENT * np.median(steps):
        return
    speed = METRES_A_DEGREE * np.quantile(steps / seconds, 0.9)
    # A unit of time that was inferred from the speed in metres says nothing about degrees.
    unsure = fixes.time_unit_guessed and _COMPACT * extent < offset
    if speed > _SLOWEST and (speed < _FASTEST or unsure):
        a, b = axes.titles[:2]
        orders = [(a, b)] * _on_earth(middle) + [(b, a)] * _on_earth(middle[::-1])
        choices = " or ".join(_flag(axes, f"lat={lat},lon={lon}") for lat, lon in orders)
        raise ReadError(
            f"{a} = {middle[0]:g} and {b} = {middle[1]:g} look like degrees; say which is which "
            f"with {choices}, or pass {_flag(axes, f'x={a},y={b}')} for metres"
        )


def require_level(fixes: Fixes) -> None:
    """Refuse to drop z from driving whose ground is the plane of x and z, as a camera's is."""
    axes = fixes.axes
    if fixes.geodetic or axes is None or axes.named or len(axes.titles) < 3:
        return
    points = _sample(fixes.coordinates)
    if len(points) < _STRIDE:
        return
    points = np.clip(points, *np.quantile(points, [0.01, 0.99], axis=0))
    chords = np.diff(points[:: len(points) // _CHORDS + 1], axis=0)
    distance, steep = lengths(chords), np.abs(chords[:, 2]) > lengths(chords[:, :2])
    x, y, z = (points - points.mean(axis=0)).T
    if distance[steep].sum() <= _STEEP_SHARE * distance.sum() or z.std() < _NARROWEST * x.std():
        return
    ground = np.column_stack([x, z])
    slopes = np.linalg.lstsq(ground, y, rcond=_NARROWEST)[0]
    if np.linalg.norm(slopes) < 1 and np.std(y - ground @ slopes) < _FLAT * z.std():
        a, b, c = axes.titles
        raise ReadError(
            f"the driving lies in the plane of {a} and {c}, as in camera axes; pass "
            f"{_flag(axes, f'x={a},y={c}')} if {b} points down, {_flag(axes, f'x={a},y=-{c}')} "
            f"if it points up, or {_flag(axes, f'x={a},y={b}')} if {c} is the height"
        )


def is_earth_centred(fixes: Fixes) -> bool:
    """Whether x, y and z are ECEF, whose ground is tilted by the latitude."""
    points = _sample(fixes.coordinates)
    if fixes.geodetic or not len(points):
        return False
    middle = np.median(points, axis=0)
    is_height = abs(middle[2]) < _HIGHEST  # as beside a UTM northing of the same size
    return bool(_EARTH_RADII[0] < np.linalg.norm(middle) < _EARTH_RADII[1] and not is_height)


def _sample(points: Array) -> Array:
    """Some rows that are finite and not all zero."""
    some = points[:: len(points) // _SAMPLE + 1]
    return some[np.isfinite(some).all(axis=1) & some.any(axis=1)]


def _strides(recording: Recording) -> tuple[Array, Array]:
    """The length and the seconds of moves over a few rows of one vehicle."""
    ids = np.zeros(len(recording)) if recording.ids is None else recording.ids
    order = np.argsort(ids, kind="stable")
    first, last = (
        rows[:: len(order) // _SAMPLE + 1] for rows in (order[:-_STRIDE], order[_STRIDE:])
    )
    steps = lengths(recording.positions[last, :2] - recording.positions[first, :2])
    seconds = recording.t[last] - recording.t[first]
    moves = (ids[first] == ids[last]) & (steps > 0) & (seconds > 0)
    return steps[moves], seconds[moves]


def _on_earth(place: Array) -> bool:
    return bool(abs(place[0]) <= 90 and abs(place[1]) <= 360)


def _flag(axes: Axes, value: str) -> str:
    return f"{axes.option} {shlex.quote(value)}"
