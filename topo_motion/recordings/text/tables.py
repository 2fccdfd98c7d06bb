"""Tables from data loggers and spreadsheets, and TUM pose files."""

from __future__ import annotations

import re
from pathlib import Path

import numpy as np

from topo_motion.arrays import Array
from topo_motion.errors import ReadError
from topo_motion.recordings.fixes import METRES_A_DEGREE, NO_FIX, Fixes, from_course
from topo_motion.recordings.text import clocks
from topo_motion.recordings.text.cells import head_lines, read_cells, to_number
from topo_motion.recordings.text.columns import Column, candidates, named
from topo_motion.recordings.text.layout import Layout, find_layout

_PAIRS = ("lat", "lon"), ("x", "y")


def read_table(path: Path, chosen: dict[str, str]) -> Fixes:
    layout = find_layout(head_lines(path), chosen)
    times, roles = _assign(layout, chosen)
    date = roles.pop("date", None)
    texts = [column for column in times if _is_clock(layout, column)]
    numbers = [column for column in (*times, *roles.values()) if column not in texts]
    hemispheres = _hemispheres(layout, roles)
    cells = read_cells(
        path,
        layout.first_line,
        layout.separator,
        layout.decimal(numbers),
        [column.index for column in numbers],
        [column.index for column in (*texts, date, *hemispheres.values()) if column],
    )
    geodetic = "lat" in roles
    first, second = (roles[role] for role in _PAIRS[not geodetic])
    placed = np.isfinite(cells[first.index]) & np.isfinite(cells[second.index])
    timed = cells[times[0].index]
    timed = timed != b"" if times[0] in texts else np.isfinite(timed)
    cells = {index: column[placed] for index, column in cells.items()}
    values = {role: column.converted(cells[column.index], role) for role, column in roles.items()}
    for role, column in hemispheres.items():
        negative = np.isin(np.char.upper(np.char.strip(cells[column.index])), [b"S", b"W"])
        values[role] = np.where(negative, -np.abs(values[role]), values[role])
    absent = np.full(np.count_nonzero(placed), np.nan)
    coordinates = np.column_stack([values.get(r, absent) for r in (*_PAIRS[not geodetic], "z")])
    if not len(absent):
        raise ReadError(
            f"no row has numbers under {first.title} and {second.title}; {_ask(layout)}"
        )
    _check_units(coordinates[:, :2], geodetic, first, second, "x" in chosen)

    metres = coordinates[:, :2] * (METRES_A_DEGREE if geodetic else 1.0)
    time, t, notes = _best_time(times, cells, date, metres)
    for column in (time, first, second):
        column.require_known_scale()
    velocities = None
    if "vx" in values and "vy" in values:
        velocities = np.column_stack([values.get(role, absent) for role in ("vx", "vy", "vz")])
    elif geodetic and "speed" in values and "heading" in values:
        velocities = from_course(values["speed"], values["heading"])
    part = f"columns {time.title}, {first.title}, {second.title}"
    dropped = {"no position in the row": int(np.count_nonzero(timed & ~placed))}
    fixes = Fixes(t, coordinates, geodetic, part, velocities, dropped=dropped, notes=notes)
    if "fix" in values:
        fixes = fixes.without(_has_no_fix(values["fix"], roles["fix"]), NO_FIX)
    steps = np.diff(fixes.t)
    if np.count_nonzero(steps < 0) > max(1, np.count_nonzero(steps > 0) / 2):
        return fixes.take(np.argsort(fixes.t, kind="stable")).noting("sorted the rows by time")
    return fixes


def _assign(layout: Layout, chosen: dict[str, str]) -> tuple[list[Column], dict[str, Column]]:
    """The columns that may be the time, and one column for each other role."""
    found = candidates(layout.columns) if layout.titled else _by_position(layout, chosen)
    for role, title in chosen.items():
        if (column := named(layout.columns, title)) is None:
            raise ReadError(f"no column is called {title!r}; {_ask(layout)}")
        found = {r: [c for c in fits if c.index != column.index] for r, fits in found.items()}
        found[role] = [column]
    found = {role: fits for role, fits in found.items() if fits}
    pairs = [pair for pair in _PAIRS if {*pair} <= found.keys()]
    if not pairs:
        raise ReadError(f"cannot tell which columns hold the position; {_ask(layout)}")
    pair = max(pairs, key=lambda pair: len({*pair} & chosen.keys()))
    for role in pair:
        if len({column.title.lower() for column in found[role]}) > 1:
            titles = " and ".join(column.title for column in found[role])
            raise ReadError(f"{titles} could each be {role}; {_ask(layout)}")
    times = found.pop("time", [])
    if "time" not in chosen:  # a column called Date often holds the time as well
        times += [column for column in found.get("date", []) if _is_clock(layout, column)]
    if not times:
        raise ReadError(f"cannot tell which column holds the time; {_ask(layout)}")
    unused = {role for other in _PAIRS if other != pair for role in other}
    # Of several speeds or heights, the receiver's own stands nearest to the position.
    roles = {
        role: min(fits, key=lambda column: abs(column.index - found[pair[0]][0].index))
        for role, fits in found.items()
        if role not in unused
    }
    if "date" in roles and _is_clock(layout, roles["date"]):
        del roles["date"]
    return times, roles


