"""The route graph as Nav2's Route Server reads it, and in WGS 84."""

from __future__ import annotations

from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from topo_motion.arrays import Array, distance_along, lengths, metres, positive
from topo_motion.errors import InputError, LimitError
from topo_motion.export.geojson import collection, feature, lanes_to_geojson, write_json
from topo_motion.export.outputs import check_replaceable
from topo_motion.export.trajectories import decimals
from topo_motion.files import PathLike
from topo_motion.model.motion_model import MotionModel
from topo_motion.planning.graph import Edge

MAX_ID = 65_535  # Nav2's messages hold an id in 16 bits
_TOLERANCE = 0.4  # of the room round a lane, at most a radius, by which a straight edge may stray
_NODE_SPACING = 3.0  # widths of the lane; the server starts and ends a route at the nearest node
_MIN_PERCENT = 1.0  # Nav2 takes a limit of 0 for none


def write_route_graph(
    model: MotionModel, path: PathLike, max_speed: float | None = None
) -> list[Path]:
    """Write `to_nav2_graph`, and for a model on the Earth `<stem>_wgs84.geojson` beside it.

    Returns the files.
    """
    files = [Path(path)]
    check_replaceable(path)
    if model.projection:
        files.append(files[0].with_name(f"{files[0].stem}_wgs84.geojson"))
        check_replaceable(files[1])
    documents = [to_nav2_graph(model, max_speed), *(lanes_to_geojson(model) for _ in files[1:])]
    for document, file in zip(documents, files, strict=True):
        write_json(document, file)
    return files


def to_nav2_graph(model: MotionModel, max_speed: float | None = None) -> dict[str, Any]:
    """A Point for each node and a straight LineString for each edge, in metres.

    The server keeps no geometry of an edge, so a lane becomes a chain of them. With the robot's
    `max_speed`, each has a `speed_limit` in percent of that.
    """
    max_speed = None if max_speed is None else positive(max_speed, "max_speed")
    _check_fits_nav2(model)
    graph, digits = model.route_graph(), decimals(model)
    if not graph.edges:
        raise InputError("this model has no lanes to export; look at it with `plot`")
    junctions = np.unique([(lane.start, lane.end) for lane in graph.edges])
    nodes = np.round(graph.nodes[junctions, :2], digits).tolist()
    edges = []
    for number, (lane, rows) in enumerate(
        zip(graph.edges, _corners(model, graph.edges), strict=True)
    ):
        start, end = np.searchsorted(junctions, (lane.start, lane.end)).tolist()
        chain = [start, *range(len(nodes), len(nodes) + len(rows) - 2), end]
        nodes += np.round(lane.points[rows[1:-1], :2], digits).tolist()
        for ends, (first, last) in zip(pairwise(chain), pairwise(rows), strict=True):
            speed = float(lane.speeds[first : last + 1].mean())
            edges.append((ends, {"lane": number, **_metadata(lane, speed, max_speed)}))
    if len(nodes) + len(edges) > MAX_ID + 1:
        raise LimitError(
            f"the route graph needs {len(nodes) + len(edges):,} ids, and Nav2's Route Server has "
            f"{MAX_ID + 1:,}; learn a smaller part of the site"
        )

    frame = model.frame_id or "map"
    features = [feature("Point", [xy], {"id": n, "frame": frame}) for n, xy in enumerate(nodes)]
    for (start, end), metadata in edges:  # the server blocks nodes and edges from one list of ids
        properties = {"id": len(features), "startid": start, "endid": end, "metadata": metadata}
        features.append(feature("LineString", [[nodes[start], nodes[end]]], properties))
    return collection(features)


def _check_fits_nav2(model: MotionModel) -> None:
    if model.dimension < 2:
        raise InputError("this model has one coordinate, and Nav2 needs two; use `route_graph()`")
    farthest = np.abs(model.centres[:, :2]).max()
    if (step := float(np.spacing(np.float32(farthest)))) > _TOLERANCE * model.bandwidth:
        raise LimitError(
            f"Nav2's Route Server rounds positions to {metres(step)} this far from the origin, "
            "which would move them off the lanes; learn in a frame whose origin is on the site"
        )


def _metadata(lane: Edge, speed: float, max_speed: float | None) -> dict[str, Any]:
    """Speeds must be written as floats: the server casts by the type that JSON gives."""
    metadata = {
        "abs_speed_limit": float(f"{speed:.4g}"),
        "passes": lane.passes,
        "width": float(f"{lane.width:.4g}"),
    }
    if max_speed:
        metadata["speed_limit"] = round(min(max(100 * speed / max_speed, _MIN_PERCENT), 100.0), 1)
    return metadata


def _corners(model: MotionModel, lanes: tuple[Edge, ...]) -> list[Array]:
    """For each lane, the rows between which straight lines keep close to it and in the support.

    This is Douglas-Peucker on all lanes at once. A point is compared with the one equally far
    along the straight line, so that a reversal and a closed ring keep their nodes too.
    """
    points = np.vstack([lane.points for lane in lanes])
    counts = np.array([len(lane.points) for lane in lanes])
    stops = np.cumsum(counts)
    room = np.clip(model.edge_distance(points), np.finfo(float).eps, model.bandwidth)
    along = distance_along(points)

    kept = np.zeros(len(points), bool)
    for lane, first, last in zip(lanes, stops - counts, stops - 1, strict=True):
        spacing = _NODE_SPACING * max(lane.width, model.bandwidth)
        parts = np.ceil((along[last] - along[first]) / spacing)
        kept[np.linspace(first, last, max(int(parts), 1) + 1).round().astype(int)] = True
    while True:
        rows = np.flatnonzero(kept)
        straight = np.column_stack([np.interp(along, along[rows], axis[rows]) for axis in points.T])
        errors = lengths(straight - points) / (_TOLERANCE * room) * ~kept
        worst = np.maximum.reduceat(errors, rows)[np.cumsum(kept) - 1]
        if worst.max() <= 1:
            return [np.flatnonzero(each) for each in np.split(kept, stops[:-1])]
        kept |= (errors > 1) & (errors == worst)
