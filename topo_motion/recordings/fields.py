"""From the fields of a topic's messages, in a bag or a ULog, to fixes."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np

from topo_motion.arrays import Array
from topo_motion.errors import ReadError
from topo_motion.recordings.columns import NONE, Column, named
from topo_motion.recordings.fixes import NO_FIX, NOT_MEASURED, UNCERTAIN, Axes, Fixes, vehicle_ids
from topo_motion.recordings.options import ReadOptions
from topo_motion.recordings.plausibility import require_degrees
from topo_motion.recordings.units import SECONDS_IN, unit_named

Values = Mapping[str, Array]  # by a field's path, such as "pose.position.x"

ROLES = ("time", "lat", "lon", "x", "y", "z", "id", "fix")
LOGGED = "<logged>"  # among the values: when each message was logged, in seconds
MAX_VARIANCE = 100.0**2  # m²; phones among towers report less, and receivers with no fix far more

_LATITUDE = re.compile(r"(?i)(.*\.|)((?:gps|gnss|pos|position)_?|)lat(itude)?(_deg|_rad|)(\.data|)")
_HEIGHTS = ("altitude", "alt", "height", "hgt", "altitude_msl_m", "altitude_m", "h_msl", "hMSL")
_CLOCKS = ("timestamp", "i_tow", "iTOW", "itow", "time_usec", "time_boot_ms")
_CLOCK_TOLERANCE = 1.5  # the most that a clock's rate differs from the logger's, as a ratio
_NO_SOLUTION = ("INSUFFICIENT_OBS", "NO_CONVERGENCE", "SINGULARITY", "COV_TRACE", "COLD_START")
_LISTED = 40  # fields in a message to the user


def no_fix_type(kind: Array) -> Array:
    """0 is no fix. u-blox, PX4 and MAVLink count real fixes from 2; some drivers count from 1."""
    return (kind == 0) | ((kind == 1) & (np.median(kind[kind > 0]) > 1 if kind.any() else False))


def not_measured(quality: Array) -> Array:
    """NMEA's GGA quality: 6 is dead reckoning, 7 typed in and 8 simulated."""
    return np.isin(quality, (6, 7, 8))


# The end of a field's path, and what marks a bad fix in it.
_STATUSES: list[tuple[str, str, Callable[[Array], Array]]] = [
    ("status.status", NO_FIX, lambda status: status == -1),  # NavSatFix, GPSFix; -2 is unknown
    ("fix_type", NO_FIX, no_fix_type),
    ("fixType", NO_FIX, no_fix_type),
    ("lat_lon_valid", NO_FIX, lambda valid: valid == 0),  # PX4
    ("xy_valid", NO_FIX, lambda valid: valid == 0),
    ("sol_status.status", NO_FIX, lambda status: status != 0),  # NovAtel's own driver
    ("solution_status", NO_FIX, lambda status: np.isin(status, _NO_SOLUTION)),
    ("gps_qual", NO_FIX, lambda quality: quality == 0),
    ("gps_qual", NOT_MEASURED, not_measured),
    ("position_covariance[0]", UNCERTAIN, lambda variance: variance > MAX_VARIANCE),
    ("position_covariance[4]", UNCERTAIN, lambda variance: variance > MAX_VARIANCE),
]
_HEMISPHERES = {"lat": ("lat_dir", "S"), "lon": ("lon_dir", "W")}  # as in nmea_msgs


