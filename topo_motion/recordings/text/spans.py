"""Reading many short spans of one buffer at once."""

from __future__ import annotations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from topo_motion.arrays import Array

_PADDING = 256  # bytes; the widest span
_LONGEST_NUMBER = 24  # characters; a float64 resolves fewer digits


class Spans:
    """Bytes whose spans are read in bulk. Anything past the end reads as zeros."""

    def __init__(self, data: bytes) -> None:
        self.size = len(data)
        self.bytes = np.frombuffer(data + bytes(_PADDING), dtype=np.uint8)

    def rows(self, starts: Array, width: int) -> Array:
        """The `width` bytes at each start, (n, width)."""
        return sliding_window_view(self.bytes, width)[np.minimum(starts, self.size)]

    def strings(self, starts: Array, lengths: Array) -> Array:
        width = int(np.clip(lengths.max(initial=0), 1, _PADDING))
        rows = self.rows(starts, width) * (np.arange(width) < lengths[:, None])
        return rows.view(f"S{width}")[:, 0]

    def decimals(self, starts: Array, lengths: Array) -> Array:
        """The plain decimal number in each span, or NaN."""
        width = int(np.clip(lengths.max(initial=0), 1, _LONGEST_NUMBER))
        columns = np.ascontiguousarray(self.rows(starts, width).T)
        negative = columns[0] == ord("-")
        value, divisor = np.zeros(len(starts)), np.ones(len(starts))
        digits, points = np.zeros((2, len(starts)), dtype=np.uint8)
        for place, column in enumerate(columns):
            inside, digit = place < lengths, column - np.uint8(ord("0"))
            is_digit = inside & (digit < 10)
            value = np.where(is_digit, 10 * value + digit, value)
            np.multiply(divisor, 10, out=divisor, where=is_digit & (points > 0))
            digits += is_digit
            points += inside & (column == ord("."))
        sound = (digits > 0) & (points < 2) & (digits + points + negative == lengths)
        return np.where(sound, np.where(negative, -value, value) / divisor, np.nan)
