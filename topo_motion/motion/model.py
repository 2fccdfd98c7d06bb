"""A learned density over position and velocity, and what can be asked of it."""

from __future__ import annotations

import math
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from topo_motion.arrays import Array, as_points, directions, lengths, positive
from topo_motion.density.mixture import Mixture
from topo_motion.errors import InputError
from topo_motion.files import PathLike
from topo_motion.motion import description, storage
from topo_motion.motion.driving.branches import branch_velocities
from topo_motion.motion.driving.flow import Flow
from topo_motion.motion.driving.laps import Lap, typical_lap
from topo_motion.motion.driving.paths import Paths
from topo_motion.motion.driving.rollout import MOST_POINTS, Request, fitted_step, roll_out
from topo_motion.motion.fitting.selection import Fit
from topo_motion.motion.geometry.grid import Grid, occupancy_grid
from topo_motion.motion.geometry.support import Support
from topo_motion.motion.pooling.summary import Summary
from topo_motion.motion.settings import Settings
from topo_motion.recordings.geodesy import Projection


class MotionModel:
    """Made by `learn` or `load`. It never changes, and threads may share it.

    Points are arrays of shape (m, k), in metres and seconds.
    """

    def __init__(
        self, summary: Summary, settings: Settings, fit: Fit, velocity_scale: float
    ) -> None:
        self.summary, self.settings, self.fit = summary, settings, fit
        self.velocity_scale = float(velocity_scale)
        self.bandwidth, self.barcode, self.reason = float(fit.bandwidth), fit.barcode, fit.reason
        self.interval = (fit.interval.low, fit.interval.high)
        self.betti = fit.interval.betti
        self.projection, self.frame_id = summary.projection, summary.frame_id
        self._cells = cells = summary.cells[fit.kept] + fit.plugs
        self.dimension, self.centres, self.velocities = (
            cells.dimension,
            cells.positions,
            cells.velocities,
        )
        samples = np.hstack([self.centres, self.velocity_scale * self.velocities])
        self._mixture = Mixture(samples, cells.seconds, self.bandwidth, settings.kernel)
        self.weights = self._mixture.weights

    def __reduce__(self) -> tuple:
        return MotionModel, (self.summary, self.settings, self.fit, self.velocity_scale)

    def __repr__(self) -> str:
        return f"<MotionModel with Betti numbers {self.betti}, bandwidth {self.bandwidth:.3g} m>"

    @property
    def trimmed(self) -> Array:
        """Places (n, k) that were driven too rarely to shape the support."""
        return self.summary.cells.positions[~self.fit.kept]

    @property
    def typical_speed(self) -> float:
        return self._cells.typical_speed

    def contains(self, x: ArrayLike) -> Array:
        """Whether each point is in the support: (m,) bool."""
        return self._mixture.contains(self._points(x))

    def density(self, x: ArrayLike, velocities: ArrayLike | None = None) -> Array:
        """The density (m,) of position or, given `velocities`, the joint one. Zero outside."""
        x = self._points(x)
        if velocities is None:
            return self._mixture.marginal_pdf(x)
        scaled = self.velocity_scale * self._beside(x, velocities, "velocities")
        return self._mixture.pdf(np.hstack([x, scaled])) * self.velocity_scale**self.dimension

    def velocity(self, x: ArrayLike, headings: ArrayLike | None = None) -> Array:
        """E(V|P), (m, k), zero outside. With `headings`, the mean of the branch most like each."""
        if headings is None:
            return self._mixture.conditional_mean(self._points(x)) / self.velocity_scale
        x = self._points(x)
        facing = directions(self._beside(x, headings, "headings"))
        return (
            branch_velocities(self._marginal, self._flows(0.0, 1.0), x, facing)
            / self.velocity_scale
        )

    def velocity_covariance(self, x: ArrayLike) -> Array:
        """Cov(V|P), (m, k, k), the kernel's own spread included. Zero outside."""
        return self._mixture.conditional_covariance(self._points(x)) / self.velocity_scale**2

    def against_flow(self, x: ArrayLike, velocities: ArrayLike) -> Array:
        """Whether each velocity opposes every branch at its place. False outside and at rest."""
        x = self._points(x)
        velocities = self._beside(x, velocities, "velocities")
        flow = self.velocity(x, headings=velocities)
        opposed = np.einsum("ij,ij->i", directions(flow), directions(velocities)) < -0.25
        return opposed & (lengths(velocities) > 0.05 * lengths(flow))

    def edge_distance(self, x: ArrayLike) -> Array:
        """Metres (m,) to the edge, positive inside. Inside a 3-D support it is a lower bound."""
        return self._support.edge_distance(self._points(x))

    def rollout(
        self,
        starts: ArrayLike,
        duration: float | None = None,
        dt: float = 0.1,
        *,
        headings: ArrayLike | None = None,
        distance: float | None = None,
        goal: ArrayLike | None = None,
        goal_tolerance: float | None = None,
        backward: bool = False,
        seed: int | None = None,
        clearance: float = 0.0,
        start_tolerance: float | None = None,
        most_points: int = MOST_POINTS,
    ) -> Paths:
        """Trajectories that never leave the support, until `duration`, `distance` or `goal`.

        `dt` is halved as often as it takes to keep the segments between points inside too.
        `headings` pick among the branches at the starts, and a goal at its start means one lap.
        A `seed` gives random samples of the motion instead of the mean flow. A start within
        `start_tolerance` of the support, by default one bandwidth, is moved in.
        """
        if duration is None and distance is None and goal is None:
            raise InputError("a rollout needs an end; pass a duration, a distance or a goal")
        if seed is not None and not (isinstance(seed, int | np.integer) and seed >= 0):
            raise InputError(f"seed must be a whole number, zero or more, not {seed!r}")
        starts = self._points(starts, "starts")
        duration = _amount(duration, "duration", math.inf)
        request = Request(
            starts,
            np.zeros_like(starts)
            if headings is None
            else self._beside(starts, headings, "headings"),
            fitted_step(positive(dt, "dt"), duration),
            duration,
            _amount(distance, "distance", math.inf),
            None if goal is None else self._beside(starts, goal, "goal"),
            _amount(goal_tolerance, "goal_tolerance", 0.0),
            _amount(start_tolerance, "start_tolerance", self.bandwidth),
            seed,
            most_points,
        )
        flow = self._flows(
            positive(clearance, "clearance", or_zero=True), -1.0 if backward else 1.0
        )
        plain = self.settings.paper and goal is None and distance is None and seed is None
        return roll_out(flow, request, self.velocity if plain else None)

    def typical_lap(self) -> Lap:
        """One lap of the main line, or the main open path, with the widths to each side."""
        return typical_lap(self, self._flows(0.0, 1.0))

    def occupancy_grid(self, resolution: float | None = None, *, margin: float = 0.0) -> Grid:
        """0 where a cell's centre is at least `margin` inside the support, otherwise 100."""
        # A bandwidth that was not derived may leave holes smaller than any cell.
        derived = self.settings.bandwidth == "auto" and not self.settings.paper
        return occupancy_grid(
            self._support.from_above,
            self.betti if self.dimension == 2 else None,
            None if resolution is None else positive(resolution, "resolution"),
            positive(margin, "margin", or_zero=True),
            strict=derived,
        )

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
        return description.info(self)

    def describe(self) -> str:
        """The same in words."""
        return description.in_words(self.info())

    def save(self, path: PathLike) -> None:
        """Write the model file. An existing one is replaced at once or not at all."""
        storage.save(path, self.summary, self.settings, self.fit, self.velocity_scale)

    @classmethod
    def load(cls, path: PathLike) -> MotionModel:
        return storage.load(path, cls)

    def warm_up(self) -> None:
        """Compile and build now what the first call of each query would."""
        x, v = self.centres[:1], self.velocities[:1]
        self.density(x, v), self.velocity(x), self.velocity_covariance(x), self.edge_distance(x)
        self.against_flow(x, v)
        self.rollout(x, 1e-3, 1e-3, goal=x)

    @cached_property
    def _marginal(self) -> Any:
        return self._mixture.marginal(self.dimension)

    @cached_property
    def _support(self) -> Support:
        return Support(self._marginal.index)

    @cached_property
    def _flows(self) -> Any:
        """The `Flow` for a clearance and a direction of time."""
        return lru_cache(8)(partial(Flow, self._cells[self._marginal.order], self._support))

    def _points(self, x: ArrayLike, name: str = "x") -> Array:
        return as_points(x, name, self.dimension)

    def _beside(self, x: Array, values: ArrayLike, name: str) -> Array:
        """`values`, one row for each of `x`; a single row serves all."""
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
