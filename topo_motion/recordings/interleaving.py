"""Several vehicles or publishers whose rows take turns in one recording, with no id.

Such a row lies far from the row before it, and near to an earlier one. Following those nearest
earlier rows gives each source's own trail.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from topo_motion.arrays import Array, dots, lengths, metres, roots
from topo_motion.errors import InputError
from topo_motion.recordings.recording import Recording

_WINDOW = 256  # rows that are judged together
_MIN_ROWS = 32  # in fewer, a few thrown fixes would look like a pattern
_MAX_WINDOWS = 64  # that are examined, evenly spread, so that the cost is bounded
_SAMPLE = 2000  # rows that show the size of the course
_MAX_SOURCES = 32  # rows searched for a source's previous one
_TRAIL = 6  # steps over which a source's pace is measured
_SHARE = 0.25  # of a window's moving rows; 10% of thrown fixes stay well below it
_APART = 3.0  # own steps between two sources that can be told apart
_STRAIGHT = 0.8  # a trail's chord over its length, which noise does not reach
_NEARBY = 0.15  # of the course's size: a localiser's second opinion, not another vehicle
_STEADY = 0.25  # the most that a constant offset varies, as a share of itself
_BRIEF, _THROUGHOUT = 0.1, 0.9  # shares of the recording
_LONGEST_STEP, _USUAL_STEPS = 2.0, 0.95  # one source steps at most twice that quantile of its steps
_TOP_SPEED = 340.0  # m/s; rows that hop faster than sound are of no one vehicle


@dataclass(frozen=True)
class _Window:
    """A window in which sources take turns, and the hops (m, k) from one source to the next."""

    hops: Array
    too_many: bool = False

    @property
    def distance(self) -> float:
        return float(np.median(lengths(self.hops)))

    @property
    def keeps_distance(self) -> bool:
        return _is_steady(lengths(self.hops)[:, None])

    @property
    def keeps_offset(self) -> bool:
        return _is_steady(np.abs(self.hops))


def separate_sources(
    recording: Recording, remedy: str = "give each its own topic", *, whole_log: bool = True
) -> Recording:
    """`recording`, with `ids` if several sources take turns in it and never come near each other.

    If they cannot be told apart, a brief spell of them is dropped, and a long one is an InputError
    that ends with `remedy`. A spell of flicker between nearby poses is left for cleaning. Pass
    `whole_log=False` for a chunk of live samples, which such a spell may fill.
    """
    if recording.ids is not None:
        return recording
    spells, share = _interleaved_windows(recording)
    if not spells:
        return recording
    nearby = _nearby(recording)
    if not (whole_log and share >= _THROUGHOUT):
        found = len(spells)
        spells = [s for s in spells if s.distance > nearby or not s.keeps_distance]
        share *= len(spells) / found
    if not spells:
        return recording
    # At a constant offset they are two opinions of one vehicle, and one of them is wrong.
    if not all(spell.keeps_offset for spell in spells) and not any(s.too_many for s in spells):
        ids = _follow_sources(recording.positions)
        separated = replace(recording, ids=ids)
        if ids is not None and not any(
            _interleaved_windows(part)[0] for part in separated.by_vehicle()
        ):
            note = f"separated {ids.max() + 1} vehicles or publishers whose rows take turns"
            return replace(separated, notes=(*recording.notes, note))
    if share < _BRIEF:
        mixed = np.concatenate(
            [rows for rows in _zigzags(recording) if _interleaving_in(recording, rows)]
        )
        kept = recording.take(np.delete(np.arange(len(recording)), mixed))
        return kept.with_dropped({"of several sources": len(mixed)})
    distance = metres(float(np.median([spell.distance for spell in spells])))
    raise InputError(
        f"the positions hop between several sources about {distance} apart, such as vehicles or "
        f"publishers, which cannot be told apart; {remedy}"
    )


def _nearby(recording: Recording) -> float:
    """The distance that is small beside the course."""
    some = recording.positions[:: len(recording) // _SAMPLE + 1]
    return _NEARBY * float(np.linalg.norm(np.ptp(np.quantile(some, [0.02, 0.98], axis=0), axis=0)))


def _zigzags(recording: Recording) -> list[Array]:
    """The rows of each window in which the path often turns back: a cheap first test."""
    count = len(recording)
    if count < _MIN_ROWS:
        return []
    steps = np.diff(recording.positions, axis=0)
    reverses = dots(steps[1:], steps[:-1]) < 0
    # Vehicles that are listed in their order along a road never turn back, but share a stamp.
    simultaneous = recording.t[2:] == recording.t[1:-1]
    starts = np.linspace(0, count, max(count // _WINDOW, 1) + 1).astype(int)
    odd, moves = (
        np.add.reduceat(flags, starts[:-1], dtype=int)
        for flags in (reverses | simultaneous, dots(steps, steps) > 0)
    )
    return [np.arange(starts[n], starts[n + 1]) for n in np.flatnonzero(odd > _SHARE * moves)]


def _interleaved_windows(recording: Recording) -> tuple[list[_Window], float]:
    """The spells in a sample of the windows, and the share of the recording that they stand for."""
    windows = _zigzags(recording)
    some = windows[:: len(windows) // (_MAX_WINDOWS + 1) + 1]
    spells = [spell for rows in some if (spell := _interleaving_in(recording, rows))]
    return spells, sum(map(len, windows)) / max(len(recording), 1) * len(spells) / max(len(some), 1)


def _interleaving_in(recording: Recording, rows: Array) -> _Window | None:
    positions = recording.positions[rows]
    hops = np.diff(positions, axis=0, prepend=positions[:1])
    hop = lengths(hops)
    previous, step = _nearest_earlier(positions)
    origin, length, stalled = np.arange(len(rows)), np.zeros(len(rows)), np.zeros(len(rows), bool)
    for _ in range(_TRAIL):
        length += step[origin]
        stalled |= step[origin] == 0
        origin = previous[origin]
    straight = ~stalled & (lengths(positions - positions[origin]) > _STRAIGHT * length)
    # A trail that is not straight may be noise at rest, so it needs a far wider margin.
    margin = _APART * np.where(straight, length / _TRAIL, length)
    moving = (origin > 0) & (length > 0)
    # The row before must be on a trail of its own too, which a thrown fix is not.
    switches = moving & (hop > margin) & (hop > np.roll(np.maximum(margin, _APART * step), 1))
    if np.count_nonzero(switches) > max(_SHARE * np.count_nonzero(moving), _TRAIL):
        return _Window(hops[switches])
    interval = np.ptp(recording.t[rows]) / len(rows) or np.ptp(recording.t) / len(recording)
    too_fast = np.quantile(hop, _SHARE) > _TOP_SPEED * interval > 0
    at_once = np.diff(recording.t[rows]) == 0
    if too_fast or (at_once.mean() > 0.5 and np.median(hop[1:][at_once]) > _nearby(recording) > 0):
        return _Window(hops, too_many=True)
    return None


def _nearest_earlier(positions: Array) -> tuple[Array, Array]:
    """For each row, the nearest of the few rows before it, and the distance to that."""
    previous, step = np.zeros(len(positions), int), np.r_[0.0, np.full(len(positions) - 1, np.inf)]
    for lag in range(1, min(_MAX_SOURCES + 1, len(positions))):
        distance = lengths(positions[lag:] - positions[:-lag])
        nearer = np.flatnonzero(distance < step[lag:])
        previous[nearer + lag], step[nearer + lag] = nearer, distance[nearer]
    return previous, step


def _follow_sources(positions: Array) -> Array | None:
    """The source of each row, or None if two of them ever meet or they keep breaking off."""
    rows = np.arange(len(positions))
    steps = _nearest_earlier(positions)[1]
    reach = _LONGEST_STEP * np.quantile(steps[steps > 0], _USUAL_STEPS)
    previous = rows.copy()
    for lag in range(min(_MAX_SOURCES, len(rows) - 1), 0, -1):  # so that the latest one wins
        near = np.flatnonzero(lengths(positions[lag:] - positions[:-lag]) <= reach)
        previous[near + lag] = near
    first = previous == rows
    if np.bincount(previous[~first]).max(initial=0) > 1 or first.sum() > _MAX_SOURCES:
        return None
    return (np.cumsum(first) - 1)[roots(previous)]


def _is_steady(values: Array) -> bool:
    usual = np.median(values, axis=0)
    return bool(np.quantile(lengths(values - usual), 0.75) < _STEADY * np.linalg.norm(usual))
