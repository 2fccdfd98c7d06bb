"""One HTML page about a model, which opens with no network."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable
from html import escape
from importlib.resources import files
from string import Template
from typing import Any

from topo_motion import __version__
from topo_motion.arrays import metres
from topo_motion.export.outputs import MARK, exporting
from topo_motion.export.report_data import chart_data
from topo_motion.export.scene import (
    COLOURS,
    LABELS,
    RAMP,
    Scene,
    axis_names,
    headline,
    interval_label,
    radius_label,
)
from topo_motion.files import PathLike
from topo_motion.model.description import drops_in_words, labelled
from topo_motion.model.motion_model import MotionModel

_SCRIPTS = ("report_chart.js", "report_map.js", "report_barcode.js")
_OPEN_DOUBTS = 3  # that fit on a phone's first screen; the rest are folded away


def write_report(model: MotionModel, path: PathLike, title: str = "Motion model") -> None:
    """How far to trust the model, its map, why that radius, and what was read."""
    scene, facts, assets = Scene.of(model), model.info(), files("topo_motion.export")
    data = chart_data(scene)
    lines = labelled(facts | {"doubts": []})  # the doubts are at the top already
    summary = [(label, text) for label, text in lines.items() if text]
    trusted = facts["held_out_coverage"] is not None and not facts["doubts"]
    page = Template((assets / "report.html").read_text("utf-8")).substitute(
        mark=f"{MARK} {__version__}",
        title=escape(title),
        headline=escape(f"The driving forms {headline(model)}."),
        trust="trusted" if trusted else "doubtful",
        verdict=_verdict(facts),
        evidence=_definitions(_evidence(facts)),
        doubts=_doubts(facts["doubts"], data["origin"]),
        layers=_map_legend(scene),
        axes=" and ".join(axis_names(model.projection)),
        reason=escape(model.reason),
        bars=_barcode_legend(model, data["bars"]),
        betti=model.betti,
        facts=_definitions(summary),
        data=json.dumps(data, separators=(",", ":"), allow_nan=False),
        script="".join((assets / name).read_text("utf-8") for name in _SCRIPTS),
    )
    with exporting(path) as stream:
        stream.write(page.encode(errors="replace"))


def _verdict(facts: dict[str, Any]) -> str:
    if count := len(facts["doubts"]):
        return f"Check before use: {count:,} doubt{'s' if count > 1 else ''}"
    if facts["held_out_coverage"] is None:
        return "Not checked against new driving"
    return "The checks raised no doubt"


def _evidence(facts: dict[str, Any]) -> list[tuple[str, str]]:
    coverage, trimmed = facts["held_out_coverage"], facts["trimmed_share"]
    covered = "Not measured"
    if coverage is not None:
        share = math.floor(1000 * coverage) / 1000  # never rounded up to 100%
        covered = f"{share:.1%} of each pass lies in the area learned from the others"
    dropped = [f"Fixes: {drops_in_words(facts['dropped'])}"] if facts["dropped"] else []
    if trimmed:
        dropped.append(f"{trimmed:.2%} of the distance, as rarely driven")
    return [
        ("Passes", f"{facts['passes']:,.0f} at a typical place" if facts["passes"] else "Unknown"),
        ("Coverage", covered),
        ("Dropped", ". ".join(dropped) or "Nothing"),
    ]


def _doubts(doubts: list[dict[str, Any]], origin: list[float]) -> str:
    """A numbered list. One with a position has a button, from which the map takes its pin."""
    items = []
    for number, doubt in enumerate(doubts, 1):
        button = ""
        if doubt["position"] is not None:
            point = [value - zero for value, zero in zip(doubt["position"], origin, strict=False)]
            button = f' <button value="{number}" data-point="{point}">Show on the map</button>'
        items.append(f'<li value="{number}">{escape(doubt["text"])}.{button}</li>\n')
    first, rest = "".join(items[:_OPEN_DOUBTS]), "".join(items[_OPEN_DOUBTS:])
    more = (
        f"<details><summary>{len(items) - _OPEN_DOUBTS:,} more</summary><ol>{rest}</ol></details>"
    )
    return (first and f"<ol>{first}</ol>") + (rest and more)


def _definitions(rows: Iterable[tuple[str, str]]) -> str:
    return "\n".join(f"<dt>{escape(a)}</dt><dd>{escape(b)}</dd>" for a, b in rows)


def _map_legend(scene: Scene) -> str:
    slow, fast = (metres(speed).removesuffix(" m") for speed in scene.speeds)
    ramp = f'<i class="ramp" style="background:linear-gradient(90deg,{",".join(RAMP)})"></i>'
    return "\n".join(
        f'<label><input type="checkbox" name="{layer}" checked>'
        + (f"speed, {slow} {ramp} {fast} m/s" if layer == "flow" else _key(layer, LABELS[layer]))
        + "</label>"
        for layer in scene.layers
    )


def _barcode_legend(model: MotionModel, bars: list[dict[str, Any]]) -> str:
    labels = {each["name"]: each["label"] for each in bars}
    labels |= {"interval": interval_label(model), "radius": radius_label(model)}
    return "\n".join(f"<span>{_key(name, label)}</span>" for name, label in labels.items())


def _key(name: str, label: str) -> str:
    return f'<i style="background:{COLOURS[name]}"></i>{label}'
