"""Tables from data loggers, fleets and spreadsheets, as text or Parquet, and TUM pose files."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from topo_motion.arrays import Array, lengths
from topo_motion.errors import ReadError
from topo_motion.recordings.columns import Column
from topo_motion.recordings.fields import no_fix_type, not_measured
from topo_motion.recordings.fixes import NO_FIX, NOT_MEASURED, Axes, Fixes, from_course, vehicle_ids
from topo_motion.recordings.options import ReadOptions
from topo_motion.recordings.plausibility import require_degrees
from topo_motion.recordings.text import clocks
from topo_motion.recordings.text.cells import as_floats, read_cells
from topo_motion.recordings.text.layout import SAMPLE_ROWS, Layout, find_layout
from topo_motion.recordings.text.lines import head_lines
from topo_motion.recordings.text.roles import Roles, ask, assign_roles, hemispheres, is_clock
from topo_motion.recordings.units import METRES_A_DEGREE, TIMES

Cells = dict[int, Array]  # by the index of their column
Load = Callable[[list[Column], list[Column]], Cells]  # the first as numbers, the second as bytes


def read_table(path: Path, options: ReadOptions) -> Fixes:
    layout = find_layout(head_lines(path), options.columns)

    def load(numbers: list[Column], texts: list[Column]) -> Cells:
        indices = ([column.index for column in columns] for columns in (numbers, texts))
        return read_cells(
            path, layout.first_line, layout.separator, layout.decimal(numbers), *indices
        )

    return _fixes(layout, load, options)


def read_parquet(path: Path, options: ReadOptions) -> Fixes:
    import pandas as pd

    try:
        table = pd.read_parquet(path)
        table = table.reset_index(drop=not any(table.index.names) and table.index.dtype.kind != "M")
    except ImportError as error:
        raise ReadError("this is a Parquet file; pip install pyarrow to read it") from error
    except (ValueError, KeyError, TypeError, OSError, NotImplementedError) as error:
        cause = " ".join(str(error).split())
        raise ReadError(f"this Parquet file is damaged ({cause}); export it again") from error
    columns, series = [], []
    for index, (title, cells) in enumerate(table.items()):
        columns.append(Column.titled(index, str(title)))
        if cells.dtype.kind in "Mm":
            cells = (cells - cells.min()) / pd.Timedelta(seconds=1) + (
                cells.min().timestamp() if cells.dtype.kind == "M" and cells.notna().any() else 0
            )
            columns[-1] = Column(index, str(title), ("time",), "s")
        series.append(cells)
    head = pd.concat([cells[:SAMPLE_ROWS] for cells in series] or [table], axis=1)
    sample = [["" if cell is None else str(cell) for cell in row] for row in head.to_numpy(object)]

    def load(numbers: list[Column], texts: list[Column]) -> Cells:
        as_bytes = {c.index: np.char.encode(series[c.index].to_numpy().astype(str)) for c in texts}
        return {c.index: as_floats(series[c.index]) for c in numbers} | as_bytes

    return _fixes(Layout("", ".", 0, columns, sample, titled=True), load, options)


def _fixes(layout: Layout, load: Load, options: ReadOptions) -> Fixes:
    roles = assign_roles(layout, options)
    signs, geodetic = hemispheres(layout, roles.others), roles.position[0] == "lat"
    texts = [column for column in roles.times if is_clock(layout, column)]
    texts += [*roles.ids, *signs.values(), *(c for r, c in roles.others.items() if r == "date")]
    numbers = {r: c for r, c in roles.others.items() if c not in texts}
    cells = load([c for c in (*roles.times, *numbers.values()) if c not in texts], texts)

    first, second = (roles.others[role] for role in roles.position)
    rows, ids, dropped, notes = _rows_by_vehicle(cells, roles, "id" in options.columns)
    if not len(rows):
        raise ReadError(f"no row has numbers under {first.title} and {second.title}; {ask(layout)}")
    if ids is not None or len(rows) < len(cells[first.index]):
        cells = {index: column[rows] for index, column in cells.items()}
    values = {role: column.converted(cells[column.index], role) for role, column in numbers.items()}
    for role, column in signs.items():
        negative = np.isin(np.char.upper(np.char.strip(cells[column.index])), [b"S", b"W"])
        values[role] = np.where(negative, -np.abs(values[role]), values[role])
    absent = np.full(len(rows), np.nan)
    coordinates = np.column_stack([values.get(role, absent) for role in (*roles.position, "z")])
    titles = tuple(numbers[role].title for role in (*roles.position, "z") if role in numbers)
    is_named = bool({*roles.position} & options.columns.keys())
    axes = Axes("--columns", titles, is_named, has_unit=bool(first.unit))
    if geodetic:
        require_degrees(coordinates[:, :2], axes)
    for column in (first, second):
        column.require_known_scale()

    if roles.times:
        metres = coordinates[:, :2] * (METRES_A_DEGREE if geodetic else 1.0)
        clock = _best_clock(roles, cells, metres, values.get("speed"))
    else:
        counts = values.get("frame", rows if ids is None else np.arange(len(rows)))
        clock = _Clock(numbers.get("frame", Column(-1, "row")), counts / options.rate)
    velocities = None
    if "vx" in values and "vy" in values:
        velocities = np.column_stack([values.get(role, absent) for role in ("vx", "vy", "vz")])
    elif geodetic and "speed" in values and "heading" in values:
        velocities = from_course(values["speed"], values["heading"])
    guessed = clock.units[:1] not in ((), ("s",))
    fixes = Fixes(
        clock.t,
        coordinates,
        geodetic,
        f"columns {clock.column.title}, {first.title}, {second.title}",
        velocities,
        dropped=dropped,
        notes=notes
        + tuple(f"took {clock.column.title} to be in {u}" for u in clock.units if guessed),
        ids=ids,
        axes=axes,
        time_unit_guessed=guessed and not clocks.is_dated(clock.t),
    )
    if "fix" in values and not options.ignore_status:
        fixes = fixes.without_each(_faults(values["fix"], numbers["fix"]))
    return _in_order(fixes)


def _rows_by_vehicle(
    cells: Cells, roles: Roles, id_is_named: bool
) -> tuple[Array, Array | None, dict[str, int], tuple[str, ...]]:
    """The rows that have a position, each vehicle's together; their ids; the drops; the notes."""
    x, y = (cells[roles.others[role].index] for role in roles.position)
    placed = np.isfinite(x) & np.isfinite(y)
    time = cells[roles.times[0].index] if roles.times else np.arange(len(x))
    timed = time[~placed] != b"" if time.dtype.kind == "S" else np.isfinite(time[~placed])
    rows, dropped = np.flatnonzero(placed), {"no position in the row": int(timed.sum())}
    if not roles.ids:
        return rows, None, dropped, ()
    labels = {column.title: cells[column.index][rows] for column in roles.ids}
    ids, notes = vehicle_ids(labels, np.column_stack([x, y])[rows], time[rows], named=id_is_named)
    if ids is None:
        return rows, None, dropped, notes
    order = np.argsort(ids, kind="stable")
    return rows[order], ids[order], dropped, notes


