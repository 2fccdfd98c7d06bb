"""One model with every message made from it, so that topics and services change together."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
from nav_msgs.msg import MapMetaData, OccupancyGrid
from rclpy.serialization import serialize_message
from std_msgs.msg import String

from topo_motion.arrays import Array
from topo_motion.errors import TopoMotionError
from topo_motion.export.nav2_grids import free_space, narrow_lanes, speed_limits
from topo_motion.model.motion_model import MotionModel
from topo_motion.motion.grid import Grid
from topo_motion.recordings.geodesy import Projection
from topo_motion.ros.conversions import field_message, fix_message, grid_message
from topo_motion.ros.markers import model_markers, no_markers
from topo_motion.ros.options import Options
from topo_motion.ros.sampling import has_own_origin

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
_MIN_THINNING = 1.2  # the least factor by which a lattice that is too large is widened


class NoModelError(TopoMotionError):
    """A request came before there was a model."""

    def __init__(self) -> None:
        super().__init__("there is no model yet; drive some laps and call ~/learn")


@dataclass(frozen=True)
class Served:
    model: MotionModel
    frame_id: str
    support: Grid  # as on ~/support
    messages: dict[str, Any]  # by topic; the headers are filled on publishing
    warning: str = ""

    @property
    def has_own_origin(self) -> bool:
        return has_own_origin(self.model.summary, self.model.settings)

    def warm_up(self) -> None:
        """Compile and build now what the first request would."""
        self.model.warm_up()
        place = self.model.centres[:1]
        self.model.rollout(place, 1e-3, 1e-3, goal=place, clearance=self.support.clearance)


def prepare(model: MotionModel, frame_id: str, options: Options) -> Served:
    """All the slow work of serving `model`. It also leaves the compiled code in numba's cache."""
    grid = free_space(model, options.resolution or None, robot_radius=options.robot_radius)
    field, _ = _lattice(model, model.bandwidth / 2, _MAX_FIELD_POINTS)
    arrows, size = _lattice(model, model.bandwidth, _MAX_ARROWS)
    markers = model_markers(frame_id, arrows, model.velocity(arrows), size, model.outline())
    info = model.info() | {"frame_id": frame_id}
    messages = {
        "support": grid_message(grid),
        "velocity_field": field_message(field, model.velocity(field), model.density(field)),
        "markers": serialize_message(markers),  # thousands of objects: too slow for the executor
        "datum": fix_message(_datum(model.projection)),
    }
    warning = ""
    if options.keepout_mask:
        mask = free_space(model, grid.resolution, options.keepout_margin, options.robot_radius)
        messages["keepout_mask"] = grid_message(mask)
        if not options.robot_radius and (narrow := narrow_lanes(model)):
            warning = f"{narrow}. Set robot_radius to leave room for the body"
    if options.speed_mask:
        mask, info["speed_mask_top"] = speed_limits(model, grid, options.speed_mask_top or None)
        messages["speed_mask"] = grid_message(mask)
    messages["info"] = String(data=json.dumps(info))
    served = Served(model, frame_id, grid, messages, warning)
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
        cells, first = np.unique(np.round(model.centres / spacing), axis=0, return_index=True)
        if len(cells) <= most:
            points = cells * spacing
            inside = model.contains(points)[:, None]
            return np.where(inside, points, model.centres[first]), spacing
        spacing *= max(_MIN_THINNING, (len(cells) / most) ** 0.5)
