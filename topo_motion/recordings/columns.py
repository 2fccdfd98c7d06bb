"""What the columns of a table or the fields of a message mean, by their titles or the user."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from topo_motion.arrays import Array
from topo_motion.errors import InputError, ReadError
from topo_motion.recordings.units import (
    ANGLES,
    LENGTHS,
    SPEEDS,
    TIMES,
    UNITS,
    from_ddmm,
    unit_named,
)

NONE = "none"  # as in id=none: no column has this role

# For each role: its titles, as lower-case words run together, and its units.
_ROLES: dict[str, tuple[str, Mapping[str, float]]] = {
    "time": (
        "(utc|unix|epoch|iso|local|lcl|log|logging|sys|system|sim|ros|elapsed|session|rel|relative|date)*"
        "(t|ts|time|timestamps?|stamp|utc|epoch|unix|elapsed)(utc|unix|epoch|local|ofday|boot)?"
        "|basedatetime|interval|clock|zeit|uhrzeit|temps|tiempo|tow|itow|",
        TIMES,
    ),
    "date": ("(utc|local|lcl)?(date|datum|day)(utc)?", {}),
    "frame": ("frame(id|no|nr|num|number|index|idx)?", {}),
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
    "fix": ("fix(type|quality)?|qual(ity)?|statusstatus", {}),
    "id": (
        "(veh|vehicle|car|bus|taxi|truck|robot|drone|agent|ped|pedestrian|person|user|device|trip"
        "|traj|trajectory|path|vessel|ship|individual)(id|no|nr|num|number|name)?"
        "|(track|tracking|unit|tag|obj|object|asset|run|session|childframe|fieldchildframe)?id"
        "|mmsi|icao24|callsign|vin|imei|individuallocalidentifier",
        {},
    ),
}
_SYNONYMS = {"t": "time", "latitude": "lat", "longitude": "lon", "lng": "lon", "long": "lon"}
_SYNONYMS |= {"alt": "z", "altitude": "z"}
_FILLERS = {
    *("gps", "gnss", "pos", "position", "pose", "translation", "location", "coord", "coordinate"),
    *("field", "header", "utm", "enu", "map", "world", "wgs", "84"),
    *("ego", "car", "robot", "vehicle", "odom", "global", "data", "value"),
    *("center", "centre", "est"),
}
_NOT_THE_PLACE = {"acc", "accel", "g", "vel", "velocity", "std", "sigma", "err", "error", "offset"}
_NOT_THE_PLACE |= {"home", "origin", "ref", "target", "goal"}
# A unit that we do not know may be anything, such as "UTC"; these are known to be of no role.
_OTHER_UNITS = {"g", "m/s2", "m/s^2", "m/s²", "px", "deg/s", "rad/s"}
_ODD_SCALE = re.compile(r"\d[\d/.e-]*[a-z]+|[a-zµμ][ms]|ticks?")  # such as 1/100 s
_BRACKETED = re.compile(r"(.*?)\s*[(\[{]([^()\[\]{}]*)[)\]}]\s*")


@dataclass(frozen=True)
class Column:
    """`words` is the title without its unit. `unit` is empty if none is stated."""

    index: int
    title: str
    words: tuple[str, ...] = ()
    unit: str = ""
    sign: int = 1

    @classmethod
    def titled(cls, index: int, title: str, unit: str = "") -> Column:
        title, _, logger_fields = title.strip(" \t#%\"'").partition("|")  # Name|"unit"|min|max
        name = title = title.strip('"')
        unit = logger_fields.split("|")[0] or unit
        if bracketed := _BRACKETED.fullmatch(title):
            name, unit = bracketed.groups()
        spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
        words = re.findall(
            r"(?:[cm]?m|km|ft)/[sh]\b|e[67]\b|[^\W\d_]+|\d+",
            re.sub(r"g[pn]s+|\bn/s|\be/w|_", " ", spaced),
        )
        suffix = unit_named(words[-1]) if words and not bracketed else ""
        if suffix in (UNITS if len(words) > 1 else ("s", "ms", "us", "ns")):
            words, unit = words[: -2 if words[-2:-1] == ["in"] else -1], suffix
        return cls(index, title, tuple(words), unit_named(unit))

    def require_known_scale(self) -> None:
        if self.unit not in UNITS and _ODD_SCALE.fullmatch(self.unit):
            raise ReadError(f"unknown unit in {self.title}; convert it to seconds or metres")

    def converted(self, values: Array, role: str) -> Array:
        """`values` in metres, degrees or metres a second."""
        if self.unit == "ddmm":
            return self.sign * from_ddmm(values)
        return values * (self.sign * _ROLES[role][1].get(self.unit, 1.0))


def parse_roles(
    choice: str | Mapping[str, str | int] | None, option: str, roles: Collection[str] = _ROLES
) -> dict[str, str]:
    """The user's name for each role, from a mapping or from text such as "time=Utc,lat=2"."""
    if isinstance(choice, str):
        pairs = [part.partition("=")[::2] for part in re.split(r",(?=\s*\w+\s*=)", choice) if part]
    elif choice is None or isinstance(choice, Mapping):
        pairs = [(str(role), str(title)) for role, title in (choice or {}).items()]
    else:
        pairs = [(str(choice), "")]
    chosen = {}
    for name, title in pairs:
        role = _SYNONYMS.get(name.strip().lower(), name.strip().lower())
        if role not in roles or not title.strip():
            raise InputError(
                f"cannot use {name!r} in {option}; write ROLE=TITLE, as in "
                f"time=Utc,lat=Lat,lon=Lon, with roles from {', '.join(roles)}"
            )
        chosen[role] = title.strip()
    return chosen


