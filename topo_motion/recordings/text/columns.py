"""What the columns of a table mean, from their titles or from the user."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from topo_motion.arrays import Array
from topo_motion.errors import InputError, ReadError
from topo_motion.recordings.fixes import from_ddmm
from topo_motion.recordings.text.clocks import SECONDS_IN

LENGTHS = {"m": 1.0, "cm": 0.01, "mm": 0.001, "km": 1000.0, "ft": 0.3048, "in": 0.0254}
LENGTHS |= {"yd": 0.9144, "mi": 1609.344}
ANGLES = {"deg": 1.0, "rad": 180 / math.pi, "dege7": 1e-7, "semicircles": 180 / 2**31}
ANGLES |= {"ddmm": 1.0}
SPEEDS = {
    "m/s": 1.0,
    "cm/s": 0.01,
    "mm/s": 0.001,
    "kmh": 1 / 3.6,
    "mph": 0.44704,
    "kn": 1852 / 3600,
    "ft/s": 0.3048,
}
_TIMES = {**SECONDS_IN, "hhmmss": 1.0}
_SPELLINGS = {
    "s": "s|secs?|seconds?",
    "ms": "ms|msecs?|millis|milliseconds?",
    "us": "[uµμ]s|usecs?|micros|microseconds?",
    "ns": "ns|nsecs?|nanos|nanosecs?|nanoseconds?",
    "min": "mins?|minutes?",
    "h": "hrs?|hours?",
    "d": "days",
    "hhmmss": r"hhmmss(\.s+)?",
    "m": "met(er|re)s?",
    "cm": "centimet(er|re)s?",
    "mm": "millimet(er|re)s?",
    "km": "kilomet(er|re)s?",
    "ft": "feet|foot",
    "in": "inch(es)?",
    "yd": "yards?",
    "mi": "miles?",
    "deg": "(°|\ufffd|degs?|degrees?|dd)[ne]?|decimaldegrees",
    "rad": "radians?",
    "dege7": "e7|1e-?7(deg)?",
    "ddmm": r"d?ddmm(\.m+)?",
    "m/s": "mps|m/sec|ms-1",
    "kmh": "km/hr?|kph|kmph",
    "kn": "kts?|knots?",
    "ft/s": "fps",
}
# For each role: its titles, as lower-case words run together, and its units.
_ROLES: dict[str, tuple[str, Mapping[str, float]]] = {
    "time": (
        "(utc|unix|epoch|iso|local|log|sys|system|sim|ros|elapsed|session|rel|relative|date)*"
        "(t|ts|time|timestamps?|stamp|utc|epoch|unix|elapsed)(utc|unix|epoch|local|ofday|boot)?"
        "|interval|clock|zeit|uhrzeit|temps|tiempo|tow|itow|",
        _TIMES,
    ),
    "date": ("(utc|local)?(date|datum|day)(utc)?", {}),
    "lat": ("lat|latitude|latitud|breite|breitengrad", ANGLES),
    "lon": ("lon|lng|long|longitude|longitud|länge|längengrad", ANGLES),
    "x": ("[pt]?x|east|easting", LENGTHS),
    "y": ("[pt]?y|north|northing", LENGTHS),
    "z": ("[pt]?z|up|alt|altitude|ele|elevation|height", LENGTHS),
    "vx": ("(v|vel|velocity)(x|e|east)|x(vel|velocity)", SPEEDS),
    "vy": ("(v|vel|velocity)(y|n|north)|y(vel|velocity)", SPEEDS),
    "vz": ("(v|vel|velocity)(z|u|up)|z(vel|velocity)", SPEEDS),
    "speed": ("(ground)?speed|velocity|sog", SPEEDS),
    "heading": ("heading|course|bearing|cog", ANGLES),
    "fix": ("fix(type|quality)?|qual|statusstatus", {}),
}
_SYNONYMS = {"t": "time", "latitude": "lat", "longitude": "lon", "lng": "lon", "long": "lon"}
_SYNONYMS |= {"alt": "z", "altitude": "z"}
_FILLERS = {
    *("gps", "gnss", "pos", "position", "pose", "translation", "location", "coord", "coordinate"),
    *("field", "header", "utm", "enu", "map", "world", "wgs", "84"),
    *("ego", "car", "robot", "vehicle", "odom", "global"),
}
_NOT_THE_PLACE = {"acc", "accel", "g", "vel", "velocity", "std", "sigma", "err", "error", "offset"}
_ODD_SCALE = re.compile(r"\d[\d/.e-]*[a-z]+|[a-zµμ][ms]|ticks?")  # such as 1/100 s
_BRACKETED = re.compile(r"(.*?)\s*[(\[{]([^()\[\]{}]*)[)\]}]\s*")


@dataclass(frozen=True)
class Column:
    """`words` is the title without its unit. `unit` is empty if none is stated."""

    index: int
    title: str
    words: tuple[str, ...] = ()
    unit: str = ""

    @classmethod
    def titled(cls, index: int, title: str, unit: str = "") -> Column:
        title, _, logger_fields = title.strip(" \t#%\"'").partition("|")  # Name|"unit"|min|max
        name = title = title.strip('"')
        unit = logger_fields.split("|")[0] or unit
        if bracketed := _BRACKETED.fullmatch(title):
            name, unit = bracketed.groups()
        spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
        words = re.findall(
            r"(?:[cm]?m|km|ft)/[sh]\b|e7|[^\W\d_]+|\d+", re.sub(r"g[pn]s+|\bn/s|\be/w", " ", spaced)
        )
        suffix = _unit(words[-1]) if words and not bracketed else ""
        if suffix in (_UNITS if len(words) > 1 else ("s", "ms", "us", "ns")):
            words, unit = words[: -2 if words[-2:-1] == ["in"] else -1], suffix
        return cls(index, title, tuple(words), _unit(unit))

    def require_known_scale(self) -> None:
        if self.unit not in _UNITS and _ODD_SCALE.fullmatch(self.unit):
            raise ReadError(f"unknown unit in {self.title}; convert it to seconds or metres")

    def converted(self, values: Array, role: str) -> Array:
        """`values` in metres, degrees or metres a second."""
        if self.unit == "ddmm":
            return from_ddmm(values)
        return values * _ROLES[role][1].get(self.unit, 1.0)


_UNITS = {*LENGTHS, *ANGLES, *SPEEDS, *_TIMES}


def parse_columns(columns: str | Mapping[str, str | int] | None) -> dict[str, str]:
    """The user's choice of column for each role, from a mapping or from "time=Utc,lat=2"."""
    if isinstance(columns, str):
        pairs = [part.partition("=")[::2] for part in re.split(r",(?=\s*\w+\s*=)", columns) if part]
    elif columns is None or isinstance(columns, Mapping):
        pairs = [(str(role), str(title)) for role, title in (columns or {}).items()]
    else:
        pairs = [(str(columns), "")]
    chosen = {}
    for name, title in pairs:
        role = _SYNONYMS.get(name.strip().lower(), name.strip().lower())
        if role not in _ROLES or not title.strip():
            raise InputError(
                f"cannot use {name!r} in columns; write ROLE=TITLE or ROLE=NUMBER, as in "
                f"time=Utc,lat=2,lon=3, with roles from {', '.join(_ROLES)}"
            )
        chosen[role] = title.strip()
    return chosen


