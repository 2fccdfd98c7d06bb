"""The tree of frames from /tf and /tf_static. It needs tf2_msgs alone, not tf2_ros."""

from __future__ import annotations

import math
import time
from bisect import bisect_left
from collections import deque
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from topo_motion.arrays import Array
from topo_motion.errors import InputError

_HISTORY = 10.0  # seconds that each link is remembered for, as in tf2
_MAX_HISTORY = 10_000  # transforms of one link, which bounds the memory if stamps crawl
_MIN_UPRIGHT = math.cos(math.radians(30))  # a frame that tilts more has no ground plane

Vector = tuple[float, float, float]


class FrameError(InputError):
    """A pose in a frame that cannot be related to the model's."""


class Transform(NamedTuple):
    """A rotation by the unit quaternion (x, y, z, w), and then a shift. Or a pose."""

    shift: Vector = (0.0, 0.0, 0.0)
    rotation: tuple[float, ...] = (0.0, 0.0, 0.0, 1.0)

    @classmethod
    def of(cls, point: Any, quaternion: Any) -> Transform:
        """From messages. An all-zero quaternion is no rotation."""
        parts = quaternion.x, quaternion.y, quaternion.z, quaternion.w
        norm, shift = math.hypot(*parts), (point.x, point.y, point.z)
        return cls(shift, tuple(part / norm for part in parts)) if norm else cls(shift)

    def rotate(self, vector: Vector) -> Vector:
        (x, y, z, w), (a, b, c) = self.rotation, vector
        i, j, k = 2 * (y * c - z * b), 2 * (z * a - x * c), 2 * (x * b - y * a)
        return a + w * i + y * k - z * j, b + w * j + z * i - x * k, c + w * k + x * j - y * i

    def apply(self, point: Vector) -> Vector:
        (a, b, c), (x, y, z) = self.rotate(point), self.shift
        return a + x, b + y, c + z

    def after(self, first: Transform) -> Transform:
        (x, y, z, w), (a, b, c, d) = self.rotation, first.rotation
        product = (
            w * a + x * d + y * c - z * b,
            w * b + y * d + z * a - x * c,
            w * c + z * d + x * b - y * a,
            w * d - x * a - y * b - z * c,
        )
        return Transform(self.apply(first.shift), product)

    def inverse(self) -> Transform:
        x, y, z, w = self.rotation
        back = Transform(rotation=(-x, -y, -z, w))
        a, b, c = back.rotate(self.shift)
        return Transform((-a, -b, -c), back.rotation)

    @property
    def forward(self) -> Vector:
        """Where the x axis points."""
        return self.rotate((1.0, 0.0, 0.0))

    def matrices(self, dimension: int) -> tuple[Array, Array]:
        """The rotation (k, k) and the shift (k,). In the plane, the rotation is the yaw alone."""
        axes = np.array([self.rotate(axis) for axis in ((1, 0, 0), (0, 1, 0), (0, 0, 1))]).T
        if dimension == 3:
            return axes, np.array(self.shift)
        if axes[2, 2] < _MIN_UPRIGHT:
            raise FrameError("that frame is tilted off the ground; use one whose z points up")
        cos, sin = axes[:2, 0] / math.hypot(*axes[:2, 0])
        return np.array([[cos, -sin], [sin, cos]]), np.array(self.shift[:2])


