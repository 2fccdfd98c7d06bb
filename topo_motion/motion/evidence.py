"""What was driven: short pieces of cleaned track, which no inference ever changes.

Each piece has a priority, a hash of its fixes, by which busy places are thinned.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from topo_motion.arrays import Array, bounds_of, hashed, kd_tree, lengths, ragged_range, roots
from topo_motion.compiled import loop
from topo_motion.motion.passes import Passes, hermite
from topo_motion.motion.thinning import sampling_weights
from topo_motion.recordings.cleaning.track import Track

DAY = 86_400.0  # seconds
_PIECE = 32.0  # seconds; long enough to show what came next
_POSITION_ERROR = 0.005  # seconds of driving, a tenth of the least radius
_VELOCITY_ERROR = 0.02  # of the speed, about the noise of a good receiver
_CRAWL = 0.25  # of a piece's top speed; slower driving is kept to the same error as this
_LINK = 0.5  # seconds of driving by which two cleanings of one fix may differ
# The columns of `Evidence.pieces`.
ROWS, PRIORITY, LOG, SCATTER, JITTER, TICK = range(6)


@dataclass(frozen=True, eq=False)
class Evidence:
    """Pieces in order of priority. One that follows another starts with that one's last state."""

    states: Array  # (n, 1 + 2k): time, position and velocity
    #: (p, 6): its number of states; its priority, from 0 to 1; a number shared by the pieces of
    #: one vehicle's log; the metres by which the raw fixes scatter across the track, and by which
    #: they jitter; the seconds between them
    pieces: Array

    def __len__(self) -> int:
        return len(self.pieces)

    def __reduce__(self) -> tuple:
        return Evidence, (self.states, self.pieces)  # without what is cached

    @property
    def dimension(self) -> int:
        return self.states.shape[1] // 2

    @property
    def moves(self) -> bool:
        return bool(len(self) and self.passes.steps.any())

    @classmethod
    def checked(cls, states: Array, pieces: Array) -> Evidence:
        """From a file. Compiled loops trust the arrays, so a ValueError refuses bad ones."""
        states, pieces = (np.array(each, np.float64, order="C") for each in (states, pieces))
        (count, width), (_, columns) = states.shape, pieces.shape
        shaped = width > 1 and width % 2 and columns == TICK + 1 and np.isfinite(states).all()
        if not (shaped and pieces[:, ROWS].sum() == count and (pieces[:, ROWS] > 1).all()):
            raise ValueError("not a table of passes")
        return cls(states, pieces)

    @classmethod
    def of(cls, tracks: Sequence[Track], recorded: Sequence[Array]) -> Evidence:
        """Cut `tracks` into pieces, and leave out the fixes that a curve through the rest gives.

        The `recorded` positions name the pieces, as they are the same in every copy of a log.
        """
        t, x, v = (
            np.concatenate([getattr(track, name) for track in tracks])
            for name in ("t", "positions", "velocities")
        )
        sizes = [len(track.t) for track in tracks]
        joined = np.concatenate([np.append(k.joined, False)[: len(k.t)] for k in tracks])
        # Label each step by its piece; a piece holds its steps' rows and one more.
        steps = np.flatnonzero(joined)
        blocks = np.floor(t[steps] / _PIECE)
        new = (np.diff(steps, prepend=-2) > 1) | (np.diff(blocks, prepend=np.nan) != 0)
        firsts, lasts = steps[new], steps[np.roll(new, -1)] + 1
        kept = np.zeros(len(t), bool)
        stack = np.empty((64, 2), np.int64)  # a piece is halved at most once for each bit
        _simplify(t, x, v, lengths(v), firsts, lasts, stack, kept)
        rows, rank = np.flatnonzero(kept), np.cumsum(kept) - 1
        counts = rank[lasts] - rank[firsts] + 1
        piece, place = ragged_range(counts)
        rows = rows[rank[firsts][piece] + place]
        raw = [each.take(k.rows, axis=0) for each, k in zip(recorded, tracks, strict=True)]
        priority = priorities(t, np.concatenate(raw), firsts, lasts)
        track = np.searchsorted(np.cumsum(sizes), firsts, "right")
        quality = np.array([(k.scatter, k.jitter, k.tick) for k in tracks])[track]
        pieces = np.column_stack(
            [counts, priority, priority[np.searchsorted(track, track)], quality]
        )
        return cls(np.column_stack([t[rows], x[rows], v[rows]]), pieces)

    @classmethod
    def union(cls, parts: Sequence[Evidence], forget_after: float | None = None) -> Evidence:
        """All the `parts`, each piece once, within the bound on each place."""
        whole = cls(np.vstack([p.states for p in parts]), np.vstack([p.pieces for p in parts]))
        if not len(whole):
            return whole
        # Two cleanings of one piece may differ, and the order of the parts must not choose.
        lasts = whole.states[whole._bounds[1:] - 1]
        order = np.lexsort([whole.pieces[:, LOG], *lasts.T, whole.pieces[:, PRIORITY]])
        order = order[bounds_of(whole.pieces[order, PRIORITY])[:-1]]
        if forget_after is not None:
            order = order[lasts[order, 0] >= lasts[:, 0].max() - forget_after * DAY]
        whole = whole.take(order)
        weights = whole.weights(forget_after)
        kept = whole.take(np.flatnonzero(weights))
        kept._weights[forget_after] = weights[weights > 0]  # which thinning does not change
        return kept

    def take(self, pieces: Array) -> Evidence:
        if np.array_equal(pieces, np.arange(len(self))):
            return self
        piece, place = ragged_range(np.diff(self._bounds)[pieces])
        return Evidence(self.states[self._bounds[pieces][piece] + place], self.pieces[pieces])

    def moved(self, move: Callable[[Array], Array]) -> Evidence:
        """The same in another frame, into which `move` takes positions."""
        t, x, v = self._columns(self.states)
        placed = move(x)
        return Evidence(np.column_stack([t, placed, move(x + v) - placed]), self.pieces)

    def weights(self, forget_after: float | None) -> Array:
        """How many passes each piece stands for; zero if it is among the first of no place."""
        if forget_after not in self._weights:
            own = np.repeat(np.arange(len(self)), np.diff(self._bounds))
            pieces, seconds = (
                Passes(*self._columns(self.states), own, own),
                DAY * (forget_after or 0),
            )
            self._weights[forget_after] = sampling_weights(
                pieces, self.pieces[:, PRIORITY].copy(), seconds
            )
        return self._weights[forget_after]

    @cached_property
    def passes(self) -> Passes:
        """The pieces joined into runs, those of one log together and in order of time."""
        t, x, v = self._columns(self.states)
        firsts, lasts = self._bounds[:-1], self._bounds[1:] - 1
        moments = np.unique(t[np.r_[firsts, lasts]], return_inverse=True)[1].reshape(2, -1)
        reach = _LINK * lengths(v[firsts]) + self.pieces[:, SCATTER]
        apart = 2 * reach.max() + 1  # so that only equal times match
        starts, ends = (
            np.c_[apart * m, x[r]] for m, r in zip(moments, (firsts, lasts), strict=True)
        )
        distance, before = kd_tree(ends).query(starts, distance_upper_bound=apart)
        after = kd_tree(starts).query(ends, distance_upper_bound=apart)[1]
        own = np.arange(len(self))
        follows = (distance <= reach) & (after[np.minimum(before, len(self) - 1)] == own)
        head = roots(np.where(follows, before, own))
        order = np.lexsort([t[firsts], head, t[firsts][head], self.pieces[head, LOG]])
        is_last = np.append(~follows[order][1:], True)
        piece, place = ragged_range(np.diff(self._bounds)[order] - 1 + is_last)
        rows = firsts[order][piece] + place
        return Passes(t[rows], x[rows], v[rows], np.cumsum(~follows[order])[piece], order[piece])

    @cached_property
    def _bounds(self) -> Array:
        return np.r_[0, np.cumsum(self.pieces[:, ROWS])].astype(np.int64)

    def _columns(self, states: Array) -> tuple[Array, Array, Array]:
        k = self.dimension
        return states[:, 0].copy(), states[:, 1 : 1 + k].copy(), states[:, 1 + k :].copy()

    @cached_property
    def _weights(self) -> dict[float | None, Array]:
        return {}


