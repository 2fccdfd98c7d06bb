"""Cleaned driving in bounded memory. Summaries merge, so any amount can be learned in one pass."""

from __future__ import annotations

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from itertools import pairwise
from typing import Any

import numpy as np

from topo_motion.arrays import Array, lengths, metres, weighted_quantile
from topo_motion.errors import LimitError
from topo_motion.files import PathLike
from topo_motion.motion.archive import read_archive, write_archive
from topo_motion.motion.pooling.cells import Cells
from topo_motion.motion.pooling.scale import CELLS_PER_RADIUS, measure_scale
from topo_motion.motion.settings import Settings
from topo_motion.recordings.cleaning.track import Track, clean
from topo_motion.recordings.frames import Frame, shared_frame
from topo_motion.recordings.geodesy import Projection
from topo_motion.recordings.recording import Recording

MOST_CELLS = 5_000_000
_ROOMY = 150_000  # cells; a larger summary is pooled as far as its passes allow
_BLOCK = 250_000  # fixes cleaned at a time
_NAMED = 20  # sources and notes that are kept by name


@dataclass(frozen=True, eq=False)
class Summary:
    """Where, which way and how fast a vehicle drove, and an account of what was read."""

    cells: Cells
    projection: Projection | None = None
    frame_id: str = ""
    lone_radius: float = 0.0  # the bandwidth for a course that was driven only once
    fixes: int = 0  # that were used
    distance: float = 0.0
    gaps: int = 0
    dropped: dict[str, int] = field(default_factory=dict)
    sources: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    def merged(self, later: Summary, *, same_run: bool = False) -> Summary:
        """Both, in this summary's frame."""
        first, second = self._unless_parked_beside(later), later._unless_parked_beside(self)
        framed = first if len(first.cells) else second
        cells, frame = framed.cells, framed._frame
        if len(first.cells) and len(second.cells):
            frame = shared_frame(first._frame, second._frame, same_run=same_run)
            moved = second.in_projection(frame.projection) if frame.projection else second
            cells = cells.followed_by(moved.cells)
        return Summary(
            cells,
            frame.projection,
            framed.frame_id or second.frame_id,
            max(first.lone_radius, second.lone_radius),
            first.fixes + second.fixes,
            first.distance + second.distance,
            first.gaps + second.gaps,
            dict(Counter(first.dropped) + Counter(second.dropped)),
            tuple(dict.fromkeys(first.sources + second.sources))[:_NAMED],
            tuple(dict.fromkeys(first.notes + second.notes))[:_NAMED],
        )

    def in_projection(self, projection: Projection) -> Summary:
        """The same driving in another frame. One with no datum takes this summary's."""
        old = self.projection
        new = replace(projection, datum=projection.datum or (old.datum if old else None))
        if old is None or old == new:
            return replace(self, projection=new if new.datum else None)
        return replace(self, cells=self.cells.moved(partial(old.carried, new=new)), projection=new)

    def compacted(self, settings: Settings) -> Summary:
        """A large summary, on the coarsest grid that its bandwidth will not notice."""
        cells = self.cells
        if len(cells) > _ROOMY:
            size = measure_scale(cells, self.lone_radius).cover / (2 * CELLS_PER_RADIUS)
            size = min(size, largest_cell(settings))
            cells = cells.pooled(size) if size > 1.3 * cells.size else cells
        _check_size(len(cells), cells.size)
        return replace(self, cells=cells)

    @property
    def _frame(self) -> Frame:
        return Frame(self.cells.dimension, self.projection, self.frame_id, self.sources)

    def _unless_parked_beside(self, other: Summary) -> Summary:
        """A parked receiver's drift passes for a slow vehicle, but not beside real driving."""
        if not len(self.cells) or not len(other.cells):
            return self
        speed = other.cells.typical_speed
        if self.cells.typical_speed > 0.2 * speed or self.cells.extent > 3 * speed:
            return self
        dropped = dict(Counter(self.dropped) + Counter(standing=self.fixes))
        nothing = self.cells[np.zeros(0, int)]
        return replace(self, cells=nothing, lone_radius=0.0, fixes=0, distance=0.0, dropped=dropped)

    def header(self) -> dict[str, Any]:
        """All but the table of cells, JSON-ready."""
        projection = self.projection and self.projection.to_dict()
        return {**vars(self), "cells": self.cells.size, "projection": projection}

    @classmethod
    def from_header(cls, header: dict[str, Any], table: Array) -> Summary:
        rebuilt = {
            "cells": Cells.checked(table, float(header["cells"])),
            "projection": header["projection"] and Projection.from_dict(header["projection"]),
            "sources": tuple(header["sources"]),
            "notes": tuple(header["notes"]),
        }
        return cls(**{**header, **rebuilt})

    def save(self, path: PathLike) -> None:
        write_archive(path, "summary", {"summary": self.header()}, {"cells": self.cells.table})

    @classmethod
    def load(cls, path: PathLike) -> Summary:
        return read_archive(
            path, "summary", lambda head, arrays: cls.from_header(head["summary"], arrays["cells"])
        )


