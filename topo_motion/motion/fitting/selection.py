"""The level and the radius, chosen together by the stability of the barcode."""

from __future__ import annotations

import math
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from topo_motion.arrays import Array, metres
from topo_motion.errors import LearningError
from topo_motion.motion.fitting.ripples import fill_gaps, plug_ripples, without_ripples
from topo_motion.motion.fitting.trimming import Levels
from topo_motion.motion.pooling.cells import Cells
from topo_motion.motion.pooling.scale import Scale
from topo_motion.motion.settings import Settings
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

_MARGIN = 1.05  # from an interval's ends, where holes are pinpricks and necks are points
_CLOSE = 1.4  # covers; a level that needs more makes way for one that does not
_LOOSE, _THIN = 8.0, 0.03  # covers, and a share of the course's extent
_PLAIN = 10.0  # a stability that leaves no doubt of the shape
_FEW_PASSES = 3.5
_RIPS_REACH = 6.0  # covers; where the barcode is cut off in three dimensions and more


class _Demands(NamedTuple):
    """What a radius must meet. Stabilities are ratios of radii."""

    prior: Prior | None
    widest: float  # a larger radius takes in ground that nobody drove on
    enough: float  # the least stability
    ample: float  # the stability at which there is no need to look further

    @classmethod
    def of(cls, scale: Scale, prior: Prior | None) -> _Demands:
        # A prior, or the lack of other passes, leaves no doubt that the holes are real.
        sure = not scale.tangled and (prior or scale.passes == 1)
        # With few passes the cover is a guess, and the slivers between them can be far wider.
        widest, ample = (2.0, 1.6) if scale.passes > _FEW_PASSES else (3.5, 3.0)
        return cls(prior, widest * scale.cover, 1.15 if sure else STABLE_RATIO, ample)


class Fit(NamedTuple):
    """What was chosen, and why."""

    kept: Array  # which cells shape the support
    plugs: Cells  # further centres, which close its pinholes and chance gaps
    level: int
    bandwidth: float
    interval: Interval
    barcode: Barcode
    reason: str


def choose(cells: Cells, scale: Scale, settings: Settings, forbidden: Forbidden | None) -> Fit:
    """Take the first level whose barcode is stable close to the cover, or else the first stable."""
    levels, named = Levels(cells, scale), not isinstance(settings.bandwidth, str)
    fits: list[Fit] = []
    refusals = []
    for level in levels.candidates():
        if (fits and level == 1) or (kept := levels.kept(level)) is None:
            continue
        shaping = cells[kept]
        try:
            if named:
                obeyed = _obey(shaping.positions, settings, forbidden)
                return Fit(kept, shaping[:0], level, *obeyed)
            fits.append(_fit(shaping, kept, level, scale, settings, forbidden))
        except LearningError as refusal:
            refusals.append(refusal)
        if fits and fits[-1].interval.low < _CLOSE * scale.cover:
            return _tightened(fits[-1], cells, scale, settings, forbidden)
    if not fits and not (named or scale.loose or scale.tangled):
        # Precise lanes side by side, as on two-way streets, have no shape until they merge.
        loose = min(_LOOSE * scale.cover, _THIN * cells.extent)
        with suppress(LearningError):
            return choose(cells, scale._replace(loose=loose), settings, forbidden)
    if not fits:
        raise refusals[0]
    return _tightened(fits[0], cells, scale, settings, forbidden)


def _fit(
    cells: Cells,
    kept: Array,
    level: int,
    scale: Scale,
    settings: Settings,
    forbidden: Forbidden | None,
) -> Fit:
    """The fit to `cells`, with its pinholes closed or, where they cannot be, counted."""
    centres, plugs = cells.positions, cells[:0]
    bars = _barcode(centres, scale.cover)
    cap = forbidden.cap(centres) if forbidden else math.inf
    radius, interval, shown, reason = _derive(without_ripples(bars), scale, settings, cap, centres)
    exact = betti_at(bars, radius)
    if exact != interval.betti and cells.dimension == 2:
        plugs, loops = plug_ripples(cells, radius, interval.betti[1])
        if forbidden and (forbidden.distance(plugs.positions) < radius).any():
            plugs, loops = cells[:0], exact[1]
        interval = interval._replace(betti=(exact[0], loops))
    return Fit(kept, plugs, level, radius, interval, shown, reason)


def _tightened(
    fit: Fit, cells: Cells, scale: Scale, settings: Settings, forbidden: Forbidden | None
) -> Fit:
    """`fit`, or the same shape at a smaller radius, with the gaps that raised it filled in.

    A chance gap between the passes at one place should not widen the whole course.
    """
    sound_cover = settings.bandwidth == "auto" and scale.passes > _FEW_PASSES
    if not sound_cover or cells.dimension != 2 or fit.bandwidth < _MARGIN * scale.cover:
        return fit
    cells, betti = cells[fit.kept], fit.interval.betti
    filling = fill_gaps(cells, scale.cover / _MARGIN, betti[1], fit.bandwidth)
    with suppress(LearningError):
        tight = _fit(cells + filling, fit.kept, fit.level, scale, settings, forbidden)
        if tight.interval.betti == betti and tight.bandwidth < fit.bandwidth:
            gaps = f"Gaps between passes that close below {metres(fit.bandwidth)} were filled in."
            return tight._replace(plugs=filling + tight.plugs, reason=f"{tight.reason} {gaps}")
    return fit


