"""Timed positions in metres, as they were recorded."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from topo_motion.arrays import Array
from topo_motion.errors import InputError
from topo_motion.recordings.geodesy import Projection, moved

# Velocities follow a projection as the step that they make in this many seconds.
_INSTANT = 0.01


@dataclass(frozen=True, eq=False, repr=False)
class Recording:
    """Fixes in the order recorded: `t` (n,) in seconds, `positions` (n, k) in metres.

    `velocities` (n, k) are the logger's own, which cleaning checks before it believes them.
    `projection` is None for a metric log. `dropped` counts, by reason, the rows left out.
    """

    t: Array
    positions: Array
    velocities: Array | None = None
    projection: Projection | None = None
    frame_id: str = ""
    source: str = "arrays"
    dropped: dict[str, int] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.t)

    def __repr__(self) -> str:
        return f"<Recording of {len(self)} fixes in {self.positions.shape[1]}-D from {self.source}>"

    @classmethod
    def from_arrays(
        cls, t: ArrayLike, positions: ArrayLike, velocities: ArrayLike | None = None
    ) -> Recording:
        """From `t` (n,), in seconds or as datetime64, and `positions` and `velocities` (n, k)."""
        seconds = _seconds(t)
        points = _rows(positions, "positions", len(seconds))
        keep, dropped = _sift(len(seconds), {"not a number": _not_finite(seconds, *points.T)})
        if velocities is not None:
            velocities = _filled(_rows(velocities, "velocities", *points.shape)[keep])
        return cls(seconds[keep].copy(), points[keep].copy(), velocities, dropped=dropped)

    @classmethod
    def from_geodetic(
        cls,
        t: ArrayLike,
        lat: ArrayLike,
        lon: ArrayLike,
        altitude: ArrayLike | None = None,
        *,
        velocities: ArrayLike | None = None,
        projection: Projection | None = None,
    ) -> Recording:
        """From degrees (WGS 84); 3-D with `altitude`. `velocities` are true east, north (and up).

        The default projection is east-north-up at the median fix.
        """
        seconds = _seconds(t)
        given = {"lat": lat, "lon": lon} | ({} if altitude is None else {"altitude": altitude})
        columns = [_rows(values, name, len(seconds), 1)[:, 0] for name, values in given.items()]
        lat, lon = columns[:2]
        faults = {
            "not a number": _not_finite(seconds, *columns),
            "at (0, 0)": (lat == 0) & (lon == 0),
            "out of range": (np.abs(lat) > 90) | (lon < -180) | (lon > 360),
        }
        keep, dropped = _sift(len(seconds), faults)
        lat, lon, *height = (column[keep] for column in columns)
        if not len(lat):  # nothing to choose a datum from
            return cls(lat, np.empty((0, len(columns))), None, projection, dropped=dropped)
        projection = (projection or Projection()).anchored(lat, lon, *height)
        xy = projection.to_local(lat, lon)
        if velocities is not None:
            velocities = _filled(_rows(velocities, "velocities", len(seconds), len(columns))[keep])
        if velocities is not None:
            ahead = projection.to_local(*moved(lat, lon, _INSTANT * velocities[:, :2]))
            velocities = np.column_stack([(ahead - xy) / _INSTANT, velocities[:, 2:]])
        points = np.column_stack([xy, *(z - projection.base_altitude for z in height)])
        recording = cls.from_arrays(seconds[keep], points, velocities)
        return replace(recording, projection=projection).with_dropped(dropped)

    def with_dropped(self, counts: Mapping[str, int]) -> Recording:
        """This recording, with `counts` added to what it reports as dropped."""
        return replace(self, dropped=dict(Counter(counts) + Counter(self.dropped)))

    def reprojected(self, projection: Projection | None) -> Recording:
        """The same fixes in another frame. One with no datum takes this recording's."""
        old = self.projection
        if projection == old or not len(self):
            return replace(self, projection=projection)
        if old is None or projection is None:
            raise InputError(
                f"{self.source} is in {'metres' if old is None else 'latitude and longitude'} and "
                "the other data are not, so they share no frame; use recordings of one kind"
            )
        new = replace(projection, datum=projection.datum or old.datum)
        if new == old:
            return self

        def carried(points: Array) -> Array:
            xy = new.to_local(*old.to_geodetic(points).T)
            return np.column_stack([xy, points[:, 2:] + old.base_altitude - new.base_altitude])

        positions, velocities = carried(self.positions), self.velocities
        if velocities is not None:
            velocities = (carried(self.positions + _INSTANT * velocities) - positions) / _INSTANT
        kept = Recording.from_arrays(self.t, positions, velocities)
        return replace(
            self, t=kept.t, positions=kept.positions, velocities=kept.velocities, projection=new
        ).with_dropped(kept.dropped)


def _seconds(t: ArrayLike) -> Array:
    stamps = np.asarray(t)
    if stamps.dtype.kind == "M":
        stamps = stamps - np.datetime64(0, "s")
    if stamps.dtype.kind == "m":
        stamps = stamps / np.timedelta64(1, "s")
    return _rows(stamps, "t", len(np.atleast_1d(stamps)), 1)[:, 0]


def _rows(values: ArrayLike, name: str, count: int, width: int | None = None) -> Array:
    try:
        rows = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of numbers: {error}") from error
    if rows.ndim == 1:
        rows = rows[:, None]
    if rows.ndim != 2 or rows.shape != (count, width or rows.shape[1] or 1):
        shape = f"({count},)" if width == 1 else f"({count}, {width or 'k'})"
        raise InputError(f"{name} must have shape {shape}, a row per stamp, not {np.shape(values)}")
    return rows


def _not_finite(*columns: Array) -> Array:
    return ~np.logical_and.reduce([np.isfinite(column) for column in columns])


def _sift(count: int, faults: dict[str, Array]) -> tuple[Array | slice, dict[str, int]]:
    """The rows with no fault, and the count of the others by their first fault."""
    keep, dropped = np.ones(count, dtype=bool), {}
    for reason, faulty in faults.items():
        if lost := int(np.count_nonzero(faulty & keep)):
            dropped[reason] = lost
            keep &= ~faulty
    return (keep if dropped else slice(None)), dropped


def _filled(velocities: Array) -> Array | None:
    """A missing velocity costs no fix: neighbours stand in, unless most are missing."""
    missing = _not_finite(*velocities.T)
    if missing.sum() > len(missing) / 2:
        return None
    filled = velocities.copy()
    if missing.any():
        holes, known = np.flatnonzero(missing), np.flatnonzero(~missing)
        for column in filled.T:
            column[holes] = np.interp(holes, known, column[known])
    return filled
