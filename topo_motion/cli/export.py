"""`topo-motion export`."""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path

from topo_motion.errors import InputError
from topo_motion.export.nav2 import write_nav2
from topo_motion.export.nav2_grids import narrow_lanes
from topo_motion.export.racelines import write_centerline, write_raceline
from topo_motion.model.motion_model import MotionModel, load
from topo_motion.planning.laps import Lap


def run(given: Namespace) -> None:
    lap_files = [path for path in (given.centerline, given.raceline, given.waypoints) if path]
    if not (given.nav2 or given.route_graph or given.geojson or lap_files):
        raise InputError(
            "nothing to export; name --nav2, --route-graph, --geojson, --centerline, --raceline "
            "or --waypoints"
        )
    files = [
        Path(path).resolve() for path in (*lap_files, given.geojson, given.route_graph) if path
    ]
    if len(set(files)) < len(files):
        raise InputError("one file is named for two exports; give each its own")
    for option in ("resolution", "margin", "robot_radius", "max_speed"):
        is_used = given.nav2 or (given.route_graph and option == "max_speed")
        if not is_used and getattr(given, option) is not None:
            name = option.replace("_", "-")
            raise InputError(f"--{name} bears only on Nav2's files; add --nav2 FOLDER")
    model = load(given.model)
    if given.geojson:  # first, as it is the one that a model in metres cannot give
        from topo_motion.export.geojson import write_geojson

        write_geojson(model, given.geojson)
        print(f"Wrote {given.geojson}")
    if given.nav2:
        _export_nav2(model, given)
    if given.route_graph:
        from topo_motion.export.route_graph import write_route_graph

        for file in write_route_graph(model, given.route_graph, given.max_speed):
            print(f"Wrote {file}")
    if lap_files:
        _export_lap(model.typical_lap(), given, lap_files)


def _export_nav2(model: MotionModel, given: Namespace) -> None:
    folder, margin, radius = given.nav2, given.margin or 0.0, given.robot_radius or 0.0
    grid = write_nav2(
        model, folder, given.resolution, margin, robot_radius=radius, max_speed=given.max_speed
    )
    height, width = grid.data.shape
    print(
        f"Wrote map.yaml, of {width:,} by {height:,} cells of {grid.resolution:g} m, "
        f"keepout_mask.yaml, speed_mask.yaml and nav2_params.yaml into {folder}"
    )
    if given.max_speed is None:
        print(
            "The speed mask slows a robot in proportion to the speeds driven. Add --max-speed, "
            "the robot's top speed, to limit it to those speeds themselves."
        )
    if not radius and (narrow := narrow_lanes(model)):
        print(f"{narrow}. Add --robot-radius to leave room for the body.")
    if margin > model.bandwidth / 2:
        lap = model.typical_lap()
        if (narrowest := (lap.left + lap.right).min()) < 2 * margin + grid.resolution:
            print(f"This margin closes the course where it is only {narrowest:.3g} m wide.")


def _export_lap(lap: Lap, given: Namespace, files: list[str]) -> None:
    if given.centerline:
        write_centerline(lap, given.centerline)
    for path, yaw in ((given.raceline, False), (given.waypoints, True)):
        if path:
            write_raceline(lap, path, yaw=yaw)
    kind = "a closed lap" if lap.closed else "an open path, which race-line tools may try to close,"
    print(f"Wrote {kind} of {lap.duration:.1f} s to {', '.join(files)}")
