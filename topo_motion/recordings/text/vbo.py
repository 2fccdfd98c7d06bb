"""Racelogic's VBO: arc-minutes, longitude positive to the west, and time as hhmmss."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from topo_motion.errors import ReadError
from topo_motion.recordings.fixes import Fixes, from_course
from topo_motion.recordings.text.cells import head_lines, read_cells
from topo_motion.recordings.text.clocks import in_unit
from topo_motion.recordings.text.columns import SPEEDS, Column, candidates


def read_vbo(path: Path) -> Fixes:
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
    speed = values.get("speed", absent) * SPEEDS.get(next(stated, "kmh"), SPEEDS["kmh"])
    return Fixes(
        in_unit(values["time"], "hhmmss"),
        np.column_stack([values["lat"] / 60, -values["lon"] / 60, values.get("z", absent)]),
        True,
        "VBO",
        from_course(speed, values.get("heading", absent)),
    )
