"""How much the model changes when one of its ten chief constants moves by a fifth."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack
from unittest.mock import patch

import numpy as np

import topo_motion as tm
from benchmarks import inputs
from benchmarks.harness import Row
from benchmarks.laps import laps_of
from topo_motion.motion import centres, radii, soundness, strays, survey
from topo_motion.topology import holes

_CHIEF = (
    "RESOLUTION", "LANE_GAP", "_WINDOW", "_PLACE", "_ENOUGH", "_MOST", "_CHANCE_GAPS", "HOLE_SHARE",
    "_BRIEF", "_CELL",
)  # fmt: skip
_MODULES = (survey, strays, radii, centres, soundness, holes)


def run(quick: bool) -> Iterator[Row]:
    cases = [(laps_of(12_000), laps_of(12_000, seed=1))]
    cases += [(tm.simulate_warehouse(rate=5), tm.simulate_warehouse(50, seed=1, rate=5))]
    for path in () if quick else inputs.real_logs():
        log = tm.read(path)
        cases += [(log.take(slice(len(log) * 2 // 3)), log.take(slice(len(log) * 2 // 3, None)))]
    usual = np.array([_figures(*case) for case in cases])
    for name in _CHIEF:
        moved = []
        for factor in (0.8, 1.2):
            with ExitStack() as stack:
                for module in (module for module in _MODULES if hasattr(module, name)):
                    stack.enter_context(patch.object(module, name, factor * getattr(module, name)))
                moved.append([_figures(*case) for case in cases])
        area, coverage, loops = np.abs(np.array(moved) - usual).max(axis=(0, 1))
        others = f"coverage by {100 * coverage:.1f} points, loops by {loops:.0f}"
        work = f"`{name.lstrip('_')}` changes {others}, and the area by"
        yield Row(work, 100 * np.expm1(area), ceiling=20, unit="%")


def _figures(seen: tm.Recording, unseen: tm.Recording) -> tuple[float, float, int]:
    model = tm.learn(seen)
    area = sum(np.sum(r[:-1, 0] * r[1:, 1] - r[1:, 0] * r[:-1, 1]) for r in model.outline()) / 2
    return np.log(area), model.contains(unseen.positions).mean(), model.betti[1]