@dataclass(frozen=True)
class Selection:
    """The field for each role, among the `paths` of one type of message."""

    paths: Collection[str]
    roles: dict[str, Column]
    options: ReadOptions

    @classmethod
    def of(
        cls, paths: Collection[str], options: ReadOptions, usual: Mapping[str, str] | None = None
    ) -> Selection:
        """The user's fields, or else the `usual` ones, or else a latitude and a longitude."""
        found = {r: _field(paths, name) for r, name in (usual or _geodetic(paths)).items()}
        beside = found["x"].title.removesuffix("x") if "x" in found else ""
        chosen = {r: _field(paths, n, beside) for r, n in options.fields.items() if n != NONE}
        for pair, other in (({"lat", "lon"}, {"x", "y"}), ({"x", "y"}, {"lat", "lon"})):
            if pair <= chosen.keys():
                found = {role: column for role, column in found.items() if role not in other}
        taken = {column.title for column in chosen.values()}
        roles = {role: c for role, c in found.items() if c.title not in taken} | chosen
        if not ({"lat", "lon"} <= roles.keys() or {"x", "y"} <= roles.keys()):
            raise ReadError(f"cannot tell which fields hold the position; {_ask(paths)}")
        return cls(paths, roles, options)

    @property
    def geodetic(self) -> bool:
        return {"lat", "lon"} <= self.roles.keys()

    @property
    def wanted(self) -> list[str]:
        """The paths whose values `fixes` takes."""
        ends = ["stamp.sec", "stamp.nanosec", "frame_id", "child_frame_id", *_CLOCKS]
        ends += [end for end, _, _ in _STATUSES] + [end for end, _ in _HEMISPHERES.values()]
        found = [column.title for column in self.roles.values()] + list(map(self._path, ends))
        return [path for path in dict.fromkeys(found) if path]

    def fixes(self, values: Values, part: str, velocities: Array | None = None) -> Fixes:
        """`velocities` are along the message's own x, y and z."""
        names = [r for r in (("lat", "lon", "z") if self.geodetic else "xyz") if r in self.roles]
        coordinates = np.full((len(values[LOGGED]), 3), np.nan)
        for axis, role in enumerate(names):
            coordinates[:, axis] = self._numbers(values, role)
        first = self.roles[names[0]]
        is_named = bool({*names[:2]} & self.options.fields.keys())
        titles = tuple(self.roles[role].title for role in names)
        axes = Axes("--fields", titles, is_named, has_unit=bool(first.unit))
        t = self._seconds(values)
        frames = values.get(self._path("frame_id"), np.zeros(len(t), dtype=str))
        labels = {p: values[p] for p in map(self._path, ["child_frame_id"]) if p in values}
        if self.geodetic:  # here the frame names the antenna
            labels["frame_id"], frames = frames, np.zeros(len(t), dtype=str)
        if "id" in self.options.fields:
            labels = {c.title: values[c.title] for role, c in self.roles.items() if role == "id"}
        ids, notes = vehicle_ids(labels, coordinates[:, :2], t, named="id" in self.roles)
        frame = commonest(frames)
        fixes = Fixes(
            t,
            coordinates,
            self.geodetic,
            part,
            None if is_named else velocities,
            frame.lstrip("/"),
            notes=notes,
            ids=ids,
            axes=axes,
            clock_offset=float(np.median(t - values[LOGGED])),
        ).without_each({"in another frame": frames != frame, **self._faults(values)})
        if self.geodetic:
            require_degrees(fixes.coordinates[:, :2], axes)
        return fixes

    def _path(self, end: str) -> str:
        """The least nested path that ends so, or ""."""
        return min(_ending(self.paths, end), key=lambda path: path.count("."), default="")

    def _numbers(self, values: Values, role: str) -> Array:
        column = self.roles[role]
        numbers = values[column.title]
        if numbers.dtype.kind not in "fiub":
            raise ReadError(f"{column.title} is not a number; {_ask(self.paths)}")
        if self.geodetic and not column.unit and numbers.dtype.kind in "iu":
            # u-blox, PX4 and MAVLink all scale their integers so.
            column = replace(column, unit="mm" if role == "z" else "dege7")
        numbers = column.converted(numbers, role)
        end, negative = _HEMISPHERES.get(role, ("", ""))
        if self._path(end) in values:
            return np.where(values[self._path(end)] == negative, -np.abs(numbers), numbers)
        return numbers

    def _seconds(self, values: Values) -> Array:
        """The named clock, the header's stamp, a receiver's counter, or the time of logging."""
        logged = values[LOGGED]
        if column := self.roles.get("time"):
            if column.unit or values[column.title].dtype.kind not in "fiu":
                return self._numbers(values, "time")
            if (seconds := _scaled_like(values[column.title], logged)) is not None:
                return seconds
            raise ReadError(f"state the unit of time, as in --fields 'time={column.title}[ms]'")
        if stamp := self._path("stamp.sec"):
            return stamp_seconds(values[stamp] + 1e-9 * values[stamp[:-3] + "nanosec"], logged)
        counters = (_scaled_like(values[p], logged) for p in map(self._path, _CLOCKS) if p)
        return next((seconds for seconds in counters if seconds is not None), logged)

    def _faults(self, values: Values) -> dict[str, Array]:
        if self.options.ignore_status or self.options.fields.get("fix") == NONE:
            return {}
        if "fix" in self.roles:
            status, named = self._numbers(values, "fix"), self.roles["fix"].title
            known = {why: is_bad(status) for end, why, is_bad in _STATUSES if named.endswith(end)}
            return known or {NO_FIX: status <= 0}
        faults: dict[str, Array] = {}
        for end, reason, is_bad in _STATUSES:
            path = self._path(end)
            # A team's own message may have a field of the same name and another kind.
            if path and (values[path].dtype.kind == "U") == (end == "solution_status"):
                faults[reason] = faults.get(reason, False) | is_bad(values[path])
        return faults


