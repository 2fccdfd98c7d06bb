"""`topo-motion export`."""

from __future__ import annotations

from argparse import Namespace

from topo_motion.errors import InputError
from topo_motion.export.nav2 import write_nav2
from topo_motion.export.racelines import write_centerline, write_raceline
from topo_motion.motion.driving.laps import Lap
from topo_motion.motion.model import MotionModel, load


def run(given: Namespace) -> None:
    lap_files = [path for path in (given.centerline, given.raceline, given.waypoints) if path]
    if not (given.nav2 or given.geojson or lap_files):
        raise InputError(
            "nothing to export; name --nav2, --geojson, --centerline, --raceline or --waypoints"
        )
    if not given.nav2 and (given.resolution, given.margin) != (None, None):
        raise InputError("--resolution and --margin bear only on Nav2's files; add --nav2 FOLDER")
    model = load(given.model)
    if given.geojson:  # first, as it is the one that a model in metres cannot give
        from topo_motion.export.geojson import write_geojson

        write_geojson(model, given.geojson)
        print(f"Wrote {given.geojson}")
    if given.nav2:
        _export_nav2(model, given.nav2, given.resolution, given.margin or 0.0)
    if lap_files:
        _export_lap(model.typical_lap(), given, lap_files)


def _export_nav2(model: MotionModel, folder: str, resolution: float | None, margin: float) -> None:
    grid = write_nav2(model, folder, resolution, margin)
    height, width = grid.data.shape
    print(
        f"Wrote map.yaml, keepout_mask.yaml and speed_mask.yaml, each {width:,} by {height:,} "
        f"cells of {grid.resolution:g} m, and nav2_params.yaml into {folder}"
    )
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
