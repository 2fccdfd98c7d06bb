"""The layout that pictures share: a map, two close-ups, and a barcode."""

from __future__ import annotations

import textwrap
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle

from topo_motion.arrays import Array, distance_in_words
from topo_motion.errors import InputError
from topo_motion.export.outputs import MARK, exporting
from topo_motion.export.scene import (
    COLOURS,
    RAMP,
    axis_names,
    interval_label,
    radius_label,
    visible_bars,
)
from topo_motion.files import PathLike
from topo_motion.model.motion_model import MotionModel
from topo_motion.recordings.geodesy import Projection
from topo_motion.topology.intervals import Barcode

_MARK_FIELDS = {"png": "Software", "svg": "Creator", "pdf": "Creator"}
_BARCODE_CAPTION = (
    "radius (m). Each bar is a piece or a loop of the area, over the radii at which it exists."
)
_WIDTH, _HEIGHT, _DPI = 12.3, 9.3, 130  # inches, without remarks; it fills a laptop's screen
_REMARK_COLUMNS, _REMARK_PITCH = 160, 0.19  # characters in a line of remarks, and its inches
_MAX_TICKS = 7  # on an axis of the map; each has room for seven digits
_MAP_PADDING = 1.1  # the map's size over that of the driving
# Left, bottom, width and height in inches. A layout engine would draw everything twice.
_PANELS = {
    "map": (0.85, 3.05, 7.3, 5.5),
    "A": (9.45, 5.98, 2.57, 2.57),
    "B": (9.45, 3.05, 2.57, 2.57),
    "barcode": (0.85, 0.55, 11.17, 1.6),
}


class Sheet:
    """The map shows all of `points`. `colours` spans `limits`."""

    def __init__(self, title: str, remark: str, points: Array, limits: tuple[float, float]) -> None:
        remarks = [
            row
            for line in _plain(remark).splitlines()
            for row in textwrap.wrap(line, _REMARK_COLUMNS)
        ]
        width, height = _WIDTH, _HEIGHT + _REMARK_PITCH * len(remarks)
        self.figure = figure = Figure(figsize=(width, height))
        self.panels: dict[str, Any] = {
            name: figure.add_axes(tuple(np.divide(box, (width, height) * 2)))
            for name, box in _PANELS.items()
        }
        left = _PANELS["map"][0] / width
        figure.text(left, 1 - 0.12 / height, _plain(title), size=14, va="top")
        figure.text(left, 1 - 0.45 / height, "\n".join(remarks), size=9.5, va="top")
        ramp = LinearSegmentedColormap.from_list("ramp", RAMP)
        self.colours = ScalarMappable(Normalize(*limits), ramp)
        shape = np.array(_PANELS["map"][2:])
        self.centre = (points.min(axis=0) + points.max(axis=0)) / 2
        self.sides = shape * (_MAP_PADDING * (np.ptp(points, axis=0) / shape).max() or 1.0)

    def finish_map(self, keys: list, unit: str, projection: Projection | None) -> None:
        axes = self.panels["map"]
        _look_at(axes, self.centre, self.sides)
        axes.ticklabel_format(style="plain", useOffset=False)
        axes.tick_params(axis="y", labelrotation=90)  # a northing would run off the page
        axes.locator_params(nbins=_MAX_TICKS)
        for label in axes.get_yticklabels():
            label.set_verticalalignment("center")
        axes.set(**dict(zip(("xlabel", "ylabel"), axis_names(projection), strict=True)))
        _legend(axes, keys)
        self.figure.colorbar(self.colours, cax=axes.inset_axes([1.015, 0, 0.022, 1]), label=unit)

    def close_up(self, letter: str, what: str, place: Array, span: float) -> Array:
        """Aim a close-up as near `place` as the map's edges allow. Returns its centre."""
        room = (self.sides - span) / 2
        place = np.clip(place, self.centre - room, self.centre + room)
        axes, whole = self.panels[letter], self.panels["map"]
        _look_at(axes, place, span)
        axes.set(xticks=[], yticks=[])
        axes.set_title(f"{letter}: {what}, {distance_in_words(span)} across", size=9.5)
        corner = tuple(place - span / 2)
        whole.add_artist(Rectangle(corner, span, span, fill=False, ec="#555", zorder=6))
        inward = np.where(place > self.centre, -1, 1)
        label = {"textcoords": "offset points", "ha": "center", "va": "center", "weight": "bold"}
        whole.annotate(letter, place + inward * span / 2, 6 * inward, zorder=6, **label)
        return place

    def draw_barcode(self, bars: Barcode, model: MotionModel | None = None) -> None:
        axes, (shown, (low, high)) = self.panels["barcode"], visible_bars(bars, model)
        thickness = min(2.5, 75 / (2 + sum(len(each.rows) for each in shown)))
        keys = []
        for each in shown:
            axes.hlines(each.rows, *each.spans.T, COLOURS[each.name], linewidth=thickness, zorder=3)
            keys.append(key(each.label, COLOURS[each.name], linestyle="-", linewidth=2.5))
        if model:
            span, label = np.clip(model.interval, low, high), interval_label(model)
            keys.append(axes.axvspan(*span, color=COLOURS["interval"], label=label))
            label = radius_label(model)
            keys.append(axes.axvline(model.bandwidth, c=COLOURS["radius"], ls="--", label=label))
        axes.set(xscale="log", xlim=(low, high), yticks=[], xlabel=_BARCODE_CAPTION)
        ticks = np.outer(10.0 ** np.arange(np.floor(np.log10(low)), np.log10(high)), (1, 2, 5))
        ticks = ticks[(low <= ticks) & (ticks <= high)]
        axes.minorticks_off()
        axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        _legend(axes, keys)


def key(label: str, colour: Any, **style: Any) -> Line2D:
    """An entry of a legend."""
    return Line2D([], [], color=colour, label=label, **{"linestyle": "", **style})


def picture_format(path: PathLike) -> str:
    kind = Path(path).suffix.lower().lstrip(".")
    if kind not in _MARK_FIELDS:
        raise InputError(f"{path} names no picture format; end it with .png, .svg or .pdf")
    return kind


def save_picture(figure: Figure, path: PathLike) -> None:
    """As PNG, SVG or PDF, by the name's ending."""
    kind = picture_format(path)
    with exporting(path) as stream, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a file's name in a script that the font lacks
        figure.savefig(stream, format=kind, dpi=_DPI, metadata={_MARK_FIELDS[kind]: MARK})


def _plain(text: str) -> str:
    """`text` that matplotlib will not take for a formula."""
    return text.encode(errors="replace").decode().replace("$", r"\$")


def _look_at(axes: Any, centre: Array, sides: Array | float) -> None:
    (left, bottom), (right, top) = centre - sides / 2, centre + sides / 2
    axes.set(xlim=(left, right), ylim=(bottom, top))


def _legend(axes: Any, keys: list) -> None:
    place = {"loc": "lower left", "bbox_to_anchor": (0, 1), "borderaxespad": 0, "frameon": False}
    axes.legend(handles=keys, ncol=len(keys), fontsize=9.5, **place)
