"""The race-car procedure of Pokorny et al., literally: every fix is a sample in phase space."""

from __future__ import annotations

import numpy as np

from topo_motion.arrays import lengths, metres
from topo_motion.motion.centres import Centres
from topo_motion.motion.fit import Fit
from topo_motion.motion.settings import Settings
from topo_motion.recordings.cleaning.track import clean_all
from topo_motion.recordings.recording import Recording
from topo_motion.topology.bandwidth import choose_bandwidth
from topo_motion.topology.forbidden import Forbidden

_LARGEST_VELOCITY = 0.6  # metres, once scaled; the paper's choice


def fit_as_in_paper(
    recordings: list[Recording], settings: Settings, forbidden: Forbidden | None
) -> tuple[Fit, float]:
    """Fixes are cleaned and given velocities, but not pooled. Also gives the scale of velocity."""
    tracks = clean_all([vehicle for each in recordings for vehicle in each.by_vehicle()])
    x, v = np.vstack([k.positions for k in tracks]), np.vstack([k.velocities for k in tracks])
    x, v = x[v.any(axis=1)], v[v.any(axis=1)]
    velocity_scale = settings.velocity_scale or _LARGEST_VELOCITY / np.abs(v).max()
    selector = "top" if settings.bandwidth == "auto" else settings.bandwidth
    samples, prior = np.hstack([x, velocity_scale * v]), settings.betti or (1, 1)
    radius, interval, bars = choose_bandwidth(
        samples, selector, prior, forbidden, "rips", sliver_ratio=1.0
    )
    reason = (
        f"{metres(radius)} was chosen as in the paper: it is {selector} on the first admissible "
        "interval of the Rips barcode in phase space."
    )
    ones = np.ones(len(x))
    centres = Centres(x, v, radius * ones, ones, np.zeros((*x.shape, x.shape[1])))
    speed = centres.by_distance(lengths(v))
    return Fit(
        centres, radius, interval.betti, interval[:2], bars, reason, speed, x[:0]
    ), velocity_scale
