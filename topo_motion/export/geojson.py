"""The support, trajectories and lanes in WGS 84, by RFC 7946."""

from __future__ import annotations

import json
from itertools import pairwise
from typing import Any

import numpy as np
from shapely.affinity import translate
from shapely.geometry import Point, Polygon, box
from shapely.geometry.polygon import orient
from shapely.prepared import prep

from topo_motion.arrays import Array
from topo_motion.errors import InputError
from topo_motion.export.outputs import MARK, exporting
from topo_motion.export.trajectories import DEGREE_DECIMALS, decimals, example_paths, lines_of
from topo_motion.files import PathLike
from topo_motion.model.motion_model import MotionModel
from topo_motion.planning.paths import Paths, Status

_TOLERANCE = 0.002  # radii by which a simplified outline may stray


def write_geojson(model: MotionModel, path: PathLike, paths: Paths | None = None) -> None:
    """Write `to_geojson` to a file."""
    write_json(to_geojson(model, paths), path)


def write_json(document: dict[str, Any], path: PathLike) -> None:
    text = json.dumps(document, separators=(",", ":"), allow_nan=False)
    with exporting(path) as stream:
        stream.write(text.encode() + b"\n")


def to_geojson(model: MotionModel, paths: Paths | None = None) -> dict[str, Any]:
    """A feature for the support, then one for each of `paths`: by default a few laps."""
    earth = _Wgs84(model)
    polygons = [part for whole in support_polygons(model) for part in earth.polygons(whole)]
    facts = {"name": "support", "bandwidth_m": model.bandwidth, "betti": list(model.betti)}
    features = [feature("Polygon", polygons, facts)]
    paths = example_paths(model) if paths is None else paths
    for number, line in enumerate(lines_of(paths)):
        facts = {
            "name": f"trajectory {number}",
            "status": Status(paths.status[number]).name,
            "duration_s": abs(float(paths.t[len(line) - 1])),
        }
        if parts := earth.lines(line):
            features.append(feature("LineString", parts, facts))
    return collection(features)


def lanes_to_geojson(model: MotionModel) -> dict[str, Any]:
    """A feature for each edge of the route graph, drawn the way that it is driven."""
    earth, features = _Wgs84(model), []
    for number, lane in enumerate(model.route_graph().edges):
        facts = {
            "lane": number,
            "start": lane.start,
            "end": lane.end,
            "passes": lane.passes,
            "width_m": lane.width,
            "speed_mps": float(lane.speeds.mean()),
        }
        if parts := earth.lines(lane.points[:, :2]):
            features.append(feature("LineString", parts, facts))
    return collection(features)


class _Wgs84:
    """Turns shapes in a model's frame into GeoJSON's coordinates, cut at the antimeridian."""

    def __init__(self, model: MotionModel) -> None:
        self._model, self._meridian = model, model.to_geodetic(model.centres[:1])[0, 1]

    def polygons(self, shape: Polygon) -> list:
        shell, *holes = (self._degrees(ring.coords) for ring in (shape.exterior, *shape.interiors))
        return [
            [self._rounded(ring.coords) for ring in (part.exterior, *part.interiors)]
            for part in _cut_polygon(Polygon(shell, holes))
        ]

    def lines(self, line: Array) -> list:
        """Without the parts that have no length."""
        parts = map(self._rounded, _cut_line(self._degrees(line)))
        return [part for part in parts if any(point != part[0] for point in part)]

    def _degrees(self, xy: Any) -> Array:
        """Longitude and latitude, continuous across 180°."""
        lat, lon = self._model.to_geodetic(np.asarray(xy)).T
        east = (lon - self._meridian + 180) % 360 - 180
        if np.abs(east).max() > 90:
            raise InputError("this course lies round a pole, which GeoJSON cannot show; use a map")
        return np.column_stack([self._meridian + east, lat])

    def _rounded(self, points: Any) -> list:
        return np.round(np.asarray(points), decimals(self._model) + DEGREE_DECIMALS).tolist()


def support_polygons(model: MotionModel) -> list[Polygon]:
    """A polygon in metres for each component, with its own holes."""
    rings = [Polygon(ring) for ring in model.outline()]
    shells = sorted((ring for ring in rings if ring.exterior.is_ccw), key=lambda ring: ring.area)
    bounds, prepared = np.array([shell.bounds for shell in shells]), [*map(prep, shells)]
    holes: list[list] = [[] for _ in shells]
    for hole in (ring.exterior for ring in rings if not ring.exterior.is_ccw):
        # A course may lie in another's infield, so a hole belongs to the smallest shell round it.
        corner = hole.coords[0]
        near = np.flatnonzero(((bounds[:, :2] <= corner) & (corner <= bounds[:, 2:])).all(axis=1))
        for shell in near:
            if prepared[shell].intersects(Point(corner)):
                holes[shell].append(hole)
                break
    return [
        Polygon(shell.exterior, inner).simplify(_TOLERANCE * model.bandwidth)
        for shell, inner in zip(shells, holes, strict=True)
    ]


def collection(features: list[dict[str, Any]]) -> dict[str, Any]:
    return {"type": "FeatureCollection", "description": MARK, "features": features}


def feature(kind: str, parts: list, properties: dict[str, Any]) -> dict[str, Any]:
    """Of the geometry `kind`, or of its Multi form if there are several `parts`."""
    geometry = {"type": f"Multi{kind}", "coordinates": parts}
    if len(parts) == 1:
        geometry = {"type": kind, "coordinates": parts[0]}
    return {"type": "Feature", "properties": properties, "geometry": geometry}


def _cut_polygon(polygon: Polygon) -> list[Polygon]:
    """Its parts on each side of the antimeridian, wound by the right-hand rule."""
    west, _, east, _ = polygon.bounds
    if max(-west, east) <= 180:
        return [orient(polygon)]
    sides = [
        translate(polygon.intersection(box(turn - 180, -90, turn + 180, 90)), -turn)
        for turn in (-360, 0, 360)
    ]
    parts = [part for side in sides for part in getattr(side, "geoms", [side])]
    return [orient(part) for part in parts if part.area > 0]


def _cut_line(line: Array) -> list[Array]:
    """Its parts on each side of the antimeridian, in the order driven."""
    turns = 360 * np.floor((line[:, 0] + 180) / 360)
    cuts = np.flatnonzero(np.diff(turns)) + 1
    before, after = line[cuts - 1], line[cuts]
    edges = (turns[cuts - 1] + turns[cuts]) / 2
    shares = (edges - before[:, 0]) / (after[:, 0] - before[:, 0])
    line = np.insert(line, cuts, before + shares[:, None] * (after - before), axis=0)
    ends = np.r_[0, cuts + np.arange(len(cuts)), len(line) - 1]
    return [
        line[first : last + 1] - (turn, 0)
        for (first, last), turn in zip(pairwise(ends), turns[np.r_[0, cuts]], strict=True)
    ]
