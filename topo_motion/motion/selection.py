"""The level and the radius, chosen together by the stability of the barcode."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from topo_motion.arrays import Array
from topo_motion.errors import LearningError
from topo_motion.motion.cells import Cells
from topo_motion.motion.scale import Scale
from topo_motion.motion.settings import Settings
from topo_motion.motion.trimming import Levels
from topo_motion.topology.barcodes import barcode
from topo_motion.topology.intervals import (
    STABLE_RATIO,
    Barcode,
    Interval,
    Intervals,
    betti_at,
    constant_intervals,
    select,
)

if TYPE_CHECKING:
    from topo_motion.topology.forbidden import Forbidden

_FLICKER = 1.2  # a hole that closes within this ratio of its birth is a ripple in an edge
_CLEARLY_STABLE = 3.0
_MARGIN = 1.05  # above an interval's start, where holes are pinpricks and necks are points
_WIDEST = 2.0  # covers; a larger radius takes in ground that nobody drove on
_WIDEST_ALONE = 4.0  # the cover of a single pass is only a guess


class Fit(NamedTuple):
    """What was chosen, and why."""

    kept: Array  # which cells shape the support
    level: int
    bandwidth: float
    interval: Interval
    barcode: Barcode
    reason: str


def choose(cells: Cells, scale: Scale, settings: Settings, forbidden: Forbidden | None) -> Fit:
    """Take the first level whose barcode has a stable interval at a tight radius."""
    levels, named = Levels(cells, scale), not isinstance(settings.bandwidth, str)
    refusal = None
    for level in levels.candidates():
        if (kept := levels.kept(level)) is None:
            continue
        centres = cells.positions[kept]
        reach = settings.bandwidth if named else scale.cover
        bars = _barcode(centres, reach)
        try:
            cap = forbidden.cap(centres) if forbidden else math.inf
            if named:
                return Fit(kept, level, *_obey(bars, settings, cap))
            return Fit(kept, level, *_derive(bars, scale, settings, cap, centres))
        except LearningError as error:
            refusal = refusal or error
    assert refusal is not None
    raise refusal


def _barcode(centres: Array, reach: float) -> Barcode:
    if centres.shape[1] <= 2:
        return barcode(centres, "balls", max_dimension=1)
    return barcode(centres, "rips", max_radius=2 * _CLEARLY_STABLE * reach, max_dimension=1)


def _obey(bars: Barcode, settings: Settings, cap: float) -> tuple[float, Interval, Barcode, str]:
    radius, betti = settings.bandwidth, betti_at(bars, settings.bandwidth)
    if radius > cap:
        raise LearningError(
            f"a bandwidth of {radius:.4g} m reaches into a forbidden region; name {cap:.4g} m or less"
        )
    intervals = constant_intervals(bars)
    holding = intervals[(intervals.low < radius) & (radius <= intervals.high)]
    interval = holding[0] if len(holding) else Interval(radius, radius, betti)
    reason = f"The bandwidth of {radius:.3g} m was named, not derived."
    if settings.betti and not settings.betti.admits(betti):
        reason += f" It does not give the Betti numbers {settings.betti} that were asked for."
    return radius, interval, bars, reason


def _derive(
    bars: Barcode, scale: Scale, settings: Settings, cap: float, centres: Array
) -> tuple[float, Interval, Barcode, str]:
    lasting = [bars[0], bars[1][bars[1][:, 1] > _FLICKER * bars[1][:, 0]]]
    phases = constant_intervals(Barcode(lasting, bars.error, bars.max_radius))
    least = min(scale.cover, cap / _MARGIN)
    widest = scale.cover * (_WIDEST if scale.passes > 3.5 else _WIDEST_ALONE)
    phase = _stable_phase(phases, least, min(widest, cap), settings)
    if phase is None:
        raise LearningError(_refusal(phases, scale, settings, widest, cap))

    # Ripples come and go within the phase; the interval is a stretch that is free of them.
    exact = constant_intervals(bars)
    exact = exact[(exact.betti == phase.betti).all(axis=1) & (exact.low >= phase.low)]
    exact = exact[(exact.high > least) & (exact.low < min(phase.high, cap))]
    roomy = exact[exact.high > _MARGIN * np.maximum(_MARGIN * exact.low, least)]
    if not len(exact) or (interval := (roomy or exact)[0]).low > _FLICKER * widest:
        raise LearningError(_refusal(phases, scale, settings, widest, cap))
    interval = interval._replace(high=min(interval.high, cap))
    stable = f"the Betti numbers stay {phase.betti} from {phase.low:.3g} m {_up_to(phase.high)}"
    if settings.bandwidth != "auto":
        extent = _CLEARLY_STABLE * scale.cover
        radius = select(interval, settings.bandwidth, len(centres), centres.shape[1], extent)
        return radius, interval, bars, f"The {settings.bandwidth} selector chose it; {stable}."
    radius = max(_MARGIN * interval.low, least)
    radius = radius if radius < interval.high else (interval.low + interval.high) / 2
    need = (
        f"A radius of {scale.cover:.3g} m is likely to cover a new pass, going by the gaps "
        f"between about {scale.passes:.0f} passes"
        if scale.passes > 1
        else f"With one pass, its speed, size and noise suggest a radius of {scale.cover:.3g} m"
    )
    limit = f", as far as a forbidden region {cap:.3g} m away allows" if cap < scale.cover else ""
    return (
        radius,
        interval,
        bars,
        f"{need}, and {stable}. {radius:.3g} m is the least that meets both{limit}.",
    )


def _stable_phase(
    phases: Intervals, least: float, widest: float, settings: Settings
) -> Interval | None:
    """The first clearly stable phase that starts early enough, or else the most stable one."""
    met = settings.betti.admits(phases.betti.T) if settings.betti else True
    phases = phases[(phases.low < widest) & met]
    ratios = phases.high / np.maximum(phases.low, least)
    if not len(phases) or ratios.max() < (_FLICKER if settings.betti else STABLE_RATIO):
        return None
    return phases[int(np.minimum(ratios, _CLEARLY_STABLE).argmax())]


def _up_to(high: float) -> str:
    return f"to {high:.3g} m" if high < math.inf else "upwards"


def _refusal(phases: Intervals, scale: Scale, settings: Settings, widest: float, cap: float) -> str:
    stable = phases[phases.high > STABLE_RATIO * np.maximum(phases.low, scale.cover)]
    shown = (
        f"the first stable Betti numbers are {stable[0].betti}, from {stable[0].low:.3g} m "
        f"{_up_to(stable[0].high)}"
        if len(stable)
        else "the Betti numbers never settle"
    )
    if cap < widest and _stable_phase(phases, scale.cover, widest, settings):
        return (
            f"a forbidden region lies {cap:.3g} m from the driving, too near for a sound support: "
            f"{shown}; check that the region and the recording share a frame, or shrink the region"
        )
    if settings.betti and _stable_phase(phases, scale.cover, widest, settings.changed(betti=None)):
        met = phases[settings.betti.admits(phases.betti.T) & (phases.high > scale.cover)]
        cost = (
            f"are met only from {met[0].low:.3g} m, by swallowing ground that nobody drove on"
            if len(met) and met[0].low >= widest
            else "are not stable at any radius that covers the passes"
        )
        return (
            f"the Betti numbers {settings.betti} {cost}; {shown}: ask for those, or leave betti out"
        )
    return (
        f"no stable, tight support exists: in the barcode {shown}, while the passes allow at most "
        f"{widest:.3g} m; the laps may be displaced by poor GPS, so look at the recording, use a "
        "better one, or name a bandwidth"
    )
