"""Forbidden regions from GeoJSON and from Nav2 maps."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from topo_motion.arrays import Array, as_points, positive, ragged_range
from topo_motion.errors import InputError, LimitError, ReadError
from topo_motion.files import PathLike
from topo_motion.recordings.geodesy import Projection
from topo_motion.topology.forbidden import Forbidden

# These limits keep reading within a few gigabytes.
MAX_FILE_BYTES = 200_000_000
MAX_MAP_CELLS = 160_000_000
MAX_SIDES = 10_000_000  # of cells between occupied and other ground, or of a projected region

# A side is straight in longitude and latitude, and so is divided before it is projected.
_WINDOW = 5.0  # degrees from the datum; a plane cannot hold more, so the rest is clipped
_NEAR = 0.5  # degrees from the datum within which the driving lies
_FINE_STEP, _COARSE_STEP = 0.001, 0.05  # degrees between divisions, near and farther
_HALF_PERCENT = 0.005  # Nav2 rounds occupancy to a whole percentage


def read_forbidden(path: PathLike, projection: Projection | None = None) -> Forbidden:
    """The regions of a GeoJSON file, or the occupied cells of a Nav2 map's YAML file.

    GeoJSON is in WGS 84 if there is a `projection`, and else in metres. A map is in metres.
    """
    file = Path(path).expanduser()
    is_map = file.suffix.lower() in (".yaml", ".yml")
    if not is_map and file.suffix.lower() not in (".geojson", ".json"):
        raise ReadError(f"cannot read regions from {path}; name a .geojson file or a map's .yaml")
    if projection and not projection.datum and not is_map:
        raise InputError("this projection has no datum yet; pass datum=(lat, lon)")
    kind = "a Nav2 map" if is_map else "GeoJSON"
    try:
        if file.stat().st_size > MAX_FILE_BYTES:
            raise LimitError(f"{path} is over the limit of {MAX_FILE_BYTES:,} bytes; crop it")
        return _read_map(file) if is_map else _read_geojson(file, projection)
    except LimitError:
        raise
    except OSError as error:
        cause = error.strerror or error
        raise ReadError(f"cannot read {error.filename or path}: {cause}; check the file") from error
    except KeyError as error:
        raise ReadError(f"{path} is not {kind}: it lacks {error}; add that") from error
    except (ValueError, TypeError, AttributeError, IndexError, RecursionError) as error:
        cause = " ".join(str(error).split())
        raise ReadError(f"cannot use {path} as {kind}: {cause}; correct the file") from error


def _read_geojson(file: Path, projection: Projection | None) -> Forbidden:
    document = json.loads(file.read_bytes())
    crs = str((document.get("crs") or {}).get("properties", {}).get("name", "CRS84"))
    if projection and not crs.endswith(("CRS84", "4326")):
        raise ValueError(f"its coordinates are in {crs}, not WGS 84")
    parts, any_near = [], False
    for kind, rings, radius in _shapes(document):
        rings = [as_points([p[:2] for p in ring], "coordinates", 2) for ring in rings]
        if not rings or not len(rings[0]):
            continue
        if projection:
            rings, near = _projected(rings, projection, closed=kind == "Polygon")
            any_near |= near
        if kind == "Point":
            parts.append(Forbidden.discs(rings[0], positive(radius, "radius", or_zero=True)))
        elif kind == "LineString":
            parts.append(Forbidden.line(rings[0]))
        else:
            parts.append(Forbidden.polygon(rings[0], rings[1:]))
    if projection and parts and not any_near:
        raise ValueError(
            f"no region is within {_WINDOW:g}° of the recording, and longitude must come first"
        )
    return Forbidden.union(parts)


def _shapes(item: dict[str, Any], radius: Any = 0) -> Iterator[tuple[str, list[Any], Any]]:
    """Each simple geometry's kind, its lists of positions, and its feature's radius."""
    kind = item["type"]
    if kind == "Feature":
        properties = {key.lower(): value for key, value in (item.get("properties") or {}).items()}
        if item["geometry"]:
            yield from _shapes(item["geometry"], properties.get("radius") or 0)
    elif kind in ("FeatureCollection", "GeometryCollection"):
        for member in item["features" if kind == "FeatureCollection" else "geometries"]:
            yield from _shapes(member, radius)
    elif (simple := kind.removeprefix("Multi")) in ("Point", "LineString", "Polygon"):
        for part in filter(None, item["coordinates"] if simple != kind else [item["coordinates"]]):
            yield simple, {"Point": [[part]], "LineString": [part], "Polygon": part}[simple], radius
    else:
        raise ValueError(f"the type {kind!r} is unknown")


def _projected(
    rings: list[Array], projection: Projection, closed: bool
) -> tuple[list[Array], bool]:
    """Rings of longitude and latitude in metres, and whether they reach the datum's window."""
    if any(np.any(np.abs(ring) > (360, 90)) for ring in rings):
        raise ValueError("the recording is in degrees, but this is not longitude, then latitude")
    datum = np.array(projection.datum)[1::-1]
    datum[0] += 360 * round(((rings[0][:, 0].min() + rings[0][:, 0].max()) / 2 - datum[0]) / 360)
    local = []
    for ring in rings:
        offsets = _divided((np.vstack([ring, ring[:1]]) if closed else ring) - datum)
        lon, lat = (offsets.clip(-_WINDOW, _WINDOW) + datum).T
        local.append(projection.to_local(lat, lon))
    outline = rings[0] - datum
    return local, bool(np.all((outline.min(axis=0) < _WINDOW) & (outline.max(axis=0) > -_WINDOW)))


