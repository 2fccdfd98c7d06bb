"""What a reader finds in a file, before projection."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from topo_motion.arrays import Array

NO_FIX = "no fix"
METRES_A_DEGREE = 111_000.0  # roughly


@dataclass(frozen=True, eq=False)
class Fixes:
    """`coordinates` (n, 3) are lat, lon, altitude if `geodetic`, else x, y, z; NaN where absent.

    `velocities` (n, 3) are east, north, up, or along x, y, z. `part` names what was read of a file.
    """

    t: Array
    coordinates: Array
    geodetic: bool
    part: str
    velocities: Array | None = None
    frame_id: str = ""
    dropped: dict[str, int] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    def take(self, rows: Array) -> Fixes:
        velocities = None if self.velocities is None else self.velocities[rows]
        return replace(
            self, t=self.t[rows], coordinates=self.coordinates[rows], velocities=velocities
        )

    def without(self, faulty: Array, reason: str) -> Fixes:
        if not faulty.any():
            return self
        return replace(self.take(~faulty), dropped={**self.dropped, reason: int(faulty.sum())})

    def noting(self, *notes: str) -> Fixes:
        return replace(self, notes=self.notes + notes)


def from_ddmm(values: Array) -> Array:
    """Degrees from degrees and minutes run together, as in 4806.5."""
    degrees = np.trunc(values / 100)
    return degrees + (values - 100 * degrees) / 60


def from_course(speed: Array, degrees: Array) -> Array:
    """Velocities from speed and compass course. A receiver at rest reports no course."""
    course = np.radians(degrees)
    east_north = speed[:, None] * np.column_stack([np.sin(course), np.cos(course)])
    east_north[speed == 0] = 0.0
    return np.column_stack([east_north, np.full(len(speed), np.nan)])
