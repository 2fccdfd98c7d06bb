"""What the picture and the report both show of a model, seen from above."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from topo_motion.arrays import Array, lengths, metres, weighted_quantile
from topo_motion.export.trajectories import example_paths, lines_of
from topo_motion.motion.description import shape_in_words
from topo_motion.motion.model import MotionModel
from topo_motion.topology.intervals import Barcode

COLOURS = {
    "support": "#dcebf7",
    "edge": "#3f7cac",
    "samples": "#8a99a6",
    "trimmed": "#d7301f",
    "trajectories": "#1b1b1b",
    "interval": "#dcebf7",
    "radius": "#1b1b1b",
    "components": "#e08a00",
    "loops": "#7b3294",
}
#: Viridis, short of the yellow that cannot be seen on a pale ground.
RAMP = ("#440154", "#443983", "#31688e", "#21918c", "#35b779", "#90d743", "#c8c800")
_MOST_BARS = 14  # of each dimension, beside those that touch the interval
_MOST_ALIVE = 60


@dataclass(frozen=True, eq=False)
class Scene:
    model: MotionModel
    rings: list[Array]
    trajectories: list[Array]
    speeds: tuple[float, float]  # the ends of the colour scale
    width: float  # of a typical part of the support

    @classmethod
    def of(cls, model: MotionModel) -> Scene:
        rings, speeds = model.outline(), lengths(model.velocities)
        slow, fast = (weighted_quantile(speeds, model.weights * speeds, q) for q in (0.005, 0.995))
        lines = lines_of(example_paths(model))
        width = 2 * float(np.quantile(model.edge_distance(some_of(model.centres)), 0.9))
        return cls(model, rings, lines, (min(slow, 0.9 * fast), fast), width)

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


def some_of(rows: Array, most: int = 2000) -> Array:
    return rows[:: 1 + len(rows) // most]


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
    low, high = middle / 6, 1.5 * deaths.max(initial=2 * middle)
    high = bars.max_radius if bars.max_radius < np.inf else high  # where the bars were cut off
    shown, top = [], 0
    for name, each in zip(("components", "loops"), bars, strict=False):
        spans = np.clip(each, low, high)
        alive = (each[:, 0] <= last) & (first <= each[:, 1])
        ratios = spans[:, 1] / spans[:, 0]
        order = np.lexsort((-ratios, ~alive))[: _MOST_BARS + min(alive.sum(), _MOST_ALIVE)]
        spans = spans[order[(ratios[order] > 1.005) | alive[order]]]
        spans = spans[np.argsort(spans[:, 1], kind="stable")]
        label = f"{name} ({len(spans):,} of {len(each):,} bars)"
        rows = top + np.arange(len(spans))
        shown.append(Bars(name, label if len(spans) < len(each) else name, rows, spans))
        top += len(spans) + 1
    return shown, (low, high)


def headline(model: MotionModel) -> str:
    return f"{shape_in_words(model.betti)}, bandwidth {metres(model.bandwidth)}"


def axis_names(on_earth: bool) -> tuple[str, str]:
    return ("x, east (m)", "y, north (m)") if on_earth else ("x (m)", "y (m)")
