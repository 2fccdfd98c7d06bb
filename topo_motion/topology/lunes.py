"""The few edges of a flag filtration that can change its components or loops.

The lune of an edge is the set of vertices already joined to both its ends when it enters. With an
empty lune the edge joins two components or starts a loop. With a connected one it does nothing to
either. Only a lune in several pieces can end a loop. Sets of vertices are rows of bits.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numba.cpython.unsafe import numbers

from topo_motion.arrays import Array
from topo_motion.compiled import in_parallel, inline, loop

_EDGES_PER_THREAD = 100_000
_trailing_zeros: Any = numbers.trailing_zeros


def lune_events(ends: Array, stops: Array) -> Array:
    """Rows (edge, x, y) in order: x and y lie in two pieces of the lune, or are −1 if it is empty.

    No vertex has a neighbour at or after its entry in `stops`.
    """
    vertices = np.arange(len(stops))
    starts = np.searchsorted(stops, vertices, "right")
    # A row spans two steps either way, so that it covers any lune that its vertex is in.
    first, last = starts[starts] >> 6, (stops[stops - 1] + 63) >> 6
    limits = np.cumsum(last - first)
    # For each vertex: where word 0 of its row would be, and the words that hold its neighbours.
    spans = np.column_stack([limits - last, starts >> 6, (stops + 63) >> 6])
    found = {}

    def work(start: int, stop: int, room: int = 0) -> None:
        events = np.empty((max(room, stop - start) + 1, 3), np.int32)
        bits, guesses = np.zeros(limits[-1], np.int64), np.column_stack([vertices, vertices])
        lune, rest = np.empty((2, last[-1]), np.int64)
        count = _sweep(ends[:stop], start, spans, bits, guesses, lune, rest, events)
        found[start] = events[:count]
        if count >= len(events):
            work(start, stop, count)

    in_parallel(work, len(ends), _EDGES_PER_THREAD)
    return np.concatenate([found[start] for start in sorted(found)])


@loop
def _sweep(
    ends: Array, start: int, spans: Array, bits: Array, guesses: Array, lune: Array, rest: Array,
    events: Array,
) -> int:  # fmt: skip
    """Count the events from edge `start` on, and write as many as fit."""
    for a in range(len(spans)):
        bits[spans[a, 0] + (a >> 6)] = 1 << (a & 63)
    count, room = 0, len(events) - 1
    for edge in range(len(ends)):
        a, b = ends[edge, 0], ends[edge, 1]
        row_a, row_b, low, high = spans[a, 0], spans[b, 0], spans[b, 1], spans[a, 2]
        # Usually a vertex that served a slightly shorter edge is joined to the whole lune.
        if edge >= start and not (
            _dominates(bits, spans, row_a, row_b, low, high, guesses[a, 0])
            or _dominates(bits, spans, row_a, row_b, low, high, guesses[b, 1])
        ):
            for w in range(low, high):
                lune[w] = rest[w] = _word(bits, row_a, w) & _word(bits, row_b, w)
            first = other = _member(rest, low, high, np.int64(a + b) >> 1)
            if first >= 0:
                guesses[a, 0] = guesses[b, 1] = first
            while True:
                if first >= 0:
                    other = _remove_piece(bits, spans, low, high, lune, rest, other)
                slot = min(count, room)
                events[slot, 0], events[slot, 1], events[slot, 2] = edge, first, other
                count += (first < 0) | (other >= 0)
                if other < 0:
                    break
        bits[row_a + (b >> 6)] |= 1 << (b & 63)
        bits[row_b + (a >> 6)] |= 1 << (a & 63)
    return count


@inline
def _word(bits: Array, row: int, w: int) -> int:
    return bits[np.uint64(row + w)]  # unsigned, so that numba does not test for a negative index


@inline
def _dominates(
    bits: Array, spans: Array, row_a: int, row_b: int, low: int, high: int, x: int
) -> bool:
    """Whether `x` is in the lune of two rows, and joined to all of it."""
    if not (_word(bits, row_a, x >> 6) & _word(bits, row_b, x >> 6)) >> (x & 63) & 1:
        return False
    row_x, missed = spans[x, 0], 0
    for w in range(low, high):
        missed |= _word(bits, row_a, w) & _word(bits, row_b, w) & ~_word(bits, row_x, w)
    return missed == 0


@loop
def _member(words: Array, low: int, high: int, near: int) -> int:
    """The first vertex of a set from `near` on, or else from the start; −1 if it is empty."""
    later = words[near >> 6] >> (near & 63)
    if later:
        return near + _trailing_zeros(later)
    for step in range((near >> 6) + 1, (near >> 6) + 1 + high - low):
        w = step if step < high else step - (high - low)
        if words[w]:
            return (w << 6) + _trailing_zeros(words[w])
    return -1


@loop
def _remove_piece(
    bits: Array, spans: Array, low: int, high: int, lune: Array, rest: Array, seed: int
) -> int:
    """Take the piece of `lune` that holds `seed` out of `rest`; returns a vertex left, or −1."""
    _remove_row(bits, spans[seed, 0], low, high, rest)
    grown, left = True, -1
    while grown:
        grown, left = False, -1
        for word in range(low, high):
            waiting = rest[word]
            while waiting:
                vertex = (word << 6) + _trailing_zeros(waiting)
                row, touches = spans[vertex, 0], 0
                for w in range(low, high):
                    touches |= _word(bits, row, w) & _word(lune, 0, w) & ~_word(rest, 0, w)
                if touches:
                    grown = True
                    _remove_row(bits, row, low, high, rest)
                else:
                    left = vertex
                waiting &= (waiting - 1) & rest[word]
    return left


@inline
def _remove_row(bits: Array, row: int, low: int, high: int, rest: Array) -> None:
    for w in range(low, high):
        rest[np.uint64(w)] &= ~_word(bits, row, w)
