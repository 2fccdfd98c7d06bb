"""Whether two sources of driving share a frame, and where a robot's own frame lies on the Earth."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

import numpy as np

from topo_motion.arrays import Array, lengths
from topo_motion.errors import InputError
from topo_motion.recordings.geodesy import Placement, Projection, rotated
from topo_motion.recordings.recording import Recording

# Odometry starts at zero wherever the robot is switched on (REP 105), as LOAM's camera_init does.
_RESTARTING = re.compile(r"odom|camera_init", re.IGNORECASE)
_MIN_PAIRS = 10  # fixes with a pose at the same time
_MAX_POSE_GAP = 2.0  # seconds across which a pose is interpolated
_MAX_FIT_ERROR = 0.25  # of the driving's radius; beyond it the yaw is unknown to some degrees
_OUTLIER = 3.0  # times the median miss
_REFITS = 3  # each without the outliers of the one before


@dataclass(frozen=True)
class Frame:
    """What the coordinates of some driving mean. `sources` name the logs that it came from."""

    dimension: int
    projection: Projection | None = None
    frame_id: str = ""
    sources: tuple[str, ...] = ()

    def __str__(self) -> str:
        named = f"metres in the frame {self.frame_id!r}" if self.frame_id else "metres"
        return f"{self.dimension}-D {named if self.is_local else 'latitude and longitude'}"

    @property
    def is_local(self) -> bool:
        """Whether these are a robot's own metres, placed on the Earth or not."""
        return self.projection is None or self.projection.placement is not None


def is_odometry(frame_id: str) -> bool:
    """Whether a frame of this name drifts, and starts anew in each run."""
    return bool(_RESTARTING.search(frame_id))


def shared_frame(first: Frame, second: Frame, *, same_run: bool = False) -> Frame:
    """The frame of both together, or an InputError that says why there is none.

    Driving that has a projection moves into the result's by `Projection.carried`; driving with none
    is already in it. `same_run` says that `second` goes on from `first`, as live chunks do.
    """
    one, other = (next(iter(frame.sources), "the driving") for frame in (first, second))
    on_earth = first.projection is not None and second.projection is not None
    named_alike = first.frame_id == second.frame_id or "" in (first.frame_id, second.frame_id)
    both_local = first.is_local and second.is_local
    if first.dimension != second.dimension or not (on_earth or (both_local and named_alike)):
        renaming = both_local and first.dimension == second.dimension
        raise InputError(
            f"{other} is in {second} and {one} is in {first}; learn from recordings that share a "
            f"frame{', or say that these do with --frame map' if renaming else ''}"
        )
    separate_runs = not same_run and not {*second.sources} <= {*first.sources}
    if separate_runs and not on_earth and first.frame_id and is_odometry(second.frame_id):
        raise InputError(
            f"{one} and {other} are both in {second.frame_id!r}, which starts anew in each run; "
            "choose a --topic in a fixed frame, or, if every run starts at one pose, "
            "say so with --frame map"
        )
    # A planner asks in the robot's frame, so plain fixes move into that.
    leading = second if second.projection and second.is_local and not first.is_local else first
    return Frame(
        first.dimension,
        leading.projection or second.projection,
        leading.frame_id or first.frame_id or second.frame_id,
        tuple(dict.fromkeys(first.sources + second.sources)),
    )


def fitted_projection(poses: Recording, fixes: Recording) -> Projection | None:
    """The projection that lays `fixes` on the `poses` of the same times; None if none does."""
    assert fixes.projection is not None and fixes.projection.datum is not None
    order = np.argsort(poses.t, kind="stable")
    t, later = poses.t[order], np.searchsorted(poses.t[order], fixes.t)
    paired = np.diff(t, prepend=-np.inf, append=np.inf)[later] <= _MAX_POSE_GAP
    if np.count_nonzero(paired) < _MIN_PAIRS:
        return None
    earth = fixes.positions[paired]
    own = np.column_stack([np.interp(fixes.t[paired], t, x) for x in poses.positions[order].T])
    placement = _rigid_fit(earth[:, :2], own[:, :2])
    if not placement.error < _MAX_FIT_ERROR * placement.radius:
        return None
    lat, lon, altitude = fixes.projection.datum
    altitude += float(np.median((earth - own)[:, 2:].sum(axis=1)))
    return replace(fixes.projection, datum=(lat, lon, altitude), placement=placement)


def _rigid_fit(earth: Array, own: Array) -> Placement:
    """The rotation and shift of least squares, without the fixes that were thrown."""
    used = _typical(lengths(earth - np.median(earth, axis=0)), quantile=0.9)
    for _ in range(_REFITS):
        a, b = earth[used] - earth[used].mean(axis=0), own[used] - own[used].mean(axis=0)
        yaw = float(np.arctan2(np.sum(a[:, 0] * b[:, 1] - a[:, 1] * b[:, 0]), np.sum(a * b)))
        offsets = own - rotated(earth, yaw)
        shift = offsets[used].mean(axis=0)
        misses = lengths(offsets - shift)
        used = _typical(misses, quantile=0.5)
    radius = float(np.sqrt(np.mean(lengths(b) ** 2)))
    return Placement(yaw, float(shift[0]), float(shift[1]), float(np.median(misses)), radius)


def _typical(distances: Array, quantile: float) -> Array:
    return distances <= _OUTLIER * np.quantile(distances, quantile)
