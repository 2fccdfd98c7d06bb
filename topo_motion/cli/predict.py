"""`topo-motion predict`."""

from __future__ import annotations

from argparse import Namespace

import numpy as np

from topo_motion.cli.path_table import write_paths
from topo_motion.cli.states import start_states
from topo_motion.errors import InputError
from topo_motion.model.motion_model import load


def run(given: Namespace) -> int:
    """A path for each way that each vehicle may go or, with a seed, for each sample."""
    if given.count is not None and given.seed is None:
        raise InputError("--count is the number of random samples; add --seed N")
    model, count = load(given.model), 1 if given.count is None else given.count
    x, v, headings = start_states(model, given, count)
    assert v is not None
    if given.seed is None:
        ways = model.branches(x, v, given.duration, given.dt, headings=headings)
        paths, starts, probabilities = ways.paths, ways.vehicles, ways.probabilities
    else:
        paths = model.predict(x, v, given.duration, given.dt, headings=headings, seed=given.seed)
        starts, probabilities = np.arange(len(x)) // count, np.full(len(x), 1 / count)
    return write_paths(model, paths, given, start=starts, probability=probabilities)
