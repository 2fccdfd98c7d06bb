"""From the evidence to the density: survey, leave out strays, propose radii, settle the holes."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from topo_motion.arrays import Array, lengths, metres, shape_in_words, weighted_quantile
from topo_motion.errors import LearningError
from topo_motion.motion import doubts
from topo_motion.motion.centres import Centres, pool_centres
from topo_motion.motion.doubts import Doubt, doubt_at
from topo_motion.motion.radii import Proposal, propose_radii
from topo_motion.motion.sections import NEIGHBOURS
from topo_motion.motion.settings import Settings
from topo_motion.motion.soundness import check_lanes
from topo_motion.motion.strays import Departures, find_departures
from topo_motion.motion.summary import Summary
from topo_motion.motion.survey import Survey, survey
from topo_motion.topology.bandwidth import choose_bandwidth
from topo_motion.topology.forbidden import Forbidden
from topo_motion.topology.holes import Shape, settle_holes, shape_of
from topo_motion.topology.intervals import Barcode, constant_intervals

_WRONG_FRAME = 0.2  # of the driving; with more in forbidden regions, they are in another frame
_GRAZING = 1 / 16  # of its radius; a centre nearer to a forbidden region is taken to be in it
_PRIOR_CHANCE = 2.0  # times as deep as by chance; a prior may close no deeper hole
_SHORTFALL = 10.0  # times the misses that `coverage` allows; with more, the driving is too little
_PINCHED = 3.0  # times the named bandwidth; a lane that needs more falls apart under it


@dataclass(frozen=True, eq=False)
class Fit:
    """The density's centres and radii, the shape that they make, and how far to trust it."""

    centres: Centres
    bandwidth: float  # the typical radius
    betti: tuple[int, ...]
    interval: tuple[float, float]  # of the typical radius, over which the shape stays the same
    barcode: Barcode
    reason: str
    typical_speed: float  # below which half of the distance was driven
    trimmed: Array  # (m, k), places that were driven but left out
    trimmed_share: float = 0.0
    level: int = 1  # the passes that a place beside busy traffic needs
    passes: float | None = None  # at a typical place
    held_out_coverage: float | None = None
    doubts: tuple[Doubt, ...] = ()


def fit(summary: Summary, settings: Settings, forbidden: Forbidden | None) -> Fit:
    surveyed = survey(summary.evidence, settings.forget_after)
    fits = _fits(surveyed, summary, settings, forbidden)
    found, prior = next(fits), settings.betti
    if prior and not isinstance(settings.bandwidth, float) and not prior.admits(found.betti):
        found = next((f for f in fits if prior.admits(f.betti)), None) or _refuse(found, settings)
    if settings.bandwidth == "auto" or isinstance(settings.bandwidth, float):
        return found
    return _selected(found, settings, forbidden)


def _fits(
    surveyed: Survey, summary: Summary, settings: Settings, forbidden: Forbidden | None
) -> Iterator[Fit]:
    """The fit that the driving gives, and then the others that a prior may choose."""
    departures = find_departures(surveyed, summary.evidence, settings)
    if not surveyed.probes.steps[~departures.strays].any():
        raise LearningError(
            f"no place was passed {settings.min_passes} times; lower min_passes, or drive more"
        )
    yield _fit(surveyed, departures, 1.0, summary, settings, forbidden)
    if departures.strays.any() and settings.min_passes is None:
        every_pass = find_departures(surveyed, summary.evidence, settings.changed(min_passes=1))
        yield _fit(surveyed, every_pass, 1.0, summary, settings, forbidden)
    yield _fit(surveyed, departures, _PRIOR_CHANCE, summary, settings, forbidden)


def _fit(
    surveyed: Survey,
    departures: Departures,
    chance_scale: float,
    summary: Summary,
    settings: Settings,
    forbidden: Forbidden | None,
) -> Fit:
    probes, strays, named = (
        surveyed.probes,
        departures.strays,
        isinstance(settings.bandwidth, float),
    )
    weights = surveyed.weights * ~strays
    driven = probes.steps * weights
    loose = [] if named else check_lanes(surveyed, driven)
    proposal = used = propose_radii(surveyed, departures, settings.coverage)
    # The passes of a busy lane fill each other's gaps, and can be pooled in wider cells.
    busy = surveyed.passes > NEIGHBOURS
    busy[:-1] &= busy[1:] | ~probes.joined[:-1]  # at both ends of the step
    detail = np.minimum(proposal.radii, proposal.chance) * (1 + busy)
    if named:
        used = proposal._replace(radii=(detail := np.full(len(probes), settings.bandwidth)))
    centres, chance, outlying = pool_centres(probes, weights, used, detail, forbidden)
    room, closed = _room(centres, forbidden)
    if closed:
        centres = centres[room > 0]
        chance, outlying, room = (each[room > 0] for each in (chance, outlying, room))
    typical = settings.bandwidth if named else centres.by_distance(np.minimum(centres.radii, room))
    if named:
        shape = shape_of(centres.positions, np.minimum(typical, room), typical)
    else:
        shape = settle_holes(
            centres.positions, centres.radii, chance_scale * chance, outlying, room, typical
        )
    passes = weighted_quantile(surveyed.passes, driven, 0.5)
    return Fit(
        replace(centres, radii=shape.radii),
        typical,
        shape.betti,
        _interval(shape.barcode, typical),
        shape.barcode,
        _reason(typical, passes, shape, settings),
        centres.by_distance(lengths(centres.velocities)),
        probes.positions[strays],
        float(np.average(strays, weights=probes.steps * surveyed.weights)),
        settings.min_passes or 1 + int(strays.any()),
        passes,
        None if named else proposal.covered,
        (
            *_too_small(proposal, driven, shape, settings),
            *loose,
            *([] if named else _too_few(proposal, settings)),
            *closed,
            *doubts.shifted_logs(surveyed, summary),
            *doubts.left_out(surveyed, strays, summary),
            *doubts.narrow_places(shape.narrow),
        ),
    )


