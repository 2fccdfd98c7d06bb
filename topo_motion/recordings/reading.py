"""Any log to a Recording. The format is known from the content."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from topo_motion.arrays import positive
from topo_motion.errors import InputError, LimitError, ReadError
from topo_motion.files import PathLike
from topo_motion.recordings.columns import NONE, parse_roles
from topo_motion.recordings.fields import ROLES
from topo_motion.recordings.fixes import Fixes
from topo_motion.recordings.geodesy import Projection, from_ecef
from topo_motion.recordings.interleaving import separate_sources
from topo_motion.recordings.locating import BAGS, COMPRESSIONS, bag_files, expand, format_of
from topo_motion.recordings.options import ReadOptions
from topo_motion.recordings.plausibility import is_earth_centred, require_level, require_metres
from topo_motion.recordings.recording import Recording
from topo_motion.recordings.text.gpx import read_gpx
from topo_motion.recordings.text.nmea import read_nmea
from topo_motion.recordings.text.tables import read_parquet, read_table
from topo_motion.recordings.text.vbo import read_vbo
from topo_motion.recordings.ulog import read_ulog
from topo_motion.recordings.unpacking import unpacked

__all__ = ["expand", "read"]

_READERS = {
    "table": read_table,
    "parquet": read_parquet,
    "gpx": read_gpx,
    "nmea": read_nmea,
    "vbo": read_vbo,
    "ulog": read_ulog,
}


@np.errstate(over="ignore", invalid="ignore")  # a damaged number may be 1e300
def read(
    path: PathLike,
    *,
    topic: str | None = None,
    columns: str | Mapping[str, str | int] | None = None,
    fields: str | Mapping[str, str] | None = None,
    rate: float | None = None,
    ignore_status: bool = False,
    frame: str | None = None,
    dimensions: int = 2,
    projection: Projection | None = None,
) -> Recording:
    """Read a ROS bag, a table, or a GPX, NMEA, VBO, TUM or ULog file, compressed or not.

    `topic` and `fields` choose within a bag, and `columns` within a table ("time=Utc,lat=Lat,
    lon=Lon"). `rate` times a table that has no clock, `ignore_status` keeps fixes marked as bad,
    `frame` renames a metric log's frame, and `projection` places a geodetic log. Each is ignored by
    the logs that it does not concern, so that one set of options serves a mixed list.
    """
    if dimensions not in (2, 3):
        raise InputError(f"dimensions must be 2 or 3 for a log, not {dimensions!r}")
    options = ReadOptions(
        topic,
        parse_roles(columns, "columns"),
        parse_roles(fields, "fields", ROLES),
        None if rate is None else positive(rate, "rate"),
        ignore_status,
    )
    try:
        fixes = _find_fixes(Path(path).expanduser(), options)
        if is_earth_centred(fixes):
            places = from_ecef(fixes.coordinates)
            fixes = replace(fixes, coordinates=places, geodetic=True, velocities=None, frame_id="")
        if dimensions == 2:
            require_level(fixes)
        recording = _separated(fixes.recording(int(dimensions), projection), fixes, options)
        require_metres(recording, fixes)
    except (ReadError, LimitError) as error:
        raise type(error)(f"{path}: {error}") from error
    except OSError as error:
        cause = error.strerror or error
        raise ReadError(f"{path}: {cause}; check the path and that you may read it") from error
    frame_id = frame.lstrip("/") if frame and not fixes.geodetic else recording.frame_id
    return replace(recording, source=f"{path} ({fixes.part})", frame_id=frame_id)


def _find_fixes(path: Path, options: ReadOptions) -> Fixes:
    if files := bag_files(path):
        return _read_bag(files, options)
    if path.is_dir():
        logs = expand(path)
        raise ReadError(
            f"this folder is not one bag, but holds {len(logs)} log(s); name one, such as {logs[0]}"
        )
    if (kind := format_of(path)) not in COMPRESSIONS:
        return _read_file(path, kind, options)
    with unpacked(path, kind) as (copy, whole):
        fixes = _read_file(copy, format_of(copy), options)
    return (
        fixes if whole else fixes.noting(f"{path.name} is cut short or damaged; the rest is lost")
    )


def _read_file(path: Path, kind: str, options: ReadOptions) -> Fixes:
    if kind in COMPRESSIONS:
        raise ReadError("this file is compressed twice; unpack it first")
    return _read_bag([path], options) if kind in BAGS else _READERS[kind](path, options)


def _read_bag(files: list[Path], options: ReadOptions) -> Fixes:
    from topo_motion.recordings.bags.choosing import read_bag  # rosbags is slow to import

    return read_bag(files, options)


def _separated(recording: Recording, fixes: Fixes, options: ReadOptions) -> Recording:
    option = fixes.axes.option if fixes.axes else "--columns"
    if (options.fields if option == "--fields" else options.columns).get("id") == NONE:
        return recording
    naming = f"name what tells them apart with {option} id=..." if fixes.axes else "log each alone"
    try:
        return separate_sources(
            recording, f"{naming}, or pass {option} id=none if it is one vehicle"
        )
    except InputError as error:
        raise ReadError(str(error)) from error