def _hemispheres(layout: Layout, roles: dict[str, Column]) -> dict[str, Column]:
    """The columns beside the latitude and longitude that hold only N or S, and E or W."""
    return {
        role: column
        for role, letters in (("lat", {"N", "S"}), ("lon", {"E", "W"}))
        for column in layout.columns
        if role in roles and abs(column.index - roles[role].index) <= 2
        if (cells := layout.cells(column)) and {cell.strip().upper() for cell in cells} <= letters
    }


def _by_position(layout: Layout, chosen: dict[str, str]) -> dict[str, list[Column]]:
    """With no header, only "t x y", "t x y z" and TUM's "t x y z qx qy qz qw" are known."""
    columns = [column for column in layout.columns if layout.cells(column)]
    quaternion = [to_number(layout.cells(column)[0], ".") for column in columns[4:]]
    tum = len(columns) == 8 and abs(np.linalg.norm(quaternion) - 1) < 0.02
    if not (len(columns) in (3, 4) or tum) or chosen.keys() & {"lat", "lon"}:
        return {}
    first = [to_number(cell, layout.decimal(columns)) for cell in layout.cells(columns[0])]
    if np.count_nonzero(np.diff(first) < 0) > len(first) / 10:
        return {}
    return {role: [column] for role, column in zip(("time", "x", "y", "z"), columns, strict=False)}


def _ask(layout: Layout) -> str:
    if not layout.titled:
        return (
            f"the {len(layout.columns)} columns have no header, so number them, as in "
            "--columns time=1,x=2,y=3 or --columns time=1,lat=2,lon=3"
        )
    titles = ", ".join(column.title[:40] for column in layout.columns[:40])
    return f"name them with --columns time=...,lat=...,lon=... (or x, y) from: {titles}"


def _is_clock(layout: Layout, column: Column) -> bool:
    return any(re.search(r"\d:\d|\d[T_ ]\d\d[-.]?\d\d[-.]?\d\d", c) for c in layout.cells(column))


def _check_units(places: Array, geodetic: bool, first: Column, second: Column, sure: bool) -> None:
    """Refuse numbers that would be misread: degrees as metres, or scaled integers as degrees."""
    places = places[places.any(axis=1)]
    if not len(places):
        return
    low, middle, high = np.quantile(places[:: len(places) // 10_000 + 1], [0.05, 0.5, 0.95], axis=0)
    in_range = abs(middle[0]) <= 90 and abs(middle[1]) <= 360
    if geodetic and not in_range:
        unit = "ddmm" if np.abs(middle).max() <= 18_000 else "degE7"
        raise ReadError(
            f"{first.title} = {middle[0]:g}, {second.title} = {middle[1]:g} are not degrees; state "
            f"the unit, as in --columns 'lat={first.title}[{unit}],lon={second.title}[{unit}]', "
            "or name them as x and y"
        )
    extent, offset = np.max(high - low), np.abs(middle)
    like_degrees = 0 < extent < 0.2 and 20 * extent < offset.max() <= 180 and offset.min() <= 90
    if like_degrees and not (geodetic or sure or first.unit):
        a, b = first.title, second.title
        raise ReadError(
            f"columns {a} and {b} look like degrees; say which is which with --columns "
            f"lat={a},lon={b} or lat={b},lon={a}, or x={a},y={b} for metres"
        )


def _best_time(
    columns: list[Column], cells: dict[int, Array], date: Column | None, metres: Array
) -> tuple[Column, Array, tuple[str, ...]]:
    """Of the columns that may be the time, the one by which the motion is steadiest."""
    whole = [column for column in columns if column.unit == "s"]
    readings = []
    for column in columns:
        values, unit = cells[column.index], column.unit
        if values.dtype.kind == "S":
            if date:
                values = np.char.add(np.char.add(cells[date.index], b" "), values)
            t = clocks.from_text(values)
        elif unit == "ns" and whole and not (values >= 1e9).any():  # a ROS stamp's halves
            t = cells[whole[0].index] + 1e-9 * values
        elif unit in (*clocks.SECONDS_IN, "hhmmss"):
            t = clocks.in_unit(values, unit)
        else:
            t, unit = clocks.from_numbers(values, metres)
        guessed = unit not in (column.unit, "s")
        readings.append((column, t, (f"took {column.title} to be in {unit}",) * guessed))
    if len(readings) > 1:
        readings.sort(key=lambda reading: _unsteadiness(reading[1], metres))
    column, t, notes = readings[0]
    if not np.isfinite(t).any():
        raise ReadError(
            f"cannot read {column.title} as a time; use seconds, hh:mm:ss or a date with a time, "
            "or name another column with --columns time=..."
        )
    return column, t, notes


def _unsteadiness(t: Array, metres: Array) -> float:
    """How much the speed that this clock implies jumps from one new position to the next.

    A logger's own tick is regular, yet it is the receiver's clock that says when a fix was taken.
    """
    lengths = np.linalg.norm(np.diff(metres, axis=0), axis=1)
    steps = np.diff(t[np.r_[True, lengths > 0]])
    steps *= 1 if np.count_nonzero(steps > 0) >= np.count_nonzero(steps < 0) else -1
    with np.errstate(all="ignore"):
        jumps = np.abs(np.diff(np.log(lengths[lengths > 0] / steps)))
    return round(float(np.fmin(jumps, 1).sum() / max(len(jumps), 1)), 3)  # so that ties tie


def _has_no_fix(status: Array, column: Column) -> Array:
    if "status" in column.words:  # NavSatStatus, where 0 is a good fix
        return status == -1
    return (status == 0) & (status > 0).any()
