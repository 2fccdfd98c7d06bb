"""The race-car procedure of Pokorny et al., literally: every fix is a sample in phase space."""

from __future__ import annotations

from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from topo_motion.errors import InputError
from topo_motion.motion.fitting.selection import Fit
from topo_motion.motion.pooling.cells import Cells
from topo_motion.motion.pooling.summary import Summary, account_of, in_frame
from topo_motion.motion.settings import Settings
from topo_motion.motion.sources import Source, as_recording
from topo_motion.recordings.cleaning.track import clean
from topo_motion.recordings.recording import Recording

if TYPE_CHECKING:
    from topo_motion.topology.forbidden import Forbidden

_LARGEST_VELOCITY = 0.6


def summarize_as_in_paper(sources: list[Source], settings: Settings) -> Summary:
    """Fixes are cleaned and given velocities, but neither filled in, pooled nor trimmed."""
    summaries = []
    for source in sources:
        if not isinstance(source, Path | Recording):
            raise InputError("the paper's procedure needs every fix; pass recordings, not a model")
        recording = in_frame(as_recording(source, settings), settings)
        track = clean(recording)
        summaries.append(
            account_of(recording, track, Cells.of_samples(track.positions, track.velocities))
        )
    return reduce(Summary.merged, summaries)


def fit_as_in_paper(
    cells: Cells, settings: Settings, forbidden: Forbidden | None
) -> tuple[Fit, float]:
    from topo_motion.topology.bandwidth import choose_bandwidth

    velocity_scale = settings.velocity_scale or _LARGEST_VELOCITY / np.abs(cells.velocities).max()
    samples = np.hstack([cells.positions, velocity_scale * cells.velocities])
    selector = "top" if settings.bandwidth == "auto" else settings.bandwidth
    choice = choose_bandwidth(
        samples, selector, settings.betti or (1, 1), forbidden, "rips", sliver_ratio=1.0
    )
    reason = (
        f"As in the paper, the bandwidth is {selector} on the first admissible interval of the "
        "Rips barcode in phase space."
    )
    return Fit(np.ones(len(cells), bool), cells[:0], 1, *choice, reason), float(velocity_scale)
