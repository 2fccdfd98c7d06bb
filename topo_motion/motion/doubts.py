"""What a user should know before trusting a model, and where."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from topo_motion.arrays import (
    Array,
    bounds_of,
    distance_in_words,
    dots,
    lengths,
    metres,
    ragged_range,
)
from topo_motion.motion.evidence import DAY, LOG
from topo_motion.motion.summary import Summary
from topo_motion.motion.survey import Survey

_LISTED = 3  # of each kind
_NOTABLE = 10.0  # seconds of driving; a briefer stray is ordinary
_EXPLAINED = 0.4  # of the squared offsets; a shift that explains less is not a constant one
_TURNING = 0.1  # the least share of the driving that must cross each axis to show a shift on it
_SHIFT = 1.0  # spreads across the way; a shift of twice this is worth naming
_SHIFT_SAMPLE = 100  # probes of each log that are looked at
_SHIFT_PROBES = 60  # fewer, about a minute of driving, drift together by chance


class Doubt(NamedTuple):
    text: str
    position: tuple[float, ...] | None = None


def doubt_at(text: str, position: Array) -> Doubt:
    return Doubt(text, tuple(position.tolist()))


def constant_shift(offsets: Array, headings: Array) -> Array | None:
    """The one shift that explains most of these offsets across the way, if there is one."""
    if len(offsets) < _SHIFT_PROBES:
        return None
    across = np.eye(offsets.shape[1]) - headings.T @ headings / len(headings)
    seen = offsets - dots(offsets, headings)[:, None] * headings
    shift = np.linalg.pinv(across, _TURNING) @ seen.mean(axis=0)
    left = seen - shift + (headings @ shift)[:, None] * headings
    return shift if np.sum(left**2) < (1 - _EXPLAINED) * np.sum(seen**2) else None


def shift_in_words(shift: Array) -> str:
    return f"{metres(float(np.linalg.norm(shift)))} ({', '.join(f'{v:+.3g}' for v in shift)})"


def shifted_logs(survey: Survey, summary: Summary) -> list[Doubt]:
    """Each day of a log that lies a constant way from the other logs and days."""
    probes, sections = survey.probes, survey.sections
    logs = summary.evidence.pieces[probes.pieces[probes.bounds[:-1]], LOG]
    logs = probes.each_run(logs + np.floor(probes.t[probes.bounds[:-1]] / DAY))
    spans = bounds_of(logs)
    if len(spans) < 3:
        return []
    sizes = np.minimum(np.diff(spans), _SHIFT_SAMPLE)
    span, place = ragged_range(sizes)
    rows = spans[span] + place * np.diff(spans)[span] // sizes[span]
    others = (sections.rows[rows] >= 0) & (logs[sections.rows[rows]] != logs[rows, None])
    counts, unit = others.sum(axis=1), survey.lane_unit[rows]
    means = np.einsum("ij,ijk->ik", others.astype(np.float32), sections.offsets[rows])
    # Only a log that is often outside the others' spread is worth fitting.
    apart, found = np.bincount(span, lengths(means) > _SHIFT * counts * unit) > sizes / 3, []
    for first, size in zip((np.cumsum(sizes) - sizes)[apart], sizes[apart], strict=True):
        own = first + np.flatnonzero(counts[first : first + size])
        # The median is not drawn off by another log that is itself shifted.
        beside = np.sort(
            np.where(others[own, :, None], sections.offsets[rows[own]], np.inf), axis=1
        )
        middle = beside[np.arange(len(own)), [counts[own] // 2, (counts[own] - 1) // 2]]
        shift = constant_shift(-middle.mean(axis=0), probes.headings[rows[own]])
        if shift is not None and np.linalg.norm(shift) > 2 * _SHIFT * np.median(unit[own]):
            found.append((spans[span[first] + 1] - rows[first], rows[own[0]], shift))
    if len(found) == len(spans) - 1:  # each is shifted from the others; the longest is the norm
        found = sorted(found, key=lambda each: each[0])[:-1]
    return [
        doubt_at(
            f"the log from {_moment(probes.t[row])} sits a constant {shift_in_words(shift)} from "
            "the other driving, as a receiver's or a map's offset would put it",
            probes.positions[row],
        )
        for _, row, shift in sorted(found, key=lambda each: -np.linalg.norm(each[2]))[:_LISTED]
    ]


def left_out(survey: Survey, strays: Array, summary: Summary) -> list[Doubt]:
    """The longest spells that cleaning dropped, and the longest strays."""
    probes, spans = survey.probes, bounds_of(2 * survey.probes.runs + strays)
    driven = np.add.reduceat(probes.steps * strays, spans[:-1])
    lasting = np.add.reduceat(probes.waits * (probes.steps > 0), spans[:-1]) * (driven > 0)
    longest = [span for span in np.argsort(-lasting)[:_LISTED] if lasting[span] > _NOTABLE]
    return [
        Doubt(
            f"a spell of {spell.end - spell.start:.3g} s from {_moment(spell.start)} was left out: "
            f"{spell.reason}",
            spell.position,
        )
        for spell in summary.spells[:_LISTED]
    ] + [
        doubt_at(
            f"a stretch of {distance_in_words(driven[span])} from {_moment(probes.t[spans[span]])} "
            "was left out, as too few others went that way; min_passes=1 keeps it",
            probes.positions[spans[span]],
        )
        for span in longest
    ]


def narrow_places(poles: Array | None) -> list[Doubt]:
    text = (
        "lanes nearly merge here, and the support was narrowed to keep the ground between them out"
    )
    return [] if poles is None else [doubt_at(text, pole) for pole in poles[:_LISTED]]


def _moment(seconds: float) -> str:
    """A date if the clock is one, which it is taken to be from 2001 to 2286."""
    if 1e9 < seconds < 1e10:
        return f"{np.datetime64(int(seconds), 's')} UTC".replace("T", " ", 1)
    return f"t = {seconds:,.0f} s"
