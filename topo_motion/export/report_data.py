"""What the report's scripts draw: numbers and our own labels, and none of the user's text."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.polynomial.polynomial import polyvander2d
from PIL.ImageColor import getrgb

from topo_motion.arrays import Array, lengths
from topo_motion.export.scene import COLOURS, RAMP, Scene, visible_bars
from topo_motion.export.trajectories import decimals
from topo_motion.model.motion_model import MotionModel

_MAX_POINTS = 100_000  # of a layer; a browser redraws these within a frame or two
_SAMPLE_SPACING = 0.5  # radii; the speed hardly changes over this
_HEADING_SECTORS = 4  # thinning keeps a sample of each, so that a two-way road stays two-way
_MARGIN = 0.04  # of the map's size, round the driving
_SHADES = 32  # of speed
_EARTH_DEGREE = 5  # of the polynomials; they err by millimetres over hundreds of kilometres


def chart_data(scene: Scene) -> dict[str, Any]:
    """Positions are relative to `origin`, which keeps them short."""
    model = scene.model
    digits = max(decimals(model) - 2, 0)  # a thousandth of the radius
    low, high = scene.bounds
    origin, half = np.round((low + high) / 2, digits), (high - low) / 2
    half += _MARGIN * 2 * half.max()

    def relative(points: Array) -> Array:
        return np.round(points[:, :2] - origin, digits)

    def lines(each: list[Array]) -> list[list[float]]:
        return [relative(line).ravel().tolist() for line in each]

    def columns(points: Array) -> dict[str, list[float]]:
        return dict(zip("xy", relative(points).T.tolist(), strict=True))

    rows = _thinned(model.centres, _headings(model.velocities), model.bandwidth)
    flow = model.velocity(model.centres[rows], headings=model.velocities[rows])
    trimmed = model.trimmed[_thinned(model.trimmed, np.zeros(len(model.trimmed)), model.bandwidth)]
    bars, radii = visible_bars(model.barcode, model)
    return {
        "colours": COLOURS,
        "ramp": _shades(),
        "origin": origin.tolist(),
        "bounds": [(-half).tolist(), half.tolist()],
        "decimals": max(digits - 1, 2),
        "earth": model.projection and _earth(model, origin, 2 * half.max()),
        "rings": lines(scene.rings),
        "forbidden": lines(scene.forbidden),
        "lanes": {
            "lines": lines([lane.points for lane in scene.lanes]),
            "passes": [lane.passes for lane in scene.lanes],
            "thicknesses": _three_figures(scene.thicknesses),
        },
        "junctions": columns(scene.junctions),
        "trimmed": columns(trimmed),
        "samples": {
            **columns(model.centres[rows]),
            "radius": _three_figures(model.radii[rows]),
            "speed": _three_figures(lengths(flow)),
            "heading": np.round(_headings(flow)).astype(int).tolist(),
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


def _headings(velocities: Array) -> Array:
    return np.degrees(np.arctan2(velocities[:, 1], velocities[:, 0]))


def _thinned(points: Array, headings: Array, radius: float) -> Array:
    """The rows of one point for each square of a lattice and sector of heading."""
    sectors = np.round(headings / 360 * _HEADING_SECTORS) % _HEADING_SECTORS
    rows, size = np.arange(len(points)), _SAMPLE_SPACING * radius
    while True:
        x, y = np.floor(points[rows, :2] / size).T
        rows = rows[np.unique(x + 1j * (y + sectors[rows] / _HEADING_SECTORS), True)[1]]
        if len(rows) <= _MAX_POINTS:
            return rows
        size *= max(np.sqrt(len(rows) / _MAX_POINTS), 1.25)


def _three_figures(values: Array) -> list[float]:
    return [float(f"{value:.3g}") for value in values.tolist()]


def _shades() -> list[str]:
    steps = np.linspace(0, len(RAMP) - 1, _SHADES)
    channels = np.array([getrgb(colour) for colour in RAMP]).T
    shades = np.column_stack([np.interp(steps, range(len(RAMP)), each) for each in channels])
    return ["#" + bytes(shade.tolist()).hex() for shade in shades.astype(int)]


def _earth(model: MotionModel, origin: Array, reach: float) -> dict[str, Any]:
    """The Earth's normal as polynomials in x and y over `reach`, which serve any projection.

    Unlike latitude and longitude, the normal is smooth at 180° and at the poles.
    """
    axis = np.linspace(-1, 1, 2 * _EARTH_DEGREE)
    u, v = (each.ravel() for each in np.meshgrid(axis, axis))
    lat, lon = np.radians(model.to_geodetic(origin + reach * np.column_stack([u, v]))).T
    normals = np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])
    terms = np.linalg.lstsq(polyvander2d(u, v, [_EARTH_DEGREE] * 2), normals, rcond=None)[0]
    return {"reach": reach, "normal": terms.T.reshape(3, -1, _EARTH_DEGREE + 1).tolist()}
