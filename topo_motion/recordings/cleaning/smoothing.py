"""Positions and velocities from noisy fixes, by a smoothing spline that sets its width locally.

The spline is the Kalman smoother of a motion whose jerk is white noise, so it takes uneven stamps,
costs the same at any width, and does not cut steady bends. Time is counted in ticks, and variances
in units of a fix's noise. The jerk's variance is then the width to the power of -6.
"""

from __future__ import annotations

import math

import numpy as np

from topo_motion.arrays import Array
from topo_motion.compiled import inline, loop
from topo_motion.recordings.cleaning.constants import QUICKEST, SHORTEST_GAP, SPARSE
from topo_motion.recordings.cleaning.stretches import (
    Axes,
    Stretches,
    distance,
)

_NARROWEST_FIXES = 0.2  # fixes; a narrower spline passes through every fix anyway
_WIDTHS = 16  # widths; those tried run from the narrowest to 150 times that
_WIDTH_RATIO = 1.4  # ratio; between two widths, for the likelihood is flat over less
_BLOCK_SECONDS = 16.0  # seconds; a block has one width: the likeliest for it and its neighbours
_BLOCK_FIXES = 32  # fixes; the least in a block, for a steady likelihood at low rates
_STRIDE_SHARE = 0.75  # share of the stride at which driving shows above the noise; the least width
_MOST_NOISE = 0.6  # share of that stride's length; with more noise no driving would have shown
_STANDING_WEIGHT = 0.01  # weight; of a fix with no sign of driving, lest stops widen the spline
_MONOTONE = 3.0  # chord speeds; a cubic with end speeds up to this never turns back
_UNKNOWN = 1e6  # noise variances; of what is not known at the start of a stretch
_BATCH = 16  # fixes; their variances are multiplied before one logarithm is taken
_VAGUE = 1e15  # noise variances; the largest factor in that product, which then cannot overflow
_ORDER = 3  # fixes; it takes so many to know position, velocity and acceleration
_RATIOS = _WIDTH_RATIO ** np.arange(_WIDTHS)
# A batch's sums: each width's squared innovations, each one's product of their variances, and then
# the fixes that count, the length and the logarithm of a stride, and a weight.
_SEEN, _LENGTH, _LOG_STRIDE, _WEIGHT, _COLUMNS = range(2 * _WIDTHS, 2 * _WIDTHS + 5)
_TINY = np.finfo(float).tiny


