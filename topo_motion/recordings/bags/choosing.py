"""Choosing the topic of a bag that holds the vehicle's path."""

from __future__ import annotations

import math
import re
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import numpy as np

from topo_motion.arrays import metres
from topo_motion.errors import ReadError
from topo_motion.recordings.bags.bag import Bag, open_bag
from topo_motion.recordings.bags.topics import (
    Candidate,
    Quality,
    holds_positions,
    ranked,
    read_topic,
)
from topo_motion.recordings.fixes import NO_FIX, UNCERTAIN, Fixes
from topo_motion.recordings.frames import fitted_projection
from topo_motion.recordings.options import ReadOptions

_RECEIVER_TYPE = re.compile(r"(?i)/.*(gps|gnss|navpvt|bestpos|inspva|globalposition)")
_RECEIVER_DRIFT = 30.0  # metres that a parked receiver may wander
_MUCH_MORE = 3.0  # times as far or as long, for one topic to displace another
_SAME_CLOCK = 0.5  # seconds; stamps that differ by less do so by latency
_MOST_OF_THE_TIME = 0.8  # of the fixes' span, for poses to stand in for them
_LISTED = 12  # topics in a message to the user


def read_bag(files: list[Path], options: ReadOptions) -> Fixes:
    with open_bag(files) as bag:
        fixes = _read_named(bag, options) if options.topic else _read_obvious(bag, options)
        return fixes.noting(*bag.losses, *_undefined_receivers(bag) * (not fixes.geodetic))


def _read_named(bag: Bag, options: ReadOptions) -> Fixes:
    name, _, frames = (options.topic or "").strip().partition(":")
    for topic in bag.topics:
        if topic.strip("/") == name.strip("/"):
            return read_topic(bag, topic, options, frames)
    raise ReadError(f"no positions on the topic {name}; {_choices(bag, options)}")


def _read_obvious(bag: Bag, options: ReadOptions) -> Fixes:
    usable = _usable(bag, options)
    if not usable:
        raise ReadError(f"no topic holds positions; {_choices(bag, options)}")
    if len(usable) == 1:
        return read_topic(bag, usable[0], options)
    candidates = ranked(bag, usable, options)
    best = _best(bag, candidates, options)
    if best.geodetic and len(best.t) and best.ids is None:
        best = _in_robots_map(bag, best, candidates, options)
    chosen = best.part.removeprefix("topic ").partition(":")[0]
    others = ", ".join(t for t in usable if t != chosen and not t.endswith("_static"))
    return best.noting(f"chose {best.part} over {others}") if others else best


def _best(bag: Bag, candidates: list[Candidate], options: ReadOptions) -> Fixes:
    """The one topic of the best rank that holds a moving vehicle."""
    best = None
    for _, group in groupby(candidates, key=lambda candidate: candidate.rank):
        first, *rivals = group
        if best is not None and rivals and first.quality <= Quality.OTHER_FIX:
            continue  # the same receiver's messages, in its maker's types
        if best is not None and best.extent and (rivals or any(first.unlikely)):
            break
        if rivals:
            raise ReadError(f"several topics hold positions; {_choices(bag, options)}")
        try:
            fixes = read_topic(bag, first.topic, options)
        except ReadError:
            if best is None:
                raise
            break
        if best is None or _shows_more(fixes, best):
            best = fixes.noting(*_why_not(best))
            if not _doubtful(fixes):
                break
    assert best is not None
    return best


def _in_robots_map(
    bag: Bag, fixes: Fixes, candidates: list[Candidate], options: ReadOptions
) -> Fixes:
    """Planners ask in the robot's map. So use the poses in it, and place it on the Earth."""
    misfit = None
    for candidate in candidates:
        if candidate.in_map and not any(candidate.unlikely):
            with suppress(ReadError):
                poses = read_topic(bag, candidate.topic, options)
                if placed := _placed(poses, fixes):
                    return placed
                if misfit is None and _MUCH_MORE * poses.extent > fixes.extent:
                    misfit = poses
    if misfit is not None and not _doubtful(fixes):
        raise ReadError(
            f"the poses of {misfit.part} do not match the fixes of {fixes.part} under any rotation "
            f"and shift; {_choices(bag, options)}"
        )
    return misfit or fixes


def _placed(poses: Fixes, fixes: Fixes) -> Fixes | None:
    offset = poses.clock_offset - fixes.clock_offset  # a receiver may stamp in GPS time
    timed = replace(fixes, t=fixes.t + offset) if abs(offset) > _SAME_CLOCK else fixes
    dimensions = 3 if fixes.has_heights and poses.has_heights else 2
    projection = fitted_projection(poses.recording(dimensions), timed.recording(dimensions))
    if projection is None or projection.placement is None:
        return None
    best = poses if np.ptp(poses.t) >= _MOST_OF_THE_TIME * np.ptp(fixes.t) else fixes
    return replace(best, projection=projection, frame_id=poses.frame_id).noting(
        f"placed {poses.frame_id} on the Earth by {fixes.part}: east is at "
        f"{math.degrees(projection.placement.yaw):.1f}°, and a typical fix lies "
        f"{metres(projection.placement.error)} from its pose"
    )


def _undefined_receivers(bag: Bag) -> list[str]:
    return [
        f"{topic} may hold fixes, but the bag does not define {channel.kind}"
        for topic, channel in bag.topics.items()
        if _RECEIVER_TYPE.search(channel.kind) and not channel.definition
    ]


def _usable(bag: Bag, options: ReadOptions) -> list[str]:
    return sorted(
        topic for topic, channel in bag.topics.items() if holds_positions(channel, options)
    )


def _marked_bad(fixes: Fixes) -> int:
    return fixes.dropped.get(NO_FIX, 0) + fixes.dropped.get(UNCERTAIN, 0)


def _doubtful(fixes: Fixes) -> bool:
    """Whether it stands still, or is a receiver that may only drift or that mostly had no fix."""
    return _marked_bad(fixes) > len(fixes.t) or fixes.extent <= _RECEIVER_DRIFT * fixes.geodetic


def _why_not(fixes: Fixes | None) -> list[str]:
    if fixes is None or _marked_bad(fixes) <= len(fixes.t):
        return []
    return [f"{fixes.part} marks most of its fixes as bad; --ignore-status uses them all the same"]


def _shows_more(fixes: Fixes, doubtful: Fixes) -> bool:
    if not fixes.extent or not doubtful.extent:
        return fixes.extent > 0
    farther = fixes.extent > _MUCH_MORE * doubtful.extent
    return farther or bool(np.ptp(fixes.t) > _MUCH_MORE * np.ptp(doubtful.t))


def _choices(bag: Bag, options: ReadOptions) -> str:
    if usable := _usable(bag, options):
        kinds = {topic: bag.topics[topic].kind.split("/")[-1] for topic in usable}
        return "choose one: " + ", ".join(
            f"--topic {t} ({kinds[t]}, {bag.counts[t]})" for t in usable
        )
    held = ", ".join(f"{topic} ({c.kind})" for topic, c in list(bag.topics.items())[:_LISTED])
    remedy = "name a --topic and its --fields, or record NavSatFix, Odometry, PoseStamped or /tf"
    return "; ".join([f"the bag holds {held or 'no messages'}", *bag.losses[:1], remedy])
