"""What a model file holds. docs/model-file.md describes each field."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from topo_motion import __version__
from topo_motion.arrays import Array
from topo_motion.files import PathLike
from topo_motion.motion.archive import Content, read_archive, write_archive
from topo_motion.motion.fitting.selection import Fit
from topo_motion.motion.pooling.cells import Cells
from topo_motion.motion.pooling.summary import Summary
from topo_motion.motion.settings import Settings
from topo_motion.topology.intervals import Barcode, Interval


def save(
    path: PathLike, summary: Summary, settings: Settings, fit: Fit, velocity_scale: float
) -> None:
    header = {
        "written_by": __version__,
        "bandwidth": fit.bandwidth,
        "velocity_scale": velocity_scale,
        "interval": [fit.interval.low, finite_or_none(fit.interval.high)],
        "betti": fit.interval.betti,
        "level": fit.level,
        "reason": fit.reason,
        "barcode": {
            "dimensions": len(fit.barcode),
            "error": fit.barcode.error,
            "max_radius": finite_or_none(fit.barcode.max_radius),
        },
        "settings": settings.to_dict(),
        "summary": summary.header(),
    }
    bars = {f"bars{dimension}": bars for dimension, bars in enumerate(fit.barcode)}
    cells = {"cells": summary.cells.table, "kept": fit.kept, "plugs": fit.plugs.table}
    write_archive(path, "model", header, cells | bars)


def load(path: PathLike, make: Callable[[Summary, Settings, Fit, float], Content]) -> Content:
    def build(header: dict[str, Any], arrays: dict[str, Array]) -> Content:
        code, (low, high) = header["barcode"], header["interval"]
        bars = (
            arrays[f"bars{dimension}"].reshape(-1, 2) for dimension in range(code["dimensions"])
        )
        summary = Summary.from_header(header["summary"], arrays["cells"])
        fit = Fit(
            arrays["kept"].astype(bool),
            Cells.checked(arrays["plugs"], summary.cells.size),
            header["level"],
            header["bandwidth"],
            Interval(low, high or math.inf, tuple(header["betti"])),
            Barcode(bars, code["error"], code["max_radius"] or math.inf),
            header["reason"],
        )
        return make(summary, Settings(**header["settings"]), fit, header["velocity_scale"])

    return read_archive(path, "model", build)


def finite_or_none(value: float) -> float | None:
    """JSON has no infinity."""
    return float(value) if math.isfinite(value) else None
