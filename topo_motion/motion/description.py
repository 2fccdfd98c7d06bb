"""A model's account of itself, as data and in words."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from topo_motion.arrays import metres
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
    sources, (low, high), distance = facts["sources"], facts["interval"], facts["distance"]
    driven = f"{distance / 1000:,.1f} km" if distance >= 1000 else f"{metres(distance)}"
    dropped = [f"{count:,} {reason}" for reason, count in facts["dropped"].items()]
    components, loops = facts["betti"][:2]
    speed, trimmed = facts["typical_speed"], facts["trimmed_share"]
    lines = {
        "Read": ", ".join(sources[:3]) + (" and others" if len(sources) > 3 else ""),
        "Note": "; ".join(facts["notes"]),
        "Used": f"{facts['fixes']:,} fixes over {driven}, typically at {speed:.3g} m/s",
        "Dropped": ", ".join(dropped) or "nothing",
        "Gaps": facts["gaps"] and f"{facts['gaps']:,}, left open",
        "Trimmed": trimmed and f"{trimmed:.2%} of the distance, with under {facts['level']} passes",
        "Shape": f"{_count(components, 'component')} with {_count(loops, 'loop')}",
        "Interval": f"{metres(low)} to {metres(high)}" if high else f"from {metres(low)} upwards",
        "Bandwidth": f"{metres(facts['bandwidth'])}. {facts['reason']}",
        "Frame": _frame(facts),
    }
    return "\n".join(f"{name:<10} {text}" for name, text in lines.items() if text)


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def _frame(facts: dict[str, Any]) -> str:
    if projection := facts["projection"]:
        lat, lon = projection["datum"][:2]
        return f"{facts['dimension']}-D, {projection['crs']} with its datum at {lat:.7f}, {lon:.7f}"
    return f"{facts['dimension']}-D, metres in {facts['frame_id'] or 'the frame of the log'}"
