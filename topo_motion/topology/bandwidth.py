"""From samples and a prior to a bandwidth."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from numpy.typing import ArrayLike

from topo_motion.arrays import Array, positive
from topo_motion.errors import InputError, LearningError
from topo_motion.topology.barcodes import as_samples, barcode
from topo_motion.topology.forbidden import Forbidden
from topo_motion.topology.graphs import Cloud
from topo_motion.topology.intervals import (
    SELECTORS,
    Barcode,
    Interval,
    admissible_set,
    betti_at,
    constant_intervals,
    select,
    stable_intervals,
)
from topo_motion.topology.priors import Prior
from topo_motion.topology.rips import growing_barcodes, rips_barcode

#: An interval that ends before this many times its start is a sliver.
SLIVER_RATIO = 1.25
_SKETCH_EFFORT = 1 / 40
_SHOWN = 4


class Choice(NamedTuple):
    """A bandwidth, the interval that holds it with the Betti numbers there, and the evidence."""

    bandwidth: float
    interval: Interval
    barcode: Barcode


def choose_bandwidth(
    X: ArrayLike,
    bandwidth: float | str = "top",
    prior: Any = None,
    forbidden: Forbidden | None = None,
    filtration: str | None = None,
    *,
    sliver_ratio: float = SLIVER_RATIO,
) -> Choice:
    """Choose a radius for the balls round `X` (n, d), from "balls" if d ≤ 2 and else from "rips".

    The interval is the first that meets `prior` and is no sliver, or failing that the widest
    sliver; a `sliver_ratio` of 1 takes the very first. With no prior it is the first stable one.
    `bandwidth` selects within it ("auto" is "top"). A number is obeyed, whatever the prior.
    """
    points = as_samples(X)
    n, d = points.shape
    prior = None if prior is None else Prior.parse(prior)
    filtration = filtration or ("balls" if d <= 2 else "rips")
    if filtration not in ("balls", "rips"):
        raise InputError(f"a bandwidth comes from 'balls' or 'rips', not {filtration!r}")
    dimension = len(prior) - 1 if prior else min(d - 1, 1)
    cap = math.inf if forbidden is None else forbidden.cap(points)
    if bandwidth not in ("auto", *SELECTORS):
        return _named(points, bandwidth, filtration, dimension, cap)

    slivers: list[tuple[Interval, Barcode]] = []
    for bars in _barcodes(points, filtration, dimension, prior, sliver_ratio, cap):
        interval = _first_interval(bars, prior, sliver_ratio)
        if interval and interval.high < bars.max_radius - bars.error:
            break
        if prior and not interval:
            slivers += [(sliver, bars) for sliver in admissible_set(bars, prior)]
    if not interval:
        if not slivers:
            raise LearningError(_refusal(bars, prior, cap))
        interval, bars = max(slivers, key=lambda found: found[0].high / found[0].low)
    extent = math.sqrt(((points - points.mean(axis=0)) ** 2).sum(axis=1).max())
    radius = select(interval, "top" if bandwidth == "auto" else str(bandwidth), n, d, extent)
    return Choice(radius, interval._replace(betti=betti_at(bars, radius)), bars)


def describe_stable(bars: Barcode) -> str:
    """The first few stable intervals, in words, for a message."""
    stable = stable_intervals(bars)
    if not stable:
        return "no Betti numbers are stable"
    more = f" and {len(stable) - _SHOWN} more" if len(stable) > _SHOWN else ""
    return f"the stable Betti numbers, by radius, are {', '.join(map(str, stable[:_SHOWN]))}{more}"


def _named(points: Array, bandwidth: Any, filtration: str, dimension: int, cap: float) -> Choice:
    radius = positive(bandwidth, f"bandwidth, unless auto or one of {', '.join(SELECTORS)},")
    if radius > cap:
        raise LearningError(
            f"the bandwidth {radius:g} reaches a forbidden region; use at most {cap:.6g}"
        )
    if filtration == "balls":
        bars = barcode(points, filtration, cap, dimension)
    else:
        bars = rips_barcode(Cloud.of(points), min(cap, 2 * radius), dimension)
    steps = constant_intervals(bars)
    around = steps[(steps.low < radius) & (radius <= steps.high)]
    within_error = Interval(radius, radius, betti_at(bars, radius))
    return Choice(radius, around[0] if around else within_error, bars)


def _barcodes(
    points: Array, filtration: str, dimension: int, prior: Prior | None, ratio: float, cap: float
) -> Iterator[Barcode]:
    """Barcodes that reach further and further, the last as far as `cap`."""
    if filtration == "balls":
        yield barcode(points, filtration, cap, dimension)
        return
    # Work grows with the cut-off, so a coarse net first says about where the interval ends.
    cloud = Cloud.of(points)
    sketch = rips_barcode(cloud, cap, dimension, _SKETCH_EFFORT)
    if not sketch.error:
        yield sketch
        return
    guess = _first_interval(sketch, prior, ratio)
    start = guess.high + 1.25 * sketch.error if guess else 4 * sketch.error
    yield from growing_barcodes(cloud, start, cap, dimension)


def _first_interval(bars: Barcode, prior: Prior | None, ratio: float) -> Interval | None:
    found = admissible_set(bars, prior).wider_than(ratio) if prior else stable_intervals(bars)
    return found[0] if found else None


def _refusal(bars: Barcode, prior: Prior | None, cap: float) -> str:
    wanted = f"the Betti numbers {prior}" if prior else "stable Betti numbers"
    if cap < math.inf:
        return (
            f"no radius up to {cap:.4g}, where the support meets a forbidden region, gives "
            f"{wanted}; {describe_stable(bars)}; add samples, shrink the region or name a bandwidth"
        )
    return f"no radius gives {wanted}; {describe_stable(bars)}; use those, or name a bandwidth"
