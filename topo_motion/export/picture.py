"""A still picture of a model, or of recordings that no model could be learned from."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch, PathPatch
from matplotlib.path import Path

from topo_motion.arrays import Array, directions, lengths
from topo_motion.export.scene import COLOURS, LABELS, Scene, headline, one_in_each_cell, some_of
from topo_motion.export.sheet import Sheet, key
from topo_motion.model.motion_model import MotionModel
from topo_motion.motion.summary import summarize
from topo_motion.recordings.cleaning.track import clean
from topo_motion.recordings.recording import Recording
from topo_motion.topology.barcodes import barcode

# Widths of the support across a map, beyond which there is no room in it for samples, or arrows.
_NARROW, _THIN = 25, 60
_MAX_FIXES = 100_000
_MAX_DOUBTS = 4  # that are spelt out above the map
_PIN: dict[str, Any] = {
    "textcoords": "offset points",
    "ha": "center",
    "color": "white",
    "size": 8,
    "weight": "bold",
    "zorder": 7,
    "bbox": {"boxstyle": "circle", "color": COLOURS["doubts"]},
    "arrowprops": {"arrowstyle": "-", "color": COLOURS["doubts"], "shrinkB": 0},
}
_AREAS: dict[str, dict[str, Any]] = {
    "support": {"facecolor": COLOURS["support"], "edgecolor": COLOURS["edge"]},
    "forbidden": {"facecolor": COLOURS["forbidden"], "edgecolor": COLOURS["forbidden_edge"]},
}
_ARROWS = {"angles": "xy", "scale_units": "xy", "scale": 1, "units": "inches", "pivot": "middle"}


def plot_model(model: MotionModel, title: str = "") -> Figure:
    """The whole course, two close-ups, and the barcode with the interval and the bandwidth."""
    scene = Scene.of(model)
    heading = f"{title}: {headline(model)}" if title else headline(model)
    sheet = Sheet(heading, _doubts_in_words(model), scene.bounds, scene.speeds)
    _draw_model(sheet.panels["map"], scene, sheet.colours, sheet.centre, sheet.sides, 52)
    span = min(max(5 * scene.width, sheet.sides[0] / 30), 10 * scene.width, sheet.sides[0] / 5)
    for letter, (what, place) in zip("AB", _close_up_places(scene, span), strict=False):
        centre = sheet.close_up(letter, what, place, span)
        _draw_model(sheet.panels[letter], scene, sheet.colours, centre, np.full(2, span), 18)
    for number, place in scene.doubts.items():
        sheet.panels["map"].annotate(str(number), place, (0, 16), **_PIN)
    keys = [_key_of(layer, sheet) for layer in scene.layers]
    sheet.finish_map(keys, "speed (m/s)", bool(model.projection))
    sheet.draw_barcode(model.barcode, model)
    return sheet.figure


def plot_recordings(recordings: list[Recording], title: str = "", remark: str = "") -> Figure:
    """Recordings in one frame: what cleaning keeps, coloured by time, and its barcode."""
    steps, seconds, dropped = map(np.concatenate, zip(*map(_cleaned, recordings), strict=True))
    minutes = np.cumsum(seconds) / 60
    steps, minutes, dropped = (some_of(each, _MAX_FIXES) for each in (steps, minutes, dropped))
    places = steps[:, 0] if len(steps) else dropped
    sheet = Sheet(title, remark, places, (0, minutes.max(initial=1e-3)))
    for name in ("map", "A", "B"):
        lines = LineCollection([*steps], colors=sheet.colours.to_rgba(minutes), linewidths=1)
        sheet.panels[name].add_collection(lines).set_rasterized(True)
        _dots(sheet.panels[name], dropped, COLOURS["trimmed"], 3, 1)
    span = sheet.sides[0] / 6
    busy = _crowded_first(places, span / 2)
    sheet.close_up("A", "busiest place", busy[0], span)
    sheet.close_up("B", "next busiest", busy[(lengths(busy - busy[0]) > 1.4 * span).argmax()], span)
    keys = [
        key("driving", sheet.colours.get_cmap()(0.5), linestyle="-"),
        key("dropped by cleaning", COLOURS["trimmed"], marker="."),
    ]
    sheet.finish_map(keys, "minutes of driving", bool(recordings[0].projection))
    if len(steps):
        cells = np.concatenate(
            [summarize(each).evidence.passes.positions[:, :2] for each in recordings]
        )
        sheet.draw_barcode(barcode(cells, "balls"))
    else:
        sheet.panels["barcode"].set_axis_off()
    return sheet.figure


def _doubts_in_words(model: MotionModel) -> str:
    doubts = model.info().get("doubts", [])
    lines = [f"Doubt {number}: {doubt['text']}" for number, doubt in enumerate(doubts, 1)]
    if len(lines) > _MAX_DOUBTS:
        lines[_MAX_DOUBTS:] = [f"`topo-motion report` lists all {len(doubts):,} doubts."]
    return "\n".join(lines)


def _key_of(layer: str, sheet: Sheet) -> Any:
    if layer in _AREAS:
        return Patch(label=LABELS[layer], **_AREAS[layer])
    if layer == "flow":
        return key(LABELS[layer], sheet.colours.get_cmap()(0.5), marker=">", linestyle="-")
    if layer == "trajectories":
        return key(LABELS[layer], COLOURS[layer], linestyle="-", linewidth=1)
    return key(LABELS[layer], COLOURS[layer], marker="o" if layer == "doubts" else ".")


def _cleaned(recording: Recording) -> tuple[Array, Array, Array]:
    """The steps driven (n, 2, 2), their seconds, and the dropped fixes, less mere repeats."""
    track, fixes = clean(recording), recording.positions[:, :2]
    steps = np.stack([track.positions[:-1, :2], track.positions[1:, :2]], axis=1)
    dropped = np.r_[True, np.diff(fixes, axis=0).any(axis=1)]
    dropped[track.rows] = False
    return steps[track.joined], np.diff(track.t)[track.joined], fixes[dropped]


def _close_up_places(scene: Scene, span: float) -> list[tuple[str, Array]]:
    """The places most worth a close look, which barely overlap."""
    model, line = scene.model, max(scene.trajectories, key=len)
    centres, speeds = some_of(model.centres)[:, :2], lengths(some_of(model.velocities))
    ahead = min(int(span / model.bandwidth), len(line) // 3) or 1  # points are half a radius apart
    chords = directions(line[ahead:] - line[:-ahead])
    turns = lengths(chords[ahead:] - chords[:-ahead])
    apexes = (line[: -2 * ahead] + 2 * line[ahead:-ahead] + line[2 * ahead :]) / 4
    trimmed = some_of(model.trimmed)
    beside = trimmed[model.edge_distance(trimmed) > -span / 3, :2]  # the support is in view too
    ranked = {
        "left out": _crowded_first(beside, span),
        "sharp turn": apexes[np.argsort(-turns)],
        "fast stretch": centres[np.argsort(-speeds)],
    }
    chosen: list[tuple[str, Array]] = []
    for what, places in ranked.items():
        for _, taken in chosen:
            places = places[np.argsort(np.abs(places - taken).max(axis=1) < span, kind="stable")]
        chosen += [(what, place) for place in places[:1]]
    return [*chosen, ("slow stretch", centres[speeds.argmin()])]


def _crowded_first(points: Array, size: float) -> Array:
    """The mean of the points in each cell of a lattice, the fullest cell first."""
    nodes = np.round(points / size) @ [1, 1j]
    _, cell, counts = np.unique(nodes, return_inverse=True, return_counts=True)
    sums = np.column_stack([np.bincount(cell, axis) for axis in points.T])
    return (sums / counts[:, None])[np.argsort(-counts)]


def _draw_model(
    axes: Any, scene: Scene, colours: Any, centre: Array, sides: Array, arrows_across: int
) -> None:
    model, across = scene.model, sides[0]
    rows = np.flatnonzero((np.abs(model.centres[:, :2] - centre) < 0.6 * sides).all(axis=1))
    thin = across > _THIN * scene.width
    for layer, rings in (("forbidden", scene.forbidden), ("support", scene.rings)):
        area = Path.make_compound_path(*(Path(ring, closed=True) for ring in rings))
        axes.add_artist(PathPatch(area, linewidth=0.8, **_AREAS[layer]))
    lines = LineCollection(scene.trajectories, colors=COLOURS["trajectories"])
    axes.add_collection(lines).set(linewidth=0.4 if thin else 0.7, zorder=4 if thin else 2.5)
    _dots(axes, model.trimmed, COLOURS["trimmed"], 2.4, 5 if thin else 2)
    if across < _NARROW * scene.width:
        seen = model.centres[rows]
        _dots(axes, seen[one_in_each_cell(seen, across / 300)], COLOURS["samples"], 1.6, 2)
    if thin:  # a band in the flow's colours stands for the support, and arrows go beside it
        x, v = scene.field(across / 700, rows)
        axes.scatter(*x.T, 22, colours.to_rgba(lengths(v)), linewidths=0, zorder=3, rasterized=True)
        x, v = scene.field(across / 9, rows)
        x, length = x + directions(v[:, :2]) @ [[0, 1], [-1, 0]] * across / 60, across / 32
    else:
        x, v = scene.field(across / arrows_across, rows)
        length = 0.9 * across / arrows_across
    if len(x):
        steps, shades = length * directions(v[:, :2]), colours.to_rgba(lengths(v))
        axes.quiver(*x.T, *steps.T, color=shades, width=0.019, zorder=3, **_ARROWS)


def _dots(axes: Any, points: Array, colour: str, size: float, layer: float) -> None:
    style = {"markersize": size, "markeredgewidth": 0, "zorder": layer, "rasterized": True}
    axes.plot(*points[:, :2].T, "o", color=colour, **style)
