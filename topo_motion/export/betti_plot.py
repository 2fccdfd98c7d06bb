"""A picture of the Betti numbers of a density over level and bandwidth."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from topo_motion.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from topo_motion.arrays import Array
    from topo_motion.topology.levels import BettiMap

_COLOURS = ("#ffffff", "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#bbbbbb")
_NAMES = {0: "components", 1: "loops", 2: "voids"}


def plot_betti_map(betti_map: BettiMap) -> Figure:
    """A panel for each Betti number. A large patch of one colour is a stable choice of both."""
    from matplotlib.colors import ListedColormap
    from matplotlib.figure import Figure
    from matplotlib.ticker import LogLocator, NullFormatter

    bandwidths, columns = np.unique(betti_map.bandwidths, return_index=True)
    levels, rows = np.unique(betti_map.levels, return_index=True)
    if min(len(bandwidths), len(levels)) < 2:
        raise InputError("a plot needs at least two levels and two bandwidths; pass more")
    counts, many = betti_map.betti[np.ix_(columns, rows)].T, len(_COLOURS) - 1
    figure = Figure(figsize=(1 + 4 * len(counts), 3.8), constrained_layout=True)
    panels = figure.subplots(1, len(counts), sharey=True, squeeze=False)[0]
    for k, panel in enumerate(panels):
        mesh = panel.pcolormesh(
            _edges(bandwidths),
            _edges(levels),
            counts[k],
            cmap=ListedColormap(_COLOURS),
            vmin=-0.5,
            vmax=many + 0.5,
        )
        panel.set(xscale="log", yscale="log" if levels[0] > 0 else "linear", xlabel="bandwidth")
        panel.xaxis.set(major_locator=LogLocator(subs=(1, 3)), minor_formatter=NullFormatter())
        panel.xaxis.set_major_formatter("{x:g}")
        panel.set_title(f"$b_{k}$: {_NAMES.get(k, 'cavities')}")
    panels[0].set_ylabel("level of the density")
    legend = figure.colorbar(mesh, ax=panels, ticks=range(many + 1))
    legend.set_ticklabels([*map(str, range(many)), f"{many}+"])
    return figure


def _edges(centres: Array) -> Array:
    """The borders of the cells round ascending `centres`, which stay within their range."""
    return np.concatenate([centres[:1], (centres[1:] + centres[:-1]) / 2, centres[-1:]])
