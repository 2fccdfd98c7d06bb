"""From recordings to a motion model: gather the evidence, then fit a density to it."""

from __future__ import annotations

from concurrent.futures import Executor
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from topo_motion.arrays import lengths
from topo_motion.errors import InputError, LearningError
from topo_motion.model.description import drops_in_words
from topo_motion.model.motion_model import MotionModel
from topo_motion.model.sources import (
    Progress,
    Sources,
    as_recording,
    as_sources,
    summarize_all,
    with_models_loaded,
)
from topo_motion.motion.fit import Fit, fit
from topo_motion.motion.paper import fit_as_in_paper
from topo_motion.motion.settings import Settings
from topo_motion.motion.summary import Summary, in_frame
from topo_motion.recordings.recording import Recording
from topo_motion.recordings.regions import read_forbidden
from topo_motion.topology.forbidden import Forbidden

MIN_FIXES = 10
_SLOWEST = 0.005  # the share of the distance that is driven below the slowest regular speed
_VELOCITY_RADIUS = 0.7  # of that speed, so that twice it or its reverse has no density
_VELOCITY_RADIUS_BOUNDS = (0.15, 0.5)  # of the typical speed


def learn(
    sources: Any,
    settings: Settings | None = None,
    *,
    executor: Executor | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> MotionModel:
    """Learn one model from a path, `Recording`, `Summary` or `MotionModel`, or a list of them.

    `options` are the fields of `Settings`; a model among the sources gives those not named. Files
    are read on `executor`, by default on local processes if they are many.
    `progress(done, total, what)` is called as the work goes on.
    """
    sources, progress = with_models_loaded(as_sources(sources)), progress or (lambda *_: None)
    models = [source for source in sources if isinstance(source, MotionModel)]
    named = (settings or Settings()).changed(**options)
    stored = models[0].settings.changed(paper=False) if models else Settings()
    settings = named.over(stored).changed(**options)
    if settings.paper:
        sources = _as_recordings(sources, settings)
    summary = _with_driving(summarize_all(sources, settings, executor, progress))
    progress(len(sources), len(sources), "choosing the bandwidth")
    forbidden = _forbidden(
        summary, settings, [] if named.forbidden or "forbidden" in options else models
    )
    if settings.paper:
        recordings: list[Any] = sources
        framed = [in_frame(each, settings).reprojected(summary.projection) for each in recordings]
        return MotionModel(
            summary, settings, *fit_as_in_paper(framed, settings, forbidden), forbidden
        )
    fitted = fit(summary, settings, forbidden)
    velocity_scale = settings.velocity_scale or fitted.bandwidth / _velocity_radius(fitted)
    return MotionModel(summary, settings, fitted, velocity_scale, forbidden)


def _as_recordings(sources: Sources, settings: Settings) -> Sources:
    given = [source for source in sources if isinstance(source, Path | Recording)]
    if len(given) < len(sources):
        raise InputError("the paper's procedure needs every fix; pass recordings, not a model")
    return Sources((as_recording(source, settings) for source in given), sources.notes)


def _with_driving(summary: Summary) -> Summary:
    if summary.fixes < MIN_FIXES or not summary.evidence.moves:
        raise LearningError(
            f"too few samples of driving in {', '.join(summary.sources)}: {summary.fixes} are left"
            f" (dropped: {drops_in_words(summary.dropped)}), and at least {MIN_FIXES} are "
            "needed; record for longer, with the vehicle moving"
        )
    return summary


def _forbidden(summary: Summary, settings: Settings, models: list[MotionModel]) -> Forbidden | None:
    """The geometry that `models` hold or, with none, the regions that `settings` name."""
    regions = [_in_frame_of(summary, model) for model in models if model.forbidden] or [
        read_forbidden(region, summary.projection) if isinstance(region, str) else region
        for region in settings.forbidden
    ]
    union = Forbidden.union(regions)
    if len(regions) > 1 and models:  # models that share a past share their regions too
        pieces = np.column_stack([union.segments.reshape(len(union.radii), -1), union.radii])
        first = np.unique(pieces, axis=0, return_index=True)[1]
        union = Forbidden(union.segments[first], union.radii[first])
    return union if len(union.radii) else None


def _in_frame_of(summary: Summary, model: MotionModel) -> Forbidden:
    regions, old, new = model.forbidden, model.projection, summary.projection
    assert regions is not None
    if old is None or new is None or old == new:
        return regions
    ends = old.transform_to(regions.segments.reshape(-1, regions.segments.shape[2]), new)
    return replace(regions, segments=ends.reshape(regions.segments.shape))


def _velocity_radius(fitted: Fit) -> float:
    slowest = fitted.centres.by_distance(lengths(fitted.centres.velocities), _SLOWEST)
    least, most = fitted.typical_speed * np.array(_VELOCITY_RADIUS_BOUNDS)
    return float(np.clip(_VELOCITY_RADIUS * slowest, least, most))
