"""The L2 error of each kernel and bandwidth selector, against that of ε_amise."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from matplotlib.figure import Figure

from experiments.results import Picture, Table
from topo_motion.arrays import Array, lengths
from topo_motion.density.amise import amise_bandwidth
from topo_motion.density.grids import grid_axes, on_grid
from topo_motion.density.kernels import KERNELS, UNBOUNDED_KERNELS
from topo_motion.errors import LearningError
from topo_motion.topology.bandwidth import choose_bandwidth
from topo_motion.topology.estimator import BoundedKDE
from topo_motion.topology.intervals import select

# As in the sources, the unbounded kernels are drawn at half the radius.
SCALES = dict.fromkeys(KERNELS, 1.0) | dict.fromkeys(UNBOUNDED_KERNELS, 0.5)
SELECTORS = ("min", "top", "mid", "max")
RULES = (*SELECTORS, "top, paper's interval", "amise")
STYLES = ("C0-", "C3-", "C2-", "C1-", "C3:", "k--")


@dataclass(frozen=True)
class Truth:
    """A known density, up to a factor and at most 1, on a cube that also holds every estimate."""

    shape: Callable[[Array], Array]
    betti: tuple[int, ...]
    reach: float
    step: float
    repeats: dict[int, int]  # by sample size

    @property
    def dimension(self) -> int:
        return len(self.betti)

    @cached_property
    def axes(self) -> list[Array]:
        corner = np.full(self.dimension, self.reach)
        return grid_axes(-corner, corner, self.step)

    @cached_property
    def mass(self) -> float:
        return on_grid(self.shape, self.axes).sum() * self.step**self.dimension

    def pdf(self, x: Array) -> Array:
        return self.shape(x) / self.mass

    @cached_property
    def values(self) -> Array:
        return on_grid(self.pdf, self.axes)

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        kept = np.empty((0, self.dimension))
        while len(kept) < n:
            tried = rng.uniform(-self.reach, self.reach, (10 * n, self.dimension))
            kept = np.vstack([kept, tried[rng.random(len(tried)) < self.shape(tried)]])
        return kept[:n]

    def error(self, kde: BoundedKDE) -> float:
        squares = (on_grid(kde.pdf, self.axes) - self.values) ** 2
        return float(np.sqrt(squares.sum() * self.step**self.dimension))


def _ramp(x: Array) -> Array:
    """From 0 below 0 to 1 above 1, with a continuous slope."""
    return np.sin(np.pi / 2 * np.clip(x, 0, 1)) ** 2


def _three_hills(x: Array) -> Array:
    hills = [(-11, 3, 0.7), (-1.2, 2.5, 1.0), (1.6, 2.2, 0.55), (11, 3.5, 0.5)]
    return sum(top * _ramp(1 - np.abs(x[:, 0] - at) / half) for at, half, top in hills)


def _floor_with_two_pillars(x: Array) -> Array:
    free = _ramp((10 - lengths(x)) / 2)
    for centre, radius in [((-4, -1), 2.0), ((3.5, 2), 2.5)]:
        free = free * _ramp((lengths(x - centre) - radius) / 2)
    return free


TRUTHS = (
    Truth(
        _three_hills,
        betti=(3,),
        reach=25.0,
        step=0.02,
        repeats={10: 100, 20: 100, 50: 100, 100: 100, 250: 40, 1000: 20, 2500: 10, 5000: 10},
    ),
    Truth(
        _floor_with_two_pillars,
        betti=(1, 2),
        reach=15.0,
        step=0.25,
        repeats={100: 20, 200: 20, 400: 10, 800: 10, 1500: 10},
    ),
)


def run() -> Iterator[Table | Picture]:
    for truth in TRUTHS:
        sizes, d = list(truth.repeats), truth.dimension
        trials = [list(measure(truth, n)) for n in sizes]
        radii = np.array([np.mean([radius for radius, _ in t], axis=0) for t in trials])
        errors = np.array([np.mean([error for _, error in t], axis=0) for t in trials])
        yield Picture(f"selectors-{d}d", _draw(truth, radii, errors))
        ends = [sizes.index(100), -1]
        rows = [
            [
                kernel,
                sizes[i],
                errors[i, k, -1],
                *(f"{x:.2f}" for x in errors[i, k, :-1] / errors[i, k, -1]),
            ]
            for i in ends
            for k, kernel in enumerate(SCALES)
        ]
        failed = {n: truth.repeats[n] - len(t) for n, t in zip(sizes, trials, strict=True)}
        yield Table(
            f"{d}-D: mean L2 error at ε_amise, and each selector's as a multiple of it. "
            f"Samples with no admissible interval, by size: {failed}",
            ["Kernel", "n", "L2 at ε_amise", *RULES[:-1]],
            rows,
        )


def measure(truth: Truth, n: int) -> Iterator[tuple[Array, Array]]:
    """For each sample that meets the prior: radii and L2 errors, by kernel and rule."""
    d, rng = truth.dimension, np.random.default_rng(n)
    bounds = [(-truth.reach, truth.reach)] * d
    best = {k: amise_bandwidth(truth.pdf, bounds, n, k) / scale for k, scale in SCALES.items()}
    for _ in range(truth.repeats[n]):
        X = truth.sample(n, rng)
        try:
            interval = BoundedKDE(betti=truth.betti).fit(X).interval_
            papers = choose_bandwidth(X, "top", truth.betti, None, "rips", sliver_ratio=1)
        except LearningError:
            continue
        chosen = [select(interval, selector, n, d) for selector in SELECTORS]
        radii = np.array([[*chosen, papers.bandwidth, best[kernel]] for kernel in SCALES])
        errors = [
            [truth.error(BoundedKDE(kernel, scale * radius).fit(X)) for radius in row]
            for (kernel, scale), row in zip(SCALES.items(), radii, strict=True)
        ]
        yield radii, np.array(errors)


def _draw(truth: Truth, radii: Array, errors: Array) -> Figure:
    figure = Figure(figsize=(11, 8), constrained_layout=True)
    panels, sizes = figure.subplots(3, 3).ravel(), list(truth.repeats)
    for panel, n in zip(panels, (100, sizes[-1]), strict=False):
        kde = BoundedKDE(betti=truth.betti).fit(truth.sample(n, np.random.default_rng(1)))
        estimate = on_grid(kde.pdf, truth.axes)
        if truth.dimension == 1:
            panel.fill_between(truth.axes[0], truth.values, color="0.8")
            panel.plot(truth.axes[0], estimate, "C3", linewidth=1)
            panel.set_xlim(-17, 17)
        else:
            panel.pcolormesh(
                *truth.axes,
                np.ma.masked_equal(estimate.T, 0),
                cmap="YlOrRd",
                vmin=-estimate.max() / 4,
                shading="auto",
            )
            panel.contour(*truth.axes, truth.values.T, [1e-5], colors="0.3", linewidths=1)
            panel.set(xlim=(-12, 12), ylim=(-12, 12), aspect="equal")
        panel.set_title(f"truth (grey) and estimate at top, n = {n}", fontsize=10)
    curves = {"radius (amise: truncated Gaussian)": radii[:, KERNELS.index("truncated_gaussian")]}
    curves |= {f"mean L2 error, {kernel}": errors[:, k] for k, kernel in enumerate(SCALES)}
    for panel, (title, values) in zip(panels[2:], curves.items(), strict=True):
        lines = [
            panel.semilogx(sizes, v, style)[0] for v, style in zip(values.T, STYLES, strict=True)
        ]
        ticks = sizes if len(sizes) < 6 else [10, 100, 1000, 5000]
        panel.set(xlabel="n", ylim=(0, 1.05 * (radii if panel is panels[2] else errors).max()))
        panel.set(xticks=ticks, xticklabels=ticks)
        panel.minorticks_off()
        panel.set_title(title, fontsize=10)
    panels[3].legend(lines, RULES, fontsize=8, ncol=2)
    return figure
