"""What the picture and the report both show of a model, seen from above."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from shapely.geometry import LineString

from topo_motion.arrays import Array, lengths, metres, shape_in_words, weighted_quantile
from topo_motion.export.forbidden_rings import forbidden_rings
from topo_motion.model.motion_model import MotionModel
from topo_motion.planning.graph import Edge
from topo_motion.recordings.geodesy import Projection
from topo_motion.topology.intervals import Barcode

COLOURS = {
    "support": "#dcebf7",
    "edge": "#3f7cac",
    "samples": "#8a99a6",
    "trimmed": "#d7301f",
    "lanes": "#1b1b1b",
    "interval": "#dcebf7",
    "radius": "#1b1b1b",
    "forbidden": "#d9d4cf",
    "forbidden_edge": "#6b625a",
    "doubts": "#b45309",
    "grid": "#eeeeee",
    "pieces": "#e08a00",
    "loops": "#7b3294",
}
LABELS = {
    "support": "learned area",
    "samples": "samples",
    "flow": "direction and speed",
    "lanes": "lanes",
    "trimmed": "left out",
    "forbidden": "forbidden",
    "doubts": "doubts",
}
#: Viridis, short of the yellow that cannot be seen on a pale ground.
RAMP = ("#440154", "#443983", "#31688e", "#21918c", "#35b779", "#90d743", "#c8c800")
_MAX_BARS, _MAX_BARS_IN_INTERVAL = 14, 60  # of each dimension; more would merge on the page
_MIN_BAR_RATIO = 1.005  # of its ends; a shorter bar is under a pixel
_BARCODE_START, _BARCODE_END = 1 / 6, 1.5  # times the radius, and times the last death
_SPEED_QUANTILES = (0.005, 0.995)  # of the distance driven, at the ends of the colour scale
_MIN_SPEED_RANGE = 0.1  # of the top speed, so that noise on a steady speed is not coloured
_MIN_THICKNESS = 0.2  # of the busiest lane's line, at which a rare one is still seen
_OUTLINE_TOLERANCE = 0.02  # radii
_DOT_RADIUS = 0.05  # radii, of a forbidden point


@dataclass(frozen=True, eq=False)
class Scene:
    model: MotionModel
    rings: list[Array]
    forbidden: list[Array]  # rings
    doubts: dict[int, Array]  # the position of each that has one, by its number
    lanes: tuple[Edge, ...]
    junctions: Array  # (n, 2), the nodes where lanes fork or merge
    speeds: tuple[float, float]  # the ends of the colour scale
    width: float  # of a typical part of the support

    @classmethod
    def of(cls, model: MotionModel) -> Scene:
        rings = [_simplified(ring, model.bandwidth) for ring in model.outline()]
        speeds = lengths(model.velocities)
        slow, fast = (
            weighted_quantile(speeds, model.weights * speeds, q) for q in _SPEED_QUANTILES
        )
        graph = model.route_graph()
        ends = np.array([(lane.start, lane.end) for lane in graph.edges], int)
        junctions = graph.nodes[np.bincount(ends.ravel(), minlength=len(graph.nodes)) > 2, :2]
        width = _typical_width(graph.edges) if graph.edges else 2 * model.bandwidth
        regions = model.forbidden
        forbidden = forbidden_rings(regions, _DOT_RADIUS * model.bandwidth) if regions else []
        doubts = {
            number: np.array(doubt["position"][:2])
            for number, doubt in enumerate(model.info()["doubts"], 1)
            if doubt["position"] is not None
        }
        slow = min(slow, (1 - _MIN_SPEED_RANGE) * fast)
        return cls(model, rings, forbidden, doubts, graph.edges, junctions, (slow, fast), width)

    @property
    def layers(self) -> list[str]:
        """The keys of `LABELS` for which this model has something to draw."""
        optional = {
            "trimmed": len(self.model.trimmed),
            "forbidden": len(self.forbidden),
            "doubts": len(self.doubts),
        }
        return [layer for layer in LABELS if optional.get(layer, True)]

    @property
    def thicknesses(self) -> Array:
        """The thickness of each lane's line, by its passes, as a share of the busiest's."""
        passes = np.log1p([lane.passes for lane in self.lanes])
        return np.maximum((passes / passes.max(initial=np.log(2))) ** 2, _MIN_THICKNESS)

    @property
    def bounds(self) -> Array:
        """The least and the greatest corner of all driving: (2, 2)."""
        points = np.vstack([*self.rings, self.model.trimmed[:, :2], *self.doubts.values()])
        return np.array([points.min(axis=0), points.max(axis=0)])

    def field(self, spacing: float, rows: Array | slice = slice(None)) -> tuple[Array, Array]:
        """Points in the support near the centres `rows`, on a lattice if it is fine enough.

        Also returns the velocity of a branch at each, which on a two-way road is not E(V|P).
        """
        model = self.model
        centres, headings = model.centres[rows], model.velocities[rows]
        first = one_in_each_cell(centres, spacing)
        x = centres[first]
        if spacing < 2 * model.bandwidth:
            x[:, :2] = np.round(x[:, :2] / spacing) * spacing
        inside = model.contains(x)
        return x[inside, :2], model.velocity(x[inside], headings=headings[first][inside])


class Bars(NamedTuple):
    """The bars of one dimension that are worth drawing, cut to the range that is shown."""

    name: str
    label: str
    rows: Array
    spans: Array  # (n, 2)


def _simplified(ring: Array, radius: float) -> Array:
    """Most points of an outline change nothing that can be seen, and slow every redraw."""
    line = np.asarray(
        LineString(ring).simplify(_OUTLINE_TOLERANCE * radius, preserve_topology=False).coords
    )
    return line if len(line) > 3 else ring  # a pinhole stays


def _typical_width(lanes: tuple[Edge, ...]) -> float:
    """The median over the distance driven."""
    driven = [lane.passes * lengths(np.diff(lane.points, axis=0)).sum() for lane in lanes]
    return weighted_quantile(np.array([lane.width for lane in lanes]), np.array(driven), 0.5)


def some_of(rows: Array, limit: int = 2000) -> Array:
    """Evenly spaced rows, at most `limit` of them."""
    return rows[:: 1 + len(rows) // limit]


def one_in_each_cell(points: Array, size: float) -> Array:
    """The rows of the points that are nearest to the nodes of a square lattice."""
    scaled = points[:, :2] / size
    nodes = np.round(scaled)
    order = np.argsort(lengths(scaled - nodes))
    return order[np.unique((nodes[:, 0] + 1j * nodes[:, 1])[order], return_index=True)[1]]


def visible_bars(bars: Barcode, model: MotionModel | None) -> tuple[list[Bars], tuple]:
    """The longest bars as a ratio, and the range of radii to show.

    Those that bear on the interval of `model` come first, however short.
    """
    deaths = np.concatenate([each[:, 1] for each in bars[:2]])
    deaths = deaths[np.isfinite(deaths) & (deaths > 0)]
    middle = model.bandwidth if model else float(np.quantile(deaths, 0.95)) if len(deaths) else 1.0
    first, last = model.interval if model else (np.inf, 0.0)
    low, high = _BARCODE_START * middle, _BARCODE_END * deaths.max(initial=2 * middle)
    high = bars.max_radius if bars.max_radius < np.inf else high  # where the bars were cut off
    shown, top = [], 0
    for name, each in zip(("pieces", "loops"), bars, strict=False):
        spans = np.clip(each, low, high)
        alive = (each[:, 0] <= last) & (first <= each[:, 1])
        ratios = spans[:, 1] / spans[:, 0]
        order = np.lexsort((-ratios, ~alive))[: _MAX_BARS + min(alive.sum(), _MAX_BARS_IN_INTERVAL)]
        spans = spans[order[(ratios[order] > _MIN_BAR_RATIO) | alive[order]]]
        spans = spans[np.argsort(spans[:, 1], kind="stable")]
        label = f"{name} ({len(spans):,} of {len(each):,} shown)"
        rows = top + np.arange(len(spans))
        shown.append(Bars(name, label if len(spans) < len(each) else name, rows, spans))
        top += len(spans) + 1
    return shown, (low, high)


def headline(model: MotionModel) -> str:
    return f"{shape_in_words(model.betti)}, at a radius of {metres(model.bandwidth)}"


def interval_label(model: MotionModel) -> str:
    first, last = model.interval
    return f"same shape from {metres(first)} " + (f"to {metres(last)}" if last < np.inf else "up")


def radius_label(model: MotionModel) -> str:
    return f"radius used, {metres(model.bandwidth)}"


def axis_names(projection: Projection | None) -> tuple[str, str]:
    on_earth = projection and not projection.placement  # a robot's own map may face any way
    return ("x (m east)", "y (m north)") if on_earth else ("x (m)", "y (m)")