def _barcode(centres: Array, reach: float) -> Barcode:
    if centres.shape[1] <= 2:
        return barcode(centres, "balls", max_dimension=1)
    return barcode(centres, "rips", max_radius=_RIPS_REACH * reach, max_dimension=1)


def _obey(
    centres: Array, settings: Settings, forbidden: Forbidden | None
) -> tuple[float, Interval, Barcode, str]:
    radius = settings.bandwidth
    if forbidden and radius > (cap := forbidden.cap(centres)):
        raise LearningError(
            f"a bandwidth of {metres(radius)} reaches into a forbidden region; "
            f"name one under {metres(cap)}"
        )
    bars = _barcode(centres, radius)
    intervals, betti = constant_intervals(bars), betti_at(bars, radius)
    holding = intervals[(intervals.low < radius) & (radius <= intervals.high)]
    interval = holding[0] if len(holding) else Interval(radius, radius, betti)
    reason = f"The bandwidth of {metres(radius)} was named, not derived."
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

    def best(self, demands: _Demands) -> int | None:
        """The first that is amply stable, or else the most stable, if that is enough."""
        betti, prior = self.intervals.betti, demands.prior
        met = (self.radii <= demands.widest) & (prior.admits(betti.T) if prior else True)
        # A lap whose ends all but meet is a loop, however stable the open path was before.
        score = np.minimum(self.stability, demands.ample - 0.01 * (betti[:, 1] == 0)) * met
        return int(score.argmax()) if score.max(initial=0) >= demands.enough else None


def _derive(
    bars: Barcode, scale: Scale, settings: Settings, cap: float, centres: Array
) -> tuple[float, Interval, Barcode, str]:
    demands = _Demands.of(scale, settings.betti)
    candidates = _Candidates.of(bars, min(scale.cover, cap * (1 - 1e-6)))
    best = candidates.best(demands._replace(widest=min(demands.widest, cap)))
    if best is None and scale.loose and candidates.best(demands._replace(prior=None)) is None:
        best = candidates.best(_Demands(demands.prior, min(scale.loose, cap), _PLAIN, _PLAIN))
    if best is None:
        raise LearningError(_refusal(_Candidates.of(bars, scale.cover), demands, cap))

    interval, radius = candidates.intervals[best], float(candidates.radii[best])
    lasts = radius * candidates.stability[best]
    stable = f"the Betti numbers are {interval.betti} from {metres(interval.low)}, and " + (
        f"none of these features closes below {metres(lasts)}"
        if lasts < math.inf
        else "nothing closes later"
    )
    if cap < interval.high:
        interval = interval._replace(high=cap)
        stable += f"; a forbidden region lies {metres(cap)} away"
    if settings.bandwidth != "auto":
        extent = demands.widest
        radius = select(interval, settings.bandwidth, len(centres), centres.shape[1], extent)
        return radius, interval, bars, f"The {settings.bandwidth} selector chose it: {stable}."
    need = (
        f"Going by the gaps between about {scale.passes:,.0f} passes, {metres(scale.cover)} "
        "covers a new one"
        if scale.passes > 1
        else f"The speed, size and noise of the single pass call for {metres(scale.cover)}"
    )
    return radius, interval, bars, f"{need}; {stable}."


def _refusal(candidates: _Candidates, demands: _Demands, cap: float) -> str:
    prior, inferred = demands.prior, candidates.best(demands._replace(prior=None))
    stable = candidates.intervals[candidates.stability >= STABLE_RATIO]
    shown = "the Betti numbers never settle"
    if len(stable):
        first = stable[0] if inferred is None else candidates.intervals[inferred]
        shown = f"the first stable Betti numbers are {first.betti}, from {metres(first.low)}"
    if candidates.best(demands) is not None:
        return (
            f"a forbidden region lies {metres(cap)} from the driving, too near for a sound "
            f"support, as {shown}; check that the two share a frame, or shrink the region"
        )
    if prior and inferred is not None:
        later = candidates.best(_Demands(prior, math.inf, 1.0, 1.1))
        why = (
            "are not met at any radius that covers the passes"
            if later is None
            else f"are met only from {metres(candidates.intervals[later].low)}, by swallowing "
            "ground that nobody drove on"
        )
        return f"the Betti numbers {prior} {why}; {shown}: ask for those, or leave betti out"
    return (
        f"no stable, tight support exists: in the barcode {shown}, but a tight one has a radius "
        f"under {metres(demands.widest)}; the laps may be displaced by poor GPS, so look at them "
        "with `topo-motion plot`, use a better recording, or name a bandwidth"
    )
