"""One model with every message made from it, so that topics and services change together."""

from __future__ import annotations

import json
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from nav_msgs.msg import MapMetaData, OccupancyGrid
from rclpy.serialization import serialize_message
from std_msgs.msg import String

from topo_motion.arrays import Array
from topo_motion.errors import InputError, TopoMotionError
from topo_motion.export.nav2 import keepout_mask, speed_mask
from topo_motion.motion.geometry.grid import Grid
from topo_motion.motion.model import MotionModel
from topo_motion.ros.conversions import field_message, fix_message, grid_message
from topo_motion.ros.markers import model_markers, no_markers
from topo_motion.ros.options import Options
from topo_motion.ros.sampling import frame_name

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
_MOST_FIELD_POINTS, _MOST_ARROWS = 100_000, 3000


class NoModelError(TopoMotionError):
    """A request came before there was a model."""

    def __init__(self) -> None:
        super().__init__("there is no model yet; drive some laps and call ~/learn")


class FrameError(InputError):
    """A request in another frame than the model's."""


@dataclass(frozen=True)
class Served:
    model: MotionModel
    frame_id: str
    grid: Grid
    messages: dict[str, Any]  # by topic; the headers are filled on publishing

    def warm_up(self) -> None:
        """Compile and build now what the first request would."""
        self.model.warm_up()
        place = self.model.centres[:1]
        self.model.rollout(place, 1e-3, 1e-3, goal=place, clearance=self.grid.clearance)

    def check_frame(self, frame_id: str) -> None:
        if frame_id and frame_name(frame_id) != self.frame_id:
            raise FrameError(
                f"the request is in the frame {frame_id!r}; transform it to {self.frame_id!r}"
            )


def prepare(model: MotionModel, frame_id: str, options: Options) -> Served:
    """All the slow work of serving `model`. It also leaves the compiled code in numba's cache."""
    grid = model.occupancy_grid(options.resolution or None)
    field, _ = _lattice(model, model.bandwidth / 2, _MOST_FIELD_POINTS)
    arrows, size = _lattice(model, model.bandwidth, _MOST_ARROWS)
    markers = model_markers(frame_id, arrows, model.velocity(arrows), size, model.outline())
    info = model.info() | {"frame_id": frame_id}
    messages = {
        "support": grid_message(grid),
        "velocity_field": field_message(field, model.velocity(field), model.density(field)),
        "markers": serialize_message(markers),  # thousands of objects: too slow for the executor
        "datum": fix_message(model.projection.datum if model.projection else None),
    }
    if options.keepout_mask:
        mask = keepout_mask(model, grid.resolution, options.keepout_margin)
        messages["keepout_mask"] = grid_message(mask)
    if options.speed_mask:
        mask, top = _speed_mask(model, grid.resolution, options.speed_mask_top)
        messages["speed_mask"] = grid_message(mask)
        info["speed_mask_multiplier"] = top / 100
    messages["info"] = String(data=json.dumps(info))
    served = Served(model, frame_id, grid, messages)
    served.warm_up()
    return served


def _lattice(model: MotionModel, spacing: float, most: int) -> tuple[Array, float]:
    """At most `most` points in the support, `spacing` or more apart, and that distance."""
    while True:
        cells, first = np.unique(np.round(model.centres / spacing), axis=0, return_index=True)
        if len(cells) <= most:
            points = cells * spacing
            inside = model.contains(points)[:, None]
            return np.where(inside, points, model.centres[first]), spacing
        spacing *= max(1.2, (len(cells) / most) ** 0.5)


def _speed_mask(model: MotionModel, resolution: float, top: float) -> tuple[Grid, float]:
    """Nav2 holds one multiplier, so a fixed `top` keeps the mask right across relearning."""
    mask, fastest = speed_mask(model, resolution)
    if not top:
        return mask, fastest
    return replace(mask, data=np.clip(mask.data * (fastest / top), 1, 100).astype(np.int8)), top
