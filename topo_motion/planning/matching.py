"""Covering the passes with chains of their own samples, and matching every pass to those."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from topo_motion.arrays import Array, bounds_of, directions, dots, lengths
from topo_motion.compiled import loop
from topo_motion.density.index import Index, build_index, gather, scratch
from topo_motion.motion.confinement import Region, allows
from topo_motion.motion.passes import Passes
from topo_motion.motion.support import Support
from topo_motion.motion.survey import Survey

_STEP = 0.2  # seconds of driving between samples, or two spreads if that is more
_WIDTH = 3.5  # spreads, from a lane's line to a pass that is still of it
_IN_VIEW = 4.0  # widths, out to which it still is if only support lies between them
_SAME_WAY = 0.85  # the cosine of 32°; a sample that heads further off is turning
_ALONGSIDE = 0.97  # the cosine of 14°; a short match at a wider angle is a crossing
_CROSSING = 5.0  # widths; how long a match lasts where lanes cross at 25°
_SLAB = 0.75  # steps either side of a sample within which it stands for others
_BUSY = 3  # passes; chains are laid along such lanes first, so that those come out whole
_TYPICAL = 2.0  # spreads from the middle of such a lane, within which a pass may lay its chain
# The columns of `Matches.traffic`: samples that head along, against, aslant and across.
ALONG, AGAINST, ASLANT, ACROSS = range(4)
_ASLANT = (0.38, 0.92)  # the cosines of 67.5° and 22.5°


class Samples(NamedTuple):
    """The passes within the support, at even steps."""

    passes: Passes
    headings: Array
    weights: Array
    spreads: Array  # metres, never below the resolution
    steps: Array  # metres, as meant

    @property
    def widths(self) -> Array:
        return _WIDTH * self.spreads


class Matches(NamedTuple):
    """Vertices are samples, numbered so that each chain is a range."""

    seeds: Array  # the sample that each vertex is
    chains: Array  # of each vertex
    traffic: Array  # (vertices, 4)
    vertices: Array  # for each sample the one that stands for it, or -1


def sample_passes(survey: Survey, support: Support) -> tuple[Samples, Array, Array]:
    """Also each sample's place once moved to the middle of its lane, and whether it is typical."""
    probes, spreads = survey.probes, survey.lane_unit
    steps = np.maximum(_STEP * probes.step_speeds, 2 * spreads)
    passes, rows = probes.resampled(probes.steps / steps, probes.speeds == 0)
    inside = support.contains(passes.positions)
    passes, rows = passes[inside], rows[inside]
    ahead = np.diff(passes.positions, axis=0, append=passes.positions[-1:]) * passes.joined[:, None]
    headings = directions(ahead + np.roll(ahead, 1, axis=0))
    samples = Samples(passes, headings, survey.weights[rows], spreads[rows], steps[rows])
    centres = survey.lanes.centres[rows]
    typical = (survey.lanes.members[rows] >= _BUSY) & (
        lengths(centres) < _TYPICAL * samples.spreads
    )
    return samples, passes.positions + centres, typical


def match(samples: Samples, centred: Array, typical: Array, support: Support) -> Matches:
    index, order = build_index(centred, np.hypot(_IN_VIEW * samples.widths, _SLAB * samples.steps))
    count = len(order)
    vertices, seeds, chains = np.full((3, count), -1)
    traffic, misses = np.zeros((count, 4)), np.full(count, np.inf)
    # A shorter way that no chain covers is a turn between two of them.
    shortest = (2 * samples.widths / samples.steps).astype(np.int64) + 2
    sampled = centred, samples.headings, samples.widths, samples.steps, samples.passes.joined
    view, made = (support.region(0.0), samples.passes.positions), 0
    for eligible in (typical, np.ones(count, bool)):
        out = vertices, misses, seeds, chains, traffic
        made = _lay_chains(
            index, order, *scratch(index), *view, *sampled, shortest, eligible, made, *out
        )
    return Matches(seeds[:made], chains[:made], traffic[:made], vertices)


def follow(samples: Samples, matches: Matches, rows: Array) -> Array:
    """Where each stretch of the matched samples `rows` starts that keeps to one chain."""
    vertices, passes = matches.vertices[rows], samples.passes
    odometer = passes.odometer
    driven, gained = np.diff(odometer[rows]), np.diff(odometer[matches.seeds[vertices]])
    slack = (samples.widths + 2 * samples.steps)[rows[1:]] + driven / 3
    goes_on = (abs(gained - driven) < slack) & (np.diff(matches.chains[vertices]) == 0)
    return bounds_of(np.r_[0, np.cumsum(~goes_on)] + passes.runs[rows])


def without_crossings(samples: Samples, matches: Matches) -> Array:
    """The matched samples, less those that only cross their chain."""
    rows = np.flatnonzero(matches.vertices >= 0)
    bounds = follow(samples, matches, rows)
    cosines = dots(samples.headings[rows], samples.headings[matches.seeds[matches.vertices[rows]]])
    counts, firsts = np.diff(bounds), bounds[:-1]
    long = np.add.reduceat((samples.steps / samples.widths)[rows], firsts) > _CROSSING
    alongside = (np.add.reduceat(cosines, firsts) > _ALONGSIDE * counts) & (counts > 2)
    return rows[np.repeat(long | alongside, counts)]


@loop
def _lay_chains(
    index: Index, order: Array, found: Array, squared: Array, region: Region, driven: Array,
    x: Array, headings: Array, widths: Array, steps: Array, joined: Array,
    shortest: Array, eligible: Array, made: int, vertices: Array, misses: Array, seeds: Array,
    chains: Array, traffic: Array,
) -> int:  # fmt: skip
    """Make a vertex of each sample that none stands for yet; returns the number of vertices."""
    for i in range(len(x)):
        if vertices[i] >= 0 or not eligible[i]:
            continue
        goes_on = made > 0 and seeds[made - 1] == i - 1 and joined[i - 1]
        last = i
        while last - i + 1 < shortest[i] and joined[last] and vertices[last + 1] < 0:
            last += 1
        if not goes_on and last - i + 1 < shortest[i]:
            continue
        seeds[made], chains[made] = i, chains[made - 1] if goes_on else made
        vertices[i], misses[i] = made, -1.0
        for hit in range(gather(index, x[i], found, squared)):
            j = order[found[hit]]
            along = cosine = apart = 0.0
            for axis in range(len(index.low)):
                along += (x[j, axis] - x[i, axis]) * headings[i, axis]
                cosine += headings[j, axis] * headings[i, axis]
                apart += (x[j, axis] - x[i, axis]) ** 2
            aside = (apart - along**2) / min(widths[i], widths[j]) ** 2
            if abs(along) > _SLAB * steps[i] or aside > _IN_VIEW**2:
                continue
            kind = ACROSS if abs(cosine) < _ASLANT[0] else ASLANT
            kind = kind if abs(cosine) < _ASLANT[1] else ALONG if cosine > 0 else AGAINST
            traffic[made, kind] += aside < 1
            # A sample keeps to the first chain that took it, and the next of its own is no match.
            free = vertices[j] < 0 or (chains[vertices[j]] == chains[made] and apart < misses[j])
            takes = cosine > _SAME_WAY and free and not i < j <= i + shortest[i]
            if takes and (aside < 1 or allows(region, driven[i], driven[j])):
                vertices[j], misses[j] = made, apart
        made += 1
    return made
