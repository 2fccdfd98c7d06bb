"""Choosing the topic of a bag that holds the vehicle's path, and reading it."""

from __future__ import annotations

import re
from pathlib import Path

import numpy as np

from topo_motion.errors import ReadError
from topo_motion.recordings.bags.bag import Bag, open_bag
from topo_motion.recordings.bags.messages import (
    DECODERS,
    NAV_SAT_FIX,
    TF_TYPES,
    commonest,
    joined,
    stamp_seconds,
)
from topo_motion.recordings.bags.tf import corrects_odometry, read_tf
from topo_motion.recordings.fixes import METRES_A_DEGREE, NO_FIX, Fixes

_STATUS_NO_FIX = -1
_NOT_THE_VEHICLE = re.compile(
    r"goal|initial_?pose|setpoint|target|clicked|origin|datum|home|_static"
)
_FEW_MESSAGES = 10
_RECEIVER_DRIFT = 30.0  # metres


def read_bag(files: list[Path], topic: str | None) -> Fixes:
    with open_bag(files) as bag:
        fixes = _read_named(bag, topic) if topic else _read_obvious(bag)
        return fixes.noting(*bag.losses)


def _read_named(bag: Bag, wanted: str) -> Fixes:
    name, _, frames = wanted.strip().partition(":")
    for topic in _usable(bag):
        if topic.strip("/") == name.strip("/"):
            return _read(bag, topic, frames)
    raise ReadError(f"no positions on the topic {name}; {_choices(bag, _usable(bag))}")


def _read_obvious(bag: Bag) -> Fixes:
    """The one topic of the best rank that holds a moving vehicle."""
    usable = _usable(bag)
    if not usable:
        raise ReadError(f"no topic holds positions; {_choices(bag, usable)}")
    ranks = {topic: _rank(bag, topic) for topic in usable}
    chosen, best = "", None
    for rank in sorted(set(ranks.values())):
        topics = [topic for topic in usable if ranks[topic] == rank]
        if best is not None and _reach(best) and (len(topics) > 1 or any(rank[:2])):
            break
        if len(topics) > 1:
            raise ReadError(f"several topics hold positions; {_choices(bag, usable)}")
        try:
            fixes = _read(bag, topics[0])
        except ReadError:
            if best is None:
                raise
            break
        if best is None or _shows_more(fixes, best):
            chosen, best = topics[0], fixes
            if not _doubtful(fixes):
                break
    assert best is not None
    others = ", ".join(t for t in usable if t != chosen and not t.endswith("_static"))
    return best.noting(f"chose {best.part} over {others}") if others else best


def _usable(bag: Bag) -> list[str]:
    return sorted(t for t, kind in bag.types.items() if kind in DECODERS or kind in TF_TYPES)


def _rank(bag: Bag, topic: str) -> tuple[bool, bool, float]:
    """Lowest for what does not drift: satellite fixes, a pose in a fixed frame, odometry, tf."""
    kind = bag.types[topic]
    if kind == NAV_SAT_FIX:
        order = 0.0
    elif kind in TF_TYPES:
        order = 1.5 if corrects_odometry(bag, topic) else 3
    elif kind.endswith(("PointStamped", "TransformStamped")):  # these have many other uses
        order = 4
    else:
        first = next(bag.batches(topic, 1), None)
        frame = first.header()["frame"][0] if first else b""
        order = 4 if b"base_" in frame else 2 if b"odom" in frame or not frame else 1
    return bool(_NOT_THE_VEHICLE.search(topic)), bag.counts[topic] < _FEW_MESSAGES, order


def _doubtful(fixes: Fixes) -> bool:
    """Whether it stands still, or is a receiver that may only drift or that mostly had no fix."""
    blind = fixes.dropped.get(NO_FIX, 0) > len(fixes.t)
    return blind or _reach(fixes) <= _RECEIVER_DRIFT * fixes.geodetic


def _shows_more(fixes: Fixes, doubtful: Fixes) -> bool:
    if not _reach(fixes) or not _reach(doubtful):
        return _reach(fixes) > 0
    return _reach(fixes) > 3 * _reach(doubtful) or np.ptp(fixes.t) > 3 * np.ptp(doubtful.t)


def _reach(fixes: Fixes) -> float:
    """About the metres from one side of the driving to the other."""
    places = fixes.coordinates[np.isfinite(fixes.coordinates[:, :2]).all(axis=1), :2]
    size = np.ptp(places, axis=0).max() if len(places) else 0.0
    return float(size) * (METRES_A_DEGREE if fixes.geodetic else 1.0)


def _choices(bag: Bag, usable: list[str]) -> str:
    if usable:
        described = (
            f"--topic {t} ({bag.types[t].split('/')[-1]}, {bag.counts[t]})" for t in usable
        )
        return "choose one: " + ", ".join(described)
    held = ", ".join(f"{topic} ({kind})" for topic, kind in list(bag.types.items())[:8])
    return "; ".join(
        [
            f"the bag holds {held or 'no messages'}",
            *bag.losses[:1],
            "record NavSatFix, Odometry, PoseStamped or /tf",
        ]
    )


def _read(bag: Bag, topic: str, frames: str = "") -> Fixes:
    kind = bag.types[topic]
    if kind in TF_TYPES:
        return read_tf(bag, topic, frames)
    fields = joined(map(DECODERS[kind], bag.batches(topic)))
    if not fields or not fields["whole"].any():
        raise ReadError(f"every message on {topic} is damaged; use another topic or copy")
    whole, geodetic = fields["whole"], kind == NAV_SAT_FIX
    frame = b"" if geodetic else commonest(fields["frame"][whole])
    fixes = Fixes(
        stamp_seconds(fields),
        fields["position"],
        geodetic,
        f"topic {topic}",
        fields.get("velocity"),
        frame.decode(errors="replace"),
    ).without(~whole, "damaged message")
    if geodetic:
        return fixes.without(fields["status"][whole] == _STATUS_NO_FIX, NO_FIX)
    return fixes.without(fields["frame"][whole] != frame, "in another frame")
