"""Fitting the parameters of prediction, by predicting places of each pass from the others."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from topo_motion.arrays import Array, directions, lengths
from topo_motion.planning.members import Parameters

SAMPLES = 19  # of which the outermost two hold 90%
_LEARNED = (
    "speed", "lasting_pace", "pace_time", "offset_time", "drift_time", "place", "outlier", "recency"
)  # fmt: skip
_FACTORS = (4.0, 3.0, 1.7)  # by which each parameter is tried larger and smaller, in turn
_GAIN = 0.998  # of the error; a smaller improvement is chance
_HELD = 0.93  # of what happened, by the samples' 90%; the rest is set aside for later days
_PLACE_NOISE = (1.3, 3.0)  # spreads, at least and at most; receivers drift by about one
_MAX_PACE_NOISE = 0.2  # of the pace; more would send samples where nobody got to
_SAMPLED_TRIALS = 250  # which tell the share that the samples hold to about 1.5%
_BISECTIONS = 6  # which find each noise to within about a tenth

#: What parameters predict for some trials, (trials × repeats, steps, k); sampled if repeated.
Trial = Callable[[slice, Parameters, int], Array]


def fit_parameters(parameters: Parameters, trial: Trial, truth: Array) -> Parameters:
    """Change one parameter at a time for as long as that predicts `truth` better."""

    def error(tried: Parameters) -> float:
        # The root keeps the few passes that did something else from deciding.
        misses = lengths((trial(slice(None), tried, 1) - truth).reshape(-1, truth.shape[2]))
        return float(np.sqrt(misses.reshape(len(truth), -1).mean(axis=1)).mean())

    least = error(parameters)
    for factor in _FACTORS:
        for name in _LEARNED:
            for value in getattr(parameters, name) * np.array([factor, 1 / factor]):
                value = min(float(value), 1.0 if name == "lasting_pace" else np.inf)
                if (own := error(tried := parameters._replace(**{name: value}))) < _GAIN * least:
                    parameters, least = tried, own
                    break
    some = slice(None, None, 1 + (len(truth) - 1) // _SAMPLED_TRIALS)
    return _with_noise(parameters, partial(trial, some), truth[some])


def _with_noise(
    parameters: Parameters, trial: Callable[[Parameters, int], Array], truth: Array
) -> Parameters:
    """As much as it takes for the samples to hold what happened, along the way and across it."""
    ways = directions(truth[:, -1] - truth[:, -2])
    axes = [ways, np.roll(ways, 1, axis=1) * np.r_[-1, np.ones(ways.shape[1] - 1)]]
    low = np.array([0.0, _PLACE_NOISE[0]])
    high = np.array([_MAX_PACE_NOISE, _PLACE_NOISE[1]])
    for _ in range(_BISECTIONS):
        pace, place = middle = np.sqrt((low + high / 1000) * high)
        ends = trial(parameters._replace(pace_noise=float(pace), place_noise=float(place)), SAMPLES)
        misses = ends[:, -1].reshape(len(truth), SAMPLES, -1) - truth[:, -1:]
        sides = np.array([np.einsum("msk,mk->ms", misses, axis) for axis in axes])
        holds = ((sides.min(axis=2) <= 0) & (sides.max(axis=2) >= 0)).mean(axis=1) >= _HELD
        low, high = np.where(holds, low, middle), np.where(holds, middle, high)
    return parameters._replace(pace_noise=float(high[0]), place_noise=float(high[1]))
