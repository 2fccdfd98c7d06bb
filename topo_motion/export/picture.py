"""A still picture of a model, or of recordings that no model could be learned from."""

from __future__ import annotations

import textwrap
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, PathPatch, Rectangle
from matplotlib.path import Path as Outline

from topo_motion.arrays import Array, directions, lengths
from topo_motion.errors import InputError
from topo_motion.export.outputs import MARK, exporting
from topo_motion.export.scene import (
    COLOURS,
    Scene,
    axis_names,
    headline,
    one_in_each_cell,
    visible_bars,
)
from topo_motion.files import PathLike
from topo_motion.motion.model import MotionModel
from topo_motion.motion.summary import summarize
from topo_motion.recordings.cleaning.track import clean
from topo_motion.recordings.recording import Recording
from topo_motion.topology.barcodes import barcode
from topo_motion.topology.intervals import Barcode

_MARK_FIELDS = {"png": "Software", "svg": "Creator", "pdf": "Creator"}
_THIN = 130  # radii across a map beyond which the support is too thin to draw into
_MOST_FIXES = 200_000


def plot_model(model: MotionModel, title: str = "") -> Figure:
    """The whole course, two close-ups, and the barcode with the interval and the bandwidth."""
    scene = Scene.of(model)
    figure, panels = _sheet(f"{title}: {headline(model)}" if title else headline(model), "")
    colours = ScalarMappable(Normalize(*scene.speeds), "viridis")
    whole = _extent(np.vstack([*scene.rings, model.trimmed[:, :2]]))
    _draw_model(panels["map"], scene, colours, *whole)
    width = 2 * float(np.quantile(model.edge_distance(model.centres[_some(model.centres)]), 0.9))
    span = min(9 * width, whole[1].max() / 3)
    for letter, (what, place) in zip("AB", _sights(scene, span), strict=False):
        _draw_model(panels[letter], scene, colours, place, np.array([span, span]))
        _mark_close_up(panels, letter, what, place, span)
    key = [
        Patch(facecolor=COLOURS["support"], edgecolor=COLOURS["edge"], label="support"),
        _key("samples", COLOURS["samples"], marker="."),
        _key("flow", colours.get_cmap()(0.5), marker=r"$\rightarrow$", markersize=12),
        _key("trajectories", COLOURS["trajectories"], linestyle="-", linewidth=1),
        _key("trimmed", COLOURS["trimmed"], marker="."),
    ]
    key = key if len(model.trimmed) else key[:-1]
    _finish_map(panels["map"], whole, key, colours, "speed (m/s)", bool(model.projection))
    _draw_barcode(panels["barcode"], model.barcode, model)
    return figure


