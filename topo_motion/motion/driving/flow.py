"""The flow of a model, prepared for one clearance and one direction of time."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from topo_motion.arrays import Array, directions, lengths
from topo_motion.compiled import loop
from topo_motion.density.index import build_index
from topo_motion.motion.driving.chart import make_chart
from topo_motion.motion.driving.integration import RUNNING, unpack_field, unpack_work, work_for
from topo_motion.motion.driving.paths import Status
from topo_motion.motion.driving.routes import RoadMap
from topo_motion.motion.driving.steering import HEADING, copy, find_way_on, pick_branch
from topo_motion.motion.geometry.confinement import allowed, allows, dot
from topo_motion.motion.geometry.support import Support, tree
from topo_motion.motion.pooling.cells import Cells
from topo_motion.motion.pooling.survey import SAME_WAY, survey

_OUTSIDE = int(Status.START_OUTSIDE)


class Flow:
    """`cells` are in the order of the support's centres. `sign` is -1 to run time backwards."""

    def __init__(self, cells: Cells, support: Support, clearance: float, sign: float) -> None:
        self.cells, self.support, self.clearance, self.sign = cells, support, clearance, sign
        self.fence = support.fence(clearance)
        radius, centres = support.radius, support.centres
        #: Where a path may pass for each centre: a wide clearance can rule out every line driven.
        self._havens = havens = support.eased_in(centres, clearance)
        self.road_map = RoadMap(cells.placed_at(havens), self.fence, radius, sign)
        prospects = self.road_map.prospects(centres, sign * cells.headings)
        favour = np.maximum(prospects / max(prospects.max(), 1e-9), 0.1) ** 4
        seen = survey(cells.weighted(favour), 2 * radius)
        anchors = support.eased_in(centres + seen.pull, clearance)
        anchors = np.where(allowed(self.fence, anchors, anchors)[:, None], anchors, havens)
        self.busiest = anchors[seen.passes.argmax()]
        #: About the length of the roads, each counted once.
        self.length = float(np.sum(cells.metres * favour / np.maximum(seen.passes, favour)))
        self._roomy = allowed(self.fence, havens, havens)
        # Weighting by distance makes the mean of slowness the time that a lap takes.
        weights = cells.metres * favour * seen.passes * np.where(self._roomy, 1, 1e-3)
        speed_spread = np.sqrt(seen.pace_spread**2 + cells.speed_variances / cells.speeds**2)
        columns = [weights / weights.max(), 1 / cells.speeds, speed_spread, seen.spread]
        self.table = table = np.column_stack([*columns, sign * cells.headings, anchors])
        wide, wide_rows = build_index(havens, 2.5 * radius)
        balls, edge, gap = self.fence
        #: What `integrate` takes.
        self.field = (tuple(balls), tuple(edge), gap, table, tuple(wide), wide_rows)
        self._capacity = max(balls.capacity, edge.capacity, wide.capacity)
        self.chart = tuple(make_chart(support, self.fence, table, self.work()[-1], anchors))

    def work(self) -> tuple:
        return work_for(self.cells.dimension, self._capacity)

    @cached_property
    def refuges(self) -> Any:
        """The havens that keep the clearance, as a tree."""
        return tree(self._havens[self._roomy if self._roomy.any() else slice(None)])

    def place(self, x: Array, headings: Array, tolerance: float) -> tuple[Array, Array, Array]:
        """`x` moved in where needed, the heading of its branch, and its status so far."""
        x, status = x.copy(), np.empty(len(x), np.int64)
        headings = self.sign * directions(headings)
        work = self.work()
        if _place(self.field, x, headings, work, status):
            return x, headings, status
        depth = np.zeros(len(x))
        depth[status != RUNNING] = self.support.edge_distance(x[status != RUNNING])
        near = np.flatnonzero((status != RUNNING) & (depth >= -tolerance))
        if len(near):
            moved, fits = self.support.move_inside(x[near], self.fence, self.refuges)
            fits &= lengths(moved - x[near]) <= tolerance + 2 * self.clearance + self.support.radius
            x[near[fits]] = moved[fits]
            _place(self.field, x, headings, work, status)
            status[near[~fits]] = Status.BLOCKED
        return x, headings, status


@loop
def _place(field: Any, x: Array, headings: Array, scratch: Any, status: Array) -> bool:
    """Returns whether the fence allows all of `x`."""
    (fence, guide), work = unpack_field(field), unpack_work(scratch)
    k, wanted, everywhere = len(fence.balls.low), work.way, True
    for i in range(len(x)):
        status[i] = RUNNING if allows(fence, x[i], x[i], work.inner) else _OUTSIDE
        everywhere &= status[i] == RUNNING
        if status[i] == RUNNING:
            copy(headings[i], wanted, k)
            pick_branch(fence.balls, guide.table, x[i], headings[i], work.inner)
            if dot(wanted, headings[i], k) < -SAME_WAY:  # perhaps the next lane goes that way
                haven = find_way_on(fence, guide, x[i], wanted, work.outer, work.inner)
                onward = guide.table[guide.wide_rows[max(haven, 0)], HEADING:]
                if haven >= 0 and dot(wanted, onward, k) > SAME_WAY:
                    copy(onward, headings[i], k)
    return everywhere
