"""One vehicle's live samples, in chunks of one source and one frame. Cleaning is the library's."""

from __future__ import annotations

import math
import time
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from topo_motion.motion.settings import Settings
from topo_motion.motion.summary import Summary
from topo_motion.recordings.geodesy import RAW, Projection
from topo_motion.recordings.recording import Recording

DEFAULT_FRAME = "map"
NO_SHARED_ORIGIN = (
    "the model's origin was chosen from its fixes, so no other frame shares it; set datum and "
    "projection to those of your localisation"
)
# Cleaning judges a fix by its neighbours, so a chunk is long in both time and fixes.
_CHUNK_SECONDS, _MIN_CHUNK_MOVES, _MAX_CHUNK_ROWS = 120.0, 300, 30_000
_RECENT_ROWS, _RECENT_SPACING = 200, 0.1  # seconds between them: enough to tell the velocity
_MAX_MARKS = 4096  # samples that are remembered to recognise a looping bag

Row = tuple[float, float, float, float]  # seconds, then x, y, z or latitude, longitude, altitude


class Sample(NamedTuple):
    source: str
    row: Row
    frame_id: str = ""
    is_fix: bool = False  # whether `row` is in degrees


@dataclass(frozen=True)
class Chunk:
    """Consecutive samples, in degrees if `is_fix` and else in metres in `frame_id`."""

    rows: list[Row]
    source: str
    frame_id: str
    is_fix: bool = False

    def recording(self, projection: Projection | None, dimension: int) -> Recording:
        """As a recording in `projection`, which for poses only says where their frame lies."""
        table = np.array(self.rows).reshape(-1, 4)[:, : 1 + dimension]
        if self.is_fix:
            recording = Recording.from_geodetic(*table.T, projection=projection)
        else:
            recording = Recording.from_arrays(table[:, 0], table[:, 1:])
            recording = replace(recording, projection=projection)
        return replace(recording, frame_id=self.frame_id, source=topic_in_words(self.source))


@dataclass
class SharedFrame:
    """The frame that the samples of every vehicle are in."""

    name: str = ""  # empty until a model or the first sample settles it
    is_georeferenced: bool = False  # whether fixes and poses can be placed in it together
    holds_fixes: bool | None = None  # otherwise, which of the two it takes; None while it is empty

    @classmethod
    def of(cls, name: str, summary: Summary | None, settings: Settings) -> SharedFrame:
        if summary is None or not summary.fixes:
            return cls(name, names_origin(settings))
        has_datum = summary.projection is not None
        return cls(name, has_datum and not has_own_origin(summary, settings), has_datum)


def names_origin(settings: Settings) -> bool:
    """Whether the user has said where on the Earth the frame lies."""
    crs = (settings.projection or "").strip().lower()
    return settings.datum is not None or crs == "mgrs" or crs.startswith(RAW)


def has_own_origin(summary: Summary, settings: Settings) -> bool:
    """Whether the origin is the median of some fixes, which no localiser knows of."""
    return summary.projection is not None and not (summary.frame_id or names_origin(settings))


class Sampler:
    """Takes samples on the executor's thread, and hands each full chunk to `on_chunk`."""

    def __init__(self, on_chunk: Callable[[Chunk], object], frame: SharedFrame) -> None:
        self.frame, self.source, self.is_fix = frame, "", False
        self.received = 0
        self.dropped: Counter[str] = Counter()
        self.complaint = ""  # why the latest message that could have been used was not
        self.heard = -math.inf  # when the vehicle's place was last known, on the steady clock
        self._on_chunk = on_chunk
        self._rows: list[Row] = []
        self._moves = 0
        self._recent: deque[Row] = deque(maxlen=_RECENT_ROWS)
        self._replays = _Replays()

    def add(self, sample: Sample) -> None:
        if self.source not in ("", sample.source):
            return self.drop("another source")
        if refusal := self._refusal(sample):
            return self.drop(*refusal)
        frame, row = self.frame, sample.row
        frame.name = frame.name or sample.frame_id or DEFAULT_FRAME
        frame.holds_fixes = sample.is_fix
        self.source, self.is_fix = sample.source, sample.is_fix
        self.complaint, self.heard = "", time.monotonic()
        self._remember(row)
        if self._replays.repeats(row):
            return self.drop("replayed")
        self.received += 1
        # A position that is held between fixes tells cleaning nothing, and is no place to cut.
        moved = not self._rows or row[1:3] != self._rows[-1][1:3]
        self._rows.append(row)
        self._moves += moved
        long = self._moves >= _MIN_CHUNK_MOVES and abs(row[0] - self._rows[0][0]) >= _CHUNK_SECONDS
        if len(self._rows) >= _MAX_CHUNK_ROWS or (moved and long):
            self._on_chunk(self.tail())
            self._rows, self._moves = [row], 0  # so that no step between two chunks goes missing
        return None

    def drop(self, reason: str, complaint: str = "") -> None:
        """Count a message that is not used. `complaint` tells the user what to do about it."""
        self.received += 1
        self.dropped[reason] += 1
        self.complaint = complaint or self.complaint

    def switch_to(self, source: str, keep: bool) -> None:
        """Take `source` from now on. Unless `keep`, the samples of the last one are dropped."""
        if keep and len(self._rows) > 1:
            self._on_chunk(self.tail())
        elif self._rows:
            self.dropped["another source"] += len(self._rows)
        self.source, self._rows, self._moves, self._replays = source, [], 0, _Replays()
        self._recent.clear()

    def tail(self) -> Chunk:
        """The samples since the last full chunk."""
        return self._chunk(list(self._rows))

    def recent(self) -> Chunk:
        """The latest samples, replayed ones too, with no step back in time."""
        return self._chunk(list(self._recent))

    def _chunk(self, rows: list[Row]) -> Chunk:
        is_named = self.frame.is_georeferenced or not self.is_fix
        return Chunk(rows, self.source, self.frame.name if is_named else "", self.is_fix)

    def _remember(self, row: Row) -> None:
        recent = self._recent
        if recent and row[0] < recent[-1][0]:
            recent.clear()
        if len(recent) > 1 and recent[-1][0] - recent[-2][0] < _RECENT_SPACING:
            recent.pop()
        recent.append(row)

    def _refusal(self, sample: Sample) -> tuple[str, str] | None:
        """The reason to count a sample under, and the words for the user."""
        frame, source, row = self.frame, sample.source, sample.row
        if not frame.is_georeferenced and frame.holds_fixes not in (None, sample.is_fix):
            if sample.is_fix:
                return "no datum", "the model has no datum to place fixes by; send poses or ~/reset"
            return "no datum", f"{source} is not used: {NO_SHARED_ORIGIN}, or send fixes"
        if not math.isfinite(row[1] + row[2]):
            return "not a number", f"the positions on {source} are NaN"
        if row[0] == 0:
            return "no time", f"{source} has no stamps and the clock has not started"
        if sample.frame_id and frame.name not in ("", sample.frame_id):
            return "another frame", (
                f"{source} is in the frame {sample.frame_id!r}, not {frame.name!r}; "
                "publish the transform on /tf, or call ~/reset to start afresh"
            )
        return None


def topic_in_words(source: str) -> str:
    """How live driving is listed among a model's sources."""
    return f"the topic {source}"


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
            if len(self._marks) > _MAX_MARKS:
                self._marks = dict(list(self._marks.items())[::2])
                self._stride *= 2
        return self._replaying
