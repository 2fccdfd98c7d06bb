"""Routes to a goal along the flow, by the busiest branch that gets there."""

from __future__ import annotations

import numpy as np

from topo_motion.arrays import Array, directions, lengths
from topo_motion.motion.cells import Cells
from topo_motion.motion.confinement import Fence, allowed
from topo_motion.motion.support import tree
from topo_motion.motion.survey import SAME_WAY, survey

_REACH = 3.0  # radii between linked places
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
        # Only where its own branch ends may a route turn a corner, so crossings stay crossings.
        stuck = np.bincount(tail[smooth], minlength=len(places)) == 0
        corner = stuck[tail] & (entering > 0.3) & (alike > -0.87)
        corner[corner] = allowed(fence, self.points[tail[corner]], self.points[head[corner]])

        toll = (1 + (lengths(seen.pull) / radius) ** 2) / seen.passes
        swerve = 1 + 4 * (1 - np.minimum(leaving, entering)) + 20 * (1 - alike)
        cost = lengths(hops) * toll[head] * swerve
        links = smooth | corner
        self.arrivals = csr_matrix((cost[links], (head[links], tail[links])), (len(places),) * 2)

    def routes(self, starts: Array, headings: Array, goal: Array, laps: Array) -> list[Array]:
        """For each start the points to pass, ending at `goal`; empty if it cannot be reached."""
        from scipy.sparse.csgraph import dijkstra

        last = self._in_view(goal, -1.0)
        if not len(last):
            return [self.points[:0]] * len(starts)
        cost, following, _ = dijkstra(
            self.arrivals, indices=last, min_only=True, return_predecessors=True
        )
        following = following.tolist()
        routes = []
        for start, heading, lap in zip(starts, headings, laps, strict=True):
            hop = (goal - start)[None]
            near = lengths(hop)[0] < 2 * _REACH * self.radius and directions(hop)[0] @ heading > 0.5
            if near and not lap and allowed(self.fence, start[None], goal[None])[0]:
                routes.append(goal[None])
                continue
            first = self._in_view(start, 1.0)
            first = first[(self.headings[first] @ heading > SAME_WAY) & np.isfinite(cost[first])]
            first = np.setdiff1d(first, last) if lap else first
            places = [first[cost[first].argmin()]] if len(first) else []
            while places and following[places[-1]] >= 0:
                places.append(following[places[-1]])
            routes.append(self._smoothed(start, places, goal) if places else self.points[:0])
        return routes

    def _in_view(self, x: Array, side: float) -> Array:
        """The places that lie ahead of `x` (`side` 1) or behind it (-1), in plain view."""
        near = np.array(self.tree.query_ball_point(x, _REACH * self.radius), dtype=int)
        ahead = np.einsum("ij,ij->i", directions(self.points[near] - x), self.headings[near])
        near = near[side * ahead > 0.6]
        return near[allowed(self.fence, np.tile(x, (len(near), 1)), self.points[near])]

    def _smoothed(self, start: Array, places: list[int], goal: Array) -> Array:
        """Points half a radius apart on the busiest line, eased out to the goal."""
        line = np.vstack([start, self.centred[places[:-1]], self.points[places[-1]], goal])
        along = np.r_[0, np.cumsum(lengths(np.diff(line, axis=0)))]
        stations = np.linspace(0, along[-1], int(2 * along[-1] / self.radius) + 2)
        line = np.column_stack([np.interp(stations, along, axis) for axis in line.T])
        for _ in range(8):
            line[1:-1] = (line[:-2] + 2 * line[1:-1] + line[2:]) / 4
        return line[1:]