@dataclass(frozen=True)
class _Clock:
    """A column as seconds. `units` are those inferred for bare numbers; `t` is in the first."""

    column: Column
    t: Array
    units: tuple[str, ...] = ()


def _best_clock(roles: Roles, cells: Cells, metres: Array, speeds: Array | None) -> _Clock:
    """Of the columns that may be the time, the one by which the motion is steadiest."""
    whole = [column for column in roles.times if column.unit == "s"]
    readings = []
    for column in roles.times:
        values = cells[column.index]
        if values.dtype.kind == "S":
            if date := roles.others.get("date"):
                values = np.char.add(np.char.add(cells[date.index], b" "), values)
            readings.append(_Clock(column, clocks.from_text(values)))
        elif column.unit == "ns" and whole and not (values >= 1e9).any():  # a ROS stamp's halves
            readings.append(_Clock(column, cells[whole[0].index] + 1e-9 * values))
        elif column.unit in TIMES:
            readings.append(_Clock(column, clocks.in_unit(values, column.unit)))
        else:
            units = tuple(clocks.likely_units(values, metres, speeds))
            readings.append(_Clock(column, clocks.in_unit(values, units[0]), units))
    if len(readings) > 1:
        readings.sort(
            key=lambda reading: (_unsteadiness(reading.t, metres), len(reading.units) > 1)
        )
    clock = readings[0]
    title = clock.column.title
    clock.column.require_known_scale()
    if not np.isfinite(clock.t).any():
        raise ReadError(
            f"cannot read {title} as a time; use seconds, hh:mm:ss or a date with a time, "
            "or name another column with --columns time=..."
        )
    if len(clock.units) > 1:
        choices = " or ".join(f"--columns 'time={title}[{unit}]'" for unit in clock.units)
        raise ReadError(f"{title} could be in milliseconds or in seconds; say which with {choices}")
    return clock


def _unsteadiness(t: Array, metres: Array) -> float:
    """How much the speed that this clock implies jumps from one new position to the next.

    A logger's own tick is regular, yet it is the receiver's clock that says when a fix was taken.
    """
    distances = lengths(np.diff(metres, axis=0))
    steps = np.diff(t[np.r_[True, distances > 0]])
    steps *= 1 if np.count_nonzero(steps > 0) >= np.count_nonzero(steps < 0) else -1
    with np.errstate(all="ignore"):
        jumps = np.abs(np.diff(np.log(distances[distances > 0] / steps)))
    return round(float(np.fmin(jumps, 1).sum() / max(len(jumps), 1)), 3)  # so that ties tie


def _faults(status: Array, column: Column) -> dict[str, Array]:
    if "status" in column.words:  # NavSatStatus, where 0 is a good fix
        return {NO_FIX: status == -1}
    is_type = any(word.endswith("type") for word in column.words)
    faults = {NO_FIX: (no_fix_type(status) if is_type else status == 0) & (status > 0).any()}
    # In a fix type, as opposed to NMEA's quality, 6 is the best.
    is_quality = any(word.startswith("qual") for word in column.words)
    return faults | ({NOT_MEASURED: not_measured(status)} if is_quality else {})


def _in_order(fixes: Fixes) -> Fixes:
    """Sorted by time if the rows are newest first or shuffled. A clock that restarts is left."""
    ids = np.zeros(len(fixes.t), dtype=np.int8) if fixes.ids is None else fixes.ids
    steps = np.diff(fixes.t)[np.diff(ids) == 0]
    if np.count_nonzero(steps < 0) > max(1, np.count_nonzero(steps > 0) / 2):
        return fixes.take(np.lexsort((fixes.t, ids))).noting("sorted the rows by time")
    return fixes
