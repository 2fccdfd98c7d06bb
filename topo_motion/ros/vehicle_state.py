"""Where the vehicle is against the model, and where it will go."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from nav_msgs.msg import Path

from topo_motion.arrays import Array, lengths
from topo_motion.motion.driving.paths import Status
from topo_motion.motion.model import MotionModel
from topo_motion.ros.options import Options
from topo_motion.ros.planning import first_path
from topo_motion.ros.sampling import Chunk
from topo_motion.ros.served import Served


@dataclass(frozen=True)
class VehicleState:
    seconds: float
    position: Array  # (1, k)
    velocity: Array  # (1, k); zero while no motion stands out from the noise

    @classmethod
    def of(cls, recent: Chunk, model: MotionModel) -> VehicleState | None:
        """From the last sample, and the latest before it that is two bandwidths away."""
        if recent.source == "fix" and model.projection is None:
            return None
        recording = recent.recording(model.projection, model.dimension)
        if not len(recording):
            return None
        waited = recording.t[-1] - recording.t
        moved = recording.positions[-1] - recording.positions
        far = np.flatnonzero((lengths(moved) >= 2 * model.bandwidth) & (waited > 0))[-1:]
        velocity = moved[far] / waited[far] if len(far) else moved[-1:]
        return cls(float(recording.t[-1]), recording.positions[-1:], velocity)

    def prediction(self, served: Served, options: Options) -> Path | None:
        """None if the vehicle is too far from the support."""
        paths = served.model.rollout(
            self.position, options.prediction_horizon, options.path_step, headings=self.velocity
        )
        if paths.status[0] == Status.START_OUTSIDE:
            return None
        return first_path(served, paths, round(self.seconds * 1e9))
