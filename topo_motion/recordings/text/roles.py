"""Which column of a table has which role."""

from __future__ import annotations

import re
from dataclasses import dataclass

import numpy as np

from topo_motion.errors import ReadError
from topo_motion.recordings.columns import NONE, Column, candidates, named
from topo_motion.recordings.options import ReadOptions
from topo_motion.recordings.text.cells import to_number
from topo_motion.recordings.text.layout import Layout

_PAIRS = ("lat", "lon"), ("x", "y")
_FIT_TITLES = {"lat": "position_lat", "lon": "position_long"}  # FIT counts these in semicircles
_UNIT_QUATERNION = 0.02  # how far its length may be from 1, for rounded digits
_LISTED = 40  # titles, and characters of each, in a message to the user


@dataclass(frozen=True)
class Roles:
    """The columns that may be the time, those that may be an id, and one for each other role."""

    times: list[Column]
    ids: list[Column]
    others: dict[str, Column]

    @property
    def position(self) -> tuple[str, str]:
        return _PAIRS["lat" not in self.others]


def assign_roles(layout: Layout, options: ReadOptions) -> Roles:
    chosen = options.columns
    found = candidates(layout.columns) if layout.titled else _by_position(layout, options)
    for role, title in _FIT_TITLES.items():
        if (column := named(found.get(role, []), f"{title}[semicircles]")) and _is_whole(
            layout, column
        ):
            found[role] = [column]
    for role, title in chosen.items():
        column = named(layout.columns, title)
        if column is None and title != NONE:
            raise ReadError(f"no column is called {title!r}; {ask(layout)}")
        taken = column.index if column else None
        found = {r: [c for c in fits if c.index != taken] for r, fits in found.items()}
        found[role] = [column] if column else []
    found = {role: fits for role, fits in found.items() if fits}
    pairs = [pair for pair in _PAIRS if {*pair} <= found.keys()]
    if not pairs:
        raise ReadError(f"cannot tell which columns hold the position; {ask(layout)}")
    pair = max(pairs, key=lambda pair: len({*pair} & chosen.keys()))
    for role in pair:
        if len({column.title.lower() for column in found[role]}) > 1:
            titles = " and ".join(column.title for column in found[role])
            raise ReadError(f"{titles} could each be {role}; {ask(layout)}")
    times, ids = found.pop("time", []), found.pop("id", [])
    if "time" not in chosen:  # a column called Date often holds the time as well
        times += [column for column in found.get("date", []) if is_clock(layout, column)]
    if options.rate and "frame" in chosen:
        times = []
    if not times and not options.rate:
        raise ReadError(
            "cannot tell which column holds the time; if none does, give the rows or frames a "
            f"second with --rate, or else {ask(layout)}"
        )
    unused = {role for other in _PAIRS if other != pair for role in other}
    unused |= {"frame"} if times else {"date"}
    # Of several speeds or heights, the receiver's own stands nearest to the position.
    others = {
        role: min(fits, key=lambda column: abs(column.index - found[pair[0]][0].index))
        for role, fits in found.items()
        if role not in unused
    }
    if "date" in others and is_clock(layout, others["date"]):
        del others["date"]
    return Roles(times, ids, others)


def hemispheres(layout: Layout, roles: dict[str, Column]) -> dict[str, Column]:
    """The columns beside the latitude and longitude that hold only N or S, and E or W."""
    return {
        role: column
        for role, letters in (("lat", {"N", "S"}), ("lon", {"E", "W"}))
        for column in layout.columns
        if role in roles and abs(column.index - roles[role].index) <= 2
        if (cells := layout.cells(column)) and {cell.strip().upper() for cell in cells} <= letters
    }


def _by_position(layout: Layout, options: ReadOptions) -> dict[str, list[Column]]:
    """With no header, "t x y [z]", TUM's "t x y z qx qy qz qw" and "x y" at a rate are known."""
    columns, chosen = [c for c in layout.columns if layout.cells(c)], options.columns.keys()
    if options.rate and len(columns) == 2:
        return {"x": columns[:1], "y": columns[1:]}
    quaternion = [to_number(layout.cells(column)[0], ".") for column in columns[4:]]
    tum = len(columns) == 8 and abs(np.linalg.norm(quaternion) - 1) < _UNIT_QUATERNION
    if not (len(columns) in (3, 4) or tum) or chosen & {"lat", "lon"}:
        return {}
    first, second = (_numbers(layout, column) for column in columns[:2])
    if np.count_nonzero(np.diff(first) < 0) > len(first) / 10 or (options.rate and chosen):
        return {}
    # "frame id x y" and "id t x y" are as common as "t x y z", and repeat a whole number.
    counts = [
        c
        for c, values in zip(columns, (first, second), strict=False)
        if _is_whole(layout, c) and len({*values}) < len(values) / 2
    ]
    if len(columns) == 4 and counts and not _is_whole(layout, columns[2]) and not chosen:
        return {}
    return {role: [column] for role, column in zip(("time", "x", "y", "z"), columns, strict=False)}


def _numbers(layout: Layout, column: Column) -> list[float]:
    decimal = layout.decimal(layout.columns)
    return [to_number(cell, decimal) for cell in layout.cells(column)]


def _is_whole(layout: Layout, column: Column) -> bool:
    return all(re.fullmatch(r"-?\d+([.,]0*)?", cell) for cell in layout.cells(column))


def ask(layout: Layout) -> str:
    if not layout.titled:
        return (
            f"the {len(layout.columns)} columns have no header, so number them, as in "
            "--columns time=1,x=2,y=3 or --columns time=1,lat=2,lon=3; add id=... for many "
            "vehicles, and --rate for frame=... or no time"
        )
    titles = ", ".join(column.title[:_LISTED] for column in layout.columns[:_LISTED])
    return f"name them with --columns time=...,lat=...,lon=... (or x, y) from: {titles}"


def is_clock(layout: Layout, column: Column) -> bool:
    return any(re.search(r"\d:\d|\d[T_ ]\d\d[-.]?\d\d[-.]?\d\d", c) for c in layout.cells(column))