def plot_recordings(recordings: list[Recording], title: str = "", remark: str = "") -> Figure:
    """Recordings in one frame: what cleaning keeps, coloured by time, and its barcode."""
    figure, panels = _sheet(title, remark)
    tracks = [clean(recording) for recording in recordings]
    segments = np.concatenate(
        [np.stack([t.positions[:-1, :2], t.positions[1:, :2]], axis=1)[t.joined] for t in tracks]
    )
    minutes = np.cumsum(np.concatenate([np.diff(t.t)[t.joined] for t in tracks])) / 60
    some = _some(segments, _MOST_FIXES)
    dropped = np.concatenate(
        [np.delete(r.positions[:, :2], t.rows, 0) for r, t in zip(recordings, tracks, strict=True)]
    )
    dropped = dropped[_some(dropped, _MOST_FIXES)]
    places = segments[some, 0] if len(segments) else dropped
    colours = ScalarMappable(Normalize(0, minutes.max(initial=1e-3)), "viridis")
    whole = _extent(places)
    for name in ("map", "A", "B"):
        lines = LineCollection(segments[some], colors=colours.to_rgba(minutes[some]), linewidths=1)
        panels[name].add_collection(lines)
        _dots(panels[name], dropped, COLOURS["trimmed"], 2.5, 1)
    sights = {"A": "a quarter of the way", "B": "farthest from there"}
    place = places[len(places) // 4]
    for letter, what in sights.items():
        _mark_close_up(panels, letter, what, place, whole[1].max() / 4)
        place = places[lengths(places - place).argmax()]
    key = [
        _key("driving", colours.get_cmap()(0.5), linestyle="-"),
        _key("dropped by cleaning", COLOURS["trimmed"], marker="."),
    ]
    on_earth = bool(recordings[0].projection)
    _finish_map(panels["map"], whole, key, colours, "minutes of driving", on_earth)
    if len(segments):
        cells = np.concatenate([summarize(r).cells.positions[:, :2] for r in recordings])
        _draw_barcode(panels["barcode"], barcode(cells, "balls"), None)
    else:
        panels["barcode"].set_axis_off()
    return figure


def picture_format(path: PathLike) -> str:
    kind = Path(path).suffix.lower().lstrip(".")
    if kind not in _MARK_FIELDS:
        raise InputError(f"{path} names no picture format; end it with .png, .svg or .pdf")
    return kind


def save_picture(figure: Figure, path: PathLike) -> None:
    """As PNG, SVG or PDF, by the name's ending."""
    kind = picture_format(path)
    with exporting(path) as stream, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a file's name in a script the font lacks
        figure.savefig(stream, format=kind, dpi=130, metadata={_MARK_FIELDS[kind]: MARK})


def _sheet(title: str, remark: str) -> tuple[Figure, dict[str, Any]]:
    """Panels at fixed places, in inches: a layout engine would draw everything twice."""
    remarks = textwrap.wrap(_plain(remark), 150)
    width, height = 12.4, 9.3 + 0.19 * len(remarks)
    figure = Figure(figsize=(width, height))
    inches = {
        "map": (0.85, 3.05, 7.3, 5.5),
        "A": (9.55, 5.98, 2.57, 2.57),
        "B": (9.55, 3.05, 2.57, 2.57),
        "barcode": (0.85, 0.55, 11.27, 1.6),
    }
    panels = {
        name: figure.add_axes(np.divide(box, (width, height) * 2)) for name, box in inches.items()
    }
    heading = textwrap.shorten(_plain(title), 110)
    figure.text(0.85 / width, 1 - 0.12 / height, heading, size=14, va="top")
    figure.text(0.85 / width, 1 - 0.42 / height, "\n".join(remarks), size=9.5, va="top")
    return figure, panels


def _plain(text: str) -> str:
    """`text` that matplotlib will not take for a formula."""
    return text.encode(errors="replace").decode().replace("$", r"\$")


def _some(points: Array, most: int = 2000) -> slice:
    return slice(None, None, 1 + len(points) // most)


def _extent(points: Array) -> tuple[Array, Array]:
    """The centre and the sides of a view of `points` in the shape of the map's panel."""
    shape = np.array([7.3, 5.5])
    scale = 1.08 * (np.ptp(points, axis=0) / shape).max() or 1.0
    return (points.min(axis=0) + points.max(axis=0)) / 2, scale * shape


def _sights(scene: Scene, span: float) -> list[tuple[str, Array]]:
    """The places most worth a close look, which do not overlap."""
    model, line = scene.model, max(scene.trajectories, key=len)
    speeds = lengths(model.velocities[_some(model.centres)])
    centres = model.centres[_some(model.centres), :2]
    ahead = min(int(span / model.bandwidth), len(line) // 3) or 1  # points are half a radius apart
    chords = directions(line[ahead:] - line[:-ahead])
    turns = lengths(chords[ahead:] - chords[:-ahead])
    ranked = {
        "sharpest turn": line[ahead:-ahead][np.argsort(-turns)],
        "trimmed driving": _crowded_first(model.trimmed[:, :2], span / 2),
        "fastest stretch": centres[np.argsort(-speeds)],
        "slowest stretch": centres[np.argsort(speeds)],
    }
    sights: list[tuple[str, Array]] = []
    for what, places in ranked.items():
        if len(places) and all(np.abs(places[0] - taken).max() > span / 2 for _, taken in sights):
            sights.append((what, places[0]))
    return [*sights, ("elsewhere", centres[lengths(centres - sights[0][1]).argmax()])]


def _crowded_first(points: Array, size: float) -> Array:
    """The mean of the points in each cell of a lattice, the fullest cell first."""
    _, cell, counts = np.unique(
        np.round(points / size) @ [1, 1j], return_inverse=True, return_counts=True
    )
    sums = np.column_stack([np.bincount(cell, axis) for axis in points.T])
    return (sums / counts[:, None])[np.argsort(-counts)]


def _draw_model(axes: Any, scene: Scene, colours: Any, centre: Array, sides: Array) -> None:
    model, close = scene.model, sides[0] == sides[1]
    rows = np.flatnonzero((np.abs(model.centres[:, :2] - centre) < 0.6 * sides).all(axis=1))
    thin = sides[0] > _THIN * model.bandwidth * (1 if close else 1.5)
    support = Outline.make_compound_path(*(Outline(ring, closed=True) for ring in scene.rings))
    style = {"facecolor": COLOURS["support"], "edgecolor": COLOURS["edge"], "linewidth": 0.8}
    axes.add_artist(PathPatch(support, **style))
    paths = LineCollection(
        scene.trajectories, colors=COLOURS["trajectories"], linewidths=0.4 if thin else 0.8
    )
    axes.add_collection(paths).set_zorder(4 if thin else 2.5)
    _dots(axes, model.trimmed, COLOURS["trimmed"], 2.2, 5 if thin else 2)
    if thin:  # the flow's colours, drawn wider than the support is, stand for it
        x, v = scene.field(sides[0] / 700, rows)
        axes.scatter(*x.T, 26, colours.to_rgba(lengths(v)), linewidths=0, zorder=3, rasterized=True)
        spacing = sides[0] / 9
        x, v = scene.field(spacing, rows)
        x = x + directions(v[:, :2]) @ [[0, 1], [-1, 0]] * sides[0] / 55  # beside the line
        length = spacing / 3.5
    else:
        seen = model.centres[rows]
        seen = seen[one_in_each_cell(seen, sides[0] / 400)]
        _dots(axes, seen, COLOURS["samples"], 1.6, 2)
        spacing = sides[0] / (22 if close else 48)
        x, v = scene.field(spacing, rows)
        length = 0.9 * spacing
    if len(x):
        arrows = {
            "angles": "xy",
            "scale_units": "xy",
            "scale": 1,
            "units": "inches",
            "width": 0.017,
        }
        color = colours.to_rgba(lengths(v))
        steps = length * directions(v[:, :2])
        axes.quiver(*x.T, *steps.T, color=color, pivot="middle", zorder=3, **arrows)


def _dots(axes: Any, points: Array, colour: str, size: float, layer: float) -> None:
    style = {"markersize": size, "markeredgewidth": 0, "zorder": layer, "rasterized": True}
    axes.plot(*points[:, :2].T, "o", color=colour, **style)


def _look_at(axes: Any, centre: Array, sides: Array | float) -> None:
    (left, bottom), (right, top) = centre - sides / 2, centre + sides / 2
    axes.set(xlim=(left, right), ylim=(bottom, top))


def _mark_close_up(panels: dict, letter: str, what: str, place: Array, span: float) -> None:
    _look_at(panels[letter], place, span)
    panels[letter].set(xticks=[], yticks=[])
    panels[letter].set_title(f"{letter}: {what}, {span:.3g} m across", size=10, loc="left")
    frame = Rectangle(place - span / 2, span, span, fill=False, edgecolor="#555", zorder=6)
    panels["map"].add_artist(frame)
    corner = {"xytext": (2, 2), "textcoords": "offset points", "weight": "bold", "zorder": 6}
    panels["map"].annotate(letter, place + span / 2, **corner)


def _key(label: str, colour: Any, **style: Any) -> Line2D:
    return Line2D([], [], color=colour, label=label, **{"linestyle": "", **style})


def _finish_map(
    axes: Any, view: tuple[Array, Array], key: list, colours: Any, unit: str, on_earth: bool
) -> None:
    _look_at(axes, *view)
    x_name, y_name = axis_names(on_earth)
    axes.set(xlabel=x_name, ylabel=y_name)
    _legend(axes, key)
    axes.figure.colorbar(colours, cax=axes.inset_axes([1.015, 0, 0.022, 1]), label=unit)


def _legend(axes: Any, key: list) -> None:
    place = {"loc": "lower left", "bbox_to_anchor": (0, 1), "borderaxespad": 0, "frameon": False}
    axes.legend(handles=key, ncol=len(key), fontsize=9.5, **place)


def _draw_barcode(axes: Any, bars: Barcode, model: MotionModel | None) -> None:
    shown, (low, high) = visible_bars(bars, model.bandwidth if model else None)
    thickness = min(2.5, 75 / (2 + sum(len(each.rows) for each in shown)))
    key = []
    for each in shown:
        axes.hlines(each.rows, *each.spans.T, COLOURS[each.name], linewidth=thickness, zorder=3)
        key.append(_key(each.label, COLOURS[each.name], linestyle="-", linewidth=2.5))
    if model:
        first, last = model.interval
        label = f"interval, {first:.3g} m {f'to {last:.3g} m' if last < np.inf else 'upwards'}"
        key.append(axes.axvspan(max(first, low), min(last, high), color=COLOURS["interval"]))
        key[-1].set_label(label)
        label = f"bandwidth, {model.bandwidth:.3g} m"
        key.append(axes.axvline(model.bandwidth, color=COLOURS["radius"], ls="--", label=label))
    axes.set(xscale="log", xlim=(low, high), yticks=[], xlabel="radius (m)", ylabel="barcode")
    ticks = np.outer(10.0 ** np.arange(np.floor(np.log10(low)), np.log10(high)), (1, 2, 5)).ravel()
    ticks = ticks[(low <= ticks) & (ticks <= high)]
    axes.minorticks_off()
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    _legend(axes, key)
