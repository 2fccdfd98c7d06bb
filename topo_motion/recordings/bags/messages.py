"""The few fields that we need of standard messages, decoded for a whole batch at once."""

from __future__ import annotations

from collections.abc import Callable, Iterable

import numpy as np

from topo_motion.arrays import Array
from topo_motion.recordings.bags.storage import Message
from topo_motion.recordings.spans import Spans

Fields = dict[str, Array]

_COVARIANCE = 36
_SMALLEST_TRANSFORM = 72


class Cursor:
    """A place in each message of a batch, serialized as CDR or in ROS 1's packed form."""

    def __init__(self, batch: list[Message], ros1: bool) -> None:
        logged, payloads = zip(*batch, strict=True)
        sizes = np.fromiter(map(len, payloads), np.int64, len(batch))
        self.logged = np.array(logged, dtype=np.float64) / 1e9
        self._data, self._ros1 = Spans(b"".join(payloads)), ros1
        self._end = np.cumsum(sizes)
        self._start = self._end - sizes
        self._order, self._alignment = "<", 1
        if not ros1:  # four bytes name the byte order and the version of CDR
            encoding = int(np.bincount(self._data.rows(self._start, 2)[:, 1]).argmax())
            self._order, self._alignment = "><"[encoding & 1], 8 if encoding < 2 else 4
            self._start += 4
        self._at = self._start.copy()

    @property
    def left(self) -> Array:
        """The bytes that remain in each message; negative in one that ended too soon."""
        return self._end - self._at

    def keep(self, rows: Array) -> None:
        self._start, self._at, self._end = self._start[rows], self._at[rows], self._end[rows]
        self.logged = self.logged[rows]

    def skip(self, kind: str, count: int = 1) -> Array:
        """Step over `count` numbers, and return where they start."""
        size = np.dtype(kind).itemsize
        start = self._at + (self._start - self._at) % min(size, self._alignment)
        self._at = start + size * count
        return start

    def numbers(self, kind: str, count: int = 1) -> Array:
        dtype = np.dtype(self._order + kind)
        return self._data.rows(self.skip(kind, count), dtype.itemsize * count).view(dtype)

    def frame(self) -> Array:
        lengths = self.numbers("u4")[:, 0].astype(np.int64)
        start, self._at = self._at, self._at + lengths
        slash = (self._data.rows(start, 1)[:, 0] == ord("/")) & (lengths > 0)  # ROS 1's habit
        return self._data.strings(start + slash, np.where(self.left < 0, 0, lengths - slash))

    def header(self) -> Fields:
        if self._ros1:
            self.skip("u4")
        return {"stamp": self.numbers("u4", 2) @ [1.0, 1e-9], "frame": self.frame()}

    def finish(self, fields: Fields) -> Fields:
        return {**fields, "logged": self.logged, "whole": self.left >= 0}


def rotated(quaternions: Array, vectors: Array) -> Array:
    """Each vector turned by its quaternion (x, y, z, w), of any length but zero."""
    with np.errstate(all="ignore"):
        unit = quaternions / np.linalg.norm(quaternions, axis=1, keepdims=True)
        twice = 2 * np.cross(unit[:, :3], vectors)
        return vectors + unit[:, 3:] * twice + np.cross(unit[:, :3], twice)


def joined(batches: Iterable[Fields]) -> Fields:
    """The batches end to end; empty if there is none."""
    parts = list(batches)
    names = list(parts[0]) if parts else []
    return {name: np.concatenate([part.pop(name) for part in parts]) for name in names}


def _nav_sat_fix(cursor: Cursor) -> Fields:
    stamp, status = cursor.header()["stamp"], cursor.numbers("i1")[:, 0]
    cursor.skip("u2")
    return cursor.finish({"stamp": stamp, "status": status, "position": cursor.numbers("f8", 3)})


def _pose(cursor: Cursor) -> Fields:
    return cursor.finish({**cursor.header(), "position": cursor.numbers("f8", 3)})


def _odometry(cursor: Cursor) -> Fields:
    header, child = cursor.header(), cursor.frame()
    position, orientation = cursor.numbers("f8", 3), cursor.numbers("f8", 4)
    cursor.skip("f8", _COVARIANCE)
    twist = cursor.numbers("f8", 3)
    in_parent = (child == header["frame"]) & (child != b"")
    velocity = np.where(in_parent[:, None], twist, rotated(orientation, twist))
    return cursor.finish({**header, "position": position, "velocity": velocity})


def _transform(cursor: Cursor) -> Fields:
    header, child = cursor.header(), cursor.frame()
    position, rotation = cursor.numbers("f8", 3), cursor.numbers("f8", 4)
    return cursor.finish({**header, "child": child, "position": position, "rotation": rotation})


def transforms(cursor: Cursor) -> Fields:
    """Every transform of a batch of TFMessage, in the order of the messages."""
    remaining = cursor.numbers("u4")[:, 0].astype(np.int64)
    message, parts = np.arange(len(remaining)), []
    while True:
        active = (remaining > 0) & (cursor.left >= _SMALLEST_TRANSFORM)
        cursor.keep(active)
        remaining, message = remaining[active] - 1, message[active]
        parts.append({**_transform(cursor), "message": message})
        if not remaining.any():
            break
    fields = joined(parts)
    order = np.argsort(fields.pop("message"), kind="stable")
    return {name: values[order] for name, values in fields.items()}


NAV_SAT_FIX = "sensor_msgs/NavSatFix"
TF_TYPES = ("tf2_msgs/TFMessage", "tf/tfMessage")
DECODERS: dict[str, Callable[[Cursor], Fields]] = {
    NAV_SAT_FIX: _nav_sat_fix,
    "nav_msgs/Odometry": _odometry,
    "geometry_msgs/PoseStamped": _pose,
    "geometry_msgs/PoseWithCovarianceStamped": _pose,
    "geometry_msgs/PointStamped": _pose,
    "geometry_msgs/TransformStamped": _transform,
}


def stamp_seconds(fields: Fields) -> Array:
    """Header stamps. Where one is unset (0), or all are stuck, the time of logging stands in."""
    stamp, logged = fields["stamp"], fields["logged"]
    known = (stamp > 0) & fields["whole"]
    if not known.any() or (len(stamp) > 1 and np.ptp(stamp[known]) == 0):
        return logged
    if known.all():
        return stamp
    return np.where(known, stamp, logged + np.median((stamp - logged)[known]))


def commonest(names: Array) -> bytes:
    if (names == names[0]).all():
        return bytes(names[0])
    distinct, counts = np.unique(names, return_counts=True)
    return bytes(distinct[counts.argmax()])
