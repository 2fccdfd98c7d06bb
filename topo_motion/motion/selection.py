"""The level and the radius, chosen together by the stability of the barcode."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from topo_motion.arrays import Array
from topo_motion.errors import LearningError
from topo_motion.motion.cells import Cells
from topo_motion.motion.ripples import plug_ripples, without_ripples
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
from topo_motion.topology.priors import Prior

if TYPE_CHECKING:
    from topo_motion.topology.forbidden import Forbidden

_CLEARLY_STABLE = 3.0
_BARELY_STABLE = 1.15  # enough where a prior, or the lack of other passes, leaves no doubt
_MARGIN = 1.05  # from an interval's ends, where holes are pinpricks and necks are points
_WIDEST = 2.0  # covers; a larger radius takes in ground that nobody drove on
_WIDEST_ALONE = 3.5  # the cover of a single pass is only a guess
_CLOSE = 1.4  # covers; a level that needs more makes way for one that does not


class Fit(NamedTuple):
    """What was chosen, and why."""

    kept: Array  # which cells shape the support
    plugs: Cells  # further centres, which close its pinholes
    level: int
    bandwidth: float
    interval: Interval
    barcode: Barcode
    reason: str


def choose(cells: Cells, scale: Scale, settings: Settings, forbidden: Forbidden | None) -> Fit:
    """Take the first level whose barcode is stable close to the cover, or else the first stable."""
    levels, named = Levels(cells, scale), not isinstance(settings.bandwidth, str)
    fits, refusals = [], []
    for level in levels.candidates():
        if (fits and level == 1) or (kept := levels.kept(level)) is None:
            continue
        shaping = cells[kept]
        bars = _barcode(shaping.positions, settings.bandwidth if named else scale.cover)
        try:
            cap = forbidden.cap(shaping.positions) if forbidden else math.inf
            if named:
                return Fit(kept, shaping[:0], level, *_obey(bars, settings, cap))
            derived = _derive(without_ripples(bars), scale, settings, cap, shaping.positions)
            fits.append(_plugged(Fit(kept, shaping[:0], level, *derived), shaping, bars, forbidden))
        except LearningError as refusal:
            refusals.append(refusal)
        if fits and fits[-1].interval.low < _CLOSE * scale.cover:
            return fits[-1]
    if not fits:
        raise refusals[0]
    return fits[0]


def _plugged(fit: Fit, cells: Cells, bars: Barcode, forbidden: Forbidden | None) -> Fit:
    """`fit` with its pinholes closed or, where they cannot be, counted."""
    exact = betti_at(bars, fit.bandwidth)
    if exact == fit.interval.betti or cells.dimension != 2:
        return fit
    plugs, loops = plug_ripples(cells, fit.bandwidth, fit.interval.betti[1])
    if forbidden and (forbidden.distance(plugs.positions) < fit.bandwidth).any():
        plugs, loops = fit.plugs, exact[1]
    return fit._replace(plugs=plugs, interval=fit.interval._replace(betti=(exact[0], loops)))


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


class _Candidates(NamedTuple):
    """The intervals that reach past the least radius, the radius for each, and its stability."""

    intervals: Intervals
    radii: Array
    #: The factor by which the radius can grow before a component or loop of the support is lost.
    stability: Array

    @classmethod
    def of(cls, bars: Barcode, least: float) -> _Candidates:
        intervals = constant_intervals(bars)
        radii = np.maximum(_MARGIN * intervals.low, least)
        roomy = intervals.high > _MARGIN * radii
        births, deaths = np.concatenate([b[b[:, 1] > least] for b in bars]).T
        alive = ((births < radius) & (radius <= deaths) for radius in radii[roomy])
        lost = np.array([deaths[mask].min(initial=bars.max_radius) for mask in alive])
        return cls(intervals[roomy], radii[roomy], lost / radii[roomy])

    def best(self, prior: Prior | None, widest: float, enough: float) -> int | None:
        """The first that is clearly stable, or else the most stable, if that is `enough`."""
        met = (self.radii <= widest) & (prior.admits(self.intervals.betti.T) if prior else True)
        # A lap whose ends all but meet is a loop, however stable the open path was before.
        ceiling = _CLEARLY_STABLE - 0.01 * (self.intervals.betti[:, 1] == 0)
        score = np.minimum(self.stability, ceiling) * met
        return int(score.argmax()) if score.max(initial=0) >= enough else None


def _derive(
    bars: Barcode, scale: Scale, settings: Settings, cap: float, centres: Array
) -> tuple[float, Interval, Barcode, str]:
    widest = scale.cover * (_WIDEST if scale.passes > 1 else _WIDEST_ALONE)
    lone = scale.passes == 1 and not scale.tangled
    enough = _BARELY_STABLE if lone or (settings.betti and not scale.tangled) else STABLE_RATIO
    candidates = _Candidates.of(bars, min(scale.cover, cap * (1 - 1e-6)))
    best = candidates.best(settings.betti, min(widest, cap), enough)
    if best is None:
        raise LearningError(_refusal(bars, scale, settings.betti, widest, cap, enough))

    interval, radius = candidates.intervals[best], float(candidates.radii[best])
    lasts = radius * candidates.stability[best]
    stable = f"the Betti numbers are {interval.betti} from {interval.low:.3g} m, and " + (
        f"none of these features closes below {lasts:.3g} m" if lasts < math.inf else "stay so"
    )
    if cap < interval.high:
        interval = interval._replace(high=cap)
        stable += f"; a forbidden region lies {cap:.3g} m away"
    if settings.bandwidth != "auto":
        extent = _CLEARLY_STABLE * scale.cover
        radius = select(interval, settings.bandwidth, len(centres), centres.shape[1], extent)
        return radius, interval, bars, f"The {settings.bandwidth} selector chose it: {stable}."
    need = (
        f"Going by the gaps between about {scale.passes:.0f} passes, {scale.cover:.3g} m covers a "
        "new one"
        if scale.passes > 1
        else f"The speed, size and noise of the single pass call for {scale.cover:.3g} m"
    )
    return radius, interval, bars, f"{need}; {stable}."


def _refusal(
    bars: Barcode, scale: Scale, prior: Prior | None, widest: float, cap: float, enough: float
) -> str:
    candidates = _Candidates.of(bars, scale.cover)
    inferred = candidates.best(None, widest, STABLE_RATIO)
    stable = candidates.intervals[candidates.stability >= STABLE_RATIO]
    shown = "the Betti numbers never settle"
    if len(stable):
        first = stable[0] if inferred is None else candidates.intervals[inferred]
        shown = f"the first stable Betti numbers are {first.betti}, from {first.low:.3g} m"
    if candidates.best(prior, widest, enough) is not None:
        return (
            f"a forbidden region lies {cap:.3g} m from the driving, too near for a sound support, "
            f"as {shown}; check that the two share a frame, or shrink the region"
        )
    if prior and inferred is not None:
        later = candidates.best(prior, math.inf, 1.0)
        why = (
            "are not met at any radius that covers the passes"
            if later is None
            else f"are met only from {candidates.intervals[later].low:.3g} m, by swallowing ground "
            "that nobody drove on"
        )
        return f"the Betti numbers {prior} {why}; {shown}: ask for those, or leave betti out"
    return (
        f"no stable, tight support exists: in the barcode {shown}, but a tight one has a radius "
        f"under {widest:.3g} m; the laps may be displaced by poor GPS, so look at them with "
        "`topo-motion plot`, use a better recording, or name a bandwidth"
    )