def stamp_seconds(stamps: Array, logged: Array) -> Array:
    """Header stamps. Where one is unset (0), or all are stuck, the time of logging stands in."""
    known = stamps > 0
    if not known.any() or (len(stamps) > 1 and np.ptp(stamps[known]) == 0):
        return logged
    if known.all():
        return stamps
    return np.where(known, stamps, logged + np.median((stamps - logged)[known]))


def commonest(names: Array) -> str:
    if (names == names[0]).all():
        return str(names[0])
    distinct, counts = np.unique(names, return_counts=True)
    return str(distinct[counts.argmax()])


def _geodetic(paths: Collection[str]) -> dict[str, str]:
    """The least nested latitude that has a longitude beside it, and their height."""
    for path in sorted(paths, key=lambda path: path.count(".")):
        if not (match := _LATITUDE.fullmatch(path)):
            continue
        parent, prefix, _, unit, wrapper = match.groups()
        siblings = {other.lower(): other for other in paths}
        spellings = (
            (f"{parent}{prefix}{n}{unit}{wrapper}") for n in ("longitude", "lon", "long", "lng")
        )
        if lon := next((siblings[s.lower()] for s in spellings if s.lower() in siblings), None):
            stated = f"[{unit_named(unit[1:])}]" if unit else ""
            heights = (f"{parent}{prefix}{name}{wrapper}".lower() for name in _HEIGHTS)
            height = [("z", siblings[name]) for name in heights if name in siblings]
            return {"lat": path + stated, "lon": lon + stated, **dict(height[:1])}
    return {}


def _field(paths: Collection[str], wanted: str, beside: str = "") -> Column:
    """The field whose path is `wanted`, or ends so. It may have a sign and a unit."""
    name = re.sub(r"^-|\[\D[^\[]*\]$", "", wanted)
    matches = [p for p in (name, beside + name) if p in paths][:1] or _ending(paths, name)
    if len(matches) != 1:
        cause = f"{' and '.join(matches[:2])} both end in" if matches else "no field is called"
        raise ReadError(f"{cause} {name!r}; {_ask(paths)}")
    column = named([Column(0, matches[0])], wanted.replace(name, matches[0], 1))
    assert column is not None
    return column


def _ending(paths: Collection[str], end: str) -> list[str]:
    return [path for path in paths if path == end or path.endswith(f".{end}")]


def _scaled_like(counter: Array, logged: Array) -> Array | None:
    """`counter` in seconds, in the unit that keeps step with the logger; None if none does."""
    if counter.dtype.kind not in "fiu" or len(counter) < 2:
        return None
    ticks, seconds = (np.ptp(np.quantile(clock, [0.1, 0.9])) for clock in (counter, logged))
    for unit in ("s", "ms", "us", "ns"):
        if seconds / _CLOCK_TOLERANCE < ticks * SECONDS_IN[unit] < seconds * _CLOCK_TOLERANCE:
            return counter * SECONDS_IN[unit]
    return None


def _ask(paths: Collection[str]) -> str:
    plain = [path for path in paths if not re.search(r"\[([3-9]|\d\d+)\]$|header\.", path)]
    return f"name them with --fields lat=...,lon=... (or x, y) from: {', '.join(plain[:_LISTED])}"