def candidates(columns: list[Column]) -> dict[str, list[Column]]:
    """For each role, the columns whose title and unit fit it."""
    found = {}
    for role, (pattern, units) in _ROLES.items():
        foreign = (UNITS - units.keys()) | _OTHER_UNITS
        fitting = [c for c in columns if c.unit not in foreign and (c.words or c.unit in TIMES)]
        # "Vehicle" says nothing in vehicle_x, but everything in vehicle_id.
        spelling = "".join if role in ("id", "frame") else _plain
        matches = [c for c in fitting if re.fullmatch(pattern, spelling(c.words))]
        if role == "time":
            matches = [c for c in matches if _plain(c.words) or c.unit in TIMES]
        if matches := matches or [c for c in fitting if _ends_as(role, pattern, c)]:
            found[role] = matches
    return found


def named(columns: list[Column], wanted: str) -> Column | None:
    """The column of this title or number (from 1). "T[ms]" states a unit, and "-y" a sign."""
    for column in columns:
        if column.title.casefold() == wanted.casefold():
            return column
    if wanted.isdecimal():
        return columns[int(wanted) - 1] if 0 < int(wanted) <= len(columns) else None
    if wanted.startswith("-"):
        found = named(columns, wanted[1:])
        return found and replace(found, sign=-1)
    if bracketed := _BRACKETED.fullmatch(wanted):
        found, unit = named(columns, bracketed[1]), unit_named(bracketed[2])
        if found and unit not in UNITS:
            raise ReadError(f"unknown unit in {wanted}; use one of {', '.join(sorted(UNITS))}")
        return found and replace(found, unit=unit)
    words = Column.titled(0, wanted).words
    return next((column for column in columns if words and column.words == words), None)


def _plain(words: tuple[str, ...]) -> str:
    return "".join(word for word in words if word not in _FILLERS)


def _ends_as(role: str, pattern: str, column: Column) -> bool:
    """Whether a longer title, such as /car/odom/pose/position/x, ends as this role's does."""
    words = column.words[:-1] if column.words[-1:] in (("data",), ("value",)) else column.words
    if len(words) < 2 or _NOT_THE_PLACE & {*words} or not re.fullmatch(pattern, words[-1]):
        return False
    if role in ("x", "y", "z"):
        return words[-2] in _FILLERS or len(words[-1]) > 2 or column.unit in LENGTHS
    if role == "time":
        return words[-1] in ("stamp", "timestamp") or words[-2] in ("date", "global")
    return role in ("lat", "lon")
