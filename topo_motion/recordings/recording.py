"""Timed positions in metres, as they were recorded."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from topo_motion.arrays import Array
from topo_motion.errors import InputError
from topo_motion.recordings.geodesy import INSTANT, Projection


@dataclass(frozen=True, eq=False, repr=False)
class Recording:
    """Fixes in the order recorded: `t` (n,) in seconds, `positions` (n, k) in metres.

    `velocities` (n, k) are the logger's own, which cleaning checks before it believes them.
    `projection` is None for a metric log. `dropped` counts, by reason, the rows left out.
    `ids` (n,) number the vehicle of each row; None means one vehicle.
    """

    t: Array
    positions: Array
    velocities: Array | None = None
    projection: Projection | None = None
    frame_id: str = ""
    source: str = "arrays"
    dropped: dict[str, int] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    ids: Array | None = None

    def __len__(self) -> int:
        return len(self.t)

    def __repr__(self) -> str:
        return f"<Recording of {len(self)} fixes in {self.positions.shape[1]}-D from {self.source}>"

    @classmethod
    def from_arrays(
        cls,
        t: ArrayLike,
        positions: ArrayLike,
        velocities: ArrayLike | None = None,
        *,
        ids: ArrayLike | None = None,
    ) -> Recording:
        """From `t` (n,), in seconds or as datetime64, and `positions` and `velocities` (n, k).

        `ids` (n,) label the vehicle of each row, by numbers, strings or anything else.
        """
        seconds = _seconds(t)
        points = _rows(positions, "positions", len(seconds))
        keep, dropped, ids = _sift({"not a number": _not_finite(seconds, *points.T)}, ids)
        if velocities is not None:
            velocities = _filled(_rows(velocities, "velocities", *points.shape)[keep], ids)
        return cls(seconds[keep].copy(), points[keep].copy(), velocities, dropped=dropped, ids=ids)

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
        ids: ArrayLike | None = None,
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
        keep, dropped, ids = _sift(faults, ids)
        lat, lon, *height = (column[keep] for column in columns)
        if not len(lat):  # nothing to choose a datum from
            return cls(lat, np.empty((0, len(columns))), None, projection, dropped=dropped)
        projection = (projection or Projection()).anchored(lat, lon, *height)
        xy = projection.to_local(lat, lon)
        if velocities is not None:
            velocities = _rows(velocities, "velocities", len(seconds), len(columns))
            velocities = _filled(velocities[keep], ids)
        if velocities is not None:
            planar = projection.local_velocities(lat, lon, velocities[:, :2])
            velocities = np.column_stack([planar, velocities[:, 2:]])
        points = np.column_stack([xy, *(z - projection.base_altitude for z in height)])
        recording = cls.from_arrays(seconds[keep], points, velocities, ids=ids)
        return replace(recording, projection=projection).with_dropped(dropped)

    def take(self, rows: Array | slice) -> Recording:
        """The chosen rows, with everything else unchanged."""
        return replace(
            self,
            t=self.t[rows],
            positions=self.positions[rows],
            velocities=None if self.velocities is None else self.velocities[rows],
            ids=None if self.ids is None else self.ids[rows],
        )

    def by_vehicle(self) -> list[Recording]:
        """One recording a vehicle, without ids. Only the first has `dropped` and `notes`."""
        whole = replace(self, ids=None)
        if self.ids is None or not len(self):
            return [whole]
        first, *others = _groups(self.ids)
        bare = replace(whole, dropped={}, notes=())
        return [whole.take(first), *(bare.take(rows) for rows in others)]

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
        positions, velocities = old.transform_to(self.positions, new), self.velocities
        if velocities is not None:
            ahead = old.transform_to(self.positions + INSTANT * velocities, new)
            velocities = (ahead - positions) / INSTANT
        kept = Recording.from_arrays(self.t, positions, velocities, ids=self.ids)
        return replace(
            kept, projection=new, frame_id=self.frame_id, source=self.source, notes=self.notes
        ).with_dropped(self.dropped)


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


def _numbered(labels: ArrayLike, count: int) -> Array:
    """Labels as numbers from 0, in order of appearance; -1 for None and NaN."""
    import pandas as pd  # slow to import, and most recordings have no ids

    # numpy would turn a list's NaN among strings into the label "nan".
    series = pd.Series(labels) if isinstance(labels, list | tuple) else np.asarray(labels)
    if series.shape != (count,):
        raise InputError(f"ids must have shape ({count},), a label per stamp, not {series.shape}")
    try:
        return np.asarray(pd.factorize(series)[0], dtype=np.int64)
    except TypeError as error:
        raise InputError(f"ids must be labels, such as numbers or strings: {error}") from error


def _groups(ids: Array) -> list[Array]:
    """The rows of each id, in recorded order."""
    order = np.argsort(ids, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(ids[order])) + 1)


def _sift(
    faults: dict[str, Array], labels: ArrayLike | None
) -> tuple[Array | slice, dict[str, int], Array | None]:
    """The rows with no fault, the count of the others by their first fault, and the rows' ids."""
    count = len(next(iter(faults.values())))
    ids = None if labels is None else _numbered(labels, count)
    if ids is not None:
        faults = faults | {"no id": ids < 0}
    keep, dropped = np.ones(count, dtype=bool), {}
    for reason, faulty in faults.items():
        if lost := int(np.count_nonzero(faulty & keep)):
            dropped[reason] = lost
            keep &= ~faulty
    rows = keep if dropped else slice(None)
    return rows, dropped, None if ids is None else ids[rows]


def _filled(velocities: Array, ids: Array | None) -> Array | None:
    """A missing velocity costs no fix: neighbours stand in, unless most are missing."""
    missing = _not_finite(*velocities.T)
    if missing.sum() > len(missing) / 2:
        return None
    filled = velocities.copy()
    if not missing.any():
        return filled
    for rows in [np.arange(len(missing))] if ids is None else _groups(ids):
        holes, known = rows[missing[rows]], rows[~missing[rows]]
        for column in filled.T:
            # With none known, zeros: cleaning ignores velocities that the positions contradict.
            column[holes] = np.interp(holes, known, column[known]) if len(known) else 0.0
    return filled
