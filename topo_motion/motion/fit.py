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
from topo_motion.motion.settings import Settings
from topo_motion.motion.strays import find_strays
from topo_motion.motion.summary import Summary
from topo_motion.motion.survey import Survey, survey
from topo_motion.topology.bandwidth import choose_bandwidth
from topo_motion.topology.forbidden import Forbidden
from topo_motion.topology.holes import Shape, settle_holes, shape_of
from topo_motion.topology.intervals import Barcode, constant_intervals

_WIDEST = 0.06  # of the course's size; passes that spread wider than this make no lanes
_WRONG_FRAME = 0.2  # of the driving; with more in forbidden regions, they are in another frame
_GRAZING = 1 / 16  # of its radius; a centre nearer to a forbidden region is taken to be in it
_PRIOR_CHANCE = 2.0  # times as deep as by chance; a prior may close no deeper hole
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
    strays = find_strays(surveyed, summary.evidence, settings.min_passes)
    if not surveyed.probes.steps[~strays].any():
        raise LearningError(
            f"no place was passed {settings.min_passes} times; lower min_passes, or drive more"
        )
    yield _fit(surveyed, strays, 1.0, summary, settings, forbidden)
    if strays.any() and settings.min_passes is None:
        yield _fit(surveyed, np.zeros_like(strays), 1.0, summary, settings, forbidden)
    yield _fit(surveyed, strays, _PRIOR_CHANCE, summary, settings, forbidden)


def _fit(
    surveyed: Survey,
    strays: Array,
    chance: float,
    summary: Summary,
    settings: Settings,
    forbidden: Forbidden | None,
) -> Fit:
    probes, weights = surveyed.probes, surveyed.weights * ~strays
    proposal = propose_radii(surveyed, strays, settings.coverage)
    driven, named = probes.steps * weights, isinstance(settings.bandwidth, float)
    if not named:
        _check_lanes(surveyed, driven)
    radii = np.full(len(probes), settings.bandwidth) if named else proposal.radii
    detail = radii if named else np.minimum(radii, proposal.chance)
    centres, limits = pool_centres(probes, weights, radii, proposal.chance, detail, forbidden)
    room, closed = _room(centres, forbidden)
    centres, limits, room = centres[room > 0], limits[room > 0], room[room > 0]
    typical = settings.bandwidth if named else centres.by_distance(np.minimum(centres.radii, room))
    if named:
        shape = shape_of(centres.positions, np.minimum(typical, room), typical)
    else:
        shape = settle_holes(centres.positions, centres.radii, chance * limits, room, typical)
    passes = weighted_quantile(surveyed.passes, driven, 0.5)
    return Fit(
        replace(centres, radii=shape.radii),
        typical,
        shape.betti,
        _interval(shape.barcode, typical),
        shape.barcode,
        _reason(typical, passes, shape, settings),
        probes.positions[strays],
        float(np.average(strays, weights=probes.steps * surveyed.weights)),
        settings.min_passes or 1 + int(strays.any()),
        passes,
        None if named else proposal.covered,
        (
            *_too_small(proposal, driven, shape, settings),
            *closed,
            *doubts.shifted_logs(surveyed, summary),
            *doubts.left_out(surveyed, strays, summary),
            *doubts.narrow_places(shape.narrow),
        ),
    )


def _check_lanes(surveyed: Survey, driven: Array) -> None:
    x = surveyed.probes.positions
    size = 2 * math.sqrt(np.average(lengths(x - np.average(x, 0, driven)) ** 2, weights=driven))
    spread = weighted_quantile(surveyed.spread * (surveyed.lanes.members > 1), driven, 0.5)
    if spread > _WIDEST * size:
        raise LearningError(
            f"no stable, tight support exists: the passes spread by {metres(spread)} on a course "
            f"{metres(size)} across, so they make no lanes; either poor positioning displaces "
            "them, or an open area was crossed too seldom; look at them with `topo-motion plot`, "
            "then record better or for longer, or name a bandwidth"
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
    return room * ~inside, [doubt_at(text, place)] if share else []


def _interval(bars: Barcode, radius: float) -> tuple[float, float]:
    steps = constant_intervals(bars)
    holding = steps[(steps.low < radius) & (radius <= steps.high)]
    return holding[0][:2] if len(holding) else (radius, radius)


def _reason(typical: float, passes: float, shape: Shape, settings: Settings) -> str:
    if isinstance(settings.bandwidth, float):
        return f"{metres(typical)} was named, not derived."
    cause = (
        f"going by how the {passes:,.0f} passes of a typical place spread, it holds "
        f"{100 * settings.coverage:g}% of new driving"
        if passes > 1.5
        else "most places were driven once, and it suits the speed and noise of that pass"
    )
    low, high = np.quantile(shape.radii, [0.05, 0.95])
    gaps = f", and {shape.closed:,} chance gaps between passes were closed" if shape.closed else ""
    return (
        f"{metres(typical)} was chosen because {cause}. Along the course the radius is mostly "
        f"{metres(low)} to {metres(high)}{gaps}."
    )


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
