"""Any log to a Recording. The format is known from the content."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from topo_motion.errors import InputError, ReadError
from topo_motion.files import PathLike
from topo_motion.recordings.bags.topics import read_bag
from topo_motion.recordings.fixes import Fixes
from topo_motion.recordings.geodesy import Projection
from topo_motion.recordings.locating import BAGS, bag_files, expand, format_of
from topo_motion.recordings.recording import Recording
from topo_motion.recordings.text.columns import parse_columns
from topo_motion.recordings.text.gpx import read_gpx
from topo_motion.recordings.text.nmea import read_nmea
from topo_motion.recordings.text.tables import read_table
from topo_motion.recordings.text.vbo import read_vbo

__all__ = ["expand", "read"]


def read(
    path: PathLike,
    *,
    topic: str | None = None,
    columns: str | Mapping[str, str | int] | None = None,
    dimensions: int = 2,
    projection: Projection | None = None,
) -> Recording:
    """Read a ROS bag, a table, a GPX, NMEA, VBO or TUM file.

    `topic` chooses within a bag and `columns` within a table ("time=Utc,lat=Lat,lon=Lon").
    `projection` places a geodetic log. Each is ignored by the logs that it does not concern, so
    that one set of options serves a mixed list.
    """
    if dimensions not in (2, 3):
        raise InputError(f"dimensions must be 2 or 3 for a log, not {dimensions!r}")
    chosen = parse_columns(columns)
    try:
        fixes = _find_fixes(Path(path).expanduser(), topic, chosen)
        recording = _project(fixes, int(dimensions), projection)
    except ReadError as error:
        raise ReadError(f"{path}: {error}") from error
    except OSError as error:
        cause = error.strerror or error
        raise ReadError(f"{path}: {cause}; check the path and that you may read it") from error
    return replace(recording, source=f"{path} ({fixes.part})")


def _find_fixes(path: Path, topic: str | None, columns: dict[str, str]) -> Fixes:
    if files := bag_files(path):
        return read_bag(files, topic)
    if path.is_dir():
        logs = expand(path)
        raise ReadError(
            f"this folder is not one bag, but holds {len(logs)} log(s); name one, such as {logs[0]}"
        )
    kind = format_of(path)
    if kind in BAGS:
        return read_bag([path], topic)
    if kind == "table":
        return read_table(path, columns)
    return {"gpx": read_gpx, "nmea": read_nmea, "vbo": read_vbo}[kind](path)


def _project(fixes: Fixes, dimensions: int, projection: Projection | None) -> Recording:
    coordinates = fixes.coordinates[:, :dimensions]
    velocities = None if fixes.velocities is None else fixes.velocities[:, :dimensions]
    if dimensions == 3 and len(coordinates) and np.isnan(coordinates[:, 2]).all():
        raise ReadError(f"no heights in {fixes.part}; use dimensions=2")
    if velocities is not None and not np.any(np.abs(velocities) > 0):  # never filled in
        velocities = None
    if fixes.geodetic:
        recording = Recording.from_geodetic(
            fixes.t, *coordinates.T, velocities=velocities, projection=projection
        )
    else:
        recording = Recording.from_arrays(fixes.t, coordinates, velocities)
    recording = recording.with_dropped(fixes.dropped)
    if not len(recording):
        causes = ", ".join(f"{count} {reason}" for reason, count in recording.dropped.items())
        raise ReadError(
            f"no usable position in {fixes.part} ({causes or 'it is empty'}); "
            "check that the sensor had a fix, or use another log"
        )
    return replace(recording, frame_id=fixes.frame_id, notes=fixes.notes)
