"""From recordings to a motion model: clean, trim, barcode, choose, fit."""

from __future__ import annotations

from concurrent.futures import Executor
from dataclasses import replace
from functools import reduce
from operator import add
from typing import TYPE_CHECKING, Any

from topo_motion.arrays import weighted_quantile
from topo_motion.errors import LearningError
from topo_motion.motion.description import drops_in_words
from topo_motion.motion.fitting.selection import choose
from topo_motion.motion.fitting.trimming import pooled_at_pace
from topo_motion.motion.model import MotionModel
from topo_motion.motion.paper import fit_as_in_paper, summarize_as_in_paper
from topo_motion.motion.pooling.cells import Cells
from topo_motion.motion.pooling.scale import CELLS_PER_RADIUS, measure_scale
from topo_motion.motion.pooling.summary import Summary, largest_cell
from topo_motion.motion.settings import Settings
from topo_motion.motion.sources import Progress, as_sources, summarize_all

if TYPE_CHECKING:
    from topo_motion.topology.forbidden import Forbidden

FEWEST_FIXES = 10


def learn(
    sources: Any,
    settings: Settings | None = None,
    *,
    executor: Executor | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> MotionModel:
    """Learn one model from a path, `Recording`, `Summary` or `MotionModel`, or a list of them.

    `options` are the fields of `Settings`. Files are read on `executor`, by default on local
    processes if they are many. `progress(done, total, what)` is called as the work goes on.
    """
    settings = (settings or Settings()).changed(**options)
    sources, progress = as_sources(sources), progress or (lambda *_: None)
    if settings.paper:
        summary = _with_driving(summarize_as_in_paper(sources, settings))
        fit, velocity_scale = fit_as_in_paper(
            summary.cells, settings, _forbidden(summary, settings)
        )
        return MotionModel(summary, settings, fit, velocity_scale)

    summary = _with_driving(summarize_all(sources, settings, executor, progress))
    progress(len(sources), len(sources), "choosing the bandwidth")
    scale = measure_scale(summary.cells, summary.lone_radius)
    cells = pooled_at_pace(
        summary.cells, min(scale.cover / CELLS_PER_RADIUS, largest_cell(settings))
    )
    fit = choose(cells, scale, settings, _forbidden(summary, settings))
    velocity_scale = settings.velocity_scale or fit.bandwidth / _velocity_radius(cells[fit.kept])
    return MotionModel(replace(summary, cells=cells), settings, fit, velocity_scale)


def _with_driving(summary: Summary) -> Summary:
    if summary.fixes < FEWEST_FIXES or not len(summary.cells):
        raise LearningError(
            f"too few samples of driving in {', '.join(summary.sources)}: {summary.fixes} are left"
            f" (dropped: {drops_in_words(summary.dropped)}), and at least {FEWEST_FIXES} are "
            "needed; record for longer, with the vehicle moving"
        )
    return summary


def _forbidden(summary: Summary, settings: Settings) -> Forbidden | None:
    if not settings.forbidden:
        return None
    from topo_motion.recordings.regions import read_forbidden

    regions = [
        read_forbidden(region, summary.projection) if isinstance(region, str) else region
        for region in settings.forbidden
    ]
    return reduce(add, regions)


def _velocity_radius(cells: Cells) -> float:
    """Below the slowest regular speed, so that twice that or its reverse has no density."""
    slowest = weighted_quantile(cells.speeds, cells.metres, 0.005)
    return min(max(0.7 * slowest, 0.15 * cells.typical_speed), 0.5 * cells.typical_speed)
