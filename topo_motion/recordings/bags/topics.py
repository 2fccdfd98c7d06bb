"""Reading one topic of a bag, and ranking the topics that may hold the vehicle's path."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from topo_motion.errors import ReadError
from topo_motion.recordings.bags.bag import Bag
from topo_motion.recordings.bags.messages import (
    TF_TYPES,
    components,
    field_paths,
    read_fields,
    rotated,
    stacked,
)
from topo_motion.recordings.bags.storage import Channel
from topo_motion.recordings.bags.tf import map_in_tf, read_tf
from topo_motion.recordings.columns import NONE
from topo_motion.recordings.fields import Selection
from topo_motion.recordings.fixes import Fixes
from topo_motion.recordings.frames import is_odometry
from topo_motion.recordings.options import ReadOptions

_NAV_SAT_FIX, _ODOMETRY = "sensor_msgs/NavSatFix", "nav_msgs/Odometry"
_POSITIONS = {
    _ODOMETRY: "pose.pose.position",
    "geometry_msgs/PoseStamped": "pose.position",
    "geometry_msgs/PoseWithCovarianceStamped": "pose.pose.position",
    "geometry_msgs/PointStamped": "point",
    "geometry_msgs/TransformStamped": "transform.translation",
}
_FRAME = "header.frame_id"
_ORIENTATION, _TWIST = components("pose.pose.orientation", "xyzw"), components("twist.twist.linear")
_MENTIONS_LATITUDE = re.compile(r"(?i)[\s_](gps|gnss|pos|position)?lat(itude)?(_deg|_rad)?\b")
_NOT_THE_VEHICLE = re.compile(
    r"goal|initial_?pose|setpoint|target|clicked|origin|datum|home|_static"
)
_MAP = re.compile(r"(.*/)?(map|world)")
_FEW_MESSAGES = 10  # too few to learn from
_SPARSE = 4  # times fewer messages than /tf has; AMCL publishes only after a move


class Quality(IntEnum):
    """What a topic holds. The lowest drifts least."""

    NAV_SAT_FIX = 0
    FUSED_FIX = 1
    OTHER_FIX = 2
    FIXED_FRAME = 3
    LOCALISED_TF = 4
    SPARSE_FIXED_FRAME = 5
    ODOMETRY = 6
    OTHER_TF = 7
    UNLIKELY = 8


@dataclass(frozen=True)
class Candidate:
    """A topic that holds positions. `in_map` says that they are poses in the robot's map."""

    topic: str
    count: int
    quality: Quality
    in_map: bool = False

    @property
    def unlikely(self) -> tuple[bool, bool]:
        """Whether it is named like a goal, and whether it has hardly any messages."""
        return bool(_NOT_THE_VEHICLE.search(self.topic)), self.count < _FEW_MESSAGES

    @property
    def rank(self) -> tuple[bool, bool, Quality]:
        return *self.unlikely, self.quality


def holds_positions(channel: Channel, options: ReadOptions) -> bool:
    """Whether `read_topic` finds a position, by the type or by the fields that the user names."""
    named = [name for role, name in options.fields.items() if role in ("lat", "lon", "x", "y")]
    if channel.kind in TF_TYPES:
        return all(re.match(r"-?[xyz]\b", name) for name in options.fields.values() if name != NONE)
    # Parsing a definition is slow, so look at its text first.
    known = channel.kind in _POSITIONS or channel.kind == _NAV_SAT_FIX
    if not (named or known or _MENTIONS_LATITUDE.search(channel.definition)):
        return False
    try:
        _selection(channel, options)
    except ReadError:
        return False
    return True


def ranked(bag: Bag, topics: list[str], options: ReadOptions) -> list[Candidate]:
    """The best first."""
    candidates = [_candidate(bag, topic, options) for topic in topics]
    full_rate = max((c.count for c in candidates if c.quality == Quality.LOCALISED_TF), default=0)
    for n, c in enumerate(candidates):
        is_pose = c.quality == Quality.FIXED_FRAME and bag.topics[c.topic].kind != _ODOMETRY
        if is_pose and _SPARSE * c.count < full_rate:
            candidates[n] = replace(c, quality=Quality.SPARSE_FIXED_FRAME)
    return sorted(candidates, key=lambda c: (c.rank, -c.count))


def read_topic(bag: Bag, topic: str, options: ReadOptions, frames: str = "") -> Fixes:
    channel = bag.topics[topic]
    if channel.kind in TF_TYPES:
        return read_tf(bag, topic, frames, options)
    selection, has_twist = _selection(channel, options), channel.kind == _ODOMETRY
    values, damaged = read_fields(
        bag, topic, selection.wanted + (_ORIENTATION + _TWIST) * has_twist
    )
    if not values:
        cause = "".join(f" ({loss})" for loss in bag.losses[:1])
        raise ReadError(f"every message on {topic} is damaged{cause}; use another topic or copy")
    velocities = None
    if has_twist:  # which is in the child frame
        twist, child = stacked(values, _TWIST), values["child_frame_id"]
        in_parent = (child == values[_FRAME]) & (child != "")
        velocities = np.where(
            in_parent[:, None], twist, rotated(stacked(values, _ORIENTATION), twist)
        )
    fixes = selection.fixes(values, f"topic {topic}", velocities)
    if channel.kind == _NAV_SAT_FIX and not selection.geodetic:
        fixes = replace(fixes, frame_id="")
    return replace(fixes, dropped={"damaged message": damaged, **fixes.dropped})


def _selection(channel: Channel, options: ReadOptions) -> Selection:
    usual = None
    if channel.kind in _POSITIONS:
        usual = dict(zip("xyz", components(_POSITIONS[channel.kind]), strict=True))
    elif channel.kind == _NAV_SAT_FIX:
        usual = {"lat": "latitude[deg]", "lon": "longitude[deg]", "z": "altitude"}
    return Selection.of(field_paths(channel), options, usual)


def _candidate(bag: Bag, topic: str, options: ReadOptions) -> Candidate:
    channel, in_map = bag.topics[topic], False
    if channel.kind in TF_TYPES:
        in_map, localised = map_in_tf(bag, topic)
        quality = Quality.LOCALISED_TF if localised else Quality.OTHER_TF
    elif channel.kind == _NAV_SAT_FIX:
        quality = Quality.NAV_SAT_FIX
    elif _selection(channel, options).geodetic:
        quality = Quality.FUSED_FIX if "global_position" in topic else Quality.OTHER_FIX
    elif channel.kind not in _POSITIONS:  # the user named its fields
        quality = Quality.FIXED_FRAME
    elif channel.kind.endswith(("PointStamped", "TransformStamped")):  # these have many other uses
        quality = Quality.UNLIKELY
    else:
        frame = str(read_fields(bag, topic, [_FRAME], limit=1)[0].get(_FRAME, [""])[0])
        in_map = bool(_MAP.fullmatch(frame))
        drifts = Quality.ODOMETRY if is_odometry(frame) or not frame else Quality.FIXED_FRAME
        quality = Quality.UNLIKELY if "base_" in frame else drifts
    return Candidate(topic, bag.counts[topic], quality, in_map)
