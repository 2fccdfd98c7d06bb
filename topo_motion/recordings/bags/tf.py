"""A vehicle's path, composed from /tf and /tf_static."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from topo_motion.arrays import Array, bounds_of, lengths
from topo_motion.errors import ReadError
from topo_motion.recordings.bags.bag import Bag
from topo_motion.recordings.bags.messages import TF_TYPES, components, read_fields, rotated, stacked
from topo_motion.recordings.fields import LOGGED, Selection, commonest, stamp_seconds
from topo_motion.recordings.fixes import Fixes
from topo_motion.recordings.options import ReadOptions

_PREVIEW = 8192  # messages in which the frames and their motion show
_POSITION, _ROTATION = components("transform.translation"), components("transform.rotation", "xyzw")
_NAMES = ["header.stamp.sec", "header.stamp.nanosec", "header.frame_id", "child_frame_id"]
_JUMP = 0.5  # metres; a localiser seldom corrects by more, and never back and forth all the time
_JUMPING_BACK = 0.25  # the share of a link's steps beyond which it has two publishers
_BODY_FRAMES = (r"(.*[/_])?base_link", r"(.*[/_])?base_footprint", r"(.*[/_])?(base|body|chassis)")


@dataclass(frozen=True)
class _Link:
    """A frame's pose in its parent, over time."""

    parent: str
    t: Array
    position: Array
    rotation: Array
    logged: Array

    @property
    def travels(self) -> bool:
        return bool(np.ptp(self.position, axis=0).any())

    @property
    def alternates(self) -> bool:
        """Whether it keeps jumping away and back."""
        steps = np.diff(self.position, axis=0)
        jumps = steps[lengths(steps) > _JUMP]
        back = lengths(jumps[1:] + jumps[:-1]) < lengths(jumps[1:]) / 2
        return bool(np.count_nonzero(back) > _JUMPING_BACK * len(self.t))

    def at(self, t: Array) -> tuple[Array, Array]:
        if t is self.t:
            return self.position, self.rotation
        order = np.argsort(self.t, kind="stable")
        rotation = self.rotation[order]
        flips = np.cumsum(np.r_[0, np.sum(rotation[1:] * rotation[:-1], axis=1) < 0])
        pose = np.hstack([self.position[order], rotation * (1 - 2 * (flips % 2))[:, None]])
        pose = np.column_stack([np.interp(t, self.t[order], column) for column in pose.T])
        return pose[:, :3], pose[:, 3:]


def read_tf(bag: Bag, topic: str, frames: str, options: ReadOptions) -> Fixes:
    """The path named by `frames`: "PARENT.CHILD", "CHILD", or "" for the vehicle in the map."""
    links = _links(bag, f"{topic}_static", static=True) | _links(bag, topic, static=False)
    root, _, body = ("", "", frames) if frames in links else frames.partition(".")
    body = body.lstrip("/") or ("" if root else _body(links, topic))
    above, root = _ancestors(links, body), root.lstrip("/")
    root = root or ("map" if "map" in above[1:] else above[-1])
    if root not in above[1:]:
        raise ReadError(f"{topic} has no transform {frames}; {_choices(links, topic)}")
    chain = [links[frame] for frame in above[: above.index(root)]]
    fastest = max(chain, key=lambda link: len(link.t))
    # Interpolation would blur two publishers of a slower link into one wrong path.
    for frame, link in zip(above, chain, strict=False):
        if link is not fastest and link.alternates:
            raise ReadError(
                f"two publishers disagree about {link.parent} to {frame} in {topic}; stop one, "
                f"or leave that transform out with --topic {topic}:{frame}.{body}"
            )
    t = fastest.t
    position = np.zeros((len(t), 3))
    for link in chain:
        shift, rotation = link.at(t)
        position = shift + rotated(rotation, position)
    known_from = max((link.t.min() for link in chain if len(link.t) > 1), default=-np.inf)
    values = {LOGGED: t, **dict(zip("xyz", position.T, strict=True))}
    selection = Selection.of(["x", "y", "z"], options, {axis: axis for axis in "xyz"})
    fixes = selection.fixes(values, f"topic {topic}:{root}.{body}")
    fixes = replace(fixes, frame_id=root, clock_offset=float(np.median(t - fastest.logged)))
    return fixes.without(t < known_from, "before the transforms were complete")


def map_in_tf(bag: Bag, topic: str) -> tuple[bool, bool]:
    """Whether, early in the bag, base_link is in a map, and whether a localiser corrects it."""
    links = _links(bag, f"{topic}_static", True) | _links(bag, topic, False, _PREVIEW)
    above = next((_ancestors(links, f) for f in ("base_link", "base_footprint") if f in links), [])
    return "map" in above, "map" in above[2:] and links[above[above.index("map") - 1]].travels


def _links(bag: Bag, topic: str, static: bool, limit: int | None = None) -> dict[str, _Link]:
    """Each frame's link to its commonest parent. A static one has only its latest pose."""
    present = topic in bag.topics and bag.topics[topic].kind in TF_TYPES
    values = read_fields(bag, topic, _NAMES + _POSITION + _ROTATION, limit)[0] if present else {}
    if not values:
        return {}
    seconds, nanoseconds, parents, children = (values[path] for path in _NAMES)
    parents, children = np.char.lstrip(parents, "/"), np.char.lstrip(children, "/")  # ROS 1's habit
    t = stamp_seconds(seconds + 1e-9 * nanoseconds, values[LOGGED])
    pose = stacked(values, _POSITION + _ROTATION)
    links, sound = {}, np.isfinite(pose).all(axis=1)
    order = np.flatnonzero(sound)[np.argsort(children[sound], kind="stable")]
    for start, stop in pairwise(bounds_of(children[order])):
        rows = order[start:stop]
        child, parent = children[rows[0]], commonest(parents[rows])
        rows = rows[parents[rows] == parent][-1 if static else 0 :]
        links[str(child)] = _Link(
            parent, t[rows], pose[rows, :3], pose[rows, 3:], values[LOGGED][rows]
        )
    return links


def _ancestors(links: dict[str, _Link], frame: str) -> list[str]:
    """The frame, its parent, and so on to the root."""
    frames = [frame]
    while frames[-1] in links and links[frames[-1]].parent not in frames:
        frames.append(links[frames[-1]].parent)
    return frames


def _body(links: dict[str, _Link], topic: str) -> str:
    carried = [f for f in links if any(links[a].travels for a in _ancestors(links, f)[:-1])]
    named = ([f for f in carried if re.fullmatch(name, f)] for name in _BODY_FRAMES)
    found = next(filter(None, named), None) or [f for f in links if links[f].travels]
    if len(found) != 1:
        raise ReadError(f"no one frame in {topic} is the vehicle; {_choices(links, topic)}")
    return found[0]


def _choices(links: dict[str, _Link], topic: str) -> str:
    paths = [f"{topic}:{_ancestors(links, f)[-1]}.{f}" for f in links if links[f].travels]
    if not paths:
        return "none of its frames moves, so record a pose or a fix"
    return "choose one: " + ", ".join(f"--topic {path}" for path in paths)