def candidates(columns: list[Column]) -> dict[str, list[Column]]:
    """For each role, the columns whose title and unit fit it."""
    found = {}
    for role, (pattern, units) in _ROLES.items():
        # A unit that we do not know may be anything, such as "UTC"; one of acceleration is not.
        foreign = (_UNITS - units.keys()) | {"g", "m/s2", "m/s^2", "m/s²", "px", "deg/s", "rad/s"}
        fitting = [c for c in columns if c.unit not in foreign and (c.words or c.unit in _TIMES)]
        matches = [c for c in fitting if re.fullmatch(pattern, _plain(c.words))]
        if role == "time":
            matches = [c for c in matches if _plain(c.words) or c.unit in _TIMES]
        if matches := matches or [c for c in fitting if _ends_as(role, pattern, c)]:
            found[role] = matches
    return found


def named(columns: list[Column], wanted: str) -> Column | None:
    """The column of this title or number (from 1). "Time[ms]" also states its unit."""
    for column in columns:
        if column.title.casefold() == wanted.casefold():
            return column
    if wanted.isdecimal():
        return columns[int(wanted) - 1] if 0 < int(wanted) <= len(columns) else None
    if bracketed := _BRACKETED.fullmatch(wanted):
        found, unit = named(columns, bracketed[1]), _unit(bracketed[2])
        if found and unit not in _UNITS:
            raise ReadError(f"unknown unit in {wanted}; use one of {', '.join(sorted(_UNITS))}")
        return found and replace(found, unit=unit)
    words = Column.titled(0, wanted).words
    return next((column for column in columns if words and column.words == words), None)


def _plain(words: tuple[str, ...]) -> str:
    return "".join(word for word in words if word not in _FILLERS)


def _ends_as(role: str, pattern: str, column: Column) -> bool:
    """Whether a longer title, such as /car/odom/pose/position/x, ends as this role's does."""
    words = column.words
    if len(words) < 2 or _NOT_THE_PLACE & {*words} or not re.fullmatch(pattern, words[-1]):
        return False
    if role in ("x", "y", "z"):
        return words[-2] in _FILLERS or len(words[-1]) > 2 or column.unit in LENGTHS
    if role == "time":
        return words[-1] in ("stamp", "timestamp")
    return role in ("lat", "lon")


def _unit(text: str) -> str:
    text = re.sub(r"""[\s"'()\[\]]""", "", text).lower()
    return next((unit for unit, forms in _SPELLINGS.items() if re.fullmatch(forms, text)), text)
