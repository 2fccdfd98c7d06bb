"""What a model needs in order to plan and predict, each part made when it is first asked for."""

from __future__ import annotations

from functools import cached_property, lru_cache

import numpy as np

from topo_motion.arrays import lengths, weighted_quantile
from topo_motion.motion.evidence import TICK, Evidence
from topo_motion.motion.settings import Settings
from topo_motion.motion.support import Support
from topo_motion.motion.survey import Survey, survey
from topo_motion.planning.graph import RouteGraph, route_graph
from topo_motion.planning.lanes import trace_lanes
from topo_motion.planning.members import Parameters
from topo_motion.planning.network import Network
from topo_motion.planning.prediction import Predictor
from topo_motion.topology.forbidden import Forbidden

_AVERAGING, _FIXES = 1.0, 5  # seconds, or fixes if that is longer, over which one is measured
_HARDEST = 0.99  # the quantile of the recorded accelerations that the limit is set by
_HEADROOM = 1.27  # times that, so that a path can keep the recorded pace and still correct itself
_TIME_TO_SPEED = 6.0  # seconds to reach the typical speed, for driving that never changed its own
_KEPT_NETWORKS = 8  # for so many clearances and regions to avoid


class Planner:
    def __init__(
        self,
        evidence: Evidence,
        settings: Settings,
        support: Support,
        parameters: Parameters | None,
    ) -> None:
        self.parameters = parameters  # of prediction, once they are known
        self._evidence, self._settings, self._support = evidence, settings, support
        # It holds no reference to the planner, so that a dropped model is freed at once.
        self._restricted = lru_cache(_KEPT_NETWORKS)(Network.restricted)

    def network(self, clearance: float, avoid: Forbidden | None, backward: bool) -> Network:
        whole = self._backward if backward else self._forward
        return self._restricted(whole, clearance, avoid) if clearance or avoid else whole

    def release_survey(self) -> None:
        """Over half of the memory, and of no more use once the other parts are made."""
        vars(self).pop("_survey", None)

    @cached_property
    def _forward(self) -> Network:
        lanes = trace_lanes(self._survey, self._support, self._settings.min_passes == 1)
        return Network.of(*lanes, self._support)

    @cached_property
    def _backward(self) -> Network:
        return self._forward.reversed()

    @cached_property
    def _survey(self) -> Survey:
        return survey(self._evidence, self._settings.forget_after)

    @cached_property
    def graph(self) -> RouteGraph:
        return route_graph(self._forward)

    @cached_property
    def predictor(self) -> Predictor:
        predictor = Predictor(self._survey, self._evidence, self._support, self.parameters)
        self.parameters = predictor.parameters
        return predictor

    @cached_property
    def max_acceleration(self) -> float:
        probes = self._survey.probes
        window = np.maximum(_AVERAGING, _FIXES * self._evidence.pieces[probes.pieces, TICK])
        states, _ = probes.resampled(probes.waits * (probes.steps > 0) / window, probes.speeds < 0)
        driving = states.joined & (states.waits > 0) & self._support.contains(states.positions)
        changes = np.append(lengths(np.diff(states.velocities, axis=0)), 0)[driving]
        hardest = np.quantile(changes / states.waits[driving], _HARDEST) if driving.any() else 0.0
        typical = weighted_quantile(probes.speeds, probes.steps, 0.5)
        return float(max(_HEADROOM * hardest, typical / _TIME_TO_SPEED))
