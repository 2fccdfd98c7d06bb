"""What a reader finds in a file, before projection."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from topo_motion.arrays import Array, lengths
from topo_motion.errors import ReadError
from topo_motion.recordings.geodesy import Projection
from topo_motion.recordings.recording import Recording
from topo_motion.recordings.units import METRES_A_DEGREE

NO_FIX = "no fix"
NOT_MEASURED = "estimated, manual or simulated"
UNCERTAIN = "too uncertain"
_BY_STATUS = {NO_FIX, NOT_MEASURED, UNCERTAIN}  # the reasons that ignore_status overrides
_MIN_ROWS_AN_ID = 3  # with fewer, the column numbers rows and not vehicles
_SHORTER = 1 + 1e-9  # "no longer than", to rounding


@dataclass(frozen=True)
class Axes:
    """What a log calls x, y and z, and the `option` that reassigns them, for a question to quote.

    `named` says that the user chose them, and `has_unit` that the log or the user states a unit.
    """

    option: str
    titles: tuple[str, ...]
    named: bool = False
    has_unit: bool = False


@dataclass(frozen=True, eq=False)
class Fixes:
    """`coordinates` (n, 3) are lat, lon, altitude if `geodetic`, else x, y, z; NaN where absent.

    `velocities` (n, 3) are east, north, up, or along x, y, z. `part` names what was read of a file.
    `projection` is set where the log itself shows how its frame lies on the Earth.
    """

    t: Array
    coordinates: Array
    geodetic: bool
    part: str
    velocities: Array | None = None
    frame_id: str = ""
    dropped: dict[str, int] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    ids: Array | None = None
    axes: Axes | None = None
    projection: Projection | None = None
    time_unit_guessed: bool = False
    clock_offset: float = 0.0  # seconds by which the stamps lead the logger's clock

    @property
    def extent(self) -> float:
        """About the metres from one side of the driving to the other."""
        places = self.coordinates[np.isfinite(self.coordinates[:, :2]).all(axis=1), :2]
        places = places[places.any(axis=1)] if self.geodetic else places
        size = np.ptp(places, axis=0).max() if len(places) else 0.0
        return float(size) * (METRES_A_DEGREE if self.geodetic else 1.0)

    @property
    def has_heights(self) -> bool:
        return not np.isnan(self.coordinates[:, 2]).all()

    def take(self, rows: Array) -> Fixes:
        return replace(
            self,
            t=self.t[rows],
            coordinates=self.coordinates[rows],
            velocities=None if self.velocities is None else self.velocities[rows],
            ids=None if self.ids is None else self.ids[rows],
        )

    def without(self, faulty: Array, reason: str) -> Fixes:
        if not faulty.any():
            return self
        return replace(self.take(~faulty), dropped={**self.dropped, reason: int(faulty.sum())})

    def without_each(self, faults: dict[str, Array]) -> Fixes:
        """Without the rows that have any of `faults`, each counted by its first."""
        fixes, kept = self, np.ones(len(self.t), dtype=bool)
        for reason, faulty in faults.items():
            fixes, kept = fixes.without(faulty[kept], reason), kept & ~faulty
        return fixes

    def noting(self, *notes: str) -> Fixes:
        return replace(self, notes=self.notes + notes)

    def recording(self, dimensions: int, projection: Projection | None = None) -> Recording:
        """In metres. `projection` is for fixes, and for poses that were placed by fixes."""
        if dimensions == 3 and len(self.t) and not self.has_heights:
            raise ReadError(f"no heights in {self.part}; use dimensions=2")
        coordinates = self.coordinates[:, :dimensions]
        velocities = None if self.velocities is None else self.velocities[:, :dimensions]
        if velocities is not None and not np.any(np.abs(velocities) > 0):  # never filled in
            velocities = None
        if self.geodetic:
            recording = Recording.from_geodetic(
                self.t,
                *coordinates.T,
                velocities=velocities,
                projection=projection or self.projection,
                ids=self.ids,
            )
        else:
            recording = Recording.from_arrays(self.t, coordinates, velocities, ids=self.ids)
            recording = replace(recording, projection=self.projection)
        recording = replace(recording, frame_id=self.frame_id, notes=self.notes)
        if self.projection and projection:
            projection = replace(projection, datum=projection.datum or self.projection.datum)
            recording = replace(recording.reprojected(projection), frame_id="")
        return _require_positions(recording.with_dropped(self.dropped), self.part)


def vehicle_ids(
    labels: dict[str, Array], places: Array, t: Array, *, named: bool = False
) -> tuple[Array | None, tuple[str, ...]]:
    """A number for the vehicle of each row, from the `labels` that tell vehicles apart.

    A column that the user has not `named` counts only if the paths are no longer for being split by
    it. Returns None for one vehicle, and a note that says what was used.
    """
    ids = np.zeros(len(t), dtype=np.int64)
    used: list[str] = []
    for title, column in labels.items():
        if (column == column[:1]).all():
            continue
        distinct, numbers = np.unique(column, return_inverse=True)
        _, finer, counts = np.unique(
            ids * len(distinct) + numbers, return_inverse=True, return_counts=True
        )
        repeats = np.median(counts[finer]) >= _MIN_ROWS_AN_ID
        if named or (repeats and _length(places, t, finer) <= _SHORTER * _length(places, t, ids)):
            ids, used = finer, [*used, title]
    if not used:
        return None, ()
    return ids, (f"read {ids.max() + 1:,} vehicles or trips by {' and '.join(used)}",)


def from_course(speed: Array, degrees: Array) -> Array:
    """Velocities from speed and compass course. A receiver at rest reports no course."""
    course = np.radians(degrees)
    east_north = speed[:, None] * np.column_stack([np.sin(course), np.cos(course)])
    east_north[speed == 0] = 0.0
    return np.column_stack([east_north, np.full(len(speed), np.nan)])


def _length(places: Array, t: Array, ids: Array) -> float:
    """The length of the paths of all vehicles, each in order of time."""
    order = np.lexsort((t, ids))
    return float(np.nansum(lengths(np.diff(places[order], axis=0))[np.diff(ids[order]) == 0]))


def _require_positions(recording: Recording, part: str) -> Recording:
    if len(recording):
        return recording
    causes = ", ".join(f"{count} {reason}" for reason, count in recording.dropped.items())
    remedy = "use another log"
    if _BY_STATUS & recording.dropped.keys():
        remedy = "pass --ignore-status if its status is wrong"
    raise ReadError(
        f"no usable position in {part} ({causes or 'it is empty'}); "
        f"check that the sensor had a fix, or {remedy}"
    )
