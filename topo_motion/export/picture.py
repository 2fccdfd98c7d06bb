"""A still picture of a model, or of recordings that no model could be learned from."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch, PathPatch
from matplotlib.path import Path

from topo_motion.arrays import Array, directions, kd_tree, lengths
from topo_motion.export.scene import COLOURS, LABELS, Scene, headline, one_in_each_cell, some_of
from topo_motion.export.sheet import Sheet, key
from topo_motion.model.motion_model import MotionModel
from topo_motion.recordings.cleaning.track import clean
from topo_motion.recordings.recording import Recording
from topo_motion.topology.barcodes import barcode

# Widths of the support across a map, beyond which there is no room in it for samples, or arrows.
_NARROW, _THIN = 25, 60
_MAP_ARROWS, _CLOSE_UP_ARROWS, _LANE_ARROWS_ACROSS, _DOTS_ACROSS = 52, 18, 14, 90  # across a panel
_ARROW_LENGTH, _ARROW_OFFSET = 1 / 42, 1 / 105  # of the map's width, for the arrows beside lanes
_SAME_WAY = 0.3  # the cosine above which one arrow stands for another
_LANE_WIDTH = 2.6  # points, of the busiest lane where it is coloured by speed
_MAX_FIXES = 100_000  # that are drawn; more would only overlap
_BARCODE_CELLS = 1000  # across the map; the barcode of recordings takes one fix from each
_MAX_DOUBTS = 4  # that are spelt out above the map, and pinned on it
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
    _draw_model(sheet.panels["map"], scene, sheet.colours, sheet.centre, sheet.sides, _MAP_ARROWS)
    span = min(max(5 * scene.width, sheet.sides[0] / 30), 10 * scene.width, sheet.sides[0] / 5)
    for letter, (what, place) in zip("AB", _close_up_places(scene, span), strict=False):
        centre = sheet.close_up(letter, what, place, span)
        _draw_model(
            sheet.panels[letter], scene, sheet.colours, centre, np.full(2, span), _CLOSE_UP_ARROWS
        )
    for number, place in scene.doubts.items():
        if number <= _MAX_DOUBTS:
            sheet.panels["map"].annotate(str(number), place, (0, 16), **_PIN)
    keys = [_key_of(layer, sheet) for layer in scene.layers]
    sheet.finish_map(keys, "speed (m/s)", model.projection)
    sheet.draw_barcode(model.barcode, model)
    return sheet.figure


def plot_recordings(recordings: list[Recording], title: str = "", remark: str = "") -> Figure:
    """Recordings in one frame: what cleaning keeps, coloured by time, and its barcode."""
    vehicles = [vehicle for recording in recordings for vehicle in recording.by_vehicle()]
    steps, seconds, dropped = map(np.concatenate, zip(*map(_cleaned, vehicles), strict=True))
    fixes = steps[:, 0]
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
    sheet.finish_map(keys, "minutes of driving", recordings[0].projection)
    if len(steps):
        spread = fixes[one_in_each_cell(fixes, sheet.sides[0] / _BARCODE_CELLS)]
        sheet.draw_barcode(barcode(spread, "balls"))
    else:
        sheet.panels["barcode"].set_axis_off()
    return sheet.figure


def _doubts_in_words(model: MotionModel) -> str:
    doubts = model.info()["doubts"]
    lines = [f"Doubt {number}: {doubt['text']}" for number, doubt in enumerate(doubts, 1)]
    if len(lines) > _MAX_DOUBTS:
        lines[_MAX_DOUBTS:] = [f"`topo-motion report` lists all {len(doubts):,} doubts."]
    return "\n".join(lines)


def _key_of(layer: str, sheet: Sheet) -> Any:
    if layer in _AREAS:
        return Patch(label=LABELS[layer], **_AREAS[layer])
    if layer == "flow":
        return key(LABELS[layer], sheet.colours.get_cmap()(0.5), marker=">", linestyle="-")
    if layer == "lanes":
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
    model = scene.model
    centres, speeds = some_of(model.centres)[:, :2], lengths(some_of(model.velocities))
    trimmed = some_of(model.trimmed)
    outside = -model.edge_distance(trimmed)
    beside = trimmed[
        (outside > scene.width / 2) & (outside < span / 2), :2
    ]  # with the support in view
    ranked = {
        "junction": _busiest_junctions(scene),
        "left out": _crowded_first(beside, span),
        "sharp turn": _sharpest_turns(scene, span),
        "fast stretch": centres[np.argsort(-speeds)],
    }
    chosen: list[tuple[str, Array]] = []
    for what, places in ranked.items():
        for _, taken in chosen:
            places = places[np.argsort(np.abs(places - taken).max(axis=1) < span, kind="stable")]
        chosen += [(what, place) for place in places[:1]]
    return [*chosen, ("slow stretch", centres[speeds.argmin()])]


def _busiest_junctions(scene: Scene) -> Array:
    """By the passes of the second lane that leaves them, so that a real fork comes first."""
    seen, forks = set(), []
    for lane in sorted(scene.lanes, key=lambda lane: -lane.passes):
        if lane.start in seen:
            forks.append(lane.points[0, :2])
        seen.add(lane.start)
    return np.reshape(forks, (-1, 2))


def _sharpest_turns(scene: Scene, span: float) -> Array:
    """The apexes on the longest lane, over the length of a close-up."""
    line = max((lane.points[:, :2] for lane in scene.lanes), key=len, default=np.empty((0, 2)))
    if len(line) < 3:
        return line
    ahead = int(
        np.clip(span / 2 / (lengths(np.diff(line, axis=0)).mean() or span), 1, len(line) // 3)
    )
    chords = directions(line[ahead:] - line[:-ahead])
    apexes = (line[: -2 * ahead] + 2 * line[ahead:-ahead] + line[2 * ahead :]) / 4
    return apexes[np.argsort(-lengths(chords[ahead:] - chords[:-ahead]))]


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
    for layer, rings in (("forbidden", scene.forbidden), ("support", scene.rings)):
        area = Path.make_compound_path(*(Path(ring, closed=True) for ring in rings))
        axes.add_artist(PathPatch(area, linewidth=0.6, **_AREAS[layer]))
    _dots(axes, model.trimmed, COLOURS["trimmed"], 2.4, 2)
    if across > _THIN * scene.width:
        _draw_lanes_by_speed(axes, scene, colours, across)
        return
    lines = [lane.points[:, :2] for lane in scene.lanes]
    style: Any = {"colors": COLOURS["lanes"], "linewidths": scene.thicknesses, "zorder": 2.5}
    axes.add_collection(LineCollection(lines, **style))
    _dots(axes, scene.junctions, COLOURS["lanes"], 2.5, 2.5)
    rows = np.flatnonzero((np.abs(model.centres[:, :2] - centre) < sides / 2).all(axis=1))
    if across < _NARROW * scene.width:
        seen = model.centres[rows]
        _dots(axes, seen[one_in_each_cell(seen, across / _DOTS_ACROSS)], COLOURS["samples"], 1.4, 2)
    _draw_arrows(axes, *scene.field(across / arrows_across, rows), colours, across / arrows_across)


def _draw_lanes_by_speed(axes: Any, scene: Scene, colours: Any, across: float) -> None:
    """Arrows go to the right of a lane, so a two-way road has them on both sides."""
    if not scene.lanes:
        return
    order = np.argsort(scene.thicknesses, kind="stable")  # the busiest is drawn last
    lanes = [scene.lanes[number] for number in order]
    starts = np.vstack([lane.points[:-1, :2] for lane in lanes])
    ends = np.vstack([lane.points[1:, :2] for lane in lanes])
    speeds = np.concatenate([(lane.speeds[:-1] + lane.speeds[1:]) / 2 for lane in lanes])
    thicknesses = np.repeat(scene.thicknesses[order], [len(lane.points) - 1 for lane in lanes])
    style: Any = {"linewidths": _LANE_WIDTH * thicknesses, "capstyle": "round", "zorder": 3}
    steps = LineCollection(
        [*np.stack([starts, ends], axis=1)], colors=colours.to_rgba(speeds), **style
    )
    axes.add_collection(steps).set_rasterized(True)

    middles, headings = (starts + ends) / 2, directions(ends - starts)
    rows = _arrow_places(middles, headings, across / _LANE_ARROWS_ACROSS)
    beside = middles[rows] + headings[rows] @ [[0, -1], [1, 0]] * across * _ARROW_OFFSET
    velocities = headings[rows] * speeds[rows, None]
    _draw_arrows(axes, beside, velocities, colours, across * _ARROW_LENGTH)


def _arrow_places(points: Array, headings: Array, spacing: float) -> Array:
    """Rows that lie `spacing` apart, unless they head different ways; the later ones first."""
    tree, free, rows = kd_tree(points), np.ones(len(points), bool), []
    for row in reversed(range(len(points))):
        if free[row]:
            rows.append(row)
            near = np.array(tree.query_ball_point(points[row], spacing))
            free[near[headings[near] @ headings[row] > _SAME_WAY]] = False
    return np.array(rows)


def _draw_arrows(axes: Any, x: Array, v: Array, colours: Any, length: float) -> None:
    if len(x):
        steps, shades = 0.9 * length * directions(v[:, :2]), colours.to_rgba(lengths(v))
        axes.quiver(*x.T, *steps.T, color=shades, width=0.019, zorder=3, **_ARROWS)


def _dots(axes: Any, points: Array, colour: str, size: float, layer: float) -> None:
    style: Any = {"markersize": size, "markeredgewidth": 0, "zorder": layer, "rasterized": True}
    axes.plot(*points[:, :2].T, "o", color=colour, **style)
