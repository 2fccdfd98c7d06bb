"""The many spellings of time, to seconds."""

from __future__ import annotations

import re
from datetime import datetime

import numpy as np

from topo_motion.arrays import Array
from topo_motion.recordings.spans import Spans

DAY = 86_400.0
SECONDS_IN = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0, "min": 60.0, "h": 3600.0, "d": DAY}

_EPOCH = datetime(1970, 1, 1)
_EPOCH_YEARS = 6e8, 4.2e9  # 1989 to 2103
_SPREADSHEET_YEARS = 3e4, 8e4  # the same in days since 1900
_STEPS = 1.5e-3, 600.0  # seconds between fixes
_TOP_SPEED, _TOP_GRIP = 150.0, 100.0  # m/s; m/s², round a course of this size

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
    return values - 40 * np.floor(values / 100) - 2400 * np.floor(values / 10_000)


def from_text(texts: Array) -> Array:
    """Seconds of byte strings that hold a time of day, with or without a date; NaN for the rest."""
    texts = np.ascontiguousarray(texts)
    characters = texts.view(np.uint8).reshape(len(texts), texts.itemsize)
    is_digit = (characters >= ord("0")) & (characters <= ord("9"))
    shapes = np.where(is_digit, np.uint8(ord("0")), characters).view(texts.dtype)[:, 0]
    spans, seconds = Spans(texts.tobytes()), np.full(len(texts), np.nan)
    dates, date_of, hourly = {b"": 0}, np.zeros(len(texts), dtype=np.int64), False
    for shape, rows in _groups(shapes):
        if not (match := _CLOCK.fullmatch(shape)):
            continue
        starts = rows * texts.itemsize
        hourly |= not (match["h"] or match["hh"] or b"0" in match["before"])
        seconds[rows] = _clock_seconds(match, spans, starts)
        if b"0" in match["before"] + match["after"]:
            around = characters[rows]
            around[:, match.end("before") : match.start("after")] = ord(" ")
            for date, same in _groups(around.view(texts.dtype)[:, 0]):
                date_of[rows[same]] = dates.setdefault(date, len(dates))
    known = np.flatnonzero(np.isfinite(seconds))
    if hourly and seconds[known].max() < 3600:  # a spreadsheet shows mm:ss.0 and drops the hours
        seconds[known[1:]] += 3600 * np.cumsum(np.diff(seconds[known]) < -3000)
    return across_midnight(seconds, _days(list(dates))[date_of])


def from_numbers(values: Array, metres: Array) -> tuple[Array, str]:
    """Seconds, and the unit taken, of times with no stated unit at the positions `metres`."""
    known = np.isfinite(values)
    steps = np.abs(np.diff(values[known]))
    if not steps.any():
        return values, "s"
    step, size = np.median(steps[steps > 0]), np.median(values[known])
    if _SPREADSHEET_YEARS[0] < size < _SPREADSHEET_YEARS[1] and step < _STEPS[0] / 10:
        return values * DAY, "d"
    if _is_hhmmss(values[known], steps):
        return in_unit(values, "hhmmss"), "hhmmss"
    units = [unit for unit in ("ns", "us", "ms", "s") if step * SECONDS_IN[unit] <= _STEPS[1]]
    dated = [u for u in units if _EPOCH_YEARS[0] < size * SECONDS_IN[u] < _EPOCH_YEARS[1]]
    stride = min(10, len(steps))  # over several steps, noise adds little to the speed
    distance = np.median(np.linalg.norm(metres[stride:] - metres[:-stride], axis=1)) / stride
    radius = np.linalg.norm(metres.std(axis=0)) or 1.0
    least_step = max(_STEPS[0], distance / _TOP_SPEED, distance / np.sqrt(_TOP_GRIP * radius))
    unit = [*dated, *(u for u in units if step * SECONDS_IN[u] >= least_step), "s"][0]
    return in_unit(values, unit), unit


def in_unit(values: Array, unit: str) -> Array:
    if unit == "hhmmss":
        return across_midnight(from_hhmmss(values))
    seconds = values * SECONDS_IN[unit]
    midnight = (np.diff(seconds) < 600 - DAY).any() and not (seconds > DAY + 1).any()
    return across_midnight(seconds) if midnight else seconds


def _is_hhmmss(values: Array, steps: Array) -> bool:
    """Whether the numbers skip from 59 to 100, as a clock without colons does."""
    fits = (values >= 0) & (values < 240_000) & (values % 100 < 60) & (values % 10_000 < 6000)
    return bool(fits.all() and np.median(steps) < 10 and (steps > 40).any())


def _clock_seconds(match: re.Match[bytes], spans: Spans, starts: Array) -> Array:
    def number(name: str) -> Array:
        if not match[name]:
            return np.zeros(len(starts))
        return spans.decimals(starts + match.start(name), np.full(len(starts), len(match[name])))

    hours, minutes = number("h") + number("hh"), number("m")
    seconds = number("s") + number("fraction") / 10.0 ** len(match["fraction"] or b"")
    if not (match["h"] or match["hh"]) and (match["half"] or b"0" in match["before"]):
        hours, minutes, seconds = minutes, seconds, 0 * seconds
    if match["half"]:
        hours = hours % 12 + 12 * (match["half"][:1].upper() == b"P")
    zone = (60 * number("zone_h") + number("zone_m")) * (-1 if match["sign"] == b"-" else 1)
    return 3600 * hours + 60 * (minutes - zone) + seconds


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
    order = np.argsort(texts, kind="stable")
    ordered = texts[order]
    borders = np.flatnonzero(ordered[1:] != ordered[:-1]) + 1
    return [(bytes(texts[rows[0]]), rows) for rows in np.split(order, borders) if len(rows)]