def summarize(
    recording: Recording, settings: Settings | None = None, after: Summary | None = None
) -> Summary:
    """Clean and pool `recording`, and add it to `after` in that summary's frame."""
    settings = settings or Settings()
    recording = in_frame(recording, settings)
    if after is not None and len(after.cells) and after.projection and recording.projection:
        recording = recording.reprojected(after.projection)
    blocks = []
    for vehicle in recording.by_vehicle():
        cuts = np.linspace(0, len(vehicle), len(vehicle) // _BLOCK + 2).astype(int)
        blocks += [_part(vehicle, start, stop) for start, stop in pairwise(cuts)]

    def add(total: Summary | None, block: Summary) -> Summary:
        return (block if total is None else total.merged(block, same_run=True)).compacted(settings)

    with ThreadPoolExecutor(2) as pool:  # more would only multiply the memory
        total = reduce(add, pool.map(partial(_summarize_block, settings), blocks), after)
    assert total is not None
    return total


def wanted_projection(settings: Settings) -> Projection | None:
    if settings.projection is None and settings.datum is None:
        return None
    return Projection(settings.projection or "enu", settings.datum)


def in_frame(recording: Recording, settings: Settings) -> Recording:
    """`recording` in the frame that `settings` name. A datum places a metric log on the Earth."""
    wanted = wanted_projection(settings)
    if wanted is None:
        return recording
    if recording.projection is None:
        return replace(recording, projection=wanted if wanted.datum else None)
    return recording.reprojected(wanted)


def account_of(recording: Recording, track: Track, cells: Cells) -> Summary:
    """A summary of `cells`, which were made from `track`, the cleaned `recording`."""
    return Summary(
        cells,
        recording.projection,
        recording.frame_id,
        fixes=len(track.t),
        distance=float(track.steps.sum()),
        gaps=track.gaps,
        dropped=track.dropped,
        sources=(recording.source,),
        notes=track.notes,
    )


def _part(recording: Recording, start: int, stop: int) -> Recording:
    rows = slice(max(start - 1, 0), stop)  # a shared fix joins the parts
    return replace(
        recording,
        t=recording.t[rows],
        positions=recording.positions[rows],
        velocities=None if recording.velocities is None else recording.velocities[rows],
        dropped={} if start else recording.dropped,
    )


def _summarize_block(settings: Settings, recording: Recording) -> Summary:
    track = clean(recording)
    if not track.joined.any():
        nothing = track.positions[:0]
        return account_of(recording, track, Cells.of_samples(nothing, nothing))
    least, lone_radius = _natural_radii(track)
    size = min(least / CELLS_PER_RADIUS, largest_cell(settings))
    if size < least / 20:
        _check_size(track.steps.sum() / size, size)
    return replace(
        account_of(recording, track, Cells.along(track.closed(), size)), lone_radius=lone_radius
    )


def _natural_radii(track: Track) -> tuple[float, float]:
    """The least bandwidth worth resolving, and the one for a single pass.

    Both follow the distance covered in a moment, within bounds set by the size of the course,
    and take in the scatter of raw fixes, which smoothing has hidden.
    """
    some = slice(None, None, 1 + len(track.t) // 5000)
    speeds, positions = lengths(track.velocities[some]), track.positions[some]
    speed = weighted_quantile(speeds, speeds, 0.5)
    stride = speed * max(1.0, float(np.median(np.diff(track.t)[some])))
    extent = 3 * weighted_quantile(lengths(positions - np.median(positions, axis=0)), speeds, 0.8)
    least = min(max(stride / 20, min(extent / 10_000, stride / 2)), extent / 350) or stride / 20
    lone_radius = max(2 * least, min(extent / 300, stride))
    least = max(least, min(track.scatter, extent / 20))
    return least, max(least, lone_radius)


def largest_cell(settings: Settings) -> float:
    return np.inf if isinstance(settings.bandwidth, str) else settings.bandwidth / 3


def _check_size(cells: float, size: float) -> None:
    if cells > MOST_CELLS:
        raise LimitError(
            f"this driving takes {cells:,.0f} cells of {metres(size)}, over the limit of "
            f"{MOST_CELLS:,}; name a larger bandwidth, or learn a smaller area"
        )
