"""Two loops under 25% noise: the plain diagram, the robust ones, and those of a coreset."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import gudhi
import numpy as np
from matplotlib.figure import Figure

from experiments.results import Picture, Table
from topo_motion.arrays import Array, directions
from topo_motion.density.coreset import Gauge, coreset
from topo_motion.density.grids import on_grid
from topo_motion.density.unbounded import kernel_density
from topo_motion.export.betti_plot import plot_betti_map
from topo_motion.topology.barcodes import barcode
from topo_motion.topology.kernel_distance import kernel_distance
from topo_motion.topology.levels import betti_map, superlevel_barcode

SIGMA, MASS, CORESET_SIZE = 0.05, 0.02, 1384
_AXES = [np.linspace(0, 1, 161)] * 2


def noisy_loops(seed: int = 0) -> Array:
    """10,000 points in the unit square: a circle cut in two by a line, and 25% uniform noise."""
    rng = np.random.default_rng(seed)
    circle = 0.5 + 0.3 * directions(rng.normal(size=(5000, 2)))
    line = np.outer(rng.uniform(0.1, 0.9, 2500), [1, 1])
    shape = np.vstack([circle, line]) + rng.normal(0, 0.005, (7500, 2))
    return np.vstack([shape, rng.random((2500, 2))])


def loop_diagrams(X: Array, weights: Array | None = None) -> dict[str, Array]:
    """The loops under each filtration, as (lower end, upper end)."""
    distances = on_grid(partial(kernel_distance, X, sigma=SIGMA, weights=weights), _AXES)
    densities = on_grid(kernel_density(X, SIGMA, "gaussian", weights).pdf, _AXES)
    return {
        "plain balls": barcode(X, "balls")[1],
        "DTM, weighted Rips": barcode(X, "dtm", mass=MASS, weights=weights)[1],
        "kernel, weighted Rips": barcode(X, "kernel", sigma=SIGMA, weights=weights)[1],
        "kernel distance, grid": -superlevel_barcode(-distances)[1],
        "density, grid": superlevel_barcode(densities)[1][:, ::-1],
    }


def longest(bars: Array) -> Array:
    """The lengths of the three longest bars, with zeros for any that are missing."""
    return -np.sort(np.append(bars[:, 0] - bars[:, 1], np.zeros(3)))[:3]


def run() -> Iterator[Table | Picture]:
    X = noisy_loops()
    small = coreset(X, SIGMA, size=CORESET_SIZE)
    whole, part = loop_diagrams(X), loop_diagrams(small.points, small.weights)
    yield Picture("robust-diagrams", _draw(X, whole, small.points, part))
    rows = []
    for name, bars in whole.items():
        lives, kept = longest(bars), longest(part[name])
        moved = gudhi.bottleneck_distance(bars, part[name], 1e-4 * lives[0])
        rows.append([name, *lives, lives[1] / lives[2], kept[1] / kept[2], moved])
    yield Table(
        f"Loops. The coreset's density error is {small.error:.3g}, at a peak of {small.peak:.3g}.",
        ["Filtration", "1st bar", "2nd", "3rd", "2nd ÷ 3rd", "The same, coreset", "Bottleneck"],
        rows,
    )
    yield _against_random_samples(X)
    found = betti_map(X, np.geomspace(0.008, 0.2, 40), np.geomspace(0.1, 15, 120), "gaussian")
    yield Picture("betti-map", plot_betti_map(found))


def _against_random_samples(X: Array) -> Table:
    gauge, rng = Gauge(kernel_density(X, SIGMA, "gaussian")), np.random.default_rng(0)
    rows = []
    for size in (100, 300, CORESET_SIZE, 5000):
        samples = (kernel_density(rng.permutation(X)[:size], SIGMA, "gaussian") for _ in range(5))
        errors = coreset(X, SIGMA, size=size).error, np.median(list(map(gauge.error, samples)))
        rows.append([f"{size:,}", *(f"{error / gauge.peak:.2%}" for error in errors)])
    header = ["Points", "Coreset", "Random sample, median of 5"]
    return Table("Sup-norm error of the density, as a share of its peak", header, rows)


def _draw(X: Array, whole: dict[str, Array], kept: Array, part: dict[str, Array]) -> Figure:
    figure = Figure(figsize=(12, 6.2), constrained_layout=True)
    panels = figure.subplots(2, 4).T.ravel()
    for panel, points, colour in zip(panels, (X, kept), ("C0", "C1"), strict=False):
        panel.plot(*points.T, ".", color=colour, markersize=1.5)
        panel.set(title=f"{len(points):,} points", aspect="equal")
    for panel, (name, bars) in zip(panels[2:], whole.items(), strict=False):
        lines = panel.plot(*bars.T, "C0o", markersize=5) + panel.plot(*part[name].T, "C1+")
        panel.axline((bars.min(),) * 2, slope=1, color="0.5", linewidth=1)
        ends = ("death", "birth") if name.startswith("density") else ("birth", "death")
        panel.set(title=name, xlabel=ends[0], ylabel=ends[1])
        panel.set_aspect("equal", adjustable="datalim")
        panel.locator_params(nbins=4)
    panels[-1].axis("off")
    panels[-1].legend(lines, ["loops of all points", "loops of the coreset"], loc="center")
    return figure
