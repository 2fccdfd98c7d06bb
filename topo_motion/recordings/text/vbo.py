"""Racelogic's VBO: arc-minutes, longitude positive to the west, and time as hhmmss."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from topo_motion.errors import ReadError
from topo_motion.recordings.columns import Column, candidates
from topo_motion.recordings.fixes import Fixes, from_course
from topo_motion.recordings.options import ReadOptions
from topo_motion.recordings.text.cells import read_cells
from topo_motion.recordings.text.clocks import in_unit
from topo_motion.recordings.text.lines import head_lines
from topo_motion.recordings.units import SPEEDS, unit_named


def read_vbo(path: Path, _: ReadOptions) -> Fixes:
    lines = [line.strip().lower() for line in head_lines(path)]
    if "[column names]" not in lines or "[data]" not in lines[lines.index("[column names]") :]:
        raise ReadError("this VBO file has no [data] section; export it again")
    data = lines.index("[data]", lines.index("[column names]"))
    names = next(line for line in lines[lines.index("[column names]") + 1 :] if line).split()
    columns = [Column.titled(index, name) for index, name in enumerate(names)]
    found = {role: matches[0].index for role, matches in candidates(columns).items()}
    if not {"time", "lat", "lon"} <= found.keys():
        raise ReadError("this VBO file lacks time, lat or long; export it with those channels")
    roles = [role for role in ("time", "lat", "lon", "z", "speed", "heading") if role in found]
    decimal = "," if any("," in line for line in lines[data + 1 : data + 9]) else "."
    cells = read_cells(path, data + 1, " ", decimal, [found[role] for role in roles])
    values = {role: cells[found[role]] for role in roles}
    absent = np.full(len(values["time"]), np.nan)
    stated = (line.split()[-1] for line in lines[:data] if line.startswith("velocity "))
    # A speed in a unit that we do not know is left out.
    speed = values.get("speed", absent) * SPEEDS.get(unit_named(next(stated, "kmh")), np.nan)
    return Fixes(
        in_unit(values["time"], "hhmmss"),
        np.column_stack([values["lat"] / 60, -values["lon"] / 60, values.get("z", absent)]),
        True,
        "VBO",
        from_course(speed, values.get("heading", absent)),
    )