def choose_jerks(fixes: Stretches, linked: Array, strides: Array) -> Array:
    """For each step, the variance of the jerk that fits the fixes round it best.

    The spline runs through the steps marked `linked`. `strides` is from `driving_strides`.
    """
    count, dimension = fixes.positions.shape
    widths = max(_NARROWEST_FIXES, min(QUICKEST / fixes.tick, count)) * _RATIOS
    if fixes.tick > SPARSE:
        return np.full(count, widths[0] ** -6.0)
    batches = -(-count // _BATCH)
    bank, states = np.empty(_END), np.empty((dimension, _ORDER * _WIDTHS))
    bank[:_WIDTHS] = widths**-6.0
    sums = np.zeros((batches, _COLUMNS))
    _try_widths(fixes.axes, fixes.waits / fixes.tick, linked, fixes.positions, bank, states, sums)

    np.log(sums[:, _WIDTHS:_SEEN], out=sums[:, _WIDTHS:_SEEN])
    size = math.ceil(max(_BLOCK_FIXES, min(_BLOCK_SECONDS / fixes.tick, count)) / _BATCH)
    near, jerks = np.zeros((-(-batches // size), _COLUMNS)), np.empty(count)
    _pool_batches(fixes.axes, fixes.positions, strides, sums, size, near)
    _likeliest_jerks(near, widths, fixes.tick > SHORTEST_GAP, size * _BATCH, jerks)
    return jerks


@loop
def _pool_batches(
    axes: Axes, positions: Array, strides: Array, sums: Array, size: int, near: Array
) -> None:
    """Add each batch, with the stride at its middle, to its block and the two beside that."""
    for batch in range(len(sums)):
        middle, row = min(batch * _BATCH + _BATCH // 2, len(strides) - 1), sums[batch]
        ahead = min(middle + strides[middle], len(strides))
        row[_LENGTH] = distance(axes, positions, middle, positions, ahead)
        row[_LOG_STRIDE], row[_WEIGHT] = math.log(max(strides[middle], 1)), 1.0
        for block in range(max(batch // size - 1, 0), min(batch // size + 2, len(near))):
            for column in range(len(row)):
                near[block, column] += row[column] * (1.0 if strides[middle] else _STANDING_WEIGHT)


@loop
def _likeliest_jerks(near: Array, widths: Array, seldom: bool, size: int, jerks: Array) -> None:
    for block in range(len(near)):
        row, least, best, tried = near[block], math.inf, 0.0, 0
        for j in range(len(widths)):  # -2 log-likelihood, but for a constant
            misfit = row[_SEEN] * math.log(row[j] + _TINY) + row[_WIDTHS + j]
            if misfit < least or not j:
                least, best = misfit, widths[j]
        # The likelihood takes noise that is correlated from fix to fix for motion.
        best = max(best, _STRIDE_SHARE * math.expm1(row[_LOG_STRIDE] / row[_WEIGHT]))
        # And it may take a tight course, seldom sampled, for noise round its centre.
        while tried < _WIDTHS - 1 and widths[tried] < best:
            tried += 1
        noise = _MOST_NOISE * row[_LENGTH] / row[_WEIGHT]
        if seldom and noise > 0 and row[tried] > row[_SEEN] * noise**2:
            best = widths[0]
        for i in range(block * size, min((block + 1) * size, len(jerks))):
            jerks[i] = best**-6.0


def smooth(
    fixes: Stretches, linked: Array, jerks: Array, rests: Array, halts: Array
) -> tuple[Array, Array]:
    """Positions and velocities, from a spline through each run of `linked` steps.

    It begins or ends exactly at a fix marked in `rests`, and with no speed if also in `halts`.
    """
    waits = fixes.waits / fixes.tick
    starts = np.ones(len(fixes) + 1, bool)
    starts[1:-1] = ~linked
    bounds = starts.nonzero()[0]
    covariances = np.empty((len(fixes), 5))
    positions, velocities = np.empty(fixes.positions.shape), np.empty(fixes.positions.shape)
    _predict_covariances(waits, bounds, jerks, rests, halts, covariances)
    _smooth_axes(waits, bounds, fixes.positions, rests, halts, covariances, positions, velocities)
    velocities /= fixes.tick
    return positions, velocities


@inline
def _advance(
    xx: float, xv: float, xa: float, vv: float, va: float, aa: float, h: float, jerk: float
) -> tuple[float, float, float, float, float, float]:
    """Covariances of position x, velocity v and acceleration a: a fix is seen, and `h` passes."""
    share = 1 / (xx + 1)
    vv, va, aa = vv - xv * xv * share, va - xv * xa * share, aa - xa * xa * share
    xx, xv, xa = xx * share, xv * share, xa * share
    half = h * h / 2
    new_xa, new_va = xa + h * va + half * aa, va + h * aa
    row_v = xv + h * vv + half * va
    return (
        xx + h * xv + half * xa + h * row_v + half * new_xa + jerk * (h * half * half / 5),
        row_v + h * new_xa + jerk * (half * half / 2),
        new_xa + jerk * (h * half / 3),
        vv + h * va + h * new_va + jerk * (h * h * h / 3),
        new_va + jerk * half,
        aa + jerk * h,
    )


# Where each quantity starts in the bank of filters, which holds it for every width in turn.
_XX, _XV, _XA, _VV, _VA, _AA, _SHARE, _END = (n * _WIDTHS for n in range(1, 9))
_V, _A = _WIDTHS, 2 * _WIDTHS


@loop
def _try_widths(
    axes: Axes, waits: Array, linked: Array, seen: Array, bank: Array, states: Array, sums: Array
) -> None:
    """Filter at every width, and add up what each batch of fixes shows."""
    # Loops of a constant length would be unrolled, and then not vectorised.
    age, widths = 0, states.shape[1] // _ORDER
    for i in range(len(seen)):
        age = age + 1 if i and linked[i - 1] else 0
        h, row = waits[i] if i < len(waits) else 0.0, sums[i // _BATCH]
        if age == 0:
            for j in range(_XX, _SHARE):
                bank[j] = _UNKNOWN if j < _XV or _VV <= j < _VA or j >= _AA else 0.0
            for axis in range(len(axes)):
                for j in range(states.shape[1]):
                    states[axis, j] = seen[i, axis] if j < _V else 0.0
        counts = 1.0 if age >= _ORDER else 0.0
        row[_SEEN] += counts
        for j in range(widths):
            bank[_SHARE + j] = 1 / (bank[_XX + j] + 1)
            variance = 1 + counts * (bank[_XX + j] if bank[_XX + j] < _VAGUE else _VAGUE)
            row[_WIDTHS + j] = variance * (row[_WIDTHS + j] if i % _BATCH else 1.0)
        for axis in range(len(axes)):
            state, fix = states[axis], seen[i, axis]
            for j in range(widths):
                miss = fix - state[j]
                error = miss * bank[_SHARE + j]
                row[j] += counts * error * miss
                v, a = state[_V + j] + bank[_XV + j] * error, state[_A + j] + bank[_XA + j] * error
                state[j] = fix - error + h * v + h * h / 2 * a
                state[_V + j], state[_A + j] = v + h * a, a
        for j in range(widths):
            xx, xv, xa = bank[_XX + j], bank[_XV + j], bank[_XA + j]
            vv, va, aa = bank[_VV + j], bank[_VA + j], bank[_AA + j]
            xx, xv, xa, vv, va, aa = _advance(xx, xv, xa, vv, va, aa, h, bank[j])
            bank[_XX + j], bank[_XV + j], bank[_XA + j] = xx, xv, xa
            bank[_VV + j], bank[_VA + j], bank[_AA + j] = vv, va, aa


@loop
def _predict_covariances(
    waits: Array, bounds: Array, jerks: Array, rests: Array, halts: Array, out: Array
) -> None:
    """The covariances before each fix is seen."""
    for piece in range(len(bounds) - 1):
        start, stop = bounds[piece], bounds[piece + 1]
        xx, vv, aa = _UNKNOWN * (not rests[start]), _UNKNOWN * (not halts[start]), _UNKNOWN
        xv = xa = va = 0.0
        for i in range(start, stop):
            out[i, 0], out[i, 1], out[i, 2], out[i, 3], out[i, 4] = xx, xv, xa, vv, va
            if i + 1 < stop:
                xx, xv, xa, vv, va, aa = _advance(xx, xv, xa, vv, va, aa, waits[i], jerks[i])


@loop
def _smooth_axes(
    waits: Array,
    bounds: Array,
    seen: Array,
    rests: Array,
    halts: Array,
    cov: Array,
    xs: Array,
    vs: Array,
) -> None:
    """Filter forwards, then correct backwards."""
    for piece in range(len(bounds) - 1):
        start, last = bounds[piece], bounds[piece + 1] - 1
        for axis in range(seen.shape[1]):
            x, v, a = seen[start, axis], 0.0, 0.0
            for i in range(start, last):
                xs[i, axis], vs[i, axis] = x, v
                error, h = (seen[i, axis] - x) * (1 / (cov[i, 0] + 1)), waits[i]
                x, v, a = x + cov[i, 0] * error, v + cov[i, 1] * error, a + cov[i, 2] * error
                x, v = x + h * v + h * h / 2 * a, v + h * a
            xs[last, axis], vs[last, axis] = x, v
            # From here on x, v and a are the pull of the later fixes on each part of the state.
            miss, xx, xv, vv = seen[last, axis] - x, cov[last, 0], cov[last, 1], cov[last, 3]
            if halts[last] and last > start + 1:
                scale = 1 / (xx * vv - xv * xv)
                x, v = (vv * miss + xv * v) * scale, -(xv * miss + xx * v) * scale
            else:
                x, v = miss / (xx + (last == start or not rests[last])), 0.0
            a = 0.0
            for i in range(last, start - 1, -1):
                if i < last:
                    h = waits[i]
                    v, a = v + h * x, a + h * v + h * h / 2 * x
                    x += seen[i, axis] - xs[i, axis] - cov[i, 1] * v - cov[i, 2] * a
                    x *= 1 / (cov[i, 0] + 1)
                xs[i, axis] += cov[i, 0] * x + cov[i, 1] * v + cov[i, 2] * a
                vs[i, axis] += cov[i, 1] * x + cov[i, 3] * v + cov[i, 4] * a
            if rests[last]:  # exactly, whatever the rounding
                xs[last, axis] = seen[last, axis]


@loop
def limit_velocities(
    axes: Axes, waits: Array, positions: Array, joined: Array, velocities: Array
) -> None:
    """Mend the velocities from which a cubic Hermite curve would loop, or pass the next fix."""
    late = 0.0
    for i in range(len(positions)):
        # The steps before and after the fix. At the end of a stretch one stands for both.
        before = i - 1 if i > 0 and joined[i - 1] else i
        after = i if i < len(joined) and joined[i] else before
        early = late if before < i else -1.0
        late = distance(axes, positions, after, positions, after + 1) / waits[after]
        early = late if early < 0 else early
        square = arriving = leaving = 0.0
        for axis in range(len(axes)):
            own = velocities[i, axis]
            square += own * own
            arriving += own * (positions[before + 1, axis] - positions[before, axis])
            leaving += own * (positions[after + 1, axis] - positions[after, axis])
        fastest = _MONOTONE * min(early, late)
        if arriving < 0 or leaving < 0:  # it points backwards: take the steps' harmonic mean
            for axis in range(len(axes)):
                first = (positions[before + 1, axis] - positions[before, axis]) / waits[before]
                second = (positions[after + 1, axis] - positions[after, axis]) / waits[after]
                velocities[i, axis] = (late * first + early * second) / (early + late)
        elif square > fastest * fastest:
            for axis in range(len(axes)):
                velocities[i, axis] *= fastest / math.sqrt(square)
