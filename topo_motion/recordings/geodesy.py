"""Between latitude and longitude (WGS 84) and metres on a plane."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from topo_motion.arrays import Array, lengths
from topo_motion.errors import InputError

RAW = "raw:"
MGRS_SQUARE = 100_000.0  # metres
_EQUATOR_RADIUS, _ECCENTRICITY_SQUARED = 6_378_137.0, 6.694_379_990_141_316e-3  # of WGS 84
_MEDIAN_SAMPLES = 20_000  # fixes; more would not move the datum
_SAME_PLACEMENT = 3.0  # standard errors within which two fits are of one frame
_HEIGHT_TOLERANCE = 1e-4  # metres; the inverse projection stops here
_MAX_ITERATIONS = 8  # of the inverse projection, which needs three within 100 km
INSTANT = 0.01  # seconds; a velocity is projected as the step that it makes in this time


class Placement(NamedTuple):
    """How a robot's own frame lies on the Earth, fitted to its fixes.

    East points `yaw` radians counter-clockwise from the frame's x axis, and the datum is at
    (`x`, `y`). The fit missed by `error` metres at a typical fix, `radius` metres from the datum.
    """

    yaw: float
    x: float
    y: float
    error: float = 0.0
    radius: float = 0.0


@dataclass(frozen=True)
class Projection:
    """A metric frame on the Earth, whose origin is the datum (lat, lon, altitude).

    `crs` is "enu" (the tangent plane at the datum), "utm" (the datum's zone, for every fix) or any
    projected CRS. "raw:utm" and "raw:EPSG:..." keep the CRS's own origin, and "mgrs" takes the
    corner of the datum's 100 km square. With no datum, the first fixes projected choose one.
    A `placement` turns and shifts these axes into a robot's own frame.
    """

    crs: str = "enu"
    datum: tuple[float, ...] | None = None
    placement: Placement | None = None

    def __post_init__(self) -> None:
        crs = str(self.crs).strip()
        if crs.lower() in ("enu", "utm", "mgrs", RAW + "utm"):
            crs = crs.lower()
        else:
            _projected_crs(crs.removeprefix(RAW))
        object.__setattr__(self, "crs", crs)
        if self.datum is not None:
            object.__setattr__(self, "datum", _checked_datum(self.datum))

    def anchored(self, lat: Array, lon: Array, altitude: Array | None = None) -> Projection:
        """This projection, with the median of the fixes as its datum if it has none."""
        if self.datum is not None:
            return self
        some = slice(None, None, len(lat) // _MEDIAN_SAMPLES + 1)
        facing = np.angle(np.exp(1j * np.radians(lon[some])).sum(), deg=True)
        middle = _wrapped(facing + np.median(_wrapped(lon[some] - facing)))
        height = 0.0 if altitude is None else np.median(altitude[some])
        return replace(self, datum=tuple(np.round([np.median(lat[some]), middle, height], 7)))

    @property
    def base_altitude(self) -> float:
        """The altitude at which z is zero."""
        return self._plane.origin[2]

    def to_local(self, lat: ArrayLike, lon: ArrayLike) -> Array:
        """Metres, (m, 2), of m latitudes and longitudes in degrees."""
        try:
            degrees = np.array([np.ravel(lat), np.ravel(lon)], dtype=np.float64)
        except (TypeError, ValueError) as error:
            raise InputError("lat and lon must be numbers, as many of each") from error
        if np.any(np.abs(degrees[0]) > 90):
            raise InputError("a latitude is beyond 90°; pass degrees, the latitude first")
        xy = self._plane.forward(*degrees)
        if fit := self.placement:
            return rotated(xy, fit.yaw) + np.array([fit.x, fit.y])
        return xy

    def to_geodetic(self, xy: ArrayLike) -> Array:
        """Latitudes and longitudes, (m, 2), of m points. A third coordinate is ignored."""
        try:
            x, y = np.atleast_2d(np.asarray(xy, dtype=np.float64)).T[:2]
        except (TypeError, ValueError) as error:
            raise InputError("xy must be numbers of shape (m, 2)") from error
        if fit := self.placement:
            x, y = rotated(np.column_stack([x - fit.x, y - fit.y]), -fit.yaw).T
        return self._plane.inverse(x, y)

    def local_velocities(self, lat: Array, lon: Array, east_north: Array) -> Array:
        """Velocities (m, 2) to the true east and north at these places, in this frame."""
        from pyproj import Geod

        bearing, step = np.degrees(np.arctan2(*east_north.T)), INSTANT * lengths(east_north)
        next_lon, next_lat, _ = Geod(ellps="WGS84").fwd(lon, lat, bearing, step)
        return (self.to_local(next_lat, next_lon) - self.to_local(lat, lon)) / INSTANT

    def transform_to(self, points: Array, new: Projection) -> Array:
        """`points` (m, k) of this frame, in the frame `new`."""
        if self == new or self._is_same_map(new):
            return points
        xy = new.to_local(*self.to_geodetic(points).T)
        return np.column_stack([xy, points[:, 2:] + self.base_altitude - new.base_altitude])

    def to_dict(self) -> dict[str, Any]:
        placed = {"placement": self.placement._asdict()} if self.placement else {}
        return {"crs": self.crs, "datum": self.datum and list(self.datum), **placed}

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> Projection:
        placement = values.get("placement")
        return cls(values["crs"], values["datum"], placement and Placement(**placement))

    def _is_same_map(self, other: Projection) -> bool:
        """Whether two placements differ only by the receiver's error, which poses do not share."""
        fit, other_fit = self.placement, other.placement
        if not (fit and other_fit):
            return False
        probes = np.array([[fit.x + side * fit.radius, fit.y] for side in (-1, 1)])
        shifts = other.to_local(*self.to_geodetic(probes).T) - probes
        return bool(lengths(shifts).max() <= _SAME_PLACEMENT * np.hypot(fit.error, other_fit.error))

    @property
    def _plane(self) -> _TangentPlane | _MapPlane:
        if self.datum is None:
            raise InputError("this projection has no datum yet; pass datum=(lat, lon)")
        return _plane(self.crs, self.datum)


def from_ecef(points: Array) -> Array:
    """Latitudes, longitudes and heights, (m, 3), of Earth-centred, Earth-fixed metres."""
    from pyproj import Transformer

    return np.column_stack(_apply(Transformer.from_crs(4978, 4979).transform, *points.T))


def rotated(xy: Array, angle: float) -> Array:
    """Points (m, 2), turned counter-clockwise about the origin by `angle` radians."""
    cos, sin = np.cos(angle), np.sin(angle)
    return xy @ np.array([[cos, sin], [-sin, cos]])


class _TangentPlane:
    """East and north at the datum, of points as high above the ellipsoid as the datum is."""

    def __init__(self, lat: float, lon: float, altitude: float) -> None:
        from pyproj import Transformer

        self.origin, self._datum = (0.0, 0.0, altitude), (lat, lon, altitude)
        self._transform = Transformer.from_pipeline(
            "+proj=pipeline +step +proj=cart +ellps=WGS84 +step +proj=topocentric +ellps=WGS84"
            f" +lat_0={lat!r} +lon_0={lon!r} +h_0={altitude!r}"
        ).transform

    def forward(self, lat: Array, lon: Array) -> Array:
        """As the pipeline, which takes three times as long, and would be a third of reading."""
        lat_0, lon_0, height = self._datum
        from_axis, above_equator = _on_meridian(lat, height)
        from_axis_0, above_equator_0 = _on_meridian(lat_0, height)
        sin, cos = _sin_cos(lon - lon_0)
        outward, up = from_axis * cos - from_axis_0, above_equator - above_equator_0
        north = up * np.cos(np.radians(lat_0)) - outward * np.sin(np.radians(lat_0))
        return np.column_stack([from_axis * sin, north])

    def inverse(self, x: Array, y: Array) -> Array:
        up = np.zeros(len(x))
        for _ in range(_MAX_ITERATIONS):  # the ground falls away below the plane
            lon, lat, height = _apply(self._transform, x, y, up, direction="INVERSE")
            excess = height - self.origin[2]
            if not np.any(np.abs(excess) > _HEIGHT_TOLERANCE):
                break
            up -= excess
        return np.column_stack([lat, lon])


class _MapPlane:
    """A projected CRS in metres, whatever its own unit."""

    def __init__(self, name: str, lat: float, lon: float, altitude: float) -> None:
        from pyproj import Transformer

        code = name.removeprefix(RAW)
        crs = _projected_crs(_utm_zone(lat, lon) if code in ("utm", "mgrs") else code)
        self._transform = Transformer.from_crs("EPSG:4326", crs, always_xy=True).transform
        self._metres = crs.axis_info[0].unit_conversion_factor
        x, y = (self._metres * value for value in self._transform(lon, lat))
        if not np.isfinite(x + y):
            raise InputError(f"the projection {name} does not reach {lat}, {lon}; use enu or utm")
        self.origin = (0.0, 0.0, 0.0) if name.startswith(RAW) else (x, y, altitude)
        if name == "mgrs":
            self.origin = (x - x % MGRS_SQUARE, y - y % MGRS_SQUARE, 0.0)

    def forward(self, lat: Array, lon: Array) -> Array:
        return np.column_stack(_apply(self._transform, lon, lat)) * self._metres - self.origin[:2]

    def inverse(self, x: Array, y: Array) -> Array:
        x, y = (x + self.origin[0]) / self._metres, (y + self.origin[1]) / self._metres
        return np.column_stack(_apply(self._transform, x, y, direction="INVERSE")[::-1])


@lru_cache(maxsize=64)
def _plane(crs: str, datum: tuple[float, ...]) -> _TangentPlane | _MapPlane:
    return _TangentPlane(*datum) if crs == "enu" else _MapPlane(crs, *datum)


def _sin_cos(degrees: Any) -> tuple[Any, Any]:
    """By the tangent of half the angle, which takes one slow function and not two."""
    tan = np.tan(degrees * (np.pi / 360))
    scale = 2 / (1 + tan * tan)
    return tan * scale, scale - 1


def _on_meridian(lat: Any, height: float) -> tuple[Any, Any]:
    """Metres from the Earth's axis and above the equator's plane, at a latitude in degrees."""
    sin, cos = _sin_cos(lat)
    normal = _EQUATOR_RADIUS / np.sqrt(1 - _ECCENTRICITY_SQUARED * sin * sin)
    return (normal + height) * cos, (normal * (1 - _ECCENTRICITY_SQUARED) + height) * sin


def _apply(transform: Any, *columns: Array, **options: str) -> list[Array]:
    # pyproj takes an array of one for a scalar, which numpy deprecates.
    arguments = [column.tolist() if len(column) == 1 else column for column in columns]
    return [np.asarray(column) for column in transform(*arguments, **options)]


def _projected_crs(name: str) -> Any:
    from pyproj import CRS
    from pyproj.exceptions import CRSError

    remedy = "use enu, utm, mgrs or a projected CRS such as EPSG:32633"
    try:
        crs = CRS.from_user_input(name)
    except CRSError as error:
        raise InputError(f"unknown projection {name!r}; {remedy}") from error
    if not crs.is_projected:
        raise InputError(f"{name!r} is not a plane with axes of length; {remedy}")
    return crs


def _utm_zone(lat: float, lon: float) -> str:
    if not -80 <= lat <= 84:
        raise InputError(f"UTM does not reach latitude {lat}; use the projection enu")
    zone = int((lon + 180) // 6) % 60 + 1
    if 56 <= lat < 64 and 3 <= lon < 12:  # the standard widens one zone over Norway
        zone = 32
    elif lat >= 72 and 0 <= lon < 42:  # and has only odd ones over Svalbard
        zone = 31 + 2 * int((lon + 3) // 12)
    return f"EPSG:{(32600 if lat >= 0 else 32700) + zone}"


def _checked_datum(datum: Any) -> tuple[float, ...]:
    try:
        values = tuple(float(value) for value in datum)
    except (TypeError, ValueError):
        values = ()
    sound = not isinstance(datum, str) and len(values) in (2, 3) and np.isfinite(values).all()
    if not sound or abs(values[0]) > 90 or abs(values[1]) > 180:
        raise InputError(f"the datum must be (lat, lon) or (lat, lon, altitude), not {datum!r}")
    return (*values, 0.0)[:3]


def _wrapped(degrees: Any) -> Any:
    return (degrees + 180) % 360 - 180
