"""Nav2's map, its costmap filter masks, and the parameters that match them."""

from __future__ import annotations

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from topo_motion.arrays import Array
from topo_motion.export.nav2_grids import free_space, speed_limits
from topo_motion.export.outputs import MARK, exporting
from topo_motion.files import PathLike
from topo_motion.model.motion_model import MotionModel
from topo_motion.motion.grid import FREE, Grid

#: The type of each filter's CostmapFilterInfo. Speed limits are in percent of the robot's own top
#: speed: Nav2's controllers would take a limit in m/s as their speed, even one above their own.
FILTER_TYPES = {"keepout": 0, "speed": 1}
_WHITE = np.uint8(254)
_HEADER = f"# {MARK}; the next export replaces this file.\n"
_INFLATION_BEYOND_BODY = 0.1  # metres of rising cost, which keep a robot off the very edge


def keepout_mask(
    model: MotionModel,
    resolution: float | None = None,
    margin: float = 0.0,
    *,
    robot_radius: float = 0.0,
) -> Grid:
    """0 in the support, grown by `robot_radius` and shrunk by `margin`; otherwise 100."""
    return free_space(model, resolution, margin, robot_radius)


def speed_mask(
    model: MotionModel, resolution: float | None = None, *, max_speed: float | None = None
) -> tuple[Grid, float]:
    """The speeds driven in percent, 1 to 100, of the speed that is returned with them.

    That is the robot's `max_speed` if it is given, and else the highest of them.
    """
    return speed_limits(model, free_space(model, resolution), max_speed)


def write_nav2(
    model: MotionModel,
    folder: PathLike,
    resolution: float | None = None,
    margin: float = 0.0,
    *,
    robot_radius: float = 0.0,
    max_speed: float | None = None,
) -> Grid:
    """Write the map, both masks and nav2_params.yaml into `folder`. Returns the map."""
    folder = Path(folder).expanduser().absolute()
    grid = free_space(model, resolution, robot_radius=robot_radius)
    keepout = free_space(model, grid.resolution, margin, robot_radius) if margin else grid
    speeds, _ = speed_limits(model, grid, max_speed)
    files = {
        **_map_files("map", grid, "trinary", (grid.data == FREE) * _WHITE),
        **_map_files("keepout_mask", keepout, "trinary", (keepout.data == FREE) * _WHITE),
        **_map_files("speed_mask", grid, "raw", speeds.data),
        "nav2_params.yaml": _yaml(_parameters(folder, model.frame_id or "map", robot_radius)),
    }
    with ExitStack() as drafts:  # nothing is replaced until all are written
        for name, content in files.items():
            drafts.enter_context(exporting(folder / name)).write(content)
    return grid


def _map_files(name: str, grid: Grid, mode: str, shades: Array) -> dict[str, bytes]:
    height, width = shades.shape
    description = {
        "image": f"{name}.pgm",
        "mode": mode,
        "resolution": float(grid.resolution),
        "origin": [*map(float, grid.origin), 0.0],
        "negate": 0,
        "occupied_thresh": 0.65,
        "free_thresh": 0.196,
    }
    image = f"P5\n{_HEADER}{width} {height}\n255\n".encode() + shades[::-1].tobytes()
    return {f"{name}.pgm": image, f"{name}.yaml": _yaml(description)}


def _parameters(folder: Path, frame_id: str, robot_radius: float) -> dict[str, Any]:
    """By the names of nodes and topics in nav2_bringup."""

    def server(file: str, topic: str) -> dict[str, Any]:
        path = str(folder / f"{file}.yaml")
        return _node(yaml_filename=path, topic_name=topic, frame_id=frame_id)

    def filters(*names: str) -> dict[str, Any]:
        plugins = {
            f"{name}_filter": {
                "plugin": f"nav2_costmap_2d::{name.title()}Filter",
                "enabled": True,
                "filter_info_topic": f"/{name}_costmap_filter_info",
                **({"speed_limit_topic": "/speed_limit"} if name == "speed" else {}),
            }
            for name in names
        }
        if robot_radius:  # for planners and controllers that test only the robot's centre
            plugins["keepout_inflation"] = {
                "plugin": "nav2_costmap_2d::InflationLayer",
                "inflation_radius": robot_radius + _INFLATION_BEYOND_BODY,
            }
        return _node(filters=list(plugins), **plugins)

    nodes = {"map_server": server("map", "map")}
    for name, kind in FILTER_TYPES.items():
        nodes[f"{name}_filter_mask_server"] = server(f"{name}_mask", f"/{name}_filter_mask")
        nodes[f"{name}_costmap_filter_info_server"] = _node(
            type=kind,
            filter_info_topic=f"/{name}_costmap_filter_info",
            mask_topic=f"/{name}_filter_mask",
            base=0.0,
            multiplier=1.0,
        )
    return nodes | {
        "global_costmap": {"global_costmap": filters("keepout", "speed")},
        "local_costmap": {"local_costmap": filters("keepout")},
        "controller_server": _node(speed_limit_topic="/speed_limit"),
    }


def _node(**parameters: Any) -> dict[str, Any]:
    return {"ros__parameters": parameters}


def _yaml(content: dict[str, Any]) -> bytes:
    import yaml

    class Dumper(yaml.SafeDumper):
        """Lists on one line, as in Nav2's own files."""

        def represent_sequence(self, tag: str, sequence: Any, flow_style: Any = None) -> Any:
            return super().represent_sequence(tag, sequence, flow_style=True)

    text = yaml.dump(content, Dumper=Dumper, sort_keys=False, allow_unicode=True, width=1 << 20)
    return (_HEADER + text).encode()