def priorities(t: Array, positions: Array, firsts: Array, lasts: Array) -> Array:
    """From 0 to 1, a hash of all the fixes of each piece: many logs start with the same one."""
    sums = np.cumsum(hashes := hashed(t, *positions.T))
    return ((sums[lasts] - sums[firsts] + hashes[firsts]) >> np.uint64(11)) / 2.0**53


@loop
def _simplify(
    t: Array, x: Array, v: Array, speeds: Array, firsts: Array, lasts: Array, stack: Array,
    kept: Array,
) -> None:  # fmt: skip
    """Halve each piece until the curve between the ends of each part is true to its fixes."""
    for piece in range(len(firsts)):
        stack[0, 0], stack[0, 1], depth, crawl = firsts[piece], lasts[piece], 1, 0.0
        for i in range(firsts[piece], lasts[piece] + 1):
            crawl = max(crawl, _CRAWL * speeds[i])
        while depth:
            depth -= 1
            a, b = stack[depth, 0], stack[depth, 1]
            kept[a] = kept[b] = True
            wait = t[b] - t[a]
            for i in range(a + 1, b):
                missed = slipped = 0.0
                for axis in range(x.shape[1]):
                    mean = (x[b, axis] - x[a, axis]) / wait
                    way, velocity = hermite(v[a, axis], v[b, axis], mean, (t[i] - t[a]) / wait)
                    missed += (x[a, axis] + wait * way - x[i, axis]) ** 2
                    slipped += (velocity - v[i, axis]) ** 2
                error = max(missed / _POSITION_ERROR**2, slipped / _VELOCITY_ERROR**2)
                if error > max(speeds[i], crawl) ** 2 or speeds[i] == 0:
                    stack[depth, 1], stack[depth + 1, 0] = (a + b) // 2, (a + b) // 2
                    stack[depth + 1, 1], depth = b, depth + 2
                    break
