"""From a recording as it came to the track that was driven."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from topo_motion.arrays import Array, lengths
from topo_motion.compiled import loop
from topo_motion.recordings.cleaning.constants import FEWEST_FIXES, HOLE, LONG_WAIT
from topo_motion.recordings.cleaning.faults import drop_faults
from topo_motion.recordings.cleaning.gaps import find_gaps, long_waits
from topo_motion.recordings.cleaning.progress import driving_strides
from topo_motion.recordings.cleaning.smoothing import limit_velocities
from topo_motion.recordings.cleaning.stamps import order_stamps
from topo_motion.recordings.cleaning.standing import smooth_with_stops
from topo_motion.recordings.cleaning.stretches import (
    Axes,
    Stretches,
    distance,
    runs,
    step_lengths,
    within,
)
from topo_motion.recordings.recording import Recording

_LONGEST_CLOSING = 1.2  # seconds; lap timers cut a log short by up to one fix of a 1 Hz receiver
_IN_LINE = 0.8  # cosine; between the step that closes a lap and the velocity at each of its ends
_SHORTEST_LAP = 8.0  # closing steps; a shorter track is no lap
_SHORTEST_SPELL = 1.0  # seconds; briefer faults are only counted
_MOST_SPELLS = 20  # spells; more would not be read
_SCATTER_SHARE = 0.99  # share of the fixes; `Track.scatter` holds so many
_NOISE_SAMPLES = 5000  # fixes; enough for that quantile
_PER_MEDIAN = 1.2  # standard deviations; between the ratios for noise on one axis and on two
_AGREEMENT = 0.1  # share of the speed; a recorded velocity within it agrees with the positions
_AGREEING = 0.8  # share of the fixes; where fewer agree, the frame or the unit is wrong
_BIAS = 0.02  # share of the speed; more in the mean is a slipping wheel or a wrong radius
_ROUGHEST = 1.2  # ratio; recorded velocities that accelerate more than the estimates are noisier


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
    jitter: float  # their standard deviation round the track, along it too
    dropped: dict[str, int]  # by reason, the reader's included
    gaps: int
    notes: tuple[str, ...]
    tick: float  # the usual seconds between the recording's fixes; 0 for an empty track
    spells: tuple[Spell, ...] = ()  # the longest, in order of time

    @cached_property
    def steps(self) -> Array:
        """The distance driven from each fix to the next: zero across a gap."""
        return step_lengths(self.positions) * self.joined

    def closed(self) -> Track:
        """The track led back to its first fix if that lies just ahead, as in a log of one lap."""
        gap = math.dist(self.positions[0], self.positions[-1]) if len(self.t) else 0.0
        if _SHORTEST_LAP * gap >= self.steps.sum():
            return self
        ends, hop = self.velocities[[0, -1]], self.positions[0] - self.positions[-1]
        if not (speeds := lengths(ends)).all():
            return self
        wait = gap / speeds.mean()
        near = wait < max(_LONGEST_CLOSING, LONG_WAIT * (self.t[-1] - self.t[-2]))
        if not (near and (ends @ hop > _IN_LINE * gap * speeds).all()):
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
    """Drop faults, split at gaps and jumps, smooth, and estimate velocities."""
    fixes = Stretches(recording.t, recording.positions)
    fixes.dropped.update(recording.dropped)
    order_stamps(fixes)
    gaps = _split_and_drop(fixes) if len(fixes) >= FEWEST_FIXES else 0
    _drop_isolated(fixes)
    positions, velocities, tick = fixes.positions, fixes.positions.copy(), fixes.tick
    if len(fixes):
        positions, velocities = smooth_with_stops(fixes, driving_strides(fixes))
    scatter, jitter, notes = 0.0, 0.0, recording.notes
    if len(fixes):
        scatter, jitter = _noise(fixes.axes, recording.positions, fixes.rows, positions, velocities)
        if recording.velocities is not None:
            notes += _use_recorded(recording.velocities[fixes.rows], velocities)
        limit_velocities(fixes.axes, fixes.waits, positions, fixes.joined, velocities)
    return Track(
        fixes.t,
        positions,
        velocities,
        fixes.joined,
        fixes.rows,
        scatter,
        jitter,
        fixes.dropped,
        gaps,
        notes,
        tick if len(fixes) else 0.0,
        _spells(fixes, positions),
    )


def _split_and_drop(fixes: Stretches) -> int:
    """Split at gaps, and drop the faults of position. Returns the number of gaps."""
    long = long_waits(fixes)
    gaps = find_gaps(fixes, long)
    fixes.joined &= ~gaps
    t = fixes.t
    drop_faults(fixes, fixes.joined & ~long)
    if 1 < len(fixes) < len(t):
        holes = np.diff(t.searchsorted(fixes.t)) > 1
        fixes.joined &= ~find_gaps(fixes, holes & long_waits(fixes, HOLE))
        # Nothing can check the one fix beyond a hole at the end of a stretch.
        inner = np.r_[False, fixes.joined, False]
        fixes.joined &= ~holes | (inner[2:] & inner[:-2])
    return int(np.count_nonzero(gaps))


def _drop_isolated(fixes: Stretches) -> None:
    if len(fixes) >= FEWEST_FIXES and np.count_nonzero(fixes.joined) == len(fixes.joined):
        return
    starts, stops = runs(fixes.joined)
    enough = stops + 1 - starts >= FEWEST_FIXES
    isolated = ~within(starts[enough], stops[enough] + 1, len(fixes))
    # One position that is repeated throughout has become two fixes by now.
    still = np.r_[False, fixes.joined & (fixes.steps == 0), False]
    standing = isolated & (still[1:] | still[:-1])[: len(fixes)]
    fixes.drop(standing, "standing")
    fixes.drop_fault(isolated[~standing], "isolated fix")


def _spells(fixes: Stretches, positions: Array) -> tuple[Spell, ...]:
    """The longest runs of faulty fixes, each under the reason that most of its fixes have."""
    if not fixes.faults:
        return ()
    times, places, reasons = zip(*fixes.faults, strict=True)
    t = np.concatenate(times)
    order = np.argsort(t, kind="stable")
    t, kinds = t[order], np.repeat(np.arange(len(times)), [len(each) for each in times])[order]
    following = fixes.t.searchsorted(t)  # the next fix that was kept
    starts, stops = runs(following[1:] == following[:-1])
    seconds = t[stops] - t[starts]
    longest = np.sort(np.argsort(-seconds, kind="stable")[:_MOST_SPELLS])
    spells = []
    for n in longest[seconds[longest] >= _SHORTEST_SPELL]:
        first, last = starts[n], stops[n]
        left = positions[max(following[first] - 1, 0)] if len(fixes) else places[kinds[first]][0]
        reason = reasons[np.bincount(kinds[first : last + 1]).argmax()]
        spells.append(Spell(float(t[first]), float(t[last]), tuple(left.tolist()), reason))
    return tuple(spells)


def _noise(axes: Axes, raw: Array, rows: Array, x: Array, v: Array) -> tuple[float, float]:
    """The scatter and the jitter of the `raw` fixes."""
    stride = 1 + len(rows) // _NOISE_SAMPLES
    across, whole = misses = np.empty((2, len(rows[::stride])))
    _misses(axes, np.require(raw, float, ["C", "W"]), rows, stride, x, v, across, whole)
    misses.sort()
    scatter, median = across[int(_SCATTER_SHARE * len(across))], whole[len(whole) // 2]
    return float(scatter), _PER_MEDIAN * float(median)


@loop
def _misses(
    axes: Axes, raw: Array, rows: Array, stride: int, x: Array, v: Array, across: Array,
    whole: Array,
) -> None:  # fmt: skip
    for n in range(len(whole)):
        i, along, speed = n * stride, 0.0, 0.0
        for axis in range(len(axes)):
            along += (raw[rows[i], axis] - x[i, axis]) * v[i, axis]
            speed += v[i, axis] ** 2
        whole[n] = distance(axes, raw, rows[i], x, i)
        across[n] = math.sqrt(max(whole[n] ** 2 - along**2 / speed, 0.0)) if speed else 0.0


def _use_recorded(recorded: Array, velocities: Array) -> tuple[str, ...]:
    """Take the recorded velocities that match the positions; none if their frame or unit is off.

    Returns a note for the user in that case.
    """
    speeds = lengths(velocities)
    close = lengths(recorded - velocities) < _AGREEMENT * speeds
    total = speeds @ close
    agree = np.count_nonzero(close) >= _AGREEING * np.count_nonzero(speeds)
    if not agree or abs(lengths(recorded[close]).sum() - total) > _BIAS * total:
        return ("the recorded velocities disagree with the positions, and were not used",)
    mixed = np.where(close[:, None], recorded, velocities)
    rough, smooth = (np.square(step_lengths(each)).sum() for each in (mixed, velocities))
    if rough <= _ROUGHEST**2 * smooth:
        velocities[:] = mixed
    return ()
