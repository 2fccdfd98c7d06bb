"""Nav2's map, its costmap filter masks, and the parameters that match them."""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from topo_motion.arrays import Array, lengths
from topo_motion.density.mixture import Mixture
from topo_motion.errors import InputError
from topo_motion.export.outputs import MARK, exporting
from topo_motion.files import PathLike
from topo_motion.motion.geometry.grid import FREE, Grid
from topo_motion.motion.model import MotionModel

_WHITE = np.uint8(254)
_KEEPOUT, _METRES_PER_SECOND = 0, 2  # types of CostmapFilterInfo
_HEADER = f"# {MARK}; the next export replaces this file.\n"


def keepout_mask(model: MotionModel, resolution: float | None = None, margin: float = 0.0) -> Grid:
    """0 at least `margin` inside the support, otherwise 100. Nav2 does not inflate this mask."""
    mask = model.occupancy_grid(resolution, margin=margin)
    if margin and mask.data.min() != FREE:
        raise InputError(
            f"a margin of {margin:g} m leaves no free cell; name one below the bandwidth, "
            f"{model.bandwidth:.3g} m"
        )
    return mask


def speed_mask(model: MotionModel, resolution: float | None = None) -> tuple[Grid, float]:
    """The mean speed in percent, 1 to 100, of the top speed that is returned with it.

    It is the mean of |V|, as opposed flows cancel in E(V|P). Outside the support the mask holds
    its lowest limit, since Nav2 reads 0 as no limit.
    """
    return _speeds_on(model.occupancy_grid(resolution), model)


def write_nav2(
    model: MotionModel, folder: PathLike, resolution: float | None = None, margin: float = 0.0
) -> Grid:
    """Write the map, both masks and nav2_params.yaml into `folder`. Returns the map."""
    folder = Path(folder).expanduser().absolute()
    grid = model.occupancy_grid(resolution)
    keepout = keepout_mask(model, grid.resolution, margin) if margin else grid
    speeds, top = _speeds_on(grid, model)
    files = {
        **_map_files("map", grid, "trinary", (grid.data == FREE) * _WHITE),
        **_map_files("keepout_mask", grid, "trinary", (keepout.data == FREE) * _WHITE),
        **_map_files("speed_mask", grid, "raw", speeds.data),
        "nav2_params.yaml": _yaml(_parameters(folder, model.frame_id or "map", top)),
    }
    with ExitStack() as drafts:  # nothing is replaced until all are written
        for name, content in files.items():
            drafts.enter_context(exporting(folder / name)).write(content)
    return grid


def _speeds_on(grid: Grid, model: MotionModel) -> tuple[Grid, float]:
    samples = np.column_stack([model.centres[:, :2], lengths(model.velocities)])
    mixture = Mixture(samples, model.weights, model.bandwidth, model.settings.kernel)
    free = np.divmod(np.flatnonzero(grid.data == FREE), grid.data.shape[1])
    speeds = mixture.conditional_mean(grid.centres(*free))[:, 0]
    known = speeds[speeds > 0] if speeds.any() else samples[:, 2]
    top = float(known.max())
    slowest = max(round(100 * known.min() / top), 1)
    data = np.full_like(grid.data, slowest)
    data[free] = np.maximum(np.rint(100 * speeds / top), slowest)
    return replace(grid, data=data), top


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


def _parameters(folder: Path, frame_id: str, top_speed: float) -> dict[str, Any]:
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
        return _node(filters=list(plugins), **plugins)

    nodes = {"map_server": server("map", "map")}
    scales = {"keepout": (_KEEPOUT, 1.0), "speed": (_METRES_PER_SECOND, top_speed / 100)}
    for name, (kind, multiplier) in scales.items():
        nodes[f"{name}_filter_mask_server"] = server(f"{name}_mask", f"/{name}_filter_mask")
        nodes[f"{name}_costmap_filter_info_server"] = _node(
            type=kind,
            filter_info_topic=f"/{name}_costmap_filter_info",
            mask_topic=f"/{name}_filter_mask",
            base=0.0,
            multiplier=multiplier,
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
