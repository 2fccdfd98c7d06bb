"""The answers to ~/integrate, ~/predict and ~/query, from one served model."""

from __future__ import annotations

from typing import Any

import numpy as np

from topo_motion.arrays import Array
from topo_motion.errors import InputError, LimitError
from topo_motion.planning.integrator import LONGEST_STEP
from topo_motion.planning.paths import Branches, Paths, Status
from topo_motion.ros.conversions import flat
from topo_motion.ros.served import Served
from topo_motion.ros.transforms import Transform

# A reply must fit in memory several times over.
MAX_POINTS = 2_000_000
MAX_QUERIES = 1_000_000
_SMALL = 2000  # coordinates in a reply


class Batch:
    """A request's arrays in the model's frame, and the reply's in the request's."""

    def __init__(self, served: Served, request: Any, to_model: Transform | None) -> None:
        self.served, self.request, k = served, request, served.model.dimension
        if request.dimension != k:
            raise InputError(f"the model is {k}-D, not {request.dimension}-D; set dimension to {k}")
        self._rotation: Array | None = None
        if to_model:
            self._rotation, self._shift = to_model.matrices(k)

    @property
    def is_small(self) -> bool:
        """Whether the answer surely takes about a millisecond, less than a change of thread."""
        request = self.request
        if not hasattr(request, "duration"):
            return len(request.positions) <= _SMALL
        places = request.starts if hasattr(request, "starts") else request.positions
        # Routes are of any length, and the first call with other lanes than usual builds them.
        options = "goals", "clearance", "backward", "max_acceleration"
        is_usual = not any(getattr(request, name, 0) for name in options)
        work = len(places) * request.duration
        is_short = 0 < work <= _SMALL * min(request.dt, LONGEST_STEP)
        return is_short and is_usual and not self.served.closed

    def points(self, name: str) -> Array:
        rows = self.vectors(name)
        return rows if self._rotation is None else rows + self._shift

    def vectors(self, name: str) -> Array:
        k, values = self.request.dimension, getattr(self.request, name)
        if not values or len(values) % k:
            raise InputError(f"{name} holds {len(values)} numbers; give {k} for each point")
        rows = np.frombuffer(values).reshape(-1, k)
        return rows if self._rotation is None else rows @ self._rotation.T

    def optional_vectors(self, name: str) -> Array | None:
        return self.vectors(name) if getattr(self.request, name) else None

    def flat_points(self, points: Array) -> Any:
        return self.flat_vectors(points if self._rotation is None else points - self._shift)

    def flat_vectors(self, vectors: Array) -> Any:
        return flat(vectors if self._rotation is None else vectors @ self._rotation)

    def flat_covariances(self, matrices: Array) -> Any:
        turn = self._rotation
        return flat(matrices if turn is None else turn.T @ matrices @ turn)

    def write_paths(self, paths: Paths, response: Any) -> None:
        response.status, response.lengths = flat(paths.status, "B"), flat(paths.lengths, "I")
        response.misses = flat(
            np.zeros(len(paths.status)) if paths.misses is None else paths.misses
        )
        if max(response.status) > Status.END_OF_PATH:
            first = int(np.argmax(paths.status > Status.END_OF_PATH))
            response.message = f"path {first}: {paths.explain(first)}"
        response.t = flat(paths.t)
        response.positions = self.flat_points(paths.positions)
        response.velocities = self.flat_vectors(paths.velocities)


def integrate(batch: Batch, response: Any) -> None:
    request = batch.request
    paths = batch.served.model.rollout(
        batch.points("starts"),
        request.duration or None,
        request.dt,
        velocities=batch.optional_vectors("velocities"),
        headings=batch.optional_vectors("headings"),
        distance=request.distance or None,
        goal=batch.points("goals") if request.goals else None,
        goal_heading=batch.optional_vectors("goal_headings"),
        goal_speed=None if request.goal_speed < 0 else request.goal_speed,
        avoid=batch.served.closed,
        max_acceleration=request.max_acceleration or None,
        goal_tolerance=request.goal_tolerance or None,
        backward=request.backward,
        seed=request.seed if request.sample else None,
        clearance=request.clearance,
        start_tolerance=request.start_tolerance or None,
        most_points=MAX_POINTS,
    )
    batch.write_paths(paths, response)


def predict(batch: Batch, response: Any) -> None:
    request, model = batch.request, batch.served.model
    asked = batch.points("positions"), batch.vectors("velocities"), request.duration, request.dt
    headings = batch.optional_vectors("headings")
    if request.sample:
        paths = model.predict(*asked, headings=headings, seed=request.seed, most_points=MAX_POINTS)
        branches = Branches(np.arange(len(paths.status)), np.ones(len(paths.status)), paths)
    else:
        branches = model.branches(*asked, headings=headings, most_points=MAX_POINTS)
    response.objects = flat(branches.vehicles, "I")
    response.probabilities = flat(branches.probabilities)
    batch.write_paths(batch.served.stopped_at_closed(branches.paths), response)


def query(batch: Batch, response: Any) -> None:
    model, points = batch.served.model, batch.points("positions")
    if len(points) > MAX_QUERIES:
        raise LimitError(
            f"{len(points):,} positions are over the limit of {MAX_QUERIES:,}; send fewer"
        )
    density, depths = model.density(points), model.edge_distance(points)
    velocities, covariances = model.velocity(points), model.velocity_covariance(points)
    if closed := batch.served.closed:
        gaps = closed.distance(points)
        depths = np.minimum(depths, gaps)
        density[gaps == 0] = velocities[gaps == 0] = covariances[gaps == 0] = 0
    response.status = flat(np.where(density > 0, response.INSIDE, response.OUTSIDE), "B")
    response.edge_distance, response.density = flat(depths), flat(density)
    response.velocities = batch.flat_vectors(velocities)
    response.covariances = batch.flat_covariances(covariances)
