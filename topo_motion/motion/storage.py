"""What a model file holds. docs/model-file.md describes each field."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import fields
from typing import Any, NamedTuple

import numpy as np

from topo_motion import __version__
from topo_motion.arrays import Array
from topo_motion.files import PathLike
from topo_motion.motion import format1
from topo_motion.motion.archive import Content, read_archive, write_archive
from topo_motion.motion.centres import Centres
from topo_motion.motion.doubts import Doubt
from topo_motion.motion.fit import Fit
from topo_motion.motion.settings import Settings
from topo_motion.motion.summary import Summary
from topo_motion.topology.forbidden import Forbidden
from topo_motion.topology.intervals import Barcode

_CENTRES = [field.name for field in fields(Centres)]
_JUDGEMENTS = ("trimmed_share", "passes", "held_out_coverage")


class Stored(NamedTuple):
    summary: Summary
    settings: Settings
    fit: Fit
    velocity_scale: float
    forbidden: Forbidden | None


def save(path: PathLike, stored: Stored) -> None:
    fit, forbidden = stored.fit, stored.forbidden or Forbidden()
    header, arrays = stored.summary.to_archive()
    header |= {
        "written_by": __version__,
        "velocity_scale": stored.velocity_scale,
        "settings": stored.settings.to_dict(),
        "interval": [fit.interval[0], finite_or_none(fit.interval[1])],
        "barcode": {
            "dimensions": len(fit.barcode),
            "error": fit.barcode.error,
            "max_radius": finite_or_none(fit.barcode.max_radius),
        },
        "doubts": [doubt._asdict() for doubt in fit.doubts],
    }
    header |= {
        n: getattr(fit, n)
        for n in ("bandwidth", "betti", "level", "reason", "typical_speed", *_JUDGEMENTS)
    }
    arrays |= {name: getattr(fit.centres, name) for name in _CENTRES}
    arrays |= {f"bars{dimension}": bars for dimension, bars in enumerate(fit.barcode)}
    arrays |= {"forbidden_segments": forbidden.segments, "forbidden_radii": forbidden.radii}
    write_archive(path, "model", header, arrays | {"trimmed": fit.trimmed})


def load(path: PathLike, make: Callable[..., Content]) -> Content:
    return read_archive(path, "model", lambda header, arrays: make(*_stored(header, arrays)))


def finite_or_none(value: float) -> float | None:
    """JSON has no infinity."""
    return float(value) if math.isfinite(value) else None


def _stored(header: dict[str, Any], arrays: dict[str, Array]) -> Stored:
    summary = Summary.from_archive(header, arrays)
    if header["version"] == 1:
        header, arrays = format1.as_format2(header, arrays)
    code, (low, high) = header["barcode"], header["interval"]
    bars = (arrays[f"bars{dimension}"].reshape(-1, 2) for dimension in range(code["dimensions"]))
    fit = Fit(
        _checked_centres(arrays, summary.dimension),
        header["bandwidth"],
        tuple(header["betti"]),
        (low, high or math.inf),
        Barcode(bars, code["error"], code["max_radius"] or math.inf),
        header["reason"],
        header["typical_speed"],
        arrays["trimmed"],
        level=header["level"],
        doubts=tuple(
            Doubt(d["text"], d["position"] and tuple(d["position"])) for d in header["doubts"]
        ),
        **{name: header[name] for name in _JUDGEMENTS},
    )
    radii = arrays["forbidden_radii"].ravel()
    forbidden = None
    if len(radii):
        forbidden = Forbidden(arrays["forbidden_segments"].reshape(len(radii), 2, -1), radii)
    return Stored(summary, Settings(**header["settings"]), fit, header["velocity_scale"], forbidden)


def _checked_centres(arrays: dict[str, Array], k: int) -> Centres:
    """Compiled loops trust these arrays, so a ValueError refuses bad ones."""
    count = len(arrays["radii"])
    shapes = (count, k), (count, k), (count,), (count,), (count, k, k)
    columns = [
        np.array(arrays[name], np.float64, order="C").reshape(shape)
        for name, shape in zip(_CENTRES, shapes, strict=True)
    ]
    centres = Centres(*columns)
    finite = all(np.isfinite(column).all() for column in columns)
    if not (finite and centres.radii.min() > 0 and centres.seconds.min() > 0):
        raise ValueError("not a table of centres")
    return centres
