"""A learned density over position and velocity, and what can be asked of it."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from topo_motion.arrays import Array, as_points, directions, dots, lengths, positive
from topo_motion.errors import InputError
from topo_motion.files import PathLike
from topo_motion.model import description
from topo_motion.motion import storage
from topo_motion.motion.field import Field
from topo_motion.motion.fit import Fit
from topo_motion.motion.grid import OCCUPIED, Grid, marked, occupancy_grid
from topo_motion.motion.settings import Settings
from topo_motion.motion.summary import Summary
from topo_motion.motion.support import Support
from topo_motion.planning.graph import RouteGraph
from topo_motion.planning.laps import Lap, typical_lap
from topo_motion.planning.members import Parameters
from topo_motion.planning.paths import Branches, Paths
from topo_motion.planning.planner import Planner
from topo_motion.planning.prediction import Query
from topo_motion.planning.rollout import (
    MAX_POINTS,
    OPPOSED,
    Request,
    fitted_step,
    plain_roll_out,
    roll_out,
)
from topo_motion.recordings.geodesy import Projection
from topo_motion.topology.forbidden import Forbidden

_AT_REST = 0.05  # of the flow's speed; a slower vehicle has no direction to speak of
_LOCALISER_ERROR = 0.4  # seconds at the typical speed, by which a start or goal may lie outside


class MotionModel:
    """Made by `learn` or `load`. It never changes, and threads may share it.

    Points are arrays of shape (m, k), in metres and seconds.
    """

    def __init__(
        self,
        summary: Summary,
        settings: Settings,
        fit: Fit,
        velocity_scale: float,
        forbidden: Forbidden | None = None,
    ) -> None:
        self._stored = storage.Stored(summary, settings, fit, float(velocity_scale), forbidden)
        self.summary, self.settings, self.fit, self.velocity_scale, self.forbidden = self._stored
        self.bandwidth, self.barcode, self.reason = float(fit.bandwidth), fit.barcode, fit.reason
        self.interval, self.betti, self.typical_speed = fit.interval, fit.betti, fit.typical_speed
        self.projection, self.frame_id = summary.projection, summary.frame_id
        self.centres, self.velocities = fit.centres.positions, fit.centres.velocities
        self.radii, self.dimension = fit.centres.radii, summary.dimension
        #: Places (n, k) that were driven too rarely to shape the support.
        self.trimmed = fit.trimmed
        self._field = Field(fit.centres, settings.kernel, self.bandwidth / self.velocity_scale)
        self.weights = self._field.weights
        self._parameters: Parameters | None = None

    def __reduce__(self) -> tuple:
        """What is stored, and the parameters of prediction, which are slow to fit again."""
        parameters = self._planner.parameters if "_planner" in vars(self) else self._parameters
        return MotionModel, tuple(self._stored), {"_parameters": parameters}

    def __repr__(self) -> str:
        return f"<MotionModel with Betti numbers {self.betti}, bandwidth {self.bandwidth:.3g} m>"

    @property
    def max_acceleration(self) -> float:
        """The limit in m/s² that rollouts keep to, learned from the driving."""
        return self._planner.max_acceleration

    def contains(self, x: ArrayLike) -> Array:
        """Whether each point is in the support: (m,) bool."""
        return self._field.density(self._points(x)) > 0

    def density(self, x: ArrayLike, velocities: ArrayLike | None = None) -> Array:
        """The density (m,) of position or, given `velocities`, the joint one. Zero outside."""
        x = self._points(x)
        if velocities is None:
            return self._field.density(x)
        return self._field.joint_density(x, self._broadcast_rows(x, velocities, "velocities"))

    def velocity(self, x: ArrayLike, headings: ArrayLike | None = None) -> Array:
        """E(V|P), (m, k), zero outside. With `headings`, the mean of the branch most like each."""
        x = self._points(x)
        if headings is None:
            return self._field.mean(x)
        return self._field.branch_mean(x, self._broadcast_rows(x, headings, "headings"))

    def velocity_covariance(self, x: ArrayLike) -> Array:
        """The covariance (m, k, k) of the velocities that were driven there. Zero outside."""
        return self._field.covariance(self._points(x))

    def against_flow(self, x: ArrayLike, velocities: ArrayLike) -> Array:
        """Whether each velocity opposes every branch at its place. False outside and at rest."""
        x = self._points(x)
        velocities = self._broadcast_rows(x, velocities, "velocities")
        flow = self.velocity(x, headings=velocities)
        opposed = dots(directions(flow), directions(velocities)) < OPPOSED
        return opposed & (lengths(velocities) > _AT_REST * lengths(flow))

    def edge_distance(self, x: ArrayLike) -> Array:
        """Metres (m,) to the edge, positive inside. Inside a 3-D support it is a lower bound."""
        return self._support.edge_distance(self._points(x))

    def rollout(
        self,
        starts: ArrayLike,
        duration: float | None = None,
        dt: float = 0.1,
        *,
        velocities: ArrayLike | None = None,
        headings: ArrayLike | None = None,
        distance: float | None = None,
        goal: ArrayLike | None = None,
        goal_heading: ArrayLike | None = None,
        goal_speed: float | None = None,
        goal_tolerance: float | None = None,
        avoid: Forbidden | None = None,
        max_acceleration: float | None = None,
        backward: bool = False,
        seed: int | None = None,
        clearance: float = 0.0,
        start_tolerance: float | None = None,
        most_points: int = MAX_POINTS,
    ) -> Paths:
        """How to drive on, never leaving the support, until `duration`, `distance` or `goal`.

        A path starts at its `velocities`, or else at the flow's. `headings` pick among the
        branches where there is no velocity, and a goal at its start means one lap. A `seed` gives
        random samples instead of the main line. `dt` is halved as often as it takes to keep the
        segments between points inside too.
        """
        if duration is None and distance is None and goal is None:
            raise InputError("a rollout needs an end; pass a duration, a distance or a goal")
        _check_avoid(avoid)
        starts, sign = self._points(starts, "starts"), -1.0 if backward else 1.0
        duration = _amount(duration, "duration", math.inf)
        plain = self.settings.paper and all(
            each is None for each in (goal, distance, seed, velocities, avoid, max_acceleration)
        )
        if max_acceleration is not None:
            max_acceleration = positive(max_acceleration, "max_acceleration")
        request = Request(
            starts,
            None
            if velocities is None
            else sign * self._broadcast_rows(starts, velocities, "velocities"),
            sign * self._broadcast_rows(starts, headings, "headings"),
            fitted_step(positive(dt, "dt"), duration),
            duration,
            _amount(distance, "distance", math.inf),
            None if goal is None else self._broadcast_rows(starts, goal, "goal"),
            sign * self._broadcast_rows(starts, goal_heading, "goal_heading"),
            _amount(goal_speed, "goal_speed", math.inf),
            _amount(goal_tolerance, "goal_tolerance", 0.0),
            _amount(start_tolerance, "start_tolerance", self._tolerance),
            math.inf if plain else max_acceleration or self.max_acceleration,
            velocities is not None or max_acceleration is not None,
            _checked_seed(seed),
            most_points,
        )
        clearance = positive(clearance, "clearance", or_zero=True)
        if plain:
            region, speed = self._support.region(clearance), self.typical_speed
            paths = plain_roll_out(
                self._support, region, request, lambda x: sign * self.velocity(x), speed
            )
        else:
            avoid = avoid if avoid is not None and len(avoid.radii) else None
            paths = roll_out(self._planner.network(clearance, avoid, bool(backward)), request)
        return replace(paths, t=-paths.t, velocities=-paths.velocities) if backward else paths

    def predict(
        self,
        positions: ArrayLike,
        velocities: ArrayLike,
        duration: float = 5.0,
        dt: float = 0.1,
        *,
        headings: ArrayLike | None = None,
        seed: int | None = None,
        most_points: int = MAX_POINTS,
    ) -> Paths:
        """What each vehicle will do: its likeliest path or, with a `seed`, one random sample."""
        query = self._query(positions, velocities, headings, duration, dt, most_points)
        return self._planner.predictor.predict(query, _checked_seed(seed))

    def branches(
        self,
        positions: ArrayLike,
        velocities: ArrayLike,
        duration: float = 5.0,
        dt: float = 0.1,
        *,
        headings: ArrayLike | None = None,
        most_points: int = MAX_POINTS,
    ) -> Branches:
        """Each way that each vehicle may go within `duration`, with its probability."""
        query = self._query(positions, velocities, headings, duration, dt, most_points)
        return self._planner.predictor.branches(query)

    def route_graph(self) -> RouteGraph:
        """Directed lanes between junctions, and the turns that were made between them."""
        return self._planner.graph

    def typical_lap(self) -> Lap:
        """One lap of the main line, or the main open path, with the widths to each side."""
        return typical_lap(self._planner.network(0.0, None, False), self.rollout)

    def occupancy_grid(
        self,
        resolution: float | None = None,
        *,
        margin: float = 0.0,
        avoid: Forbidden | None = None,
    ) -> Grid:
        """0 where a cell's centre is at least `margin` inside the support, otherwise 100."""
        _check_avoid(avoid)
        # A bandwidth that was not derived may leave holes smaller than any cell.
        derived = self.settings.bandwidth == "auto" and not self.settings.paper
        margin = positive(margin, "margin", or_zero=True)
        grid = occupancy_grid(
            self._support.from_above,
            self.betti if self.dimension == 2 else None,
            None if resolution is None else positive(resolution, "resolution"),
            margin,
            strict=derived,
        )
        return grid if avoid is None else marked(grid, avoid, OCCUPIED, margin)

    def outline(self) -> list[Array]:
        """Closed rings (n, 2): counter-clockwise round the support, clockwise round its holes."""
        return self._support.from_above.edge.rings()

    def to_local(self, lat: ArrayLike, lon: ArrayLike) -> Array:
        """Metres (m, 2) in the model's frame."""
        return self._on_earth().to_local(lat, lon)

    def to_geodetic(self, xy: ArrayLike) -> Array:
        """Latitudes and longitudes (m, 2)."""
        return self._on_earth().to_geodetic(xy)

    def info(self) -> dict[str, Any]:
        """What was read and chosen, JSON-ready."""
        return description.info(self._stored)

    def describe(self) -> str:
        """The same in words."""
        return description.in_words(self.info())

    def save(self, path: PathLike) -> None:
        """Write the model file. An existing one is replaced at once or not at all."""
        storage.save(path, self._stored)

    @classmethod
    def load(cls, path: PathLike) -> MotionModel:
        return storage.load(path, cls)

    def warm_up(self) -> None:
        """Compile and build now what the first call of each query would."""
        x, v = self.centres[:1], self.velocities[:1]
        self.density(x, v), self.velocity(x), self.velocity_covariance(x), self.edge_distance(x)
        self.against_flow(x, v)
        self.rollout(x, 1e-3, 1e-3, goal=x), self.rollout(x, 1e-3, 1e-3), self.predict(x, v, 1e-3)
        self._planner.release_survey()

    @cached_property
    def _support(self) -> Support:
        return Support(self._field.marginal.index, self.bandwidth)

    @cached_property
    def _planner(self) -> Planner:
        return Planner(self.summary.evidence, self.settings, self._support, self._parameters)

    @cached_property
    def _tolerance(self) -> float:
        return max(self.bandwidth, _LOCALISER_ERROR * self.typical_speed)

    def _query(
        self,
        x: ArrayLike,
        v: ArrayLike,
        headings: ArrayLike | None,
        duration: float,
        dt: float,
        most: int,
    ) -> Query:
        x, duration = self._points(x, "positions"), positive(duration, "duration", or_zero=True)
        states = (
            x,
            self._broadcast_rows(x, v, "velocities"),
            self._broadcast_rows(x, headings, "headings"),
        )
        return Query(
            *states, duration, fitted_step(positive(dt, "dt"), duration), self._tolerance, most
        )

    def _points(self, x: ArrayLike, name: str = "x") -> Array:
        return as_points(x, name, self.dimension)

    def _broadcast_rows(self, x: Array, values: ArrayLike | None, name: str) -> Array:
        """`values`, one row for each of `x`; a single row serves all, and None is zero."""
        if values is None:
            return np.zeros(x.shape)
        rows = self._points(values, name)
        if len(rows) not in (1, len(x)):
            raise InputError(f"{name} has {len(rows)} rows for {len(x)} points; pass one each")
        return rows if len(rows) == len(x) else np.repeat(rows, len(x), axis=0)

    def _on_earth(self) -> Projection:
        if self.projection is None:
            raise InputError(
                "this model was learned from metres, not latitude and longitude; learn it with a "
                "datum to place it on the Earth"
            )
        return self.projection


load = MotionModel.load


def _amount(value: float | None, name: str, default: float) -> float:
    return default if value is None else positive(value, name, or_zero=True)


def _checked_seed(seed: int | None) -> int | None:
    if seed is not None and not (isinstance(seed, int | np.integer) and seed >= 0):
        raise InputError(f"seed must be a whole number, zero or more, not {seed!r}")
    return seed


def _check_avoid(avoid: Any) -> None:
    if avoid is not None and not isinstance(avoid, Forbidden):
        raise InputError(f"avoid must be a tm.Forbidden, not a {type(avoid).__name__}")
