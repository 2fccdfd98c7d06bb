"""Motion models against Gaussian mixture regression, on simulated laps that neither has seen."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from gmr import GMM
from matplotlib.figure import Figure
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from sklearn.mixture import GaussianMixture

from experiments.results import Picture, Table
from topo_motion.arrays import Array, lengths
from topo_motion.density.grids import grid_axes, on_grid
from topo_motion.errors import LearningError
from topo_motion.model.learning import learn
from topo_motion.recordings.courses import Course
from topo_motion.recordings.recording import Recording
from topo_motion.recordings.simulation import Drive, simulate_drive

COURSES = ("circuit", "figure_eight")
STEP = 0.1  # seconds, between fixes and between the points of a rollout
STARTS = 50


class Learned(NamedTuple):
    velocity: Callable[[Array], Array]
    roll_out: Callable[[Array, Array, int], Array]  # starts, headings, steps -> (m, steps + 1, 2)
    contains: Callable[[Array], Array] | None = None
    radius: float | str = "unbounded"


def bounded(recording: Recording, *, paper: bool) -> Learned:
    model = learn(recording, paper=paper)

    def roll_out(starts: Array, headings: Array, steps: int) -> Array:
        paths = model.rollout(starts, steps * STEP, STEP, headings=headings)
        on_time = np.searchsorted(paths.t, STEP * (np.arange(steps + 1) - 1e-6))
        return paths.positions[:, np.minimum(on_time, len(paths.t) - 1)]

    return Learned(model.velocity, roll_out, model.contains, model.bandwidth)


def regression(recording: Recording, *, components: int) -> Learned:
    """gmr on a mixture from scikit-learn's EM, which is regularised and starts from k-means."""
    velocities = np.gradient(recording.positions, recording.t, axis=0)
    em = GaussianMixture(components, random_state=0, max_iter=300)
    em.fit(np.hstack([recording.positions, velocities]))
    velocity = partial(GMM(components, em.weights_, em.means_, em.covariances_).predict, [0, 1])

    def roll_out(starts: Array, headings: Array, steps: int) -> Array:
        path = [starts]
        for _ in range(steps):
            path.append(path[-1] + STEP * velocity(path[-1] + STEP / 2 * velocity(path[-1])))
        return np.stack(path, axis=1)

    return Learned(velocity, roll_out)


METHODS = {
    "default": partial(bounded, paper=False),
    "paper=True": partial(bounded, paper=True),
    "gmr, 50": partial(regression, components=50),
    "gmr, 200": partial(regression, components=200),
}


def dtw_distance(a: Array, b: Array) -> float:
    """The least sum of distances over all time warpings, for each point of `a`."""
    costs = cdist(a, b)
    best = np.cumsum(costs[0])
    for row in costs[1:]:
        entering = row + np.minimum(best, np.append(np.inf, best[:-1]))
        along = np.cumsum(row)
        best = along + np.minimum.accumulate(entering - along)
    return float(best[-1] / len(a))


def on_track(course: Course, points: Array) -> Array:
    """Whether each of `points` (..., 2) is on the tarmac."""
    return KDTree(course.centre).query(points)[0] <= course.width / 2


def score(learned: Learned, unseen: Drive) -> tuple[list[object], Array]:
    """A row of the table, and the rollouts behind it: each one lap long, from an unseen place."""
    steps = round(unseen.lap_time / STEP)
    firsts = np.linspace(0, len(unseen.positions) - steps - 1, STARTS).astype(int)
    driven = unseen.positions[firsts[:, None] + np.arange(steps + 1)]
    paths = learned.roll_out(driven[:, 0], unseen.velocities[firsts], steps)
    errors = lengths(learned.velocity(unseen.positions) - unseen.velocities)
    stays = on_track(unseen.course, paths).all(axis=1)
    # A rollout that stalls or takes a wrong turn stays on the track too, so follow its progress.
    apart = np.linalg.norm(paths - driven, axis=2).max(axis=1)
    laps = stays & (apart < 0.05 * unseen.course.length)
    dtw = [dtw_distance(*pair) for pair in zip(paths, driven, strict=True)]
    figures = [np.median(errors), np.sqrt(np.mean(errors**2)), np.median(dtw)]
    return [learned.radius, *figures, f"{stays.mean():.0%}", f"{laps.mean():.0%}"], paths


def run() -> Iterator[Table | Picture]:
    figure = Figure(figsize=(13, 4.4), constrained_layout=True)
    rows = []
    for name, panels in zip(COURSES, figure.subplots(len(COURSES), len(METHODS)), strict=True):
        seen, unseen = (simulate_drive(name, 10, 1 / STEP, seed=seed) for seed in (0, 1))
        course = seen.course
        axes = grid_axes(course.centre.min(axis=0) - 30, course.centre.max(axis=0) + 30, 1.0)
        for (method, fit), panel in zip(METHODS.items(), panels, strict=True):
            panel.contourf(
                *axes, on_grid(partial(on_track, course), axes).T, [0.5, 1], colors="0.7"
            )
            panel.set(title=method, aspect="equal", xticks=[], yticks=[])
            panel.autoscale(False)
            try:
                learned = fit(seen.recording)
            except LearningError as error:
                rows.append([name, method, f"refused: {error}", *[""] * 5])
                continue
            row, paths = score(learned, unseen)
            rows.append([name, method, *row])
            if learned.contains:
                support = on_grid(learned.contains, axes).T
                panel.contourf(*axes, support, [0.5, 1], colors="C0", alpha=0.3)
            panel.plot(*paths.T, "C3", linewidth=0.5)
            panel.plot(*paths[:, -1].T, "k.", markersize=3)
    yield Picture("laps", figure)
    header = ["Course", "Model", "Radius (m)", "Velocity error, median (m/s)", "RMS (m/s)"]
    header += ["DTW, median (m)", "On the track", "And round on pace"]
    yield Table(f"Ten unseen laps, and {STARTS} rollouts of one lap", header, rows)
