"""Live messages, sorted into chunks of one source and one frame. Cleaning is the library's."""

from __future__ import annotations

import math
import time
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from topo_motion.recordings.geodesy import Projection
from topo_motion.recordings.recording import Recording

DEFAULT_FRAME = "map"
_NO_FIX = -1  # of NavSatStatus; -2 is a status that the driver left unset
# Cleaning judges a fix by its neighbours, so a chunk is long in both time and fixes.
_CHUNK_SECONDS, _CHUNK_LEAST, _CHUNK_MOST = 120.0, 300, 30_000
_RECENT, _RECENT_SPACING = 200, 0.1  # samples, and the seconds between them
_MOST_MARKS = 4096

Row = tuple[float, float, float, float]  # seconds, then x, y, z or latitude, longitude, altitude


@dataclass(frozen=True)
class Chunk:
    """Consecutive samples, in degrees if `source` is "fix" and else in metres in `frame_id`."""

    rows: list[Row]
    source: str
    frame_id: str

    def recording(self, projection: Projection | None, dimension: int) -> Recording:
        """As a recording in `projection`, which for poses only says where their frame lies."""
        table = np.array(self.rows).reshape(-1, 4)[:, : 1 + dimension]
        if self.source == "fix":
            recording = Recording.from_geodetic(*table.T, projection=projection)
        else:
            recording = Recording.from_arrays(table[:, 0], table[:, 1:])
            recording = replace(recording, projection=projection)
        return replace(recording, frame_id=self.frame_id, source=topic_in_words(self.source))


class Sampler:
    """Takes messages on the executor's thread, and hands each full chunk to `on_chunk`.

    `frame_id` is empty until the first sample settles it. `takes_fixes` is false beside a model
    that has no datum.
    """

    def __init__(
        self, on_chunk: Callable[[Chunk], object], frame_id: str, takes_fixes: bool = True
    ) -> None:
        self.frame_id, self.source = frame_id, ""
        self.received = 0
        self.dropped: Counter[str] = Counter()
        self.complaint = ""  # why the latest message that could have been used was not
        self.heard = -math.inf  # when the vehicle's place was last known, on the steady clock
        self._on_chunk, self._takes_fixes = on_chunk, takes_fixes
        self._rows: list[Row] = []
        self._moves = 0
        self._recent: deque[Row] = deque(maxlen=_RECENT)
        self._replays = _Replays()

    def add(self, source: str, message: Any, now: Callable[[], float]) -> None:
        """Take a NavSatFix, Odometry or PoseStamped. `now` stands in for an unset stamp."""
        self.received += 1
        if self.source not in ("", source):
            self.dropped["another source"] += 1
            return
        header = message.header
        row = (header.stamp.sec + 1e-9 * header.stamp.nanosec or now(), *_place(source, message))
        frame_id = "" if source == "fix" else frame_name(header.frame_id)
        if refusal := self._refusal(source, message, row, frame_id):
            reason, self.complaint = refusal
            self.dropped[reason] += 1
            return
        self.source, self.frame_id = source, self.frame_id or frame_id or DEFAULT_FRAME
        self.complaint, self.heard = "", time.monotonic()
        self._remember(row)
        if self._replays.repeats(row):
            self.dropped["replayed"] += 1
            return
        # A position that is held between fixes tells cleaning nothing, and is no place to cut.
        moved = not self._rows or row[1:3] != self._rows[-1][1:3]
        self._rows.append(row)
        self._moves += moved
        long = self._moves >= _CHUNK_LEAST and abs(row[0] - self._rows[0][0]) >= _CHUNK_SECONDS
        if len(self._rows) >= _CHUNK_MOST or (moved and long):
            self._on_chunk(self.tail())
            self._rows, self._moves = [row], 0  # so that no step between two chunks goes missing

    def tail(self) -> Chunk:
        """The samples since the last full chunk."""
        return Chunk(list(self._rows), self.source, self.frame_id)

    def recent(self) -> Chunk:
        """The latest samples, replayed ones too, with no step back in time."""
        return Chunk(list(self._recent), self.source, self.frame_id)

    def _remember(self, row: Row) -> None:
        recent = self._recent
        if recent and row[0] < recent[-1][0]:
            recent.clear()
        if len(recent) > 1 and recent[-1][0] - recent[-2][0] < _RECENT_SPACING:
            recent.pop()
        recent.append(row)

    def _refusal(
        self, source: str, message: Any, row: Row, frame_id: str
    ) -> tuple[str, str] | None:
        """The reason to count a sample under, and the words for the user."""
        if source == "fix" and not self._takes_fixes:
            return "no datum", "the model has no datum to place fixes by; send poses or ~/reset"
        if source == "fix" and (message.status.status == _NO_FIX or row[1:3] == (0, 0)):
            return "no fix", "the receiver has no fix"
        if not math.isfinite(row[1] + row[2]):
            return "not a number", f"the positions on {source} are NaN"
        if row[0] == 0:
            return "no time", f"{source} has no stamps and the clock has not started"
        if frame_id and self.frame_id not in ("", frame_id):
            return "another frame", (
                f"{source} is in the frame {frame_id!r}, not {self.frame_id!r}; "
                "transform it, or call ~/reset to start afresh"
            )
        return None


def topic_in_words(source: str) -> str:
    """How live driving is listed among a model's sources."""
    return f"the topic {source}"


def frame_name(frame_id: str) -> str:
    """Without the slash that frames carried in ROS 1."""
    return frame_id.lstrip("/")


def _place(source: str, message: Any) -> tuple[float, float, float]:
    if source == "fix":
        return message.latitude, message.longitude, message.altitude
    point = (message.pose.pose if source == "odom" else message.pose).position
    return point.x, point.y, point.z


class _Replays:
    """Tells a looping bag, whose laps would count as new passes, from a restarted simulator.

    Both run time backwards, but only the bag comes back to the same places at the same stamps.
    Evenly spread samples are kept as marks, and thinned as they pile up.
    """

    def __init__(self) -> None:
        self._marks: dict[float, tuple[float, ...]] = {}
        self._stride, self._count = 1, 0
        self._last = self._newest = -math.inf
        self._replaying = False

    def repeats(self, row: Row) -> bool:
        stamp, place = row[0], row[1:3]
        if stamp < self._last or stamp > self._newest:
            self._replaying = False
        if stamp != self._last and stamp in self._marks:
            self._replaying = self._marks[stamp] == place
        self._last, self._newest = stamp, max(stamp, self._newest)
        if not self._replaying:
            if self._count % self._stride == 0:
                self._marks[stamp] = place
            self._count += 1
            if len(self._marks) > _MOST_MARKS:
                self._marks = dict(list(self._marks.items())[::2])
                self._stride *= 2
        return self._replaying
