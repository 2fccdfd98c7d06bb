"""NMEA 0183: the sentences RMC, GGA, GNS and GLL of any talker."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import numpy as np

from topo_motion.arrays import Array
from topo_motion.recordings.fixes import NO_FIX, NOT_MEASURED, Fixes, from_course
from topo_motion.recordings.options import ReadOptions
from topo_motion.recordings.text.clocks import across_midnight, from_hhmmss
from topo_motion.recordings.text.spans import Spans
from topo_motion.recordings.units import SPEEDS, from_ddmm

_BLOCK = 1 << 21  # bytes parsed at a time
_COLUMNS = _TIME, _LAT, _LON, _VOID, _GUESSED, _ALTITUDE, _SPEED, _COURSE, _DATE = range(9)
_FIELDS = 12  # of a sentence, up to the last that is read
_SAME_PLACE = 1e-5  # degrees; sentences of one fix differ by rounding at most


class _Sentence(NamedTuple):
    """The numbers of its fields. `status` and `mode` come with their letters for a bad fix."""

    latitude: int
    status: tuple[int, bytes]  # no fix
    mode: tuple[int, bytes]  # estimated, manual or simulated
    others: dict[int, int]


_SENTENCES = {
    b"RMC": _Sentence(3, (2, b"V"), (12, b"EMS"), {_TIME: 1, _SPEED: 7, _COURSE: 8, _DATE: 9}),
    b"GGA": _Sentence(2, (6, b"0"), (6, b"678"), {_TIME: 1, _ALTITUDE: 9}),
    b"GNS": _Sentence(2, (6, b"N"), (6, b"EMSN"), {_TIME: 1, _ALTITUDE: 9}),
    b"GLL": _Sentence(1, (6, b"V"), (7, b"EMS"), {_TIME: 5}),
}
_SYSTEMS = 6  # GNS has a letter for each satellite system
_HEX = np.full(256, 256)
_HEX[list(b"0123456789ABCDEFabcdef")] = [*range(16), *range(10, 16)]


def read_nmea(path: Path, options: ReadOptions) -> Fixes:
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
    faults = {NO_FIX: instants[:, _VOID] == 1, NOT_MEASURED: instants[:, _GUESSED] == 1}
    return fixes if options.ignore_status else fixes.without_each(faults)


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

    commas = np.r_[np.flatnonzero(data == ord(",")), [len(data)] * (_FIELDS + 1)]
    rows = np.full((len(starts), len(_COLUMNS)), np.nan)
    for kind, (lat, status, mode, others) in _SENTENCES.items():
        own = np.flatnonzero(kinds == kind)
        borders = commas[np.searchsorted(commas, starts[own]) + np.arange(_FIELDS + 1)[:, None]]
        borders = np.minimum(borders, ends[own])
        first, length = borders[:-1] + 1, np.diff(borders, axis=0) - 1  # from field 1
        letters = spans.bytes[first]
        for column, field in {**others, _LAT: lat, _LON: lat + 2}.items():
            rows[own, column] = spans.decimals(first[field - 1], length[field - 1])
        for column, hemisphere, signs in ((_LAT, lat, b"NS"), (_LON, lat + 2, b"EW")):
            sign = np.select([letters[hemisphere] == letter for letter in signs], [1, -1], np.nan)
            rows[own, column] = sign * from_ddmm(rows[own, column])
        for column, (field, bad) in ((_VOID, status), (_GUESSED, mode)):
            unused = np.arange(_SYSTEMS) >= length[field - 1][:, None]
            all_bad = (np.isin(spans.rows(first[field - 1], _SYSTEMS), list(bad)) | unused).all(1)
            rows[own, column] = all_bad & (length[field - 1] > 0)
    return rows, checked, ~starred


def _merged(rows: Array) -> Array:
    """One row for each instant, from the sentences that follow each other with one time."""
    if not len(rows):
        return rows
    new = np.r_[True, rows[1:, _TIME] != rows[:-1, _TIME]]
    # Some receivers send several fixes with the same whole second.
    new[1:] |= (np.abs(np.diff(rows[:, _LAT : _LON + 1], axis=0)) > _SAME_PLACE).any(axis=1)
    return np.fmax.reduceat(rows, np.flatnonzero(new), axis=0)


def _days(ddmmyy: Array) -> Array:
    known = (ddmmyy >= 10_100) & (ddmmyy <= 311_299)
    day, rest = np.divmod(np.where(known, ddmmyy, 0).astype(np.int64), 10_000)
    months = 12 * ((rest % 100 + 30) % 100) + rest // 100 - 1
    return np.where(known, months.astype("M8[M]").astype("M8[D]").astype(int) + day - 1, np.nan)
