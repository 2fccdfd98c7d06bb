"""The many spellings of time, to seconds."""

from __future__ import annotations

import re
from datetime import datetime
from typing import Any

import numpy as np

from topo_motion.arrays import Array, lengths
from topo_motion.recordings.units import DAY, SECONDS_IN

_HOUR = 3600.0  # seconds
_EPOCH = datetime(1970, 1, 1)
_EPOCH_YEARS = 6e8, 4.2e9  # seconds: 1989 to 2103
_SPREADSHEET_YEARS = 3e4, 8e4  # the same in days since 1900
_MIN_STEP, _MAX_STEP = 1.5e-3, 600.0  # seconds between fixes
_SPARSE_STEP = 30.0  # seconds; a logger that waits longer waits whole minutes
_MIN_SPEED, _MAX_SPEED = 0.01, 150.0  # m/s
_MAX_GRIP = 100.0  # m/s², round a course of this size
_SPEED_TOLERANCE = 10.0  # a ratio: wider than any mistake of unit in a logged speed
_STRIDE = 10  # steps over which a speed is measured, so that noise adds little
_SKIPPED = 40  # numbers, from 60 to 99, that hhmmss leaves out each minute
_LOST_FIXES = 3  # or seconds, that may be missing where a minute ends
_BATCH = 16_384  # texts at a time, which fit in the processor's cache
_SAMPLE = 20_000  # rows that are enough for a median

# Matched against a text whose digits are all 0, once for each such shape.
_CLOCK = re.compile(
    rb"(?P<before>.*?)(?<![0:])"
    rb"(?:(?P<h>0+):(?=0+:0)|(?<=[ T_])(?P<hh>00)[-.]?(?=00[-.]?00(?![-/0])))?"
    rb"(?P<m>(?(hh)00|0+))(?(hh)[-.]?|:)(?P<s>00?)(?:[.,:](?P<fraction>0+))?"
    rb"\s*(?P<half>[AP]\.?M\.?)?\s*(?:Z|UTC|GMT)?"
    rb"\s*(?:(?P<sign>[-+])(?P<zone_h>00)(?::?(?P<zone_m>00))?(?!0))?(?P<after>.*)",
    re.IGNORECASE | re.DOTALL,
)


def across_midnight(time_of_day: Array, days: Array | None = None) -> Array:
    """Seconds that go on rising at midnight. `days` since 1970 may be known on only some rows."""
    if days is not None and np.isfinite(days).all():
        return DAY * days + time_of_day
    t, known = time_of_day.copy(), np.flatnonzero(np.isfinite(time_of_day))
    t[known[1:]] -= DAY * np.cumsum(np.round(np.diff(t[known]) / DAY))
    if days is None:
        return t
    shift = DAY * days + time_of_day - t
    dated = np.flatnonzero(np.isfinite(shift))
    if not len(dated):
        return t
    latest = np.maximum(np.searchsorted(dated, np.arange(len(t)), "right") - 1, 0)
    return t + DAY * np.round(shift[dated[latest]] / DAY)


def from_hhmmss(values: Array) -> Array:
    return values - _SKIPPED * np.floor(values / 100) - 2400 * np.floor(values / 10_000)


def from_text(texts: Array) -> Array:
    """Seconds of byte strings that hold a time of day, with or without a date; NaN for the rest."""
    seconds, date_of = np.full(len(texts), np.nan), np.zeros(len(texts), dtype=np.int64)
    dates, hourly = {b"": 0}, False
    for start in range(0, len(texts), _BATCH):
        batch = np.ascontiguousarray(texts[start : start + _BATCH])
        characters = batch.view(np.uint8).reshape(len(batch), batch.itemsize)
        digits = characters - np.uint8(ord("0"))
        for shape, rows in _groups((characters - digits * (digits < 10)).view(batch.dtype)[:, 0]):
            if not (match := _CLOCK.fullmatch(shape)):
                continue
            alike, rows = characters.take(rows, axis=0), start + rows
            hourly |= not (match["h"] or match["hh"] or b"0" in match["before"])
            seconds[rows] = _clock_seconds(match, alike)
            if b"0" in match["before"] + match["after"]:
                alike[:, match.end("before") : match.start("after")] = ord(" ")
                for date, same in _groups(alike.view(batch.dtype)[:, 0]):
                    date_of[rows[same]] = dates.setdefault(date, len(dates))
    if hourly and np.nanmax(seconds) < _HOUR:  # a spreadsheet shows mm:ss.0 and drops the hours
        known = np.flatnonzero(np.isfinite(seconds))
        seconds[known[1:]] += _HOUR * np.cumsum(np.diff(seconds[known]) < _MAX_STEP - _HOUR)
    return across_midnight(seconds, _days(list(dates))[date_of])


