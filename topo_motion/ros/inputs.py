"""Hearing the vehicles: which topics are subscribed to, and which of them gives the samples."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from geometry_msgs.msg import PoseStamped, PoseWithCovarianceStamped
from nav_msgs.msg import Odometry
from rclpy.node import Node
from sensor_msgs.msg import NavSatFix

from topo_motion.recordings.fields import MAX_VARIANCE
from topo_motion.recordings.frames import is_odometry
from topo_motion.ros.learner import Learner
from topo_motion.ros.options import SOURCES, TF, TOPICS
from topo_motion.ros.qos import LATCHED_UPDATES, NO_EVENTS_IN, SAMPLES
from topo_motion.ros.sampling import (
    DEFAULT_FRAME,
    Chunk,
    Sample,
    Sampler,
    SharedFrame,
    topic_in_words,
)
from topo_motion.ros.transforms import FrameError, TransformTree, frame_name, seconds

_TYPES = {
    f"{kind.__module__.split('.')[0]}/msg/{kind.__name__}": kind
    for kind in (NavSatFix, Odometry, PoseStamped, PoseWithCovarianceStamped)
}
_ROBOT_FRAMES = ("base_link", "base_footprint")
_NO_FIX = -1  # of NavSatStatus; -2 is a status that the driver left unset


class Inputs:
    """A sampler for each vehicle. The first is the one that is tracked and predicted."""

    def __init__(self, node: Node, learner: Learner) -> None:
        self._node, self._learner, options = node, learner, learner.options
        self.transforms = TransformTree(options.sensor_timeout)
        self.opened: float | None = None  # when listening began, on the steady clock
        self.hears_tf = False
        self._fleet = options.fleet_topics
        self._sources = self._fleet or [s for s in SOURCES if options.source in ("auto", s)]
        self._subscriptions: dict[str, Any] = {}  # by source
        self._last_tf: float | None = None
        self.restart(SharedFrame(frame_name(options.frame_id)))

    @property
    def tracked(self) -> Sampler:
        return self.samplers[0]

    @property
    def listened_to(self) -> list[str]:
        """The full names of the topics that samples may come from."""
        names = ("/tf" if source == TF else source for source in self._sources)
        return [self._node.resolve_topic_name(name) for name in names]

    @property
    def robot_frame(self) -> str:
        if named := frame_name(self._learner.options.robot_frame):
            return named
        return next(filter(self.transforms.has_parent, _ROBOT_FRAMES), _ROBOT_FRAMES[0])

    @property
    def misses_localiser(self) -> bool:
        """Whether the samples are in odometry's frame, though /tf now places that in the map."""
        is_placed = self.transforms.last_moved(DEFAULT_FRAME, self.frame.name) is not None
        return is_placed and is_odometry(self.frame.name) and not self._learner.options.frame_id

    def is_hearing(self, sampler: Sampler) -> bool:
        return time.monotonic() - sampler.heard < self._learner.options.sensor_timeout

    def tails(self) -> list[Chunk]:
        """The samples that the learner has not been handed yet."""
        return [tail for sampler in self.samplers if (tail := sampler.tail()).rows]

    def restart(self, frame: SharedFrame) -> None:
        """Forget every sample."""
        absorb = partial(self._learner.submit, self._learner.absorb)
        self.frame, self._is_frame_free = frame, not frame.name
        self.samplers = [Sampler(absorb, frame) for _ in self._fleet or [None]]
        for sampler, topic in zip(self.samplers, self._fleet, strict=False):
            sampler.source = topic

    def open(self) -> None:
        """Start listening, in the frame of what the learner has taken up."""
        learner, self.opened = self._learner, time.monotonic()
        summary, is_chosen = learner.summary, learner.options.source == "auto"
        self.restart(SharedFrame.of(learner.frame_id, summary, learner.settings))
        if summary and is_chosen and not self._fleet:  # another may have its origin elsewhere
            used = (source for source in SOURCES if topic_in_words(source) in summary.sources)
            self.tracked.source = next(used, "")
        self._subscribe_to_tf()
        self.discover()

    def discover(self) -> None:
        """Subscribe to each topic with the type of its publishers.

        slam_toolbox and most others differ in the type of `pose`, and a topic with two types
        cannot be recorded.
        """
        self.transforms.timeout = self._learner.options.sensor_timeout
        for number, source in enumerate(self._sources):
            if not self._fleet and source not in TOPICS:
                continue
            sampler = number if self._fleet else 0
            names = {found.topic_type for found in self._node.get_publishers_info_by_topic(source)}
            kinds = [kind for name, kind in _TYPES.items() if name in names]
            old = self._subscriptions.get(source)
            if names and not kinds:
                self.samplers[sampler].complaint = (
                    f"{source} carries {min(names)}; publish "
                    f"{' or '.join(kind.__name__ for kind in _TYPES.values())}"
                )
            if kinds and not (old and old.msg_type in kinds):
                if old:
                    self._node.destroy_subscription(old)
                receive = partial(self._receive, sampler, source)
                self._subscriptions[source] = self._subscribe(kinds[0], source, receive, SAMPLES)

    def _subscribe(self, kind: Any, topic: str, receive: Callable[[Any], None], qos: Any) -> Any:
        # rclpy inspects a callback's signature, and would hand a partial the message's info too.
        return self._node.create_subscription(
            kind, topic, lambda message: receive(message), qos, event_callbacks=NO_EVENTS_IN
        )

    def _subscribe_to_tf(self) -> None:
        try:
            from tf2_msgs.msg import TFMessage
        except ImportError:
            self._node.get_logger().info("/tf is not read, as tf2_msgs is not installed")
            return
        self.hears_tf = True
        self._subscribe(TFMessage, "/tf", self._receive_tf, SAMPLES)
        add_static = partial(self.transforms.add, is_static=True)
        self._subscribe(TFMessage, "/tf_static", add_static, LATCHED_UPDATES)

    def _receive(self, number: int, source: str, message: Any) -> None:
        sampler = self.samplers[number]
        if sampler.source not in ("", source):
            sampler.drop("another source")
            return
        stamp = seconds(message.header.stamp) or self._node.get_clock().now().nanoseconds * 1e-9
        if not isinstance(message, NavSatFix):
            sampler.add(self._pose_sample(source, message, stamp))
        elif self._has_no_fix(message):
            sampler.drop(
                "no fix", "the receiver has no fix; if it always says so, set ignore_status"
            )
        else:
            row = stamp, message.latitude, message.longitude, message.altitude
            sampler.add(Sample(source, row, is_fix=True))

    def _has_no_fix(self, fix: NavSatFix) -> bool:
        if fix.latitude == fix.longitude == 0:
            return True
        variance = max(fix.position_covariance[0], fix.position_covariance[4])
        is_doubted = fix.status.status == _NO_FIX or variance > MAX_VARIANCE
        return is_doubted and not self._learner.settings.ignore_status

    def _pose_sample(self, source: str, message: Any, stamp: float) -> Sample:
        """In the shared frame, if it is in another that /tf leads from."""
        pose = message.pose if isinstance(message, PoseStamped) else message.pose.pose
        point = pose.position.x, pose.position.y, pose.position.z
        frame, target = frame_name(message.header.frame_id), self.frame.name or DEFAULT_FRAME
        if frame not in ("", target):
            with suppress(FrameError):  # the sampler takes it as the first frame, or says why not
                point, frame = self.transforms.lookup(target, frame, stamp).apply(point), target
        return Sample(source, (stamp, *point), frame)

    def _receive_tf(self, message: Any) -> None:
        self.transforms.add(message, is_static=False)
        if self._fleet or TF not in self._sources:
            return
        learner, robot, frame = self._learner, self.robot_frame, self.frame
        # Odometry or a receiver may start before the localiser. Until driving has been kept, that
        # must not tie the model to a frame that drifts, or to an origin of its own.
        is_empty = learner.served is None and not (learner.summary and learner.summary.fixes)
        target = DEFAULT_FRAME if is_empty and self._is_frame_free else frame.name or DEFAULT_FRAME
        stamp = self.transforms.last_moved(target, robot)
        if stamp is None or stamp == self._last_tf:
            return
        self._last_tf, sampler = stamp, self.tracked
        try:
            point = self.transforms.lookup(target, robot, stamp).shift
        except FrameError:
            return
        if sampler.source not in ("", TF):
            if not frame.holds_fixes and frame.name == target:
                sampler.switch_to(TF, keep=True)
            elif is_empty and not (frame.holds_fixes and frame.is_georeferenced):
                sampler.switch_to(TF, keep=False)
                frame.name, frame.holds_fixes = target, False
        sampler.add(Sample(TF, (stamp, *point), target))