def _divided(path: Array) -> Array:
    """`path` with a corner added wherever it crosses a line of a grid that is fine near zero."""
    coarse = np.arange(-_WINDOW, _WINDOW + _COARSE_STEP / 2, _COARSE_STEP)
    lines = np.union1d(coarse, np.arange(-_NEAR, _NEAR, _FINE_STEP))
    places = [np.arange(len(path), dtype=float)]
    for values in path.T:
        cells = np.searchsorted(lines, values)
        counts = np.abs(np.diff(cells))
        if counts.sum() > MAX_SIDES:
            raise LimitError(f"a region has over {MAX_SIDES:,} sides once projected; crop it")
        side, place = ragged_range(counts)
        crossed = lines[np.minimum(cells[:-1], cells[1:])[side] + place]
        places.append(side + (crossed - values[side]) / np.diff(values)[side])
    along = np.sort(np.concatenate(places))
    return np.column_stack([np.interp(along, places[0], values) for values in path.T])


def _read_map(file: Path) -> Forbidden:
    import yaml

    try:
        fields = yaml.safe_load(file.read_bytes())
    except yaml.YAMLError as error:
        raise ValueError(error) from error
    if not isinstance(fields, dict):
        raise ValueError("it has no keys such as image and resolution")
    pixels, white, opaque = _read_image(file.parent / fields["image"], _mode(fields))
    occupied = (_occupied(np.arange(white + 1) / white, fields)[pixels] & opaque)[::-1]
    sides = sum(np.count_nonzero(np.diff(occupied, axis=axis)) for axis in (0, 1))
    if sides > MAX_SIDES:
        raise LimitError(
            f"the obstacles of {file} have {sides:,} sides, over the limit of {MAX_SIDES:,}; "
            "crop the map or clean its speckle"
        )
    x, y, yaw = as_points(fields["origin"], "origin", 3)[0]
    return Forbidden.cells(occupied, (x, y), positive(fields["resolution"], "resolution"), yaw)


def _mode(fields: dict[str, Any]) -> str:
    mode = str(fields.get("mode", "trinary")).lower()
    if mode not in ("trinary", "scale", "raw"):
        raise ValueError(f"the mode {mode!r} is not trinary, scale or raw")
    return mode


def _occupied(shades: Array, fields: dict[str, Any]) -> Array:
    """Which shades, from black at 0 to white at 1, Nav2's loader turns into 100."""
    if _mode(fields) == "raw":
        return np.round(shades * 255) == 100
    occupancy = shades if int(fields["negate"]) else 1 - shades
    threshold = positive(fields["occupied_thresh"], "occupied_thresh", or_zero=True)
    if _mode(fields) == "scale":  # what lies between the thresholds is rounded to a percentage
        threshold -= _HALF_PERCENT * max(threshold - float(fields["free_thresh"]), 0)
    return occupancy > threshold


def _read_image(file: Path, mode: str) -> tuple[Array, int, Any]:
    """The sum of the channels that Nav2 averages, that sum for white, and the pixels that count."""
    from PIL import Image

    too_large = LimitError(
        f"{file} is over the limit of {MAX_MAP_CELLS:,} cells; crop or coarsen it"
    )
    try:
        opened = Image.open(file)
    except Image.DecompressionBombError as error:
        raise too_large from error
    with opened as image:
        if image.width * image.height > MAX_MAP_CELLS:
            raise too_large
        if image.mode.startswith("I"):
            return np.asarray(image), 65535, True
        has_alpha = "A" in image.mode or "transparency" in image.info
        if image.mode in ("L", "1") and not has_alpha:
            return np.asarray(image.convert("L")), 255, True
        channels = np.asarray(image.convert("RGBA"))
    count = 4 if has_alpha and mode == "trinary" else 3
    opaque = channels[..., 3] == 255 if mode == "scale" else True
    return channels[..., :count].sum(axis=2, dtype=np.uint16), 255 * count, opaque
