"""Regions that are closed for now, from markers on ~/avoid."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from visualization_msgs.msg import Marker, MarkerArray

from topo_motion.errors import InputError
from topo_motion.ros.transforms import Transform, seconds
from topo_motion.topology.forbidden import Forbidden

MAX_REGIONS = 10_000  # a publisher that never reuses an id or sets a lifetime would fill the memory
_BOX = np.array([(-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5)])


@dataclass
class _Entry:
    marker: Marker
    received: float  # seconds, on the node's clock
    region: Forbidden | None = None
    frame_id: str = ""  # that `region` was made in
    trouble: str = ""

    def is_repeated_by(self, marker: Marker) -> bool:
        """One that is sent again only to stay alive need not be worked into the grids again."""
        names = ("type", "pose", "scale", "points")
        is_same = all(getattr(self.marker, name) == getattr(marker, name) for name in names)
        return is_same and {self.marker.header.frame_id, marker.header.frame_id} <= {
            "",
            self.frame_id,
        }


class ClosedRegions:
    """As in RViz, a marker replaces the last of its namespace and id, until its lifetime ends."""

    def __init__(self) -> None:
        self._entries: dict[tuple[str, int], _Entry] = {}
        self._parts: list[Forbidden] = []
        self._union: Forbidden | None = None
        self._overflow = ""

    def __len__(self) -> int:
        return len(self._parts)

    @property
    def troubles(self) -> list[str]:
        """Why some markers close nothing."""
        found = (entry.trouble for entry in self._entries.values() if entry.trouble)
        return list(filter(None, [next(found, ""), self._overflow]))

    def update(self, markers: MarkerArray, now: float) -> None:
        entries, self._overflow = self._entries, ""
        for marker in markers.markers:
            key = marker.ns, marker.id
            if marker.action == Marker.DELETEALL:
                entries = {k: e for k, e in entries.items() if marker.ns not in ("", k[0])}
            elif marker.action == Marker.DELETE:
                entries.pop(key, None)
            elif key in entries and entries[key].is_repeated_by(marker):
                entries[key].marker, entries[key].received = marker, now
            elif key in entries or len(entries) < MAX_REGIONS:
                entries[key] = _Entry(marker, now)
            else:
                self._overflow = (
                    f"~/avoid is over the limit of {MAX_REGIONS:,} regions; delete some"
                )
        self._entries = entries

    def union(
        self, frame_id: str, transform: Callable[[str, float], Transform | None], now: float
    ) -> Forbidden | None:
        """All that are in force, in `frame_id`: the same object for as long as nothing changes."""
        for key, entry in list(self._entries.items()):
            entry.received = min(entry.received or now, now)  # simulated time starts, or goes back
            if 0 < seconds(entry.marker.lifetime) < now - entry.received:
                del self._entries[key]
            elif entry.frame_id != frame_id:
                _place(entry, frame_id, transform)
        parts = [entry.region for entry in self._entries.values() if entry.region]
        if parts != self._parts:
            self._parts, self._union = parts, Forbidden.union(parts) if parts else None
        return self._union


def _place(
    entry: _Entry, frame_id: str, transform: Callable[[str, float], Transform | None]
) -> None:
    """If its frame is not known yet, a later call tries again."""
    marker, entry.region = entry.marker, None
    try:
        pose = Transform.of(marker.pose.position, marker.pose.orientation)
        to_model = transform(marker.header.frame_id, seconds(marker.header.stamp))
        entry.region = _footprint(marker, to_model.after(pose) if to_model else pose)
        entry.frame_id, entry.trouble = frame_id, ""
    except InputError as error:
        entry.trouble = f"the marker {marker.ns}/{marker.id} on ~/avoid closes nothing: {error}"


def _footprint(marker: Marker, pose: Transform) -> Forbidden:
    """Seen from above, and as high as the sky."""
    (rotation, shift), size = pose.matrices(2), (marker.scale.x, marker.scale.y)
    if marker.type == Marker.LINE_STRIP:
        corners = np.array([(point.x, point.y) for point in marker.points]).reshape(-1, 2)
        return Forbidden.polygon(corners @ rotation.T + shift)
    if marker.type not in (Marker.CUBE, Marker.CYLINDER, Marker.SPHERE):
        raise InputError("its type is none of CUBE, CYLINDER, SPHERE and LINE_STRIP; use one")
    if not all(0 < side < math.inf for side in size):
        raise InputError("it has no size; set scale.x and scale.y in metres")
    if marker.type == Marker.CUBE:
        return Forbidden.polygon((_BOX * size) @ rotation.T + shift)
    return Forbidden.discs([shift], max(size) / 2)
