"""A model's account of itself, as data and in words."""

from __future__ import annotations

from typing import Any

import numpy as np

from topo_motion.arrays import bounding_box, distance_in_words, shape_in_words
from topo_motion.motion.storage import Stored, finite_or_none

_LABEL_WIDTH = 11  # characters
_LISTED_SOURCES = 3


def info(model: Stored) -> dict[str, Any]:
    summary, fit, centres = model.summary, model.fit, model.fit.centres
    return {
        "betti": list(fit.betti),
        "bandwidth": fit.bandwidth,
        "radii": [float(centres.radii.min()), float(centres.radii.max())],
        "interval": [finite_or_none(end) for end in fit.interval],
        "reason": fit.reason,
        "level": fit.level,
        "trimmed_share": fit.trimmed_share,
        "passes": fit.passes,
        "held_out_coverage": fit.held_out_coverage,
        "doubts": [{"text": text, "position": at and list(at)} for text, at in fit.doubts],
        "dimension": summary.dimension,
        "centres": len(centres),
        "bounds": [corner.tolist() for corner in bounding_box(centres.positions)],
        "typical_speed": fit.typical_speed,
        "velocity_scale": model.velocity_scale,
        "projection": summary.projection and summary.projection.to_dict(),
        "frame_id": summary.frame_id,
        "sources": list(summary.sources),
        "fixes": summary.fixes,
        "distance": summary.distance,
        "dropped": dict(summary.dropped),
        "gaps": summary.gaps,
        "notes": list(summary.notes),
        "settings": model.settings.to_dict(),
    }


def in_words(facts: dict[str, Any]) -> str:
    return as_columns(labelled(facts))


def labelled(facts: dict[str, Any]) -> dict[str, Any]:
    """The text under each label; it is false where there is nothing to say."""
    sources, driven = facts["sources"], distance_in_words(facts["distance"])
    speed, trimmed, held = (
        facts["typical_speed"],
        facts["trimmed_share"],
        facts["held_out_coverage"],
    )
    others = " and others" if len(sources) > _LISTED_SOURCES else ""
    return {
        "Read": ", ".join(sources[:_LISTED_SOURCES]) + others,
        "Note": "; ".join(facts["notes"]),
        "Used": f"{facts['fixes']:,} fixes over {driven}, typically at {speed:.3g} m/s",
        "Dropped": drops_in_words(facts["dropped"]),
        "Gaps": facts["gaps"] and f"{facts['gaps']:,}, left open",
        "Trimmed": trimmed and f"{trimmed:.2%} of the distance, which too few passes took",
        "Shape": shape_in_words(facts["betti"]),
        "Bandwidth": facts["reason"],
        "Coverage": held is not None
        and f"{np.floor(1e3 * held) / 1e3:.1%} of a pass lies in what the other passes cover",
        "Doubts": "\n".join(map(_doubt, facts["doubts"])),
        "Frame": _frame(facts),
    }


def _doubt(doubt: dict[str, Any]) -> str:
    place = doubt["position"] and ", ".join(f"{coordinate:.2f}" for coordinate in doubt["position"])
    return f"at {place}: {doubt['text']}" if place else doubt["text"]


def as_columns(lines: dict[str, Any]) -> str:
    """Each name with its text beside it; a line with no text is left out."""
    rows = (f"{name:<{_LABEL_WIDTH}}{text}" for name, text in lines.items() if text)
    return "\n".join(row.replace("\n", "\n" + " " * _LABEL_WIDTH) for row in rows)


def drops_in_words(dropped: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {reason}" for reason, count in dropped.items()) or "nothing"


def _frame(facts: dict[str, Any]) -> str:
    if projection := facts["projection"]:
        lat, lon = projection["datum"][:2]
        if "placement" in projection:
            own = facts["frame_id"] or "the robot's frame"
            return f"{facts['dimension']}-D, metres in {own}, which lies at {lat:.7f}, {lon:.7f}"
        return f"{facts['dimension']}-D, {projection['crs']} with its datum at {lat:.7f}, {lon:.7f}"
    return f"{facts['dimension']}-D, metres in {facts['frame_id'] or 'the frame of the log'}"
