"""Routes to a goal along the flow, by the busiest branch that gets there."""

from __future__ import annotations

import numpy as np

from topo_motion.arrays import Array, directions, lengths
from topo_motion.motion.geometry.confinement import Fence, allowed
from topo_motion.motion.geometry.support import tree
from topo_motion.motion.pooling.cells import Cells
from topo_motion.motion.pooling.survey import SAME_WAY, survey

_REACH = 3.0  # radii between linked places
_FORESIGHT = 150  # links over which a dead end is seen coming
_TURNING_SPEED = 0.7  # of the typical one
_CONE = 0.75  # the cosine between a link and the headings at its ends


class RoadMap:
    """Places a radius apart, each linked to those that can be driven to next."""

    def __init__(self, cells: Cells, fence: Fence, radius: float, sign: float) -> None:
        from scipy.sparse import csr_matrix

        places = cells.pooled(max(radius, cells.size), speed_class=1e9)
        seen = survey(places, 2 * radius)
        self.fence, self.radius = fence, radius
        self.points, self.headings = places.positions, sign * places.headings
        centred = self.points + seen.pull
        self.centred = np.where(allowed(fence, self.points, centred)[:, None], centred, self.points)
        self.tree = tree(self.points)

        pairs = self.tree.query_pairs(_REACH * radius, output_type="ndarray")
        tail, head = np.concatenate([pairs, pairs[:, ::-1]]).T
        hops = self.points[head] - self.points[tail]
        leaving, entering, alike = (
            np.einsum("ij,ij->i", a, b)
            for a, b in [
                (directions(hops), self.headings[tail]),
                (directions(hops), self.headings[head]),
                (self.headings[tail], self.headings[head]),
            ]
        )
        smooth = (np.minimum(leaving, entering) > _CONE) & (alike > SAME_WAY)
        smooth[smooth] = allowed(fence, self.points[tail[smooth]], self.points[head[smooth]])
        # A route may turn a corner where its branch ends. As a last resort it may where the next
        # one begins, or where vehicles slow down on both, so that crossings stay crossings.
        stuck, fresh = (
            np.bincount(end[smooth], minlength=len(places)) == 0 for end in (tail, head)
        )
        slow = places.speeds < _TURNING_SPEED * cells.typical_speed
        junction = (
            ~stuck[tail] & ~smooth & (leaving > -0.5) & (fresh[head] | slow[tail] & slow[head])
        )
        corner = (stuck[tail] | junction) & (entering > 0.3) & (alike > -0.87)
        corner[corner] = allowed(fence, self.points[tail[corner]], self.points[head[corner]])

        toll = (1 + 8 * (lengths(seen.pull) / radius) ** 2) / seen.passes
        swerve = 1 + 4 * (1 - np.minimum(leaving, entering)) + 20 * (1 - alike)
        cost = lengths(hops) * toll[head] * swerve
        cost += junction * cost[smooth].sum()
        links = smooth | corner
        self.arrivals = csr_matrix((cost[links], (head[links], tail[links])), (len(places),) * 2)

        links &= ~junction
        odds = (seen.passes[head] * np.exp(60 * (leaving - 1) + 8 * (alike - 1)))[links]
        odds /= np.bincount(tail[links], odds, len(places))[tail[links]]
        self._moves = csr_matrix((odds, (tail[links], head[links])), self.arrivals.shape)

    def prospects(self, positions: Array, headings: Array) -> Array:
        """The chance that driving on from each state meets no dead end; 1 if there is no loop."""
        from scipy.sparse.csgraph import connected_components

        loops = np.bincount(connected_components(self._moves, connection="strong")[1])
        if loops.max() < 0.2 * len(self.points):
            return np.ones(len(positions))
        chance = np.ones(len(self.points))
        for _ in range(min(_FORESIGHT, len(self.points) // 10)):
            chance = self._moves @ chance
        states = tree(np.hstack([self.points, 2 * self.radius * self.headings]))
        return chance[states.query(np.hstack([positions, 2 * self.radius * headings]))[1]]

    def routes(self, starts: Array, headings: Array, goal: Array, lap: bool) -> list[Array]:
        """For each start the points to pass, ending at `goal`; empty if it cannot be reached.

        A zero heading leaves the choice of branch open.
        """
        from scipy.sparse.csgraph import dijkstra

        nowhere, last = self.points[:0], self._in_view(goal, -1.0, headings[0] if lap else None)
        if not len(last):
            return [nowhere] * len(starts)
        cost, following, _ = dijkstra(
            self.arrivals, indices=last, min_only=True, return_predecessors=True
        )
        following, routes = following.tolist(), []
        for start, heading in zip(starts, headings, strict=True):
            if not lap and self._just_ahead(start, heading, goal):
                routes.append(self._smoothed(start, [], goal))
                continue
            first = self._in_view(start, 1.0, heading if heading.any() else None)
            first = first[np.isfinite(cost[first]) & ((cost[first] > 0) | (not lap))]
            places = [first[cost[first].argmin()]] if len(first) else []
            while places and following[places[-1]] >= 0:
                places.append(following[places[-1]])
            routes.append(self._smoothed(start, places, goal) if places else nowhere)
        return routes

    def _just_ahead(self, start: Array, heading: Array, goal: Array) -> bool:
        hop = (goal - start)[None]
        if lengths(hop)[0] >= 2 * _REACH * self.radius:
            return False
        ways = (
            heading
            if heading.any()
            else self.headings[self.tree.query_ball_point(start, 1.5 * self.radius)]
        )
        in_line = np.any(ways @ directions(hop)[0] > 0.5)
        return bool(in_line and allowed(self.fence, start[None], goal[None])[0])

    def _in_view(self, x: Array, side: float, heading: Array | None) -> Array:
        """The places in plain view ahead of `x` (`side` 1) or behind it (-1) on its branch.

        Those nearly in line are best, but a sharp bend may have none, and a corner has them to
        the side.
        """
        near = np.array(self.tree.query_ball_point(x, _REACH * self.radius), dtype=int)
        near = near[allowed(self.fence, np.tile(x, (len(near), 1)), self.points[near])]
        in_line = np.einsum("ij,ij->i", directions(self.points[near] - x), self.headings[near])
        fit = side * in_line
        if heading is not None:
            alike = self.headings[near] @ heading
            at_corner = np.minimum(fit, alike).max(initial=0) <= 0.6
            fit = np.minimum(fit, np.maximum(alike, 0.6 * (at_corner & (alike > -0.5))))
        return near[fit > (0.6 if fit.max(initial=0) > 0.6 else 0.1)]

    def _smoothed(self, start: Array, places: list[int], goal: Array) -> Array:
        """Points half a radius apart on the busiest line, eased out to the goal."""
        line = np.vstack([start, self.centred[places[:-1]], self.points[places[-1:]], goal])
        along = np.r_[0, np.cumsum(lengths(np.diff(line, axis=0)))]
        stations = np.linspace(0, along[-1], int(2 * along[-1] / self.radius) + 2)
        line = np.column_stack([np.interp(stations, along, axis) for axis in line.T])
        # Smoothing twice and taking the difference back out keeps bends from being cut.
        once = _blurred(line)
        return 2 * once - _blurred(once)


def _blurred(line: Array) -> Array:
    line = line.copy()
    for _ in range(16):
        line[1:-1] = (line[:-2] + 2 * line[1:-1] + line[2:]) / 4
    return line
