"""NMEA 0183: the sentences RMC, GGA, GNS and GLL of any talker."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from topo_motion.arrays import Array
from topo_motion.recordings.fixes import NO_FIX, Fixes, from_course, from_ddmm
from topo_motion.recordings.spans import Spans
from topo_motion.recordings.text.clocks import across_midnight, from_hhmmss
from topo_motion.recordings.text.columns import SPEEDS

_BLOCK = 1 << 21
_COLUMNS = _TIME, _LAT, _LON, _VOID, _ALTITUDE, _SPEED, _COURSE, _DATE = range(8)
# The field of the latitude, of the status with its letters for "no fix", and of the others.
_SENTENCES = {
    b"RMC": (3, 2, b"V", {_TIME: 1, _SPEED: 7, _COURSE: 8, _DATE: 9}),
    b"GGA": (2, 6, b"0", {_TIME: 1, _ALTITUDE: 9}),
    b"GNS": (2, 6, b"N", {_TIME: 1, _ALTITUDE: 9}),
    b"GLL": (1, 6, b"V", {_TIME: 5}),
}
_HEX = np.full(256, 256)
_HEX[list(b"0123456789ABCDEFabcdef")] = [*range(16), *range(10, 16)]


def read_nmea(path: Path) -> Fixes:
    blocks, rest = [], b""
    with path.open("rb") as stream:
        while block := stream.read(_BLOCK):
            whole, dollar, tail = (rest + block).rpartition(b"$")
            blocks.append(_sentences(whole))
            rest = dollar + tail[:_BLOCK] if dollar else b""
    blocks.append(_sentences(rest))
    rows, checked, bare = (np.concatenate(part) for part in zip(*blocks, strict=True))
    sound = checked if checked.any() else bare  # a few loggers write no checksum at all
    instants = _merged(rows[sound])
    fixes = Fixes(
        across_midnight(from_hhmmss(instants[:, _TIME]), _days(instants[:, _DATE])),
        instants[:, [_LAT, _LON, _ALTITUDE]],
        True,
        "NMEA",
        from_course(SPEEDS["kn"] * instants[:, _SPEED], instants[:, _COURSE]),
        dropped={"bad checksum": int(np.count_nonzero(~sound))},
    )
    return fixes.without(instants[:, _VOID] == 1, NO_FIX)


def _sentences(block: bytes) -> tuple[Array, Array, Array]:
    """A row for each position sentence, whether its checksum is right, and whether it has none."""
    spans = Spans(block + b"\n")
    data = spans.bytes[: spans.size]
    marks = np.flatnonzero((data <= ord("*")) & (data != ord(" ")))  # "$", "*" and line ends
    opening = np.flatnonzero(data[marks] == ord("$"))
    starts, ends = marks[opening], marks[opening + 1]
    kinds = spans.strings(starts + 3, np.full(len(starts), 3))
    wanted = np.isin(kinds, list(_SENTENCES)) & (data[starts + 1] != ord("P"))  # proprietary
    starts, ends, kinds = starts[wanted], ends[wanted], kinds[wanted]
    parity, starred = np.bitwise_xor.accumulate(data), data[ends] == ord("*")
    checked = starred & (
        parity[ends - 1] ^ parity[starts] == _HEX[spans.rows(ends + 1, 2)] @ [16, 1]
    )

    commas = np.r_[np.flatnonzero(data == ord(",")), [len(data)] * 16]
    rows = np.full((len(starts), len(_COLUMNS)), np.nan)
    for kind, (lat, status, void, others) in _SENTENCES.items():
        own = np.flatnonzero(kinds == kind)
        borders = commas[np.searchsorted(commas, starts[own]) + np.arange(10)[:, None]]
        borders = np.minimum(borders, ends[own])
        first, length = borders[:-1] + 1, np.diff(borders, axis=0) - 1  # of fields 1 to 9
        letters = spans.bytes[first]
        for column, field in {**others, _LAT: lat, _LON: lat + 2}.items():
            rows[own, column] = spans.decimals(first[field - 1], length[field - 1])
        for column, hemisphere, signs in ((_LAT, lat, b"NS"), (_LON, lat + 2, b"EW")):
            sign = np.select([letters[hemisphere] == letter for letter in signs], [1, -1], np.nan)
            rows[own, column] = sign * from_ddmm(rows[own, column])
        flags = spans.strings(first[status - 1], length[status - 1])
        rows[own, _VOID] = np.isin(flags, [void * count for count in range(1, 7)])
    return rows, checked, ~starred


def _merged(rows: Array) -> Array:
    """One row for each instant, from the sentences that follow each other with one time."""
    if not len(rows):
        return rows
    new = np.r_[True, rows[1:, _TIME] != rows[:-1, _TIME]]
    # Some receivers send several fixes with the same whole second.
    new[1:] |= (np.abs(np.diff(rows[:, _LAT : _LON + 1], axis=0)) > 1e-5).any(axis=1)
    return np.fmax.reduceat(rows, np.flatnonzero(new), axis=0)


def _days(ddmmyy: Array) -> Array:
    known = (ddmmyy >= 10_100) & (ddmmyy <= 311_299)
    day, rest = np.divmod(np.where(known, ddmmyy, 0).astype(np.int64), 10_000)
    months = 12 * ((rest % 100 + 30) % 100) + rest // 100 - 1
    return np.where(known, months.astype("M8[M]").astype("M8[D]").astype(int) + day - 1, np.nan)
