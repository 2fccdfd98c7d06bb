"""One model with every message made from it, so that topics and services change together."""

from __future__ import annotations

import json
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from nav_msgs.msg import MapMetaData, OccupancyGrid
from rclpy.serialization import serialize_message
from std_msgs.msg import String

from topo_motion.arrays import Array
from topo_motion.errors import TopoMotionError
from topo_motion.export.nav2_grids import free_space, narrow_lanes, speed_limits
from topo_motion.model.motion_model import MotionModel
from topo_motion.motion.grid import MAX_GRID_SIDE, OCCUPIED, Grid, marked
from topo_motion.planning.paths import Paths
from topo_motion.recordings.geodesy import Projection
from topo_motion.ros.conversions import field_message, fix_message, grid_message
from topo_motion.ros.markers import model_markers, no_markers, route_marker
from topo_motion.ros.options import Options
from topo_motion.ros.sampling import has_own_origin
from topo_motion.topology.forbidden import Forbidden

_NOWHERE = OccupancyGrid(info=MapMetaData(width=1, height=1, resolution=1.0), data=[100])
#: Each latched topic, with the message that withdraws a model from it.
BLANK = {
    "support": _NOWHERE,
    "velocity_field": field_message(np.empty((0, 2)), np.empty((0, 2)), np.empty(0)),
    "markers": no_markers(),
    "datum": fix_message(None),
    "info": String(data="{}"),
    "keepout_mask": _NOWHERE,
    "speed_mask": _NOWHERE,
}
_MAX_FIELD_POINTS, _MAX_ARROWS = 100_000, 3000  # what RViz still draws smoothly
_INSTANT = 1e-3  # seconds of a rollout that is only there to be compiled
_MIN_THINNING = 1.2  # the least factor by which a lattice that is too large is widened


class NoModelError(TopoMotionError):
    """A request came before there was a model."""

    def __init__(self) -> None:
        super().__init__("there is no model yet; drive some laps and call ~/learn")


@dataclass(frozen=True)
class Served:
    model: MotionModel
    frame_id: str
    grids: dict[str, Grid]  # by topic, those that show closed regions
    messages: dict[str, Any]  # by topic; the headers are filled on publishing
    robot_radius: float
    warning: str = ""
    closed: Forbidden | None = None
    closed_to_robot: Forbidden | None = None  # wider by its radius, and by the cells that it closes

    @property
    def support(self) -> Grid:
        return self.grids["support"]

    def avoiding(self, regions: Forbidden | None) -> Served:
        if regions is None:
            return self
        grids = {topic: marked(grid, regions, OCCUPIED) for topic, grid in self.grids.items()}
        room = self.robot_radius + math.sqrt(2) * self.support.resolution
        return replace(
            self,
            grids=grids,
            messages=self.messages | {topic: grid_message(grid) for topic, grid in grids.items()},
            closed=regions,
            closed_to_robot=replace(regions, radii=regions.radii + room),
        )

    @property
    def has_own_origin(self) -> bool:
        return has_own_origin(self.model.summary, self.model.settings)

    def stopped_at_closed(self, paths: Paths) -> Paths:
        """Predicted `paths`, each ended before the first step that may enter a closed region."""
        if self.closed is None:
            return paths
        x = paths.positions
        gaps = self.closed.distance(x.reshape(-1, x.shape[2])).reshape(x.shape[:2])
        steps = np.linalg.norm(np.diff(x, axis=1), axis=2)
        return paths.stop_before((gaps[:, 1:] == 0) | (gaps[:, :-1] + gaps[:, 1:] < steps))

    def warm_up(self) -> None:
        """Compile and build now what the first request would."""
        self.model.warm_up()
        place = self.model.centres[:1]
        self.model.branches(place, self.model.velocities[:1], _INSTANT)
        far = Forbidden.discs(place[:, :2] + self.support.resolution * MAX_GRID_SIDE, 0.0)
        for avoid in (far, None):
            self.model.rollout(
                place, _INSTANT, goal=place, avoid=avoid, clearance=self.support.clearance
            )


def prepare(model: MotionModel, frame_id: str, options: Options) -> Served:
    """All the slow work of serving `model`. It also leaves the compiled code in numba's cache."""
    grid = free_space(model, options.resolution or None, robot_radius=options.robot_radius)
    field, _ = _lattice(model, model.bandwidth / 2, _MAX_FIELD_POINTS)
    arrows, size = _lattice(model, model.bandwidth, _MAX_ARROWS)
    markers = model_markers(frame_id, arrows, model.velocity(arrows), size, model.outline())
    markers.markers.append(route_marker(frame_id, model.route_graph(), size))
    info = model.info() | {"frame_id": frame_id}
    messages = {
        "velocity_field": field_message(field, model.velocity(field), model.density(field)),
        "markers": serialize_message(markers),  # thousands of objects: too slow for the executor
        "datum": fix_message(_datum(model.projection)),
    }
    grids, warning = {"support": grid}, ""
    if options.keepout_mask:
        margin, radius = options.keepout_margin, options.robot_radius
        grids["keepout_mask"] = (
            free_space(model, grid.resolution, margin, radius) if margin else grid
        )
        if not options.robot_radius and (narrow := narrow_lanes(model)):
            warning = f"{narrow}. Set robot_radius to leave room for the body"
    if options.speed_mask:
        mask, info["speed_mask_top"] = speed_limits(model, grid, options.speed_mask_top or None)
        messages["speed_mask"] = grid_message(mask)
    messages["info"] = String(data=json.dumps(info))
    messages |= {topic: grid_message(each) for topic, each in grids.items()}
    served = Served(model, frame_id, grids, messages, options.robot_radius, warning)
    served.warm_up()
    return served


def _datum(projection: Projection | None) -> tuple[float, ...] | None:
    """For a robot's own map that was placed on the Earth, where its origin lies."""
    if projection is None or projection.placement is None:
        return projection.datum if projection else None
    return *projection.to_geodetic([[0.0, 0.0]])[0], projection.base_altitude


def _lattice(model: MotionModel, spacing: float, most: int) -> tuple[Array, float]:
    """At most `most` points in the support, `spacing` or more apart, and that distance."""
    while True:
        cells = np.round(model.centres / spacing)
        order = np.lexsort(cells.T)  # many times faster than np.unique on rows
        first = order[np.r_[True, np.diff(cells[order], axis=0).any(axis=1)]]
        cells = cells[first]
        if len(cells) <= most:
            points = cells * spacing
            inside = model.contains(points)[:, None]
            return np.where(inside, points, model.centres[first]), spacing
        spacing *= max(_MIN_THINNING, (len(cells) / most) ** 0.5)
