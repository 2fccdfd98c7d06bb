"""Writing the table of `rollout` or `predict`, and saying how its paths ended."""

from __future__ import annotations

import sys
from argparse import Namespace

import numpy as np

from topo_motion.arrays import Array
from topo_motion.errors import InputError
from topo_motion.export.outputs import exporting
from topo_motion.export.trajectories import CSV_MARK, paths_as_csv
from topo_motion.model.motion_model import MotionModel
from topo_motion.planning.paths import Paths, Status

_AS_ASKED = (Status.OK, Status.REACHED_GOAL)


def write_paths(model: MotionModel, paths: Paths, given: Namespace, **columns: Array) -> int:
    """`columns` have a number for each path. Returns the exit status: 1 if some path failed."""
    failed = ~np.isin(paths.status, (*_AS_ASKED, Status.END_OF_PATH))
    if failed.all() and paths.lengths.max() == 1:
        raise InputError(paths.explain(0) + _hint(model, Status(paths.status[0]), given))
    table = paths_as_csv(model, paths, **columns)
    if given.output == "-":
        sys.stdout.writelines(table)
    else:
        with exporting(given.output, CSV_MARK) as stream:
            stream.writelines(map(str.encode, table))
        print(f"Wrote {paths.lengths.sum():,} points to {given.output}")
    statuses = np.unique(paths.status, return_index=True, return_counts=True)
    for status, first, count in zip(*statuses, strict=True):
        if status not in _AS_ASKED:
            which = f"path {first}" + (f" and {count - 1:,} more" if count > 1 else "")
            print(
                f"{count} of {len(failed)} paths: {paths.explain(first)} ({which})", file=sys.stderr
            )
    return int(failed.any())


def _hint(model: MotionModel, status: Status, given: Namespace) -> str:
    outside = status in (Status.START_OUTSIDE, Status.GOAL_UNREACHABLE)
    return (
        ", or add --latlon for degrees" if outside and model.projection and not given.latlon else ""
    )
