"""A model's account of itself, as data and in words."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from topo_motion.arrays import distance_in_words, metres
from topo_motion.motion.storage import finite_or_none

if TYPE_CHECKING:
    from topo_motion.motion.model import MotionModel


def info(model: MotionModel) -> dict[str, Any]:
    summary, driven = model.summary, model.summary.cells.metres
    return {
        "betti": list(model.betti),
        "bandwidth": model.bandwidth,
        "interval": [finite_or_none(end) for end in model.interval],
        "reason": model.reason,
        "level": model.fit.level,
        "trimmed_share": float(driven[~model.fit.kept].sum() / driven.sum()),
        "dimension": model.dimension,
        "centres": len(model.centres),
        "bounds": [model.centres.min(axis=0).tolist(), model.centres.max(axis=0).tolist()],
        "typical_speed": model.typical_speed,
        "velocity_scale": model.velocity_scale,
        "projection": model.projection and model.projection.to_dict(),
        "frame_id": model.frame_id,
        "sources": list(summary.sources),
        "fixes": summary.fixes,
        "distance": summary.distance,
        "dropped": dict(summary.dropped),
        "gaps": summary.gaps,
        "notes": list(summary.notes),
        "settings": model.settings.to_dict(),
    }


def in_words(facts: dict[str, Any]) -> str:
    sources, (low, high) = facts["sources"], facts["interval"]
    driven = distance_in_words(facts["distance"])
    speed, trimmed = facts["typical_speed"], facts["trimmed_share"]
    lines = {
        "Read": ", ".join(sources[:3]) + (" and others" if len(sources) > 3 else ""),
        "Note": "; ".join(facts["notes"]),
        "Used": f"{facts['fixes']:,} fixes over {driven}, typically at {speed:.3g} m/s",
        "Dropped": drops_in_words(facts["dropped"]),
        "Gaps": facts["gaps"] and f"{facts['gaps']:,}, left open",
        "Trimmed": trimmed and f"{trimmed:.2%} of the distance, with under {facts['level']} passes",
        "Shape": shape_in_words(facts["betti"]),
        "Interval": f"{metres(low)} to {metres(high)}" if high else f"from {metres(low)} upwards",
        "Bandwidth": f"{metres(facts['bandwidth'])}. {facts['reason']}",
        "Frame": _frame(facts),
    }
    return as_columns(lines)


def as_columns(lines: dict[str, Any]) -> str:
    """Each name with its text beside it; a line with no text is left out."""
    return "\n".join(f"{name:<10} {text}" for name, text in lines.items() if text)


def drops_in_words(dropped: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {reason}" for reason, count in dropped.items()) or "nothing"


def shape_in_words(betti: Sequence[int]) -> str:
    counts = zip(betti, ("component", "loop"), strict=False)
    return " with ".join(f"{count:,} {noun}{'' if count == 1 else 's'}" for count, noun in counts)


def _frame(facts: dict[str, Any]) -> str:
    if projection := facts["projection"]:
        lat, lon = projection["datum"][:2]
        return f"{facts['dimension']}-D, {projection['crs']} with its datum at {lat:.7f}, {lon:.7f}"
    return f"{facts['dimension']}-D, metres in {facts['frame_id'] or 'the frame of the log'}"
