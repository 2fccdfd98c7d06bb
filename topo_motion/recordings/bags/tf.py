"""A vehicle's path, composed from /tf and /tf_static."""

from __future__ import annotations

import re
from dataclasses import dataclass
from itertools import islice

import numpy as np

from topo_motion.arrays import Array
from topo_motion.errors import ReadError
from topo_motion.recordings.bags.bag import Bag
from topo_motion.recordings.bags.messages import (
    TF_TYPES,
    commonest,
    joined,
    rotated,
    stamp_seconds,
    transforms,
)
from topo_motion.recordings.fixes import Fixes

_BODY_FRAMES = (r"(.*[/_])?base_link", r"(.*[/_])?base_footprint", r"(.*[/_])?(base|body|chassis)")


@dataclass(frozen=True)
class _Link:
    """A frame's pose in its parent, over time."""

    parent: str
    t: Array
    position: Array
    rotation: Array

    @property
    def travels(self) -> bool:
        return bool(np.ptp(self.position, axis=0).any())

    def at(self, t: Array) -> tuple[Array, Array]:
        if t is self.t:
            return self.position, self.rotation
        order = np.argsort(self.t, kind="stable")
        rotation = self.rotation[order]
        flips = np.cumsum(np.r_[0, np.sum(rotation[1:] * rotation[:-1], axis=1) < 0])
        pose = np.hstack([self.position[order], rotation * (1 - 2 * (flips % 2))[:, None]])
        pose = np.column_stack([np.interp(t, self.t[order], column) for column in pose.T])
        return pose[:, :3], pose[:, 3:]


def read_tf(bag: Bag, topic: str, frames: str) -> Fixes:
    """The path named by `frames`: "PARENT.CHILD", "CHILD", or "" for the vehicle in the map."""
    links = _links(bag, f"{topic}_static", static=True) | _links(bag, topic, static=False)
    root, _, body = ("", "", frames) if frames in links else frames.partition(".")
    body = body.lstrip("/") or ("" if root else _body(links, topic))
    above, root = _ancestors(links, body), root.lstrip("/")
    root = root or ("map" if "map" in above[1:] else above[-1])
    if root not in above[1:]:
        raise ReadError(f"{topic} has no transform {frames}; {_choices(links, topic)}")
    chain = [links[frame] for frame in above[: above.index(root)]]
    t = max((link.t for link in chain), key=len)
    position = np.zeros((len(t), 3))
    for link in chain:
        shift, rotation = link.at(t)
        position = shift + rotated(rotation, position)
    known_from = max((link.t.min() for link in chain if len(link.t) > 1), default=-np.inf)
    fixes = Fixes(t, position, False, f"topic {topic}:{root}.{body}", frame_id=root)
    return fixes.without(t < known_from, "before the transforms were complete")


def corrects_odometry(bag: Bag, topic: str) -> bool:
    """Whether, early in the bag, a localiser moves the frame that carries base_link in the map."""
    links = _links(bag, topic, static=False, batches=1)
    above = next((_ancestors(links, f) for f in ("base_link", "base_footprint") if f in links), [])
    return "map" in above[2:] and links[above[above.index("map") - 1]].travels


def _links(bag: Bag, topic: str, static: bool, batches: int | None = None) -> dict[str, _Link]:
    present = bag.types.get(topic) in TF_TYPES
    fields = joined(map(transforms, islice(bag.batches(topic), batches))) if present else {}
    if not fields:
        return {}
    links, t = {}, stamp_seconds(fields)
    sound = fields["whole"] & np.isfinite(np.hstack([fields["position"], fields["rotation"]])).all(
        1
    )
    for child in np.unique(fields["child"][sound]):
        rows = np.flatnonzero(sound & (fields["child"] == child))
        parent = commonest(fields["frame"][rows])
        rows = rows[fields["frame"][rows] == parent][-1 if static else 0 :]
        links[child.decode(errors="replace")] = _Link(
            parent.decode(errors="replace"),
            t[rows],
            fields["position"][rows],
            fields["rotation"][rows],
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
