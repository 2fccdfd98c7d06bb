"""One HTML page about a model, which opens with no network."""

from __future__ import annotations

import json
from html import escape
from importlib.resources import files
from string import Template
from typing import Any

import numpy as np

from topo_motion import __version__
from topo_motion.arrays import Array, lengths
from topo_motion.export.outputs import MARK, exporting
from topo_motion.export.scene import (
    COLOURS,
    RAMP,
    Scene,
    axis_names,
    headline,
    one_in_each_cell,
    visible_bars,
)
from topo_motion.export.trajectories import decimals
from topo_motion.files import PathLike
from topo_motion.motion.model import MotionModel

_MOST_POINTS = 150_000  # of each layer
_NAME_WIDTH = 11  # of the first column of `describe`


def write_report(model: MotionModel, path: PathLike, title: str = "Motion model") -> None:
    """The map, the barcode, why that radius, and what was read."""
    from plotly.offline import get_plotlyjs

    lines = model.describe().splitlines()
    rows = [(escape(line[:_NAME_WIDTH].strip()), escape(line[_NAME_WIDTH:])) for line in lines]
    assets = files("topo_motion.export")
    page = Template((assets / "report.html").read_text("utf-8")).substitute(
        mark=f"{MARK} {__version__}",
        title=escape(title),
        headline=escape(headline(model)),
        reason=escape(model.reason),
        facts="\n".join(f"<dt>{a}</dt><dd>{b}</dd>" for a, b in rows if a != "Bandwidth"),
        data=json.dumps(_data(model), separators=(",", ":"), allow_nan=False),
        plotly=get_plotlyjs(),
        script=(assets / "report.js").read_text("utf-8"),
    )
    with exporting(path) as stream:
        stream.write(page.encode(errors="replace"))


def _data(model: MotionModel) -> dict[str, Any]:
    """Numbers and our own labels: none of the user's text reaches the script."""
    scene = Scene.of(model)
    places = max(decimals(model) - 2, 0)

    def layer(points: Array) -> dict[str, list]:
        return dict(zip("xy", np.round(points[:, :2].T, places).tolist(), strict=True))

    def thinned(points: Array) -> Array:
        size = model.bandwidth / 4
        while len(points) > _MOST_POINTS:
            points, size = points[one_in_each_cell(points, size)], 1.5 * size
        return points

    x, v = scene.field(0.75 * model.bandwidth)
    field = thinned(np.column_stack([x, v]))
    bars, radii = visible_bars(model.barcode, model)
    return {
        "colours": COLOURS,
        "ramp": [(step / (len(RAMP) - 1), colour) for step, colour in enumerate(RAMP)],
        "axes": axis_names(bool(model.projection)),
        "rings": [*map(layer, scene.rings)],
        "trajectories": [*map(layer, scene.trajectories)],
        "samples": layer(thinned(model.centres)),
        "trimmed": layer(thinned(model.trimmed)),
        "flow": layer(field)
        | {
            "speed": np.round(lengths(field[:, 2:]), places).tolist(),
            "bearing": np.round(np.degrees(np.arctan2(field[:, 2], field[:, 3]))).tolist(),
        },
        "speeds": scene.speeds,
        "bars": [
            {**each._asdict(), "rows": each.rows.tolist(), "spans": each.spans.tolist()}
            for each in bars
        ],
        "radii": radii,
        "interval": np.clip(model.interval, *radii).tolist(),
        "bandwidth": model.bandwidth,
    }