def _room(centres: Centres, forbidden: Forbidden | None) -> tuple[Array, list[Doubt]]:
    """The largest radius that keeps each centre off the regions; zero for those within one."""
    if forbidden is None:
        return np.full(len(centres), math.inf), []
    room = forbidden.distance(centres.positions) * (1 - 1e-9)  # rounding must not touch one
    inside = room < _GRAZING * centres.radii
    share = np.average(inside, weights=centres.seconds * lengths(centres.velocities))
    place = centres.positions[room.argmin()]
    if share > _WRONG_FRAME:
        raise LearningError(
            f"{share:.0%} of the samples lie in a forbidden region, as at "
            f"({', '.join(f'{v:.9g}' for v in place)}), so the two seem to be in different frames; "
            "check the region's frame and the datum"
        )
    text = f"{100 * share:.2g}% of the driving lies in a forbidden region, and is closed there"
    return room * ~inside, [doubt_at(text, place)] if inside.any() else []


def _interval(bars: Barcode, radius: float) -> tuple[float, float]:
    steps = constant_intervals(bars)
    holding = steps[(steps.low < radius) & (radius <= steps.high)]
    return holding[0][:2] if len(holding) else (radius, radius)


def _reason(typical: float, passes: float, shape: Shape, settings: Settings) -> str:
    if isinstance(settings.bandwidth, float):
        return f"{metres(typical)} was named, not derived."
    cause = (
        f"it holds {100 * settings.coverage:g}% of new driving, going by the spread of the "
        f"{passes:,.0f} passes at a typical place"
        if passes > 1.5
        else "most places were driven once, and it suits the speed and noise of that pass"
    )
    low, high = np.quantile(shape.radii, [0.05, 0.95])
    gaps = ", and chance gaps between passes were closed" if shape.closed else ""
    return (
        f"{metres(typical)} was chosen because {cause}. Along the course the radius is mostly "
        f"{metres(low)} to {metres(high)}{gaps}."
    )


def _too_few(proposal: Proposal, settings: Settings) -> list[Doubt]:
    if proposal.covered is None:
        return [
            Doubt("most places were driven once, so how far off the next pass will lie is a guess")
        ]
    if 1 - proposal.covered < _SHORTFALL * (1 - settings.coverage):
        return []
    text = f"the other passes cover only {proposal.covered:.0%} of each"
    return [Doubt(f"{text}, so new driving will often lie outside; more of it will mend that")]


def _too_small(proposal: Proposal, driven: Array, shape: Shape, settings: Settings) -> list[Doubt]:
    if not isinstance(settings.bandwidth, float):
        return []
    found = []
    if (needed := weighted_quantile(proposal.radii, driven, 0.5)) > _PINCHED * settings.bandwidth:
        found.append(
            f"the named bandwidth is far below the {metres(needed)} that these passes call for, so "
            "new driving will fall between them, and most loops are only gaps between passes"
        )
    if settings.betti and not settings.betti.admits(shape.betti):
        found.append(f"the named bandwidth does not give betti={settings.betti}, as was asked")
    return [Doubt(text) for text in found]


def _selected(found: Fit, settings: Settings, forbidden: Forbidden | None) -> Fit:
    """One radius for all centres, from the interval on which they make the shape of `found`."""
    centres = found.centres
    prior = settings.betti or found.betti
    radius, interval, bars = choose_bandwidth(
        centres.positions, settings.bandwidth, prior, forbidden
    )
    return replace(
        found,
        centres=replace(centres, radii=np.full(len(centres), radius)),
        bandwidth=radius,
        betti=interval.betti,
        interval=(interval.low, interval.high),
        barcode=bars,
        reason=f"{metres(radius)} was chosen by the {settings.bandwidth} selector, among the radii "
        f"from {metres(interval.low)} up that give {shape_in_words(interval.betti)}.",
        held_out_coverage=None,
    )


def _refuse(found: Fit, settings: Settings) -> Fit:
    wanted = zip(found.betti, settings.betti.bounds, strict=False)
    why = (
        "is not met at any radius that covers the passes"
        if any(count < least for count, (least, _) in wanted)
        else "is met only by swallowing ground that nobody drove on"
    )
    raise LearningError(
        f"betti={settings.betti} {why}; the driving makes {shape_in_words(found.betti)}, that is "
        f"{found.betti}: ask for that, or leave betti out"
    )
