"""`topo-motion rollout`."""

from __future__ import annotations

from argparse import Namespace

from topo_motion.arrays import as_points, positive
from topo_motion.cli.path_table import write_paths
from topo_motion.cli.states import States, check_count, directions_of, in_metres, start_states
from topo_motion.errors import InputError
from topo_motion.export.trajectories import example_duration, spread_starts
from topo_motion.model.motion_model import MotionModel, load
from topo_motion.recordings.regions import read_forbidden
from topo_motion.topology.forbidden import Forbidden

_STARTS = 5  # that are chosen if none is named
_NEEDS = {
    "velocity": "start",
    "heading": "start",
    "goal_heading": "goal",
    "goal_speed": "goal",
    "goal_tolerance": "goal",
}


def run(given: Namespace) -> int:
    for option, needed in _NEEDS.items():
        if getattr(given, option) is not None and getattr(given, needed) is None:
            name = option.replace("_", "-")
            raise InputError(f"--{name} bears only on a {needed}; add --{needed} X,Y")
    model = load(given.model)
    starts = _starts(model, given)
    endless = (given.duration, given.distance, given.goal) == (None, None, None)
    goal_heading = None
    if given.goal_heading is not None:
        goal_heading = directions_of(model, [given.goal_heading], "--goal-heading")
    paths = model.rollout(
        starts.positions,
        example_duration(model) if endless else given.duration,
        given.dt,
        velocities=starts.velocities,
        headings=starts.headings,
        distance=given.distance,
        goal=given.goal and in_metres(model, [given.goal], given.latlon, "--goal"),
        goal_heading=goal_heading,
        goal_speed=given.goal_speed,
        goal_tolerance=given.goal_tolerance,
        avoid=Forbidden.union(_region(model, each, given.latlon) for each in given.avoid or []),
        max_acceleration=given.max_acceleration,
        backward=given.backward,
        seed=given.seed,
        clearance=given.clearance,
    )
    return write_paths(model, paths, given)


def _starts(model: MotionModel, given: Namespace) -> States:
    if given.start:
        return start_states(model, given, 1 if given.count is None else given.count)
    count = _STARTS if given.count is None else given.count
    check_count(count)
    positions, headings = spread_starts(model, count)
    return States(positions, None, headings)


def _region(model: MotionModel, text: str, latlon: bool) -> Forbidden:
    """A disc if `text` is numbers, and otherwise the regions of the file that it names."""
    try:
        *centre, radius = map(float, text.split(","))
    except ValueError:
        return read_forbidden(text, model.projection)
    if len(centre) != 2:
        raise InputError(f"--avoid takes X,Y,RADIUS or a file, not {text!r}; give three numbers")
    xy = as_points(centre, "--avoid", 2)
    radius = positive(radius, "the radius of --avoid", or_zero=True)
    return Forbidden.discs(model.to_local(*xy.T) if latlon else xy, radius)