def likely_units(values: Array, metres: Array, speeds: Array | None = None) -> list[str]:
    """The unit of bare numbers that time the positions `metres`; two if either would be ordinary.

    `speeds`, if the log has them, settle that.
    """
    known = np.isfinite(values)
    values, metres = values[known], metres[known]
    steps = np.abs(np.diff(values))
    if not steps.any():
        return ["s"]
    some = slice(None, None, len(steps) // _SAMPLE + 1)
    step, size = np.median(steps[steps > 0][some]), np.median(values[some])
    if _SPREADSHEET_YEARS[0] < size < _SPREADSHEET_YEARS[1] and step * DAY < _SPARSE_STEP / 2:
        return ["d"]
    if _is_hhmmss(values, steps):
        return ["hhmmss"]
    units = [unit for unit in ("ns", "us", "ms", "s") if step * SECONDS_IN[unit] <= _MAX_STEP]
    if dated := [u for u in units if _EPOCH_YEARS[0] < size * SECONDS_IN[u] < _EPOCH_YEARS[1]]:
        return dated
    stride = min(_STRIDE, len(steps))
    distance = np.median(lengths(metres[stride:][some] - metres[:-stride][some])) / stride
    radius = np.linalg.norm(metres[some].std(axis=0)) or 1.0
    least_step = max(_MIN_STEP, distance / _MAX_SPEED, distance / np.sqrt(_MAX_GRIP * radius))
    finest = [*(u for u in units if step * SECONDS_IN[u] >= least_step), "s"][0]
    # 10 ms at 50 m/s is a race car, and 10 s at 0.05 m/s is a crawler.
    is_usual_wait = step <= _SPARSE_STEP or round(step) % 60 == 0
    if finest != "ms" or "s" not in units or not is_usual_wait or distance / step < _MIN_SPEED:
        return [finest]
    if speeds is not None and (speeds > 0).any():
        return ["ms" if np.median(speeds[speeds > 0]) > _SPEED_TOLERANCE * distance / step else "s"]
    return ["ms", "s"]


def is_dated(seconds: Array) -> bool:
    """Whether the times count from 1970, which leaves no doubt of their unit."""
    return bool((seconds > _EPOCH_YEARS[0]).any())


def in_unit(values: Array, unit: str) -> Array:
    if unit == "hhmmss":
        return across_midnight(from_hhmmss(values))
    seconds = values * SECONDS_IN[unit]
    midnight = not (seconds > DAY + 1).any() and (np.diff(seconds) < _MAX_STEP - DAY).any()
    return across_midnight(seconds) if midnight else seconds


def _is_hhmmss(values: Array, steps: Array) -> bool:
    """Whether the numbers skip from 59 to 100, as a clock without colons does."""
    fits = (values >= 0) & (values < 240_000) & (values % 100 < 60) & (values % 10_000 < 6000)
    if not fits.all():
        return False
    usual = np.median(steps)
    seconds = np.diff(from_hhmmss(values))[steps > _SKIPPED] % DAY
    rolls_over = np.minimum(seconds, DAY - seconds) < usual + max(usual, 1) * _LOST_FIXES
    return bool(usual < _SKIPPED / 4 and rolls_over.any())


def _clock_seconds(match: re.Match[bytes], characters: Array) -> Array:
    """The time of day of texts (n, width) that all have the shape of `match`."""

    def number(name: str) -> Any:
        value = 0.0
        for place in range(*match.span(name)):
            value = 10 * value + (characters[:, place] - ord("0")).astype(float)
        return value

    hours, minutes = number("h") + number("hh"), number("m")
    seconds = number("s") + number("fraction") / 10.0 ** len(match["fraction"] or b"")
    if not (match["h"] or match["hh"]) and (match["half"] or b"0" in match["before"]):
        hours, minutes, seconds = minutes, seconds, 0 * seconds
    if match["half"]:
        hours = hours % 12 + 12 * (match["half"][:1].upper() == b"P")
    zone = (60 * number("zone_h") + number("zone_m")) * (-1 if match["sign"] == b"-" else 1)
    return _HOUR * hours + 60 * (minutes - zone) + seconds


def _days(dates: list[bytes]) -> Array:
    """Days since 1970. Of the readings of 01/02/03, the one that makes the log shortest holds."""
    from dateutil.parser import parse

    def day(date: bytes, order: dict[str, bool]) -> float:
        text = re.sub(r"(?<=\d)[T_]|^\W+|\W+$", " ", date.decode(errors="replace")).strip()
        if re.match(r"\d{4}", text):
            order = {}
        try:
            return (parse(text, default=_EPOCH, ignoretz=True, fuzzy=True, **order) - _EPOCH).days
        except (ValueError, OverflowError):
            return np.nan

    orders: list[dict[str, bool]] = [{"dayfirst": True}, {}, {"yearfirst": True}]
    readings = [np.array([day(date, order) for date in dates]) for order in orders]
    return min(readings, key=lambda days: np.nansum(np.abs(np.diff(np.sort(days)))))


def _groups(texts: Array) -> list[tuple[bytes, Array]]:
    """Each distinct text with its rows."""
    # Equal texts come in long runs, so only the first of each run is sorted.
    characters = texts.view(np.uint8)  # bytes compare far faster than strings
    changes = np.flatnonzero(characters[texts.itemsize :] != characters[: -texts.itemsize])
    starts = np.unique(np.r_[0, changes // texts.itemsize + 1])
    if len(starts) == 1:
        return [(bytes(texts[0]), np.arange(len(texts)))]
    distinct, runs = np.unique(texts[starts], return_inverse=True)
    numbers = np.repeat(runs, np.diff(starts, append=len(texts)))
    groups = np.split(np.argsort(numbers, kind="stable"), np.cumsum(np.bincount(numbers))[:-1])
    return list(zip(map(bytes, distinct), groups, strict=True))
