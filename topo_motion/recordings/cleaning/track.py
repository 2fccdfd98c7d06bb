"""From a recording as it came to the track that was driven."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from topo_motion.arrays import Array, directions, lengths
from topo_motion.recordings.cleaning.faults import drop_bursts, drop_spikes
from topo_motion.recordings.cleaning.smoothing import smooth
from topo_motion.recordings.cleaning.stamps import find_gaps, gap_limits, order_stamps
from topo_motion.recordings.cleaning.standing import find_standing, keep_stops
from topo_motion.recordings.cleaning.stretches import Stretches
from topo_motion.recordings.recording import Recording

_SHORTEST_STRETCH = 5  # fixes
_LONGEST_CLOSING = 1.2  # seconds
_FARTHEST = 1e15  # loggers write the largest float for "unknown"


@dataclass(frozen=True)
class Spell:
    """A second or more of a recording that was dropped as faulty."""

    start: float  # seconds, on the track's clock
    end: float
    position: tuple[float, ...]  # where the good driving was left
    reason: str  # as in `Track.dropped`


@dataclass(frozen=True)
class Track:
    """Smoothed fixes of one vehicle. It is empty if nothing was driven.

    A stop is two fixes in one place with zero velocity: the arrival and the departure.
    """

    t: Array  # (n,), rising; shifted after a restart of the clock
    positions: Array  # (n, k)
    velocities: Array  # (n, k)
    joined: Array  # (n - 1,), whether the step to the next fix was driven
    rows: Array  # (n,), where each fix stands in the recording
    scatter: float  # 99% of the raw fixes lie this near the track, measured across it
    dropped: dict[str, int]  # by reason, the reader's included
    gaps: int
    notes: tuple[str, ...]
    tick: float  # the usual seconds between the recording's fixes; 0 for an empty track
    spells: tuple[Spell, ...] = ()  # the longest, in order of time

    @cached_property
    def steps(self) -> Array:
        """The distance driven from each fix to the next: zero across a gap."""
        return lengths(np.diff(self.positions, axis=0)) * self.joined

    def closed(self) -> Track:
        """The track led back to its first fix if that lies just ahead, as in a log of one lap."""
        hop, ends = self.positions[0] - self.positions[-1], self.velocities[[0, -1]]
        distance = float(np.linalg.norm(hop))
        if not lengths(ends).all():
            return self
        wait = distance / lengths(ends).mean()
        near = wait < max(_LONGEST_CLOSING, 2.5 * (self.t[-1] - self.t[-2]))
        in_line = (directions(ends) @ hop).min() > 0.8 * distance
        if not (near and in_line and 8 * distance < self.steps.sum()):
            return self
        rows = np.r_[np.arange(len(self.t)), 0]
        return replace(
            self,
            t=np.r_[self.t, self.t[-1] + wait],
            positions=self.positions[rows],
            velocities=self.velocities[rows],
            joined=np.r_[self.joined, True],
            rows=self.rows[rows],
        )


def clean_all(recordings: Sequence[Recording]) -> list[Track]:
    """The track of each recording, which holds one vehicle. None depends on the others."""
    return [clean(recording) for recording in recordings]


def clean(recording: Recording) -> Track:
    """Drop what is not driving, split at gaps and jumps, smooth, and estimate velocities."""
    fixes = Stretches(recording.t, recording.positions)
    fixes.dropped.update(recording.dropped)
    fixes.drop(np.abs(fixes.positions).max(axis=1, initial=0) > _FARTHEST, "out of range")
    gaps = _drop_faults(fixes)
    tick = float(np.median(np.diff(fixes.t))) if len(fixes) else 0.0
    smoothed = smooth(fixes) if len(fixes) else None
    velocities, scatter, notes = np.zeros_like(fixes.positions), 0.0, recording.notes
    if smoothed is None:
        fixes.drop(np.ones(len(fixes), bool), "standing")
        velocities = velocities[:0]
    else:
        fixes.positions = smoothed.positions
        standing = find_standing(fixes, lengths(smoothed.velocities))
        velocities = keep_stops(fixes, smoothed.velocities, standing)
    if len(fixes):
        scatter = _scatter(recording.positions, fixes, velocities)
    if recording.velocities is not None and len(fixes):
        recorded = recording.velocities[fixes.rows]
        believed = _agreeing(recorded, velocities)
        velocities[believed] = recorded[believed]
        if not believed.any():
            notes += ("the recorded velocities disagree with the positions, and were not used",)
    dropped = dict(fixes.dropped)
    return Track(
        fixes.t,
        fixes.positions,
        velocities,
        fixes.joined,
        fixes.rows,
        scatter,
        dropped,
        gaps,
        notes,
        tick if len(fixes) else 0.0,
    )


def _drop_faults(fixes: Stretches) -> int:
    """Returns the number of gaps in the recording."""
    gaps = 0
    if len(fixes) >= _SHORTEST_STRETCH:
        order_stamps(fixes)
    if len(fixes) >= _SHORTEST_STRETCH:
        limits = gap_limits(fixes)
        waited = find_gaps(fixes, *limits)
        gaps = int(np.count_nonzero(waited & (np.diff(fixes.rows) == 1)))
        fixes.split(waited)
        habit = drop_bursts(fixes)
        fixes.split(find_gaps(fixes, *limits))
        drop_spikes(fixes, habit)
        fixes.split(find_gaps(fixes, *limits))
    counts = np.diff(fixes.bounds)
    fixes.drop(np.repeat(counts < _SHORTEST_STRETCH, counts), "isolated fix")
    return gaps


def _scatter(raw: Array, fixes: Stretches, velocities: Array) -> float:
    some = slice(None, None, 1 + len(fixes) // 5000)
    misses, headings = raw[fixes.rows[some]] - fixes.positions[some], directions(velocities[some])
    along = np.einsum("ij,ij->i", misses, headings)
    return float(np.quantile(lengths(misses - along[:, None] * headings), 0.99))


def _agreeing(recorded: Array, estimated: Array) -> Array:
    """Where recorded velocities match the positions; nowhere if their frame or unit is off."""
    speeds = lengths(estimated)
    close = lengths(recorded - estimated) < 0.1 * speeds
    if close.mean() < 0.8 or abs(lengths(recorded[close]).sum() / speeds[close].sum() - 1) > 0.02:
        return np.zeros(len(speeds), bool)
    return close