@dataclass
class _Link:
    """A frame's recent poses in its parent."""

    parent: str
    is_static: bool
    received: float = 0.0  # on the steady clock
    stamps: deque[float] = field(default_factory=deque)
    poses: deque[Transform] = field(default_factory=deque)

    def add(self, stamp: float, pose: Transform) -> None:
        stamps, poses = self.stamps, self.poses
        while stamps and (self.is_static or stamp <= stamps[-1]):  # as when a bag loops
            stamps.pop(), poses.pop()
        while stamps and (stamps[0] < stamp - _HISTORY or len(stamps) >= _MAX_HISTORY):
            stamps.popleft(), poses.popleft()
        stamps.append(stamp)
        poses.append(pose)
        self.received = time.monotonic()

    def at(self, stamp: float) -> Transform:
        """Interpolated. A stamp of 0, or one past the latest, gives the latest."""
        if self.is_static or not 0 < stamp < self.stamps[-1]:
            return self.poses[-1]
        if stamp < self.stamps[-1] - _HISTORY:
            raise FrameError(
                f"the stamp is over {_HISTORY:g} s older than /tf; use a stamp of 0 for the latest"
            )
        later = bisect_left(self.stamps, stamp)
        if later == 0:
            return self.poses[0]
        since, until = self.stamps[later - 1], self.stamps[later]
        old, new = self.poses[later - 1], self.poses[later]
        share = (stamp - since) / (until - since)
        sign = math.copysign(1, sum(a * b for a, b in zip(old.rotation, new.rotation, strict=True)))
        x, y, z = (a + share * (b - a) for a, b in zip(old.shift, new.shift, strict=True))
        turn = [a + share * (sign * b - a) for a, b in zip(old.rotation, new.rotation, strict=True)]
        return Transform((x, y, z), tuple(part / math.hypot(*turn) for part in turn))


class TransformTree:
    """A moving link counts only for `timeout` seconds after it was last heard."""

    def __init__(self, timeout: float) -> None:
        self.timeout = timeout
        self._links: dict[str, _Link] = {}  # by child

    def add(self, message: Any, is_static: bool) -> None:
        """Take a TFMessage."""
        for stamped in message.transforms:
            parent, child = frame_name(stamped.header.frame_id), frame_name(stamped.child_frame_id)
            pose = Transform.of(stamped.transform.translation, stamped.transform.rotation)
            if not math.isfinite(sum(pose.shift) + sum(pose.rotation)):
                continue
            link = self._links.get(child)
            if link is None or (link.parent, link.is_static) != (parent, is_static):
                link = self._links[child] = _Link(parent, is_static)
            link.add(seconds(stamped.header.stamp), pose)

    def lookup(self, target: str, source: str, stamp: float = 0.0) -> Transform:
        """What takes points in the frame `source` into the frame `target`."""
        chain = self._chain(target, source)
        if chain is None:
            raise FrameError(
                f"/tf does not lead from the frame {source!r} to {target!r}; publish that "
                f"transform, or transform it to {target!r} yourself"
            )
        up, down = (_composed(links, stamp) for links in chain)
        return down.inverse().after(up)

    def has_parent(self, frame: str) -> bool:
        return frame in self._links

    def last_moved(self, target: str, source: str) -> float | None:
        """The latest stamp of the moving link nearest to `source`, if it leads to `target`."""
        up, _ = self._chain(target, source) or ([], [])
        return next((link.stamps[-1] for link in up if not link.is_static), None)

    def _chain(self, target: str, source: str) -> tuple[list[_Link], list[_Link]] | None:
        """The links from each of `source` and `target` up to the first frame above both."""
        ours, theirs = self._ancestors(source), self._ancestors(target)
        common = next((frame for frame in ours if frame in theirs), None)
        if common is None:
            return None
        up, down = ([self._links[f] for f in line[: line.index(common)]] for line in (ours, theirs))
        return up, down

    def _ancestors(self, frame: str) -> list[str]:
        frames, oldest = [frame], time.monotonic() - self.timeout
        while (link := self._links.get(frames[-1])) and link.parent not in frames:
            if not link.is_static and link.received < oldest:
                break
            frames.append(link.parent)
        return frames


def _composed(links: list[_Link], stamp: float) -> Transform:
    total = Transform()
    for link in links:
        total = link.at(stamp).after(total)
    return total


def frame_name(frame_id: str) -> str:
    """Without the slash that frames carried in ROS 1."""
    return frame_id.lstrip("/")


def seconds(stamp: Any) -> float:
    """Of a Time or a Duration."""
    return stamp.sec + 1e-9 * stamp.nanosec
