"""The model as RViz draws it: arrows coloured by speed, the outline and the route graph."""

from __future__ import annotations

import numpy as np
from geometry_msgs.msg import Point
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

from topo_motion.arrays import Array, directions, lengths
from topo_motion.planning.graph import RouteGraph
from topo_motion.ros.conversions import in_space, needs_float64

_SLOW_TO_FAST = np.array([[0.15, 0.35, 0.9], [0.1, 0.75, 0.55], [0.95, 0.8, 0.1], [0.9, 0.2, 0.1]])
_LINE_WIDTH, _BARB_LENGTH = 0.08, 0.3  # of an arrow's length
_MAX_ROUTE_POINTS = 50_000  # each becomes two Python objects


def no_markers() -> MarkerArray:
    return MarkerArray(markers=[Marker(action=Marker.DELETEALL)])


def model_markers(
    frame_id: str, positions: Array, velocities: Array, size: float, rings: list[Array]
) -> MarkerArray:
    """Two line lists. They have no stamp, so RViz draws them with its latest transform."""
    ends = _arrows(positions, velocities, size)
    arrows = _lines(frame_id, "velocity", ends.reshape(-1, 3), size)
    for red, green, blue in _colours(lengths(velocities)).tolist():
        arrows.colors += [ColorRGBA(r=red, g=green, b=blue, a=1.0)] * ends.shape[1]
    edges = [np.repeat(ring, 2, axis=0)[1:-1] for ring in rings]
    outline = _lines(frame_id, "outline", in_space(np.concatenate(edges)), size)
    return MarkerArray(markers=[arrows, outline])


def route_marker(frame_id: str, graph: RouteGraph, size: float) -> Marker:
    """One line list of the lanes and turns, with an arrow at the middle of each."""
    lines = [edge.points for edge in graph.edges]
    stride = sum(map(len, lines)) // _MAX_ROUTE_POINTS + 1
    ends = [np.empty((0, 3))]
    for line in lines:
        kept, middle = np.r_[line[:-1:stride], line[-1:]], (len(line) - 1) // 2
        step = line[middle : middle + 2]
        ends.append(in_space(np.repeat(kept, 2, axis=0)[1:-1]))
        ends.append(_arrows(step[:1], step[-1:] - step[:1], 2 * size)[0])
    marker = _lines(frame_id, "routes", np.concatenate(ends), 2 * size)
    marker.color = ColorRGBA(r=1.0, g=1.0, b=1.0, a=1.0)
    return marker


def _arrows(positions: Array, velocities: Array, size: float) -> Array:
    """The ends (n, 6, 3) of each arrow's three lines."""
    along = size * in_space(directions(velocities))
    across = np.cross(along, [0, 0, _BARB_LENGTH / 2])
    tips = in_space(positions) + along / 2
    barbs = tips - _BARB_LENGTH * along
    return np.stack([tips - along, tips, barbs + across, tips, barbs - across, tips], axis=1)


def _lines(frame_id: str, name: str, ends: Array, size: float) -> Marker:
    marker = Marker(ns=name, type=Marker.LINE_LIST, frame_locked=True)
    marker.header.frame_id = frame_id
    marker.scale.x = _LINE_WIDTH * size
    marker.color = ColorRGBA(r=0.6, g=0.6, b=0.6, a=1.0)
    if needs_float64(ends):  # RViz holds a marker's points in float32
        origin = marker.pose.position
        origin.x, origin.y, origin.z = ends[0].tolist()
        ends = ends - ends[0]
    marker.points = [Point(x=x, y=y, z=z) for x, y, z in ends.tolist()]
    return marker


def _colours(speeds: Array) -> Array:
    stops = np.linspace(0, speeds.max(initial=0), len(_SLOW_TO_FAST))
    return np.column_stack([np.interp(speeds, stops, channel) for channel in _SLOW_TO_FAST.T])
