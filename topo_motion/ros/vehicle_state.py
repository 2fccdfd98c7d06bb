"""Where the tracked vehicle is, and how it moves."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from topo_motion.arrays import Array, lengths
from topo_motion.model.motion_model import MotionModel
from topo_motion.ros.sampling import Chunk

_WINDOW = 1.0  # seconds of samples that give the velocity
_MIN_FOR_CURVE = 6  # samples that a parabola needs to beat a line, which lags in bends and braking
_SIGNIFICANCE = 3.0  # standard errors that a speed must reach to count as motion
_HEADING_BANDWIDTHS = 2.0  # a displacement this long stands out from the noise of the positions


@dataclass(frozen=True)
class VehicleState:
    seconds: float
    position: Array  # (1, k)
    velocity: Array  # (1, k); zero while no motion stands out from the noise
    heading: Array  # (1, k); the way it moves or last moved, at any length, or else zero

    @classmethod
    def of(cls, recent: Chunk, model: MotionModel) -> VehicleState | None:
        if recent.is_fix and model.projection is None:
            return None
        recording = recent.recording(model.projection, model.dimension)
        if not len(recording):
            return None
        t, offsets = recording.t - recording.t[-1], recording.positions - recording.positions[-1]
        velocity = _final_velocity(t, offsets)
        far = np.flatnonzero(lengths(offsets) >= _HEADING_BANDWIDTHS * model.bandwidth)[-1:]
        heading = velocity if velocity.any() or not len(far) else -offsets[far]
        return cls(float(recording.t[-1]), recording.positions[-1:], velocity, heading)


def _final_velocity(t: Array, offsets: Array) -> Array:
    """The slope at t = 0 of a polynomial through the last samples."""
    count = max(int(np.count_nonzero(t >= -_WINDOW)), 2)
    t, offsets = t[-count:], offsets[-count:]
    distinct = len(np.unique(t))
    if distinct < 2:
        return np.zeros_like(offsets[:1])
    powers = np.vander(t, 3 if distinct >= _MIN_FOR_CURVE else 2, increasing=True)
    solver = np.linalg.pinv(powers)
    with np.errstate(all="ignore"):  # a wild sample gives no velocity
        coefficients = solver @ offsets
        scatter = np.sum((offsets - powers @ coefficients) ** 2) / max(count - powers.shape[1], 1)
        error = np.sqrt(scatter) * np.linalg.norm(solver[1])
        is_moving = _SIGNIFICANCE * error < np.linalg.norm(coefficients[1]) < np.inf
    return coefficients[1:2] if is_moving else np.zeros_like(offsets[:1])
